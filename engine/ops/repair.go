package ops

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"evsnow/engine/internal/event"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/sink"
	"evsnow/engine/internal/wire"
)

// repair sends the rows that the comparison has found lacking, and compares their blocks again.
//
// It may be killed at any point, and repeated. Once the channel is open, each row of an earlier repair has either
// landed or never will. Only then does it check again which rows are missing.
func (v *verifier) repair(ctx context.Context) error {
	var blocks []*block
	hasPartial := false
	for _, l := range v.blocksOf {
		for _, b := range l.blocks {
			if b.tally.Missing+b.tally.Rejected > 0 {
				blocks, hasPartial = append(blocks, b), hasPartial || b.hasPartial
			}
		}
	}
	if blocks == nil {
		return nil
	}
	v.meter.begin(v.route.Name, "opening the repair's channel", 0)
	channel, err := openRepairChannel(ctx, v.services, v.route)
	if err != nil {
		return err
	}
	spans := spansOf(blocks, joinedGap)
	v.beginStep("sending what is missing", spans)
	if err := v.readReasons(ctx); err != nil {
		return err
	}
	var sent atomic.Int64
	err = v.eachPartition(ctx, maxComparing, func(ctx context.Context, p *partitionRange) error {
		// Without items, only the values tell which of an event's rows are there.
		r := &repairer{verifier: v, partition: p, channel: channel, sent: &sent, withValues: hasPartial}
		return v.judgeEach(ctx, p, spans[p.Partition], r.withValues, v.wasReportedMissing, func(want expectation, o outcome) error {
			return r.send(ctx, want, o)
		})
	})
	if err == nil {
		err = channel.finish(ctx)
	}
	if err != nil {
		return err
	}
	v.repaired += sent.Load()
	v.visibleAt = time.Now().Add(sink.CommitVisibleAfter)
	if channel.rejected > 0 {
		v.note("Snowflake rejected %d of the rows that were sent: %s", channel.rejected, channel.reason)
	}
	for _, b := range blocks {
		b.isFinal, b.wasCompared = false, false
	}
	return v.compareUntilFinal(ctx)
}

// wasReportedMissing limits a repair to the events that were reported.
// Another may only seem to lack rows, as when its letter has just been replayed.
func (v *verifier) wasReportedMissing(at position) bool {
	b := v.blocksOf[at.partition].blocks[at.sequence/blockWidth]
	return b != nil && slices.ContainsFunc(b.findings, func(f Finding) bool {
		return (f.Kind == fateMissing || f.Kind == fateRejected) && f.First <= at.sequence && at.sequence <= f.Last
	})
}

// A repairer sends the lacking rows of one partition.
type repairer struct {
	*verifier
	partition  *partitionRange
	channel    *repairChannel
	sent       *atomic.Int64
	withValues bool
	// adding is made only for auto_columns. Unlike the comparison's transform, it adds columns to the table.
	adding flow.Transform
}

var errChanged = errors.New("the table has changed since it was compared; repair it again")

func (r *repairer) send(ctx context.Context, want expectation, o outcome) (err error) {
	switch {
	case o.fate != fateMissing && o.fate != fateRejected:
		return nil
	case o.partly && !r.withValues:
		return errChanged
	case want.failure == nil && want.event != nil && wire.HasAutoColumns(r.route):
		if want, err = r.addColumns(ctx, want); err != nil {
			return err
		}
	}
	if want.failure != nil {
		return r.deadLetter(want)
	}
	var rows []byte
	lines := slices.Collect(bytes.Lines(want.lines))
	for _, i := range o.lacking {
		rows = append(rows, lines[i]...)
	}
	r.sent.Add(1)
	return r.channel.add(ctx, rows)
}

func (r *repairer) addColumns(ctx context.Context, want expectation) (_ expectation, err error) {
	if r.adding == nil {
		if r.adding, err = checkedTransform(ctx, r.services, r.route, want.partition, sink.InTarget); err != nil {
			return want, err
		}
	}
	return expect(r.adding, want.event, nil)
}

// deadLetter keeps an event that cannot be sent, as a run would.
func (r *repairer) deadLetter(want expectation) error {
	e := want.event
	record, err := e.Record.(event.Original).Original()
	if err != nil {
		return err
	}
	letter := flow.DeadLetter{
		Partition: e.Partition, Position: e.Position, SourceCreated: r.partition.Created, SourceID: r.partition.SourceID,
		Reason: want.failure.Error(), Record: record, Body: e.Body.Bytes,
	}
	if cause, ok := errors.AsType[*flow.ShapeError](want.failure); ok {
		letter.Step, letter.Column = cause.Step, cause.Column
	}
	if _, err := r.services.NewDeadLetters(r.route).Put(letter); err != nil {
		return &flow.Error{What: "a dead letter cannot be written", Err: err, Next: "Make room in state_dir, and repair again"}
	}
	return nil
}
