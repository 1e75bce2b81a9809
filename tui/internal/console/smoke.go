package console

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/engine/ops"
	"evsnow/internal/pipeline"
	"evsnow/tui/internal/ui"
)

func (m *Model) askSmoke(mapping string) tea.Cmd {
	// A Kafka mapping that is asked for as a whole sends to each of its streams.
	var sources, targets []string
	for _, each := range m.shown.Mappings {
		if each.Name == mapping || strings.HasPrefix(each.Name, mapping+"/") {
			sources, targets = append(sources, each.Source), append(targets, each.Target)
		}
	}
	named := strings.NewReplacer("{source}", strings.Join(sources, ", "), "{target}", strings.Join(targets, ", "))
	question := named.Replace(m.shown.about.Mapping(mapping).SmokeNotice)
	return ui.Push(ui.Ask("Smoke run", question, "send them", func() tea.Cmd { return m.smoke(mapping) }))
}

func (m *Model) smoke(mapping string) tea.Cmd {
	var task ui.Task[ops.SmokeReport]
	var latest atomic.Pointer[ops.SmokeReport]
	latest.Store(&ops.SmokeReport{})
	run, stateDir := m.shown.run, m.session.config.StateDir

	page := &ui.Page{Title: "Smoke run: " + mapping, OnClose: task.Cancel, Content: func(width int) []string {
		if task.Err != nil {
			return ui.Wrap(ui.Bad, task.Err.Error(), width)
		}
		return checklist(*latest.Load(), width)
	}}
	page.Actions = func() []ui.Key {
		saveIt := func() tea.Cmd { return saveSmokeReport(stateDir, latest.Load()) }
		return []ui.Key{ui.On("save the report", "save the report as JSON", saveIt, "w").
			Unless(ui.If(latest.Load().Result == "", "There is no result yet."))}
	}
	return tea.Batch(ui.Push(page), task.Start(func(ctx context.Context) (ops.SmokeReport, error) {
		return pipeline.Smoke.Watch(ctx, run, mapping, func(r ops.SmokeReport) { latest.Store(&r) })
	}))
}

func saveSmokeReport(dir string, report *ops.SmokeReport) tea.Cmd {
	content, err := json.MarshalIndent(report, "", "  ")
	if err != nil {
		return flashError(err)
	}
	return save(filepath.Join(dir, report.Tag+".json"), append(content, '\n'))
}

func checklist(r ops.SmokeReport, width int) []string {
	const barWidth = 20
	lines := append(ui.Facts(width, fact{"Source", r.Source}, fact{"Target", r.Target}, fact{"Tag", r.Tag}), "")
	for _, stage := range r.Stages {
		mark, tone := "·", ui.Faint
		bar := ui.Fit(strings.Repeat("■", barWidth*stage.Events/r.Events), barWidth)
		progress := fmt.Sprintf("%s %4d of %d", bar, stage.Events, r.Events)
		switch stage.State {
		case ops.StageDone:
			mark, tone = "✓", ui.Good
			progress += fmt.Sprintf("   %.2fs", stage.Seconds)
		case ops.StageFailed:
			mark, tone = "✗", ui.Bad
			progress += "   failed"
		case ops.StageUnseen:
			progress = string(stage.State)
		case ops.StageWaiting:
		}
		lines = append(lines, fmt.Sprintf(" %s %-14s%s", tone.Bold(mark), stage.Name, tone.Paint(progress)))
	}
	var proved string
	if n := len(r.Stages); n > 0 && r.Stages[n-1].Name == "visible" {
		proved = "  Every event is in the table, by id and payload."
	}
	var verdict string
	switch r.Result {
	case "":
		verdict = ui.Warn.Paint("Running… esc cancels.")
	case "PASS":
		verdict = ui.Good.Bold("PASS") + proved
	case "FAIL":
		verdict = ui.Bad.Bold("FAIL")
	}
	lines = append(lines, "", verdict)
	if r.Result != "" {
		for _, finding := range r.Findings() {
			lines = slices.Concat(lines, ui.Hang("  ", ui.Plain, finding, width))
		}
	}
	return lines
}
