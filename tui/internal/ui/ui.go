// Package ui is the console's toolkit: screens, keys, colours, and text that is
// safe to draw. Everything draws itself as lines of an exact width.
package ui

import tea "github.com/charmbracelet/bubbletea"

// A Screen fills the terminal between the header and the footer. The commands
// that it returns are run at once, so anything slow must be a [Task].
type Screen interface {
	// Keys is what the screen does now. It drives the handling, the footer and the help alike.
	Keys() []Key
	// Update gets every message but the key presses that Keys has taken.
	Update(tea.Msg) tea.Cmd
	View(width, height int) []string
}

// A TextEntry is a screen that at times takes text, so that letters must not be commands.
type TextEntry interface{ Typing() bool }

// A Poller is a screen that has work to start as time passes. It is called when it opens, and at each refresh while it is on top.
type Poller interface{ Poll() tea.Cmd }

// A Sender is a screen that at times sends rows. Unfinished then says what leaving it would cut short.
type Sender interface{ Unfinished() string }

// A Guide is a screen that begins a series of steps. StepBar returns a line that shows the current step, or "".
type Guide interface {
	StepBar(screens []Screen, width int) string
}

// An Editor is a screen with changes that quitting would lose.
type Editor interface{ Unsaved() bool }

// A Closer is a screen with work to cancel when it leaves.
type Closer interface{ Close() }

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
