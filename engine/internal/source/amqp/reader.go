package amqp

import (
	"context"
	"errors"
	"math"
	"net"
	"time"

	"github.com/Azure/go-amqp"

	"evsnow/engine/internal/client/amqpmsg"
	"evsnow/engine/internal/flow"
)

const readMessages = 500

// A reader implements [flow.Reader] on one attachment of a link.
type reader struct {
	broker *broker
	*link
	// These are what the link had when this reader was opened. The link's own change when it attaches again.
	openedReceiver   *amqp.Receiver
	openedConnection connection
	// reread are the messages to return first, after a rewind.
	reread []delivery
	id     string
}

func (*reader) Close() {}

func (r *reader) Read(ctx context.Context) (flow.Events, error) {
	if reread := r.reread; len(reread) > 0 {
		r.reread = nil
		return r.eventsOf(reread), nil
	}
	r.setWaiting(true)
	handle, err := r.openedReceiver.Receive(ctx, nil)
	r.setWaiting(false)
	if err != nil && errors.Is(err, ctx.Err()) {
		return nil, ctx.Err()
	}
	if err != nil {
		r.drop(r.openedReceiver)
		return nil, r.broker.explain(err, r.openedConnection.url)
	}
	var read []delivery
	for now := time.Now(); handle != nil; {
		read = append(read, delivery{handle: handle, received: now})
		handle = nil
		if len(read) < readMessages {
			handle = r.openedReceiver.Prefetched()
		}
	}
	// The inbox has each message before the library does, and in the same order.
	encoded, cost := r.openedConnection.inbox.Take(len(read), math.MaxInt)
	if len(encoded) < len(read) {
		r.drop(r.openedReceiver)
		return nil, r.broker.explain(net.ErrClosed, r.openedConnection.url)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range read {
		r.last++
		read[i].encoded, read[i].number, read[i].costBefore = encoded[i], r.last, r.totalCost
		r.totalCost += int64(amqpmsg.Cost(encoded[i]))
		if earlierDeliveries(amqpmsg.HeaderOf(encoded[i])) > 0 {
			r.redelivered++
		}
	}
	r.unsettled = append(r.unsettled, read...)
	r.credit -= len(read)
	r.lastActive = time.Now()
	r.meanCost = cost / len(read)
	r.issueCredit()
	return r.eventsOf(read), nil
}

func (r *reader) eventsOf(read []delivery) *events {
	return &events{link: r.id, all: read, current: newRecord(r.broker.AMQPSource)}
}

func (l *link) setWaiting(waiting bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = waiting
}
