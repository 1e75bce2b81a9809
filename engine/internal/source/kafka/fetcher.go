package kafka

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// fetchBytes is what one round of fetches asks for, over all partitions. A broker may exceed it by one batch for each.
	fetchBytes                           = 8 << 20
	minPartitionBytes, maxPartitionBytes = 16 << 10, 1 << 20
	// A partition that has not taken its records is paused once no other has for patience, or after maxPatience.
	patience, maxPatience = 100 * time.Millisecond, time.Second
)

var fetchOptions = []kgo.Opt{
	kgo.FetchIsolationLevel(kgo.ReadCommitted()),
	// A partition that ends in a transaction's marker would otherwise lag by one for ever.
	kgo.KeepControlRecords(),
	// A position that Kafka no longer has is for the core to judge.
	kgo.ConsumeResetOffset(kgo.NoResetOffset()),
	// A partition that is resumed waits for the fetch that is under way.
	kgo.FetchMaxWait(250 * time.Millisecond),
}

// A fetcher polls for all of a cluster's readers. It adds and removes them only
// between polls, so that none can get records that were fetched for an earlier one.
type fetcher struct {
	client *kgo.Client
	stop   func()
	// taken hints that a reader has emptied its queue.
	taken chan struct{}

	mu sync.Mutex
	// wanted is what the client should be reading, and interrupt ends the poll under way.
	wanted    map[place]*queue
	interrupt context.CancelFunc
}

// A queue holds what has been fetched for one reader.
type queue struct {
	place
	from  int64
	ready chan struct{}

	// Under the fetcher's lock.
	fetched []fetched
	paused  bool
}

type fetched struct {
	records []*kgo.Record
	topicID string
	err     error
}

func startFetcher(client *kgo.Client) *fetcher {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	f := &fetcher{client: client, stop: func() { cancel(); <-done }, taken: make(chan struct{}, 1), wanted: map[place]*queue{}, interrupt: func() {}}
	go func() {
		defer close(done)
		f.run(ctx)
	}()
	return f
}

func hint(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (f *fetcher) open(p place, from int64) *queue {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.wanted[p] = &queue{place: p, from: from, ready: make(chan struct{}, 1)}
	f.interrupt()
	return f.wanted[p]
}

func (f *fetcher) close(q *queue) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if q.fetched = nil; f.wanted[q.place] == q {
		delete(f.wanted, q.place)
	}
	f.interrupt()
}

// take returns the oldest fetch in a queue, if it has one.
func (f *fetcher) take(q *queue) (next fetched, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if ok = len(q.fetched) > 0; ok {
		next = q.fetched[0]
		q.fetched = slices.Delete(q.fetched, 0, 1)
		hint(f.taken)
	}
	if q.paused && len(q.fetched) == 0 {
		q.paused = false
		f.client.ResumeFetchPartitions(q.only())
	}
	return next, ok
}

func (p place) only() map[string][]int32 { return map[string][]int32{p.topic: {p.number}} }

func (f *fetcher) run(ctx context.Context) {
	var reading, wanted map[place]*queue
	var polling context.Context
	for ctx.Err() == nil {
		if polling == nil || polling.Err() != nil {
			f.mu.Lock()
			polling, f.interrupt = context.WithCancel(ctx)
			wanted = maps.Clone(f.wanted)
			f.mu.Unlock()
			f.adjust(reading, wanted)
			reading = wanted
		}
		f.await(ctx, f.deal(reading, f.client.PollFetches(polling)))
	}
}

func (f *fetcher) adjust(reading, wanted map[place]*queue) {
	removed, added, kept := map[string][]int32{}, map[string]map[int32]kgo.Offset{}, map[string]bool{}
	for p, q := range reading {
		if wanted[p] == q {
			kept[p.topic] = true
		} else {
			removed[p.topic] = append(removed[p.topic], p.number)
		}
	}
	for p, q := range wanted {
		if reading[p] == q {
			continue
		}
		if added[p.topic] == nil {
			added[p.topic] = map[int32]kgo.Offset{}
		}
		added[p.topic][p.number] = kgo.NoResetOffset().At(q.from)
	}
	if len(removed) > 0 {
		f.client.RemoveConsumePartitions(removed)
		f.client.ResumeFetchPartitions(removed)
		// The client never reads a topic that was made again, unless it has forgotten the old one.
		f.client.PurgeTopicsFromClient(slices.DeleteFunc(slices.Collect(maps.Keys(removed)), func(topic string) bool { return kept[topic] })...)
	}
	if len(added) > 0 {
		f.client.UpdateFetchMaxBytes(fetchBytes, int32(min(max(fetchBytes/len(wanted), minPartitionBytes), maxPartitionBytes)))
		f.client.AddConsumePartitions(added)
	}
}

// deal returns the queues that have got something.
func (f *fetcher) deal(reading map[place]*queue, fetches kgo.Fetches) (fed []*queue) {
	f.mu.Lock()
	defer f.mu.Unlock()
	feed := func(q *queue, what fetched) {
		if q != nil && f.wanted[q.place] == q {
			q.fetched, fed = append(q.fetched, what), append(fed, q)
			hint(q.ready)
		}
	}
	for _, fetch := range fetches {
		for _, t := range fetch.Topics {
			for _, p := range t.Partitions {
				// An error of no partition is the poll's own end, or one that the next look at the heads meets too.
				q := reading[place{t.Topic, p.Partition}]
				if len(p.Records) > 0 {
					feed(q, fetched{records: p.Records, topicID: idOf(t.TopicID)})
				}
				if p.Err != nil {
					feed(q, fetched{err: p.Err})
				}
			}
		}
	}
	return fed
}

// await holds back the next poll until the readers have taken the last, or pauses those that do not.
// Pausing at once would throw away the fetch that the client has already made.
func (f *fetcher) await(ctx context.Context, fed []*queue) {
	deadline := time.Now().Add(maxPatience)
	for late := false; ctx.Err() == nil; {
		f.mu.Lock()
		fed = slices.DeleteFunc(fed, func(q *queue) bool {
			if late && len(q.fetched) > 0 {
				q.paused = true
				f.client.PauseFetchPartitions(q.only())
			}
			return q.paused || len(q.fetched) == 0
		})
		f.mu.Unlock()
		if len(fed) == 0 {
			return
		}
		select {
		case <-f.taken:
			late = time.Now().After(deadline)
		case <-time.After(patience):
			late = true
		}
	}
}
