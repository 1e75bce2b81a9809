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
	// KeepTailFrom, if set, is a separator. When a text is cut, the part from its last separator on is kept.
	KeepTailFrom string
	// DropRank, if above 0, lets a narrow table leave the column out. The highest rank is dropped first.
	DropRank int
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

// Recycle returns the rows' memory, emptied, for filling and passing to Set.
func (t *Table[T]) Recycle() []T { return t.all[:0] }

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

// SelectLine selects the row on a line of the last view, counting from the first row.
func (t *Table[T]) SelectLine(line int) {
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

// Select moves the selection to a row, once there is one with that ID. With none, it stays on whichever row is first.
func (t *Table[T]) Select(id string) {
	t.selected, t.cursor = id, 0
	t.arrange()
}
