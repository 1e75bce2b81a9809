package eventhubs

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"evsnow/engine/internal/flow"
)

// errBeingRead says that a consumer holds the partition, in this hub's consumer group.
var errBeingRead = errors.New("a consumer is reading the hub in this consumer group")

// errSilent says that a link was accepted, and then nothing came.
var errSilent = &flow.Error{Reaction: flow.Retry, What: "Event Hubs sent no event", Next: "Try again", Err: context.DeadlineExceeded}

// peek returns the position of the first wanted event from start. Its link has no owner level, so the
// service refuses it if any consumer has the partition, and no consumer is disturbed.
func (h *Hub) peek(
	ctx context.Context, partition string, start azeventhubs.StartPosition, wait time.Duration, wanted func(*message) bool,
) (flow.Position, error) {
	options := azeventhubs.PartitionClientOptions{StartPosition: start, Prefetch: 1}
	l, err := h.attach("", partition, options, flow.NewBuffer(readBytes).Share())
	if err != nil {
		return flow.Position{}, err
	}
	defer l.close()
	// Connecting and logging in come first, so that wait is spent on the link alone.
	select {
	case <-l.inbox.Attached():
	case <-l.ended:
	case <-ctx.Done():
	case <-time.After(callTimeout):
		return flow.Position{}, h.explain(context.DeadlineExceeded)
	}
	waiting, cancel := context.WithTimeoutCause(ctx, wait, errSilent)
	defer cancel()
	position, err := l.first(waiting, wanted)
	switch {
	case err == nil:
		return position, nil
	case errors.Is(err, waiting.Err()):
		return position, context.Cause(waiting)
	case conditionOf(err) == stolen:
		return position, errBeingRead
	case conditionOf(err) == linkNotFound:
		return position, h.errNoGroup()
	}
	return position, h.explain(err)
}

// checkGroup returns nil if the consumer group can be read and nobody is reading it. It returns [errBeingRead] if somebody is.
func (h *Hub) checkGroup(ctx context.Context, extents []flow.Extent) error {
	// In an empty hub, silence is the only sign of success.
	const silence = 2 * time.Second
	partition, wait := extents[0].Partition, silence
	if i := slices.IndexFunc(extents, func(e flow.Extent) bool { return e.Oldest <= e.Newest.Sequence }); i >= 0 {
		partition, wait = extents[i].Partition, callTimeout
	}
	_, err := h.peek(ctx, partition, azeventhubs.StartPosition{Earliest: new(true)}, wait, func(*message) bool { return true })
	if wait == silence && errors.Is(err, errSilent) {
		return nil
	}
	return err
}

// endsBefore reports whether a partition has no event from a time on.
func endsBefore(in flow.Extent, t time.Time) bool {
	return in.Oldest > in.Newest.Sequence || in.NewestAt.Before(t.Truncate(time.Millisecond))
}

func (h *Hub) firstFrom(ctx context.Context, partition string, t time.Time) (flow.Position, error) {
	return h.peek(ctx, partition, azeventhubs.StartPosition{EnqueuedTime: &t, Inclusive: true}, callTimeout,
		func(e *message) bool { return !e.enqueued.Before(t.Truncate(time.Millisecond)) })
}

// Before is as in [source.Seekable].
func (h *Hub) Before(ctx context.Context, in flow.Extent, t time.Time) (flow.Position, error) {
	oldest := flow.Position{Sequence: in.Oldest - 1, Offset: earliestOffset}
	switch {
	case t.IsZero():
		return oldest, nil
	case endsBefore(in, t):
		return in.Newest, nil
	}
	first, err := h.firstFrom(ctx, in.Partition, t)
	if err != nil {
		return oldest, err
	}
	return h.BeforeSequence(ctx, in, first.Sequence)
}

// BeforeSequence is as in [source.Seekable].
func (h *Hub) BeforeSequence(ctx context.Context, in flow.Extent, sequence int64) (flow.Position, error) {
	if sequence <= in.Oldest {
		return flow.Position{Sequence: in.Oldest - 1, Offset: earliestOffset}, nil
	}
	previous := azeventhubs.StartPosition{SequenceNumber: new(sequence - 1), Inclusive: true}
	before, err := h.peek(ctx, in.Partition, previous, callTimeout, func(e *message) bool { return e.Sequence >= sequence-1 })
	if before.Sequence != sequence-1 {
		// There is a gap, so no event has that number.
		before = flow.Position{Sequence: sequence - 1, Offset: earliestOffset}
	}
	return before, err
}
