package flow

import (
	"cmp"
	"context"
	"sync"
	"time"
)

// maxWindow bounds the batches that wait behind a late one. At that limit, new rows collect for the next batch.
const maxWindow = 512

// sender is the part of a partition that sends batches, and tracks them until they are durable.
type sender struct {
	channel Channel

	// Calls run in goroutines of their own. Each ends by handing the loop a
	// function on replies, so that only the loop acts on a result.
	replies  chan func() error
	callsCtx context.Context
	endCalls context.CancelFunc
	calls    sync.WaitGroup
	inFlight int
	inPoll   bool
	// pollsAdvised counts the failed polls that the adviser was asked about. Only the running poll uses it.
	pollsAdvised int

	sending, polling   *retrier
	nextSend, nextPoll time.Time
	reopens            int
	evictions          []time.Time
	// rejected is the channel's count of rejected rows when last seen.
	rejected int64

	watchdog
}

func (p *partition) startCalls() {
	p.replies = make(chan func() error)
	p.callsCtx, p.endCalls = context.WithCancel(p.working)
}

// abandonCalls ends the calls under way. None of their results is ever seen.
func (p *partition) abandonCalls() {
	p.endCalls()
	p.calls.Wait()
	p.inFlight, p.inPoll = 0, false
	p.forgetPrerequisite()
	p.sending.reset()
	p.polling.reset()
	p.forgetFailedFile()
}

// call runs work in a new goroutine, and then handle in the loop.
func (p *partition) call(work func(context.Context) error, handle func(error) error) {
	ctx, replies := p.callsCtx, p.replies
	p.calls.Go(func() {
		err := guard(func() error { return work(ctx) })
		if ctx.Err() != nil {
			return
		}
		select {
		case replies <- func() error { return handle(err) }:
		case <-ctx.Done():
		}
	})
}

// send starts one request if it may, and reports whether it did. A
// batch is sealed only at that moment, so it takes all the rows that wait.
func (p *partition) send(now time.Time) bool {
	if p.inFlight >= p.limits.InFlight || !p.maySend() || p.failedFile != nil {
		return false
	}
	b := p.window.first(Queued)
	if b == nil && (len(p.window.batches) >= p.maxPending() || !p.ready(now) || p.channelIsStale()) {
		return false
	}
	if !p.due(now, p.nextSend) {
		return false
	}
	if b == nil {
		b = p.seal(now)
	}

	pause := p.limits.Interval
	if rate := p.limits.BytesPerSecond; rate > 0 {
		pause = max(pause, time.Duration(b.rawBytes)*time.Second/time.Duration(rate))
	}
	// Read the clock again: packing has taken time, and the sink's limits count from the request.
	b.state, b.sent = Sending, time.Now()
	if pause > 0 {
		p.nextSend = b.sent.Add(pause)
	}
	p.sent = max(p.sent, b.Last)
	p.inFlight++

	channel, request := p.channel, b.Batch
	b.Attempt++
	var receipt Receipt
	p.call(func(ctx context.Context) (err error) {
		done := p.supervise(ctx, StageAppend, request.span)
		receipt, err = channel.Send(ctx, request)
		done()
		return p.mapping.askAdviser(ctx, StageAppend, p.id, &b.advised, err)
	}, func(err error) error {
		p.inFlight--
		if err != nil {
			return p.sendFailed(b, explain(err))
		}
		p.sending.reset()
		p.sizes.taken(b)
		b.state, b.file = Accepted, receipt.File
		if receipt.Durable {
			p.finish(b)
			p.advance()
		}
		return nil
	})
	return true
}

func (p *partition) sendFailed(b *batch, e *Error) error {
	b.state = Queued
	if e.Reaction == Shrink && !p.sizes.refused(b, time.Now()) {
		e = e.as(Retry)
		e.Next = "It is sent again. If this lasts, check any proxy's limit on the size of a request"
	}
	switch e.Reaction {
	case Retry:
		p.nextSend = time.Now().Add(p.sending.failed(e))
		p.delayed(p.nextSend)
	case Reopen:
		return p.reopen(StageAppend, e)
	case Shrink:
		p.mapping.problems.report(StageAppend, p.id, e, 1)
		return errRewind
	default:
		// Earlier batches may yet become durable, so this starts a drain.
		b.state = Refused
		p.traceBatch(b, e)
		p.end(at(StageAppend, e))
		p.enter(refused)
	}
	return nil
}

// poll asks for the channel's progress while any batch is accepted but not durable.
func (p *partition) poll(now time.Time) {
	asked := p.window.first(Accepted)
	if p.inPoll || asked == nil || p.failedFile != nil || !p.due(now, p.nextPoll) {
		return
	}
	p.inPoll = true
	channel, request := p.channel, asked.Batch
	var progress Progress
	p.call(func(ctx context.Context) (err error) {
		done := p.supervise(ctx, StageStatus, request.span)
		progress, err = channel.Progress(ctx)
		done()
		if len(progress.Failed) > 0 || (err != nil && explain(err).Reaction == Fail) {
			// If the partition has a new owner, that one may have removed the files. They have not failed then.
			err = cmp.Or(p.stillOurs(ctx), err)
		}
		if err == nil {
			p.pollsAdvised = 0
		}
		return p.mapping.askAdviser(ctx, StageStatus, p.id, &p.pollsAdvised, err)
	}, func(err error) error {
		p.inPoll = false
		if err != nil {
			return p.pollFailed(explain(err))
		}
		p.polling.reset()
		if !p.takeProgress(progress) {
			return nil
		}
		switch {
		case progress.Queued:
			p.delayed(time.Now())
		case asked.state == Accepted && !p.sending.active():
			return p.stillPending(asked, time.Since(now))
		}
		return nil
	})
}

func (p *partition) pollFailed(e *Error) error {
	switch e.Reaction {
	case Retry:
		p.nextPoll = time.Now().Add(p.polling.failed(e))
		p.delayed(p.nextPoll)
		return nil
	case Reopen:
		return p.reopen(StageStatus, e)
	}
	return at(StageStatus, e)
}

// progressed finishes the batches in the given state that the channel's token covers.
// Except in a reopen, that state is Accepted. A batch whose reply was lost must be sent again
// even if the token covers it, since the channel cannot continue without that reply.
func (p *partition) progressed(progress Progress, state AckState) error {
	defer p.advance()
	p.countRejected(progress)
	for _, b := range p.window.batches {
		if b.state != state || b.Last > progress.Through {
			continue
		}
		if progress.Failed[b.Last] != nil {
			if err := p.deadLetterBatch(b, progress); err != nil {
				return err
			}
		}
		p.finish(b)
	}
	return nil
}

func (p *partition) countRejected(progress Progress) {
	if more := progress.Rejected - p.rejected; more > 0 {
		p.mapping.counters.rejected.Add(more)
		p.mapping.problems.report(StageRejected, p.id, &Error{
			What: progress.Reason,
			Next: "The other rows were loaded. If the table has error logging, evsnow rejected lists and resends these",
		}, more)
	}
	p.rejected = progress.Rejected
}

// finish marks b durable and frees its bytes. The position moves in advance.
func (p *partition) finish(b *batch) {
	p.mapping.Buffer.Release(len(b.Body))
	p.mapping.counters.latency.Store(int64(max(time.Since(b.enqueued), 0)))
	p.mapping.counters.ackTime.Store(int64(time.Since(b.sealed)))
	b.state, b.Body = Acked, nil
	p.traceBatch(b, nil)
	if b == p.window.oldest() {
		p.reopens = 0
		p.moved(time.Now())
	}
}
