package main

import (
	"cmp"
	"context"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"evsnow/config"
	"evsnow/engine/ops"
)

type lettersFunc func(ctx context.Context, cfg *config.Config, mapping string, ids ...string) ([]ops.DeadLetter, error)

func (a *app) deadLetters() *cobra.Command {
	list := func(use string) *cobra.Command {
		return a.letters(use, "List, show and replay the events that could not be sent", cobra.NoArgs, ops.DeadLetters, a.listLetters)
	}
	c := list("dead-letters")
	c.AddCommand(
		list("list"),
		a.letters("show ID...", "Show a letter, with the start of its body", cobra.MinimumNArgs(1), ops.DeadLetters, a.showLetters),
		a.letters("replay [ID...]", "Shape and send letters again, and remove each once its rows have landed",
			cobra.ArbitraryArgs, ops.Replay, a.listLetters),
	)
	return c
}

func (a *app) letters(use, short string, args cobra.PositionalArgs, do lettersFunc, show func([]ops.DeadLetter)) *cobra.Command {
	var mapping string
	var ids []string
	c := a.configCommand(use, short, func(ctx context.Context, cfg *config.Config) error {
		_, stop := a.showProgress("working on the dead letters")
		letters, err := do(ctx, cfg, mapping, ids...)
		stop()
		err = stopped(ctx, err, "Each letter that has not landed is still there")
		if err != nil && len(letters) == 0 {
			return err
		}
		ok := !slices.ContainsFunc(letters, func(l ops.DeadLetter) bool { return l.Error != "" })
		reported := a.reportOrFail(ok, map[string]any{"dead_letters": letters}, func() { show(letters) })
		return cmp.Or(err, reported)
	})
	c.Args = args
	c.PreRun = func(_ *cobra.Command, args []string) { ids = append(ids, args...) }
	mappingFlag(c, &mapping)
	return c
}

func (a *app) listLetters(letters []ops.DeadLetter) {
	if len(letters) == 0 {
		a.say("There are no dead letters.\n")
		return
	}
	rows := [][]string{{"MAPPING", "ID", "BYTES", "WRITTEN", "STATE"}}
	for _, l := range letters {
		written := l.Written.Local().Format(time.DateTime)
		rows = append(rows, []string{l.Mapping, l.ID, number(int64(l.Size)), written, oneCell(stateOf(l))})
	}
	a.table(rows)
}

func stateOf(l ops.DeadLetter) string {
	switch {
	case l.Error != "":
		return "kept: " + l.Error
	case l.Filtered:
		return "filtered"
	case l.Replayed && l.Landed > 0:
		return "replayed, with " + count(l.Landed, "row") + " that had landed before"
	case l.Replayed:
		return "replayed"
	case l.Landed > 0:
		return "partly landed (" + count(l.Landed, "row") + "); " + l.Reason
	}
	return l.Reason
}

// oneCell spells out what would start another cell or row of a table. A reason may quote an event.
func oneCell(text string) string { return strings.NewReplacer("\n", `\n`, "\t", `\t`).Replace(text) }

func (a *app) showLetters(letters []ops.DeadLetter) {
	for _, l := range letters {
		facts := [][]string{
			{"file", l.Path}, {"partition", l.Partition}, {"sequence number", number(l.Sequence)},
			{"step", l.Step}, {"column", l.Column}, {"reason", oneCell(l.Reason)}, {"error", oneCell(l.Error)},
		}
		if l.Landed > 0 {
			facts = append(facts, []string{"landed", count(l.Landed, "row") + ", in a replay of which Snowflake rejected the others"})
		}
		facts = slices.DeleteFunc(facts, func(fact []string) bool { return fact[1] == "" })
		a.table(append(facts, []string{"body", count(l.Size, "byte")}))
		// The cut may fall within a character.
		if text := strings.ToValidUTF8(string(l.Body), ""); len(l.Body)-len(text) < 4 {
			a.say("%s\n\n", text)
		} else {
			a.say("%s\n", hex.Dump(l.Body[:min(len(l.Body), 256)]))
		}
	}
}
