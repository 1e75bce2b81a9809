package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"evsnow/engine/internal/flow"
)

// A queue holds what has been fetched for one reader.
type queue struct {
	topicPartition
	from int64
	// share is the stream's.
	share *flow.Share
	ready chan struct{}

	// The fetcher's mu guards these.
	fetched []fetchResult
	paused  bool
	// overflowed says that records were dropped for lack of room. The queue takes no more, and its reader opens a new one.
	overflowed bool
}

// A fetchResult is one partition's part of a poll: records, or an error.
type fetchResult struct {
	records []*kgo.Record
	// release gives the records' bytes back to the share. It is nil with an error.
	release func()
	topicID string
	err     error
}

// open starts fetching a partition from an offset. The new queue replaces any earlier one of that partition.
func (f *fetcher) open(p topicPartition, from int64, share *flow.Share) *queue {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.wanted[p] = &queue{topicPartition: p, from: from, share: share, ready: make(chan struct{}, 1)}
	f.interrupt()
	return f.wanted[p]
}

func (f *fetcher) close(q *queue) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, dropped := range q.fetched {
		if dropped.release != nil {
			dropped.release()
		}
	}
	q.fetched = nil
	if f.wanted[q.topicPartition] == q {
		delete(f.wanted, q.topicPartition)
	}
	f.interrupt()
}

// take returns the oldest fetch in a queue. If there is none, it says whether the queue is paused.
func (f *fetcher) take(q *queue) (next *fetchResult, paused bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(q.fetched) == 0 {
		return nil, q.paused
	}
	next = new(q.fetched[0])
	q.fetched = slices.Delete(q.fetched, 0, 1)
	signal(f.progress)
	return next, false
}

// pause stops fetching for a queue. Its reader resumes it, once it is empty and its stream has room. The caller holds f.mu.
func (f *fetcher) pause(q *queue) {
	if !q.paused && f.wanted[q.topicPartition] == q {
		q.paused = true
		f.client.PauseFetchPartitions(q.asMap())
		signal(q.ready)
	}
}

func (f *fetcher) resume(q *queue) {
	f.mu.Lock()
	defer f.mu.Unlock()
	q.paused = false
	f.client.ResumeFetchPartitions(q.asMap())
}

// signal wakes the receiver of a channel that has a buffer of one. It never blocks.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
