package eventhubs

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/row"
)

const (
	// linger is how long a read goes on after its first event, so that a busy partition is read in bulk.
	linger = 10 * time.Millisecond
	// A read aims at readBytes of bodies, and never takes more than readEvents.
	readBytes  = 256 << 10
	readEvents = 500
	// maxPrefetch is the most that the SDK allows.
	maxPrefetch = 5000
)

// A reader has a connection to itself, so that recovering one partition disturbs no other.
type reader struct {
	source *Source
	client *azeventhubs.ConsumerClient
	link   *azeventhubs.PartitionClient
	rows   *rowWriter
	// failed is an error that came along with events, and is reported after them.
	failed error
	// bodyBytes is the mean size of a body in the last read.
	bodyBytes int
}

func (s *Source) open(partition string, start azeventhubs.StartPosition, prefetch int) (flow.Reader, error) {
	encoder, err := row.NewEncoder(s.Columns, fields)
	if err != nil {
		return nil, err
	}
	client, err := s.Hub.Consumer(s.instance)
	if err != nil {
		return nil, err
	}
	// Owner level 0 is what every Event Hubs processor uses: whoever attaches last has the partition.
	link, err := client.NewPartitionClient(partition, &azeventhubs.PartitionClientOptions{
		StartPosition: start, OwnerLevel: new(int64(0)), Prefetch: int32(min(prefetch, maxPrefetch)),
	})
	if err != nil {
		return nil, err
	}
	return &reader{source: s, client: client, link: link, rows: &rowWriter{encoder: encoder, hub: s.Hub, partition: partition}}, nil
}

// Read waits without polling. ReceiveEvents returns only with the full count or
// at the deadline, so it asks for one event, and then briefly for more.
func (r *reader) Read(ctx context.Context) (flow.Records, error) {
	if r.failed != nil {
		return nil, r.react(ctx, r.failed)
	}
	events, err := r.link.ReceiveEvents(ctx, 1, nil)
	if err != nil {
		return nil, r.react(ctx, err)
	}
	if r.bodyBytes == 0 {
		r.source.refusals.Delete(r.rows.partition)
	}

	if count := min(readBytes/max(r.bodyBytes, len(events[0].Body), 1), readEvents); count > 1 {
		brief, cancel := context.WithTimeout(ctx, linger)
		more, err := r.link.ReceiveEvents(brief, count-1, nil)
		if err != nil && (brief.Err() == nil || isStolen(err)) {
			r.failed = err
		}
		cancel()
		events = append(events, more...)
	}
	total := 0
	for _, event := range events {
		total += len(event.Body)
	}
	r.bodyBytes = total / len(events)
	return records{events: events, rows: r.rows}, nil
}

func (r *reader) react(ctx context.Context, err error) error {
	hub := r.source.Hub
	switch {
	case isStolen(err):
		return r.stolen(ctx, err)
	case isUnauthorized(err) && !r.source.refusedAgain(r.rows.partition):
		// A token can run out under a link, as while a laptop sleeps. A new link gets a new one.
		return &flow.Error{Reaction: flow.Retry, What: "Event Hubs no longer accepts a link's token", Next: "The link is opened again with a new one", Err: err}
	case strings.Contains(err.Error(), "amqp:not-found"):
		// The hub was found a moment ago. If it has gone since, this says so.
		if _, err := hub.Extents(ctx, r.rows.partition); err != nil {
			return err
		}
		return hub.errNoGroup()
	}
	return hub.react(err)
}

// refusedAgain records a refused token, and reports whether the partition's last link was just refused too.
func (s *Source) refusedAgain(partition string) bool {
	last, ok := s.refusals.Swap(partition, time.Now())
	return ok && time.Since(last.(time.Time)) < 2*callTimeout
}

// stolen tells a hand-over from a reader that knows nothing of the leases.
func (r *reader) stolen(ctx context.Context, cause error) error {
	owns, err := r.source.Owns(ctx, r.rows.partition)
	if err != nil {
		return err
	}
	if !owns {
		return flow.ErrNotOwner
	}
	e := &flow.Error{
		What: fmt.Sprintf("another program reads %s in consumer group %s, and has taken a partition", r.source.Hub.Name, r.source.Hub.Group),
		Next: "Give evsnow a consumer group of its own, or stop the other reader",
		Err:  cause,
	}
	if r.source.Store.Shared() {
		// A production pipeline takes its partition back. A local run may well be the intruder.
		e.Reaction = flow.Retry
	}
	return e
}

func (r *reader) Close() {
	// The link first: closing only the client would leave its token renewal running.
	closeQuietly(r.link)
	closeQuietly(r.client)
}
