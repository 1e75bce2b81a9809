package flow

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// A partition moves one source partition's events to its channel. One
// goroutine, in run, owns the position and every field that is not marked
// otherwise. Reads and requests happen elsewhere, and only report back to it.
type partition struct {
	id      string
	mapping *Mapping
	limits  Limits

	// stopping ends with the active phase. working ends when the drain's time is up, or it is abandoned.
	stopping context.Context
	stop     context.CancelFunc
	working  context.Context
	abandon  context.CancelFunc

	// Safe for any goroutine.
	lifecycle
	waits waits
	// head and oldest are the ends of what the source has.
	head, oldest atomic.Int64
	wakeups      chan struct{}

	// Under mu.
	mu         sync.Mutex
	shown      PartitionStatus
	recent     [recentEvents]recentSlot
	remembered int

	window window
	// received is the last event taken from a read, and sent the last one in a request.
	received Position
	sent     int64
	// dropped are the batches that a rewind has thrown away. The channel's token may still show them to be durable.
	dropped []*batch
	// expiredGaps have been counted, and may be found again after a rewind. They belong to the partitionReader.
	expiredGaps []gap
	oldLetters  oldLetters

	resumer
	batcher
	letterWriter
	sender

	// alarm is the earliest time at which the current pass wants to run again.
	alarm time.Time
}

func newPartition(ctx context.Context, m *Mapping, id string) *partition {
	p := &partition{id: id, mapping: m, limits: m.Sink.Limits(), sent: Nowhere, wakeups: make(chan struct{}, 1)}
	p.stopping, p.stop = context.WithCancel(context.WithoutCancel(ctx))
	p.working, p.abandon = afterGrace(p.stopping, m.CloseTimeout)
	p.window.position.Sequence = Nowhere
	p.received.Sequence = Nowhere
	p.head.Store(Nowhere)
	p.counted = Nowhere
	p.sizes = sizesOf(p.limits)
	p.written = map[int64]writtenLetter{}
	p.writing = p.newRetrier(StageDeadLetter)
	p.writingFile = p.newRetrier(StageDeadLetter)
	p.sending = p.newRetrier(StageAppend)
	p.polling = p.newRetrier(StageStatus)
	p.waits.set(StageOpen, Starting)
	p.publish()
	return p
}

func (p *partition) newRetrier(stage Stage) *retrier {
	return &retrier{mapping: p.mapping, waits: &p.waits, stage: stage, partition: p.id}
}

// run returns once the partition has drained, failed or been handed over.
func (p *partition) run() (err error) {
	defer p.abandon()
	if p.transform, err = p.mapping.transformOf(p.id); err != nil {
		return at(StageConvert, err)
	}
	for {
		if err := p.resume(p.stopping); err != nil {
			return at(StageOpen, err)
		}
		p.countDropped()
		if err := p.pump(); !errors.Is(err, errRewind) {
			return err
		}
		if p.draining() {
			return p.unfinished()
		}
	}
}

// pump is the loop: each pass does all that can be done, then waits for something to change.
func (p *partition) pump() error {
	reads, stopReading := p.startReading()
	defer stopReading()
	p.checkLetterLimit()
	p.startCalls()
	defer p.dropAll()

	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for {
		bufferChanged := p.mapping.Buffer.change()
		now := time.Now()
		p.alarm = now.Add(time.Hour)

		p.retryFailedFile(now)
		for p.fillBatch(now); p.send(now); {
			p.fillBatch(now)
		}
		if p.mustRenewChannel(now) {
			if err := p.renewChannel(now); err != nil {
				return err
			}
			continue
		}
		p.watch(now)
		p.poll(now)
		p.publish()
		if p.draining() && p.settled() {
			return nil
		}

		if !p.alarm.After(now) {
			// Another slow turn of making rows is due, and select might choose it over a reply each time.
			if err := p.handleReplies(); err != nil {
				return err
			}
		}

		more := reads
		if !p.wantsEvents() {
			more = nil
		}
		if p.waiting.count == 0 && p.events == nil {
			bufferChanged = nil
		}
		timer.Reset(time.Until(p.alarm))
		select {
		case read := <-more:
			p.readAgain = append(p.readAgain, read.oldLetters...)
			p.takeRead(read)
		case handle := <-p.replies:
			if err := handle(); err != nil {
				return err
			}
		case <-bufferChanged:
		case <-p.wakeups:
		case <-timer.C:
		case <-p.working.Done():
			return p.unfinished()
		}
	}
}

// handleReplies deals with those that have arrived, and waits for no more.
func (p *partition) handleReplies() error {
	for {
		select {
		case handle := <-p.replies:
			if err := handle(); err != nil {
				return err
			}
		default:
			return nil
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

// settled reports whether a drain has nothing left to wait for.
func (p *partition) settled() bool {
	if p.failedFile != nil {
		// The source still has its events, and the next run sends them.
		return p.inFlight == 0 && !p.mustPassFailedFile(*p.failedFile)
	}
	if p.inFlight > 0 || p.window.first(Accepted) != nil {
		return false
	}
	return !p.maySend() || (p.window.oldest() == nil && p.waiting.count == 0 && (p.events == nil || p.next >= p.lettersEnd))
}

// unfinished is the result of a drain that left events behind.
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
	p.mapping.counters.durable.Add(int64(p.window.advance()))
	p.removeOldLetters()
	p.mapping.committer.note(p.checkpoint(p.window.position))
}

// countDropped counts the dropped batches that the position has passed on resuming.
func (p *partition) countDropped() {
	for _, b := range p.dropped {
		if b.Last <= p.window.position.Sequence {
			p.mapping.counters.durable.Add(int64(b.events))
		}
	}
	p.dropped = nil
}

// dropAll forgets every event that is not durable. The source still has them.
func (p *partition) dropAll() {
	p.abandonCalls()
	held := p.waiting.held()
	for _, b := range p.window.batches {
		held += len(b.Body)
		b.Body = nil
	}
	p.mapping.Buffer.Release(held)
	p.waiting.reset()
	p.dropped, p.window.batches = p.window.batches, nil
	release(p.events)
	p.events, p.row, p.readAgain = nil, nil, nil
	p.batchFull, p.bufferFull = false, false
	p.writing.reset()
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
