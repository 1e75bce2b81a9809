package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"evsnow/cmd/internal/cli"
	"evsnow/config"
	"evsnow/engine/ops"
)

func (a *app) send() *cobra.Command {
	var options ops.SendOptions
	const short = "Send made-up events, the lines of a file or a capture to the sources"
	c := a.configCommand("send", short, func(ctx context.Context, cfg *config.Config) error {
		if options.Count < 1 {
			return cli.UsageError("--count must be 1 or more")
		}
		if options.File == "-" {
			options.Lines = a.root.InOrStdin()
		}
		sent, err := ops.Send(ctx, cfg, options)
		return errors.Join(err, a.report(map[string]any{"sources": orEmpty(sent)}, func() {
			for _, s := range sent {
				if err == nil || s.Events > 0 {
					to := s.Source
					if s.Mapping != s.Source {
						to += " (" + s.Mapping + ")"
					}
					a.say("sent %s to %s\n", count(s.Events, "event"), to)
				}
			}
		}))
	})
	c.Flags().IntVar(&options.Count, "count", 100, "how many events to make up")
	c.Flags().StringVar(&options.File, "file", "",
		"send each line of this `file` (- for standard input) as an event, or play back a capture's folder or one of its f_*.json")
	mappingFlag(c, &options.Mapping)
	subjectFlag(c, &options.Subject)
	c.MarkFlagsMutuallyExclusive("count", "file")
	return c
}

func mappingFlag(c *cobra.Command, mapping *string) {
	c.Flags().StringVar(mapping, "mapping", "", "only the mapping with this `name` or key, or one of its streams as mapping/stream")
}

func subjectFlag(c *cobra.Command, subject *string) {
	c.Flags().StringVar(subject, "subject", "",
		"write Avro or Protobuf with the newest schema of this `name` in the registry; by default the schema_file, or else SOURCE-value")
}
