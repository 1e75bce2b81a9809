package ops

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"evsnow/engine/internal/sink"
)

// A partitionBlocks has the blocks of one partition that have events, by their number. One goroutine uses it at a time.
type partitionBlocks struct {
	blocks map[int64]*block
	// lastSeen is the highest sequence number that has a row.
	lastSeen int64
}

// A block is up to blockWidth consecutive positions of one partition, with the state of their comparison.
type block struct {
	// Span is from its first event to its last.
	sink.Span
	// hasDigest says that want == got proves that it is complete. whole is then its tally.
	hasDigest bool
	want, got sink.Digest
	whole     Tally
	// lastExpected is the last of its events whose rows have not been seen, or 0.
	lastExpected int64

	// isComparing says that it is being compared event by event, and wasCompared that it has been.
	isComparing, wasCompared, isFinal bool
	tally                             Tally
	findings                          []Finding
	// hasPartial says that the table has only some of an event's rows.
	hasPartial bool
}

func (l *partitionBlocks) inOrder() []*block {
	return slices.SortedFunc(maps.Values(l.blocks), func(a, b *block) int { return cmp.Compare(a.First, b.First) })
}

// blockOf returns the block that has a position, and extends it to there. A new block starts as a copy of like.
func (l *partitionBlocks) blockOf(at position, like block) *block {
	b := l.blocks[at.sequence/blockWidth]
	if b == nil {
		b = &like
		b.Span = sink.Span{Partition: at.partition, First: at.sequence}
		l.blocks[at.sequence/blockWidth] = b
	}
	b.Last = max(b.Last, at.sequence)
	return b
}

func (v *verifier) pendingBlocks() (blocks []*block) {
	for _, p := range v.partitions {
		blocks = append(blocks, slices.DeleteFunc(v.blocksOf[p.Partition].inOrder(), func(b *block) bool { return b.isFinal })...)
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
	v.beginStep("reading the source", spans)
	return v.eachPartition(ctx, maxBrowsing, func(ctx context.Context, p *partitionRange) error {
		for _, span := range spans[p.Partition] {
			for want, err := range v.source(ctx, p, span) {
				if err != nil {
					return err
				}
				v.digest(want, v.blocksOf[p.Partition].blockOf(want.position, block{hasDigest: true}))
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
	b.whole.count(fateLanded)
	b.hasDigest, b.lastExpected = b.hasDigest && want.failure == nil, want.sequence
	rows, _ := v.wantedRows(want, false) // Only values can fail.
	for _, row := range rows {
		b.want.Add(want.sequence, row.Item)
	}
}

// digestTable reads the table's digests, and marks as final the blocks whose digests match.
func (v *verifier) digestTable(ctx context.Context) error {
	blocks := slices.DeleteFunc(v.pendingBlocks(), func(b *block) bool { return !b.hasDigest })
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
		if l := v.blocksOf[rows.Partition]; l != nil {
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
			b.isFinal, b.tally, b.findings = true, b.whole, nil
		}
	}
	return nil
}
