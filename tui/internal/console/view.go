package console

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"evsnow/tui/internal/ui"
)

const (
	// The least room in which each pane shows its title, and the focused one some rows.
	minWidth, minHeight = 60, 18
	// The size of a terminal that reports none.
	defaultWidth, defaultHeight = 80, 24
	// headerLines are the header and the verdict.
	headerLines = 2
)

// View implements [tea.Model].
func (m *Model) View() string {
	var lines []string
	if m.width < minWidth || m.height < minHeight {
		lines = ui.Wrap(ui.Plain, fmt.Sprintf("The console needs %dx%d, and this terminal is %dx%d. Events still flow; q quits.",
			minWidth, minHeight, m.width, m.height), m.width)
		for i := range lines {
			lines[i] = ui.Fit(lines[i], m.width)
		}
	} else {
		lines = slices.Concat([]string{m.header(), m.verdictLine()}, m.top().View(m.width, m.height-headerLines-1), []string{m.footer()})
	}
	return strings.Join(lines[:min(len(lines), m.height)], "\n")
}

func (m *Model) footer() string {
	if time.Now().Before(m.flashUntil) {
		return ui.Fit(" "+m.flash.Tone.Paint(ui.Safe(m.flash.Text)), m.width)
	}
	hint := func(k ui.Key) string { return ui.Accent.Bold(labelOf(k)) + " " + ui.Faint.Paint(k.Hint) }
	if m.afterDrain != nil {
		return ui.Spread(" "+ui.Warn.Paint(m.drainText()), "  "+hint(m.quitKey())+" ", m.width)
	}
	var hints []string
	for _, k := range reachable(m.keys()) {
		if k.Hint != "" && k.Disabled == "" {
			hints = append(hints, hint(k))
		}
	}
	// The last ones, which lead to all the others, stay at any width.
	const staying = 3
	for len(hints) > staying && ui.Width(strings.Join(hints, "  ")) >= m.width {
		hints = slices.Delete(hints, len(hints)-staying-1, len(hints)-staying)
	}
	return ui.Fit(" "+strings.Join(hints, "  "), m.width)
}

func (m *Model) drainText() string {
	var events int64
	var batches int
	for _, mapping := range m.shown.Mappings {
		for _, p := range mapping.Partitions {
			events += max(p.Received-p.Durable, 0)
			batches += p.PendingCount
			if p.Link != nil {
				events += p.Link.Unsettled
			}
		}
	}
	if events == 0 {
		return "Draining: saving the checkpoints"
	}
	return "Draining: waiting for " + ui.Count(events, "event") + " in " + ui.Count(batches, "append")
}
