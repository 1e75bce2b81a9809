package ops

import (
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"evsnow/engine/internal/sink"
	"evsnow/engine/internal/wire"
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

	ledgers map[string]*ledger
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

func (v *verifier) isExactlyOnce() bool { return wire.SinkKind(v.route).Delivery(v.route).KeepsTokens }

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
	v.forget()
	if err := v.digestSource(ctx, spans); err != nil {
		return err
	}
	return v.settle(ctx)
}

// compareEach uses no digests.
func (v *verifier) compareEach(ctx context.Context, spans map[string][]sink.Span) error {
	v.forget()
	if err := v.open(ctx, spans); err != nil {
		return err
	}
	return v.settle(ctx)
}

func (v *verifier) forget() {
	v.ledgers = map[string]*ledger{}
	for _, p := range v.partitions {
		v.ledgers[p.Partition] = &ledger{blocks: map[int64]*block{}, lastSeen: -1}
	}
}

func (v *verifier) begin(step string, spans map[string][]sink.Span) {
	v.meter.begin(v.route.Name, step, lengthOf(slices.Concat(slices.Collect(maps.Values(spans))...)...))
}

func (v *verifier) mayBeLate(b *block) bool {
	return !v.trustsOrder || b.lastAwaited > v.ledgers[b.Partition].lastSeen
}

// settle returns once each block is whole, or is known not to be.
func (v *verifier) settle(ctx context.Context) error {
	const firstPause = 500 * time.Millisecond
	for pause := firstPause; ; pause *= 2 {
		isLast := !time.Now().Before(v.visibleAt)
		if err := v.digestTable(ctx); err != nil {
			return err
		}
		var chosen []*block
		for _, b := range v.unsettled() {
			// Beside a run, the last block of each partition is short for a moment. To wait once is cheaper than to open them all.
			canWait := b.hasDigest && (b.wasOpened || (pause == firstPause && b.got.Rows < b.want.Rows && v.mayBeLate(b)))
			if isLast || !canWait {
				b.isOpen, b.tally, b.findings = true, Tally{}, nil
				chosen = append(chosen, b)
			}
		}
		if err := v.open(ctx, spansOf(chosen, joinedGap)); err != nil || v.unsettled() == nil {
			return err
		}
		v.meter.begin(v.route.Name, "waiting for recent rows to show", 0)
		if err := wait(ctx, min(pause, time.Until(v.visibleAt))); err != nil {
			return err
		}
	}
}
