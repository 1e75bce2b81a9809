package main

import (
	"context"

	"github.com/spf13/cobra"

	"evsnow/config"
	"evsnow/engine/ops"
)

func (a *app) doctor() *cobra.Command {
	const short = "Test each connection, object and grant"
	return a.checkCommand("doctor", short, func(ctx context.Context, cfg *config.Config, each func(ops.Check)) error {
		a.warnOfWarehouse("Testing SELECT on each table")
		return ops.Doctor(ctx, cfg, each)
	})
}

func (a *app) checkCredentials() *cobra.Command {
	return a.checkCommand("check-credentials", "Test the Azure credentials", ops.CheckCredentials)
}

func (a *app) checkCommand(use, short string, run func(context.Context, *config.Config, func(ops.Check)) error) *cobra.Command {
	return a.configCommand(use, short, func(ctx context.Context, cfg *config.Config) error {
		var checks []ops.Check
		ok := true
		err := run(ctx, cfg, func(c ops.Check) {
			checks = append(checks, c)
			ok = ok && c.Verdict != ops.Failed
			if a.json {
				return
			}
			a.say("%-8s %s: %s\n", c.Verdict, c.Name, c.Detail)
			if c.Fix != "" {
				a.say("%8s -> %s\n", "", c.Fix)
			}
		})
		if err != nil {
			return err
		}
		return a.reportOrFail(ok, map[string]any{"ok": ok, "checks": checks}, func() {})
	})
}
