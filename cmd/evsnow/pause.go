package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"evsnow/config"
	"evsnow/engine/ops"
	"evsnow/internal/pipeline"
)

// A pausedRun is what pause or resume has done to one run.
type pausedRun struct {
	Run      string   `json:"run"`
	Mappings []string `json:"mappings"`
	Paused   bool     `json:"paused"`
}

func (a *app) pause() *cobra.Command {
	return a.pauseCommand("pause", "Stop a running pipeline's reading. What it has read still becomes durable, and it keeps its partitions", true)
}

func (a *app) resume() *cobra.Command {
	return a.pauseCommand("resume", "Let a paused pipeline read again", false)
}

func (a *app) pauseCommand(use, short string, paused bool) *cobra.Command {
	var mapping string
	c := a.jsonCommand(use, short, func(ctx context.Context) error {
		// Only state_dir is needed, so this works without the run's secrets.
		cfg, invalid := config.Load(*a.settings)
		runs, err := pipeline.Find(ctx, cfg)
		if len(runs) == 0 && err == nil {
			return errors.Join(pipeline.ErrNone(cfg), invalid)
		}
		defer runs.Close()
		ctx, cancel := context.WithTimeout(ctx, pipeline.AnswerTimeout)
		defer cancel()
		done := []pausedRun{}
		var refusals error
		for _, r := range runs {
			names, refusal := pipeline.Pause.Call(ctx, r, pipeline.PauseRequest{Mapping: mapping, Paused: paused})
			if refusals = errors.Join(refusals, refusal); refusal == nil {
				done = append(done, pausedRun{r.Name, names, paused})
			}
		}
		// With shards, only one of the runs has a stream.
		if len(done) == 0 || !strings.Contains(mapping, "/") {
			err = errors.Join(err, refusals)
		}
		return errors.Join(err, a.report(map[string]any{"runs": done}, func() {
			for _, one := range done {
				a.say("%s: %sd %s\n", one.Run, use, strings.Join(one.Mappings, ", "))
			}
		}))
	})
	mappingFlag(c, &mapping)
	return c
}

// live returns the runs that have these settings, or nil if there are none. A run that does not answer is only warned of.
func (a *app) live(ctx context.Context, cfg *config.Config) (_ ops.Live, done func()) {
	runs, err := pipeline.Find(ctx, cfg)
	if err != nil && ctx.Err() == nil {
		a.note("warning: %v\n", err)
	}
	if len(runs) == 0 {
		return nil, runs.Close
	}
	return runs, runs.Close
}
