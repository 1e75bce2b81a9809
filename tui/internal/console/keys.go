package console

import (
	"cmp"
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/tui/internal/ui"
)

// keys is the one table behind the handling, the footer and the help. The first to take a press wins.
func (m *Model) keys() []ui.Key {
	quit := ui.On("quit", "drain, and quit", m.quit, "q", "ctrl+c")
	if m.leaving {
		quit.Hint, quit.Help = "quit without waiting", "quit without waiting"
	}
	if m.typing() {
		quit.Presses = []string{"ctrl+c"}
		return append(m.top().Keys(), quit)
	}
	return append(m.top().Keys(), ui.On("help", "this help", m.help, "?"), quit)
}

// reachable drops the keys that an earlier one takes, or has described already.
func reachable(keys []ui.Key) []ui.Key {
	taken := map[string]bool{}
	return slices.DeleteFunc(keys, func(k ui.Key) bool {
		seen := taken[k.Presses[0]] || taken[labelOf(k)]
		for _, press := range append(k.Presses, labelOf(k)) {
			taken[press] = true
		}
		return seen
	})
}

func labelOf(k ui.Key) string { return cmp.Or(k.Label, k.Presses[0]) }

func (m *Model) help() tea.Cmd {
	keys := reachable(m.keys())
	page := &ui.Page{Title: "Keys"}
	page.Actions = func() []ui.Key { return []ui.Key{ui.On("", "close the help", ui.Back(page).Do, "?")} }
	page.Content = func(width int) []string {
		const labelWidth, columnWidth = 11, 38
		columns := min(max(width/columnWidth, 1), 2)
		lines := make([]string, (len(keys)+columns-1)/columns)
		for i, k := range keys {
			lines[i%len(lines)] += ui.Fit(ui.Accent.Bold(ui.Fit(labelOf(k), labelWidth))+k.Help, min(width/columns, 2*columnWidth))
		}
		if len(m.screens) > 1 {
			return lines
		}
		return slices.Concat(lines, ui.Heading("Where an event is"), ui.Facts(width,
			[2]string{"HEAD", "the newest event in the partition"},
			[2]string{"RECEIVED", "read from the source"},
			[2]string{"SENT", "in a request to Snowflake"},
			[2]string{"DURABLE", "committed (Named) or acknowledged (Elastic), as are all before it"},
			[2]string{"CHECKPOINT", "saved, so that a restart goes on from here"},
			[2]string{"LAG", "events between DURABLE and HEAD"},
			[2]string{"BEHIND", "the age of the oldest event that is read but not durable"},
		))
	}
	return ui.Push(page)
}

func (m *Model) showLog() tea.Cmd {
	return ui.Push(&ui.Page{Title: "Log: " + m.log.path, Follow: true, Content: func(width int) (lines []string) {
		for _, line := range m.log.recent() {
			lines = append(lines, ui.Wrap(ui.Plain, line, width)...)
		}
		return lines
	}})
}
