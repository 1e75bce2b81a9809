package console

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/engine"
	"evsnow/internal/pipeline"
	"evsnow/tui/internal/ui"
)

var actionTones = map[string]ui.Tone{"start": ui.Good, "stop": ui.Warn, "restart": ui.Warn, "keep": ui.Faint}

// reload shows what the settings as they now are would change, and makes those changes if asked to.
func (m *Model) reload() tea.Cmd {
	var task ui.Task[pipeline.Reloaded]
	request := pipeline.ReloadRequest{DryRun: true}
	page := &ui.Page{Title: "Reload", OnClose: task.Cancel, Content: func(width int) []string {
		return reloadLines(&task, request.DryRun, width)
	}}
	start := func(dryRun bool) tea.Cmd {
		request.DryRun = dryRun
		return task.Start(calling(m, pipeline.Reload, request))
	}
	page.Actions = func() []ui.Key {
		switch {
		case task.Running:
			return nil
		case task.Result.NeedsRestart:
			return []ui.Key{ui.On("restart", "drain every mapping, and start again", m.restart, "enter")}
		case task.Err != nil:
			return []ui.Key{ui.On("try again", "read the settings again", func() tea.Cmd { return start(true) }, "enter")}
		case request.DryRun:
			return []ui.Key{ui.On("reload", "make these changes", func() tea.Cmd { return start(false) }, "enter")}
		}
		return []ui.Key{ui.On("done", "go back", ui.Just(func() { m.closeFrom(0) }), "enter")}
	}
	return tea.Batch(ui.Push(page), start(true))
}

func reloadLines(task *ui.Task[pipeline.Reloaded], isDryRun bool, width int) (lines []string) {
	result := task.Result
	switch {
	case task.Running && isDryRun:
		return []string{ui.Warn.Paint("Reading the settings…")}
	case task.Running:
		return ui.Wrap(ui.Warn, "Draining what changes, and starting it… This goes on if you leave the page.", width)
	case task.Err != nil:
		return slices.Concat([]string{ui.Strong.Paint("The run goes on as it was."), ""}, ui.Wrap(ui.Bad, task.Err.Error(), width))
	case !isDryRun:
		lines = []string{ui.Good.Paint("Reloaded."), ""}
	case slices.ContainsFunc(result.Changes, func(c engine.Change) bool { return c.Action != "keep" }):
		lines = []string{ui.Strong.Paint("A reload will do this:"), ""}
	default:
		lines = []string{ui.Strong.Paint("No mapping's settings have changed."), ""}
	}
	var notes []string
	for _, c := range result.Changes {
		lines = append(lines, ui.Hang("  ", actionTones[c.Action], c.String(), width)...)
		if c.Error != "" {
			notes = append(notes, "The drain of "+c.Mapping+" was not complete, and nothing is lost: "+c.Error)
		}
	}
	for _, note := range slices.Concat(notes, result.Troubles, result.Warnings) {
		lines = append(append(lines, ""), ui.Wrap(ui.Warn, note, width)...)
	}
	return lines
}
