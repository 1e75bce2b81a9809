// Package engine runs a configuration's mappings, and shows where their events are.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"evsnow/config"
	"evsnow/engine/internal/flow"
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
}

// An Engine runs once. Its other methods may be called at any time, from any goroutine.
type Engine struct {
	options  Options
	services *wire.Services
	started  time.Time
	slots    []*slot

	mu       sync.Mutex
	failures []*slot // in the order in which they first failed
}

// A slot is the place of one route, which a restart fills with a new mapping.
type slot struct {
	config   config.Route
	route    flow.Route
	restarts chan struct{}
	// looking is held while the error table is read.
	looking sync.Mutex

	// Under the engine's lock.
	lookout *lookout
	err     error
}

// fill needs the engine's lock, once it runs.
func (s *slot) fill() {
	s.lookout, s.err = &lookout{mapping: flow.New(s.route), since: time.Now()}, nil
}

// Version is the release of evsnow, or "dev".
func Version() string { return wire.Version() }

// New does no I/O. The configuration must have loaded without an error.
func New(cfg *config.Config, options Options) *Engine {
	e := &Engine{options: options, services: &wire.Services{Config: cfg}, started: time.Now()}
	buffer := flow.NewBuffer(cfg.MaxBufferMB<<20, len(cfg.Routes))
	for _, r := range cfg.Routes {
		route := e.services.Route(r)
		route.Buffer, route.UntilCaughtUp = buffer.Share(), options.UntilCaughtUp
		route.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
		s := &slot{config: r, route: route, restarts: make(chan struct{}, 1)}
		s.fill()
		s.lookout.mapping.Pause(options.Paused)
		e.slots = append(e.slots, s)
	}
	return e
}

// Run moves events until ctx ends, and then drains: it stops reading, waits for
// what was read to become durable, and saves the checkpoints. It returns nil only
// if no mapping failed and that drain was complete.
func (e *Engine) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var running, polling sync.WaitGroup
	for _, s := range e.slots {
		running.Go(func() { e.run(ctx, s, stop) })
		if interval := e.services.Config.ErrorPoll.Duration(); interval > 0 {
			polling.Go(func() { e.pollRejected(ctx, s, interval) })
		}
	}
	if e.options.KeepGoing {
		<-ctx.Done()
	}
	running.Wait()
	stop()
	polling.Wait()
	return errors.Join(e.failure(), e.services.Close())
}

func (e *Engine) run(ctx context.Context, s *slot, stopAll func()) {
	for {
		err := e.current(s).Run(ctx, sync.OnceFunc(func() {
			e.mu.Lock()
			defer e.mu.Unlock()
			if e.failures = append(e.failures, s); !e.options.KeepGoing {
				stopAll()
			}
		}))
		e.mu.Lock()
		s.err = err
		e.mu.Unlock()
		if !e.options.KeepGoing {
			return
		}
		if err != nil {
			// Run will not return it for a long while, if ever.
			s.route.Log.Error(err.Error(), "mapping", s.route.Name)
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
		e.mu.Unlock()
	}
}

// failure has one line for each thing that must be mended: a wrong key fails every mapping, but is one mistake.
func (e *Engine) failure() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	var errs []error
	said := map[string]bool{}
	for _, s := range e.failures {
		cause, ok := errors.AsType[*flow.Error](s.err)
		if ok && !said[cmp.Or(cause.Next, cause.What)] {
			said[cmp.Or(cause.Next, cause.What)] = true
			errs = append(errs, fmt.Errorf("%s: %w", s.route.Name, s.err))
		}
	}
	return errors.Join(errs...)
}
