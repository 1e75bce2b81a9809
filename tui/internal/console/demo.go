package console

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/config"
	"evsnow/engine/sandbox"
	"evsnow/tui/internal/ui"
)

// startSandbox may be called only while nothing has run.
func (m *Model) startSandbox(options sandbox.Options) (err error) {
	if m.demoDir, err = os.MkdirTemp("", "evsnow-demo-"); err != nil {
		return err
	}
	options.Dir, options.Seed = m.demoDir, 1
	if m.demo, err = sandbox.Start(options); err != nil {
		return errors.Join(err, os.RemoveAll(m.demoDir))
	}
	return nil
}

func (m *Model) startDemo() error {
	faults := []sandbox.Fault{"bad-row", "slow-ack", "odd-events", "early-link", "new-field"}
	if err := m.startSandbox(sandbox.Options{Rate: 1200, CommitDelay: 1200 * time.Millisecond, Faults: faults}); err != nil {
		return err
	}
	m.options.Settings = m.demo.AllSettings()
	m.options.Settings.Environ = []string{"ERROR_POLL_SECONDS=5"}
	m.local.Settings = m.options.Settings
	m.start()
	return nil
}

// practise opens the wizard in an empty folder, which goes with the sandbox.
func (m *Model) practise() tea.Cmd {
	err := m.startSandbox(sandbox.Options{Rate: 100})
	if err == nil {
		m.practice, err = config.Load(m.demo.AllSettings())
	}
	folder := filepath.Join(m.demoDir, "practice")
	if err == nil {
		err = os.Mkdir(folder, 0o700)
	}
	if err != nil {
		return ui.Flash(ui.Bad, err.Error())
	}
	// The stand-in is not at the address that its account's name would give.
	environ := []string{"SNOWFLAKE_URL=" + m.practice.Snowflake.URL, "SNOWFLAKE_HOME=" + folder}
	m.options.Settings = config.Options{Dir: folder, Environ: environ}
	m.local.Settings = m.options.Settings
	m.start()
	m.closeFrom(0)
	return m.configure()
}

func (m *Model) faults() tea.Cmd {
	menu := &ui.Menu{Title: "Inject a fault", Intro: func(width int) []string {
		lines := ui.Wrap(ui.Plain, "Choose one, and watch the panes. The sandbox keeps its own count:", width)
		for _, c := range m.demo.Counts() {
			lines = append(lines, fmt.Sprintf("  %-10s%s produced, %s landed, %s rejected",
				c.Source, ui.Number(c.Produced), ui.Number(c.Landed), ui.Number(c.Rejected)))
		}
		return lines
	}}
	menu.Items = func() (items []ui.Item) {
		for _, fault := range sandbox.Faults() {
			items = append(items, ui.Item{Label: string(fault), Detail: fault.About(), Do: func() tea.Cmd {
				return tea.Batch(ui.Pop(menu), m.inject(fault))
			}})
		}
		return items
	}
	return ui.Push(menu)
}

func (m *Model) inject(fault sandbox.Fault) tea.Cmd {
	return tea.Batch(ui.Flash(ui.Warn, "Injected: "+fault.About()+"."), flashError(m.demo.Inject(fault)))
}

// demoNote is the sandbox's own count, by which the console can be checked.
func (m *Model) demoNote() string {
	if m.demo == nil || m.practice != nil {
		return ""
	}
	var produced, landed, rejected int64
	for _, c := range m.demo.Counts() {
		produced += c.Produced
		landed += c.Landed
		rejected += c.Rejected
	}
	return fmt.Sprintf("sandbox: %s produced, %s landed, %s rejected", ui.Number(produced), ui.Number(landed), ui.Number(rejected))
}
