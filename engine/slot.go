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

// fill puts a new mapping in the slot. Once the engine runs, the caller must hold its lock.
func (s *slot) fill() {
	s.mapping = flow.New(s.config)
	s.err, s.filled = nil, time.Now()
	s.rejections = &rejectionTracker{mapping: s.mapping, since: s.filled}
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

func (e *Engine) slot(name string) *slot {
	all := e.all()
	if i := slices.IndexFunc(all, func(s *slot) bool { return s.config.Name == name }); i >= 0 {
		return all[i]
	}
	return nil
}

func (e *Engine) current(s *slot) *flow.Mapping {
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
