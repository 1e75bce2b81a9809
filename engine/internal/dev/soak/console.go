//go:build unix

package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/creack/pty"
)

// A console is the real one, attached to the first instance for the whole soak.
type console struct {
	terminal *os.File
	done     chan struct{}
	// attached is set each time that it draws this word, which is in its header.
	attached atomic.Bool
}

func (c *console) Write(drawn []byte) (int, error) {
	if bytes.Contains(drawn, []byte("attached")) {
		c.attached.Store(true)
	}
	return len(drawn), nil
}

// attachConsole returns once the console has joined the one instance. Its keys only look, and change nothing.
func (t *testbed) attachConsole(ctx context.Context) (leave func()) {
	cmd := exec.Command(must(filepath.Abs(*program+"-tui")), "-c", "evsnow.toml", "--attach")
	// This kind of terminal is not asked for its colours, which nobody here would answer.
	cmd.Dir, cmd.Env = t.dir, append(t.environ(), "TERM=screen-256color")
	c := &console{terminal: must(pty.StartWithSize(cmd, &pty.Winsize{Cols: 160, Rows: 50})), done: make(chan struct{})}
	go func() {
		defer close(c.done)
		_, _ = io.Copy(c, c.terminal) // It ends in an error, with the console.
		_ = cmd.Wait()
	}()
	t.await("the console has attached", c.attached.Load)
	go func() {
		for keys := "\tjk"; sleep(ctx, time.Second); {
			_, _ = c.terminal.WriteString(string(keys[t.intN(len(keys))])) // If it has ended, leave says so.
		}
	}()
	return func() {
		defer func() { _, _ = cmd.Process.Kill(), c.terminal.Close() }()
		// A new size redraws the header.
		c.attached.Store(false)
		_ = pty.Setsize(c.terminal, &pty.Winsize{Cols: 150, Rows: 40})
		t.await("the console draws again", c.attached.Load)
		_, _ = c.terminal.WriteString("q")
		select {
		case <-c.done:
			if cmd.ProcessState.Success() {
				return
			}
		case <-time.After(time.Minute):
		}
		t.fail(errors.New("the attached console did not leave cleanly"))
	}
}
