package console

import (
	"cmp"
	"os"
	"path/filepath"
	"sync"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/internal/pipeline"
	"evsnow/tui/internal/ui"
)

// A log file that reaches maxLogBytes becomes console.log.1, and a new one begins.
const maxLogBytes = 10 << 20

// A logFile takes the engine's log, which must not reach the terminal.
type logFile struct {
	mu   sync.Mutex
	path string
	file *os.File
	size int64
}

// keepIn starts the file. If that fails, the engine reports what is wrong with the folder.
func (l *logFile) keepIn(dir string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.path = filepath.Join(dir, "console.log")
	_ = os.MkdirAll(dir, 0o700)
	l.reopen()
}

func (l *logFile) reopen() {
	_ = l.file.Close()
	if info, err := os.Stat(l.path); err == nil && info.Size() >= maxLogBytes {
		_ = os.Rename(l.path, l.path+".1")
	}
	l.file, _ = os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	l.size = 0
	if info, err := l.file.Stat(); err == nil {
		l.size = info.Size()
	}
}

// Write takes one record. A full disk is no reason to stop the run.
func (l *logFile) Write(record []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	written, _ := l.file.Write(record)
	l.size += int64(written)
	if l.size >= maxLogBytes {
		l.reopen()
	}
	return len(record), nil
}

func (l *logFile) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = l.file.Close()
}

func (m *Model) showLog() tea.Cmd {
	var task ui.Task[[]string]
	var records []string
	title := "Log: " + cmp.Or(m.shown.name, m.log.path)
	page := &ui.Page{Title: title, Follow: true, OnClose: task.Cancel, Content: func(width int) (lines []string) {
		for _, record := range records {
			lines = append(lines, ui.Wrap(ui.Plain, record, width)...)
		}
		return lines
	}}
	var read time.Time
	page.OnPoll = func() tea.Cmd {
		if task.Running || m.shown.run == nil || time.Since(read) < followInterval {
			return nil
		}
		read = time.Now()
		return task.StartThen(calling(m, pipeline.ReadLog, pipeline.None{}), ui.Just(func() {
			if task.Err == nil {
				records = task.Result
			}
		}))
	}
	return ui.Push(page)
}
