package ops

import (
	"bytes"
	"cmp"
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

// A ledger has the blocks of one partition that have events, by their number. One goroutine uses it at a time.
type ledger struct {
	blocks map[int64]*block
	// lastSeen is the highest sequence number that has a row.
	lastSeen int64
}

type block struct {
	// Span is from its first event to its last.
	sink.Span
	// hasDigest says that equal digests prove it whole, and whole is its tally then.
	hasDigest bool
	want, got sink.Digest
	whole     Tally
	// lastAwaited is the last of its events whose rows have not been seen, or 0.
	lastAwaited int64

	// isOpen says that it is being compared event by event, and wasOpened that it has been.
	isOpen, wasOpened, isSettled bool
	tally                        Tally
	findings                     []Finding
	// hasPartial says that the table has only some of an event's rows.
	hasPartial bool
}

func (l *ledger) inOrder() []*block {
	return slices.SortedFunc(maps.Values(l.blocks), func(a, b *block) int { return cmp.Compare(a.First, b.First) })
}

// blockOf makes the block if it is new.
func (l *ledger) blockOf(at position, like block) *block {
	b := l.blocks[at.sequence/blockWidth]
	if b == nil {
		b = &like
		b.Span = sink.Span{Partition: at.partition, First: at.sequence}
		l.blocks[at.sequence/blockWidth] = b
	}
	b.Last = max(b.Last, at.sequence)
	return b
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

func (v *verifier) digestSource(ctx context.Context, spans map[string][]sink.Span) (err error) {
	if v.letters, err = v.readLetters(); err != nil {
		return err
	}
	v.begin("reading the source", spans)
	return v.eachPartition(ctx, maxBrowsing, func(ctx context.Context, p *partitionRange) error {
		for _, span := range spans[p.Partition] {
			for want, err := range v.source(ctx, p, span) {
				if err != nil {
					return err
				}
				v.digest(want, v.ledgers[p.Partition].blockOf(want.position, block{hasDigest: true}))
			}
		}
		return nil
	})
}

func (v *verifier) digest(want expectation, b *block) {
	if o, hasNoRows := v.withoutRows(want); hasNoRows {
		b.whole.count(o.fate)
		return
	}
	b.whole.count(isLanded)
	b.hasDigest, b.lastAwaited = b.hasDigest && want.failure == nil, want.sequence
	rows, _ := v.wantedRows(want, false) // Only values can fail.
	for _, row := range rows {
		b.want.Add(want.sequence, row.Item)
	}
}

func (v *verifier) unsettled() (blocks []*block) {
	for _, p := range v.partitions {
		blocks = append(blocks, slices.DeleteFunc(v.ledgers[p.Partition].inOrder(), func(b *block) bool { return b.isSettled })...)
	}
	return blocks
}

func (v *verifier) mayBeLate(b *block) bool {
	return !v.trustsOrder || b.lastAwaited > v.ledgers[b.Partition].lastSeen
}

// spansOf joins the blocks of each partition.
func spansOf(blocks []*block, gap int64) map[string][]sink.Span {
	spans := map[string][]sink.Span{}
	for _, b := range blocks {
		spans[b.Partition] = append(spans[b.Partition], b.Span)
	}
	for partition := range spans {
		spans[partition] = joinSpans(spans[partition], gap)
	}
	return spans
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

// digestTable settles the blocks whose digests are equal.
func (v *verifier) digestTable(ctx context.Context) error {
	blocks := slices.DeleteFunc(v.unsettled(), func(b *block) bool { return !b.hasDigest })
	if len(blocks) == 0 {
		return nil
	}
	v.meter.begin(v.route.Name, "counting in the table", 0)
	var spans []sink.Span
	joined := spansOf(blocks, joinedGap)
	for _, p := range v.partitions {
		spans = append(spans, joined[p.Partition]...)
	}
	for _, b := range blocks {
		b.got = sink.Digest{}
	}
	if err := v.reader.Digests(ctx, spans, blockWidth, func(rows sink.Span, d sink.Digest) {
		if l := v.ledgers[rows.Partition]; l != nil {
			l.lastSeen = max(l.lastSeen, rows.Last)
			if b := l.blocks[rows.First/blockWidth]; b != nil {
				b.got = d
			}
		}
	}); err != nil {
		return err
	}
	for _, b := range blocks {
		if b.got == b.want {
			b.isSettled, b.tally, b.findings = true, b.whole, nil
		}
	}
	return nil
}

// open compares the events of the blocks that are open, and of those that are new.
func (v *verifier) open(ctx context.Context, spans map[string][]sink.Span) error {
	if len(spans) == 0 {
		return nil
	}
	isLast := !time.Now().Before(v.visibleAt)
	v.begin("comparing events with rows", spans)
	if err := v.readReasons(ctx); err != nil {
		return err
	}
	return v.eachPartition(ctx, maxComparing, func(ctx context.Context, p *partitionRange) error {
		l := v.ledgers[p.Partition]
		isWanted := func(at position) bool {
			return (v.only == nil || v.only(at)) && l.blockOf(at, block{isOpen: true}).isOpen
		}
		err := v.judgeEach(ctx, p, spans[p.Partition], v.withValues, isWanted, v.record)
		for _, b := range l.blocks {
			if b.isOpen {
				b.isOpen, b.wasOpened, b.isSettled = false, true, isLast || !v.isAwaited(b)
			}
		}
		return err
	})
}

// isAwaited reports whether a block that has been compared lacks rows that may still show.
func (v *verifier) isAwaited(b *block) bool {
	for _, f := range b.findings {
		// After a repair, an event is still in ERROR_TABLE.
		if f.Kind == isMissing || (f.Kind == isRejected && v.repaired > 0) {
			b.lastAwaited = f.Last
			if v.mayBeLate(b) {
				return true
			}
		}
	}
	return false
}

// judgeEach reads the source and the table side by side, so its memory does not grow with the spans.
func (v *verifier) judgeEach(
	ctx context.Context, p *partitionRange, spans []sink.Span, withValues bool,
	isWanted func(position) bool, visit func(expectation, outcome) error,
) error {
	if spans == nil {
		return nil
	}
	rowsAt, stop := v.rowsByEvent(ctx, spans, withValues)
	defer stop()
	for _, span := range spans {
		for want, err := range v.source(ctx, p, span) {
			if err != nil {
				return err
			}
			if !isWanted(want.position) {
				continue
			}
			got, err := rowsAt(want.sequence)
			if err != nil {
				return err
			}
			o, err := v.judge(want, got, withValues)
			if err == nil {
				err = visit(want, o)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (v *verifier) record(want expectation, o outcome) error {
	l := v.ledgers[want.partition]
	b := l.blocks[want.sequence/blockWidth]
	found := func(kind, detail string) {
		b.findings = addFinding(b.findings, Finding{kind, want.partition, want.sequence, want.sequence, detail})
	}
	b.tally.count(o.fate)
	b.hasPartial = b.hasPartial || o.partly
	switch o.fate {
	case isLanded:
		l.lastSeen = max(l.lastSeen, want.sequence)
	case isMissing, isRejected:
		found(o.fate, o.reason)
	}
	if o.altered != "" {
		b.tally.Altered++
		found(isAltered, o.altered)
	}
	if o.duplicated {
		b.tally.Duplicated++
		detail := ""
		if hasEqualLines(want.lines) || (want.rows > 1 && !v.hasAllColumns()) {
			detail = rowsAreAlike
		}
		found(isDuplicated, detail)
	}
	if v.onOutcome != nil {
		v.onOutcome(want.position, o)
	}
	return nil
}

// hasAllColumns reports whether lines that differ are sure to differ in the table's columns that are compared.
func (v *verifier) hasAllColumns() bool {
	return v.reader.HasItem() || (!slices.Contains(v.changing, true) && len(v.changing) >= len(wire.Columns(v.route)))
}

func hasEqualLines(lines []byte) bool {
	all := slices.SortedFunc(bytes.Lines(lines), bytes.Compare)
	return len(slices.CompactFunc(all, bytes.Equal)) < len(all)
}
