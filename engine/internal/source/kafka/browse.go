package kafka

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"evsnow/config"
	"evsnow/engine/internal/event"
	"evsnow/engine/internal/flow"
)

// browseBytes is what one fetch asks for, before decompression.
const browseBytes = 256 << 10

// A rangeReader reads a part of one partition with fetches of its own. The fetcher has one reader
// for each partition, and its client cannot tell an offset that holds nothing from one that has yet to come.
type rangeReader struct {
	*cluster
	topicPartition
	topicID string
	// next is the first offset that has not been read, and through is the end of the range.
	next, through int64
	// large is the batch that is being read in chunks, if any.
	large        *largeBatch
	emptyReplies int
}

func (c *cluster) Browse(ctx context.Context, _ config.Route, in flow.Extent, from, through int64) iter.Seq2[*event.Event, error] {
	return func(yield func(*event.Event, error) bool) {
		r := &rangeReader{
			cluster: c, topicPartition: parsePartition(in.Partition), topicID: in.SourceID,
			next: max(from, in.Oldest), through: min(through, in.Newest.Sequence),
		}
		defer r.closeLarge()
		current := newRecord()
		for r.next <= r.through {
			records, err := r.read(ctx)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, each := range records {
				isWanted := each.Offset <= r.through && !each.Attrs.IsControl()
				if isWanted && !yield(current.set(in.Partition, each, each.Attrs.TimestampType()), nil) {
					return
				}
			}
		}
	}
}

func (c *cluster) Find(ctx context.Context, _ config.Route, in flow.Extent, t time.Time) (int64, error) {
	before, err := c.Before(ctx, in, t)
	return before.Sequence + 1, err
}

// read may return no records, as for an aborted transaction.
func (r *rangeReader) read(ctx context.Context) ([]*kgo.Record, error) {
	if r.large != nil {
		return r.readLarge()
	}
	reply, err := r.fetchDirect(ctx, r.topicPartition, r.topicID, r.next, browseBytes)
	switch {
	case reply.ErrorCode == kerr.OffsetOutOfRange.Code:
		return nil, r.skipExpired(ctx, err)
	case err != nil:
		return nil, err
	case len(reply.RecordBatches) == 0:
		return nil, r.awaitBatch(ctx)
	}
	r.emptyReplies = 0
	limited := &limitedDecompressor{Decompressor: r.fetcher.decompressor.bounded, room: maxRoundBytes}
	found, next := kgo.ProcessFetchPartition(parseOptions(r.topicPartition, r.next), &reply, limited, nil)
	if next > r.next {
		// If a later batch has failed, it is the first of the next fetch.
		r.next = next
		return found.Records, nil
	}
	return r.startLarge(reply)
}

// awaitBatch pauses after a reply with no batch. That is no proof of a gap: a broker gives the
// next batch that it has, however far on, and compaction keeps at least the header of the last one.
func (r *rangeReader) awaitBatch(ctx context.Context) error {
	const pause, maxEmptyReplies = 250 * time.Millisecond, 20
	r.emptyReplies++
	if r.emptyReplies == maxEmptyReplies {
		return &flow.Error{What: fmt.Sprintf("Kafka sent no record of %s from offset %d on", r.topicPartition, r.next), Next: "Try again"}
	}
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// skipExpired returns the broker's refusal, unless that is because the offset has expired.
func (r *rangeReader) skipExpired(ctx context.Context, refusal error) error {
	extent, err := r.extent(ctx, r.topicPartition)
	if err != nil || extent.Oldest <= r.next {
		return refusal
	}
	r.next = extent.Oldest
	return nil
}

// startLarge is for a batch that the client cannot read whole. If it is corrupt, this says so.
func (r *rangeReader) startLarge(reply kmsg.FetchResponseTopicPartition) (_ []*kgo.Record, err error) {
	r.large, err = openLarge(reply)
	if err != nil {
		return nil, r.errUnreadable(err)
	}
	return r.readLarge()
}

func (r *rangeReader) readLarge() ([]*kgo.Record, error) {
	records, next, last, err := r.large.nextChunk(r.topicPartition, r.next)
	if err == nil && last && next <= r.next {
		err = errors.New("it holds nothing from there on")
	}
	if err != nil {
		return nil, r.errUnreadable(err)
	}
	r.next = next
	if last {
		r.closeLarge()
	}
	return records, nil
}

func (r *rangeReader) closeLarge() {
	if r.large != nil {
		r.large.close()
		r.large = nil
	}
}

func (r *rangeReader) errUnreadable(err error) error {
	return &flow.Error{
		What: "a batch of records cannot be read", Err: fmt.Errorf("%s, at offset %d: %w", r.topicPartition, r.next, err),
		Next: "Try again. If this lasts, the broker's copy is corrupt",
	}
}

// A limitedDecompressor refuses more batches once those of one reply have used its room.
type limitedDecompressor struct {
	kgo.Decompressor
	room int
}

func (d *limitedDecompressor) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if d.room <= 0 {
		return nil, errRoundFull
	}
	out, err := d.Decompressor.Decompress(src, codec)
	d.room -= len(out)
	return out, err
}
