package inspect

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"evsnow/tui/internal/eventview"
	"evsnow/tui/internal/ui"
)

// fates have each one's tone, and what it means.
var fates = map[string]eventview.Remark{
	"unread":      {Text: "Unread: the run has not come to it yet.", Tone: ui.Faint},
	"in_flight":   {Text: "In flight: it has been read, and is not durable yet.", Tone: ui.Accent},
	"durable":     {Text: "Durable. c checks it in the table.", Tone: ui.Good},
	"filtered":    {Text: "Filtered: the settings make no row of it.", Tone: ui.Faint},
	"dead_letter": {Text: "A dead letter. n on the main screen sends it again.", Tone: ui.Warn},
	"skipped":     {Text: "Skipped: it is older than the place where the mapping began.", Tone: ui.Faint},
	"unknown":     {Text: "Its fate is not known.", Tone: ui.Warn},
	passed:        {Text: "The run has passed it since it was found. c tells its fate.", Tone: ui.Plain},
}

func tableTone(state string) ui.Tone {
	if state == "landed" || state == "absent" {
		return ui.Good
	}
	return ui.Bad
}

func (b *browser) columns() []ui.Column[event] {
	return []ui.Column[event]{
		{Title: "PART", Width: 4, Shrinks: true, KeepTailFrom: "/", Cell: func(e *event) ui.Cell { return ui.Cell{Text: e.Partition} }},
		{Title: "SEQUENCE", Width: 8, Right: true, Cell: func(e *event) ui.Cell { return ui.Cell{Text: ui.Number(e.Sequence)} }},
		{Title: "TIME", Width: 8, DropRank: 1, Cell: func(e *event) ui.Cell { return ui.Cell{Text: clock(e.Time), Tone: ui.Faint} }},
		{Title: "FATE", Width: 11, Cell: func(e *event) ui.Cell {
			if e.Table != "" && e.Table != "absent" {
				return ui.Cell{Text: e.Table, Tone: tableTone(e.Table)}
			}
			return ui.Cell{Text: words(e.Fate), Tone: fates[e.Fate].Tone}
		}},
		{Title: "BODY", Width: 8, Shrinks: true, Cell: func(e *event) ui.Cell { return bodyCell(e.Screen.Start, e.Screen.Size) }},
	}
}

// bodyCell is the start of a body on one line.
func bodyCell(start []byte, size int) ui.Cell {
	const most = 400
	start = start[:min(len(start), most)]
	// A cut may have fallen within a character.
	text := strings.ToValidUTF8(string(start), "")
	if size == 0 || len(start)-len(text) >= utf8.UTFMax || (len(start) == size && len(text) < size) {
		return ui.Cell{Text: "(" + ui.Count(size, "byte") + ")", Tone: ui.Faint}
	}
	return ui.Cell{Text: strings.Join(strings.Fields(text), " ")}
}

// View implements [ui.Screen].
func (b *browser) View(width, height int) []string {
	list := func(width, height int, focused bool) []string {
		return b.list.Draw(ui.Box{Title: b.title(), Focused: focused}, b.status(width-ui.BoxMargin), width, height)
	}
	return b.view.Draw(list, describe(b.list.Selected()), width, height)
}

func (b *browser) title() string {
	o := b.options
	return "Events: " + o.Mapping + ui.If(o.Partition != "", ", partition "+o.Partition) + ui.If(o.From != "", ", from "+o.From) +
		ui.If(o.Where != "", ", where "+o.Where) + ui.If(o.Contains != "", ", containing "+o.Contains)
}

func (b *browser) status(width int) (lines []string) {
	switch p := b.progress; {
	case b.task.Err != nil:
		lines = ui.Wrap(ui.Bad, withoutFlags(b.task.Err).Error(), width)
	case b.task.Running && p.Step == "following":
		lines = []string{ui.Accent.Paint("Following; f stops.")}
	case b.task.Running:
		lines = []string{progressLine("Searching", p.Done, p.Total)}
	case len(b.events) == 0:
		lines = ui.Wrap(ui.Plain, "No event matches. "+
			ui.If(b.options.Contains != "", "Text must be exact, in its case and spaces too. ")+
			ui.If(b.options.Where != "", "This was taken as jq. ")+"/ changes the filter, and t the place.", width)
	case b.isCut():
		which := ui.If(b.options.From == "", "newest") + ui.If(b.options.From != "", "first")
		lines = []string{ui.Faint.Paint("These are the " + which + " of each partition; t jumps to others.")}
	}
	for _, note := range b.notes {
		lines = slices.Concat(lines, ui.Wrap(ui.Warn, note, width))
	}
	return lines
}

// isCut reports whether some partition may have more events that match.
func (b *browser) isCut() bool {
	counts := map[string]int{}
	return slices.ContainsFunc(b.events, func(e event) bool {
		counts[e.Partition]++
		return counts[e.Partition] >= b.options.Count
	})
}

func progressLine(what string, done, total int64) string {
	const barWidth = 12
	if total <= 0 {
		return ui.Warn.Paint(what + "…")
	}
	return fmt.Sprintf("%s %s %s of %s", ui.Warn.Paint(what), ui.Accent.Paint(ui.Bar(float64(done)/float64(total), barWidth)),
		ui.Number(done), ui.Number(total))
}

func describe(e *event) *eventview.Event {
	if e == nil {
		return nil
	}
	remarks := []eventview.Remark{fates[e.Fate]}
	if e.Table != "" {
		checked := eventview.Remark{Text: "In the table: " + e.Table + ui.If(e.TableDetail != "", "; "+e.TableDetail), Tone: tableTone(e.Table)}
		if remarks = append(remarks, checked); e.Fate == "durable" {
			remarks = remarks[1:]
		}
	}
	if e.Reason != "" {
		remarks = append(remarks, eventview.Remark{Text: e.Reason, Tone: ui.Warn})
	}
	return &eventview.Event{
		Name: e.Partition + "/" + ui.Number(e.Sequence), Body: e.Screen.Start, Size: e.Screen.Size,
		Remarks: remarks, Rows: e.Rows, RowCount: e.Screen.Rows, Types: e.Screen.Types,
	}
}
