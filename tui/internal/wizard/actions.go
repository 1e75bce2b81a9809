package wizard

import (
	"context"
	"fmt"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/config"
	"evsnow/engine/ops"
	"evsnow/tui/internal/ui"
)

const connection = "snowflake_connection"

// A probe tries some settings before they are saved, and says in a few words what it has found.
type probe func(context.Context, *config.Config) (string, error)

func probeSource(path string) probe {
	return func(ctx context.Context, cfg *config.Config) (string, error) {
		return ops.ProbeSource(ctx, cfg, keyOf(path))
	}
}

func probeTarget(path string) probe {
	return func(ctx context.Context, cfg *config.Config) (string, error) {
		return ops.ProbeTarget(ctx, cfg, keyOf(path))
	}
}

func probeLogin(path string) probe {
	return func(ctx context.Context, cfg *config.Config) (string, error) {
		return fmt.Sprint("logged in as ", cfg.Values[path+".user"].Value), ops.ProbeSnowflake(ctx, cfg, keyOf(path))
	}
}

// withSettings returns a task's work, which gets the settings as they are at this moment.
func withSettings[T any](w *wizard, work func(context.Context, *config.Config) (T, error)) func(context.Context) (T, error) {
	cfg := w.config
	return func(ctx context.Context) (none T, _ error) {
		if err := cfg.Export(); err != nil {
			return none, err
		}
		return work(ctx, cfg)
	}
}

func (f *form) done() *row {
	return button("Done", "Nothing is written until you review and save.", func() tea.Cmd {
		if !f.valid() {
			return nil
		}
		return ui.Pop(f)
	})
}

// test returns a button that tries what the form holds.
func (f *form) test(help string, try probe) *row {
	return button("Test the connection", help, func() tea.Cmd {
		if !f.valid() {
			return nil
		}
		return f.check.Start(withSettings(f.w, try))
	})
}

func (f *form) testSource(path string) *row {
	return f.test("Logs in, and looks at what is there. It reads no event.", probeSource(path))
}

func (f *form) testTarget(path string) *row {
	return f.test("Logs in, and looks for the topics. It sends nothing.", probeTarget(path))
}

func (f *form) testConnection(path string) *row {
	return f.test("Logs in. It wakes no warehouse.", probeLogin(path))
}
