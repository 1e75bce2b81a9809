package wizard

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/config"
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
	// next is the button that leads to the next step, and guide is whose step that is. Both may be nil.
	next  *row
	guide *guide

	// synced is the settings that the rows last showed.
	synced   *config.Config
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
	f.synced = f.w.config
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
	if f.selected.list != nil {
		f.selected.list.cursor = 0
	}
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
		if r.errorText(f.w) != "" {
			f.selected, f.strict = r, true
			return false
		}
	}
	return true
}

func (f *form) Typing() bool  { return true }
func (f *form) Unsaved() bool { return f.w.unsaved() || f.selected.dirty }

func (f *form) Close() {
	f.check.Cancel()
	for _, r := range f.rows {
		if r.list != nil {
			r.list.task.Cancel()
			r.list.loadedFor = ""
		}
	}
}

// Poll implements [ui.Poller].
func (f *form) Poll() tea.Cmd {
	// Another screen, such as that of More, may have changed what the rows show.
	if f.synced != f.w.config {
		f.sync()
	}
	if f.selected.list == nil {
		return nil
	}
	return f.selected.list.refresh(f.w)
}

// StepBar implements [ui.Guide].
func (f *form) StepBar(screens []ui.Screen, width int) string {
	if f.guide == nil {
		return ""
	}
	return f.guide.stepBar(screens, width)
}

func (f *form) Keys() []ui.Key {
	r := f.selected
	move := func(by int) func() tea.Cmd { return func() tea.Cmd { f.move(by); return f.Poll() } }
	step := func(by int) func() tea.Cmd {
		return func() tea.Cmd {
			if r.step(f.w, by) {
				return nil
			}
			return move(by)()
		}
	}
	enter := ui.On("go on", "", f.enter, "enter")
	down, tab := ui.On("", "", step(1), "down"), ui.On("next field", "", move(1), "tab")
	var keys []ui.Key
	switch {
	case r.press != nil:
		enter = ui.On("choose", "", r.press, "enter")
	case r.Choices != nil:
		cycle := func(by int) func() tea.Cmd { return ui.Just(func() { r.cycle(by); f.commit() }) }
		next := ui.Key{Presses: []string{"right", " "}, Label: "←→", Hint: "change", Do: cycle(1)}
		keys = append(keys, next, ui.On("", "", cycle(-1), "left"))
	case len(r.offers(f.w)) > 0:
		down.Label, down.Hint = "↓", "pick from the list"
		if r.list.isOfPaths {
			tab = ui.On("complete", "", f.complete, "tab")
		}
	}
	const page = 8
	return append(keys, enter, down, tab,
		ui.Key{Presses: []string{"up"}, Label: "↑", Hint: "previous", Do: step(-1)}, ui.On("", "", move(-1), "shift+tab"),
		ui.On("", "", move(page), "pgdown"), ui.On("", "", move(-page), "pgup"),
		ui.On("back", "", f.goBack, "esc"),
	)
}

func (f *form) complete() tea.Cmd {
	if r := f.selected; r.editor.Complete(r.offers(f.w)) {
		r.edited()
	} else if len(r.offers(f.w)) == 1 {
		f.move(1)
	}
	return nil
}

// enter goes to the next row. In a step it passes over those that need nothing, and after the last it goes to the next step.
func (f *form) enter() tea.Cmd {
	r := f.selected
	if r.takeOffer(f.w) {
		return nil
	}
	if r.editor.Text() == "" {
		offers := r.offers(f.w)
		if r.practice != "" {
			r.put(r.practice)
		} else if r.takesOnlyOffer && len(offers) == 1 {
			r.put(offers[0])
		}
	}
	if f.next == nil {
		f.move(1)
		return f.Poll()
	}
	f.commit()
	if r.err != nil {
		return nil
	}
	rows := f.visible()
	if f.selectNextInput(rows[slices.Index(rows, f.selected)+1:]) {
		return f.Poll()
	}
	return f.next.press()
}

// selectNextInput goes to the first of some rows that waits for its value, and reports whether there is one.
func (f *form) selectNextInput(rows []*row) bool {
	i := slices.IndexFunc(rows, func(r *row) bool { return r.needsInput(f.w) })
	if i >= 0 {
		f.selected = rows[i]
	}
	return i >= 0
}

func (f *form) goBack() tea.Cmd {
	f.commit()
	switch {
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
		f.selected.edit(press)
		if press.Paste {
			f.commit()
		}
	} else if by := ui.Wheel(msg); by != 0 {
		f.move(by)
	}
	return nil
}
