package flow

import (
	"context"
	"fmt"
	"time"
)

const (
	// maxPatience bounds how long a silent link is trusted after repeated stalls.
	maxPatience = 2 * time.Minute
	// settleTime is how long a new link must go without an error to count as
	// recovered. On a quiet partition there is no other sign.
	settleTime = time.Second
)

// An arrival is some records or, without any, a jump over records that have expired.
type arrival struct {
	records Records
	skipTo  Position
}

// A follower reads a partition through outages, stalls and expiry, one read ahead of the loop.
type follower struct {
	p        *partition
	outage   *outage
	arrivals chan arrival
	// at is the last position handed to the loop.
	at       Checkpoint
	patience time.Duration
}

// startReading reads from the durable position until stop is called or the drain begins.
func (p *partition) startReading() (arrivals <-chan arrival, stop func()) {
	f := &follower{
		p: p, outage: p.outage(StageReceive), arrivals: make(chan arrival),
		at: p.checkpoint(p.window.position), patience: p.mapping.StallAfter,
	}
	ctx, cancel := context.WithCancel(p.stopping)
	done := make(chan struct{})
	go func() {
		defer close(done)
		err := guard(func() error { return persist(ctx, f.outage, f.follow) })
		if ctx.Err() == nil {
			p.end(at(StageReceive, err))
		}
	}()
	return f.arrivals, func() { cancel(); <-done }
}

// follow reads from one link until it fails.
func (f *follower) follow(ctx context.Context) error {
	if err := f.recheck(ctx); err != nil {
		return err
	}
	reader, err := f.p.mapping.Source.Open(ctx, f.p.id, f.at.Sequence)
	if err != nil {
		return err
	}
	defer reader.Close()
	settle := time.AfterFunc(settleTime, func() { f.p.waits.clear(StageReceive) })
	defer settle.Stop()

	for {
		records, err := f.read(ctx, reader)
		if err != nil {
			return err
		}
		if err := f.countGaps(ctx, records); err != nil {
			release(records)
			return err
		}
		last, _ := records.At(records.Len() - 1)
		if err := f.hand(ctx, arrival{records: records}, last); err != nil {
			release(records)
			return err
		}
	}
}

// recheck looks at what has become of the partition while there was no link to it.
func (f *follower) recheck(ctx context.Context) error {
	m := f.p.mapping
	// Attaching takes the partition from its reader, who may be the rightful owner by now.
	if err := f.p.stillOurs(ctx); err != nil {
		return err
	}
	extent, err := f.p.extent(ctx)
	if err != nil {
		return err
	}
	if err := m.Verify(extent, f.at); err != nil {
		return err
	}
	if extent.Oldest <= f.at.Sequence+1 {
		return nil
	}
	to, err := m.locate(ctx, f.outage, extent, Position{Sequence: extent.Oldest - 1})
	if err != nil {
		return err
	}
	f.expired(f.at.Sequence, extent.Oldest)
	return f.hand(ctx, arrival{skipTo: to}, to)
}

// read waits for records. A link that stays silent although events were known to wait has stalled.
func (f *follower) read(ctx context.Context, reader Reader) (Records, error) {
	for {
		behind := f.p.head.Load() > f.at.Sequence
		readCtx, cancel := context.WithTimeout(ctx, f.patience)
		records, err := reader.Read(readCtx)
		silent := readCtx.Err() != nil && ctx.Err() == nil
		cancel()
		switch {
		case err == nil:
			return records, nil
		case !silent:
			return nil, err
		case behind:
			f.patience = min(2*f.patience, maxPatience)
			f.p.waits.set(StageEvents, Stalled)
			return nil, &Error{
				Reaction: Retry,
				What:     "events are waiting in the source, but none arrives",
				Next:     "The partition is read over a new connection",
			}
		}
		f.outage.over()
	}
}

// countGaps reports records that expired under a live link, which then skips them in silence.
// A gap that retention has not reached is only how the source numbers its records.
func (f *follower) countGaps(ctx context.Context, records Records) error {
	var extent *Extent
	previous := f.at.Sequence
	for i := range records.Len() {
		position, _ := records.At(i)
		if position.Sequence > previous+1 {
			if extent == nil {
				fresh, err := f.p.extent(ctx)
				if err != nil {
					return err
				}
				extent = &fresh
			}
			if position.Sequence <= extent.Oldest {
				f.expired(previous, position.Sequence)
			}
		}
		previous = position.Sequence
	}
	return nil
}

func (f *follower) expired(after, before int64) {
	lost := before - after - 1
	f.p.mapping.counters.expired.Add(lost)
	f.p.mapping.problems.report(StageRetention, f.p.id, &Error{
		What: "events expired in the source before they were read",
		Next: "Reading goes on from the oldest. A longer retention would cover such a pause",
		Err:  fmt.Errorf("%d events lost, sequence numbers %d to %d", lost, after+1, before-1),
	}, lost)
}

func (f *follower) hand(ctx context.Context, a arrival, last Position) error {
	f.outage.over()
	f.p.waits.clear(StageEvents)
	f.patience = f.p.mapping.StallAfter
	select {
	case f.arrivals <- a:
		f.at.Position = last
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
