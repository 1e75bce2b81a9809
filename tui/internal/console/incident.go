package console

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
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
		lines := slices.Concat(ui.Wrap(panes.IncidentTone(&in), in.What, width), []string{""}, ui.Facts(width, incidentFacts(in, m.shown.Taken)...))
		if len(payload) > 0 {
			lines = slices.Concat(lines, ui.Heading("Payload"), ui.Payload(string(payload), max(in.PayloadSize, len(payload)), width))
		}
		return lines
	}
	return page
}

func (m *Model) reportKey() ui.Key {
	return ui.On("save a report", "save a report for a ticket", func() tea.Cmd {
		name := "report-" + time.Now().UTC().Format("20060102T150405Z") + ".txt"
		return save(filepath.Join(m.session.config.StateDir, name), []byte((&ui.Page{Content: m.report}).Text()))
	}, "w")
}

func save(path string, content []byte) tea.Cmd {
	if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o644)); err != nil {
		return flashError(err)
	}
	return ui.Flash(ui.Good, "Saved as "+path)
}

// report is for people who may not see the data. So it has no secret and no part of an event.
func (m *Model) report(width int) []string {
	about, now := m.shown.about, m.verdict()
	now.Next = ""
	lines := ui.Facts(width,
		fact{"Verdict", now.Text(width)},
		fact{"As of", m.shown.Taken.UTC().Format(time.RFC3339)},
		fact{"Run", cmp.Or(m.shown.name, ui.If(m.shown.isOutside, "seen from outside"), "in the console's process")},
		fact{"Started", ui.If(!m.shown.Started.IsZero(), m.shown.Started.UTC().Format(time.RFC3339))},
		fact{"Version", fmt.Sprintf("evsnow %s on %s/%s", about.Version, runtime.GOOS, runtime.GOARCH)},
		fact{"Environment", about.Environment}, fact{"Settings", strings.Join(about.Files, ", ")},
	)
	for _, in := range m.shown.Incidents {
		in = withoutEvents(in)
		lines = slices.Concat(lines, ui.Heading("Error: "+in.What), ui.Facts(width, incidentFacts(in, m.shown.Taken)...))
	}
	for _, s := range m.shown.Mappings {
		facts := m.mappingFacts(s)
		for _, p := range s.Partitions {
			progress := strings.ReplaceAll(progressOf(p, m.shown.Taken)[1], "\n", " ")
			facts = append(facts, fact{"Partition " + p.ID, panes.StateText(p.State, p.WaitingOn) + "; " + progress})
		}
		lines = slices.Concat(lines, ui.Heading("Mapping "+s.Name), ui.Facts(width, append(facts, about.Mapping(s.Name).Settings...)...))
	}
	return lines
}

// stagesWithoutEvents are those at which no service has been given an event, or has given one, that its answer could quote.
var stagesWithoutEvents = []engine.Stage{"connect", "topics", "ownership", "heads", "open", "receive", "retention", "checkpoint", settingsStage}

// withoutEvents drops a detail that may quote an event. What and Next never do, since the log has them too.
func withoutEvents(in engine.Incident) engine.Incident {
	if in.Detail != "" && !slices.Contains(stagesWithoutEvents, in.Stage) {
		in.Detail = "left out, since it may quote an event"
	}
	return in
}
