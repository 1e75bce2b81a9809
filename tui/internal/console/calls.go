package console

import (
	"context"
	"fmt"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/internal/pipeline"
	"evsnow/tui/internal/ui"
)

func flashError(err error) tea.Cmd {
	if err == nil {
		return nil
	}
	return ui.Flash(ui.Warn, err.Error())
}

// taskPage shows a task's error, or once it is done its result. Leaving the page cancels the task.
func taskPage[T any](title string, task *ui.Task[T], result func(width int) []string) *ui.Page {
	return &ui.Page{Title: title, OnClose: task.Cancel, Content: func(width int) []string {
		switch {
		case task.Running:
			return []string{ui.Warn.Paint("Working… esc cancels.")}
		case task.Err != nil:
			return ui.Wrap(ui.Bad, task.Err.Error(), width)
		}
		return result(width)
	}}
}

// calling returns a task's work that calls a method of the run.
func calling[Request, Step, Result any](
	m *Model, method pipeline.Method[Request, Step, Result], request Request,
) func(context.Context) (Result, error) {
	run := m.inspected().Pipeline()
	return func(ctx context.Context) (Result, error) { return method.Call(ctx, run, request) }
}

// control calls a method that takes no time, and shows its effect at once. Only another process is waited for in the background.
func control[Request, Result any](m *Model, method pipeline.Method[Request, pipeline.None, Result], request Request) tea.Cmd {
	call := calling(m, method, request)
	if !m.isRemote() {
		_, err := call(context.Background())
		m.refresh()
		return flashError(err)
	}
	var task ui.Task[Result]
	return task.StartThen(func(ctx context.Context) (Result, error) {
		ctx, cancel := context.WithTimeout(ctx, pipeline.AnswerTimeout)
		defer cancel()
		result, err := call(ctx)
		if err != nil && ctx.Err() != nil {
			err = fmt.Errorf("this may still take effect: %w", err)
		}
		return result, err
	}, func() tea.Cmd {
		m.session.follower.lookSoon()
		return flashError(task.Err)
	})
}
