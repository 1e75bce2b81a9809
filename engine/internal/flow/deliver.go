package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	// maxWindow bounds the batches behind one that is late. Rows gather meanwhile.
	maxWindow = 512
	// maxReopens bounds how often a channel is reopened with nothing becoming durable.
	maxReopens = 8
)

// deliverer is the half of a partition that sees batches through to durability.
type deliverer struct {
	channel Channel

	// Calls run in goroutines of their own. Each ends by handing the loop a
	// function on replies, so that only the loop acts on a result.
	replies  chan func() error
	callsCtx context.Context
	endCalls context.CancelFunc
	calls    sync.WaitGroup
	inFlight int
	inPoll   bool
	// pollsAdvised belongs to the poll under way.
	pollsAdvised int

	sending, polling   *outage
	nextSend, nextPoll time.Time
	// refused says that a batch has failed for good, so no later one may follow it.
	refused bool
	reopens int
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
	p.sending.over()
	p.polling.over()
}

// call runs work elsewhere, and then handle in the loop.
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

// send starts one request if one may leave, and reports whether it did. A
// batch is sealed only at that moment, so it takes all that has gathered.
func (p *partition) send(now time.Time) bool {
	if p.inFlight >= p.limits.InFlight || p.refused || p.handedOver() {
		return false
	}
	b := p.window.first(Queued)
	if b == nil && (len(p.window.batches) >= cmp.Or(p.limits.Pending, maxWindow) || !p.ready(now)) {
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
	// Not now: packing has taken time, and the sink counts from the request.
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
		receipt, err = channel.Send(ctx, request)
		return p.mapping.consult(ctx, StageAppend, p.id, &b.advised, err)
	}, func(err error) error {
		p.inFlight--
		if err != nil {
			return p.sendFailed(b, explain(err))
		}
		p.sending.over()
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
	switch e.Reaction {
	case Retry:
		p.nextSend = time.Now().Add(p.sending.failed(e))
		p.excuse(b.sent, p.nextSend)
	case Reopen:
		return p.reopen(StageAppend, e)
	case Shrink:
		p.mapping.problems.report(StageAppend, p.id, e, 1)
		if b.rows == 1 {
			p.maxPacked = min(p.maxPacked, b.packedBytes-1)
		} else {
			p.maxRaw = min(p.maxRaw, b.rawBytes/2)
		}
		return errRewind
	default:
		// Earlier batches may yet become durable, so this starts a drain.
		b.state, p.refused = Refused, true
		p.traceBatch(b, e)
		p.mapping.fail(p.id, at(StageAppend, e))
	}
	return nil
}

// poll asks for the channel's progress while any batch is accepted but not durable.
func (p *partition) poll(now time.Time) {
	if p.inPoll || p.window.first(Accepted) == nil || !p.due(now, p.nextPoll) {
		return
	}
	p.inPoll = true
	channel := p.channel
	var progress Progress
	p.call(func(ctx context.Context) (err error) {
		if progress, err = channel.Progress(ctx); len(progress.Failed) > 0 || (err != nil && explain(err).Reaction == Fail) {
			// A writer that has been overtaken finds its files gone, which is no fault of theirs.
			err = cmp.Or(p.stillOurs(ctx), err)
		}
		if err == nil {
			p.pollsAdvised = 0
		}
		return p.mapping.consult(ctx, StageStatus, p.id, &p.pollsAdvised, err)
	}, func(err error) error {
		p.inPoll = false
		if progress.Queued {
			p.excuse(now, time.Now())
		}
		if err == nil {
			err = p.progressed(progress, Accepted)
		}
		if err == nil {
			p.polling.over()
			return nil
		}
		switch e := explain(err); e.Reaction {
		case Retry:
			p.nextPoll = time.Now().Add(p.polling.failed(e))
			p.excuse(now, p.nextPoll)
			return nil
		case Reopen:
			return p.reopen(StageStatus, e)
		default:
			return at(StageStatus, e)
		}
	})
}

// progressed finishes the batches in the given state that the channel's token covers.
// Outside a reopen that is only accepted ones: a batch whose reply was lost must
// be sent again even so, since the channel cannot go on without that reply.
func (p *partition) progressed(progress Progress, state AckState) error {
	defer p.advance()
	p.countRejected(progress)
	for _, b := range p.window.batches {
		if b.state != state || b.Last > progress.Through {
			continue
		}
		if reason := progress.Failed[b.Last]; reason != nil {
			if err := p.buryBatch(b, reason); err != nil {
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
			Next: "The other rows were loaded. If the table has error logging, its ERROR_TABLE holds these",
		}, more)
	}
	p.rejected = progress.Rejected
}

// finish marks b durable and frees its bytes. The position moves in advance.
func (p *partition) finish(b *batch) {
	p.mapping.Buffer.Release(len(b.Body))
	p.mapping.counters.durable.Add(int64(b.rows))
	p.mapping.counters.latency.Store(int64(max(time.Since(b.enqueued), 0)))
	b.state, b.Body = Acked, nil
	p.traceBatch(b, nil)
	if b == p.window.oldest() {
		p.reopens = 0
		p.moved()
	}
}

// reopen recovers a channel. Its token alone decides where to go on from:
// what became of any request that was under way does not matter.
func (p *partition) reopen(stage Stage, cause *Error) error {
	p.abandonCalls()
	defer p.startCalls()
	for _, b := range p.window.batches {
		if b.state != Acked && b.state != Refused {
			b.state = Queued
		}
	}
	p.publish()

	began := time.Now()
	channel, progress, err := p.open(p.working, p.outage(stage), p.checkpoint(p.window.position), cause)
	if err != nil {
		if errors.Is(err, context.Canceled) {
			return p.unfinished()
		}
		return at(stage, err)
	}
	p.excuse(began, time.Now())
	p.channel = channel
	if p.progressed(progress, Queued) != nil || progress.Through > p.window.position.Sequence || progress.Channel != p.channelName {
		// A token inside a batch or past them all shows that another writer has been here. A new name must be saved first.
		return errRewind
	}
	return nil
}

// open opens a channel. If a failure is the cause, it backs off first.
func (p *partition) open(ctx context.Context, o *outage, at Checkpoint, cause error) (Channel, Progress, error) {
	var progress Progress
	attempt := func(ctx context.Context) (Channel, error) {
		// Opening fences the channel's writer, who may be the rightful owner by now.
		err := p.stillOurs(ctx)
		if err != nil {
			return nil, err
		}
		if err, cause = cause, nil; err != nil {
			return nil, p.countReopen(err)
		}
		var channel Channel
		if channel, progress, err = p.mapping.Sink.Open(ctx, at); err != nil {
			return nil, p.countReopen(err)
		}
		return channel, nil
	}
	channel, err := retry(ctx, o, attempt)
	return channel, progress, err
}

// countReopen makes a Reopen a Retry, until there have been too many.
func (p *partition) countReopen(err error) error {
	e := explain(err)
	if e.Reaction != Reopen {
		return err
	}
	if p.reopens++; p.reopens <= maxReopens {
		return e.as(Retry)
	}
	return &Error{
		What: fmt.Sprintf("%s, and reopening the channel %d times did not help", e.What, maxReopens),
		Next: "Check the pipe and its table, then start the mapping again",
		Err:  e.Err,
	}
}
