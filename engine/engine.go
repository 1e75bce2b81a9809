// Package engine runs a configuration's mappings, and shows where their events are.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"evsnow/config"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/observe/counts"
	"evsnow/engine/internal/observe/history"
	"evsnow/engine/internal/wire"
)

// startGrace is how long a mapping that fails at its start waits for the others to start or fail.
const startGrace = 5 * time.Second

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

// A slot is the place of one mapping. A restart fills it with a new [flow.Mapping].
type slot struct {
	config   flow.Config
	scope    *scope
	restarts chan struct{}
	// readingRejected is held while the error table is read.
	readingRejected sync.Mutex
	// streams is set in the slot of a mapping that has streams, and memberOf in the slot of each stream.
	streams, memberOf *streamGroup
	// settings changes when a stream gains a topic.
	settings atomic.Pointer[config.Route]
	// These are nil until they are first known.
	waiting         atomic.Pointer[waiting]
	laterRejections atomic.Pointer[laterRejections]

	// Under the engine's lock.
	mapping    *flow.Mapping
	filled     time.Time
	rejections *rejectionTracker
	err        error
	// retire ends a stream whose topics are gone, and retired says that it has been called.
	retire  context.CancelFunc
	retired bool
}

func (s *slot) route() config.Route { return *s.settings.Load() }

// fill puts a new mapping in the slot. Once the engine runs, the caller must hold its lock.
func (s *slot) fill() {
	s.mapping = flow.New(s.config)
	s.err, s.filled = nil, time.Now()
	s.rejections = &rejectionTracker{mapping: s.mapping, since: s.filled}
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

func (e *Engine) newSlot(r config.Route, in *scope, group *streamGroup, paused bool) *slot {
	s := &slot{scope: in, memberOf: group, restarts: make(chan struct{}, 1)}
	s.settings.Store(&r)
	s.config = in.Mapping(s.route, e.options.Log)
	s.config.Buffer = in.Budget.Rows.Share()
	s.config.UntilCaughtUp = e.options.UntilCaughtUp
	s.config.Hooks = e.observers.hooks(r)
	if group != nil {
		s.config.Connected = &group.connected
	} else if r.HasStreams() {
		s.streams = &streamGroup{parent: s, byName: map[string]*slot{}, refused: map[string]*flow.Error{}}
	}
	if in.byReload {
		// A reload may come during an outage, which its mappings must wait out as the others do.
		s.config.Connected = new(atomic.Bool)
		s.config.Connected.Store(true)
	}
	s.fill()
	s.mapping.Pause(paused)
	return s
}

// Run moves events until ctx ends, and then drains: it stops reading, waits for
// what was read to become durable, and saves the checkpoints. It returns nil only
// if no mapping failed and that drain was complete.
func (e *Engine) Run(ctx context.Context) error {
	ctx, e.stop = context.WithCancel(ctx)
	defer e.stop()
	stopCounts := counts.Start(e.services.Config.StateDir, e.counts, e.options.Log)
	stopWaiting := e.watchWaiting(ctx)
	defer e.recordHistory()()
	endsByItself := !e.options.KeepGoing && (e.options.UntilCaughtUp || len(e.all()) == 0)
	e.runCtx = ctx
	for _, s := range e.all() {
		e.startMapping(s)
	}
	close(e.begun)
	if endsByItself {
		e.running.Wait()
		e.stop()
	}
	<-ctx.Done()

	// A reload that has this lock after now does nothing.
	e.reloading.Lock()
	mappings := e.mappings()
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

func (e *Engine) all() []*slot {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.slots
}

// mappings leaves out the streams.
func (e *Engine) mappings() []*slot {
	return slices.DeleteFunc(slices.Clone(e.all()), func(s *slot) bool { return s.memberOf != nil })
}

func (e *Engine) startMapping(s *slot) {
	ctx, stop := context.WithCancel(e.runCtx)
	s.scope.stop = stop
	e.start(ctx, s)
}

func (e *Engine) start(ctx context.Context, s *slot) {
	s.scope.running.Add(1)
	e.running.Go(func() {
		defer s.scope.running.Done()
		e.run(ctx, s)
		e.ended(s)
	})
	if interval := s.scope.Config.ErrorPoll.Duration(); interval > 0 && s.rejectionLog() != nil {
		s.scope.running.Go(func() { e.pollRejected(ctx, s, interval) })
	}
}

// ended gives back what a slot holds once it will never run again. A retired stream is removed, so that its name can be used again.
func (e *Engine) ended(s *slot) {
	s.config.Buffer.Close()
	e.mu.Lock()
	defer e.mu.Unlock()
	if s.retired {
		delete(s.memberOf.byName, s.config.Name)
		e.slots = slices.DeleteFunc(slices.Clone(e.slots), func(other *slot) bool { return other == s })
	}
}

func (e *Engine) run(ctx context.Context, s *slot) {
	for {
		err := e.runOnce(ctx, s)
		e.mu.Lock()
		s.err = err
		goesOn := ctx.Err() == nil && !e.failing
		e.mu.Unlock()
		if err != nil && goesOn {
			// Log it now, since Run will not return it for a long while, if ever.
			s.config.Log.Error(err.Error(), "mapping", s.config.Name)
		}
		if !e.canRestart(s) || (err == nil && !e.options.KeepGoing) {
			return
		}
		select {
		case <-ctx.Done():
		case <-s.restarts:
		}
		if ctx.Err() != nil {
			return
		}
		e.mu.Lock()
		s.fill()
		e.failures = slices.DeleteFunc(e.failures, func(failed *slot) bool { return failed == s })
		e.mu.Unlock()
	}
}

// canRestart reports whether the run may outlast a slot's failure. It may a stream's, unless it is to end by itself.
func (e *Engine) canRestart(s *slot) bool {
	return e.options.KeepGoing || s.scope.byReload || (s.memberOf != nil && !e.options.UntilCaughtUp)
}

func (e *Engine) runOnce(ctx context.Context, s *slot) error {
	failed := sync.OnceFunc(func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.failures = append(e.failures, s)
		if e.endsRun(s) {
			e.failing = true
			e.running.Go(func() { e.stopFor(ctx, s) })
		}
	})
	if s.streams == nil {
		return e.current(s).Run(ctx, failed)
	}
	interval := wire.SourceKind(s.route()).Discovery.Interval(s.route())
	return e.current(s).Discover(ctx, failed, interval, func(look context.Context) error { return e.discover(look, ctx, s.streams) })
}

// endsRun reports whether a slot's failure does. The caller holds the lock.
func (e *Engine) endsRun(s *slot) bool {
	switch {
	case e.options.KeepGoing || s.retired || s.scope.leaving:
		return false
	case s.scope.byReload && !e.hasDelivered(s.scope):
		// A mistake in a reload must not stop the other mappings.
		return false
	}
	return s.memberOf == nil || s.memberOf.allFailed(e.failures)
}

func (e *Engine) hasDelivered(in *scope) bool {
	return slices.ContainsFunc(e.slots, func(s *slot) bool { return s.scope == in && s.mapping.Status().Durable > 0 })
}

// stopFor ends the run because of a slot's failure. If that came at the start, it first waits
// for the other mappings to connect or fail, so that one run reports all that must be fixed.
func (e *Engine) stopFor(ctx context.Context, failed *slot) {
	defer e.stop()
	ctx, cancel := context.WithTimeout(ctx, startGrace)
	defer cancel()
	ticks := time.Tick(20 * time.Millisecond)
	for !e.current(failed).Connected.Load() && e.anyStarting() {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

func (e *Engine) anyStarting() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.ContainsFunc(e.slots, func(s *slot) bool { return !s.mapping.Connected.Load() && !slices.Contains(e.failures, s) })
}

// failure returns an error with one line for each thing to fix: a wrong key fails every mapping, but is one mistake.
func (e *Engine) failure() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	var errs []error
	type mistake struct{ what, next string }
	said := map[mistake]bool{}
	for _, s := range e.failures {
		cause, ok := errors.AsType[*flow.Error](s.err)
		if ok && !said[mistake{cause.What, cause.Next}] {
			said[mistake{cause.What, cause.Next}] = true
			errs = append(errs, fmt.Errorf("%s: %w", s.config.Name, s.err))
		}
	}
	for _, s := range e.slots {
		if s.streams != nil && s.err == nil {
			errs = append(errs, s.streams.refusals())
		}
	}
	return errors.Join(errs...)
}
