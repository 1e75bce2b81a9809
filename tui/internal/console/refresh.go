package console

import (
	"context"
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/engine"
	"evsnow/internal/pipeline"
	"evsnow/tui/internal/ui"
)

const (
	refreshInterval = 250 * time.Millisecond
	// idleInterval is for a pipeline with nothing on its way, where only the clock changes.
	idleInterval = time.Second
)

type refreshMsg struct{}

func (m *Model) nextRefresh() tea.Cmd {
	interval := idleInterval
	if len(m.screens) > 0 || m.afterDrain != nil || m.isRemote() || slices.ContainsFunc(m.shown.Mappings, func(each engine.Mapping) bool {
		return each.State == engine.Starting || each.Lag > 0 || each.EventsPerSecond > 0
	}) {
		interval = refreshInterval
	}
	return tea.Tick(interval, func(time.Time) tea.Msg { return refreshMsg{} })
}

// wanted is the history that the charts are to show.
func (m *Model) wanted() (request pipeline.LookRequest) {
	request.Span, _ = m.dashboard.Span()
	if selected := m.dashboard.Mapping(); selected != nil {
		request.Mapping = selected.Name
	}
	return request
}

func (m *Model) refresh() {
	invalid, since := m.session.invalid, m.session.loaded
	if f := m.session.follower; f != nil {
		f.ask(m.wanted())
		if m.shown = *f.latest.Load(); m.shown.run != nil {
			// The run's settings count, and not those of this process.
			invalid, since = nil, m.shown.Started
		}
	} else {
		m.shown = observation{about: m.session.about, run: m.local}
		m.shown.View, _ = pipeline.Look.Call(context.Background(), m.local, m.wanted()) // Only a remote look can fail.
		if !m.shown.Reloaded.Equal(m.session.about.Reloaded) {
			m.session.about, _ = pipeline.Describe.Call(context.Background(), m.local, pipeline.None{})
			m.shown.about = m.session.about
		}
	}
	if ofSettings := settingsIncidents(invalid, m.shown.about.Warnings, since); ofSettings != nil {
		active := slices.IndexFunc(m.shown.Incidents, func(in engine.Incident) bool { return !in.Active })
		if active < 0 {
			active = len(m.shown.Incidents)
		}
		m.shown.Incidents = slices.Insert(slices.Clone(m.shown.Incidents), active, ofSettings...)
	}
	if m.shown.Taken.IsZero() {
		m.shown.Taken = time.Now()
	}
	m.announceColumns()
	m.show()
}

// show gives the dashboard what was last seen.
func (m *Model) show() {
	m.dashboard.Note, m.dashboard.Outside = m.demoNote(), m.shown.isOutside
	m.dashboard.Show(m.shown.Snapshot)
	switch selected := m.dashboard.Mapping(); {
	case m.shown.isOutside && selected != nil:
		m.dashboard.History = historyFromOutside(selected, m.shown.Taken)
	case m.shown.For == m.wanted():
		m.dashboard.History = m.shown.History
	default:
		m.dashboard.History = engine.History{}
	}
	m.asked = m.wanted()
}

// announceColumns flashes those that were added since the last refresh. A mapping's page lists them all.
func (m *Model) announceColumns() {
	since := m.lastColumnAt
	for _, each := range m.shown.Mappings {
		if i := slices.IndexFunc(each.AddedColumns, func(c engine.AddedColumn) bool { return c.At.After(since) }); i >= 0 {
			added := each.AddedColumns[i:]
			m.run(ui.Flash(ui.Good, "Added to "+each.Target+": "+addedColumns(added)))
			if at := added[len(added)-1].At; at.After(m.lastColumnAt) {
				m.lastColumnAt = at
			}
		}
	}
}
