// Evsnow streams Event Hubs, Kafka and Solace into Snowflake, and its event tables out, with no screen. See evsnow-tui for the console.
package main

import (
	"context"
	"os"
	"sync/atomic"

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

// jsonCommand makes a command that takes --json and no arguments.
func (a *app) jsonCommand(use, short string, run func(context.Context) error) *cobra.Command {
	c := &cobra.Command{
		Use: use, Short: short, Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error { return run(c.Context()) },
	}
	c.Flags().BoolVar(&a.json, "json", false, "print the result as JSON")
	return c
}

// configCommand is jsonCommand for a command that needs valid settings. It shows their warnings first.
func (a *app) configCommand(use, short string, run func(context.Context, *config.Config) error) *cobra.Command {
	return a.jsonCommand(use, short, func(ctx context.Context) error { return a.withConfig(ctx, run) })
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
