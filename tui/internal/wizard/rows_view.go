package wizard

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"evsnow/config"
	"evsnow/tui/internal/eventview"
	"evsnow/tui/internal/ui"
)

func (r *rows) treeColumns() []ui.Column[branch] {
	// of gives a branch's cell from its column: as it is if it is ticked, and otherwise faintly as it would be.
	of := func(text func(config.Column) string) func(*branch) ui.Cell {
		return func(b *branch) ui.Cell {
			chosen := r.chosen()
			switch i := chosen.indexOf(b.columns[0]); {
			case b.isGroup:
				return ui.Cell{}
			case i >= 0:
				return ui.Cell{Text: text(chosen.columns[i]), Tone: ui.Good}
			}
			return ui.Cell{Text: text(b.columns[0]), Tone: ui.Faint}
		}
	}
	return []ui.Column[branch]{
		{Title: "FIELD", Width: 18, Shrinks: true, Cell: func(b *branch) ui.Cell {
			return ui.Cell{Text: ui.Spaces(2*b.depth) + r.tickBox(b) + " " + b.label}
		}},
		{Title: "COLUMN", Width: 10, Shrinks: true, Cell: of(func(c config.Column) string { return string(c.Name) })},
		{Title: "TYPE", Width: 13, Cell: of(func(c config.Column) string { return strings.TrimSpace(c.Type + " " + c.Unit) })},
	}
}

func (r *rows) tickBox(b *branch) string {
	chosen := r.chosen()
	isTicked := func(c config.Column) bool { return chosen.indexOf(c) >= 0 }
	switch {
	case !slices.ContainsFunc(b.columns, isTicked):
		return "[ ]"
	case slices.ContainsFunc(b.columns, func(c config.Column) bool { return !isTicked(c) }):
		return "[-]"
	}
	return "[x]"
}

func (r *rows) View(width, height int) []string {
	if len(r.errors) > 0 {
		lines := ui.Wrap(ui.Bad, "\nRows cannot be shown while the settings have an error:\n\n"+r.errors[0].String(), width-ui.BoxMargin)
		return ui.Box{Title: "Rows", Focused: true}.Draw(lines, width, height)
	}
	chosen := r.chosen()
	title := "Tick the fields that get a column" + ui.If(chosen.split != "", ", in each of "+chosen.split) +
		ui.If(chosen.where != "", ", where "+chosen.where)
	tree := func(width, height int, focused bool) []string {
		box := ui.Box{Title: title, Note: "t type  w filter  s split  f file  + expression  esc back", Focused: focused}
		return r.tree.Draw(box, r.status(width-ui.BoxMargin), width, height)
	}
	return r.view.Draw(tree, r.shown(), width, height)
}

// timeNote finds the unit in a note that is worded for someone who edits the TOML.
var timeNote = regexp.MustCompile(`^if this is a time: .*unit = "(\w+)"$`)

func (r *rows) status(width int) []string {
	const withoutSample = "f takes a sample from a file, u tries again, and enter goes on without one."
	failing, failure := r.count("dead_letter"), cmp.Or(r.sampling.Err, r.reshaping.Err)
	switch {
	case r.isLeaving:
		return []string{ui.Warn.Paint("Shaping the sample first…")}
	case r.sampling.Running:
		return []string{ui.Warn.Paint("Reading the newest events… esc cancels.")}
	case failure != nil:
		return append(ui.Wrap(ui.Plain, withoutSample, width), ui.Wrap(ui.Warn, "No sample: "+failure.Error(), width)...)
	case len(r.shaped.Events) == 0 && r.reshaping.Running:
		return nil
	case len(r.shaped.Events) == 0:
		return ui.Wrap(ui.Plain, "There is no sample event. "+withoutSample, width)
	}
	var made int
	for _, e := range r.shaped.Events {
		made += len(e.Rows)
	}
	summary := ui.Count(len(r.shaped.Events), "event") + " → " + ui.Count(made, "row") +
		ui.If(r.count("filtered") > 0, ", "+ui.Number(r.count("filtered"))+" filtered")
	lines := []string{ui.Good.Paint(summary) + ui.Faint.Paint("; [ and ] show the others")}
	if failing > 0 {
		lines = []string{ui.Bad.Paint(summary + ", " + ui.Number(failing) + " failing; ! shows why")}
	}
	note := timeNote.ReplaceAllString(r.tree.Selected().note, "if this is a time, press t and write TIMESTAMP_LTZ $1")
	switch {
	case timeNote.MatchString(r.tree.Selected().note) && r.selectedColumn().Unit != "":
		note = ""
	case r.tree.Len() == 1 && failing > 0:
		note = "No field was found. o has the format, and the schema registry"
	case r.tree.Len() == 1:
		note = "No field was found. If the bodies are Avro or Protobuf, o says so"
	case r.shaped.Split != "":
		note = "Each event is a list; s makes a row of each entry"
	case note == "" && len(r.chosen().columns) == 0:
		note = "With nothing ticked, the table gets the body and its metadata, as shown"
	}
	return append(lines, ui.Faint.Paint(ui.Safe(note)))
}

func (r *rows) shown() *eventview.Event {
	if len(r.shaped.Events) == 0 {
		return nil
	}
	e := r.shaped.Events[r.at]
	shown := &eventview.Event{
		Name: fmt.Sprintf("%d of %d", r.at+1, len(r.shaped.Events)), ID: string(e.Body), Body: e.Body, Size: r.shaped.Sizes[r.at],
		RowCount: len(e.Rows), Types: map[string]string{},
	}
	const shownRows = 20
	shown.Rows = e.Rows[:min(len(e.Rows), shownRows)]
	for _, c := range e.Columns {
		shown.Types[c.Name.Bare()] = c.Type
	}
	switch e.Outcome {
	case "filtered":
		shown.Remarks = []eventview.Remark{{Text: "Filtered: it gets no row.", Tone: ui.Faint}}
	case "dead_letter":
		shown.Remarks = []eventview.Remark{{Text: "It would be a dead letter: " + e.Reason, Tone: ui.Bad}}
	}
	return shown
}
