package wizard

import (
	"slices"

	"evsnow/tui/internal/ui"
)

// helpLines is the room under the rows for the selected one's help, and for what is wrong with it.
const helpLines = 5

func (f *form) View(width, height int) []string {
	inner := width - ui.BoxMargin
	lines := append(ui.Wrap(ui.Plain, f.intro, inner), "")
	help := f.help(inner)
	rows := f.visible()
	labelWidth := 0
	for _, r := range rows {
		if r.press == nil {
			labelWidth = max(labelWidth, min(ui.Width(r.label), inner/2))
		}
	}
	const leastOffers, mostOffers = 4, 10
	room := max(height-3-len(lines)-max(len(help), helpLines), 3)
	offers := f.selected.listLines(f.w, ui.Spaces(labelWidth+5), inner, min(max(room-len(rows), leastOffers), mostOffers))
	room = max(room-len(offers), 1)
	at := slices.Index(rows, f.selected)
	f.top = max(min(max(f.top, at-room+1), at, len(rows)-room), 0)
	for _, r := range rows[f.top:min(f.top+room, len(rows))] {
		lines = append(lines, f.line(r, labelWidth, inner))
		if r == f.selected {
			lines = append(lines, offers...)
		}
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
	line := marker + paint(ui.Fit(r.label, labelWidth)) + " " + mark + " " + r.value(f.w, width-labelWidth-5, r == f.selected)
	// The setting's name gives way to a long value.
	if key := "  " + r.Key; ui.Width(line+key) <= width {
		return ui.Spread(line, ui.Faint.Paint(key), width)
	}
	return line
}

// flagged reports whether a row is marked as wrong. An empty field is marked only in strict mode.
func (f *form) flagged(r *row) bool {
	return r.errorText(f.w) != "" && (f.strict || r.editor.Text() != "")
}

func (f *form) help(width int) (lines []string) {
	r := f.selected
	if f.flagged(r) {
		lines = ui.Hang(ui.Bad.Bold("! "), ui.Bad, r.errorText(f.w), width)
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
	lines = append(lines, ui.Wrap(ui.Plain, r.Help, width)...)
	if r.Where != "" {
		lines = append(lines, ui.Hang(ui.Accent.Paint("Where: "), ui.Plain, r.Where, width)...)
	}
	if origin, tone := r.origin(f.w); origin != "" {
		lines = append(lines, ui.Wrap(tone, origin, width)...)
	}
	return lines
}
