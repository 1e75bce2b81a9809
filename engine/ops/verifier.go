package ops

import (
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"evsnow/engine/internal/sink"
)

const (
	// blockWidth is how many positions one digest stands for. Only a block whose digests differ is compared event by event.
	blockWidth = 1024
	// joinedGap is how many positions are read for nothing, to save opening the source again.
	joinedGap = 2 * blockWidth
	// maxComparing is how many partitions are compared at once. Each holds one of a login's few connections.
	maxComparing = 3
)

// A verifier compares one mapping's source with its table.
//
// It reads the source once, and keeps only a digest for each block of positions. One statement gives the table's digests.
// It then reads the blocks that differ again, on both sides. Rows show a little after they are durable, so it looks
// again at a block that lacks some, until they are there or have had time enough.
type verifier struct {
	*comparer
	// source gives the events of a span.
	source     func(context.Context, *partitionRange, sink.Span) iter.Seq2[expectation, error]
	withValues bool
	// trustsOrder says that an event is surely missing if a later one of its partition can be seen.
	trustsOrder bool
	// only and onOutcome may be nil. They choose the events to compare, and are told what became of each, on any goroutine.
	only      func(position) bool
	onOutcome func(position, outcome)

	// blocksOf is by partition.
	blocksOf map[string]*partitionBlocks
	// visibleAt is when all that is durable can be seen.
	visibleAt  time.Time
	isCompared bool
	// unplaced counts the table's rows that have no position, and repaired the events that were sent.
	unplaced, repaired int64
}

func newVerifier(in *inspection) *verifier { return &verifier{comparer: &comparer{inspection: in}} }

func (v *verifier) connect(ctx context.Context) error {
	c, err := newComparer(ctx, v.inspection)
	if err == nil {
		v.comparer, v.source, v.visibleAt = c, c.expectations, v.positionsAt.Add(c.table.VisibleAfter())
	}
	return err
}

// compareRanges compares each partition's range.
func (v *verifier) compareRanges(ctx context.Context) error {
	spans := map[string][]sink.Span{}
	for _, p := range v.partitions {
		if p.from <= p.through {
			spans[p.Partition] = []sink.Span{p.span()}
		}
	}
	if v.withValues {
		return v.compareEach(ctx, spans)
	}
	v.resetBlocks()
	if err := v.digestSource(ctx, spans); err != nil {
		return err
	}
	return v.compareUntilFinal(ctx)
}

// compareEach compares the spans event by event, without digests.
func (v *verifier) compareEach(ctx context.Context, spans map[string][]sink.Span) error {
	v.resetBlocks()
	if err := v.compareBlocks(ctx, spans); err != nil {
		return err
	}
	return v.compareUntilFinal(ctx)
}

func (v *verifier) resetBlocks() {
	v.blocksOf = map[string]*partitionBlocks{}
	for _, p := range v.partitions {
		v.blocksOf[p.Partition] = &partitionBlocks{blocks: map[int64]*block{}, lastSeen: -1}
	}
}

func (v *verifier) beginStep(step string, spans map[string][]sink.Span) {
	v.meter.begin(v.route.Name, step, lengthOf(slices.Concat(slices.Collect(maps.Values(spans))...)...))
}

func (v *verifier) mayBeLate(b *block) bool {
	return !v.trustsOrder || b.lastExpected > v.blocksOf[b.Partition].lastSeen
}

// compareUntilFinal repeats the comparison, with backoff, until each block matches or its missing rows can no longer appear.
func (v *verifier) compareUntilFinal(ctx context.Context) error {
	const firstPause = 500 * time.Millisecond
	for pause := firstPause; ; pause *= 2 {
		isLast := !time.Now().Before(v.visibleAt)
		if err := v.digestTable(ctx); err != nil {
			return err
		}
		var chosen []*block
		for _, b := range v.pendingBlocks() {
			// While a run is writing, each partition's last block lacks rows for a moment. One wait is cheaper than comparing their events.
			canWait := b.hasDigest && (b.wasCompared || (pause == firstPause && b.got.Rows < b.want.Rows && v.mayBeLate(b)))
			if isLast || !canWait {
				b.isComparing, b.tally, b.findings = true, Tally{}, nil
				chosen = append(chosen, b)
			}
		}
		if err := v.compareBlocks(ctx, spansOf(chosen, joinedGap)); err != nil || v.pendingBlocks() == nil {
			return err
		}
		v.meter.begin(v.route.Name, "waiting for recent rows to show", 0)
		if err := wait(ctx, min(pause, time.Until(v.visibleAt))); err != nil {
			return err
		}
	}
}
