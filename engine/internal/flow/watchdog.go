package flow

import (
	"fmt"
	"time"
)

// watchdog is the part of a partition that notices when nothing happens.
type watchdog struct {
	// movedAt is when the oldest batch last had a reason to be where it is.
	movedAt time.Time
	stalled bool
	// stalls counts the reopens since then. Each doubles the wait for the next,
	// because a reopen throws away a commit that was merely slow.
	stalls int
	// excused is the total time lost to outages, counted up to excusedUntil.
	excused      time.Duration
	excusedUntil time.Time
	timedOut     bool
}

// excuse takes a stretch of outage off every batch's clock.
func (w *watchdog) excuse(from, to time.Time) {
	if from = later(from, w.excusedUntil); to.After(from) {
		w.excused += to.Sub(from)
		w.excusedUntil = to
	}
	w.movedAt = later(w.movedAt, to)
}

// moved records that the oldest batch has become durable.
func (p *partition) moved() {
	p.movedAt, p.stalled, p.stalls = time.Now(), false, 0
	p.waits.clear(StageCommit)
}

// watch acts on batches that are late.
func (p *partition) watch(now time.Time) error {
	m := p.mapping
	retained := p.retain(now)
	oldest := p.window.oldest()
	switch {
	case retained && p.stalled:
		p.waits.set(StageAck, Stalled)
	case retained:
		p.waits.set(StageAck, Waiting)
	default:
		p.waits.clear(StageAck)
	}
	if oldest == nil || oldest.state == Refused {
		return nil
	}

	if !p.timedOut && p.due(now, oldest.sealed.Add(m.IngestionTimeout+p.excused-oldest.excused)) {
		// The drain that follows goes on waiting: a late acknowledgement still saves its checkpoint.
		p.timedOut = true
		m.fail(p.id, at(StageCommit, &Error{
			What: fmt.Sprintf("a batch was not durable after %s", m.IngestionTimeout),
			Next: "Check that the pipe and its table are healthy, then start again; nothing is lost. ingestion_timeout_seconds sets this wait",
			Err:  fmt.Errorf("partition %s, sequence numbers %d to %d", p.id, oldest.First, oldest.Last),
		}))
	}

	if !p.stalled && p.due(now, p.movedAt.Add(m.StallAfter)) {
		p.stalled = true
		if retained {
			p.waits.set(StageAck, Stalled)
		} else {
			p.waits.set(StageCommit, Stalled)
		}
	}
	patience := 2 * m.StallAfter << p.stalls
	if oldest.state == Accepted && p.due(now, later(p.movedAt, oldest.sent).Add(patience)) {
		p.stalls++
		p.alarm = now
		return p.reopen(StageOpen, &Error{
			Reaction: Reopen,
			What:     "appends are accepted but do not commit",
			Next:     "The channel is reopened and they are sent again. If this goes on, check the pipe and its table",
		})
	}
	return nil
}

// retain marks the requests that have outlasted one wait for their
// acknowledgement, and reports whether there are any. They are left running:
// cancelling one and sending it again would store its rows twice.
func (p *partition) retain(now time.Time) (found bool) {
	timeout := p.mapping.AckTimeout
	if timeout == 0 {
		return false
	}
	for _, b := range p.window.batches {
		if b.state == Sending && p.due(now, b.sent.Add(timeout)) {
			b.state = Retained
			p.mapping.problems.report(StageAppend, p.id, &Error{
				What: fmt.Sprintf("no acknowledgement in %s; still waiting, not sent again", timeout),
				Next: "The checkpoint is held until it comes",
				Err:  fmt.Errorf("append %s, sequence numbers %d to %d", b.ID, b.First, b.Last),
			}, 1)
		}
		found = found || b.state == Retained
	}
	return found
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
