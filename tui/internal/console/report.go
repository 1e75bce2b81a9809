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
	"evsnow/tui/internal/panes"
	"evsnow/tui/internal/ui"
)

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

// stagesWithoutEvents are the stages at which a service's error cannot quote an event.
var stagesWithoutEvents = []engine.Stage{
	"connect", "topics", "ownership", "heads", "open", "receive", "retention", "checkpoint", settingsStage,
}

// withoutEvents drops a detail that may quote an event. What and Next never do, since the log has them too.
func withoutEvents(in engine.Incident) engine.Incident {
	if in.Detail != "" && !slices.Contains(stagesWithoutEvents, in.Stage) {
		in.Detail = "left out, since it may quote an event"
	}
	return in
}
