package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// A partition moves one source partition's records to its channel. One
// goroutine, in run, owns the position and every field that is not marked
// otherwise. Reads and requests happen elsewhere, and only report back to it.
type partition struct {
	id      string
	mapping *Mapping
	limits  Limits

	// stopping ends reading and starts the drain; working ends when the drain's time is up, or it is abandoned.
	stopping context.Context
	stop     context.CancelCauseFunc
	working  context.Context
	abandon  context.CancelFunc
	// regained says that it was handed over and has come back. It is under the mapping's lock.
	regained bool

	// Safe for any goroutine.
	waits waits
	head  atomic.Int64
	done  atomic.Bool
	// nudges makes the loop look again at whether it is paused.
	nudges chan struct{}

	// Under mu.
	mu         sync.Mutex
	shown      PartitionStatus
	recent     [recentEvents]recentEvent
	remembered int

	window window
	// received is the last record gathered, and sent the last one in a request.
	received Position
	sent     int64

	resumer
	gatherer
	deliverer

	// alarm is the earliest time at which the current pass wants to run again.
	alarm time.Time
}

func newPartition(ctx context.Context, m *Mapping, id string) *partition {
	p := &partition{id: id, mapping: m, limits: m.Sink.Limits(), sent: Nowhere, nudges: make(chan struct{}, 1)}
	p.stopping, p.stop = context.WithCancelCause(ctx)
	p.working, p.abandon = afterGrace(p.stopping, m.CloseTimeout)
	p.window.position.Sequence = Nowhere
	p.received.Sequence = Nowhere
	p.head.Store(Nowhere)
	p.maxPacked = p.limits.RequestBytes
	p.maxRaw = cmp.Or(p.limits.BatchBytes, p.limits.RequestBytes-packingSlack)
	p.burying, p.sending, p.polling = p.outage(StageDeadLetter), p.outage(StageAppend), p.outage(StageStatus)
	p.waits.set(StageOpen, Starting)
	p.publish()
	return p
}

func (p *partition) outage(stage Stage) *outage {
	return &outage{mapping: p.mapping, waits: &p.waits, stage: stage, partition: p.id}
}

// run returns once the partition has drained, failed or been handed over.
func (p *partition) run() error {
	defer p.abandon()
	for {
		if err := p.resume(p.stopping); err != nil {
			return at(StageOpen, err)
		}
		if err := p.pump(); !errors.Is(err, errRewind) {
			return err
		}
		if p.draining() {
			return p.unfinished()
		}
	}
}

// pump is the loop: each pass does all that can be done, then waits for news.
func (p *partition) pump() error {
	arrivals, stopReading := p.startReading()
	defer stopReading()
	p.startCalls()
	defer p.dropAll()

	stopping := p.stopping.Done()
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for {
		bufferChanged := p.mapping.Buffer.change()
		now := time.Now()
		p.alarm = now.Add(time.Hour)

		for p.gather(now); p.send(now); {
			p.gather(now)
		}
		if err := p.watch(now); err != nil {
			return err
		}
		p.poll(now)
		p.publish()
		if p.draining() && p.settled() {
			return nil
		}

		more := arrivals
		if !p.wantsRecords() {
			more = nil
		}
		if p.waiting.count == 0 && p.records == nil {
			bufferChanged = nil
		}
		timer.Reset(time.Until(p.alarm))
		select {
		case a := <-more:
			p.arrived(a)
		case handle := <-p.replies:
			if err := handle(); err != nil {
				return err
			}
		case <-bufferChanged:
		case <-p.nudges:
		case <-timer.C:
		case <-stopping:
			stopping = nil
		case <-p.working.Done():
			return p.unfinished()
		}
	}
}

// due reports whether t has come. If not, the loop will run again when it does.
func (p *partition) due(now, t time.Time) bool {
	if !now.Before(t) {
		return true
	}
	if t.Before(p.alarm) {
		p.alarm = t
	}
	return false
}

func (p *partition) draining() bool { return p.stopping.Err() != nil }

// handedOver reports whether another process owns the partition. It reads on
// from the checkpoint, so anything more that this one sent would be a duplicate.
func (p *partition) handedOver() bool { return errors.Is(context.Cause(p.stopping), ErrNotOwner) }

// settled reports whether a drain has nothing left to wait for.
func (p *partition) settled() bool {
	if p.inFlight > 0 || p.window.first(Accepted) != nil {
		return false
	}
	return p.refused || p.handedOver() || (p.window.oldest() == nil && p.waiting.count == 0)
}

// unfinished is the result of a drain that left records behind.
func (p *partition) unfinished() error {
	if p.handedOver() {
		return nil
	}
	return at(StageDrain, &Error{
		What: fmt.Sprintf("some events were not durable %s after the stop", p.mapping.CloseTimeout),
		Next: "They stay in the source, and the next run sends them. close_timeout_seconds sets this wait",
		Err:  fmt.Errorf("partition %s is durable through %d of %d", p.id, p.window.position.Sequence, p.received.Sequence),
	})
}

// advance moves the position as far as it may go, and offers it for the next checkpoint.
func (p *partition) advance() {
	p.window.advance()
	p.mapping.committer.note(p.checkpoint(p.window.position))
}

// dropAll forgets every record that is not durable. The source still has them.
func (p *partition) dropAll() {
	p.abandonCalls()
	held := p.waiting.held()
	for _, b := range p.window.batches {
		held += len(b.Body)
	}
	p.mapping.Buffer.Release(held)
	p.waiting.reset()
	p.window.batches = nil
	release(p.records)
	p.records, p.row, p.brimming = nil, nil, false
	p.burying.over()
	p.waits.reset()
	p.publish()
}

// afterGrace returns a context that ends a grace period after ctx does.
func afterGrace(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() {
		sleep(later, grace)
		cancel()
	})
	return later, func() { forget(); cancel() }
}
