package panes

import (
	"fmt"
	"time"

	"evsnow/engine"
	"evsnow/tui/internal/ui"
)

// IncidentTone is red for what has ended a mapping, and faint for what is over.
func IncidentTone(in *engine.Incident) ui.Tone {
	switch {
	case !in.Active:
		return ui.Faint
	case in.Fatal:
		return ui.Bad
	}
	return ui.Warn
}

// Lasted is how long an incident has gone on, or did.
func Lasted(in *engine.Incident, now time.Time) time.Duration {
	if in.Active {
		return now.Sub(in.First)
	}
	return in.Last.Sub(in.First)
}

// Who names one mapping, or counts several.
func Who(mappings []string) string {
	if len(mappings) == 1 {
		return mappings[0]
	}
	return ui.If(len(mappings) > 0, ui.Count(len(mappings), "mapping"))
}

func (d *Dashboard) incidentColumns() []ui.Column[engine.Incident] {
	type row = engine.Incident
	return []ui.Column[row]{
		{Title: "STATE", Width: 8, Cell: func(in *row) ui.Cell {
			if in.Active {
				return ui.Cell{Text: "● active", Tone: IncidentTone(in)}
			}
			return ui.Cell{Text: "○ over", Tone: ui.Faint}
		}},
		drawn(counter("BEGAN", 8, 1, func(in *row) int64 { return in.First.UnixNano() }), func(in *row) ui.Cell {
			return ui.Cell{Text: in.First.Local().Format(time.TimeOnly), Tone: ui.Faint}
		}),
		drawn(counter("FOR", 4, 0, func(in *row) int64 { return int64(Lasted(in, d.now)) }), func(in *row) ui.Cell {
			return ui.Cell{Text: ui.Age(Lasted(in, d.now))}
		}),
		counter("COUNT", 5, 0, func(in *row) int64 { return in.Count }),
		{Title: "MAPPING", Width: 8, Shrinks: true, Cell: func(in *row) ui.Cell { return ui.Cell{Text: Who(in.Mappings)} }},
		{Title: "STAGE", Width: 8, DropRank: 2, Cell: func(in *row) ui.Cell { return ui.Cell{Text: string(in.Stage), Tone: IncidentTone(in)} }},
		{Title: "WHAT", Width: 36, Shrinks: true, Cell: func(in *row) ui.Cell {
			if in.Active && !in.Fatal {
				return ui.Cell{Text: in.What}
			}
			return ui.Cell{Text: in.What, Tone: IncidentTone(in)}
		}},
	}
}

func (d *Dashboard) incidentsTitle() string {
	if len(d.all) == 0 {
		return "Errors: none"
	}
	return fmt.Sprintf("Errors: %d active, %d resolved", d.active, len(d.all)-d.active)
}

// nextStep stands under the selected incident. It spells out one that has ended a mapping.
func (d *Dashboard) nextStep(width int) (lines []string) {
	in := d.incidents.Selected()
	if in == nil || (!in.Active && d.focus != errorsPane) {
		return nil
	}
	if in.Fatal && in.Active && ui.Width(in.What) > width/3 {
		lines = ui.Hang("    ", ui.Plain, in.What, width)
	}
	if in.Next != "" {
		lines = append(lines, ui.Hang(ui.Accent.Paint("    → "), ui.Plain, in.Next, width)...)
	}
	return lines
}
