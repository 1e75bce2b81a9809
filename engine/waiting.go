package engine

import (
	"context"
	"time"

	"evsnow/engine/internal/observe/rejected"
	"evsnow/engine/internal/sink"
	"evsnow/engine/internal/wire"
)

const (
	waitingInterval = 2 * time.Second
	// waitingTimeout bounds the last look at the end of a run, since a disk may hang.
	waitingTimeout = time.Second
)

// waiting counts a mapping's dead letters and rejected rows that have yet to land, as read from the state folder.
type waiting struct {
	// letters is -1 if they cannot be counted.
	letters  int64
	rejected rejected.Count
	// canReject says that the target keeps rows that it does not load.
	canReject bool
}

// watchWaiting keeps each slot's waiting up to date, so that a snapshot need not wait for a disk. stop looks a last time.
func (e *Engine) watchWaiting(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		for {
			isLast, began := ctx.Err() != nil, time.Now()
			e.readWaiting()
			if isLast {
				return
			}
			select {
			// A folder with very many letters is slow to list, and must not take much of the CPU.
			case <-time.After(max(waitingInterval, 100*time.Since(began))):
			case <-ctx.Done():
			}
		}
	}()
	return func() {
		cancel()
		select {
		case <-done:
		case <-time.After(waitingTimeout):
		}
	}
}

func (e *Engine) readWaiting() {
	var ids []string
	var err error
	for _, s := range e.allSlots() {
		r, cfg := s.route(), s.scope.Config
		// A mapping's streams come after it, and share its folder.
		if s.memberOf == nil {
			ids, err = wire.DeadLetters(cfg, r).IDs()
		}
		now := &waiting{letters: -1}
		if err == nil {
			now.letters = wire.CountLetters(r, ids)
		}
		if last := s.waiting.Load(); last != nil {
			now.canReject = last.canReject
		} else {
			now.canReject = s.rejectionLog() != nil
		}
		if now.canReject {
			now.rejected = rejected.Of(cfg, r).LastCount()
		}
		s.waiting.Store(now)
	}
}

// newRejections counts the rows in ERROR_TABLE that are newer than one [rejected.Count].
type newRejections struct {
	after time.Time
	count int64
}

// countNewRejections is for a target whose channels do not count what they reject.
func (s *slot) countNewRejections(ctx context.Context, log sink.RejectionLog, last rejected.Count) error {
	since := last.Next
	if since.IsZero() {
		since = time.Unix(0, 0)
	}
	count, err := log.CountRejections(ctx, since)
	if err == nil {
		s.newRejections.Store(&newRejections{last.Time, count})
	}
	return err
}

// addWaiting adds to the last count of rejected rows those that have come since.
func (s *slot) addWaiting(m *Mapping, started time.Time) {
	m.WaitingLetters, m.WaitingRejected = -1, -1
	w := s.waiting.Load()
	if w == nil {
		return
	}
	m.WaitingLetters = w.letters
	last, later := w.rejected, s.newRejections.Load()
	switch {
	case !w.canReject:
		m.WaitingRejected = 0
	case s.config.CountsRejected:
		m.WaitingRejected = rejectedByChannels(m.Partitions, last)
	case later != nil && later.after.Equal(last.Time):
		m.WaitingRejected = last.Waiting + later.count
	case last.Waiting > 0 || last.Time.After(started):
		m.WaitingRejected = last.Waiting
	}
}

// rejectedByChannels is -1 until a channel is open.
func rejectedByChannels(partitions []Partition, last rejected.Count) int64 {
	count, isKnown := last.Waiting, false
	for _, p := range partitions {
		isKnown = isKnown || p.Channel != ""
		count += last.Since(p.ID, p.Rejected)
	}
	if !isKnown {
		return -1
	}
	return count
}
