package console

import (
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/engine"
	"evsnow/tui/internal/panes"
	"evsnow/tui/internal/ui"
)

func (m *Model) details() tea.Cmd {
	if p, ok := m.dashboard.Selection().(*engine.Problem); ok {
		return ui.Push(&ui.Page{Title: "Error", Content: func(width int) []string {
			return slices.Concat(ui.Wrap(panes.ProblemTone(p), p.What, width), []string{""}, ui.Facts(width,
				[2]string{"What to do", p.Next},
				[2]string{"Detail", p.Detail},
				[2]string{"First", p.First.Format(time.DateTime)},
				[2]string{"Last", p.Last.Format(time.DateTime)},
			))
		}})
	}
	return nil
}
