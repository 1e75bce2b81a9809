// Package console is the program around the screens: it owns the run or follows one, and has the stack of screens and the keys that act.
package console

import (
	"cmp"
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/config"
	"evsnow/engine/sandbox"
	"evsnow/internal/pipeline"
	"evsnow/tui/internal/panes"
	"evsnow/tui/internal/ui"
)

const flashTime = 4 * time.Second

// Options say what the console opens with.
type Options struct {
	Settings                                       config.Options
	Demo, Wizard, Paused, Attach, Monitor, Capture bool
	MetricsListen                                  string
	// Copy puts text on the clipboard.
	Copy func(string)
}

// A Model is the console. Only bubbletea's goroutine may use it while the program runs.
type Model struct {
	options Options
	log     logFile
	session *session
	// local is the run of this process, which outlasts its engines. stopSocket and stopMetrics end its servers.
	local                   *pipeline.Local
	stopSocket, stopMetrics func()
	// demo is nil unless the sandbox runs, in demoDir.
	demo    *sandbox.Sandbox
	demoDir string
	// practice is the sandbox's own settings, while the user makes others for it in the wizard.
	practice *config.Config

	shown     observation
	dashboard *panes.Dashboard
	// asked is the history that the last refresh wanted.
	asked pipeline.LookRequest
	// screens lie over the dashboard, the top one last.
	screens       []ui.Screen
	width, height int
	flash         ui.FlashMsg
	flashUntil    time.Time
	// lastColumnAt is when the newest column that has been announced was added.
	lastColumnAt time.Time
	// background collects the commands of this update that bubbletea is to run.
	background []tea.Cmd

	// afterDrain is what follows once the engine has stopped. It is nil unless it is stopping.
	afterDrain func() tea.Cmd
	// leaving says that this is the last drain, and abandoned that the user would not wait for it.
	leaving, abandoned bool
}

// StopMsg drains and quits, with no question.
type StopMsg struct{}

// New starts the engine if there is anything to run, or attaches to a run. Unless it fails, the caller must call Finish.
func New(options Options) (*Model, error) {
	m := newModel(options)
	if options.Attach || options.Monitor {
		return m, m.attach()
	}
	if err := m.serveMetrics(); err != nil {
		return nil, err
	}
	switch {
	case options.Demo:
		return m, m.startDemo()
	case options.Wizard:
		// Nothing runs until the settings have been looked at.
		m.session = load(options.Settings)
		m.refresh()
		m.configure()
	default:
		m.start()
		if m.session.isBlank() {
			m.screens = []ui.Screen{m.welcome()}
		}
	}
	return m, nil
}

func newModel(options Options) *Model {
	m := &Model{options: options, dashboard: panes.New(), local: &pipeline.Local{Settings: options.Settings}}
	m.stopSocket, m.stopMetrics, m.lastColumnAt = func() {}, func() {}, time.Now()
	m.dashboard.Actions, m.width, m.height = m.actions, defaultWidth, defaultHeight
	return m
}

// isRemote reports whether the run is in another process.
func (m *Model) isRemote() bool { return m.session.follower != nil }

// Init implements [tea.Model].
func (m *Model) Init() tea.Cmd { return m.nextRefresh() }

func (m *Model) top() ui.Screen {
	if len(m.screens) == 0 {
		return m.dashboard
	}
	return m.screens[len(m.screens)-1]
}

// Update implements [tea.Model].
func (m *Model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	m.run(m.update(msg))
	if m.wanted() != m.asked {
		m.refresh()
	}
	background := tea.Batch(m.background...)
	m.background = nil
	return m, background
}

// run carries out a screen's command at once. Left to bubbletea, the next key
// could arrive before the screen that it was meant for.
func (m *Model) run(cmd tea.Cmd) {
	for cmd != nil {
		cmd = m.update(cmd())
	}
}

func (m *Model) update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case tea.BatchMsg:
		for _, cmd := range msg {
			m.run(cmd)
		}
	case ui.WorkMsg:
		m.background = append(m.background, tea.Cmd(msg))
	case tea.QuitMsg:
		m.background = append(m.background, tea.Quit)
	case refreshMsg:
		m.refresh()
		m.background = append(m.background, m.nextRefresh())
		if then := m.afterDrain; then != nil && m.session.isDone() {
			m.afterDrain = nil
			return then()
		}
		return m.poll()
	case tea.WindowSizeMsg:
		// A serial line, and some containers, report no size.
		m.width, m.height = cmp.Or(msg.Width, defaultWidth), cmp.Or(msg.Height, defaultHeight)
	case tea.KeyMsg:
		return m.press(msg)
	case tea.MouseMsg:
		msg.Y -= headerLines
		return m.top().Update(msg)
	case StopMsg:
		return m.leave()
	case ui.PushMsg:
		m.screens = append(m.screens, msg.Screen)
		return m.poll()
	case ui.PopMsg:
		if i := slices.Index(m.screens, msg.Screen); i >= 0 {
			m.closeFrom(i)
		}
	case ui.FlashMsg:
		m.flash, m.flashUntil = msg, time.Now().Add(flashTime)
	case ui.CopyMsg:
		m.options.Copy(string(msg))
		return ui.Flash(ui.Good, "Copied, if this terminal lets programs set the clipboard.")
	case ui.ApplyMsg:
		return msg()
	}
	return nil
}

func (m *Model) press(press tea.KeyMsg) tea.Cmd {
	m.flashUntil = time.Time{}
	// Letters that come faster than they are read arrive as one press, which could spell a key's name.
	if len(press.Runes) > 1 && !press.Paste {
		for _, r := range press.Runes {
			m.run(m.press(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune{r}}))
		}
		return nil
	}
	if key, ok := ui.Find(m.keys(), press); ok {
		return key.Press()
	}
	return m.top().Update(press)
}

func (m *Model) poll() tea.Cmd {
	if poller, ok := m.top().(ui.Poller); ok {
		return poller.Poll()
	}
	return nil
}

func (m *Model) typing() bool {
	entry, ok := m.top().(ui.TextEntry)
	return ok && entry.Typing()
}

// closeFrom closes a screen and those above it.
func (m *Model) closeFrom(i int) {
	for _, screen := range m.screens[i:] {
		if closer, ok := screen.(ui.Closer); ok {
			closer.Close()
		}
	}
	m.screens = m.screens[:i]
}
