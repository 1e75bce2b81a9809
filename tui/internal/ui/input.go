package ui

import (
	"slices"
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

// A Prompt asks for one line of text, below the screen that wants it.
type Prompt struct {
	Over        Screen
	Title, Help string
	Input       Input
	// Take is given the text at enter. If it returns an error, that is shown and the prompt stays.
	Take func(text string) (tea.Cmd, error)
	// Edited, if set, is given the text at each change. Candidates, if set, gives the texts that tab completes to.
	Edited     func(text string) tea.Cmd
	Candidates func(text string) []string

	wrong      error
	candidates []string
}

// Typing implements [Typist].
func (*Prompt) Typing() bool { return true }

// Keys implements [Screen].
func (p *Prompt) Keys() []Key {
	take := func() (cmd tea.Cmd) {
		if cmd, p.wrong = p.Take(p.Input.Text()); p.wrong != nil {
			return nil
		}
		return tea.Batch(Pop(p), cmd)
	}
	erase := func() tea.Cmd {
		p.Input.Set("")
		return p.edited()
	}
	keys := []Key{On("go", "use this text", take, "enter"), On("clear", "clear the text", erase, "ctrl+u"), Back(p)}
	if p.Candidates == nil {
		return keys
	}
	return append(keys, On("complete", "complete the text", func() tea.Cmd {
		p.Input.Complete(p.Candidates(p.Input.Text()))
		return p.edited()
	}, "tab"))
}

func (p *Prompt) edited() tea.Cmd {
	if p.wrong = nil; p.Candidates != nil {
		p.candidates = p.Candidates(p.Input.Text())
	}
	if p.Edited == nil {
		return nil
	}
	return p.Edited(p.Input.Text())
}

// Update implements [Screen].
func (p *Prompt) Update(msg tea.Msg) tea.Cmd {
	if p.Input.Edit(msg) {
		return p.edited()
	}
	return nil
}

// View implements [Screen].
func (p *Prompt) View(width, height int) []string {
	const mostLines = 3
	help := Wrap(Faint, p.Help, width-BoxMargin)
	if len(p.candidates) > 0 {
		help = Wrap(Faint, strings.Join(p.candidates[:min(len(p.candidates), 50)], "  "), width-BoxMargin)
	}
	if p.wrong != nil {
		help = Wrap(Bad, p.wrong.Error(), width-BoxMargin)
	}
	lines := append([]string{p.Input.View(width - BoxMargin)}, help[:min(len(help), mostLines)]...)
	own := len(lines) + 2
	return slices.Concat(p.Over.View(width, height-own), Box{Title: p.Title, Focused: true}.Draw(lines, width, own))
}
