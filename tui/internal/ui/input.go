package ui

import (
	"strings"

	"github.com/charmbracelet/bubbles/cursor"
	"github.com/charmbracelet/bubbles/textinput"
	tea "github.com/charmbracelet/bubbletea"
)

// An Input is one line of text that is being typed.
type Input struct{ editor textinput.Model }

// NewInput puts the cursor after the text.
func NewInput(text string) Input {
	in := Input{textinput.New()}
	in.editor.CharLimit = 8192
	in.editor.Cursor.SetMode(cursor.CursorStatic)
	// Its own paste would run a program; the terminal's works as typing does.
	in.editor.KeyMap.Paste.SetEnabled(false)
	in.editor.Focus()
	in.Set(text)
	return in
}

// Text is what has been typed.
func (in *Input) Text() string { return in.editor.Value() }

// Set puts the cursor after the text.
func (in *Input) Set(text string) {
	in.editor.SetValue(text)
	in.editor.CursorEnd()
}

// Edit reports whether a message has changed the text.
func (in *Input) Edit(msg tea.Msg) bool {
	before := in.Text()
	in.editor, _ = in.editor.Update(msg)
	return in.Text() != before
}

// View keeps the cursor within a width.
func (in *Input) View(width int) string {
	runes, at := []rune(in.Text()), in.editor.Position()
	before := []rune(Safe(string(runes[max(at-max(width, 0), 0):at])))
	for len(before) > 0 && Width(string(before)) > width-2 {
		before = before[1:]
	}
	return string(before) + Accent.Paint("▏") + Safe(string(runes[at:]))
}

// Complete lengthens the text as far as all the candidates agree, and reports whether that has changed it.
func (in *Input) Complete(candidates []string) bool {
	if len(candidates) == 0 {
		return false
	}
	common := []rune(candidates[0])
	for _, candidate := range candidates {
		for !strings.HasPrefix(candidate, string(common)) {
			common = common[:len(common)-1]
		}
	}
	if len(string(common)) <= len(in.Text()) {
		return false
	}
	in.Set(string(common))
	return true
}
