package console

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

const (
	keptLogLines = 1000
	// A log file that reaches maxLogBytes becomes console.log.1, and a new one begins.
	maxLogBytes = 10 << 20
)

// A journal takes the engine's log, which must not reach the terminal. It keeps
// the newest lines for the log view, and writes all of them to a file if it can.
type journal struct {
	mu    sync.Mutex
	lines []string
	path  string
	file  *os.File
	size  int64
}

// keepIn starts the file. If that fails, the engine reports what is wrong with the folder.
func (j *journal) keepIn(dir string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.path = filepath.Join(dir, "console.log")
	_ = os.MkdirAll(dir, 0o700)
	j.reopen()
}

func (j *journal) reopen() {
	_ = j.file.Close()
	if info, err := os.Stat(j.path); err == nil && info.Size() >= maxLogBytes {
		_ = os.Rename(j.path, j.path+".1")
	}
	j.file, _ = os.OpenFile(j.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	j.size = 0
	if info, err := j.file.Stat(); err == nil {
		j.size = info.Size()
	}
}

// Write takes one record. A full disk is no reason to lose it from the view as well.
func (j *journal) Write(record []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines[max(len(j.lines)+1-keptLogLines, 0):], strings.TrimSuffix(string(record), "\n"))
	written, _ := j.file.Write(record)
	if j.size += int64(written); j.size >= maxLogBytes {
		j.reopen()
	}
	return len(record), nil
}

func (j *journal) recent() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.lines)
}

func (j *journal) close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	_ = j.file.Close()
}
