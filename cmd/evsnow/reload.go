package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"evsnow/config"
	"evsnow/engine"
	"evsnow/internal/pipeline"
)

// A reloadedRun is what reload has done to one run.
type reloadedRun struct {
	Run string `json:"run"`
	pipeline.Reloaded
	Error string `json:"error,omitempty"`
}

func (a *app) reload() *cobra.Command {
	var request pipeline.ReloadRequest
	c := a.jsonCommand("reload", "Have a running pipeline take its settings as they now are", func(ctx context.Context) error {
		// Only state_dir is needed here. The run reads its own files, with its own environment.
		cfg, invalid := config.Load(*a.settings)
		runs, err := pipeline.FindToReload(ctx, cfg)
		switch {
		case len(runs) == 0 && cfg.StateDir == "":
			return errors.Join(invalid, errors.New("nothing was reloaded"))
		case len(runs) == 0 && err == nil:
			return errors.Join(fmt.Errorf("%w. A change of state_dir needs a restart", pipeline.ErrNone(cfg)), invalid)
		}
		defer runs.Close()
		done, ok := []reloadedRun{}, true
		for _, r := range runs {
			one := a.reloadRun(ctx, r, request)
			done, ok = append(done, one), ok && one.Error == "" && len(one.Troubles) == 0
		}
		return errors.Join(err, a.reportOrFail(ok, map[string]any{"runs": done}, func() {}))
	})
	c.Long = c.Short + ".\n\nIt checks them first, and changes nothing if they are not valid or need a restart.\n" +
		"New mappings start, removed ones drain, changed or failed ones drain and restart, and the rest go on."
	c.Flags().BoolVar(&request.DryRun, "dry-run", false, "only say what would change")
	return c
}

// reloadRun prints as it goes, unless JSON is wanted.
func (a *app) reloadRun(ctx context.Context, r *pipeline.Remote, request pipeline.ReloadRequest) reloadedRun {
	say := func(line any) {
		if !a.json {
			a.say("%v\n", line)
		}
	}
	list := func(changes []engine.Change) {
		for _, c := range changes {
			say("  " + c.String())
		}
	}
	say(r.Name + ":")
	result, err := pipeline.Reload.Watch(ctx, r, request, list)
	if request.DryRun {
		list(result.Changes)
	}
	if len(result.Files) > 0 {
		say("It has read " + strings.Join(result.Files, " and ") + ".")
	}
	for _, warning := range result.Warnings {
		say("warning: " + warning)
	}
	for _, c := range result.Changes {
		if c.Error != "" {
			say(fmt.Sprintf("warning: the drain of %s was not complete, and nothing is lost: %s", c.Mapping, c.Error))
		}
	}
	result.Files, result.Changes = orEmpty(result.Files), orEmpty(result.Changes)
	one := reloadedRun{Run: r.Name, Reloaded: result}
	switch {
	case err != nil && ctx.Err() != nil:
		one.Error = "stopped waiting; a reload that has begun goes on"
		say(one.Error)
	case err != nil:
		one.Error = err.Error()
		say("Not reloaded: " + one.Error)
	case request.DryRun:
		say("Nothing was changed.")
	case len(result.Troubles) > 0:
		say("Reloaded, but these do not run yet:")
		for _, trouble := range result.Troubles {
			say("  " + trouble)
		}
	default:
		say("Reloaded.")
	}
	return one
}
