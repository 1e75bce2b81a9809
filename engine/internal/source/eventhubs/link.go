package eventhubs

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"evsnow/engine/internal/client/amqpmsg"
	"evsnow/engine/internal/flow"
)

const (
	// linger is how long a read goes on after its first event, so that a busy partition is read in bulk.
	linger = 10 * time.Millisecond
	// A read aims at readBytes, and never takes more than readEvents.
	readBytes  = 192 << 10
	readEvents = 500
	// maxPrefetch is the most that the SDK allows.
	maxPrefetch = 5000
)

var errReattach = errors.New("the link has ended")

// A link reads one partition on a connection of its own, so that reconnecting it disturbs no other. Its events come from
// its inbox. The SDK sees them without their payloads, and only logs in and gives credit.
type link struct {
	client    *consumer
	partition *azeventhubs.PartitionClient
	inbox     *amqpmsg.Inbox
	// enough is the number of events for which a read does not linger.
	enough int
	// taken tells giveCredit how many events each read took.
	taken chan int
	stop  context.CancelFunc
	// ended is closed once err is set.
	ended chan struct{}
	err   error

	conn     atomic.Pointer[amqpmsg.Conn]
	attached atomic.Bool
}

// attach opens a link, which takes over the share. A failure to connect is reported by the first read.
func (h *Hub) attach(instance, partition string, options azeventhubs.PartitionClientOptions, share *flow.Share) (l *link, err error) {
	options.Prefetch = min(options.Prefetch, maxPrefetch)
	l = &link{
		inbox: amqpmsg.NewInbox(share), enough: min(int(options.Prefetch+1)/2, readEvents),
		taken: make(chan int), ended: make(chan struct{}),
	}
	l.client, err = h.consumer(instance, func(c net.Conn) net.Conn {
		conn := l.inbox.Wrap(c, limitRenewals(l.onAttach))
		l.conn.Store(&conn)
		return conn
	})
	if err == nil {
		l.partition, err = l.client.NewPartitionClient(partition, &options)
	}
	if err != nil {
		l.inbox.Close()
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	l.stop = stop
	go func() {
		defer close(l.ended)
		l.err = l.cause(l.giveCredit(ctx))
	}()
	return l, nil
}

// onAttach ends the connection if the SDK tries again by itself, which it would do from the wrong position.
func (l *link) onAttach(string) (isEvents bool, err error) {
	if l.attached.Swap(true) {
		return false, errReattach
	}
	return true, nil
}

// giveCredit has the SDK receive as many events as have been taken from the inbox, which asks the hub for as many more. In
// between it waits for one event, since the SDK reports an error only to a call in progress.
func (l *link) giveCredit(ctx context.Context) error {
	for {
		if _, err := l.partition.ReceiveEvents(ctx, 1, nil); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case n := <-l.taken:
			if n == 1 {
				continue
			}
			if _, err := l.partition.ReceiveEvents(ctx, n-1, nil); err != nil {
				return err
			}
		}
	}
}

// cause prefers the hub's own reason for ending the link.
func (l *link) cause(err error) error {
	var detached error
	if conn := l.conn.Load(); conn != nil {
		detached = (*conn).Detached()
	}
	return l.client.cause(cmp.Or(detached, err))
}

// read waits for at least one event. The caller releases their cost from the inbox's share.
func (l *link) read(ctx context.Context) (messages []message, cost int, err error) {
	if err := l.await(ctx); err != nil {
		return nil, 0, err
	}
	encoded, cost := l.inbox.Take(readEvents, readBytes)
	select {
	case l.taken <- len(encoded):
	case <-l.ended:
	}
	messages = make([]message, len(encoded))
	for i := range encoded {
		messages[i] = messageOf(encoded[i])
	}
	return messages, cost, nil
}

// await waits until a read is worthwhile. It returns the link's error only after all earlier events have been taken.
func (l *link) await(ctx context.Context) error {
	var lingering <-chan time.Time
	for {
		count, bytes := l.inbox.Waiting()
		if count >= l.enough || bytes >= readBytes || (count > 0 && l.inbox.Share().Room() == 0) {
			return nil
		}
		if count > 0 && lingering == nil {
			lingering = time.After(linger)
		}
		select {
		case <-l.inbox.Arrived():
		case <-lingering:
			return nil
		case <-ctx.Done():
			if count > 0 {
				return nil
			}
			return ctx.Err()
		case <-l.ended:
			if count, _ := l.inbox.Waiting(); count > 0 {
				return nil
			}
			return l.err
		}
	}
}

// first returns the position of the first event that passes a test. The hub may begin before where it was asked to.
func (l *link) first(ctx context.Context, wanted func(*message) bool) (flow.Position, error) {
	for {
		messages, cost, err := l.read(ctx)
		if err != nil {
			return flow.Position{}, err
		}
		l.inbox.Share().Release(cost)
		for i := range messages {
			if wanted(&messages[i]) {
				return messages[i].Position, nil
			}
		}
	}
}

func (l *link) close() {
	l.stop()
	l.inbox.Close()
	// The link first: closing only the client would leave its token renewal running.
	closeQuietly(l.partition)
	closeQuietly(l.client)
	if conn := l.conn.Load(); conn != nil {
		_ = (*conn).Close() // The SDK has closed it, unless it is still waiting for an answer.
	}
}
