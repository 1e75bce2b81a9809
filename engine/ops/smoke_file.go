package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"evsnow/config"
	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/sink"
)

// maxSmokeBytes bounds the events of a file, which a smoke run holds in memory with their rows.
const maxSmokeBytes = 64 << 20

// prepareFile reads a person's own events, and makes their rows. It fails if any would be a dead letter.
func (s *smoke) prepareFile(ctx context.Context, extents []flow.Extent) (*smokeEvents, error) {
	events, err := SendOptions{Mapping: s.route.Name, File: s.File}.events([]config.Route{s.route})
	if err != nil {
		return nil, err
	}
	all, size := &smokeEvents{extents: extents}, 0
	shapers := make([]func(outgoing) (smokeEvent, error), len(extents))
	for e, err := range refuseCompressed(events) {
		size += len(e.Body)
		if len(all.events) == MaxSmokeEvents || size > maxSmokeBytes {
			err = fmt.Errorf("a smoke run takes at most %d events and %d MiB; give a smaller file", MaxSmokeEvents, maxSmokeBytes>>20)
		}
		i := len(all.events) % len(extents)
		if err == nil && shapers[i] == nil {
			shapers[i], err = s.shaperFor(ctx, extents[i].Partition)
		}
		if err != nil {
			return nil, err
		}
		shaped, err := shapers[i](e)
		if err != nil {
			return nil, forCommand(ctx, err)
		}
		all.events = append(all.events, shaped)
	}
	if !slices.ContainsFunc(all.events, func(e smokeEvent) bool { return len(e.lines) > 0 }) {
		return nil, errors.New("the file has no event that makes a row; put one on each line, and see evsnow preview --file")
	}
	s.report.Events = len(all.events)
	if err := s.expectRows(ctx, all); err != nil || all.positions != nil {
		return all, err
	}
	return all, s.prepareValueSearch(ctx, all)
}

func (s *smoke) shaperFor(ctx context.Context, partition string) (func(outgoing) (smokeEvent, error), error) {
	encoder := lazyEncoder(ctx, s.services, s.route, partition, s.Subject)
	transform, err := checkedTransform(ctx, s.services, s.route, partition, sink.InTarget)
	return func(from outgoing) (e smokeEvent, err error) {
		e = smokeEvent{id: cmp.Or(from.file, fmt.Sprint("line ", from.line)), partition: partition}
		from.Body = slices.Clone(from.Body)
		if e.message, err = from.encodedBy(encoder); err != nil {
			return e, err
		}
		e.lines, err = shapeHere(s.route, transform, partition, e.message)
		if failed, isService := errors.AsType[*flow.Prerequisite](err); isService {
			return e, failed.Err
		}
		if err != nil {
			err = fmt.Errorf("%s would be a dead letter: %w", e.id, err)
		}
		return e, err
	}, err
}

// A valueSearch finds rows that have neither a tag nor a position. It counts the rows that are equal to each, before and after.
type valueSearch struct {
	column int
	// words has, for each row, some text of that column by which it is looked for.
	words  map[string]string
	before map[string]int
}

func (all *smokeEvents) keyOf(row sink.Row) string { return fmt.Sprintf("%q", all.withoutUnknown(row)) }

// A word has no character that JSON might write in another way. The first choice passes over an escape.
var wordOrEscape = regexp.MustCompile(`\\u....|\\.|(\w+)`)

// rarestWords picks, for each row, the word of a column that the fewest rows have. It returns nil if a row has none.
func (all *smokeEvents) rarestWords(column int) map[string]string {
	words, uses := map[string][]string{}, map[string]int{}
	for _, e := range all.events {
		for _, row := range e.rows {
			var own []string
			for _, found := range wordOrEscape.FindAllStringSubmatch(row[column], -1) {
				if found[1] != "" {
					own, uses[found[1]] = append(own, found[1]), uses[found[1]]+1
				}
			}
			if own == nil {
				return nil
			}
			words[all.keyOf(row)] = own
		}
	}
	rarest := make(map[string]string, len(words))
	for key, own := range words {
		rarest[key] = slices.MinFunc(own, func(a, b string) int { return cmp.Or(uses[a]-uses[b], len(b)-len(a)) })
	}
	return rarest
}

func distinct(words map[string]string) []string {
	return slices.Compact(slices.Sorted(maps.Values(words)))
}

func (s *smoke) prepareValueSearch(ctx context.Context, all *smokeEvents) (err error) {
	search := &valueSearch{}
	for i, c := range all.reader.Columns() {
		if family := catalog.FamilyOf(c.Type); all.known[i] && (family == "text" || family == "variant") {
			if words := all.rarestWords(i); len(distinct(words)) > len(distinct(search.words)) {
				search.column, search.words = i, words
			}
		}
	}
	if search.words == nil {
		return &flow.Error{
			What: "no column would tell the rows of these events from others",
			Next: `Give the target a column with field = "raw_body", or a text column that every event fills`,
		}
	}
	all.values = search
	search.before, err = search.count(ctx, all)
	return err
}

func (v *valueSearch) count(ctx context.Context, all *smokeEvents) (map[string]int, error) {
	const wordsPerStatement = 200
	counts := map[string]int{}
	for words := range slices.Chunk(distinct(v.words), wordsPerStatement) {
		if err := all.reader.Containing(ctx, v.column, words, func(row sink.Row) {
			// A row may also have the word of another statement.
			if key := all.keyOf(row); slices.Contains(words, v.words[key]) {
				counts[key]++
			}
		}); err != nil {
			return nil, err
		}
	}
	return counts, nil
}

// find shares out the new rows among the events. Any that are left over go to the last event that has such a row.
func (v *valueSearch) find(ctx context.Context, all *smokeEvents) (map[string][]sink.Row, error) {
	counts, err := v.count(ctx, all)
	found, wanted := map[string][]sink.Row{}, map[string]int{}
	for _, e := range all.events {
		for _, row := range e.rows {
			wanted[all.keyOf(row)]++
		}
	}
	for _, e := range all.events {
		for _, row := range e.rows {
			key := all.keyOf(row)
			copies := max(counts[key]-v.before[key], 0)
			if wanted[key]--; wanted[key] > 0 {
				copies = min(copies, 1)
			}
			counts[key] -= copies
			found[e.id] = append(found[e.id], slices.Repeat([]sink.Row{row}, copies)...)
		}
	}
	return found, err
}

// rejectionsByValue returns the reason for each event of which ERROR_TABLE has a row.
func (all *smokeEvents) rejectionsByValue(ctx context.Context, log sink.RejectionLog, since time.Time) (map[string]string, error) {
	byRow, byID := map[string]string{}, map[string]string{}
	err := log.EachRejection(ctx, since, func(r sink.Rejection) error {
		if row, err := all.reader.Expect([]byte(r.Row)); err == nil {
			byRow[all.keyOf(row)] = r.Reason
		}
		return nil
	})
	for _, e := range all.events {
		for _, row := range e.rows {
			if reason, ok := byRow[all.keyOf(row)]; ok {
				byID[e.id] = reason
			}
		}
	}
	return byID, err
}
