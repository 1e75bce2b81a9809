package ui

import (
	"context"

	tea "github.com/charmbracelet/bubbletea"
)

// A WorkMsg is slow work, for the console to run in the background.
type WorkMsg func() tea.Msg

// An ApplyMsg is the result of background work, for the console to apply on its own goroutine.
type ApplyMsg func() tea.Cmd

// A Task is slow work that a screen shows the progress of, and that never freezes it.
// Its fields change only on the console's goroutine.
type Task[T any] struct {
	Running, Done bool
	Result        T
	Err           error

	cancel context.CancelFunc
}

// Start cancels any earlier run.
func (t *Task[T]) Start(work func(context.Context) (T, error)) tea.Cmd { return t.StartThen(work, nil) }

// StartThen calls then, unless that is nil, once the result is there.
func (t *Task[T]) StartThen(work func(context.Context) (T, error), then func() tea.Cmd) tea.Cmd {
	t.Cancel()
	ctx, cancel := context.WithCancel(context.Background())
	*t = Task[T]{Running: true, cancel: cancel}
	return Send(WorkMsg(func() tea.Msg {
		result, err := work(ctx)
		return ApplyMsg(func() tea.Cmd {
			defer cancel()
			if ctx.Err() != nil {
				return nil
			}
			*t = Task[T]{Done: true, Result: result, Err: err}
			if then == nil {
				return nil
			}
			return then()
		})
	}))
}

// Cancel ends the work, whose result is then never seen.
func (t *Task[T]) Cancel() {
	if t.Running {
		t.cancel()
		t.Running = false
	}
}
