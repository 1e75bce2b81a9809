package console

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/engine"
	"evsnow/internal/pipeline"
	"evsnow/tui/internal/inspect"
	"evsnow/tui/internal/ui"
)

// cannotAsk says why the run cannot be asked anything now, if that is so.
func (m *Model) cannotAsk() string {
	switch {
	case m.shown.lost != nil:
		return "Not now: " + m.shown.lost.Error() + "."
	case m.shown.run == nil:
		return "That needs a run with this state_dir, and none is there."
	}
	return ""
}

// cannotAct is cannotAsk for what changes something, or wakes a warehouse.
func (m *Model) cannotAct() string {
	if m.options.Monitor {
		return "This console only watches. evsnow-tui --attach has the controls."
	}
	return m.cannotAsk()
}

// actions are the dashboard's keys that act on the run or open another screen.
func (m *Model) actions() []ui.Key {
	draining := ui.If(m.afterDrain != nil, "Not while the run drains.")
	keys := slices.Concat(m.mappingKeys(draining), ui.Grouped("The whole run",
		ui.On("not landed", "what has not landed (wakes a warehouse)", m.notLanded(inspect.Outstanding{Letters: true, Rejected: true}), "n").
			Unless(m.cannotAct()),
		ui.On("", "pause all, or resume all", m.pauseAll, "P").Unless(m.cannotAct(), draining, ui.If(len(m.shown.Mappings) == 0, noMapping)),
		ui.On("configure", "edit the settings", m.configure, "c").Unless(m.cannotConfigure(), draining),
		ui.On("", "doctor: test everything", m.doctor, "d").Unless(m.cannotAct()),
		ui.On("", "plan and apply", m.plan, "a").Unless(m.cannotAct()),
		withoutHint(m.lettersKey()),
		ui.On("", "reload the settings", m.reload, "u").Unless(m.cannotAct(), draining, ui.If(len(m.shown.Mappings) == 0, noMapping)),
		ui.On("", "drain all, and run again", m.askToRestart, "R").Unless(m.cannotAct(), draining),
		ui.On("", "the log", m.showLog, "L").Unless(m.cannotAsk()),
		withoutHint(m.reportKey()),
	))
	if m.isRemote() {
		keys = append(keys, ui.Grouped("The whole run", ui.On("", "choose among several runs", m.chooseRun, "i"))...)
	}
	if m.demo != nil {
		keys = slices.Insert(keys, 0, ui.Grouped("The whole run", ui.On("faults", "inject a fault", m.faults, "f"))...)
	}
	details := ui.On("", "details of the row", m.details, "enter").Unless(ui.If(m.dashboard.Selection() == nil, "This pane has no row."))
	return append(keys, ui.Grouped("In any pane", details)...)
}

const noMapping = "No mapping is running."

func withoutHint(key ui.Key) ui.Key {
	key.Hint = ""
	return key
}

func (m *Model) mappingKeys(draining string) []ui.Key {
	var selected engine.Mapping
	if row := m.dashboard.Mapping(); row != nil {
		selected = *row
	}
	name, isPaused := selected.Name, selected.State == engine.Paused
	none := ui.If(name == "", "No mapping is selected.")
	keepsNothing := ui.If(slices.ContainsFunc(selected.Partitions, func(p engine.Partition) bool { return p.Link != nil || p.Poll != nil }),
		name+" reads a queue or an event table, which keeps no event once it is delivered.")
	pause := ui.On("pause", "pause or resume it", func() tea.Cmd { return m.pause(name, !isPaused) }, "p")
	if isPaused {
		pause.Hint = "resume"
	}
	restart := func() tea.Cmd { return control(m, pipeline.Restart, name) }
	return ui.Grouped("The selected mapping",
		ui.On("restart", "restart it after a failure", restart, "r").
			Unless(m.cannotAct(), none, draining, ui.If(selected.State != engine.Failed, name+" has not failed.")),
		ui.On("events", "browse its events", m.browse, "v").Unless(m.cannotAsk(), none, keepsNothing),
		ui.On("verify", "verify its table, and repair it", func() tea.Cmd { return inspect.Verify(m.inspected(), name) }, "V").
			Unless(m.cannotAct(), none, keepsNothing),
		pause.Unless(m.cannotAct(), none, draining, ui.If(selected.State == engine.Failed, name+" has failed. r restarts it.")),
		ui.On("smoke run", "smoke run: prove it", func() tea.Cmd { return m.askSmoke(name) }, "s").Unless(m.cannotAct(), none, draining),
		withoutHint(m.rejectedKey(name)).Unless(none),
	)
}

func (m *Model) inspected() inspect.Run {
	run := m.shown.run
	return inspect.Run{Mapping: m.mapping, CannotAct: m.cannotAct, Pipeline: func() pipeline.Pipeline {
		// A monitor may have no run by now. The last one then says that it has ended.
		if m.shown.run != nil {
			run = m.shown.run
		}
		return run
	}}
}

// browse shows only the selected partition while that pane has the focus.
func (m *Model) browse() tea.Cmd {
	var partition string
	if p, ok := m.dashboard.Selection().(*engine.Partition); ok {
		partition = p.ID
	}
	return inspect.Browse(m.inspected(), m.dashboard.Mapping().Name, partition)
}

func (m *Model) notLanded(which inspect.Outstanding) func() tea.Cmd {
	return func() tea.Cmd { return inspect.NotLanded(m.inspected(), which) }
}

func (m *Model) lettersKey() ui.Key {
	return ui.On("dead letters", "dead letters", m.notLanded(inspect.Outstanding{Letters: true}), "D").Unless(m.cannotAct())
}

func (m *Model) rejectedKey(mapping string) ui.Key {
	list := m.notLanded(inspect.Outstanding{Mapping: mapping, Rejected: true})
	return ui.On("read ERROR_TABLE", "read its ERROR_TABLE (wakes a warehouse)", list, "e").Unless(m.cannotAct())
}

func (m *Model) pause(mapping string, paused bool) tea.Cmd {
	return control(m, pipeline.Pause, pipeline.PauseRequest{Mapping: mapping, Paused: paused})
}

// pauseAll resumes only if nothing is left to pause.
func (m *Model) pauseAll() tea.Cmd {
	return m.pause("", slices.ContainsFunc(m.shown.Mappings, func(each engine.Mapping) bool {
		return each.State != engine.Paused && each.State != engine.Failed
	}))
}
