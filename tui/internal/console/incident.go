package console

import (
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/engine"
	"evsnow/internal/pipeline"
	"evsnow/tui/internal/panes"
	"evsnow/tui/internal/ui"
)

func incidentFacts(in engine.Incident, now time.Time) []fact {
	const withZone = time.DateTime + " MST"
	state := "over; it lasted "
	if in.Active {
		state = "active for "
	}
	return []fact{
		{"What to do", in.Next},
		{"State", state + ui.Age(panes.Lasted(&in, now))},
		{"Mappings", strings.Join(in.Mappings, ", ")},
		{"Stage", string(in.Stage) + ui.If(in.Partition != "", "; last in partition "+in.Partition)},
		{"Count", ui.Number(in.Count)},
		{"First", in.First.Local().Format(withZone)},
		{"Last", in.Last.Local().Format(withZone)},
		{"Detail", in.Detail},
	}
}

func (m *Model) incidentPage(in engine.Incident) *ui.Page {
	var task ui.Task[[]byte]
	var payload []byte
	var askedAt int64
	page := &ui.Page{Title: "Error", OnClose: task.Cancel}
	page.OnPoll = func() tea.Cmd {
		// Each repeat may bring another payload. One that a later look at ERROR_TABLE has found changes only the size.
		if state := in.Count + int64(in.PayloadSize); in.PayloadSize > 0 && state != askedAt && !task.Running && m.cannotAsk() == "" {
			askedAt = state
			return task.StartThen(calling(m, pipeline.Payload, in.ID), ui.Just(func() { payload = task.Result }))
		}
		return nil
	}
	page.Actions = func() []ui.Key {
		own := map[engine.Stage][]ui.Key{"rejected": {m.rejectedKey(in.Mapping)}, "dead letter": {m.lettersKey()}}
		return append(own[in.Stage], m.reportKey())
	}
	page.Content = func(width int) []string {
		if now, ok := find(m.shown.Incidents, func(each engine.Incident) bool { return each.ID == in.ID && each.What == in.What }); ok {
			in = now
		}
		facts := ui.Facts(width, incidentFacts(in, m.shown.Taken)...)
		lines := slices.Concat(ui.Wrap(panes.IncidentTone(&in), in.What, width), []string{""}, facts)
		if len(payload) > 0 {
			lines = slices.Concat(lines, ui.Heading("Payload"), ui.Payload(string(payload), max(in.PayloadSize, len(payload)), width))
		}
		return lines
	}
	return page
}
