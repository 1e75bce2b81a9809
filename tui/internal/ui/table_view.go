package ui

import (
	"slices"
	"strings"
)

const (
	marker = "▸ "
	gap    = 2
)

// View returns the titles and as many rows as fit in height lines.
func (t *Table[T]) View(width, height int, focused bool) []string {
	room := max(height-1, 1)
	t.top = max(min(max(t.top, t.cursor-room+1), t.cursor, len(t.rows)-room), 0)
	rows := t.rows[t.top:min(t.top+room, len(t.rows))]
	t.shown = len(rows)

	grid, widths := make([][]Cell, 1+len(rows)), make([]int, len(t.Columns))
	for line := range grid {
		grid[line] = make([]Cell, len(t.Columns))
		for i, c := range t.Columns {
			if c.hidden() {
				continue
			}
			cell := Cell{c.Title, Faint}
			if line > 0 {
				cell = c.Cell(rows[line-1])
			}
			// No cell can show more than a line's worth, however long its text.
			cell.Text = Safe(cell.Text[:min(len(cell.Text), 4*width)])
			grid[line][i], widths[i] = cell, max(widths[i], c.Width, Width(cell.Text))
		}
	}
	spacing := Spaces(t.fit(widths, width-Width(marker)))

	lines := make([]string, len(grid))
	for line, cells := range grid {
		var parts []string
		chosen := line > 0 && t.top+line-1 == t.cursor
		for i, cell := range cells {
			if widths[i] == 0 {
				continue
			}
			if t.Columns[i].Right {
				cell.Text = Spaces(widths[i]-Width(cell.Text)) + cell.Text
			}
			if text := t.Columns[i].cut(cell.Text, widths[i]); chosen && focused {
				parts = append(parts, cell.Tone.Bold(text))
			} else {
				parts = append(parts, cell.Tone.Paint(text))
			}
		}
		lead := Spaces(Width(marker))
		if chosen && focused {
			lead = Accent.Bold(marker)
		} else if chosen {
			lead = Faint.Paint(marker)
		}
		lines[line] = lead + strings.Join(parts, spacing)
		if chosen && focused {
			lines[line] = Highlight(lines[line], width)
		}
	}
	return lines
}

// Draw puts the table in a box, with lines below it that say how things stand. With no rows, those lines are all that it has.
func (t *Table[T]) Draw(box Box, status []string, width, height int) []string {
	if t.Len() == 0 {
		return box.Draw(status, width, height)
	}
	status = status[:min(len(status), (height-2)/2)]
	room := height - 2 - len(status)
	lines := t.View(width-BoxMargin, room, box.Focused)
	box.Scroll, box.Note = t.Scroll(), strings.TrimSpace(box.Note+"  "+t.Note(room))
	return box.Draw(slices.Concat(lines, make([]string, max(room-len(lines), 0)), status), width, height)
}

// Note says how the rows are filtered and sorted, and which are in view.
func (t *Table[T]) Note(height int) string {
	var notes []string
	if t.filter != "" {
		notes = append(notes, "/"+t.filter)
	}
	if t.sortBy > 0 {
		notes = append(notes, "by "+strings.ToLower(t.Columns[t.sortBy-1].Title))
	}
	if t.reversed {
		notes = append(notes, "reversed")
	}
	if len(t.rows) >= height {
		notes = append(notes, Number(t.cursor+1)+" of "+Number(len(t.rows)))
	}
	return strings.Join(notes, ", ")
}

// Scroll is that of the last view.
func (t *Table[T]) Scroll() Scroll { return Scroll{t.top, t.shown, len(t.rows)} }

// CursorLine is the line of the last view that has the selected row.
func (t *Table[T]) CursorLine() int { return 1 + t.cursor - t.top }

func (c Column[T]) cut(text string, width int) string {
	if at := strings.LastIndex(text, c.KeepTailFrom); at >= 0 && Width(text) > width {
		return Spread(text[:at], text[at:], width)
	}
	return Fit(text, width)
}

// fit drops columns that have a DropRank, by giving them no width, and cuts those that shrink. It returns the gap to leave.
func (t *Table[T]) fit(widths []int, room int) int {
	// Columns are dropped before a name is cut shorter than this.
	const legible = 16
	total := func(shrunk bool) (sum, shown int) {
		for i, w := range widths {
			if c := t.Columns[i]; w > 0 {
				if shrunk && c.Shrinks {
					w = min(w, max(c.Width, legible))
				}
				sum, shown = sum+w+gap, shown+1
			}
		}
		return sum - gap, shown
	}
	type droppedColumn struct{ index, width int }
	var dropped []droppedColumn
	for least, _ := total(true); least > room; least, _ = total(true) {
		drop := -1
		for i, c := range t.Columns {
			if widths[i] > 0 && c.DropRank > 0 && (drop < 0 || c.DropRank > t.Columns[drop].DropRank) {
				drop = i
			}
		}
		if drop < 0 {
			break
		}
		dropped = append(dropped, droppedColumn{drop, widths[drop]})
		widths[drop] = 0
	}
	// A wide column that has gone may have left room for narrow ones that went before it.
	for _, column := range slices.Backward(dropped) {
		if sum, _ := total(false); sum+gap+column.width <= room {
			widths[column.index] = column.width
		}
	}
	sum, shown := total(false)
	for i, c := range slices.Backward(t.Columns) {
		if cut := min(sum-room, widths[i]-c.Width); c.Shrinks && cut > 0 {
			widths[i], sum = widths[i]-cut, sum-cut
		}
	}
	if sum+shown <= room {
		return gap + 1
	}
	return gap
}
