package inspect

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"evsnow/tui/internal/eventview"
	"evsnow/tui/internal/ui"
)

func entryColumns() []ui.Column[entry] {
	return []ui.Column[entry]{
		{Title: "KIND", Width: 12, Cell: func(e *entry) ui.Cell { return ui.Cell{Text: e.kind()} }},
		{Title: "MAPPING", Width: 8, Shrinks: true, Cell: func(e *entry) ui.Cell { return ui.Cell{Text: e.mapping} }},
		{Title: "EVENT", DropRank: 1, Cell: func(e *entry) ui.Cell { return ui.Cell{Text: cmp.Or(e.place, "–")} }},
		{Title: "WHEN", DropRank: 2, Cell: func(e *entry) ui.Cell { return ui.Cell{Text: clock(e.time), Tone: ui.Faint} }},
		{Title: "REASON", Width: 12, Shrinks: true, Cell: func(e *entry) ui.Cell {
			switch {
			case e.outcome != "":
				return ui.Cell{Text: "✓ " + e.outcome, Tone: ui.Good}
			case e.failure != "":
				return ui.Cell{Text: "kept: " + e.failure, Tone: ui.Warn}
			}
			return ui.Cell{Text: e.reason}
		}},
	}
}

// View implements [ui.Screen].
func (n *notLanded) View(width, height int) []string {
	list := func(width, height int, focused bool) []string {
		return n.list.Draw(ui.Box{Title: n.title(), Focused: focused}, n.status(width-ui.BoxMargin), width, height)
	}
	var shown *eventview.Event
	if e := n.list.Selected(); e != nil {
		shown = &eventview.Event{Name: cmp.Or(e.place, e.id), ID: e.key(), Body: e.body, Size: e.size, Title: "Why", Remarks: e.remarks()}
	}
	return n.view.Draw(list, shown, width, height)
}

func (n *notLanded) title() string {
	letters, rows := n.waiting()
	var counts []string
	if n.letters.Done && n.letters.Err == nil {
		counts = append(counts, ui.Count(letters, "dead letter"))
	}
	if n.rejected.Done && n.rejected.Err == nil {
		counts = append(counts, ui.Count(rows, "rejected row"))
	}
	return "Not landed" + ui.If(n.Mapping != "", " of "+n.Mapping) + ui.If(len(counts) > 0, ": "+strings.Join(counts, ", "))
}

func (n *notLanded) status(width int) (lines []string) {
	for _, each := range []struct {
		task  *ui.Task[[]entry]
		doing string
	}{
		{&n.sending, "Sending, and waiting until it is durable…"},
		{&n.rejected, "Reading ERROR_TABLE, which wakes a warehouse…"},
		{&n.letters, "Reading the dead letters…"},
	} {
		if each.task.Running {
			lines = append(lines, ui.Warn.Paint(each.doing))
		} else if each.task.Err != nil {
			lines = append(lines, ui.Wrap(ui.Bad, each.task.Err.Error(), width)...)
		}
	}
	if lines == nil && len(n.entries) == 0 {
		return []string{ui.Good.Paint("There are none.")}
	}
	return lines
}

func (e *entry) remarks() []eventview.Remark {
	remarks := []eventview.Remark{
		{Text: ui.If(e.outcome != "", "Sent again: "+e.outcome+"."), Tone: ui.Good},
		{Text: ui.If(e.failure != "", "Kept: "+e.failure), Tone: ui.Bad},
		{Text: e.reason, Tone: ui.Warn},
	}
	for _, fact := range e.facts {
		remarks = append(remarks, eventview.Remark{Text: fact, Tone: ui.Faint})
	}
	return slices.DeleteFunc(remarks, func(r eventview.Remark) bool { return r.Text == "" })
}

// entryPage has the whole width, and can be copied.
func entryPage(e entry) *ui.Page {
	return &ui.Page{Title: "The " + e.kind() + " " + e.id, Content: func(width int) []string {
		lines := ui.Facts(width,
			[2]string{"Mapping", e.mapping}, [2]string{"Event", e.place}, [2]string{"Last tried", e.time.Local().Format(time.DateTime)})
		for _, remark := range e.remarks() {
			lines = append(lines, ui.Wrap(remark.Tone, remark.Text, width)...)
		}
		return slices.Concat(lines, ui.Heading("Body"), ui.Payload(string(e.body), e.size, width))
	}}
}
