package main

import (
	"github.com/spf13/cobra"

	"evsnow/internal/importer"
)

func (a *app) importing() *cobra.Command {
	var out, envOut string
	c := a.jsonCommand("import FILE", "Turn the file of SQLLoad, Snowflake's Kafka connector or Solace's Micro-Integration into settings", nil)
	c.Long = c.Short + ".\n\nIt prints TOML, and on standard error what became of each setting. It connects to nothing, " +
		"replaces no file, and prints no secret."
	c.Example = "  evsnow import sqlload.toml --out config/evsnow.toml --env-out .env"
	c.Args = cobra.ExactArgs(1)
	c.RunE = func(_ *cobra.Command, args []string) error {
		result, err := importer.Read(args[0])
		if err == nil {
			err = result.Save(out, envOut)
		}
		if err != nil {
			return err
		}
		return a.report(result, func() { a.showImport(result, out, envOut) })
	}
	c.Flags().StringVar(&out, "out", "", "write the TOML to this new `file`")
	c.Flags().StringVar(&envOut, "env-out", "", "add the variables, with the secrets, to this `file`")
	return c
}

func (a *app) showImport(result *importer.Result, out, envOut string) {
	if out == "" {
		a.say("%s", result.TOML)
		a.note("\n")
	}
	for _, section := range result.Sections() {
		a.note("%s:\n", section.Title)
		for _, line := range section.Lines {
			a.note("  %s\n", line)
		}
		a.note("\n")
	}
	switch {
	case len(result.Variables) == 0:
	case envOut != "":
		a.note("The variables are in %s.\n", envOut)
	default:
		a.note("Set these variables, or have them written with --env-out .env:\n")
		for _, v := range result.Variables {
			a.note("  %s, from %s\n", v.Name, v.From)
		}
	}
	if out != "" {
		a.note("The settings are in %s.\n", out)
	}
	a.note("Next: evsnow validate-config, evsnow doctor and evsnow plan.\n")
}
