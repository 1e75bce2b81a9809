package console

import (
	"cmp"
	"errors"
	"os"
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/engine"
	"evsnow/tui/internal/ui"
)

// drain stops the engine, shows its progress, and calls then once it has stopped.
func (m *Model) drain(then func() tea.Cmd) tea.Cmd {
	m.closeFrom(0)
	return m.drainUnderScreens(func() tea.Cmd {
		// A page that was opened during the drain belongs to the session that has ended.
		m.closeFrom(0)
		return then()
	})
}

func (m *Model) drainUnderScreens(then func() tea.Cmd) tea.Cmd {
	m.session.stop()
	if m.session.isDone() {
		return then()
	}
	m.afterDrain = then
	m.refresh()
	return nil
}

func (m *Model) quit() tea.Cmd {
	if slices.ContainsFunc(m.screens, func(s ui.Screen) bool { editor, ok := s.(ui.Editor); return ok && editor.Unsaved() }) {
		return ui.Push(ui.Ask("Quit", "The settings have changes that are not saved.", "discard them and quit", m.leave))
	}
	for _, s := range m.screens {
		if sender, ok := s.(ui.Sender); ok && sender.Unfinished() != "" {
			return ui.Push(ui.Ask("Quit", sender.Unfinished(), "stop it and quit", m.leave))
		}
	}
	return m.leave()
}

// leave never stops a run in another process.
func (m *Model) leave() tea.Cmd {
	if m.isRemote() {
		return tea.Quit
	}
	if m.leaving {
		m.abandoned = true
		return tea.Quit
	}
	m.leaving = true
	return m.drain(func() tea.Cmd { return tea.Quit })
}

// Finish drains the engine, however the program ended, and returns lines to leave on the terminal.
func (m *Model) Finish() (summary []string, err error) {
	m.closeFrom(0)
	m.session.stop()
	if m.abandoned && !m.session.isDone() {
		err = errors.New("stopped without waiting. Nothing is lost: the next run sends what was not durable")
	} else {
		<-m.session.done
		err = m.session.err
	}
	m.refresh()
	switch {
	case !m.isRemote():
		summary, err = summarise(m.shown.Snapshot), cmp.Or(m.session.invalid, err)
	case m.shown.isOutside:
		err = m.session.invalid
	case m.shown.lost == nil && m.options.Attach:
		summary = []string{"The run " + ui.Safe(m.shown.name) + " goes on."}
	}
	m.stopSocket()
	m.log.close()
	m.stopMetrics()
	if m.demo != nil {
		err = errors.Join(err, m.demo.Close(), os.RemoveAll(m.demoDir))
	}
	return summary, err
}

func summarise(snapshot engine.Snapshot) (lines []string) {
	for _, m := range snapshot.Mappings {
		line := ui.Safe(m.Name+" → "+m.Target) + ": " + ui.Count(m.Durable, "event") + " durable"
		for _, part := range []struct {
			count int64
			words string
		}{
			{m.Filtered, "filtered"}, {m.DeadLetters, "in dead letters"}, {m.Expired, "expired unread"}, {m.Lag, "left in the source"},
		} {
			if part.count > 0 {
				line += ", " + ui.Number(part.count) + " " + part.words
			}
		}
		if m.Filtered > 0 || m.Rows > m.Received {
			line += "; " + ui.Count(m.Rows, "row") + " made"
		}
		if m.Rejected > 0 {
			line += "; " + ui.Count(m.Rejected, "row") + " rejected"
		}
		lines = append(lines, line)
	}
	return lines
}
