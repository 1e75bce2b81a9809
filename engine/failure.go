package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"evsnow/engine/internal/flow"
)

// startGrace is how long a mapping that fails at its start waits for the others to start or fail.
const startGrace = 5 * time.Second

// canRestart reports whether the run may go on after a slot has failed, so that the slot can be restarted.
func (e *Engine) canRestart(s *slot) bool {
	return e.options.KeepGoing || s.scope.startedByReload || (s.memberOf != nil && !e.options.UntilCaughtUp)
}

// endsRun reports whether a slot's failure ends the whole run. The caller holds the lock.
func (e *Engine) endsRun(s *slot) bool {
	switch {
	case e.options.KeepGoing || s.retired || s.scope.isRemoved:
		return false
	case s.scope.startedByReload && !e.hasDelivered(s.scope):
		// A mistake in a reload must not stop the other mappings.
		return false
	}
	return s.memberOf == nil || s.memberOf.allFailed(e.failures)
}

func (e *Engine) hasDelivered(in *scope) bool {
	return slices.ContainsFunc(e.slots, func(s *slot) bool { return s.scope == in && s.mapping.Status().Durable > 0 })
}

// stopAfterFailure ends the run because of a slot's failure. If that came at the start, it first waits
// for the other mappings to connect or fail, so that one run reports all that must be fixed.
func (e *Engine) stopAfterFailure(ctx context.Context, failed *slot) {
	defer e.stop()
	ctx, cancel := context.WithTimeout(ctx, startGrace)
	defer cancel()
	ticks := time.Tick(20 * time.Millisecond)
	for !e.mappingOf(failed).Connected.Load() && e.anyStarting() {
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
	reported := map[mistake]bool{}
	for _, s := range e.failures {
		cause, ok := errors.AsType[*flow.Error](s.err)
		if ok && !reported[mistake{cause.What, cause.Next}] {
			reported[mistake{cause.What, cause.Next}] = true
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
