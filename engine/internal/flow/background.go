package flow

import (
	"context"
	"fmt"
	"slices"
	"time"
)

const (
	// Each partition's head costs a request, and services limit the rate of those.
	headsPerPartition    = 100 * time.Millisecond
	caughtUpInterval     = 50 * time.Millisecond
	othersCheckpointsAge = time.Second
)

func (m *Mapping) saveRegularly(ctx context.Context, r *retrier) error {
	for sleep(ctx, m.CheckpointInterval) {
		if err := retryErr(ctx, r, m.committer.flush); err != nil {
			return err
		}
	}
	return nil
}

// watchHeads keeps each partition's end up to date. That gives its lag, and tells a stalled partition from a quiet one.
// It also notices a source that was deleted and recreated while a link to it stayed open.
func (m *Mapping) watchHeads(ctx context.Context, r *retrier) error {
	held := heldBack{}
	for count := len(m.goal); sleep(ctx, untilHeads(count)); {
		extents, err := retry(ctx, r, func(ctx context.Context) ([]Extent, error) { return m.Source.Extents(ctx) })
		if err != nil {
			return err
		}
		count = len(extents)
		heads := make(map[string]int64, count)
		for _, extent := range extents {
			heads[extent.Partition] = extent.Newest.Sequence
			if durable, started := m.committer.last(extent.Partition); started && extent.cameAfter(durable) {
				return m.errRecreated(extent, "the checkpoint", durable.Sequence)
			}
			if p := m.partition(extent.Partition); p != nil {
				p.head.Store(extent.Newest.Sequence)
				p.oldest.Store(extent.Oldest)
				if e := held.check(extent, m.IngestionTimeout); e != nil {
					m.problems.report(StageHeads, extent.Partition, e, 1)
				}
			}
		}
		m.mu.Lock()
		m.heads = heads
		m.mu.Unlock()
	}
	return nil
}

// heldBack has, for each partition in which an open transaction withholds events, since when its head has not moved.
type heldBack map[string]heldHead

type heldHead struct {
	head  int64
	since time.Time
}

// check reports a transaction that has been open for too long. The lag would not show it.
func (h heldBack) check(extent Extent, limit time.Duration) *Error {
	last, known := h[extent.Partition]
	switch {
	case extent.Withheld == 0:
		delete(h, extent.Partition)
	case !known || last.head != extent.Newest.Sequence:
		h[extent.Partition] = heldHead{extent.Newest.Sequence, time.Now()}
	case time.Since(last.since) > limit:
		return &Error{
			What: "a producer's open transaction holds events back",
			Next: "They are read once it ends. For one that hangs, see kafka-transactions.sh find-hanging",
			Err:  fmt.Errorf("%d offsets after %d", extent.Withheld, extent.Newest.Sequence),
		}
	}
	return nil
}

// untilHeads returns the wait before the next request. It ends on a whole second, so that the mappings of one source ask together.
func untilHeads(partitions int) time.Duration {
	return time.Until(time.Now().Add(max(time.Second, time.Duration(partitions)*headsPerPartition)).Truncate(time.Second))
}

// reachedGoal reports whether a run that stops when caught up has no more to wait for in a partition.
func (m *Mapping) reachedGoal(partition string, sequence int64) bool {
	goal, ok := m.goal[partition]
	return m.UntilCaughtUp && ok && sequence >= goal
}

// stopWhenCaughtUp judges this process's partitions by what is durable, and the others by their checkpoints.
// A queue has caught up when it is empty.
func (m *Mapping) stopWhenCaughtUp(ctx context.Context, r *retrier) error {
	var others []Checkpoint
	var loaded time.Time
	for sleep(ctx, caughtUpInterval) {
		m.mu.Lock()
		caughtUp := m.assigned
		for id := range m.partitions {
			caughtUp = caughtUp && (!m.FromQueue || m.Source.(Queue).Empty(id))
		}
		m.mu.Unlock()
		for id := range m.goal {
			if !caughtUp {
				break
			}
			if m.partition(id) != nil {
				durable, started := m.committer.last(id)
				caughtUp = started && m.reachedGoal(id, durable.Sequence)
				continue
			}
			if time.Since(loaded) > othersCheckpointsAge {
				var err error
				if others, err = retry(ctx, r, m.Checkpoints.Load); err != nil {
					return err
				}
				loaded = time.Now()
			}
			caughtUp = slices.ContainsFunc(others, func(c Checkpoint) bool { return c.Partition == id && m.reachedGoal(id, c.Sequence) })
		}
		if caughtUp {
			m.Log.Info("caught up")
			m.stop()
		}
	}
	return nil
}

func (m *Mapping) sampleRates(ctx context.Context, _ *retrier) error {
	for ok := true; ok; ok = sleep(ctx, time.Second) {
		m.mu.Lock()
		m.rates.sample(time.Now(), &m.counters, m.lag())
		m.mu.Unlock()
	}
	return nil
}
