package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/observe/rejected"
	"evsnow/engine/internal/sink"
)

// sampledRejections is how many of the newest rejected rows one check fetches. All of them are counted.
const sampledRejections = 50

// A rejectionTracker remembers what has been seen of one mapping's error table.
type rejectionTracker struct {
	mapping *flow.Mapping
	// since is when the mapping started, and newest the time of the last row that was reported.
	since, newest time.Time
	total         int64
}

// CheckRejected reads the rows that the mapping's table has rejected since it started, which wakes a warehouse.
// They, or the reason that they cannot be read, appear among the mapping's problems.
func (e *Engine) CheckRejected(ctx context.Context, mapping string) error {
	s := e.slotNamed(mapping)
	if s == nil {
		return errNoMapping(mapping)
	}
	log := s.rejectionLog()
	if log == nil {
		return fmt.Errorf("%s streams into no table of its own, so it has no rejected rows to read", mapping)
	}
	s.readingRejected.Lock()
	defer s.readingRejected.Unlock()
	e.mu.Lock()
	tracker := s.rejections
	e.mu.Unlock()

	err := tracker.update(ctx, log)
	if err == nil && !s.config.CountsRejected {
		err = s.countNewRejections(ctx, log, rejected.Of(s.scope.Config, s.route()).LastCount())
	}
	if cause, ok := errors.AsType[*flow.Error](err); ok && ctx.Err() == nil {
		unread := &flow.Error{What: "rejected rows cannot be read: " + cause.What, Next: cause.Next, Err: cause.Err}
		tracker.mapping.Report(flow.StageRejected, unread, 1)
	}
	return err
}

// rejectionLog is nil for a mapping whose target keeps no rejected rows, and for one that only finds streams.
func (s *slot) rejectionLog() sink.RejectionLog {
	if s.streams != nil {
		return nil
	}
	log, _ := s.scope.Sink(s.route()).(sink.RejectionLog)
	return log
}

// update reports the rows that are new since it was last called.
func (t *rejectionTracker) update(ctx context.Context, log sink.RejectionLog) error {
	total, err := log.CountRejections(ctx, t.since)
	var rows []sink.Rejection
	if err == nil && total > t.total {
		rows, err = log.Rejections(ctx, t.since, "", sampledRejections)
	}
	if err != nil {
		return err
	}
	rows = slices.DeleteFunc(rows, func(r sink.Rejection) bool { return !r.At.After(t.newest) })
	for i, r := range slices.Backward(rows) {
		count := int64(1)
		switch {
		case t.mapping.CountsRejected:
			// The channel has counted it.
			count = 0
		case i == 0:
			// The rows that are not in the sample are counted under the newest cause.
			count = max(total-t.total-int64(len(rows)-1), 1)
		}
		t.mapping.Report(flow.StageRejected, &flow.Error{
			What: r.SafeReason, Payload: []byte(r.Row),
			Next: "The other rows were loaded. These are in ERROR_TABLE(" + t.mapping.TargetName + "); evsnow rejected lists and resends them",
			Err:  errors.New("column " + r.Column + ": " + r.Reason),
		}, count)
		t.newest = r.At
	}
	t.total = total
	if !t.mapping.CountsRejected {
		t.mapping.SetRejected(total)
	}
	return nil
}

// pollRejected checks the error table only while rows are delivered, so that the warehouse can sleep.
// It checks once more after the last row, since a rejected row appears there late.
func (e *Engine) pollRejected(ctx context.Context, s *slot, interval time.Duration) {
	ticks := time.NewTicker(interval)
	defer ticks.Stop()
	var durable, before int64
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks.C:
		}
		now := e.mappingOf(s).Status().Durable
		if now != durable || durable != before {
			_ = e.CheckRejected(ctx, s.config.Name) // It reports its own trouble.
		}
		before, durable = durable, now
	}
}
