// Package ui is the console's toolkit: screens, keys, colours, and text that is
// safe to draw. Everything draws itself as lines of an exact width.
package ui

import (
	"cmp"
	"slices"

	tea "github.com/charmbracelet/bubbletea"
)

// A Screen fills the terminal between the header and the footer. The commands
// that it returns are run at once, so anything slow must be a [Task].
type Screen interface {
	// Keys is what the screen does now. It drives the handling, the footer and the help alike.
	Keys() []Key
	// Update gets every message but the key presses that Keys has taken.
	Update(tea.Msg) tea.Cmd
	View(width, height int) []string
}

// A Typist is a screen that at times takes text, so that letters must not be commands.
type Typist interface{ Typing() bool }

// A Poller is a screen that has work to start as time passes. It is called when it opens, and at each refresh while it is on top.
type Poller interface{ Poll() tea.Cmd }

// A Sender is a screen that at times sends rows. Unfinished then says what leaving it would cut short.
type Sender interface{ Unfinished() string }

// A Guide is a screen that begins a series of steps. Rail is a line that says which of them the screens have come to, or is empty.
type Guide interface {
	Rail(screens []Screen, width int) string
}

// A Closer is a screen with work to cancel when it leaves.
type Closer interface{ Close() }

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
	// Why, if it is not empty, says why it cannot act now. That is shown in place of acting.
	Why string
	Do  func() tea.Cmd
}

// Press acts, or says why not.
func (k Key) Press() tea.Cmd {
	if k.Why != "" {
		return Flash(Warn, k.Why)
	}
	return k.Do()
}

// Unless returns the key with the first of some reasons why it cannot act, unless it has one. Empty ones do not count.
func (k Key) Unless(reasons ...string) Key {
	k.Why = cmp.Or(k.Why, cmp.Or(reasons...))
	return k
}

// If returns a reason if a condition holds, and otherwise "".
func If(condition bool, reason string) string {
	if condition {
		return reason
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

// Messages by which a screen asks something of the console.
type (
	// PushMsg puts a screen on top.
	PushMsg struct{ Screen Screen }
	// PopMsg removes a screen.
	PopMsg struct{ Screen Screen }
	// FlashMsg replaces the footer for a moment.
	FlashMsg struct {
		Text string
		Tone Tone
	}
	// CopyMsg puts text on the clipboard.
	CopyMsg string
)

// Send returns a command that only delivers msg.
func Send(msg tea.Msg) tea.Cmd { return func() tea.Msg { return msg } }

// Push opens a screen.
func Push(s Screen) tea.Cmd { return Send(PushMsg{s}) }

// Pop closes a screen.
func Pop(s Screen) tea.Cmd { return Send(PopMsg{s}) }

// Flash shows a line in place of the footer.
func Flash(tone Tone, text string) tea.Cmd { return Send(FlashMsg{text, tone}) }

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

// An Editor is a screen with changes that quitting would lose.
type Editor interface{ Unsaved() bool }
