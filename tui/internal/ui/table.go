package ui

import (
	"slices"
	"strings"
)

// A Cell is untrusted text, which the table makes safe.
type Cell struct {
	Text string
	Tone Tone
}

// A Column says how to show and sort one part of a row.
type Column[T any] struct {
	Title string
	Cell  func(*T) Cell
	// Width is the least that the column takes, so that changing values do not shift their neighbours.
	Width int
	Right bool
	// Shrinks lets the column be cut down to Width.
	Shrinks bool
	// KeepsFrom, if set, makes a cut fall before its last occurrence, for names that differ only at the end.
	KeepsFrom string
	// Spare marks a column that a narrow table leaves out, the highest first.
	Spare int
	// Hidden, if set, leaves out a column that has nothing to say just now.
	Hidden func() bool
	// Compare sorts by value. Without it the column sorts by its text, or with no title not at all.
	Compare func(a, b *T) int
}

// A Table draws only the rows in view, and keeps its selection as they change.
type Table[T any] struct {
	Columns []Column[T]
	// ID tells a row from the others.
	ID func(*T) string
	// Order is the order until the user chooses another. Nil keeps that of the rows given.
	Order func(a, b *T) int

	all  []T
	rows []*T // those that pass the filter, in order
	// selected is empty until the cursor is moved, so that it stays on whichever row is first.
	selected string
	cursor   int
	// top and shown are those of the last view.
	top, shown int
	filter     string
	// sortBy counts columns from 1; 0 is the order given.
	sortBy   int
	reversed bool
}

// Set replaces the rows.
func (t *Table[T]) Set(rows []T) {
	t.all = rows
	t.arrange()
}

// Spare returns the rows' memory, emptied, for filling and passing to Set.
func (t *Table[T]) Spare() []T { return t.all[:0] }

func (t *Table[T]) arrange() {
	t.rows = t.rows[:0]
	wanted := strings.ToLower(t.filter)
	for i := range t.all {
		if wanted == "" || strings.Contains(strings.ToLower(t.text(&t.all[i])), wanted) {
			t.rows = append(t.rows, &t.all[i])
		}
	}
	if t.Order != nil {
		slices.SortFunc(t.rows, t.Order)
	}
	if t.sortBy > 0 {
		slices.SortStableFunc(t.rows, t.Columns[t.sortBy-1].compare)
	}
	if t.reversed {
		slices.Reverse(t.rows)
	}
	if t.selected != "" {
		if i := slices.IndexFunc(t.rows, func(row *T) bool { return t.ID(row) == t.selected }); i >= 0 {
			t.cursor = i
		}
	}
	t.cursor = max(min(t.cursor, len(t.rows)-1), 0)
}

func (c Column[T]) hidden() bool   { return c.Hidden != nil && c.Hidden() }
func (c Column[T]) sortable() bool { return c.Title != "" && !c.hidden() }

func (c Column[T]) compare(a, b *T) int {
	if c.Compare != nil {
		return c.Compare(a, b)
	}
	return strings.Compare(c.Cell(a).Text, c.Cell(b).Text)
}

func (c Column[T]) cut(text string, width int) string {
	if at := strings.LastIndex(text, c.KeepsFrom); at >= 0 && Width(text) > width {
		return Spread(text[:at], text[at:], width)
	}
	return Fit(text, width)
}

func (t *Table[T]) text(row *T) string {
	var cells []string
	for _, c := range t.Columns {
		if c.Title != "" && !c.hidden() {
			cells = append(cells, c.Cell(row).Text)
		}
	}
	return strings.Join(cells, "\t")
}

// Selected returns nil if there are no rows.
func (t *Table[T]) Selected() *T {
	if len(t.rows) == 0 {
		return nil
	}
	return t.rows[t.cursor]
}

// SelectedText is the selected row, with tabs between its cells.
func (t *Table[T]) SelectedText() string {
	if row := t.Selected(); row != nil {
		return t.text(row)
	}
	return ""
}

// Len counts the rows that pass the filter.
func (t *Table[T]) Len() int { return len(t.rows) }

// Move moves the selection.
func (t *Table[T]) Move(by int) {
	t.cursor = max(min(t.cursor+by, len(t.rows)-1), 0)
	if len(t.rows) > 0 {
		t.selected = t.ID(t.rows[t.cursor])
	}
}

// Point selects the row on a line of the last view, counting from the first row.
func (t *Table[T]) Point(line int) {
	if line >= 0 && t.top+line < len(t.rows) {
		t.Move(t.top + line - t.cursor)
	}
}

// Filter returns the text that rows must contain.
func (t *Table[T]) Filter() string { return t.filter }

// SetFilter keeps the rows that contain text, in any case.
func (t *Table[T]) SetFilter(text string) {
	t.filter = text
	t.arrange()
}

// SortNext sorts by the next column, and after the last goes back to the order given.
func (t *Table[T]) SortNext() {
	for t.sortBy++; t.sortBy <= len(t.Columns) && !t.Columns[t.sortBy-1].sortable(); {
		t.sortBy++
	}
	t.sortBy %= len(t.Columns) + 1
	t.arrange()
}

// Reverse turns the order round.
func (t *Table[T]) Reverse() {
	t.reversed = !t.reversed
	t.arrange()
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

// Select moves the selection to a row, once there is one with that ID. With none, it stays on whichever row is first.
func (t *Table[T]) Select(id string) {
	t.selected, t.cursor = id, 0
	t.arrange()
}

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
		if lines[line] = lead + strings.Join(parts, spacing); chosen && focused {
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

// fit drops spare columns, by giving them no width, and cuts those that shrink. It returns the gap to leave.
func (t *Table[T]) fit(widths []int, room int) int {
	// Spare columns go before a name is cut shorter than this.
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
	var dropped [][2]int
	for least, _ := total(true); least > room; least, _ = total(true) {
		spare := -1
		for i, c := range t.Columns {
			if widths[i] > 0 && c.Spare > 0 && (spare < 0 || c.Spare > t.Columns[spare].Spare) {
				spare = i
			}
		}
		if spare < 0 {
			break
		}
		dropped, widths[spare] = append(dropped, [2]int{spare, widths[spare]}), 0
	}
	// A wide column that has gone may have left room for narrow ones that went before it.
	for _, column := range slices.Backward(dropped) {
		if sum, _ := total(false); sum+gap+column[1] <= room {
			widths[column[0]] = column[1]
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
