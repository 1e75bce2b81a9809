package engine

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"evsnow/config"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/wire"
)

// A slot holds one mapping or stream across restarts. Each restart puts a new [flow.Mapping] in it.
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
	waiting       atomic.Pointer[waiting]
	newRejections atomic.Pointer[newRejections]

	// Under the engine's lock.
	mapping        *flow.Mapping
	mappingStarted time.Time
	rejections     *rejectionTracker
	err            error
	// retire ends a stream whose topics are gone, and retired says that it has been called.
	retire  context.CancelFunc
	retired bool
}

func (s *slot) route() config.Route { return *s.settings.Load() }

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
	if in.startedByReload {
		// A reload may come during an outage, which its mappings must wait out as the others do.
		s.config.Connected = new(atomic.Bool)
		s.config.Connected.Store(true)
	}
	s.newMapping()
	s.mapping.Pause(paused)
	return s
}

// newMapping puts a new mapping in the slot. Once the engine runs, the caller must hold its lock.
func (s *slot) newMapping() {
	s.mapping = flow.New(s.config)
	s.err, s.mappingStarted = nil, time.Now()
	s.rejections = &rejectionTracker{mapping: s.mapping, since: s.mappingStarted}
}

func (e *Engine) allSlots() []*slot {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.slots
}

// mappingSlots is allSlots without the streams.
func (e *Engine) mappingSlots() []*slot {
	return slices.DeleteFunc(slices.Clone(e.allSlots()), func(s *slot) bool { return s.memberOf != nil })
}

// slotNamed returns nil if no mapping or stream has the name.
func (e *Engine) slotNamed(name string) *slot {
	all := e.allSlots()
	if i := slices.IndexFunc(all, func(s *slot) bool { return s.config.Name == name }); i >= 0 {
		return all[i]
	}
	return nil
}

// mappingOf returns the slot's current mapping. It takes the lock.
func (e *Engine) mappingOf(s *slot) *flow.Mapping {
	e.mu.Lock()
	defer e.mu.Unlock()
	return s.mapping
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
		e.runWithRestarts(ctx, s)
		e.releaseSlot(s)
	})
	if interval := s.scope.Config.ErrorPoll.Duration(); interval > 0 && s.rejectionLog() != nil {
		s.scope.running.Go(func() { e.pollRejected(ctx, s, interval) })
	}
}

// releaseSlot gives back what a slot holds once it will never run again. A retired stream is removed, so that its name can be used again.
func (e *Engine) releaseSlot(s *slot) {
	s.config.Buffer.Close()
	e.mu.Lock()
	defer e.mu.Unlock()
	if s.retired {
		delete(s.memberOf.byName, s.config.Name)
		e.slots = slices.DeleteFunc(slices.Clone(e.slots), func(other *slot) bool { return other == s })
	}
}

// runWithRestarts runs a slot's mapping, and again after each [Engine.Restart], until ctx ends or no restart is possible.
func (e *Engine) runWithRestarts(ctx context.Context, s *slot) {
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
		s.newMapping()
		e.failures = slices.DeleteFunc(e.failures, func(failed *slot) bool { return failed == s })
		e.mu.Unlock()
	}
}

func (e *Engine) runOnce(ctx context.Context, s *slot) error {
	failed := sync.OnceFunc(func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.failures = append(e.failures, s)
		if e.endsRun(s) {
			e.failing = true
			e.running.Go(func() { e.stopAfterFailure(ctx, s) })
		}
	})
	if s.streams == nil {
		return e.mappingOf(s).Run(ctx, failed)
	}
	interval := wire.SourceKind(s.route()).Discovery.Interval(s.route())
	return e.mappingOf(s).Discover(ctx, failed, interval, func(look context.Context) error { return e.discover(look, ctx, s.streams) })
}
