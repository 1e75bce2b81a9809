package ops

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"evsnow/engine/internal/sink"
)

// rowsAbsent is what a check says of an event that has no rows, and should have none yet.
const rowsAbsent = "absent"

// checkInTables looks for the rows of each event.
func checkInTables(ctx context.Context, events []*foundEvent) error {
	bySearch := map[*mappingSearch][]*foundEvent{}
	for _, e := range events {
		if e.search != nil {
			bySearch[e.search] = append(bySearch[e.search], e)
		}
	}
	for s, some := range bySearch {
		if err := s.check(ctx, some); err != nil {
			return forCommand(ctx, err)
		}
	}
	return nil
}

// check looks again for an event that is durable but missing, until its rows have had time to show.
func (s *mappingSearch) check(ctx context.Context, events []*foundEvent) error {
	s.checking.Lock()
	defer s.checking.Unlock()
	visibleAt := s.positionsAt.Add(s.checker.table.VisibleAfter())
	s.checker.letters = s.letters
	for pause := time.Second / 2; ; pause *= 2 {
		isLast := !time.Now().Before(visibleAt)
		byPartition := map[string][]*foundEvent{}
		for _, e := range events {
			byPartition[e.Partition] = append(byPartition[e.Partition], e)
		}
		for _, partition := range slices.Sorted(maps.Keys(byPartition)) {
			if err := s.checkOnce(ctx, byPartition[partition]); err != nil {
				return err
			}
		}
		events = slices.DeleteFunc(slices.Clone(events), func(e *foundEvent) bool { return e.Table != fateMissing })
		if len(events) == 0 {
			return nil
		}
		// Only now is it worth a look at ERROR_TABLE.
		if err := s.checker.readReasons(ctx); err != nil {
			return err
		}
		events = slices.DeleteFunc(events, func(e *foundEvent) bool {
			if reason := s.checker.rejected[e.want.position]; reason != "" {
				e.Table, e.TableDetail = fateRejected, reason
			}
			return e.Table == fateRejected
		})
		if len(events) == 0 || isLast {
			return nil
		}
		if err := wait(ctx, min(pause, time.Until(visibleAt))); err != nil {
			return err
		}
	}
}

// checkOnce takes the events of one partition.
func (s *mappingSearch) checkOnce(ctx context.Context, events []*foundEvent) error {
	slices.SortFunc(events, func(a, b *foundEvent) int { return cmp.Compare(a.Sequence, b.Sequence) })
	spans := make([]sink.Span, len(events))
	for i, e := range events {
		spans[i] = sink.Span{Partition: e.Partition, First: e.Sequence, Last: e.Sequence}
	}
	rowsAt, stop := s.checker.rowsByEvent(ctx, joinSpans(spans, 0), true)
	defer stop()
	for _, e := range events {
		got, err := rowsAt(e.Sequence)
		if err != nil {
			return err
		}
		o, err := s.checker.judge(e.want, got, true)
		if err != nil {
			return err
		}
		isDue := e.Fate == fateDurable || e.Fate == fateUnknown
		switch e.Table, e.TableDetail = o.fate, o.reason; {
		case len(got) == 0 && (o.fate == fateFiltered || o.fate == fateDeadLetter || !isDue):
			e.Table, e.TableDetail = rowsAbsent, ""
		case o.fate != fateLanded:
		case o.altered != "":
			e.Table, e.TableDetail = rowsAltered, o.altered
		case o.duplicated:
			e.Table = rowsDuplicated
		}
	}
	return nil
}
