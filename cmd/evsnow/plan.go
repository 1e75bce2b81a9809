package main

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"evsnow/config"
	"evsnow/engine"
	"evsnow/engine/ops"
	"evsnow/internal/task"
)

func (a *app) plan() *cobra.Command {
	var offline, asTask bool
	const short = "Print the SQL for the tables, pipes, stages and streams that are missing"
	c := a.configCommand("plan", short, func(ctx context.Context, cfg *config.Config) error {
		if asTask {
			return a.showTasks(task.Plans(cfg, engine.Version()))
		}
		if offline {
			return a.showPlan(ops.PlanOffline(cfg))
		}
		return a.showPlan(ops.MakePlan(ctx, cfg))
	})
	c.Flags().BoolVar(&offline, "offline", false, "print every statement, and connect to nothing")
	c.Flags().BoolVar(&asTask, "task", false, "print the SQL that exports each event table on a schedule, in Snowpark Container Services")
	return c
}

func (a *app) apply() *cobra.Command {
	const short = "Create the tables, pipes, stages and streams that are missing; nothing is replaced"
	return a.configCommand("apply", short, func(ctx context.Context, cfg *config.Config) error {
		return a.showPlan(ops.Apply(ctx, cfg))
	})
}

func (a *app) comment(parts ...string) {
	a.say("-- %s\n", strings.ReplaceAll(strings.Join(parts, ""), "\n", " "))
}

func (a *app) showTasks(plans []task.Plan, err error) error {
	if err != nil {
		return err
	}
	return a.report(map[string]any{"tasks": plans}, func() {
		for _, plan := range plans {
			a.comment("The mapping ", plan.Mapping, ", as a task. These statements have never run in Snowflake, so read each first.")
			for _, step := range plan.Steps {
				if step.Comment != "" {
					a.say("\n")
					a.comment(step.Comment)
				}
				a.say("%s;\n", step.SQL)
			}
			a.say("\n")
		}
	})
}

// showPlan prints a script: whatever is not to be run is a comment.
func (a *app) showPlan(plan ops.Plan, err error) error {
	if err != nil {
		return err
	}
	return a.reportOrFail(plan.OK(), plan, func() {
		for _, step := range plan.Steps {
			a.comment(step.On, " ", step.Kind, " ", step.Name, ": ", string(step.State))
			for _, note := range slices.Concat(step.Misfits, []string{step.Error, step.Fix}, step.Cautions) {
				if note != "" {
					a.comment("  ", note)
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
				a.comment(heading, ", an administrator must run on ", on, ":")
				for _, grant := range grants[on] {
					a.comment(grant, ";")
				}
			}
		}
		list("If another role owns these", plan.Grants)
		list("Or, for this role to make them with evsnow apply", plan.ApplyGrants)
	})
}
