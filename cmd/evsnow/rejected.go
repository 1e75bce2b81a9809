package main

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"evsnow/cmd/internal/cli"
	"evsnow/config"
	"evsnow/engine/ops"
)

func (a *app) rejected() *cobra.Command {
	var options ops.RejectedOptions
	type operation func(context.Context, *config.Config, ops.RejectedOptions) ([]ops.RejectedRow, error)
	command := func(use, short string, do operation) *cobra.Command {
		c := a.configCommand(use, short, func(ctx context.Context, cfg *config.Config) error {
			if err := options.Validate(); err != nil {
				return cli.UsageError(err.Error())
			}
			a.warnOfWarehouse("Reading ERROR_TABLE")
			var stop func()
			options.Progress, stop = a.showProgress("reading ERROR_TABLE")
			rows, err := do(ctx, cfg, options)
			stop()
			if err = stopped(ctx, err, "evsnow rejected lists what has yet to land"); err != nil && len(rows) == 0 {
				return err
			}
			ok := !slices.ContainsFunc(rows, func(r ops.RejectedRow) bool { return r.Error != "" })
			return cmp.Or(err, a.reportOrFail(ok, map[string]any{"rejected": rows}, func() { a.listRejected(rows) }))
		})
		mappingFlag(c, &options.Mapping)
		c.Flags().StringVar(&options.From, "from", "", "only rows that were rejected from this `time` on, such as 2026-01-31T08:00:00Z or -90m")
		return c
	}
	c := command("rejected", "List the rows that Snowflake has rejected and that have yet to land, and send them again", ops.RejectedRows)
	c.Flags().BoolVar(&options.All, "all", false, "also list those that have landed since")
	resend := command("resend [ID...]", "Shape the events of rejected rows again, and send the rows that the table lacks", ops.Resend)
	resend.Args = cobra.ArbitraryArgs
	resend.PreRun = func(_ *cobra.Command, args []string) { options.IDs = append(options.IDs, args...) }
	c.AddCommand(resend)
	return c
}

func (a *app) listRejected(all []ops.RejectedRow) {
	if len(all) == 0 {
		a.say("No rejected row is waiting.\n")
		return
	}
	rows, waiting := [][]string{{"MAPPING", "ID", "PARTITION", "SEQUENCE", "REJECTED", "COLUMN", "STATE"}}, false
	for _, r := range all {
		state := withSpaces(r.State)
		if r.State == "rejected" {
			state, waiting = cmp.Or(r.Error, r.Reason), true
		}
		rows = append(rows, []string{
			r.Mapping, r.ID, cmp.Or(r.Partition, "-"), optional(r.Sequence), r.Time.Local().Format(time.DateTime),
			oneCell(cmp.Or(r.Column, "-")), oneCell(state),
		})
	}
	a.table(rows)
	if waiting {
		a.say("\nMend the table or the settings. evsnow rejected resend then sends them again.\n")
	}
}
