package main

import (
	"context"
	"errors"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"evsnow/config"
	"evsnow/engine"
	"evsnow/engine/ops"
	"evsnow/schemas"
)

// A validation is the result of validate-config.
type validation struct {
	Valid    bool                    `json:"valid"`
	Errors   config.Problems         `json:"errors"`
	Warnings config.Problems         `json:"warnings"`
	Ignored  config.Problems         `json:"ignored"`
	Settings map[string]config.Value `json:"settings"`
	RBAC     []string                `json:"rbac,omitempty"`
}

func (a *app) validateConfig() *cobra.Command {
	var showRBAC bool
	c := a.jsonCommand("validate-config", "Check the settings, without connecting to anything", func(context.Context) error {
		cfg, err := config.Load(*a.settings)
		problems, _ := errors.AsType[config.Problems](err)
		if err == nil {
			problems = ops.CheckSchemaFiles(cfg)
		}
		v := validation{
			Valid: err == nil && len(problems) == 0, Errors: orEmpty(problems), Warnings: orEmpty(cfg.Warnings), Ignored: orEmpty(cfg.Ignored),
			Settings: cfg.Values,
		}
		if showRBAC {
			v.RBAC = roleCommands(cfg)
		}
		return a.reportOrFail(v.Valid, v, func() { a.showValidation(cfg, v) })
	})
	c.Flags().BoolVar(&showRBAC, "show-rbac", false, "also show the Azure roles that the hubs need")
	return c
}

func (a *app) showValidation(cfg *config.Config, v validation) {
	for _, group := range []struct {
		label    string
		problems config.Problems
	}{{"error", v.Errors}, {"warning", v.Warnings}, {"ignored", v.Ignored}} {
		for _, p := range group.problems {
			a.say("%s: %s\n", group.label, p)
		}
	}
	if !v.Valid {
		a.say("The configuration is not valid: %s.\n", count(len(v.Errors), "error"))
		return
	}
	a.say("The configuration is valid: %s, from %s.\n",
		count(len(cfg.Routes), "mapping"), strings.Join(append(cfg.Files, "the environment"), ", "))
	var rows [][]string
	for _, r := range cfg.Routes {
		rows = append(rows, []string{"  " + r.Name, "-> " + r.TargetName(), r.Mode()})
	}
	a.table(rows)
	if v.RBAC != nil {
		a.say("\nReading needs the role Azure Event Hubs Data Receiver, or with a connection string the Listen right.\n")
		a.say("evsnow send and smoke also need Azure Event Hubs Data Sender, or the Send right. To grant the first:\n\n%s\n",
			strings.Join(v.RBAC, "\n"))
	}
}

func roleCommands(cfg *config.Config) []string {
	commands := []string{}
	for _, r := range cfg.Routes {
		if command := ops.Describe(r).RoleCommand(); command != "" {
			commands = append(commands, command)
		}
	}
	return commands
}

func (a *app) schema() *cobra.Command {
	return a.jsonCommand("schema", "Print the JSON Schema of evsnow.toml", func(context.Context) error {
		_, err := a.root.OutOrStdout().Write(schemas.JSON())
		return err
	})
}

func (a *app) version() *cobra.Command {
	return a.jsonCommand("version", "Print the version", func(context.Context) error {
		platform := runtime.GOOS + "/" + runtime.GOARCH
		return a.report(map[string]string{"version": engine.Version(), "go": runtime.Version(), "platform": platform}, func() {
			a.say("evsnow %s (%s, %s)\n", engine.Version(), runtime.Version(), platform)
		})
	})
}
