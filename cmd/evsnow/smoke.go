package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"evsnow/cmd/internal/cli"
	"evsnow/config"
	"evsnow/engine/ops"
)

type smokeResult struct {
	Result   string            `json:"result"`
	Mappings []ops.SmokeReport `json:"mappings"`
}

func (a *app) smoke() *cobra.Command {
	var options ops.SmokeOptions
	var yes bool
	var file, junit string
	var c *cobra.Command
	const short = "Prove a route with tagged events, checked by id and payload"
	c = a.configCommand("smoke", short, func(ctx context.Context, cfg *config.Config) error {
		if options.Count < 1 || options.Count > ops.MaxSmokeEvents || options.Timeout < 0 {
			return cli.UsageError(fmt.Sprintf("--count must be from 1 to %d, and --timeout above 0", ops.MaxSmokeEvents))
		}
		if c.Flags().Changed("file") && (options.File == "" || options.File == "-" || c.Flags().Changed("count")) {
			return cli.UsageError("--file needs a file's name, and sends all its events, so it cannot have --count")
		}
		routes, err := ops.Routes(ctx, cfg, options.Mapping)
		if err != nil {
			return err
		}
		var question string
		for _, r := range routes {
			notice, _ := ops.Describe(r).SmokeNotice(options.Count, r.Facts().Server+"/"+r.Facts().Name, r.TargetName())
			if options.File != "" {
				notice = fmt.Sprintf("The events of %s go to %s, and stay in %s.",
					options.File, r.Facts().Server+"/"+r.Facts().Name, r.TargetName())
			}
			question += notice + "\n"
		}
		if !a.agree(ctx, yes, question+"Any other reader of a source sees them too, and checking a table wakes a warehouse. Go on?") {
			return errDeclined
		}
		if yes {
			a.warnOfWarehouse("Checking the tables")
		}
		_, stop := a.showProgress("following the events")
		defer stop()
		result := smokeResult{Result: "PASS"}
		for _, r := range routes {
			options.Mapping, options.Progress = r.Name, a.checklist(options.File)
			report, err := ops.Smoke(ctx, cfg, options)
			if err != nil {
				return err
			}
			result.Mappings = append(result.Mappings, report)
			if report.Result != "PASS" {
				result.Result = report.Result
			}
		}
		stop()
		saved := errors.Join(save(file, result), saveJUnit(junit, "smoke", smokeCases(result.Mappings)))
		return cmp.Or(saved, a.reportOrFail(result.Result == "PASS", result, func() { a.say("%s\n", result.Result) }))
	})
	mappingFlag(c, &options.Mapping)
	subjectFlag(c, &options.Subject)
	c.Flags().IntVar(&options.Count, "count", 100, "how many events to send to each mapping")
	c.Flags().DurationVar(&options.Timeout, "timeout", 0,
		"give up on a mapping after this long (default 2m more than its checkpoint interval and batch timeout)")
	c.Flags().StringVar(&file, "report", "", "also save the report, as JSON, in this `file`")
	c.Flags().StringVar(&options.File, "file", "", "send each line of this `file`, or a capture, in place of tagged events")
	junitFlag(c, &junit)
	c.Flags().BoolVar(&yes, "yes", false, "do not ask")
	return c
}

func smokeCases(reports []ops.SmokeReport) (cases []junitCase) {
	for _, r := range reports {
		c := junitCase{Name: r.Mapping, Output: strings.Join(r.Findings(), "\n")}
		if r.Result != "PASS" {
			c.Failure = messageOf(append(r.Findings(), r.Result)...)
		}
		cases = append(cases, c)
	}
	return cases
}

func save(file string, result any) error {
	content, err := json.MarshalIndent(result, "", "  ")
	if file == "" || err != nil {
		return err
	}
	return os.WriteFile(file, append(content, '\n'), 0o644)
}

// checklist prints each stage once it and those before it are settled.
func (a *app) checklist(file string) func(ops.SmokeReport) {
	shown := -1
	return func(r ops.SmokeReport) {
		if a.json {
			return
		}
		if shown < 0 {
			a.say("%s -> %s, %s\n", r.Source, r.Target, cmp.Or(file, "tagged "+r.Tag))
			shown = 0
		}
		for ; shown < len(r.Stages) && r.Stages[shown].State != ops.StageWaiting; shown++ {
			switch stage := r.Stages[shown]; stage.State {
			case ops.StageDone:
				a.say("  %-13s %d of %d after %.2fs\n", stage.Name, stage.Events, r.Events, stage.Seconds)
			case ops.StageFailed:
				a.say("  %-13s FAILED at %d of %d\n", stage.Name, stage.Events, r.Events)
			default:
				a.say("  %-13s %s\n", stage.Name, stage.State)
			}
		}
		if r.Result != "" {
			a.say("  %s\n\n", strings.Join(append(r.Findings(), r.Mapping+": "+r.Result), "\n  "))
		}
	}
}
