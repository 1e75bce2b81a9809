// Package tui is the console: it runs the engine in this process or attaches to a run, and shows where every event is.
package tui

import (
	"context"
	"errors"
	"fmt"
	"os"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/term"
	"github.com/muesli/termenv"

	"evsnow/config"
	"evsnow/tui/internal/console"
)

// framesPerSecond is quick enough for typing, and keeps an idle console idle.
const framesPerSecond = 30

// Options say what the console opens with.
type Options struct {
	Settings config.Options
	// Demo runs a sandbox with traffic, in place of Settings.
	Demo bool
	// Wizard opens the settings, and starts nothing until they are saved.
	Wizard bool
	// Paused starts every mapping paused. Monitor runs nothing, and watches a pipeline that runs elsewhere.
	Paused, Monitor bool
	// Attach runs nothing, and is the whole console on a run that has the same state_dir. Quitting leaves that running.
	Attach bool
	// Capture also writes each event to a file. MetricsListen, if set, is where /metrics, /healthz and /readyz are served.
	Capture       bool
	MetricsListen string
	// Theme is "dark" or "light". By default the terminal is asked.
	Theme string
}

// Run takes over the terminal until the user quits or ctx ends, and drains its
// own engine either way. It returns nil only if no mapping had failed and that drain was complete.
func Run(ctx context.Context, options Options) error {
	if !term.IsTerminal(os.Stdin.Fd()) || !term.IsTerminal(os.Stdout.Fd()) {
		return errors.New("the console needs a terminal; to run without one, use: evsnow run")
	}
	if options.Theme == "dark" || options.Theme == "light" {
		lipgloss.SetHasDarkBackground(options.Theme == "dark")
	}
	model, err := console.New(console.Options{
		Settings: options.Settings, Demo: options.Demo, Wizard: options.Wizard, Paused: options.Paused, Monitor: options.Monitor,
		Attach: options.Attach, Copy: termenv.Copy, Capture: options.Capture, MetricsListen: options.MetricsListen,
	})
	if err != nil {
		return err
	}
	program := tea.NewProgram(model, tea.WithAltScreen(), tea.WithMouseCellMotion(), tea.WithFPS(framesPerSecond), tea.WithoutSignalHandler())
	defer context.AfterFunc(ctx, func() { program.Send(console.StopMsg{}) })()

	// After a panic or a hang-up too, bubbletea has restored the terminal by the time this returns.
	_, err = program.Run()
	summary, finished := model.Finish()
	for _, line := range summary {
		fmt.Println(line)
	}
	return errors.Join(err, finished)
}
