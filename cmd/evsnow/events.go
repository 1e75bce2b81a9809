package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	"evsnow/cmd/internal/cli"
	"evsnow/config"
	"evsnow/engine/ops"
)

// newestEvents is how many are shown if nothing else is asked for.
const newestEvents = 20

func (a *app) events() *cobra.Command {
	var options ops.EventsOptions
	var whole bool
	var c *cobra.Command
	const short = "Find events in the sources, with what has become of each, and move nothing"
	c = a.configCommand("events", short, func(ctx context.Context, cfg *config.Config) error {
		if err := options.Validate(); err != nil {
			return cli.UsageError(err.Error())
		}
		isDefault := !c.Flags().Changed("count") && options.From+options.To+options.Where+options.Contains == ""
		if isDefault {
			options.Count = newestEvents
		}
		if options.Check {
			a.warnOfWarehouse("Asking the tables")
		} else {
			a.warnOfControlStore(cfg)
		}
		list := &eventList{app: a, width: a.width(), isChecked: options.Check, whole: whole}
		a.holdsEvents, options.Note = true, func(text string) { a.note("%s\n", text) }
		var done, stop func()
		options.Live, done = a.live(ctx, cfg)
		defer done()
		options.Progress, stop = a.showProgress("searching")
		err := ops.Events(ctx, cfg, options, list.add)
		stop()
		switch {
		case options.Follow && ctx.Err() != nil:
			return nil
		case err != nil:
			return stopped(ctx, err, "Not every event was looked at")
		case list.count == 0:
			a.note("No event was found.\n")
		case isDefault && list.count == newestEvents:
			a.note("These are the newest %d. --count, --from, --where and --contains find others.\n", newestEvents)
		}
		return nil
	})
	c.Long = short + ".\n\nIt shows the newest 20, unless a flag asks for others. With --json, each event is one line.\n" + placeHelp
	rangeFlags(c, &options.Range)
	c.Flags().StringVar(&options.Where, "where", "", "only events for which this jq `expression` is true, as in '.order.id == \"A-1042\"'")
	c.Flags().StringVar(&options.Contains, "contains", "", "only events whose bodies have this `text`")
	c.Flags().IntVar(&options.Count, "count", 0, "at most this many: the first with --from, and otherwise the newest; 0 is all")
	c.Flags().BoolVar(&options.Follow, "follow", false, "go on with new events until stopped")
	c.Flags().BoolVar(&options.Check, "check", false, "also ask the table for each event's rows")
	c.Flags().BoolVar(&whole, "rows", false, "show each whole body, and the rows that it makes")
	return c
}

// An eventList prints events as they come, so a column can only grow.
type eventList struct {
	*app
	width                        int
	isChecked, whole             bool
	count                        int
	mappingWidth, partitionWidth int
}

func (l *eventList) add(e ops.Event) error {
	l.count++
	if l.json {
		return l.report(e, nil)
	}
	l.mappingWidth, l.partitionWidth = max(l.mappingWidth, len(e.Mapping), 12), max(l.partitionWidth, len(e.Partition), len("PARTITION"))
	if l.count == 1 {
		l.line("MAPPING", "PARTITION", "SEQUENCE", "TIME", "FATE", "TABLE", "BODY")
	}
	body := string(e.Body)
	if l.whole {
		body = ""
	}
	l.line(e.Mapping, e.Partition, number(e.Sequence), e.Time.Format(time.RFC3339), withSpaces(e.Fate), withSpaces(e.Table), body)
	if reason := cmp.Or(e.TableDetail, e.Reason); reason != "" {
		l.say("  %s\n", printable(reason))
	}
	if l.whole {
		l.say("  body  %s\n", printable(string(e.Body)))
		for _, row := range e.Rows {
			l.say("  row   %s\n", printable(string(row)))
		}
	}
	return nil
}

func (l *eventList) line(mapping, partition, sequence, when, fate, table, body string) {
	const leastBody = 30
	text := fmt.Sprintf("%-*s %-*s %10s  %-20s  %-11s  ",
		l.mappingWidth, printable(mapping), l.partitionWidth, printable(partition), sequence, when, fate)
	if l.isChecked {
		text += fmt.Sprintf("%-10s  ", table)
	}
	room := max(l.width-ansi.StringWidth(text), leastBody)
	l.say("%s\n", strings.TrimRight(text+cut(printable(body[:min(len(body), 8*room)]), room), " "))
}
