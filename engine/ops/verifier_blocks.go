package ops

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"evsnow/engine/internal/sink"
)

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

func (v *verifier) unsettled() (blocks []*block) {
	for _, p := range v.partitions {
		blocks = append(blocks, slices.DeleteFunc(v.ledgers[p.Partition].inOrder(), func(b *block) bool { return b.isSettled })...)
	}
	return blocks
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
