package console

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/engine/sandbox"
	"evsnow/tui/internal/ui"
)

func (m *Model) palette() tea.Cmd {
	listed := m.commands()
	for i, k := range listed {
		// By the time that it is chosen, the run may have ended, or the mapping have gone.
		listed[i].Do = func() tea.Cmd {
			if now, ok := find(m.commands(), func(each ui.Key) bool { return each.Help == k.Help }); ok {
				return now.Press()
			}
			return ui.Flash(ui.Warn, "That is no longer possible.")
		}
	}
	return ui.Push(ui.NewPalette(listed))
}

// commands are the keys of the screen on top, and then all that the main screen can do.
func (m *Model) commands() []ui.Key {
	isStep := func(k ui.Key) bool { return k.Presses[0] == ":" || k.Label != "" }
	keys := slices.DeleteFunc(reachable(m.keys()), isStep)
	// What closes the screens would lose an editor's changes.
	if slices.ContainsFunc(m.screens, func(s ui.Screen) bool { _, ok := s.(ui.Editor); return ok }) {
		return keys
	}
	onDashboard := func(help string, do func() tea.Cmd) ui.Key {
		return ui.Key{Help: help, Do: func() tea.Cmd {
			m.closeFrom(0)
			return do()
		}}
	}
	for _, k := range m.actions() {
		if !slices.ContainsFunc(keys, func(other ui.Key) bool { return other.Help == k.Help }) {
			keys = append(keys, onDashboard(k.Help, k.Do).Unless(k.Disabled))
		}
	}
	for _, each := range m.shown.Mappings {
		keys = append(keys, onDashboard("go to "+each.Name, ui.Just(func() { m.dashboard.GoTo(each.Name) })))
	}
	if m.demo != nil {
		for _, fault := range sandbox.Faults() {
			keys = append(keys, ui.Key{Help: "fault " + string(fault) + ": " + fault.About(), Do: func() tea.Cmd { return m.inject(fault) }})
		}
	}
	return keys
}
