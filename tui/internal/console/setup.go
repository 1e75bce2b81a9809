package console

import (
	"path/filepath"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/engine"
	"evsnow/internal/pipeline"
	"evsnow/tui/internal/ui"
	"evsnow/tui/internal/wizard"
)

func (m *Model) welcome() ui.Screen {
	return &ui.Menu{
		Title: "Welcome",
		Intro: func(width int) []string {
			return ui.Wrap(ui.Plain, "evsnow streams Event Hubs, Kafka and Solace into Snowflake, and its event tables out. "+
				"This folder has no pipeline yet.", width)
		},
		Items: func() []ui.Item {
			return []ui.Item{
				{Label: "Set up a pipeline", Detail: "A few steps, from a source to its target.", Do: m.configure},
				{Label: "Try the demo", Detail: "Local stand-ins; no account is needed.", Do: func() tea.Cmd {
					if err := m.startDemo(); err != nil {
						return ui.Flash(ui.Bad, err.Error())
					}
					m.closeFrom(0)
					return nil
				}},
			}
		},
	}
}

// cannotConfigure says why the wizard would not edit the settings of the run that is shown, if that is so.
func (m *Model) cannotConfigure() string {
	sameName := func(a, b string) bool { return filepath.Base(a) == filepath.Base(b) }
	if files := m.shown.about.Files; !m.options.Monitor && !slices.EqualFunc(files, m.session.about.Files, sameName) {
		return "The run has other settings (" + strings.Join(files, ", ") + "). Attach with the same -c and -e to edit them."
	}
	return ui.If(m.options.Monitor, m.cannotAct())
}

func (m *Model) configure() tea.Cmd {
	m.screens = append(m.screens, wizard.Open(m.options.Settings, m.saved)...)
	return nil
}

// saved takes the wizard's place, and offers what comes next.
func (m *Model) saved() tea.Cmd {
	m.closeFrom(0)
	menu := &ui.Menu{Title: "Saved", Intro: func(int) []string { return []string{ui.Good.Paint("The settings are saved.")} }}
	menu.Items = func() []ui.Item {
		start := ui.Item{Label: "Start the pipeline", Do: m.restart}
		if !m.session.isDone() {
			start.Label, start.Detail = "Restart with them", "The running pipeline drains first."
		}
		items := []ui.Item{
			start,
			{Label: "Plan and apply", Detail: "Do this first if its tables, pipes or stream are not there yet.", Do: m.plan},
			{Label: "Doctor", Detail: "Test each connection, object and grant.", Do: m.doctor},
		}
		if !m.isRemote() {
			items = append(items, ui.Item{Label: "Smoke run", Detail: "Run with them, and prove the newest mapping.", Do: m.restartAndSmoke})
		}
		return append(items, ui.Item{Label: "Not now", Detail: "R on the main screen runs them later.", Do: ui.Back(menu).Do})
	}
	m.screens = []ui.Screen{menu}
	return nil
}

// askToRestart asks only if that does more than the user may expect.
func (m *Model) askToRestart() tea.Cmd {
	resumes := !m.options.Paused && slices.ContainsFunc(m.shown.Mappings, func(each engine.Mapping) bool { return each.State == engine.Paused })
	if !resumes && !m.isRemote() {
		return m.restart()
	}
	question := "Drain the run, and start it again with its settings as they now are? Its errors and charts begin anew." +
		ui.If(resumes, " What is paused now is then resumed.")
	return ui.Push(ui.Ask("Restart", question, "restart", m.restart))
}

// restart drains the engine, and runs the settings as they now are.
func (m *Model) restart() tea.Cmd {
	if !m.isRemote() {
		return m.drain(ui.Just(m.start))
	}
	m.closeFrom(0)
	return control(m, pipeline.Rerun, pipeline.None{})
}

func (m *Model) restartAndSmoke() tea.Cmd {
	return m.drain(func() tea.Cmd {
		if m.start(); len(m.shown.Mappings) == 0 {
			return nil
		}
		return m.askSmoke(m.shown.Mappings[len(m.shown.Mappings)-1].Name)
	})
}
