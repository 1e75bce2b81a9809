package console

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/config"
	"evsnow/engine"
	"evsnow/internal/pipeline"
	"evsnow/tui/internal/ui"
	"evsnow/tui/internal/wizard"
)

const welcomeTitle = "Welcome"

func (m *Model) welcome() ui.Screen {
	return &ui.Menu{
		Title: welcomeTitle,
		Intro: func(width int) []string {
			return ui.Wrap(ui.Plain, "evsnow streams Event Hubs, Kafka and Solace into Snowflake, and its event tables out. "+
				"This folder has no pipeline yet.", width)
		},
		Items: func() []ui.Item {
			return []ui.Item{
				{Label: "Set up a pipeline", Detail: "Five steps, from a source to rows in a table.", Do: m.configure},
				{Label: "Practise the set-up", Detail: "The same steps on local stand-ins.", Do: m.practise},
				{Label: "Try the demo", Detail: "Pipelines that run already; no account is needed.", Do: func() tea.Cmd {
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
	m.screens = append(m.screens, wizard.Open(m.host())...)
	return nil
}

func (m *Model) host() wizard.Host {
	host := wizard.Host{Settings: m.options.Settings, Saved: m.saved, Restart: m.restartUnderWizard, Sandbox: m.practice}
	host.Imported = func() tea.Cmd {
		m.saved()
		if _, invalid := config.Load(m.options.Settings); invalid != nil {
			m.configure()
		}
		return nil
	}
	host.HasPipeline = func() {
		m.screens = slices.DeleteFunc(m.screens, func(s ui.Screen) bool { menu, ok := s.(*ui.Menu); return ok && menu.Title == welcomeTitle })
	}
	host.Running = func() pipeline.Pipeline {
		if m.session.isDone() {
			return nil
		}
		return m.shown.run
	}
	host.Finish = func(mapping string) tea.Cmd {
		m.closeFrom(0)
		m.refresh()
		m.dashboard.GoTo(mapping)
		return nil
	}
	if m.demo == nil && m.local.Engine() == nil && !m.isRemote() {
		host.Practise = m.practise
	}
	return host
}

// restartUnderWizard implements [wizard.Host.Restart].
func (m *Model) restartUnderWizard() (cmd tea.Cmd, wait func(context.Context) error) {
	run, before, isRemote := m.shown.run, m.shown.Started, m.isRemote()
	if !isRemote {
		cmd = m.drainUnderScreens(ui.Just(m.start))
	}
	return cmd, func(ctx context.Context) (err error) {
		if isRemote {
			_, err = pipeline.Rerun.Call(ctx, run, pipeline.None{})
		}
		isStarting := func(each engine.Mapping) bool { return each.State == engine.Starting }
		for ticks := time.Tick(refreshInterval); err == nil; <-ticks {
			var view pipeline.View
			view, err = pipeline.Look.Call(ctx, run, pipeline.LookRequest{})
			if err = cmp.Or(err, ctx.Err()); !view.Started.Equal(before) && !slices.ContainsFunc(view.Mappings, isStarting) {
				break
			}
		}
		return err
	}
}

// saved takes the wizard's place, and offers what comes next.
func (m *Model) saved() tea.Cmd {
	m.closeFrom(0)
	menu := &ui.Menu{Title: "Saved", Intro: func(int) []string { return []string{ui.Good.Paint("The settings are saved.")} }}
	menu.Items = func() []ui.Item {
		items := []ui.Item{{Label: "Start the pipeline", Do: m.restart}}
		if !m.session.isDone() {
			items = []ui.Item{
				{Label: "Reload", Detail: "See what changes first. The other mappings go on.", Do: m.reload},
				{Label: "Restart with them", Detail: "Every mapping drains first.", Do: m.restart},
			}
		}
		items = append(items,
			ui.Item{Label: "Plan and apply", Detail: "Do this first if its tables, pipes or stream are not there yet.", Do: m.plan},
			ui.Item{Label: "Doctor", Detail: "Test each connection, object and grant.", Do: m.doctor},
		)
		if !m.isRemote() {
			items = append(items, ui.Item{Label: "Smoke run", Detail: "Run with them, and prove the newest mapping.", Do: m.restartAndSmoke})
		}
		return append(items, ui.Item{Label: "Not now", Detail: "On the main screen, u reloads and R restarts.", Do: ui.Back(menu).Do})
	}
	m.screens = []ui.Screen{menu}
	return nil
}

// askToRestart asks only if that does more than the user may expect.
func (m *Model) askToRestart() tea.Cmd {
	isPaused := func(each engine.Mapping) bool { return each.State == engine.Paused }
	resumes := !m.options.Paused && slices.ContainsFunc(m.shown.Mappings, isPaused)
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
