package eventhubs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"evsnow/config"
	"evsnow/engine/internal/event"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/source"
)

// expiryCheckInterval is how long a link may be silent before the hub is asked whether the rest of the range has expired.
const expiryCheckInterval = 2 * time.Second

// A rangeReader reads a part of one partition. Its link has no owner level, so it can
// never take the partition: the service refuses it, or ends it, if a consumer in the same group has one.
type rangeReader struct {
	// hub is in the group for browsing, and has no connection for management.
	hub       *Hub
	client    *hubClient
	route     config.Route
	partition string
	link      *link
	// last is the highest sequence number that has been read, and through is the end of the range.
	last, through int64
	// As in [reader], gaps are accepted once a second link has had one too.
	confirmThrough int64
	acceptsGaps    bool
}

func (c *hubClient) rangeReader(r config.Route, partition string) *rangeReader {
	hub := &Hub{Access: c.Access}
	hub.Group = cmp.Or(r.Hub.BrowseConsumerGroup, c.Group)
	return &rangeReader{hub: hub, client: c, route: r, partition: partition, confirmThrough: flow.Nowhere}
}

func (c *hubClient) Find(ctx context.Context, r config.Route, in flow.Extent, t time.Time) (int64, error) {
	if endsBefore(in, t) {
		return in.Newest.Sequence + 1, nil
	}
	reading := c.rangeReader(r, in.Partition)
	first, err := reading.hub.firstFrom(ctx, in.Partition, t)
	if errors.Is(err, errBeingRead) {
		err = reading.errBusy()
	}
	return first.Sequence, err
}

func (c *hubClient) Browse(ctx context.Context, r config.Route, in flow.Extent, from, through int64) iter.Seq2[*event.Event, error] {
	return func(yield func(*event.Event, error) bool) {
		reading := c.rangeReader(r, in.Partition)
		reading.last, reading.through = max(from, in.Oldest)-1, min(through, in.Newest.Sequence)
		defer reading.close()
		// A row has the mapping's own consumer group, as in a run.
		current := record{hub: c.Hub}
		for reading.last < reading.through {
			messages, err := reading.next(ctx)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, m := range messages {
				// The hub may begin before where it was asked to.
				isWanted := m.Sequence > reading.last && m.Sequence <= reading.through
				if isWanted && !yield(current.decode(in.Partition, m), nil) {
					return
				}
				reading.last = max(reading.last, m.Sequence)
			}
		}
	}
}

func (r *rangeReader) close() {
	if r.link != nil {
		r.link.close()
		r.link = nil
	}
}

// next returns no messages if they must be read again, or if the rest of the range has expired.
func (r *rangeReader) next(ctx context.Context) (messages []message, err error) {
	if r.link == nil {
		prefetch := min(r.through-r.last, int64(r.route.Hub.PrefetchCount), maxPrefetch)
		options := azeventhubs.PartitionClientOptions{StartPosition: startAfter(r.last), Prefetch: int32(prefetch)}
		r.link, err = r.hub.attach("", r.partition, options, r.client.env.ReadAhead())
		if err != nil {
			return nil, err
		}
	}
	messages, err = r.read(ctx)
	highest, hasGap := fillSequences(messages, r.last)
	r.acceptsGaps = r.acceptsGaps || (hasGap && r.last < r.confirmThrough)
	if hasGap && !r.acceptsGaps {
		r.confirmThrough = highest
		r.close()
		return nil, nil
	}
	return messages, err
}

func (r *rangeReader) read(ctx context.Context) ([]message, error) {
	for range callTimeout / expiryCheckInterval {
		waiting, cancel := context.WithTimeout(ctx, expiryCheckInterval)
		messages, cost, err := r.link.read(waiting)
		isSilent := waiting.Err() != nil && errors.Is(err, waiting.Err())
		cancel()
		switch {
		case err == nil:
			r.link.inbox.Share().Release(cost)
			return messages, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case !isSilent:
			return nil, r.explain(err)
		}
		extents, err := r.client.Hub.Extents(ctx, r.partition)
		if err != nil {
			return nil, err
		}
		if extents[0].Oldest > r.through {
			r.last = r.through
			return nil, nil
		}
	}
	return nil, errSilent
}

func (r *rangeReader) setting() string { return r.route.SourcePath + ".browse_consumer_group" }

func (r *rangeReader) errBusy() error {
	return source.BusyError{Err: &flow.Error{
		What: fmt.Sprintf("a running pipeline reads %s in the consumer group %s, so Event Hubs refuses a second reader there",
			r.hub.Name, r.hub.Group),
		Next: "Set " + r.setting() + " to a group that no pipeline reads",
	}}
}

func (r *rangeReader) explain(err error) error {
	switch c := conditionOf(err); {
	case c == stolen:
		return r.errBusy()
	case c == linkNotFound && r.route.Hub.BrowseConsumerGroup != "":
		return &flow.Error{
			What: fmt.Sprintf("the hub %s has no consumer group %s", r.hub.Name, r.hub.Group), Next: "Create it, or correct " + r.setting(),
		}
	case c == linkNotFound:
		return r.hub.errNoGroup()
	}
	return r.hub.explain(err)
}
