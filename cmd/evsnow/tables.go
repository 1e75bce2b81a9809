package main

import (
	"context"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"evsnow/config"
	"evsnow/engine/ops"
)

func (a *app) tables() *cobra.Command {
	var mapping, file string
	c := a.jsonCommand("tables", "Show each Kafka topic's table, stream and consumer group", func(ctx context.Context) error {
		a.settings.Offline = file != ""
		return a.withConfig(ctx, func(ctx context.Context, cfg *config.Config) error {
			return a.withInput(file, func(names io.Reader) error { return a.showTables(ops.Tables(ctx, cfg, mapping, names)) })
		})
	})
	c.Flags().StringVar(&file, "topics-file", "",
		"take the topics from this `file` (- for standard input), one on each line, and connect to nothing")
	mappingFlag(c, &mapping)
	return c
}

func (a *app) showTables(placements []ops.Placement, err error) error {
	if err != nil {
		return err
	}
	ok := !slices.ContainsFunc(placements, func(p ops.Placement) bool { return p.Error != "" })
	return a.reportOrFail(ok, map[string]any{"topics": placements}, func() {
		if len(placements) == 0 {
			a.note("No topic matches. Check include, exclude and the user's rights.\n")
		}
		for _, p := range placements {
			switch {
			case p.Error != "":
				a.note("error: %s: %s\n", p.Name, p.Error)
			case p.Skipped:
				a.say("%s\t-\n", p.Name)
			default:
				a.say("%s\t%s\t%s\t%s\n", p.Name, p.Table, p.Stream, p.Group)
			}
		}
	})
}

// withInput calls use with a file that a flag names: standard input for -, and nil for none.
func (a *app) withInput(file string, use func(io.Reader) error) error {
	switch file {
	case "":
		return use(nil)
	case "-":
		return use(a.root.InOrStdin())
	}
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	return use(f)
}
