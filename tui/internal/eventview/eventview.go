// Package eventview shows a list, one event and its rows side by side. The event browser and the wizard share it.
package eventview

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/tui/internal/ui"
)

// An Event is what is shown of one.
type Event struct {
	// ID tells it from others with the same Name, if there can be any.
	Name, ID string
	// Body is the start of a body of Size bytes.
	Body []byte
	Size int
	// Title, if set, is that of the rows' pane. Remarks stand above the rows.
	Title   string
	Remarks []Remark
	// Rows are the first of RowCount. Types has the types of their columns, as far as those are known.
	Rows     []json.RawMessage
	RowCount int
	Types    map[string]string
}

// A Remark is a line or a few about an event.
type Remark struct {
	Text string
	Tone ui.Tone
}

// The panes.
const (
	listPane = iota
	bodyPane
	rowsPane
	paneCount
)

// sideBySide is the width from which all three fit beside each other. Below it, the list stands above the others.
const sideBySide = 150

// A View has the focus and the scrolling. The zero value is ready.
type View struct {
	// TallList gives the list the greater part of a screen that is not wide.
	TallList bool

	focus int
	top   [paneCount]int
	page  int
	// body holds the lines of the event that was last drawn, since JSON that nests deeply is slow to indent.
	body      []string
	bodyOf    string
	bodyWidth int
}

// InList reports whether the list has the focus.
func (v *View) InList() bool { return v.focus == listPane }

// Keys change the pane, and move in it. move is for the list.
func (v *View) Keys(move func(by int)) []ui.Key {
	turn := func(by int) func() tea.Cmd {
		return ui.Just(func() { v.focus = (v.focus + by + paneCount) % paneCount })
	}
	return append(ui.Grouped("Moving",
		ui.On("pane", "next pane", turn(1), "tab", "right", "l"), ui.On("", "previous pane", turn(-1), "shift+tab", "left", "h"),
	), ui.Moves(v.page, func(by int) { v.Move(by, move) })...)
}

// Move scrolls the pane that has the focus, or calls inList.
func (v *View) Move(by int, inList func(by int)) {
	if v.InList() {
		inList(by)
	} else {
		v.top[v.focus] = max(v.top[v.focus]+by, 0)
	}
}

// Draw takes a nil event if none is selected. list draws a whole box.
func (v *View) Draw(list func(width, height int, focused bool) []string, e *Event, width, height int) []string {
	if e == nil {
		e = &Event{}
	}
	if width >= sideBySide {
		v.page = height - 3
		left := width * 2 / 5
		return beside(list(left, height, v.InList()), v.drawEvent(e, width-left, height))
	}
	upper := max(height*2/5, 4)
	if v.TallList {
		upper = height - upper
	}
	v.page = upper - 3
	return append(list(width, upper, v.InList()), v.drawEvent(e, width, height-upper)...)
}

func beside(left, right []string) []string {
	for i := range left {
		left[i] += right[i]
	}
	return left
}

func (v *View) drawEvent(e *Event, width, height int) []string {
	left := width * 9 / 20
	if v.bodyOf != e.Name+e.ID {
		v.top = [paneCount]int{}
	}
	if v.bodyOf != e.Name+e.ID || v.bodyWidth != left {
		v.body, v.bodyOf, v.bodyWidth = nil, e.Name+e.ID, left
		if e.Name != "" {
			v.body = ui.Payload(string(e.Body), e.Size, left-ui.BoxMargin)
		}
	}
	title := cmp.Or(e.Title, "Row")
	if e.RowCount > 1 {
		title = ui.Count(e.RowCount, "row")
	}
	return beside(v.drawPane(bodyPane, "Event "+e.Name, v.body, left, height),
		v.drawPane(rowsPane, title, rowLines(e, width-left-ui.BoxMargin), width-left, height))
}

func (v *View) drawPane(pane int, title string, lines []string, width, height int) []string {
	room := height - 2
	v.top[pane] = min(v.top[pane], max(len(lines)-room, 0))
	box := ui.Box{Title: title, Focused: v.focus == pane, Scroll: ui.Scroll{Top: v.top[pane], Shown: room, Total: len(lines)}}
	return box.Draw(lines[v.top[pane]:], width, height)
}

func rowLines(e *Event, width int) (lines []string) {
	for _, remark := range e.Remarks {
		lines = append(lines, ui.Wrap(remark.Tone, remark.Text, width)...)
	}
	for i, row := range e.Rows {
		if len(e.Rows) > 1 {
			lines = append(lines, ui.Faint.Paint(fmt.Sprint("── row ", i+1)))
		}
		lines = append(lines, cellLines(cellsOf(row), e.Types, width)...)
	}
	if more := e.RowCount - len(e.Rows); more > 0 {
		lines = append(lines, ui.Faint.Paint("… and "+ui.Count(more, "more row")))
	}
	return lines
}

// cellsOf returns a row's names and values in their order. A string has no quotes.
func cellsOf(row json.RawMessage) (cells [][2]string) {
	decoder := json.NewDecoder(bytes.NewReader(row))
	for _, err := decoder.Token(); err == nil && decoder.More(); {
		var name json.Token
		var value json.RawMessage
		if name, err = decoder.Token(); err == nil {
			err = decoder.Decode(&value)
		}
		text := string(value)
		if text == "null" {
			text = "NULL"
		} else if err == nil && text[0] == '"' {
			err = json.Unmarshal(value, &text)
		}
		cells = append(cells, [2]string{fmt.Sprint(name), text})
	}
	return cells
}

// cellLines leaves out the types if the values would have too little room.
func cellLines(cells [][2]string, types map[string]string, width int) []string {
	const leastValue = 12
	var nameWidth, typeWidth int
	for _, cell := range cells {
		nameWidth, typeWidth = min(max(nameWidth, ui.Width(ui.Safe(cell[0]))), width/2), max(typeWidth, len(types[cell[0]]))
	}
	lines := make([]string, len(cells))
	for i, cell := range cells {
		lines[i] = ui.Fit(ui.Safe(cell[0]), nameWidth) + "  "
		if typeWidth > 0 && nameWidth+typeWidth+4+leastValue <= width {
			lines[i] += ui.Faint.Paint(ui.Fit(ui.Safe(types[cell[0]]), typeWidth)) + "  "
		}
		lines[i] += ui.Strong.Paint(ui.Safe(cell[1][:min(len(cell[1]), 4*width)]))
	}
	return lines
}
