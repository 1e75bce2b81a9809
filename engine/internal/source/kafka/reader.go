package kafka

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"evsnow/engine/internal/flow"
)

// probeInterval is how long a read waits before it checks whether the rest of the partition is empty.
const probeInterval = 2 * time.Second

var errTopicRecreated = &flow.Error{Reaction: flow.Retry, What: "a topic has been made again"}

// A reader implements [flow.Reader] and [flow.BoundedReader].
type reader struct {
	*member
	queue     *queue
	partition string
	// next is the offset after the last that was read.
	next    int64
	topicID string
	// nextProbeAt is zero until a read has begun to wait.
	nextProbeAt time.Time
	// largeReader is nil unless the client has stopped at a large batch.
	largeReader *largeReader
	// blocked says that the current read, or else the last one, waits for memory.
	blocked atomic.Bool
}

func (m *member) Open(ctx context.Context, partition string, after int64) (flow.Reader, error) {
	p := parsePartition(partition)
	extent, err := m.extent(ctx, p)
	if err != nil {
		return nil, err
	}
	q := m.fetcher.open(p, after+1, m.share)
	return &reader{member: m, queue: q, partition: partition, next: after + 1, topicID: extent.SourceID}, nil
}

func (r *reader) Close() {
	r.fetcher.close(r.queue)
	if r.largeReader != nil {
		r.largeReader.close()
		r.largeReader = nil
	}
}

// WaitsForRoom implements [flow.BoundedReader].
func (r *reader) WaitsForRoom() bool { return r.blocked.Load() || r.fetcher.full.Load() }

func (r *reader) Read(ctx context.Context) (flow.Events, error) {
	for r.largeReader == nil {
		next, paused := r.fetcher.take(r.queue)
		switch {
		case next != nil && errors.Is(next.err, errOverflow):
			r.fetcher.close(r.queue)
			r.queue = r.fetcher.open(r.queue.topicPartition, r.next, r.share)
		case next != nil:
			if records, err := r.accept(next); r.largeReader == nil {
				return records, err
			}
		case ctx.Err() != nil:
			// Checked after the queue, so that a deadline never hides an error that has arrived.
			return nil, ctx.Err()
		case paused:
			if r.awaitRoom(ctx) {
				r.fetcher.resume(r.queue)
			}
		case r.awaitFetch(ctx):
			return emptyOffset{r.partition, r.next - 1}, nil
		}
	}
	return r.readLarge(ctx)
}

// accept turns a fetch into events. It returns neither events nor an error if it has started a [largeReader].
func (r *reader) accept(next *fetchResult) (flow.Events, error) {
	_, truncated := errors.AsType[*kgo.ErrDataLoss](next.err)
	large, isLarge := errors.AsType[*kgo.ErrDecompressTooLarge](next.err)
	switch {
	case isLarge:
		r.largeReader = r.startLargeReader(max(r.next, large.Offset))
		return nil, nil
	case truncated && r.route().Kafka.IsEventHubs():
		// Its leader epochs are not Kafka's, so the client reports losses that never were. The next reader starts without an epoch.
		return nil, &flow.Error{Reaction: flow.Retry, What: "Event Hubs has moved a partition", Next: "It is opened again", Err: next.err}
	case truncated:
		return nil, &flow.Error{
			What: "Kafka has lost records that were already read, and gives their offsets to others", Err: next.err,
			Next: "That follows an unclean leader election. To read the new records, use evsnow reset with a time before it",
		}
	case next.err != nil:
		return nil, r.Explain(next.err)
	case next.topicID != "" && r.topicID != "" && next.topicID != r.topicID:
		next.release()
		return nil, errTopicRecreated
	}
	r.next = next.records[len(next.records)-1].Offset + 1
	r.nextProbeAt = time.Time{}
	return eventsOf(r.partition, next.records, next.release), nil
}

// awaitRoom reports whether the stream has room before ctx ends.
func (r *reader) awaitRoom(ctx context.Context) bool {
	r.blocked.Store(true)
	room := r.share.Wait(ctx.Done())
	r.blocked.Store(!room)
	return room
}

// awaitFetch waits until the queue may have changed. It returns true if it has skipped empty offsets instead.
func (r *reader) awaitFetch(ctx context.Context) bool {
	if r.nextProbeAt.IsZero() {
		r.nextProbeAt = time.Now().Add(probeInterval)
	}
	select {
	case <-r.queue.ready:
	case <-ctx.Done():
	case <-time.After(time.Until(r.nextProbeAt)):
		r.nextProbeAt = time.Now().Add(probeInterval)
		return !r.fetcher.full.Load() && r.skipEmptyOffsets(ctx)
	}
	return false
}

// fetch asks the partition's leader for the batch at an offset. Its size limit is low, so that few other batches come with it.
func (r *reader) fetch(ctx context.Context, offset int64) (kmsg.FetchResponseTopicPartition, error) {
	return r.fetchDirect(ctx, r.queue.topicPartition, r.topicID, offset, minPartitionBytes)
}

// skipEmptyOffsets moves over offsets at the partition's end that hold nothing to read, and reports whether there were
// any. They are records of an aborted transaction, or a batch that compaction has emptied, and the client skips them
// without telling. Errors are ignored here, since a lasting one also fails the fetcher.
func (r *reader) skipEmptyOffsets(ctx context.Context) bool {
	p := r.queue.topicPartition
	if head, seen := r.lastOffsets.Load(p); !seen || head.(int64) < r.next {
		return false
	}
	reply, err := r.fetch(ctx, r.next)
	if err != nil {
		return false
	}
	found, next := kgo.ProcessFetchPartition(parseOptions(p, r.next), &reply, r.fetcher.decompressor.bounded, nil)
	if found.Err != nil || len(found.Records) > 0 || next <= r.next {
		return false
	}
	r.next = next
	return true
}
