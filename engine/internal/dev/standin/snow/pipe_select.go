package snow

import (
	"slices"
	"sync"

	"evsnow/engine/internal/dev/standin/snow/sqltext"
)

// A selection is the SELECT list of a pipe, in which $1 is the row as it was sent.
type selection struct {
	// mu is held while the expressions are evaluated, since they keep state.
	mu          sync.Mutex
	columns     []int
	expressions []sqltext.Expression
}

func readSelection(p *sqltext.Parser, table *Table, columns []string) *selection {
	s := &selection{expressions: sqltext.List(p, func() sqltext.Expression {
		defer p.Alias()
		return p.Expression()
	})}
	if len(s.expressions) != len(columns) {
		sqltext.Fail("002020", "21S01", "SQL compilation error: Insert value list does not match column list")
	}
	relation{columns: []string{"$1"}}.compile(noColumns, s.expressions...)
	for _, name := range columns {
		i := slices.Index(table.columnNames(), name)
		if i < 0 {
			noColumns("", name)
		}
		s.columns = append(s.columns, i)
	}
	return s
}

// fill replaces the values of a valid line with those that the list gives.
func (s *selection) fill(values [][]byte, line []byte) *flaw {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(values)
	row := func(_, _ string) any { return sqltext.Variant(line) }
	failure := sqltext.Catch(func() {
		for n, e := range s.expressions {
			values[s.columns[n]] = asJSON(e(row))
		}
	})
	if failure != nil {
		return &flaw{secret: failure.Message}
	}
	return nil
}
