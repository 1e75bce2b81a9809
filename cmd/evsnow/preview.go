package main

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strconv"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"evsnow/cmd/internal/cli"
	"evsnow/config"
	"evsnow/engine/ops"
)

func (a *app) preview() *cobra.Command {
	var options ops.PreviewOptions
	var suggest bool
	var c *cobra.Command
	const short = "Show events beside the rows that a run would make of them, and write nothing"
	c = a.jsonCommand("preview", short, func(ctx context.Context) error {
		a.holdsEvents = true
		switch {
		case options.Count < 1:
			return cli.UsageError("--count must be 1 or more")
		case options.File == "" && c.Flags().Changed("file"):
			return cli.UsageError("--file needs a file's name, or - for standard input")
		case options.File == "" && options.Subject != "":
			return cli.UsageError("--subject is only for --file, since a source's events name their own schemas")
		case options.File != "" && !c.Flags().Changed("count"):
			options.Count = 0
		}
		if options.File == "-" {
			options.Lines = a.root.InOrStdin()
		}
		a.settings.Offline = options.File != ""
		return a.withConfig(ctx, func(ctx context.Context, cfg *config.Config) error {
			if suggest {
				return a.showSuggestion(ops.Suggest(ctx, cfg, options))
			}
			events, err := ops.Preview(ctx, cfg, options)
			// Part of a file would look like all of it. A mapping that cannot be read takes nothing from the others.
			if err != nil && (len(events) == 0 || options.File != "") {
				return err
			}
			ok := !slices.ContainsFunc(events, func(e ops.PreviewedEvent) bool { return e.Reason != "" })
			return cmp.Or(err, a.reportOrFail(ok, map[string]any{"events": events}, func() {
				writePreview(a.root.OutOrStdout(), events, a.width())
			}))
		})
	})
	c.Flags().StringVar(&options.File, "file", "",
		"take each line of this `file` (- for standard input) as an event, or a capture, and connect to no source")
	c.Flags().IntVar(&options.Count, "count", 20, "how many of the newest events to read; a file is read whole unless this is given")
	c.Flags().BoolVar(&suggest, "suggest", false, "print columns that fit the events, as TOML")
	mappingFlag(c, &options.Mapping)
	subjectFlag(c, &options.Subject)
	return c
}

func (a *app) showSuggestion(s ops.Suggestion, err error) error {
	if err != nil {
		return err
	}
	return a.reportOrFail(s.DeadLetters == 0, s, func() {
		a.say("%s", s.TOML)
		for _, warning := range s.Warnings {
			a.note("warning: %s\n", printable(warning))
		}
	})
}

// width is the terminal's. For a pipe it is $COLUMNS, or else a usual one.
func (a *app) width() int {
	const usual, least = 120, 40
	var width int
	if out, ok := a.root.OutOrStdout().(*os.File); ok {
		width, _, _ = term.GetSize(out.Fd()) // It is 0 for what is not a terminal.
	}
	columns, _ := strconv.Atoi(os.Getenv("COLUMNS"))
	return max(cmp.Or(width, columns, usual), least)
}
