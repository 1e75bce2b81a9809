package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"evsnow/cmd/internal/cli"
	"evsnow/config"
	"evsnow/engine/ops"
)

const (
	// shownRows is how many of an event's rows are shown. JSON has them all.
	shownRows = 3
	// A value of up to wholeWidth, such as a time or a UUID, is never cut to make a grid fit. A longer one keeps at least cutWidth.
	wholeWidth, cutWidth = 38, 12
	// cellBytes is more of a value than a screen shows.
	cellBytes = 1 << 10
	gap       = "  "
	divider   = " │ "
)

// A shownEvent is an event as text that is safe to print.
type shownEvent struct {
	place, body string
	rows        [][]string
	// note follows the rows, or says why there are none.
	note string
}

// writePreview shows each mapping's events as a grid if its columns fit side by side, and otherwise as lists.
func writePreview(to io.Writer, events []ops.PreviewedEvent, width int) {
	var mappings []string
	shown, names, added := map[string][]shownEvent{}, map[string][]string{}, map[string][]string{}
	var rows, filtered, deadLetters int
	for _, e := range events {
		if shown[e.Mapping] == nil {
			mappings = append(mappings, e.Mapping)
			for _, c := range columnsOf(e) {
				names[e.Mapping] = append(names[e.Mapping], printable(c.Name.Stored()))
			}
			for _, c := range e.AutoColumns {
				added[e.Mapping] = append(added[e.Mapping], printable(c.Name.Stored()+" "+c.Type))
			}
		}
		shown[e.Mapping] = append(shown[e.Mapping], showEvent(e))
		rows += len(e.Rows)
		if e.Reason != "" {
			deadLetters++
		} else if len(e.Rows) == 0 {
			filtered++
		}
	}
	for _, mapping := range mappings {
		lines := gridOf(names[mapping], shown[mapping], width)
		if lines == nil {
			lines = listsOf(names[mapping], shown[mapping], width)
		}
		if added[mapping] != nil {
			lines = append(lines, wrap("In a new table, auto_columns adds "+strings.Join(added[mapping], ", "), width)...)
		}
		cli.Say(to, "%s\n", cut(printable(mapping), width))
		for _, line := range lines {
			cli.Say(to, "%s\n", strings.TrimRight(line, " "))
		}
		cli.Say(to, "\n")
	}
	cli.Say(to, "%s: %s, %d filtered, %s\n", count(len(events), "event"), count(rows, "row"), filtered, count(deadLetters, "dead letter"))
}

// columnsOf puts those for keys first, since the position's say less.
func columnsOf(e ops.PreviewedEvent) []config.Column { return slices.Concat(e.AutoColumns, e.Columns) }

func showEvent(e ops.PreviewedEvent) shownEvent {
	shown := shownEvent{place: printable(e.Place()), body: showBody(e.Body)}
	for _, row := range e.Rows[:min(len(e.Rows), shownRows)] {
		var values map[string]json.RawMessage
		if err := json.Unmarshal(row, &values); err != nil {
			shown.note = "a row is nested too deeply to be shown"
			return shown
		}
		var cells []string
		for _, c := range columnsOf(e) {
			cells = append(cells, showValue(values[c.Name.Bare()], strings.EqualFold(c.Type, "VARIANT")))
		}
		shown.rows = append(shown.rows, cells)
	}
	switch {
	case e.Reason != "":
		shown.note = "DEAD LETTER: " + printable(e.Reason)
	case len(e.Rows) == 0:
		shown.note = "filtered"
	case len(e.Rows) > shownRows:
		shown.note = "… and " + count(len(e.Rows)-shownRows, "more row") + "; --json has them all"
	}
	return shown
}

func showBody(body []byte) string {
	// The body may have been cut within a character.
	text := bytes.ToValidUTF8(body, nil)
	switch {
	case body == nil:
		return "(tombstone)"
	case len(body) == 0:
		return "(empty)"
	case len(body)-len(text) >= utf8.UTFMax || bytes.HasPrefix(body, []byte("\x1f\x8b")) || bytes.IndexByte(body, 0) >= 0:
		return fmt.Sprintf("(not text) %x", body[:min(len(body), wholeWidth)])
	}
	return printable(string(body))
}

// showValue puts text in quotes, so that no text looks like NULL or a number. Only in a VARIANT is JSON's null a value.
func showValue(value json.RawMessage, isVariant bool) string {
	var text string
	switch {
	case value == nil || (value[0] == 'n' && !isVariant):
		return "NULL"
	case value[0] == '"' && json.Unmarshal(value, &text) == nil:
		return strconv.QuoteToGraphic(text[:min(len(text), cellBytes)])
	}
	return printable(string(value[:min(len(value), cellBytes)]))
}

// gridOf gives a line for each row, with its event on the left. It returns nil if the columns do not fit.
func gridOf(names []string, events []shownEvent, width int) (lines []string) {
	header := slices.Concat([]string{"EVENT", "BODY"}, names)
	widths := gridWidths(header, events, width-len(gap)*(len(header)-2)-ansi.StringWidth(divider))
	if widths == nil {
		return nil
	}
	left := func(place, body string) string { return fit(place, widths[0]) + gap + fit(body, widths[1]) + divider }
	right := func(cells []string) string {
		fitted := make([]string, len(cells))
		for i, cell := range cells {
			fitted[i] = fit(cell, widths[2+i])
		}
		return strings.Join(fitted, gap)
	}
	blank := left("", "")
	lines = append(lines, left(header[0], header[1])+right(names))
	for _, e := range events {
		var texts []string
		for _, row := range e.rows {
			texts = append(texts, right(row))
		}
		if e.note != "" {
			texts = append(texts, wrap(e.note, width-ansi.StringWidth(blank))...)
		}
		lines = append(lines, left(e.place, e.body)+texts[0])
		for _, text := range texts[1:] {
			lines = append(lines, blank+text)
		}
	}
	return lines
}

// gridWidths gives each column the least that it can be read in, and shares what is left of room among those that are cut.
func gridWidths(header []string, events []shownEvent, room int) (widths []int) {
	wanted := make([]int, len(header))
	measure := func(from int, cells ...string) {
		for i, cell := range cells {
			wanted[from+i] = max(wanted[from+i], ansi.StringWidth(cell))
		}
	}
	measure(0, header...)
	for _, e := range events {
		measure(0, e.place, e.body)
		for _, row := range e.rows {
			measure(2, row...)
		}
	}
	// The body leaves the larger part to the rows, and to the reason for a dead letter.
	wanted[1] = min(wanted[1], room/3)
	widths = slices.Clone(wanted)
	for i := range widths {
		switch {
		case i == 1:
			widths[i] = min(wanted[i], 2*cutWidth)
		case wanted[i] > wholeWidth:
			widths[i] = max(ansi.StringWidth(header[i]), cutWidth)
		}
		room -= widths[i]
	}
	if room < 0 {
		return nil
	}
	for room > 0 && !slices.Equal(widths, wanted) {
		for i := range widths {
			if room > 0 && widths[i] < wanted[i] {
				widths[i]++
				room--
			}
		}
	}
	return widths
}

// listsOf gives each event a block: its body on the left, and on the right each row as a list of names and values.
func listsOf(names []string, events []shownEvent, width int) (lines []string) {
	const leastBodyLines = 2
	bodyWidth := width / 4
	rowWidth := width - bodyWidth - ansi.StringWidth(divider)
	for _, e := range events {
		var right []string
		for i, row := range e.rows {
			if i > 0 {
				right = append(right, strings.Repeat("╌", rowWidth))
			}
			right = append(right, listOf(names, row, rowWidth)...)
		}
		if e.note != "" {
			right = append(right, wrap(e.note, rowWidth)...)
		}
		left := strings.Split(ansi.Hardwrap(e.body, bodyWidth, true), "\n")
		if height := max(len(right), leastBodyLines); len(left) > height {
			left = append(left[:height-1], cut(left[height-1]+left[height], bodyWidth))
		}
		title := cut("── "+e.place+" ", width)
		lines = append(lines, title+strings.Repeat("─", width-ansi.StringWidth(title)))
		height := max(len(left), len(right))
		left, right = append(left, make([]string, height-len(left))...), append(right, make([]string, height-len(right))...)
		for i := range height {
			lines = append(lines, fit(left[i], bodyWidth)+divider+right[i])
		}
	}
	return lines
}

// listOf puts a row's names and values in as many lists, side by side, as there is room for.
func listOf(names, cells []string, width int) []string {
	var nameWidth int
	for _, name := range names {
		nameWidth = max(nameWidth, min(ansi.StringWidth(name), width/2))
	}
	lists := max((width+len(gap))/(nameWidth+len(gap)+wholeWidth+len(gap)), 1)
	listWidth := (width+len(gap))/lists - len(gap)
	lines := make([]string, (len(names)+lists-1)/lists)
	for i, name := range names {
		if i >= len(lines) {
			lines[i%len(lines)] += gap
		}
		lines[i%len(lines)] += fit(fit(name, nameWidth)+gap+cells[i], listWidth)
	}
	return lines
}
