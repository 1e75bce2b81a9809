package main

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"evsnow/cmd/internal/cli"
	"evsnow/config"
	"evsnow/engine/ops"
)

func (a *app) plan() *cobra.Command {
	var offline bool
	c := a.configured("plan", "Print the SQL for the tables, pipes, stages and streams that are missing", func(ctx context.Context, cfg *config.Config) error {
		if offline {
			return a.showPlan(ops.PlanOffline(cfg))
		}
		return a.showPlan(ops.MakePlan(ctx, cfg))
	})
	c.Flags().BoolVar(&offline, "offline", false, "print every statement, and connect to nothing")
	return c
}

func (a *app) apply() *cobra.Command {
	return a.configured("apply", "Create the tables, pipes, stages and streams that are missing; nothing is replaced", func(ctx context.Context, cfg *config.Config) error {
		return a.showPlan(ops.Apply(ctx, cfg))
	})
}

// showPlan prints a script: whatever is not to be run is a comment.
func (a *app) showPlan(plan ops.Plan, err error) error {
	if err != nil {
		return err
	}
	comment := func(parts ...string) { a.say("-- %s\n", strings.ReplaceAll(strings.Join(parts, ""), "\n", " ")) }
	return a.verdict(plan.OK(), plan, func() {
		for _, step := range plan.Steps {
			comment(step.On, " ", step.Kind, " ", step.Name, ": ", string(step.State))
			for _, note := range slices.Concat(step.Misfits, []string{step.Error, step.Fix}, step.Cautions) {
				if note != "" {
					comment("  ", note)
				}
			}
			if step.State == ops.Needed || step.State == ops.Missing {
				a.say("%s;\n\n", step.SQL)
			}
		}
		for _, on := range slices.Sorted(maps.Keys(plan.Grants)) {
			a.say("\n")
			comment("If another role owns these, an administrator must run on ", on, ":")
			for _, grant := range plan.Grants[on] {
				comment(grant, ";")
			}
		}
	})
}

func (a *app) doctor() *cobra.Command {
	return a.checking("doctor", "Test each connection, object and grant", ops.Doctor)
}

func (a *app) checkCredentials() *cobra.Command {
	return a.checking("check-credentials", "Test the Azure credentials", ops.CheckCredentials)
}

func (a *app) checking(use, short string, run func(context.Context, *config.Config, func(ops.Check)) error) *cobra.Command {
	return a.configured(use, short, func(ctx context.Context, cfg *config.Config) error {
		var checks []ops.Check
		ok := true
		if err := run(ctx, cfg, func(c ops.Check) {
			if checks, ok = append(checks, c), ok && c.Verdict != ops.Failed; !a.json {
				a.say("%-8s %s: %s\n", c.Verdict, c.Name, c.Detail)
			}
			if c.Fix != "" && !a.json {
				a.say("%8s -> %s\n", "", c.Fix)
			}
		}); err != nil {
			return err
		}
		return a.verdict(ok, map[string]any{"ok": ok, "checks": checks}, func() {})
	})
}

// verdict is report for a result that may itself be a failure.
func (a *app) verdict(ok bool, result any, show func()) error {
	if err := a.report(result, show); err != nil || ok {
		return err
	}
	return cli.ErrReported
}
