package main

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"evsnow/config"
	"evsnow/engine/ops"
)

func (a *app) plan() *cobra.Command {
	var offline bool
	const short = "Print the SQL for the tables, pipes, stages and streams that are missing"
	c := a.configured("plan", short, func(ctx context.Context, cfg *config.Config) error {
		if offline {
			return a.showPlan(ops.PlanOffline(cfg))
		}
		return a.showPlan(ops.MakePlan(ctx, cfg))
	})
	c.Flags().BoolVar(&offline, "offline", false, "print every statement, and connect to nothing")
	return c
}

func (a *app) apply() *cobra.Command {
	const short = "Create the tables, pipes, stages and streams that are missing; nothing is replaced"
	return a.configured("apply", short, func(ctx context.Context, cfg *config.Config) error {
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
			for _, statement := range step.Alter {
				a.say("%s;\n\n", statement)
			}
		}
		list := func(heading string, grants map[string][]string) {
			for _, on := range slices.Sorted(maps.Keys(grants)) {
				a.say("\n")
				comment(heading, ", an administrator must run on ", on, ":")
				for _, grant := range grants[on] {
					comment(grant, ";")
				}
			}
		}
		list("If another role owns these", plan.Grants)
		list("Or, for this role to make them with evsnow apply", plan.ApplyGrants)
	})
}
