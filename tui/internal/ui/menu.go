package ui

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"
)

// A Menu is a screen of choices.
type Menu struct {
	Title string
	// Intro stands above the choices. Both are asked for with each frame.
	Intro func(width int) []string
	Items func() []Item
	// Actions are the menu's own keys. They come before those that every menu has.
	Actions func() []Key

	// OnClose cancels whatever the menu was waiting for.
	OnClose func()

	// Cursor is the index of the item that is selected.
	Cursor int
	top    int
}

// An Item is one choice.
type Item struct {
	Label string
	// Detail stands beside the label, in Tone or else faint.
	Detail string
	Tone   Tone
	Do     func() tea.Cmd
}

// Keys implements [Screen].
func (m *Menu) Keys() []Key {
	var own []Key
	if m.Actions != nil {
		own = m.Actions()
	}
	const page = 10
	return slices.Concat([]Key{On("choose", "choose", m.choose, "enter")}, own, []Key{Back(m)}, Moves(page, m.move))
}

func (m *Menu) move(by int) { m.Cursor = max(min(m.Cursor+by, len(m.Items())-1), 0) }

func (m *Menu) choose() tea.Cmd {
	if items := m.Items(); m.Cursor < len(items) {
		return items[m.Cursor].Do()
	}
	return nil
}

// Close implements [Closer].
func (m *Menu) Close() {
	if m.OnClose != nil {
		m.OnClose()
	}
}

// Update implements [Screen].
func (m *Menu) Update(msg tea.Msg) tea.Cmd {
	m.move(Wheel(msg))
	return nil
}

// View implements [Screen].
func (m *Menu) View(width, height int) []string {
	lines := []string{""}
	if m.Intro != nil {
		intro := m.Intro(width - BoxMargin)
		lines = append(slices.Concat(lines, intro[:min(len(intro), height/2)]), "")
	}
	items, room := m.Items(), max(height-2-len(lines), 1)
	m.move(0)
	m.top = min(max(m.top, m.Cursor-room+1), m.Cursor)
	widest := 0
	for _, item := range items {
		widest = min(max(widest, Width(Safe(item.Label))), width/2)
	}
	for i := m.top; i < min(m.top+room, len(items)); i++ {
		item := items[i]
		label := "  " + Fit(Safe(item.Label), widest)
		if i == m.Cursor {
			label = Accent.Bold("▸" + label[1:])
		}
		line := label + "   " + max(item.Tone, Faint).Paint(Safe(item.Detail))
		if i == m.Cursor {
			line = Highlight(line, width-BoxMargin)
		}
		lines = append(lines, line)
	}
	box := Box{Title: m.Title, Focused: true, Scroll: Scroll{m.top, room, len(items)}}
	if len(items) > room {
		box.Note = Number(m.Cursor+1) + " of " + Number(len(items))
	}
	return box.Draw(lines, width, height)
}
