package console

import (
	"cmp"
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/tui/internal/ui"
)

// keys is the one table behind the handling, the footer, the help and the palette. The first to take a press wins.
func (m *Model) keys() []ui.Key {
	quit := m.quitKey()
	if m.typing() {
		quit.Presses = []string{"ctrl+c"}
		return append(m.top().Keys(), quit)
	}
	palette, help := ui.On("commands", "find any action by name", m.palette, ":"), ui.On("help", "this help", m.help, "?")
	return append(m.top().Keys(), ui.Grouped("Everywhere", palette, help, quit)...)
}

func (m *Model) quitKey() ui.Key {
	switch {
	case m.isRemote():
		return ui.On("leave", "leave; the run goes on", m.quit, "q", "ctrl+c")
	case m.leaving:
		return ui.On("quit without waiting", "quit without waiting", m.quit, "q", "ctrl+c")
	}
	return ui.On("quit", "drain, and quit", m.quit, "q", "ctrl+c")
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

// keyLines lists keys under their groups, in as many columns as fit. One that cannot act now is faint.
func keyLines(keys []ui.Key, width int) (lines []string) {
	const labelWidth, leastWidth, mostWidth = 10, 52, 60
	var groups []string
	byGroup := map[string][]ui.Key{}
	for _, k := range keys {
		group := cmp.Or(k.Group, "On this screen")
		byGroup[group] = append(byGroup[group], k)
		if !slices.Contains(groups, group) {
			groups = append(groups, group)
		}
	}
	columns := min(max(width/leastWidth, 1), 3)
	for _, group := range groups {
		rows := make([]string, (len(byGroup[group])+columns-1)/columns)
		for i, k := range byGroup[group] {
			label, help := ui.Accent.Bold(ui.Fit(labelOf(k), labelWidth)), k.Help
			if k.Disabled != "" {
				help = ui.Faint.Paint(help)
			}
			rows[i%len(rows)] += ui.Fit(label+help, min(width/columns, mostWidth))
		}
		lines = slices.Concat(lines, ui.Heading(group), rows)
	}
	return lines[1:]
}

func (m *Model) help() tea.Cmd {
	keys, isOnDashboard := reachable(m.keys()), len(m.screens) == 0
	page := &ui.Page{Title: "Keys"}
	page.Actions = func() []ui.Key { return []ui.Key{ui.On("close", "close the help", ui.Back(page).Do, "q", "?")} }
	page.Content = func(width int) []string {
		lines := keyLines(keys, width)
		if !isOnDashboard {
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
			[2]string{"NOT LANDED", "dead letters and rejected rows that wait to be sent again"},
		))
	}
	return ui.Push(page)
}
