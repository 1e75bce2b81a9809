package ops

import (
	"cmp"
	"slices"
	"strconv"

	"evsnow/engine/internal/sink"
)

// A match is how the rows that a table has of one event compare with those that it should have.
type match struct {
	// lacking are the indexes of the wanted rows that are not there, not even altered.
	lacking []int
	// altered are the columns in which a row differs from the wanted one that is most like it.
	altered []int
	// duplicated says that a wanted row is there more than once, and unwanted that a row is for an item which should have none.
	duplicated, unwanted bool
}

// matchRows takes the rows in any order. It goes by their items if all have one, and by their values if they have any.
// Two of an event's items may make the same row.
func matchRows(want, got []sink.StoredRow) (m match) {
	byItem := !slices.ContainsFunc(slices.Concat(want, got), func(row sink.StoredRow) bool { return row.Item == sink.NoItem })
	keyOf := func(row sink.StoredRow) string {
		var key []byte
		if byItem {
			key = strconv.AppendInt(key, row.Item, 10)
		}
		for _, value := range row.Values {
			key = append(append(strconv.AppendInt(append(key, ','), int64(len(value)), 10), ':'), value...)
		}
		return string(key)
	}
	unmatched, matched := make(map[string][]int, len(want)), make([]bool, len(want))
	for i, row := range want {
		key := keyOf(row)
		unmatched[key] = append(unmatched[key], i)
	}
	var others []sink.StoredRow
	for _, row := range got {
		key := keyOf(row)
		switch waiting, wanted := unmatched[key]; {
		case !wanted:
			others = append(others, row)
		case len(waiting) == 0:
			m.duplicated = true
		default:
			matched[waiting[0]], unmatched[key] = true, waiting[1:]
		}
	}
	for _, row := range others {
		i, columns := mostLike(row, want, matched, byItem)
		if i < 0 {
			m.unwanted = true
			continue
		}
		m.altered, m.duplicated = append(m.altered, columns...), m.duplicated || matched[i]
		matched[i] = true
	}
	for i := range want {
		if !matched[i] {
			m.lacking = append(m.lacking, i)
		}
	}
	slices.Sort(m.altered)
	m.altered = slices.Compact(m.altered)
	return m
}

// mostLike returns the index of the wanted row that differs in the fewest columns, with those, or else -1.
// It prefers one that is unmatched.
func mostLike(row sink.StoredRow, want []sink.StoredRow, matched []bool, byItem bool) (best int, fewest []int) {
	best = -1
	for i, candidate := range want {
		if byItem && candidate.Item != row.Item {
			continue
		}
		var columns []int
		for c := range row.Values {
			if row.Values[c] != candidate.Values[c] {
				columns = append(columns, c)
			}
		}
		if best < 0 || len(columns) < len(fewest) || (len(columns) == len(fewest) && matched[best] && !matched[i]) {
			best, fewest = i, columns
		}
	}
	return best, fewest
}

func columnNames(reader sink.RowReader, indexes []int) (names []string) {
	for _, i := range indexes {
		names = append(names, reader.Columns()[i].Name.Bare())
	}
	return names
}

// joinSpans makes one of each two spans that have at most gap positions between them. The spans are of one partition.
func joinSpans(spans []sink.Span, gap int64) (joined []sink.Span) {
	for _, s := range slices.SortedFunc(slices.Values(spans), func(a, b sink.Span) int { return cmp.Compare(a.First, b.First) }) {
		if n := len(joined) - 1; n >= 0 && s.First-joined[n].Last-1 <= gap {
			joined[n].Last = max(joined[n].Last, s.Last)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}
