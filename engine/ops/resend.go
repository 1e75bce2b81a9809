package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"

	"evsnow/config"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/sink"
)

// Resend sends the rows that [RejectedRows] lists, and says what has become of each. It shapes an event again with the settings as they
// are now, and sends only the rows that the table lacks. If the source no longer has the event, or is a queue, it sends the stored row.
func Resend(ctx context.Context, cfg *config.Config, options RejectedOptions) ([]RejectedRow, error) {
	return eachErrorTable(ctx, cfg, options, func(ctx context.Context, t *errorTable) ([]*rejection, error) {
		chosen := t.chosen(false)
		if len(chosen) == 0 {
			return nil, nil
		}
		if err := t.files.AddResent(); err != nil {
			return nil, &flow.Error{What: "nothing was sent, since state_dir cannot keep a record of it", Err: err}
		}
		return chosen, t.resend(ctx, chosen)
	})
}

var errRowAhead = errors.New("the mapping's position has not passed its event, so a run may send that again. Try again later")

func (t *errorTable) resend(ctx context.Context, chosen []*rejection) error {
	placed := slices.DeleteFunc(slices.Clone(chosen), func(r *rejection) bool { return r.Sequence == nil })
	if len(placed) > 0 && t.positionsErr != nil {
		return t.positionsErr
	}
	durable := map[string]int64{}
	for _, p := range t.partitions {
		durable[p.Partition] = p.durable
	}
	placed = slices.DeleteFunc(placed, func(r *rejection) bool {
		if r.at.Sequence > durable[r.Partition] {
			r.Error = errRowAhead.Error()
		}
		return r.Error != ""
	})
	if len(placed) > 0 {
		if err := t.repairEvents(ctx, placed, t.comparer.expectations); err != nil {
			return err
		}
	}
	// The source no longer has the events of those that are left.
	left := slices.DeleteFunc(slices.Clone(chosen), func(r *rejection) bool { return r.State != fateRejected || r.Error != "" })
	return t.resendStored(ctx, left)
}

// repairEvents is a repair of only some events. It leaves as they are the rows of which source gives no event.
func (t *errorTable) repairEvents(
	ctx context.Context, rows []*rejection, source func(context.Context, *partitionRange, sink.Span) iter.Seq2[expectation, error],
) error {
	events, spans := map[position][]*rejection{}, map[string][]sink.Span{}
	for _, r := range rows {
		events[r.position()] = append(events[r.position()], r)
		spans[r.Partition] = append(spans[r.Partition], r.span())
	}
	for partition := range spans {
		spans[partition] = joinSpans(spans[partition], joinedGap)
	}
	var outcomes sync.Map
	v := &verifier{
		comparer: t.comparer, source: source, visibleAt: t.positionsAt.Add(t.comparer.table.VisibleAfter()),
		only:      func(at position) bool { return events[at] != nil },
		onOutcome: func(at position, o outcome) { outcomes.Store(at, o) },
	}
	if err := v.compareEach(ctx, spans); err != nil {
		return err
	}
	if err := v.repair(ctx); err != nil {
		return err
	}
	var untraceable []string
	for _, r := range rows {
		found, _ := outcomes.Load(r.position())
		switch o, ok := found.(outcome); {
		case !ok:
		case o.fate == fateRejected || o.fate == fateMissing:
			r.Error = "it has still not landed: " + cmp.Or(o.reason, "it is not in the table")
		default:
			if r.State = o.fate; o.fate != fateLanded || !r.isTraceable {
				untraceable = append(untraceable, r.key())
			}
		}
	}
	// If it is rejected again, the run must not count that as a new row.
	if err := t.each(ctx, func(*rejection, string) error { return nil }); err != nil {
		return err
	}
	return t.files.AddResent(untraceable...)
}

// resendStored reads ERROR_TABLE again for the whole rows, and sends them in batches that bound its memory.
func (t *errorTable) resendStored(ctx context.Context, rows []*rejection) error {
	const batchBytes = 32 << 20
	if len(rows) == 0 {
		return nil
	}
	byID := make(map[string]*rejection, len(rows))
	for _, r := range rows {
		byID[r.ID] = r
	}
	batch, size := map[*rejection][]byte{}, 0
	err := t.each(ctx, func(found *rejection, line string) error {
		if r := byID[found.ID]; r != nil {
			batch[r], size = []byte(line+"\n"), size+len(line)
		}
		if len(batch) < maxChannels && size < batchBytes {
			return nil
		}
		full := batch
		batch, size = map[*rejection][]byte{}, 0
		return t.sendLines(ctx, full)
	})
	if err != nil {
		return err
	}
	return t.sendLines(ctx, batch)
}

func (t *errorTable) sendLines(ctx context.Context, lines map[*rejection][]byte) error {
	var traceable, others []*rejection
	events := map[position]expectation{}
	for r, line := range lines {
		if !r.isTraceable {
			others = append(others, r)
			continue
		}
		e := events[r.position()]
		traceable = append(traceable, r)
		events[r.position()] = expectation{position: r.position(), lines: append(e.lines, line...), rows: e.rows + 1}
	}
	if traceable != nil {
		inOrder := slices.SortedFunc(maps.Values(events), func(a, b expectation) int { return cmp.Compare(a.sequence, b.sequence) })
		if err := t.repairEvents(ctx, traceable, func(_ context.Context, _ *partitionRange, s sink.Span) iter.Seq2[expectation, error] {
			return func(yield func(expectation, error) bool) {
				for _, e := range inOrder {
					if e.partition == s.Partition && e.sequence >= s.First && e.sequence <= s.Last && !yield(e, nil) {
						return
					}
				}
			}
		}); err != nil {
			return err
		}
	}
	return t.sendUntraceable(ctx, others, lines)
}

// sendUntraceable gives each row a channel of its own, since nothing else tells whether it has landed.
func (t *errorTable) sendUntraceable(ctx context.Context, rows []*rejection, lines map[*rejection][]byte) error {
	if rows == nil {
		return nil
	}
	t.meter.begin(t.route.Name, "sending the stored rows", 0)
	to, err := t.services.Sink(t.route).OpenDirect(ctx)
	if err != nil {
		return err
	}
	parts := make([]*part, len(rows))
	for i, r := range rows {
		if parts[i], err = partOf(to, lines[r]); err != nil {
			return fmt.Errorf("%s: %w", r.ID, err)
		}
	}
	newPartSender(t.services.Config).send(ctx, to, parts)
	var landed []string
	for i, r := range rows {
		switch p := parts[i]; {
		case p.err != nil:
			r.Error = p.err.Error()
		case p.progress.Rejected > 0:
			r.Error = "it has still not landed: " + p.progress.Reason
		default:
			r.State, landed = fateLanded, append(landed, r.key())
		}
	}
	return t.files.AddResent(landed...)
}
