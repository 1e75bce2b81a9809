package ops

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"evsnow/engine/internal/sink"
)

// compareRows is [smoke.compare] for a mapping that has expressions.
func (s *smoke) compareRows(ctx context.Context) error {
	found, err := s.findRows(ctx)
	if err != nil {
		return err
	}
	r, whole := &s.report, 0
	r.Missing, r.Duplicated, r.Altered, r.Rejected = []string{}, []string{}, []string{}, []Rejected{}
	s.alteredColumns = map[string]bool{}
	for _, e := range s.shaped.events {
		m := s.shaped.match(e.rows, found[e.id])
		delete(found, e.id)
		switch {
		case m.altered != nil || m.unwanted:
			r.Altered = append(r.Altered, e.id)
		case m.lacking != nil:
			r.Missing = append(r.Missing, e.id)
		default:
			whole++
		}
		if m.duplicated {
			r.Duplicated = append(r.Duplicated, e.id)
		}
		for _, name := range columnNames(s.shaped.reader, m.altered) {
			s.alteredColumns[name] = true
		}
	}
	// These rows have this run's tag, and are none of its events.
	r.Altered = append(r.Altered, slices.Sorted(maps.Keys(found))...)
	s.reach(stageVisible, whole)
	return nil
}

// findRows returns the table's rows by the id of their event.
func (s *smoke) findRows(ctx context.Context) (map[string][]sink.Row, error) {
	all, found := s.shaped, map[string][]sink.Row{}
	if all.idColumn >= 0 {
		return found, all.reader.Containing(ctx, all.idColumn, []string{s.report.Tag}, func(row sink.Row) {
			id := cmp.Or(s.ids.FindString(row[all.idColumn]), "a row with no id")
			found[id] = append(found[id], row)
		})
	}
	if all.values != nil {
		return all.values.find(ctx, all)
	}
	for i, extent := range all.extents[:min(len(all.extents), len(all.events))] {
		first, last := extent.Newest.Sequence+1, s.ends[extent.Partition]
		at := map[int64][]sink.Row{}
		for row, err := range all.positions.RowsIn(ctx, []sink.Span{{Partition: extent.Partition, First: first, Last: last}}, true) {
			if err != nil {
				return nil, err
			}
			at[row.Sequence] = append(at[row.Sequence], row.Values)
		}
		// The events are in order, but those of other producers may lie among them. spare counts those.
		spare := last - first + 1 - int64(s.perPartition[extent.Partition])
		s.amongOthers = s.amongOthers || spare > 0
		for n, next := i, first; n < len(all.events); n, next = n+len(all.extents), next+1 {
			e := all.events[n]
			for skipped := range spare + 1 {
				rows := at[next+skipped]
				if spare == 0 || ((rows == nil) == (e.rows == nil) && all.match(e.rows, rows).altered == nil) {
					found[e.id], next, spare = rows, next+skipped, spare-skipped
					break
				}
			}
		}
	}
	return found, nil
}

func (all *smokeEvents) match(want, got []sink.Row) match {
	toStored := func(rows []sink.Row) (stored []sink.StoredRow) {
		for _, row := range rows {
			stored = append(stored, sink.StoredRow{Item: sink.NoItem, Values: all.withoutUnknown(row)})
		}
		return stored
	}
	return matchRows(toStored(want), toStored(got))
}

// withoutUnknown leaves out of a row what cannot be known before its event is sent. Of a field that every event gets from
// the source, it keeps only that it is there.
func (all *smokeEvents) withoutUnknown(row sink.Row) sink.Row {
	row = slices.Clone(row)
	for i, c := range all.reader.Columns() {
		switch {
		case all.known[i]:
		case c.From == "" && row[i] != "" && all.isAlwaysFilled(i):
			row[i] = "there"
		default:
			row[i] = ""
		}
	}
	return row
}

func (all *smokeEvents) isAlwaysFilled(column int) bool {
	i := slices.IndexFunc(all.events, func(e smokeEvent) bool { return e.rows != nil })
	return i >= 0 && all.events[i].rows[0][column] != ""
}

// shapedNotes say in which columns the rows differ, and what could not be compared.
func (s *smoke) shapedNotes() (notes []string) {
	if len(s.alteredColumns) > 0 {
		notes = append(notes, "the altered rows differ in "+strings.Join(slices.Sorted(maps.Keys(s.alteredColumns)), ", "))
	}
	if s.amongOthers && len(s.report.Missing) > 0 {
		notes = append(notes, "the rows were looked for by position, among other events, so those that are missing may be altered instead")
	}
	if s.shaped.values != nil && len(s.report.Missing) > 0 {
		notes = append(notes, "the rows were looked for by their values, so those that are missing may be altered instead")
	}
	if n := len(slices.DeleteFunc(slices.Clone(s.shaped.events), func(e smokeEvent) bool { return e.rows != nil })); n > 0 {
		notes = append(notes, fmt.Sprintf("%d of the events are filtered, and have no row", n))
	}
	if unknown := s.shaped.unknownColumns(); unknown != nil {
		notes = append(notes, "not compared, since the source gives the value: "+strings.Join(unknown, ", "))
	}
	return notes
}
