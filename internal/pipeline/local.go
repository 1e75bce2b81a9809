package pipeline

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"evsnow/config"
	"evsnow/engine"
	"evsnow/internal/socket"
)

// A Local is the run of this process. It outlasts its engines. It is safe for concurrent use.
type Local struct {
	// Settings are loaded again for what should use the files as they now are.
	Settings config.Options
	// Rerun drains the engine, and starts one with the settings as they now are. It is nil if only a person at this process can.
	Rerun func() error
	Log   Log

	current atomic.Pointer[running]
	// reloading keeps current in the order of the reloads.
	reloading sync.Mutex
}

type running struct {
	config *config.Config
	engine *engine.Engine
	// reloaded is when the engine took config, if that was not at its start.
	reloaded time.Time
}

func (*Local) isPipeline() {}

// Set takes a nil engine for settings that are not being run.
func (l *Local) Set(cfg *config.Config, e *engine.Engine) {
	l.current.Store(&running{config: cfg, engine: e})
}

// Engine is nil if none runs.
func (l *Local) Engine() *engine.Engine {
	if now := l.current.Load(); now != nil {
		return now.engine
	}
	return nil
}

var errNotRunning = errors.New("no mapping is running")

func (l *Local) running() (running, error) {
	if now := l.current.Load(); now != nil && now.engine != nil {
		return *now, nil
	}
	return running{}, errNotRunning
}

// versionHeader is in every reply, so that even a refusal says who has made it.
const versionHeader = "Evsnow-Version"

// Serve answers other programs on a socket in the state folder, until stop is called.
func (l *Local) Serve(stateDir string) (path string, stop func(), err error) {
	return socket.Serve(stateDir, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(versionHeader, engine.Version())
		if handle := handlers[r.URL.Path]; handle != nil && r.Method == http.MethodPost {
			handle(l, w, r)
		} else {
			http.NotFound(w, r)
		}
	}))
}

// A Log keeps the newest lines that are written to it.
type Log struct {
	mu    sync.Mutex
	lines []string
}

// Write takes one record.
func (l *Log) Write(record []byte) (int, error) {
	const keptLines, keptBytes = 1000, 4 << 10
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines[max(len(l.lines)+1-keptLines, 0):], strings.TrimSuffix(string(record[:min(len(record), keptBytes)]), "\n"))
	return len(record), nil
}

func (l *Log) recent() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.lines)
}
