package ui

import (
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
)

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

	err        error
	candidates []string
}

// Typing implements [TextEntry].
func (*Prompt) Typing() bool { return true }

// Keys implements [Screen].
func (p *Prompt) Keys() []Key {
	take := func() (cmd tea.Cmd) {
		if cmd, p.err = p.Take(p.Input.Text()); p.err != nil {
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
	p.err = nil
	if p.Candidates != nil {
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
	if p.err != nil {
		help = Wrap(Bad, p.err.Error(), width-BoxMargin)
	}
	lines := append([]string{p.Input.View(width - BoxMargin)}, help[:min(len(help), mostLines)]...)
	own := len(lines) + 2
	return slices.Concat(p.Over.View(width, height-own), Box{Title: p.Title, Focused: true}.Draw(lines, width, own))
}
