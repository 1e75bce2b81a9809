// Package engine runs a configuration's mappings, and shows where their events are.
package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"evsnow/config"
	"evsnow/engine/internal/observe/counts"
	"evsnow/engine/internal/observe/history"
	"evsnow/engine/internal/wire"
)

// Options change how an engine runs. The zero value runs until it is stopped or a mapping fails.
type Options struct {
	// Log is nil for no logging.
	Log *slog.Logger
	// UntilCaughtUp stops each mapping once all that was in its source at the start is durable.
	UntilCaughtUp bool
	// KeepGoing leaves the other mappings running when one fails, and keeps Run from returning before its context ends.
	KeepGoing bool
	// Paused starts each mapping connected, but reading nothing.
	Paused bool
	// Capture also writes each event to a file in capture_dir.
	Capture bool
}

// An Engine runs once. Its other methods may be called at any time, from any goroutine.
type Engine struct {
	options Options
	// services has what lasts as long as the run.
	services  *wire.Services
	observers observers
	started   time.Time
	// running counts the goroutines that Run waits for.
	running sync.WaitGroup
	stop    context.CancelFunc

	// begun is closed once Run has set runCtx, which ends with the run, and has started the first mappings.
	begun  chan struct{}
	runCtx context.Context
	// reloading is held for a whole reload, and guards newest.
	reloading sync.Mutex
	newest    *generation

	// recording guards the recorder, and keeps snapshots in order for it. No mapping ever waits for it.
	recording sync.Mutex
	recorder  history.Recorder

	mu sync.Mutex
	// slots has each stream after its mapping. It is replaced, never changed.
	slots    []*slot
	failures []*slot // in the order in which they first failed
	// failing says that a failure is ending the run.
	failing bool
	// reloaded is when other settings were last taken. refusal is nil unless the last reload was refused.
	reloaded time.Time
	refusal  *Incident
}

// Version is the release of evsnow, or "dev".
func Version() string { return wire.Version() }

// New returns an engine that is ready to run, and has connected to nothing.
// The configuration must have loaded without an error. Only Run releases what New starts.
func New(cfg *config.Config, options Options) *Engine {
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	e := &Engine{options: options, services: wire.New(cfg), started: time.Now(), begun: make(chan struct{})}
	e.observers, e.options.Log = startObservers(cfg, options)
	if mb := e.services.BudgetBytes >> 20; mb < cfg.MaxBufferMB {
		e.options.Log.Info("the buffer is smaller than max_buffer_mb, to fit the memory limit", "buffer_mb", mb)
	}
	e.newest = e.newGeneration(cfg)
	for _, r := range cfg.Routes {
		e.slots = append(e.slots, e.newSlot(r, e.newest.newScope(r), nil, options.Paused))
	}
	return e
}

// Run moves events until ctx ends, and then drains: it stops reading, waits for
// what was read to become durable, and saves the checkpoints. It returns nil only
// if no mapping failed and that drain was complete.
func (e *Engine) Run(ctx context.Context) error {
	ctx, e.stop = context.WithCancel(ctx)
	defer e.stop()
	stopCounts := counts.Start(e.services.Config.StateDir, e.counts, e.options.Log)
	stopWaiting := e.watchWaiting(ctx)
	stopHistory := e.recordHistory()
	defer stopHistory()
	endsByItself := !e.options.KeepGoing && (e.options.UntilCaughtUp || len(e.allSlots()) == 0)
	e.runCtx = ctx
	for _, s := range e.allSlots() {
		e.startMapping(s)
	}
	close(e.begun)
	if endsByItself {
		e.running.Wait()
		e.stop()
	}
	<-ctx.Done()

	// Wait for a reload that is in progress. Any later one sees that ctx has ended, and does nothing.
	e.reloading.Lock()
	mappings := e.mappingSlots()
	e.reloading.Unlock()
	e.running.Wait()
	stopCounts()
	stopWaiting()
	err := e.failure()
	for _, s := range mappings {
		err = errors.Join(err, s.scope.close())
	}
	err = errors.Join(err, e.newest.release(), e.services.Close())
	e.observers.close(err)
	return err
}
