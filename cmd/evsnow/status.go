package main

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"evsnow/cmd/internal/cli"
	"evsnow/config"
	"evsnow/engine/ops"
)

type statusReport struct {
	Time     time.Time      `json:"time"`
	Mappings []ops.Standing `json:"mappings"`
}

func (a *app) status() *cobra.Command {
	var mapping string
	const short = "Show each partition's head, checkpoint, lag and owner, and each mapping's counts"
	c := a.configCommand("status", short, func(ctx context.Context, cfg *config.Config) error {
		a.warnOfControlStore(cfg)
		watcher := ops.Watch(cfg)
		defer watcher.Close()
		standings, err := a.look(ctx, cfg, watcher, mapping)
		if err != nil {
			return err
		}
		ok := !slices.ContainsFunc(standings, func(s ops.Standing) bool { return s.Error != "" })
		return a.reportOrFail(ok, statusReport{time.Now(), standings}, func() { a.showStandings(standings) })
	})
	mappingFlag(c, &mapping)
	return c
}

func (a *app) monitor() *cobra.Command {
	var mapping string
	var interval time.Duration
	const short = "Repeat status until stopped; with --json, one line each time"
	c := a.configCommand("monitor", short, func(ctx context.Context, cfg *config.Config) error {
		if interval <= 0 {
			return cli.UsageError("--interval must be above 0")
		}
		a.warnOfControlStore(cfg)
		watcher := ops.Watch(cfg)
		defer watcher.Close()
		for {
			switch standings, err := a.look(ctx, cfg, watcher, mapping); {
			case ctx.Err() != nil:
				return nil
			case err != nil:
				return err
			case !a.json:
				a.say("%s\n", time.Now().Format(time.DateTime))
				a.showStandings(standings)
				a.say("\n")
			default:
				if err := json.NewEncoder(a.root.OutOrStdout()).Encode(statusReport{time.Now(), standings}); err != nil {
					return err
				}
			}
			select {
			case <-time.After(interval):
			case <-ctx.Done():
				return nil
			}
		}
	})
	mappingFlag(c, &mapping)
	c.Flags().DurationVar(&interval, "interval", 5*time.Second, "the time between looks")
	return c
}

// look finds the runs again each time, since they come and go.
func (a *app) look(ctx context.Context, cfg *config.Config, watcher *ops.Watcher, mapping string) ([]ops.Standing, error) {
	var done func()
	watcher.Running, done = a.live(ctx, cfg)
	defer done()
	if watcher.Running != nil {
		if now := watcher.Running.Snapshot(); now.ReloadRefused {
			a.note("warning: %s. %s\n", now.Incidents[0].What, now.Incidents[0].Next)
		}
	}
	return watcher.Status(ctx, mapping)
}

func (a *app) showStandings(standings []ops.Standing) {
	rows := [][]string{{"MAPPING", "PARTITION", "HEAD", "COMMITTED", "CHECKPOINT", "LAG", "OWNER"}}
	for _, s := range standings {
		for _, p := range s.Partitions {
			rows = append(rows, []string{
				s.Mapping, p.ID, number(p.Head), optional(p.Committed), optional(p.Checkpoint),
				optional(known(p.Lag)), cmp.Or(p.Owner, "-"),
			})
		}
	}
	if len(rows) > 1 {
		a.table(rows)
		a.say("\n")
	}
	a.showCounts(standings)
	for _, s := range standings {
		a.sayState(s)
		a.sayWaiting(s.Mapping, s.WaitingLetters, s.WaitingRejected)
		if s.Stream != nil {
			a.say("%s: %s\n", s.Mapping, s.Stream)
		}
		if trouble := cmp.Or(s.Error, s.Warning); trouble != "" {
			a.note("%s: %s\n", s.Mapping, trouble)
		}
	}
}

// sayState says nothing unless a run has given it.
func (a *app) sayState(s ops.Standing) {
	if s.Since.IsZero() {
		return
	}
	state := string(s.State)
	if s.WaitingOn != "" {
		state += " on " + string(s.WaitingOn)
	}
	a.say("%s: %s for %s\n", s.Mapping, state, time.Since(s.Since).Round(time.Second))
	for _, incident := range s.Incidents {
		a.say("  %s\n", incident)
	}
}

func (a *app) showCounts(standings []ops.Standing) {
	rows := [][]string{{"MAPPING", "RECEIVED", "DURABLE", "FILTERED", "ROWS", "DEAD LETTERS", "AS OF"}}
	for _, s := range standings {
		c := s.Counts
		if c == nil {
			rows = append(rows, []string{s.Mapping, "-", "-", "-", "-", "-", "unknown"})
			continue
		}
		when := c.Time.Local().Format(time.DateTime)
		if c.Instances > 1 {
			when += ", " + count(c.Instances, "instance")
		}
		rows = append(rows, []string{
			s.Mapping, number(c.Received), number(c.Durable), number(c.Filtered), number(c.Rows), number(c.DeadLetters), when,
		})
	}
	if len(rows) > 1 {
		a.table(rows)
	}
}
