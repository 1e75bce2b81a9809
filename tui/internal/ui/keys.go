package ui

import (
	"cmp"
	"slices"

	tea "github.com/charmbracelet/bubbletea"
)

// A Key is one action.
type Key struct {
	// Presses are bubbletea's names for the keys.
	Presses []string
	// Label is how the help writes them, if not as the first.
	Label string
	// Hint is its word in the footer; without one it is only in the help.
	Hint string
	Help string
	// Group says where it works, for the help.
	Group string
	// Disabled, if not empty, says why the key cannot act now. A press then shows that reason.
	Disabled string
	Do       func() tea.Cmd
}

// Press acts, or says why not.
func (k Key) Press() tea.Cmd {
	if k.Disabled != "" {
		return Flash(Warn, k.Disabled)
	}
	return k.Do()
}

// Unless disables the key with the first reason that is not empty. A key that is already disabled keeps its reason.
func (k Key) Unless(reasons ...string) Key {
	k.Disabled = cmp.Or(k.Disabled, cmp.Or(reasons...))
	return k
}

// If returns text if a condition holds, and otherwise "".
func If(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// Grouped puts keys into a group.
func Grouped(group string, keys ...Key) []Key {
	for i := range keys {
		keys[i].Group = group
	}
	return keys
}

// On returns a key that is listed in the footer, unless hint is empty.
func On(hint, help string, do func() tea.Cmd, presses ...string) Key {
	return Key{Presses: presses, Hint: hint, Help: help, Do: do}
}

// Just adapts an action that starts no command.
func Just(do func()) func() tea.Cmd {
	return func() tea.Cmd { do(); return nil }
}

// Find returns the first key that takes a press.
func Find(keys []Key, press tea.KeyMsg) (Key, bool) {
	i := slices.IndexFunc(keys, func(k Key) bool { return slices.Contains(k.Presses, press.String()) })
	if i < 0 || press.Paste {
		return Key{}, false
	}
	return keys[i], true
}

// Back is the key that closes a screen. It asks first if that would stop something that is being sent.
func Back(s Screen) Key {
	leave := func() tea.Cmd { return Pop(s) }
	return On("back", "go back", func() tea.Cmd {
		if sender, ok := s.(Sender); ok && sender.Unfinished() != "" {
			return Push(Ask("Stop", sender.Unfinished(), "stop it", leave))
		}
		return leave()
	}, "esc")
}

// Moves are the keys that move through a list, a page being so many lines.
func Moves(page int, move func(by int)) []Key {
	const far = 1 << 30
	key := func(label, help string, by int, presses ...string) Key {
		return Key{Presses: presses, Label: label, Help: help, Group: "Moving", Do: Just(func() { move(by) })}
	}
	return []Key{
		key("↓ j", "down", 1, "down", "j"),
		key("↑ k", "up", -1, "up", "k"),
		key("pgdn ^d", "a page down", max(page, 1), "pgdown", "ctrl+d"),
		key("pgup ^u", "a page up", -max(page, 1), "pgup", "ctrl+u"),
		key("home g", "to the top", -far, "home", "g"),
		key("end G", "to the bottom", far, "end", "G"),
	}
}

// Wheel returns the lines that a mouse message scrolls by.
func Wheel(msg tea.Msg) int {
	switch mouse, _ := msg.(tea.MouseMsg); mouse.Button {
	case tea.MouseButtonWheelUp:
		return -1
	case tea.MouseButtonWheelDown:
		return 1
	default:
		return 0
	}
}
