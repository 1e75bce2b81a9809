package ui

import (
	"cmp"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/sahilm/fuzzy"
)

// A Palette finds an action by some letters of its help.
type Palette struct {
	all   []Key
	input Input
	found Table[Key]
}

// NewPalette takes keys that have no presses too. It calls Do even for a key that was disabled, since the reason may be gone by then.
func NewPalette(keys []Key) *Palette {
	p := &Palette{all: keys, input: NewInput("")}
	p.found.ID = func(k *Key) string { return k.Help }
	p.found.Columns = []Column[Key]{
		{Title: "KEY", Width: 5, Cell: func(k *Key) Cell { return Cell{strings.Join(k.Presses[:min(len(k.Presses), 1)], ""), Accent} }},
		{Title: "ACTION", Width: 20, Shrinks: true, Cell: func(k *Key) Cell {
			if k.Disabled != "" {
				return Cell{k.Help + " (not now)", Faint}
			}
			return Cell{Text: k.Help}
		}},
	}
	p.found.Set(keys)
	return p
}

func (p *Palette) search() {
	typed, keys := strings.ToLower(strings.TrimSpace(p.input.Text())), p.all
	if typed != "" {
		texts := make([]string, len(p.all))
		for i, k := range p.all {
			texts[i] = strings.ToLower(k.Help + " " + k.Hint)
		}
		// The score alone can put scattered letters before the very word.
		place := func(match fuzzy.Match) uint { return uint(strings.Index(match.Str, typed)) }
		matches := fuzzy.Find(typed, texts)
		slices.SortStableFunc(matches, func(a, b fuzzy.Match) int { return cmp.Compare(place(a), place(b)) })
		keys = nil
		for _, match := range matches {
			keys = append(keys, p.all[match.Index])
		}
	}
	p.found.Set(keys)
	p.found.Select("")
}

// Typing implements [TextEntry].
func (*Palette) Typing() bool { return true }

// Keys implements [Screen].
func (p *Palette) Keys() []Key {
	// The palette must be gone first, since an action may depend on the screen that is on top.
	run := func() tea.Cmd { return tea.Batch(Pop(p), Send(ApplyMsg(p.found.Selected().Do))) }
	return []Key{
		On("run", "run it", run, "enter").Unless(If(p.found.Len() == 0, "No action matches.")),
		On("", "down", Just(func() { p.found.Move(1) }), "down", "ctrl+n", "tab"),
		On("", "up", Just(func() { p.found.Move(-1) }), "up", "ctrl+p", "shift+tab"),
		Back(p),
	}
}

// Update implements [Screen].
func (p *Palette) Update(msg tea.Msg) tea.Cmd {
	if p.input.Edit(msg) {
		p.search()
	} else if by := Wheel(msg); by != 0 {
		p.found.Move(by)
	}
	return nil
}

// View implements [Screen].
func (p *Palette) View(width, height int) []string {
	const above = 2
	lines := []string{Accent.Bold(": ") + p.input.View(width-BoxMargin-2), ""}
	lines = append(lines, p.found.View(width-BoxMargin, height-2-above, true)...)
	if p.found.Len() == 0 {
		lines = append(lines, Faint.Paint("  No action matches."))
	}
	return Box{Title: "Commands", Focused: true, Note: p.found.Note(height - 2 - above), Scroll: p.found.Scroll()}.Draw(lines, width, height)
}
