package ops

import (
	"bytes"
	"context"
	"slices"
	"time"

	"evsnow/engine/internal/sink"
	"evsnow/engine/internal/wire"
)

// compareBlocks compares, event by event, the blocks that are marked isComparing and those that are new.
func (v *verifier) compareBlocks(ctx context.Context, spans map[string][]sink.Span) error {
	if len(spans) == 0 {
		return nil
	}
	isLast := !time.Now().Before(v.visibleAt)
	v.beginStep("comparing events with rows", spans)
	if err := v.readReasons(ctx); err != nil {
		return err
	}
	return v.eachPartition(ctx, maxComparing, func(ctx context.Context, p *partitionRange) error {
		l := v.blocksOf[p.Partition]
		isWanted := func(at position) bool {
			return (v.only == nil || v.only(at)) && l.blockOf(at, block{isComparing: true}).isComparing
		}
		err := v.judgeEach(ctx, p, spans[p.Partition], v.withValues, isWanted, v.record)
		for _, b := range l.blocks {
			if b.isComparing {
				b.isComparing, b.wasCompared, b.isFinal = false, true, isLast || !v.mayStillLand(b)
			}
		}
		return err
	})
}

// mayStillLand reports whether a block that has been compared lacks rows that may still show.
func (v *verifier) mayStillLand(b *block) bool {
	for _, f := range b.findings {
		// After a repair, an event is still in ERROR_TABLE.
		if f.Kind == fateMissing || (f.Kind == fateRejected && v.repaired > 0) {
			b.lastExpected = f.Last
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
	l := v.blocksOf[want.partition]
	b := l.blocks[want.sequence/blockWidth]
	found := func(kind, detail string) {
		b.findings = addFinding(b.findings, Finding{kind, want.partition, want.sequence, want.sequence, detail})
	}
	b.tally.count(o.fate)
	b.hasPartial = b.hasPartial || o.partly
	switch o.fate {
	case fateLanded:
		l.lastSeen = max(l.lastSeen, want.sequence)
	case fateMissing, fateRejected:
		found(o.fate, o.reason)
	}
	if o.altered != "" {
		b.tally.Altered++
		found(rowsAltered, o.altered)
	}
	if o.duplicated {
		b.tally.Duplicated++
		detail := ""
		if hasEqualLines(want.lines) || (want.rows > 1 && !v.hasAllColumns()) {
			detail = rowsAreAlike
		}
		found(rowsDuplicated, detail)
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
