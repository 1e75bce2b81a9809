package console

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/engine/ops"
	"evsnow/internal/pipeline"
	"evsnow/tui/internal/ui"
)

var verdictTones = map[ops.Verdict]ui.Tone{ops.Passed: ui.Good, ops.Warned: ui.Warn, ops.Failed: ui.Bad, ops.Skipped: ui.Faint}

func (m *Model) doctor() tea.Cmd {
	var task ui.Task[pipeline.None]
	var checks atomic.Pointer[[]ops.Check]
	checks.Store(new([]ops.Check))
	page := taskPage("Doctor", &task, func(int) []string {
		failed := slices.DeleteFunc(slices.Clone(*checks.Load()), func(c ops.Check) bool { return c.Verdict != ops.Failed })
		return []string{ui.Strong.Paint(ui.Count(len(*checks.Load()), "check") + ", " + ui.Number(len(failed)) + " failed.")}
	})
	state := page.Content
	page.Content = func(width int) []string {
		lines := append(state(width), "")
		for _, c := range *checks.Load() {
			verdict := verdictTones[c.Verdict].Paint(ui.Fit(string(c.Verdict), 9))
			lines = append(lines, ui.Hang(verdict, ui.Plain, c.Name+": "+c.Detail, width)...)
			if c.Fix != "" {
				lines = append(lines, ui.Hang(ui.Accent.Paint(ui.Spaces(9)+"→ "), ui.Plain, c.Fix, width)...)
			}
		}
		return lines
	}
	run := m.shown.run
	return tea.Batch(ui.Push(page), task.Start(func(ctx context.Context) (pipeline.None, error) {
		return pipeline.Doctor.Watch(ctx, run, pipeline.None{}, func(c ops.Check) { checks.Store(new(append(slices.Clip(*checks.Load()), c))) })
	}))
}

var stepTones = map[ops.StepState]ui.Tone{
	ops.Missing: ui.Warn, ops.Exists: ui.Faint, ops.Created: ui.Good, ops.Misfit: ui.Bad, ops.Unknown: ui.Bad,
}

func (m *Model) plan() tea.Cmd {
	var task ui.Task[ops.Plan]
	page := taskPage("Plan", &task, func(width int) []string { return planLines(task.Result, width) })
	page.Actions = func() []ui.Key {
		missing := slices.DeleteFunc(slices.Clone(task.Result.Steps), func(s ops.Step) bool { return s.State != ops.Missing })
		question := "Create " + ui.Count(len(missing), "missing object") + "? Nothing is replaced or altered."
		apply := func() tea.Cmd { return task.Start(calling(m, pipeline.Apply, pipeline.None{})) }
		ask := func() tea.Cmd { return ui.Push(ui.Ask("Apply", question, "create them", apply)) }
		return []ui.Key{ui.On("apply", "create what is missing", ask, "a").Unless(ui.If(len(missing) == 0, "Nothing is known to be missing."))}
	}
	return tea.Batch(ui.Push(page), task.Start(calling(m, pipeline.Plan, pipeline.None{})))
}

func planLines(plan ops.Plan, width int) (lines []string) {
	indent := ui.Spaces(9)
	for _, step := range plan.Steps {
		state := stepTones[step.State].Paint(ui.Fit(string(step.State), len(indent)))
		lines = append(lines, ui.Hang(state, ui.Plain, step.Kind+" "+step.Name, width)...)
		for _, note := range slices.Concat(step.Misfits, []string{step.Error, step.Fix}, step.Cautions) {
			if note != "" {
				lines = append(lines, ui.Hang(indent, ui.Warn, note, width)...)
			}
		}
		if step.State == ops.Missing {
			lines = append(lines, ui.Hang(indent, ui.Faint, step.SQL+";", width)...)
		}
	}
	for _, on := range slices.Sorted(maps.Keys(plan.Grants)) {
		lines = append(lines, ui.Heading("If another role owns these, an administrator must run on "+on)...)
		for _, grant := range plan.Grants[on] {
			lines = append(lines, ui.Wrap(ui.Faint, grant+";", width)...)
		}
	}
	return lines
}
