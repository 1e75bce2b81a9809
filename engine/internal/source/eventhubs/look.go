package eventhubs

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"evsnow/engine/internal/flow"
)

// errBeingRead says that a consumer holds the partition, in this hub's consumer group.
var errBeingRead = errors.New("a consumer is reading the hub in this consumer group")

// look returns the first event from start. It has no owner level, so the
// service refuses it in favour of any consumer, and none is disturbed.
func (h *Hub) look(ctx context.Context, partition string, start azeventhubs.StartPosition, wait time.Duration) (flow.Position, error) {
	client, err := h.Consumer("")
	if err != nil {
		return flow.Position{}, err
	}
	defer closeQuietly(client)
	// Connecting and logging in come first, so that wait is spent on the link alone.
	if _, err := within(ctx, callTimeout, func(ctx context.Context) (azeventhubs.EventHubProperties, error) {
		return client.GetEventHubProperties(ctx, nil)
	}); err != nil {
		// Not wrapped: a timeout here must not pass for silence on the link.
		return flow.Position{}, h.react(errors.New(err.Error()))
	}
	link, err := client.NewPartitionClient(partition, &azeventhubs.PartitionClientOptions{StartPosition: start, Prefetch: -1})
	if err != nil {
		return flow.Position{}, err
	}
	defer closeQuietly(link)
	events, err := within(ctx, wait, func(ctx context.Context) ([]*azeventhubs.ReceivedEventData, error) {
		return link.ReceiveEvents(ctx, 1, nil)
	})
	switch {
	case err == nil:
		return flow.Position{Sequence: events[0].SequenceNumber, Offset: events[0].Offset}, nil
	case isStolen(err):
		err = errBeingRead
	case strings.Contains(err.Error(), "amqp:not-found"):
		err = h.errNoGroup()
	default:
		err = h.react(err)
	}
	return flow.Position{}, err
}

// tryGroup returns nil if the consumer group can be read and nobody reads it, or else [errBeingRead] or the trouble.
func (h *Hub) tryGroup(ctx context.Context, extents []flow.Extent) error {
	// In an empty hub, silence is the only sign of success.
	const silence = 2 * time.Second
	partition, wait := extents[0].Partition, silence
	if i := slices.IndexFunc(extents, func(e flow.Extent) bool { return e.Oldest <= e.Newest.Sequence }); i >= 0 {
		partition, wait = extents[i].Partition, callTimeout
	}
	_, err := h.look(ctx, partition, azeventhubs.StartPosition{Earliest: new(true)}, wait)
	if wait == silence && errors.Is(err, context.DeadlineExceeded) {
		return nil
	}
	return err
}

// Before returns the position after which a partition's events from a time on follow. The zero time is before all of them.
func (h *Hub) Before(ctx context.Context, in flow.Extent, t time.Time) (flow.Position, error) {
	oldest := flow.Position{Sequence: in.Oldest - 1, Offset: earliestOffset}
	switch {
	case t.IsZero():
		return oldest, nil
	case in.Oldest > in.Newest.Sequence || in.NewestAt.Before(t.Truncate(time.Millisecond)):
		return in.Newest, nil
	}
	first, err := h.look(ctx, in.Partition, azeventhubs.StartPosition{EnqueuedTime: &t, Inclusive: true}, callTimeout)
	if err != nil || first.Sequence <= in.Oldest {
		return oldest, err
	}
	before, err := h.look(ctx, in.Partition, azeventhubs.StartPosition{SequenceNumber: new(first.Sequence - 1), Inclusive: true}, callTimeout)
	if before.Sequence != first.Sequence-1 {
		// There is a gap, so no event has that number.
		before = flow.Position{Sequence: first.Sequence - 1, Offset: earliestOffset}
	}
	return before, err
}
