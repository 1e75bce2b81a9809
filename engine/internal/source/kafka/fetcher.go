package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func fetchOptions(d *decompressor) []kgo.Opt {
	return []kgo.Opt{
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		// A partition that ends in a transaction's marker would otherwise lag by one for ever.
		kgo.KeepControlRecords(),
		// If Kafka no longer has an offset, the loop decides what to do. The client must not reset it.
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		// Keep this short, since a partition that is resumed waits for the fetch in progress.
		kgo.FetchMaxWait(250 * time.Millisecond),
		kgo.WithDecompressor(d), kgo.WithHooks(d),
	}
}

// A fetcher polls for all of a cluster's readers. It adds and removes them only
// between polls, so that none can get records that were fetched for an earlier one.
type fetcher struct {
	client       *kgo.Client
	decompressor *decompressor
	stop         func()
	// progress is signalled when a reader has taken records, or records have been released.
	progress chan struct{}
	// held is the bytes that all the streams hold. full says that fetching has stopped because of them.
	held atomic.Int64
	full atomic.Bool

	mu sync.Mutex
	// wanted is what the client should be reading. interrupt ends the poll in progress.
	wanted    map[topicPartition]*queue
	interrupt context.CancelFunc
}

func startFetcher(client *kgo.Client, d *decompressor) *fetcher {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	f := &fetcher{
		client: client, decompressor: d, stop: func() { cancel(); <-done },
		progress: make(chan struct{}, 1), wanted: map[topicPartition]*queue{}, interrupt: func() {},
	}
	go func() {
		defer close(done)
		f.run(ctx)
	}()
	return f
}

// run polls until ctx ends. Opening or closing a queue interrupts the poll, and the client's partitions are then adjusted.
func (f *fetcher) run(ctx context.Context) {
	var reading, wanted map[topicPartition]*queue
	var polling context.Context
	// busy estimates how many partitions have had records recently.
	var busy int
	for ctx.Err() == nil {
		if polling == nil || polling.Err() != nil {
			f.mu.Lock()
			polling, f.interrupt = context.WithCancel(ctx)
			wanted = maps.Clone(f.wanted)
			f.mu.Unlock()
			busy = len(wanted)
			f.plan(len(wanted), busy)
			f.adjust(reading, wanted)
			reading = wanted
		}
		fetches := f.client.PollFetches(polling)
		f.decompressor.polled()
		filled := f.distribute(reading, fetches)
		// One poll returns the partitions of only one or a few brokers, so scale its count up.
		busy = min(max(len(filled)*len(f.client.DiscoveredBrokers()), busy*3/4), len(reading))
		f.plan(len(reading), busy)
		f.awaitReaders(ctx, reading, filled)
		f.awaitRoom(ctx)
	}
}

func (f *fetcher) plan(partitions, busy int) {
	f.client.UpdateFetchMaxBytes(f.decompressor.plan(len(f.client.DiscoveredBrokers()), partitions, busy))
}

// adjust makes the client read the wanted partitions in place of those that it is reading.
func (f *fetcher) adjust(reading, wanted map[topicPartition]*queue) {
	removed := map[string][]int32{}
	kept := map[string]bool{}
	for p, q := range reading {
		if wanted[p] == q {
			kept[p.topic] = true
		} else {
			removed[p.topic] = append(removed[p.topic], p.number)
		}
	}
	if len(removed) > 0 {
		f.client.RemoveConsumePartitions(removed)
		f.client.ResumeFetchPartitions(removed)
		// The client never reads a topic that was deleted and created again, unless it has forgotten the old one.
		unused := slices.DeleteFunc(slices.Collect(maps.Keys(removed)), func(topic string) bool { return kept[topic] })
		f.client.PurgeTopicsFromClient(unused...)
	}
	added := map[string]map[int32]kgo.Offset{}
	f.mu.Lock()
	for p, q := range wanted {
		if reading[p] == q {
			continue
		}
		if added[p.topic] == nil {
			added[p.topic] = map[int32]kgo.Offset{}
		}
		added[p.topic][p.number] = kgo.NoResetOffset().At(q.from)
		if q.share.Room() == 0 {
			f.pause(q)
		}
	}
	f.mu.Unlock()
	if len(added) > 0 {
		f.client.AddConsumePartitions(added)
	}
}

// distribute puts the results of a poll into the queues, and returns the queues that got something.
func (f *fetcher) distribute(reading map[topicPartition]*queue, fetches kgo.Fetches) (filled []*queue) {
	f.mu.Lock()
	defer f.mu.Unlock()
	enqueue := func(q *queue, result fetchResult) {
		if q == nil || f.wanted[q.topicPartition] != q || q.overflowed {
			return
		}
		if result.err == nil {
			result.records, q.overflowed = f.trimToFit(q.share, result.records)
			result.release = f.hold(q.share, result.records)
		}
		if len(result.records) > 0 || result.err != nil {
			q.fetched = append(q.fetched, result)
		}
		if q.overflowed {
			q.fetched = append(q.fetched, fetchResult{err: errOverflow})
			f.pause(q)
		}
		filled = append(filled, q)
		signal(q.ready)
	}
	for _, fetch := range fetches {
		for _, t := range fetch.Topics {
			for _, p := range t.Partitions {
				q := reading[topicPartition{t.Topic, p.Partition}]
				if len(p.Records) > 0 {
					if len(fetch.Topics) > 1 {
						detach(p.Records)
					}
					enqueue(q, fetchResult{records: p.Records, topicID: topicIDText(t.TopicID)})
				}
				switch {
				case p.Err == nil, errors.Is(p.Err, errRoundFull), errors.Is(p.Err, context.Canceled):
				case p.Partition >= 0:
					enqueue(q, fetchResult{err: p.Err})
				default:
					// The error is for a whole topic or, if it names none, for the whole client.
					for _, q := range reading {
						if t.Topic == "" || t.Topic == q.topic {
							enqueue(q, fetchResult{err: p.Err})
						}
					}
				}
			}
		}
	}
	return filled
}
