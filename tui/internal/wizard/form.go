package wizard

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/tui/internal/ui"
)

// A form is a screen of settings and buttons. A value reaches the draft when the cursor leaves it.
type form struct {
	w     *wizard
	title string
	intro string
	rows  []*row
	// back is what esc does, if more than closing the form.
	back func() tea.Cmd

	selected *row
	top      int
	// strict marks every row that is wrong, and not just those that hold text.
	strict bool
	// check is the result of testing a connection.
	check ui.Task[string]
}

func (w *wizard) form(title, intro string, rows ...*row) *form {
	return (&form{w: w, title: title, intro: intro}).add(rows...)
}

func (f *form) add(rows ...*row) *form {
	f.rows = append(f.rows, rows...)
	f.sync()
	return f
}

func (f *form) sync() {
	for _, r := range f.rows {
		r.sync(f.w)
	}
	if rows := f.visible(); !slices.Contains(rows, f.selected) && len(rows) > 0 {
		f.selected = rows[0]
	}
}

func (f *form) visible() []*row {
	return slices.DeleteFunc(slices.Clone(f.rows), func(r *row) bool { return r.shown != nil && !r.shown() })
}

func (f *form) commit() {
	f.selected.commit(f.w)
	f.sync()
}

func (f *form) move(by int) {
	f.commit()
	rows := f.visible()
	f.selected = rows[min(max(slices.Index(rows, f.selected)+by, 0), len(rows)-1)]
}

// valid reports whether every row is right, and if not goes to the first that is wrong.
func (f *form) valid() bool {
	f.commit()
	for _, r := range f.visible() {
		if r.trouble(f.w) != "" {
			f.selected, f.strict = r, true
			return false
		}
	}
	return true
}

func (f *form) Typing() bool  { return true }
func (f *form) Unsaved() bool { return f.w.unsaved() || f.selected.dirty }
func (f *form) Close()        { f.check.Cancel() }

func (f *form) Keys() []ui.Key {
	r := f.selected
	move := func(by int) func() tea.Cmd { return ui.Just(func() { f.move(by) }) }
	var keys []ui.Key
	switch {
	case r.press != nil:
		keys = append(keys, ui.On("choose", "choose", r.press, "enter"))
	case r.Choices != nil:
		cycle := func(by int) func() tea.Cmd { return ui.Just(func() { r.cycle(by); f.commit() }) }
		keys = append(keys, ui.Key{Presses: []string{"right", " "}, Label: "←→", Hint: "change", Do: cycle(1)}, ui.On("", "", cycle(-1), "left"))
	}
	const page = 8
	return append(keys,
		ui.On("next field", "", move(1), "tab", "enter", "down"),
		ui.Key{Presses: []string{"up", "shift+tab"}, Label: "↑", Hint: "previous", Do: move(-1)},
		ui.On("", "", move(page), "pgdown"), ui.On("", "", move(-page), "pgup"),
		ui.On("back", "", f.goBack, "esc"),
	)
}

func (f *form) goBack() tea.Cmd {
	switch f.commit(); {
	case f.check.Running:
		f.check.Cancel()
		return nil
	case f.back != nil:
		return f.back()
	}
	return ui.Pop(f)
}

func (f *form) Update(msg tea.Msg) tea.Cmd {
	if press, ok := msg.(tea.KeyMsg); ok && f.selected.press == nil && f.selected.Choices == nil {
		if f.selected.edit(press); press.Paste {
			f.commit()
		}
	} else if by := ui.Wheel(msg); by != 0 {
		f.move(by)
	}
	return nil
}

// helpLines is the room under the rows for the selected one's help, and for what is wrong with it.
const helpLines = 6

func (f *form) View(width, height int) []string {
	inner := width - ui.BoxMargin
	lines := append(ui.Wrap(ui.Plain, f.intro, inner), "")
	help := f.help(inner)
	rows := f.visible()
	room := max(height-3-len(lines)-max(len(help), helpLines), 3)
	at := slices.Index(rows, f.selected)
	f.top = max(min(max(f.top, at-room+1), at, len(rows)-room), 0)

	labelWidth := 0
	for _, r := range rows {
		if r.press == nil {
			labelWidth = max(labelWidth, min(ui.Width(r.label), inner/2))
		}
	}
	for _, r := range rows[f.top:min(f.top+room, len(rows))] {
		lines = append(lines, f.line(r, labelWidth, inner))
	}
	box := ui.Box{Title: f.title, Focused: true}
	if len(rows) > room {
		box.Note = ui.Number(at+1) + " of " + ui.Number(len(rows))
	}
	return box.Draw(slices.Concat(lines, []string{""}, help), width, height)
}

func (f *form) line(r *row, labelWidth, width int) string {
	marker, paint := "  ", ui.Plain.Paint
	if r == f.selected {
		marker, paint = ui.Accent.Bold("▸ "), ui.Accent.Bold
	}
	if r.press != nil {
		return marker + paint("[ "+ui.Safe(r.label)+" ]")
	}
	mark := " "
	if f.flagged(r) {
		mark = ui.Bad.Bold("!")
	}
	return marker + paint(ui.Fit(r.label, labelWidth)) + " " + mark + " " + r.value(f.w, width-labelWidth-5, r == f.selected)
}

// flagged spares a field that is merely not filled in yet.
func (f *form) flagged(r *row) bool {
	return r.trouble(f.w) != "" && (f.strict || r.editor.Text() != "")
}

func (f *form) help(width int) (lines []string) {
	r := f.selected
	if f.flagged(r) {
		lines = ui.Hang(ui.Bad.Bold("! "), ui.Bad, r.trouble(f.w), width)
	}
	switch c := &f.check; {
	case r.press == nil:
	case c.Running:
		lines = []string{ui.Warn.Paint("Connecting… esc cancels.")}
	case c.Err != nil:
		return ui.Hang(ui.Bad.Bold("failed: "), ui.Plain, c.Err.Error(), width)
	case c.Done:
		lines = ui.Hang(ui.Good.Bold("ok: "), ui.Plain, c.Result, width)
	}
	lines = append(lines, ui.Wrap(ui.Faint, r.Help, width)...)
	if origin, tone := r.origin(f.w); origin != "" {
		lines = append(lines, ui.Wrap(tone, origin, width)...)
	}
	return lines
}
