package panes

import (
	"slices"
	"strings"
	"time"

	"evsnow/tui/internal/ui"
)

// spans are the lengths of time that the charts can show.
var spans = []struct {
	length time.Duration
	name   string
}{{3 * time.Minute, "3 min"}, {15 * time.Minute, "15 min"}, {3 * time.Hour, "3 h"}, {24 * time.Hour, "24 h"}}

// Span is the length of time that the charts show, and its name.
func (d *Dashboard) Span() (time.Duration, string) {
	span := spans[d.span]
	if d.Outside {
		span = spans[0]
	}
	return span.length, span.name
}

// SpanKey chooses the next one.
func (d *Dashboard) SpanKey() ui.Key {
	return ui.On("", "the charts' next span of time", ui.Just(func() { d.span = (d.span + 1) % len(spans) }), "t").
		Unless(ui.If(d.Outside, "Only a run keeps a longer history."))
}

// A NamedChart has a title, and the latest figure in words.
type NamedChart struct {
	ui.Chart
	Name, Now string
}

// Charts are those of the selected mapping. Each has its incidents marked.
func (d *Dashboard) Charts() []NamedChart {
	m, h := d.Mapping(), d.History
	if m == nil {
		return nil
	}
	var marks [][2]time.Time
	for _, in := range d.all {
		if slices.Contains(in.Mappings, m.Name) {
			marks = append(marks, [2]time.Time{in.First, in.First.Add(Lasted(&in, d.now))})
		}
	}
	chart := func(points []float64, unit string) ui.Chart {
		return ui.Chart{Points: points, End: h.End, Step: h.Step, Unit: unit, Marks: marks}
	}
	rate := NamedChart{chart(h.Rate, ""), "events a second", ui.Rate(m.EventsPerSecond)}
	ack := NamedChart{chart(h.AckSeconds, "s"), "ack time", ui.If(m.AckTime > 0, ui.Duration(m.AckTime))}
	charts := []NamedChart{{chart(h.Lag, ""), "lag", ui.If(m.Lag >= 0, ui.Number(m.Lag))}, rate, ack}
	if d.Outside {
		charts = charts[:2]
	}
	if m.Lag < 0 && (len(h.Lag) == 0 || slices.Max(h.Lag) < 0) {
		return charts[1:]
	}
	return charts
}

// drawCharts puts as many side by side as fit.
func (d *Dashboard) drawCharts(a area) []string {
	const leastWidth = 40
	charts, lines := d.Charts(), make([]string, a.height)
	charts = charts[:min(len(charts), max(a.width/leastWidth, 1))]
	_, span := d.Span()
	for i, c := range charts {
		width := a.width*(i+1)/len(charts) - a.width*i/len(charts)
		box := ui.Box{Title: strings.TrimSuffix(c.Name+": "+c.Now, ": ")}
		if i == 0 {
			box.Title = d.Mapping().Name + ", " + box.Title
		}
		if i == len(charts)-1 {
			box.Note = ui.If(len(c.Marks) > 0, ui.Mark+" incident  ") + span + " (t)"
		}
		for y, line := range box.Draw(c.Draw(width-ui.BoxMargin, a.height-2), width, a.height) {
			lines[y] += line
		}
	}
	return lines
}
