package console

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/internal/pipeline"
	"evsnow/tui/internal/ui"
)

// attach follows a run in another process. Only state_dir is needed for that, so the settings may lack the run's secrets.
func (m *Model) attach() error {
	m.session = load(m.options.Settings)
	s, f := m.session, newFollower(m.session.config, m.session.about)
	runs, err := pipeline.Find(context.Background(), s.config)
	switch {
	case m.options.Monitor:
		f.outside = newOutside(s)
		f.latest.Store(new(f.outside.last))
	case len(runs) == 0 && err != nil:
		return err
	case len(runs) == 0:
		return errors.Join(pipeline.ErrNone(s.config), s.invalid)
	}
	if len(runs) > 0 {
		f.choose(runs[0])
		f.look(context.Background())
	}
	f.lookSoon()
	s.follower = f
	s.start(f.follow)
	m.refresh()
	if len(runs) > 1 {
		m.run(m.chooseRun())
	}
	return nil
}

// chooseRun lists the instances that share this state_dir.
func (m *Model) chooseRun() tea.Cmd {
	var task ui.Task[pipeline.Runs]
	menu := &ui.Menu{Title: "Runs", OnClose: task.Cancel}
	menu.Intro = taskPage("", &task, func(width int) []string {
		return ui.Wrap(ui.Plain, "Each run shows the partitions that it reads. i on the main screen comes back to this list.", width)
	}).Content
	menu.Items = func() (items []ui.Item) {
		for _, r := range task.Result {
			mappings := strings.Join(slices.Sorted(maps.Keys(r.About.Mappings)), ", ")
			detail := fmt.Sprintf("%sup %s: %s", ui.If(r.Name == m.shown.name, "shown now; "), ui.Age(time.Since(r.About.Started)), mappings)
			items = append(items, ui.Item{Label: r.Name, Detail: detail, Do: func() tea.Cmd {
				m.session.follower.choose(r)
				return ui.Pop(menu)
			}})
		}
		return items
	}
	cfg := m.session.config
	return tea.Batch(ui.Push(menu), task.Start(func(ctx context.Context) (pipeline.Runs, error) {
		runs, err := pipeline.Find(ctx, cfg)
		if len(runs) == 0 && err == nil {
			err = pipeline.ErrNone(cfg)
		}
		return runs, err
	}))
}
