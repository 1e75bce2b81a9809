package panes

import (
	"fmt"
	"slices"
	"strings"

	"evsnow/tui/internal/ui"
)

// View implements [ui.Screen].
func (d *Dashboard) View(width, height int) []string {
	d.arrange(width, height)
	lines := make([]string, height)
	for pane, a := range d.areas {
		if a.height > 0 {
			for i, line := range d.draw(pane, a) {
				lines[a.y+i] += line
			}
		}
	}
	if d.chartArea.height > 0 {
		copy(lines[d.chartArea.y:], d.drawCharts(d.chartArea))
	}
	return lines
}

func (d *Dashboard) draw(pane int, a area) []string {
	t, width, height, focused := d.tables[pane], a.width-ui.BoxMargin, a.height-2, pane == d.focus
	title, empty := d.describe(pane)
	if a.height == 1 {
		return ui.Box{Title: fmt.Sprint(pane+1, " ", title)}.Draw(nil, a.width, 1)
	}
	var nextStep []string
	if pane == errorsPane {
		// If there is not room for all, the end matters most.
		nextStep = d.nextStep(width)
		nextStep = nextStep[max(len(nextStep)-(height-2), 0):]
	}
	height -= len(nextStep)
	content := t.View(width, height, focused)
	if len(nextStep) > 0 {
		content = slices.Insert(content, d.incidents.CursorLine()+1, nextStep...)
	}
	if t.Len() == 0 {
		if t.Filter() != "" {
			empty = "Nothing matches the filter; esc clears it."
		}
		content = append(content, ui.Faint.Paint("  "+empty))
	}
	box := ui.Box{Title: fmt.Sprint(pane+1, " ", title), Note: t.Note(height), Focused: focused, Scroll: t.Scroll()}
	if pane == mappingsPane {
		box.Note = strings.TrimSpace(d.Note + "   " + box.Note)
	}
	if focused && d.typing {
		box.Note = "filter: " + t.Filter() + "▏"
	}
	return box.Draw(content, a.width, a.height)
}

func (d *Dashboard) describe(pane int) (title, empty string) {
	switch pane {
	case mappingsPane:
		if d.Outside {
			return "Mappings", "None is known yet."
		}
		return "Mappings", "No mapping is running. R starts them, and c configures."
	case partitionsPane:
		if m := d.Mapping(); m != nil {
			title := "Partitions: "
			if d.links {
				title = "Links: "
			}
			return title + m.Name, "None is being read."
		}
		return "Partitions", "None is being read."
	case acksPane:
		if d.Outside {
			return "Pending acks: not visible from here", "Only a run with this state_dir shows them."
		}
		return "Pending acks (" + ui.Number(d.pending) + ")", "Everything that was sent is durable."
	default:
		return d.incidentsTitle(), "None."
	}
}
