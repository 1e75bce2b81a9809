package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"evsnow/cmd/internal/cli"
	"evsnow/config"
	"evsnow/engine/ops"
)

const placeHelp = "A place is a time (2026-01-31T08:00:00Z, -90m or -2d), earliest, latest, or a sequence number beside --partition."

func rangeFlags(c *cobra.Command, r *ops.Range) {
	mappingFlag(c, &r.Mapping)
	c.Flags().StringVar(&r.Partition, "partition", "", "only this `partition`; for Kafka, NUMBER or TOPIC/NUMBER")
	c.Flags().StringVar(&r.From, "from", "", "begin at this `place`")
	c.Flags().StringVar(&r.To, "to", "", "end at this `place`: with the event of a sequence number, and before those of a time")
}

func (a *app) verify() *cobra.Command {
	var options ops.VerifyOptions
	var repair, yes bool
	var junit string
	const short = "Compare each table with its source, event by event, and repair it"
	c := a.configCommand("verify", short, func(ctx context.Context, cfg *config.Config) error {
		if err := options.Check(); err != nil {
			return cli.UsageError(err.Error())
		}
		if yes && !repair {
			return cli.UsageError("--yes is only for --repair, since nothing else is asked")
		}
		declined := false
		if repair {
			options.Repair = func(before ops.VerifyReport) bool {
				declined = !a.agreeToRepair(ctx, yes, before)
				return !declined
			}
		}
		a.warnOfWarehouse("Reading the tables")
		var stop func()
		options.Progress, stop = a.showProgress("verifying")
		report, err := ops.Verify(ctx, cfg, options)
		stop()
		if err != nil {
			err = stopped(ctx, err, "Nothing is harmed, and the same command can be given again")
			return errors.Join(err, saveJUnit(junit, "verify", []junitCase{{Name: "verify", Error: messageOf(err.Error())}}))
		}
		if declined {
			return errors.Join(saveJUnit(junit, "verify", verifyCases(report)), a.report(report, func() {}), errDeclined)
		}
		if err := saveJUnit(junit, "verify", verifyCases(report)); err != nil {
			return err
		}
		return a.reportOrFail(report.OK, report, func() { a.showVerified(report, repair) })
	})
	c.Long = short + ".\n\nIt checks up to what is durable, disturbs no run, and never deletes.\n" + placeHelp
	rangeFlags(c, &options.Range)
	c.Flags().BoolVar(&options.Deep, "deep", false, "compare the values too, which reads every row")
	c.Flags().BoolVar(&repair, "repair", false, "send the events that are missing or were rejected, and verify again")
	c.Flags().BoolVar(&yes, "yes", false, "repair without asking")
	junitFlag(c, &junit)
	return c
}

func (a *app) agreeToRepair(ctx context.Context, yes bool, before ops.VerifyReport) bool {
	if !a.json {
		writeVerified(a.root.OutOrStdout(), before)
	} else if !yes {
		writeVerified(a.root.ErrOrStderr(), before)
	}
	var events int64
	for _, m := range before.Mappings {
		events += m.Missing + m.Rejected
	}
	return a.agree(ctx, yes, "Send "+count(int(events), "event")+" again, with today's settings?")
}

// shownFindings is how many of a mapping's findings a person is shown.
const shownFindings = 20

func findingLines(m ops.Verification, most int) (lines []string) {
	for _, f := range m.Findings[:min(len(m.Findings), most)] {
		lines = append(lines, oneCell(f.String()))
	}
	if more := len(m.Findings) - most; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more findings, which --json lists", more))
	}
	return lines
}

func writeVerified(w io.Writer, report ops.VerifyReport) {
	rows := [][]string{{"MAPPING", "CHECKED", "LANDED", "FILTERED", "DEAD LETTERS", "REJECTED", "MISSING", "DUPLICATED", "ALTERED"}}
	for _, m := range report.Mappings {
		if len(m.Partitions) > 0 {
			rows = append(rows, []string{
				m.Mapping, number(m.Checked), number(m.Landed), number(m.Filtered), number(m.DeadLetters),
				number(m.Rejected), number(m.Missing), number(m.Duplicated), number(m.Altered),
			})
		}
	}
	if len(rows) > 1 {
		writeTable(w, rows)
		cli.Say(w, "\n")
	}
	for _, m := range report.Mappings {
		lines := slices.Concat([]string{m.Error, m.Skipped}, findingLines(m, shownFindings), m.Notes)
		if m.Repaired > 0 {
			lines = append(lines, "sent "+count(int(m.Repaired), "event")+" again")
		}
		if lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" }); len(lines) > 0 {
			cli.Say(w, "%s -> %s\n  %s\n\n", m.Mapping, m.Target, strings.Join(lines, "\n  "))
		}
	}
}

func (a *app) showVerified(report ops.VerifyReport, repaired bool) {
	writeVerified(a.root.OutOrStdout(), report)
	var all ops.Tally
	for _, m := range report.Mappings {
		all.Checked, all.Missing, all.DeadLetters = all.Checked+m.Checked, all.Missing+m.Missing+m.Rejected, all.DeadLetters+m.DeadLetters
		if m.RemoveDuplicates != nil {
			a.say("evsnow never deletes. To remove the duplicates from %s, run this in one session:\n\n%s;\n\n",
				m.Target, strings.Join(m.RemoveDuplicates, ";\n"))
		}
	}
	if all.DeadLetters > 0 {
		a.say("evsnow dead-letters lists and replays the dead letters.\n")
	}
	switch {
	case report.OK && all.Checked == 0:
		a.say("OK, but there was no event to check.\n")
	case report.OK:
		a.say("OK: %s accounted for.\n", count(int(all.Checked), "event"))
	case all.Missing > 0 && !repaired:
		a.say("FAILED. With --repair, the same command sends what is missing or was rejected.\n")
	default:
		a.say("FAILED\n")
	}
}

func verifyCases(report ops.VerifyReport) (cases []junitCase) {
	const listed = 1000
	for _, m := range report.Mappings {
		counts := fmt.Sprintf("%d checked: %d landed, %d filtered, %d dead letters, %d rejected, %d missing; %d duplicated, %d altered",
			m.Checked, m.Landed, m.Filtered, m.DeadLetters, m.Rejected, m.Missing, m.Duplicated, m.Altered)
		c := junitCase{
			Name: m.Mapping, Error: messageOf(m.Error), Skipped: messageOf(m.Skipped),
			Output: strings.Join(append([]string{counts}, m.Notes...), "\n"),
		}
		if !m.OK && m.Error == "" {
			c.Failure = messageOf(append([]string{counts}, findingLines(m, listed)...)...)
		}
		cases = append(cases, c)
	}
	return cases
}
