package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"evsnow/cmd/internal/cli"
	"evsnow/config"
	"evsnow/engine/ops"
)

var errDeclined = errors.New("nothing was done; answer y, or give --yes")

// agree asks on standard error, and takes anything but yes for no.
func (a *app) agree(ctx context.Context, yes bool, question string) bool {
	if yes {
		return true
	}
	a.note("%s [y/N] ", question)
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(a.root.InOrStdin()).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}

func (a *app) reset() *cobra.Command {
	var mapping, partition, to string
	var yes bool
	c := a.configCommand("reset", "Move a stopped mapping's position", func(ctx context.Context, cfg *config.Config) error {
		destination, err := ops.ParseDestination(to)
		if err != nil {
			return cli.UsageError("--to " + err.Error())
		}
		if destination, err = destination.In(partition); err != nil {
			return cli.UsageError(err.Error())
		}
		a.warnOfControlStore(cfg)
		moved := func(r ops.Reset) string {
			if partition == "" {
				return r.Mapping
			}
			return "partition " + partition + " of " + r.Mapping
		}
		reset, err := ops.ResetMapping(ctx, cfg, mapping, destination, func(r ops.Reset) bool {
			if !a.json {
				showMoves(a.root.OutOrStdout(), r)
			} else if !yes {
				showMoves(a.root.ErrOrStderr(), r)
			}
			return a.agree(ctx, yes, "Move "+moved(r)+" to "+to+"?")
		})
		switch {
		case err != nil:
			return err
		case !reset.Done:
			return errors.Join(a.report(reset, func() {}), errDeclined)
		}
		return a.report(reset, func() { a.say("%s now starts at %s.\n", moved(reset), to) })
	})
	mappingFlag(c, &mapping)
	c.Flags().StringVar(&to, "to", "", "the `place` of the next event to read (required)")
	c.Flags().StringVar(&partition, "partition", "", "move only this `partition`; for Kafka, NUMBER or TOPIC/NUMBER")
	c.Long = c.Short + ".\n\n" + placeHelp
	c.Flags().BoolVar(&yes, "yes", false, "do not ask")
	cobra.CheckErr(c.MarkFlagRequired("to"))
	return c
}

func showMoves(w io.Writer, r ops.Reset) {
	rows := [][]string{{"PARTITION", "FROM", "TO", "READ AGAIN", "SKIPPED", "LEFT TO READ"}}
	var again, skipped int64
	for _, m := range r.Moves {
		rows = append(rows, []string{m.Partition, optional(m.From), number(m.To), number(m.ReadAgain), number(m.Skipped), number(m.ToRead)})
		again, skipped = again+m.ReadAgain, skipped+m.Skipped
	}
	writeTable(w, rows)
	cli.Say(w, "%s will land in %s a second time, and %s will never land.\n",
		count(int(again), "event"), r.Target, count(int(skipped), "event"))
	if slices.ContainsFunc(r.Moves, func(m ops.Move) bool { return m.From == nil && m.ToRead > 0 }) {
		cli.Say(w, "Where FROM is unknown, any event left to read that the table already has will land again too.\n")
	}
}
