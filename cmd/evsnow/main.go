// Evsnow streams Event Hubs, Kafka and Solace into Snowflake, and its event tables out, with no screen. See evsnow-tui for the console.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"

	"evsnow/cmd/internal/cli"
	"evsnow/config"
	"evsnow/engine"
)

func main() {
	a := newApp()
	os.Exit(cli.Execute(a.untilSignal(), a.root))
}

// An app is what every command has.
type app struct {
	root     *cobra.Command
	settings *config.Options
	json     bool
	// holdsEvents says that the result has users' JSON. It is not indented, since that grows with the square of its depth.
	holdsEvents bool
	// log is set once a run has one.
	log atomic.Pointer[runLog]
}

func newApp() *app {
	root := &cobra.Command{
		Use:     "evsnow",
		Version: engine.Version(),
		Short:   "Stream Event Hubs, Kafka and Solace into Snowflake, and its event tables out",
		Long: "Stream Event Hubs, Kafka and Solace into Snowflake, and its event tables out as OTLP.\n\n" +
			"For the live console and the set-up wizard, run evsnow-tui.",
	}
	a := &app{root: root, settings: cli.SettingsFlags(root)}
	root.AddCommand(
		a.run(), a.smoke(), a.send(), a.preview(), a.status(), a.monitor(), a.pause(), a.resume(), a.reload(),
		a.events(), a.verify(), a.rejected(), a.deadLetters(), a.reset(),
		a.validateConfig(), a.doctor(), a.checkCredentials(), a.plan(), a.apply(),
		a.importing(), a.tables(), a.schema(), a.sandbox(), a.version(),
	)
	return a
}

// reporting makes a command that takes --json and no arguments.
func (a *app) reporting(use, short string, run func(context.Context) error) *cobra.Command {
	c := &cobra.Command{
		Use: use, Short: short, Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error { return run(c.Context()) },
	}
	c.Flags().BoolVar(&a.json, "json", false, "print the result as JSON")
	return c
}

// configured is reporting for a command that needs valid settings. It shows their warnings first.
func (a *app) configured(use, short string, run func(context.Context, *config.Config) error) *cobra.Command {
	return a.reporting(use, short, func(ctx context.Context) error { return a.withConfig(ctx, run) })
}

func (a *app) withConfig(ctx context.Context, run func(context.Context, *config.Config) error) error {
	cfg, err := a.load()
	for _, warning := range cfg.Warnings {
		a.note("warning: %s\n", warning)
	}
	if err != nil {
		return err
	}
	return run(ctx, cfg)
}

func (a *app) load() (*config.Config, error) {
	cfg, err := config.Load(*a.settings)
	if err != nil {
		return cfg, err
	}
	return cfg, cfg.Export()
}

// report prints result as JSON if that was asked for, and otherwise calls show.
func (a *app) report(result any, show func()) error {
	if !a.json {
		show()
		return nil
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	if !a.holdsEvents {
		encoder.SetIndent("", "  ")
	}
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(result); err != nil {
		return err
	}
	out := bufio.NewWriter(a.root.OutOrStdout())
	for _, r := range text.String() {
		// JSON allows these in a string, but a terminal acts on them. A failure to write comes again from Flush.
		if r > '~' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			_, _ = fmt.Fprintf(out, `\u%04x`, r)
		} else {
			_, _ = out.WriteRune(r)
		}
	}
	return out.Flush()
}

// verdict is report for a result that may itself be a failure.
func (a *app) verdict(ok bool, result any, show func()) error {
	if err := a.report(result, show); err != nil || ok {
		return err
	}
	return cli.ErrReported
}

func (a *app) say(format string, args ...any)  { cli.Say(a.root.OutOrStdout(), format, args...) }
func (a *app) note(format string, args ...any) { cli.Say(a.root.ErrOrStderr(), format, args...) }

func (a *app) table(rows [][]string) { writeTable(a.root.OutOrStdout(), rows) }

func writeTable(to io.Writer, rows [][]string) {
	w := tabwriter.NewWriter(to, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		cli.Say(w, "%s\n", strings.Join(row, "\t"))
	}
	_ = w.Flush() // As with say, a failure has nowhere to go.
}

// orEmpty makes JSON show no items as [], not null.
func orEmpty[S ~[]E, E any](items S) S { return append(S{}, items...) }
