package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"

	"evsnow/config"
	"evsnow/engine/ops"
)

// A progressLine is one line on a terminal that says how far a command has come.
// Other output takes its place, and it comes back below that.
type progressLine struct {
	terminal *os.File
	began    time.Time

	mu     sync.Mutex
	latest ops.Progress
	// isShown says that the cursor is at its end, and isWaiting that a question is there.
	isShown, isWaiting bool
}

// showProgress draws progress until stop is called, if standard error is a terminal. step is what the command does at first.
func (a *app) showProgress(step string) (report func(ops.Progress), stop func()) {
	out, terminal := a.root.OutOrStdout(), os.Stderr
	if a.root.ErrOrStderr() != io.Writer(terminal) || !term.IsTerminal(terminal.Fd()) {
		return nil, func() {}
	}
	line := &progressLine{terminal: terminal, began: time.Now(), latest: ops.Progress{Step: step}}
	a.root.SetOut(aroundLine{line, out})
	a.root.SetErr(aroundLine{line, terminal})
	stopping, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for ticks := time.Tick(200 * time.Millisecond); ; {
			select {
			case <-ticks:
				line.draw()
			case <-stopping:
				return
			}
		}
	}()
	return line.set, sync.OnceFunc(func() {
		close(stopping)
		<-done
		line.erase()
		a.root.SetOut(out)
		a.root.SetErr(terminal)
	})
}

func (l *progressLine) set(p ops.Progress) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latest, l.isWaiting = p, false
}

func (l *progressLine) draw() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isWaiting {
		return
	}
	p := l.latest
	text := strings.TrimPrefix(printable(p.Mapping)+": "+p.Step, ": ")
	if p.Total > 0 {
		text += fmt.Sprintf(", %d%% of %d", min(100*p.Done/p.Total, 100), p.Total)
	}
	text += fmt.Sprintf(" (%s; ctrl+c stops)", time.Since(l.began).Truncate(time.Second))
	if width, _, _ := term.GetSize(l.terminal.Fd()); width > 0 {
		text = ansi.Truncate(text, width-1, "…")
	}
	_, _ = io.WriteString(l.terminal, "\r"+text+ansi.EraseLineRight) // Progress is not worth an error.
	l.isShown = true
}

func (l *progressLine) erase() {
	if l.isShown {
		_, _ = io.WriteString(l.terminal, "\r"+ansi.EraseLineRight)
	}
	l.isShown = false
}

// aroundLine is a writer that first erases the progress.
type aroundLine struct {
	line *progressLine
	to   io.Writer
}

func (w aroundLine) Write(text []byte) (int, error) {
	w.line.mu.Lock()
	defer w.line.mu.Unlock()
	w.line.erase()
	w.line.isWaiting = !strings.HasSuffix(string(text), "\n")
	return w.to.Write(text)
}

func (a *app) warnOfWarehouse(what string) { a.note("%s, which wakes a warehouse.\n", what) }

func (a *app) warnOfControlStore(cfg *config.Config) {
	if cfg.UsesControl() && cfg.Control.Backend == "snowflake" {
		a.warnOfWarehouse("Reading the checkpoints")
	}
}

// stopped replaces the error of a command that a signal has ended.
func stopped(ctx context.Context, err error, next string) error {
	if err != nil && ctx.Err() != nil {
		return errors.New("stopped. " + next)
	}
	return err
}
