package wizard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/config"
	"evsnow/engine"
	"evsnow/engine/ops"
	"evsnow/internal/pipeline"
	"evsnow/tui/internal/ui"
)

// jobs are for the saved settings, as if the new mapping were their only one.
func (g *guide) jobs() []*job {
	cfg, _ := g.draft.Load() // The review has accepted them.
	route := g.route(cfg)
	cfg.Routes = []config.Route{route}
	back := func(name string, isLast bool) func() tea.Cmd { return func() tea.Cmd { return g.backTo(name, isLast) } }

	login := &job{title: "Log in to Snowflake", begin: inBackground(cfg, logIn), editSettings: back(snowflakeStep, false)}
	read := &job{title: "Read the source", begin: inBackground(cfg, readSource), editSettings: back(sourceStep, false)}
	create := &job{title: "Make the table", begin: inBackground(cfg, makeObjects), editSettings: back(snowflakeStep, true)}
	jobs := []*job{login, read, create}
	if route.Target == nil {
		// An event table is read through its stream.
		create.title, create.editSettings, jobs = "Make the stream", read.editSettings, []*job{login, create, read}
	}

	running := g.host.Running()
	smoke := &job{title: "Smoke run", editSettings: create.editSettings, begin: inBackground(cfg, smokeRun(running))}
	if running == nil {
		return append(jobs, smoke, g.lastJob(route.Name, nil))
	}
	// Only the run that has the state folder can deliver the smoke run's events.
	restart := &job{title: "Reload", begin: g.addTo(running)}
	return append(jobs, restart, smoke, g.lastJob(route.Name, restart))
}

// An action is a job's work, with the settings.
type action func(ctx context.Context, cfg *config.Config, agreed bool, progress func(string)) outcome

func inBackground(cfg *config.Config, act action) func(bool) (tea.Cmd, work) {
	return func(agreed bool) (tea.Cmd, work) {
		return nil, func(ctx context.Context, progress func(string)) outcome {
			if err := cfg.Export(); err != nil {
				return failure("settings", err)
			}
			return act(ctx, cfg, agreed, progress)
		}
	}
}

func asking(question, yes string) work {
	return func(context.Context, func(string)) outcome { return outcome{question: question, yes: yes} }
}

func failure(name string, err error) outcome {
	return outcome{checks: []ops.Check{{Name: name, Verdict: ops.Failed, Detail: err.Error()}}}
}

// examine runs a part of doctor. The summary is what its first check has found.
func examine(ctx context.Context, cfg *config.Config, part func(context.Context, *config.Config, func(ops.Check)) error) (o outcome) {
	if err := part(ctx, cfg, func(c ops.Check) { o.checks = append(o.checks, c) }); err != nil {
		return failure("doctor", err)
	}
	if len(o.checks) > 0 && o.checks[0].Verdict == ops.Passed {
		o.summary = o.checks[0].Detail
	}
	return o
}

func logIn(ctx context.Context, cfg *config.Config, _ bool, _ func(string)) outcome {
	o := examine(ctx, cfg, ops.DoctorLogins)
	if statement, err := cfg.Routes[0].Connection.KeyStatement(); err == nil && o.hasFailed() {
		o.forAdministrator = []string{strings.TrimSuffix(statement, ";")}
	}
	return o
}

func readSource(ctx context.Context, cfg *config.Config, _ bool, _ func(string)) outcome {
	return examine(ctx, cfg, ops.DoctorSources)
}

func makeObjects(ctx context.Context, cfg *config.Config, agreed bool, progress func(string)) (o outcome) {
	lookUp := ops.MakePlan
	if agreed {
		lookUp = ops.Apply
	}
	plan, err := lookUp(ctx, cfg)
	if err != nil {
		return failure("plan", err)
	}
	var missing, created, forAdministrator []string
	for _, step := range plan.Steps {
		name := step.Kind + " " + step.Name
		switch step.State {
		case ops.Missing:
			missing, o.sql, forAdministrator = append(missing, name), append(o.sql, step.SQL), append(forAdministrator, step.SQL)
		case ops.Created:
			created = append(created, name)
		case ops.Misfit:
			fix := "Press e to name a new table or to choose other columns, or have its owner alter it; evsnow never changes a table"
			o.checks = append(o.checks, ops.Check{Name: name, Verdict: ops.Failed, Detail: strings.Join(step.Misfits, "; "), Fix: fix})
			forAdministrator = append(forAdministrator, step.Alter...)
		case ops.Unknown:
			forAdministrator = append(forAdministrator, step.SQL)
			// One that has no error is within another that has.
			if step.Error != "" {
				o.checks = append(o.checks, ops.Check{Name: name, Verdict: ops.Failed, Detail: step.Error, Fix: step.Fix})
			}
		case ops.Needed, ops.Exists:
		}
	}
	switch {
	case o.hasFailed():
		o.sql = nil
	case missing != nil:
		o.question, o.yes = "Make the "+strings.Join(missing, " and the ")+"? Nothing is replaced or altered.", "make it"
	default:
		progress("trying its grants, which wakes the warehouse")
		o = examine(ctx, cfg, ops.DoctorTargets)
		o.summary = cmp.Or(ui.If(created != nil, "made the "+strings.Join(created, " and the ")), "it is there, and fits")
	}
	for _, on := range slices.Sorted(maps.Keys(plan.Grants)) {
		forAdministrator = append(forAdministrator, plan.Grants[on]...)
	}
	o.forAdministrator = slices.DeleteFunc(forAdministrator, func(statement string) bool { return statement == "" })
	return o
}

// smokeRun runs the mapping itself meanwhile, if there is no run.
func smokeRun(running pipeline.Pipeline) action {
	return func(ctx context.Context, cfg *config.Config, agreed bool, progress func(string)) outcome {
		r := cfg.Routes[0]
		if r.Connection.Warehouse == "" {
			return failure("warehouse", errors.New("none is chosen, and a smoke run needs one; e goes back to choose it, and s skips this"))
		}
		if !agreed {
			leaves, also := ops.Describe(r).SmokeNotice(pipeline.SmokeEvents, r.Facts().Name, r.TargetName())
			backlog := ui.If(running == nil && r.Target != nil && !r.StartsAtLatest(), " The events that wait in the source are delivered first.")
			return outcome{question: "Prove the whole way? " + leaves + " " + also + backlog, yes: "send them"}
		}
		show := func(report ops.SmokeReport) {
			if i := slices.IndexFunc(report.Stages, func(s ops.Stage) bool { return s.State == ops.StageWaiting }); i >= 0 {
				progress(fmt.Sprintf("%s: %d of %d", report.Stages[i].Name, report.Stages[i].Events, report.Events))
			}
		}
		var report ops.SmokeReport
		var err error
		if running == nil {
			report, err = ops.Smoke(ctx, cfg, ops.SmokeOptions{Mapping: r.Name, Count: pipeline.SmokeEvents, Progress: show})
		} else {
			report, err = pipeline.Smoke.Watch(ctx, running, r.Name, show)
		}
		switch {
		case err != nil:
			return failure("smoke run", err)
		case report.Result != "PASS":
			return failure("FAIL", errors.New(strings.Join(report.Findings(), "\n")))
		}
		return outcome{summary: "PASS, with " + ui.Count(report.Events, "event")}
	}
}

// addTo reloads a run, so that it has the new mapping. It restarts one that cannot be reloaded.
func (g *guide) addTo(run pipeline.Pipeline) func(agreed bool) (tea.Cmd, work) {
	var needsRestart bool
	return func(agreed bool) (tea.Cmd, work) {
		if agreed && needsRestart {
			return g.restart()
		}
		return nil, func(ctx context.Context, _ func(string)) outcome {
			result, err := pipeline.Reload.Call(ctx, run, pipeline.ReloadRequest{DryRun: !agreed})
			switch needsRestart = err != nil && !agreed; {
			case needsRestart:
				return outcome{yes: "restart", question: "The pipeline cannot be reloaded: " + err.Error() +
					". Drain it, and start it again with the new mapping? What is paused is then resumed."}
			case err != nil:
				return failure("reload", err)
			case !agreed:
				return outcome{yes: "reload", question: "Reload the running pipeline? " + describeChanges(result.Changes)}
			case len(result.Troubles) > 0:
				return failure("reload", errors.New(strings.Join(result.Troubles, "; ")))
			}
			return outcome{summary: "it runs"}
		}
	}
}

func describeChanges(changes []engine.Change) (text string) {
	for _, c := range changes {
		if c.Action != "keep" {
			text += c.String() + ". "
		}
	}
	return text + "Any other mapping goes on."
}

func (g *guide) restart() (tea.Cmd, work) {
	cmd, wait := g.host.Restart()
	return cmd, func(ctx context.Context, progress func(string)) outcome {
		progress("draining")
		if err := wait(ctx); err != nil {
			return failure("restart", err)
		}
		return outcome{summary: "it runs"}
	}
}

// lastJob starts the pipeline, unless an earlier job was to restart it.
func (g *guide) lastJob(mapping string, restart *job) *job {
	j := &job{title: cmp.Or(ui.If(restart == nil, "Start"), "Open the console")}
	j.begin = func(agreed bool) (start tea.Cmd, _ work) {
		switch {
		case agreed && restart == nil:
			start, _ = g.host.Restart()
		case agreed:
		case restart == nil:
			return nil, asking("Start the pipeline, and open the console?", "start")
		case restart.isSkipped:
			return nil, asking("The new mapping is saved, and runs after the next reload: u in the console.", "open the console")
		default:
			return nil, asking("The pipeline runs with the new mapping.", "open the console")
		}
		return tea.Batch(start, g.host.Finish(mapping)), nil
	}
	return j
}
