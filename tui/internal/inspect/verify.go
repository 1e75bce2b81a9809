package inspect

import (
	"cmp"
	"context"
	"strings"
	"sync/atomic"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/engine/ops"
	"evsnow/internal/pipeline"
	"evsnow/tui/internal/ui"
)

// Verify asks what to compare, beginning with one mapping. Nothing is read until the user starts it.
func Verify(run Run, mapping string) tea.Cmd {
	options := ops.VerifyOptions{Range: ops.Range{Mapping: mapping}}
	menu := &ui.Menu{Title: "Verify", Intro: func(width int) []string {
		return ui.Wrap(ui.Plain, "This compares the table with the source, event by event, up to what is durable. "+
			"It wakes a warehouse. It changes nothing, and does not disturb the run.", width)
	}}
	typed := func(label, otherwise, help string, value *string) ui.Item {
		return ui.Item{Label: label, Detail: cmp.Or(*value, otherwise), Do: func() tea.Cmd {
			return ui.Push(&ui.Prompt{Over: menu, Title: label, Help: help, Input: ui.NewInput(*value), Take: func(text string) (tea.Cmd, error) {
				before := *value
				*value = strings.TrimSpace(text)
				err := options.Check()
				if err != nil {
					*value = before
				}
				return nil, withoutFlags(err)
			}})
		}}
	}
	const place = placeHelp + " a sequence number, once Partition is set."
	menu.Items = func() []ui.Item {
		compared := "positions: is each event there, once?"
		if options.Deep {
			compared = "positions and values, which reads every row"
		}
		return []ui.Item{
			{Label: "Start", Do: func() tea.Cmd { return startVerifying(run, options) }},
			{Label: "Mappings", Detail: cmp.Or(options.Mapping, "all"), Do: ui.Just(func() {
				options.Mapping = ui.If(options.Mapping == "", mapping)
			})},
			typed("From", "where the mapping began", place, &options.From),
			typed("To", "what is durable", place, &options.To),
			typed("Partition", "all", "One partition, or nothing for all.", &options.Partition),
			{Label: "Compare", Detail: compared, Do: ui.Just(func() { options.Deep = !options.Deep })},
		}
	}
	return ui.Push(menu)
}

type verification struct {
	run      Run
	request  pipeline.VerifyRequest
	task     ui.Task[ops.VerifyReport]
	progress atomic.Pointer[ops.Progress]
}

func startVerifying(run Run, options ops.VerifyOptions) tea.Cmd {
	v := &verification{run: run, request: pipeline.VerifyRequest{Options: options}}
	title := "Verify " + cmp.Or(options.Mapping, "all mappings") + ui.If(options.Deep, ", with values")
	page := &ui.Page{Title: title, Content: v.content, Actions: v.keys, OnClose: v.task.Cancel, Sending: func() string {
		return ui.If(v.task.Running && v.request.Repair, "The repair is not finished. It is safe to stop it, and to do it again later.")
	}}
	return tea.Batch(ui.Push(page), v.start(false))
}

func (v *verification) start(repair bool) tea.Cmd {
	v.request.Repair = repair
	v.progress.Store(&ops.Progress{})
	p, request := v.run.Pipeline(), v.request
	return v.task.Start(func(ctx context.Context) (ops.VerifyReport, error) {
		return pipeline.Verify.Watch(ctx, p, request, func(progress ops.Progress) { v.progress.Store(&progress) })
	})
}

// repairable counts the events that a repair would send.
func repairable(report ops.VerifyReport) (events int64) {
	for _, m := range report.Mappings {
		events += m.Missing + m.Rejected
	}
	return events
}

func (v *verification) keys() []ui.Key {
	events, busy := repairable(v.task.Result), ui.If(v.task.Running, "Wait for the result, or cancel with esc.")
	question := "Send " + ui.Count(events, "event") + " again, with today's settings? " +
		"Only what is missing or was rejected is sent, and nothing is deleted. The table is then verified again."
	repair := func() tea.Cmd {
		return ui.Push(ui.Ask("Repair", question, "repair", func() tea.Cmd { return v.start(true) }))
	}
	var statements []string
	for _, m := range v.task.Result.Mappings {
		statements = append(statements, m.RemoveDuplicates...)
	}
	copySQL := func() tea.Cmd { return ui.Send(ui.CopyMsg(strings.Join(statements, ";\n") + ";\n")) }
	return []ui.Key{
		ui.On("copy the SQL", "copy the SQL that removes duplicates", copySQL, "Y").
			Unless(busy, ui.If(statements == nil, "No row is duplicated.")),
		ui.On("repair", "send what is missing or was rejected", repair, "r").
			Unless(busy, ui.If(events == 0, "Nothing is missing or rejected.")),
		ui.On("again", "verify again", func() tea.Cmd { return v.start(false) }, "V").Unless(busy),
	}
}

func (v *verification) content(width int) []string {
	switch p := v.progress.Load(); {
	case v.task.Running:
		doing := ui.Safe(ui.If(p.Mapping != "", p.Mapping+": ") + cmp.Or(p.Step, "connecting"))
		return []string{progressLine(doing, p.Done, p.Total), "", ui.Faint.Paint("esc cancels.")}
	case v.task.Err != nil:
		return ui.Wrap(ui.Bad, withoutFlags(v.task.Err).Error(), width)
	}
	return reportLines(v.task.Result, width)
}
