package kafka

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"evsnow/engine/internal/flow"
)

// A partition whose reader is not ready for more is paused when no reader has made progress for
// idleBeforePause, or at the latest after maxBeforePause.
const idleBeforePause, maxBeforePause = 100 * time.Millisecond, time.Second

// hold counts records against a share until release is called.
func (f *fetcher) hold(share *flow.Share, records []*kgo.Record) (release func()) {
	bytes := sizeOf(records)
	share.Add(bytes)
	f.held.Add(int64(bytes))
	return func() {
		share.Release(bytes)
		f.held.Add(-int64(bytes))
		signal(f.progress)
	}
}

// errOverflow ends a queue whose last records were dropped.
var errOverflow = errors.New("the rest of a fetch was dropped")

// trimToFit returns the records that a stream may hold, and whether it has dropped any. A poll can be far above a round's limit:
// it may have replies that were decompressed during earlier rounds, or a huge batch. Holding it all would stop the other streams.
func (f *fetcher) trimToFit(share *flow.Share, records []*kgo.Record) (_ []*kgo.Record, overflowed bool) {
	room := share.Limit() + max(int(f.decompressor.limit.Load()), maxBatchBytes) - share.Held()
	if sizeOf(records) <= room {
		return records, false
	}
	n := 0
	for ; n < len(records) && room > 0; n++ {
		room -= sizeOf(records[n : n+1])
	}
	// The client allocates records together, so the dropped ones would keep their bytes in memory.
	for _, dropped := range records[n:] {
		*dropped = kgo.Record{}
	}
	detach(records[:n])
	return records[:n], n < len(records)
}

// awaitReaders delays the next poll until the readers have taken the last one and have room for more. It pauses the partitions of
// those that are too slow. Pausing at once would throw away the fetch that the client has already made.
func (f *fetcher) awaitReaders(ctx context.Context, reading map[topicPartition]*queue, filled []*queue) {
	for deadline := time.Now().Add(maxBeforePause); ctx.Err() == nil; {
		f.mu.Lock()
		filled = slices.DeleteFunc(filled, func(q *queue) bool { return q.paused || (len(q.fetched) == 0 && q.share.Room() > 0) })
		f.mu.Unlock()
		if len(filled) == 0 {
			return
		}
		select {
		case <-f.progress:
			if time.Now().Before(deadline) {
				continue
			}
		case <-time.After(idleBeforePause):
		}
		f.pauseSlow(reading)
		return
	}
}

func (f *fetcher) pauseSlow(reading map[topicPartition]*queue) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, q := range reading {
		if len(q.fetched) > 0 || q.share.Room() == 0 {
			f.pause(q)
		}
	}
}

// awaitRoom limits the memory of all streams together. Each may exceed its share by one fetch, which adds up when Snowflake holds up
// hundreds of streams. The limit is more than one stream can reach alone, so one stuck stream does not stop the others.
func (f *fetcher) awaitRoom(ctx context.Context) {
	defer f.full.Store(false)
	for ctx.Err() == nil && f.held.Load() > int64(f.decompressor.share.Limit()+3*maxBatchBytes)+f.decompressor.limit.Load() {
		f.full.Store(true)
		select {
		case <-f.progress:
		case <-ctx.Done():
		}
	}
}

// sizeOf is the memory that records keep in use.
func sizeOf(records []*kgo.Record) int {
	bytes := len(records) * recordBytes
	for _, r := range records {
		bytes += len(r.Key) + len(r.Value)
		for _, h := range r.Headers {
			bytes += headerBytes + len(h.Key) + len(h.Value)
		}
	}
	return bytes
}

// detach copies the records that were not compressed out of the broker's reply.
// Otherwise one stuck partition would keep the whole reply in memory, with all the other topics' records.
func detach(records []*kgo.Record) {
	var room []byte
	move := func(b []byte) []byte {
		if b == nil {
			return nil
		}
		room = append(room, b...)
		return room[len(room)-len(b) : len(room) : len(room)]
	}
	for i, r := range records {
		if r.Attrs.CompressionType() != uint8(kgo.CodecNone) {
			continue
		}
		if room == nil {
			room = make([]byte, 0, sizeOf(records[i:])-len(records[i:])*recordBytes)
		}
		r.Key, r.Value = move(r.Key), move(r.Value)
		for j := range r.Headers {
			r.Headers[j].Value = move(r.Headers[j].Value)
		}
	}
}
