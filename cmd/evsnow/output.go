package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"

	"evsnow/cmd/internal/cli"
)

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

// reportOrFail is report, and then fails the command unless ok.
func (a *app) reportOrFail(ok bool, result any, show func()) error {
	if err := a.report(result, show); err != nil || ok {
		return err
	}
	return cli.ErrReported
}

// say writes to standard output, and note to standard error.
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
