package snow

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"evsnow/engine/internal/dev/standin/snow/sqltext"
)

// A query is a SELECT that has been read.
type query struct {
	distinct               bool
	names                  []string
	items                  []sqltext.Term
	from                   relation
	where, having, qualify sqltext.Expression
	groupBy                []sqltext.Term
	orderBy                []sqltext.SortKey
	limit, offset          int
	aggregates             []*sqltext.Aggregate
	windows                []*sqltext.Window
}

// selection runs what follows SELECT.
func (s *session) selection(p *sqltext.Parser) result {
	q := s.readQuery(p)
	q.check()
	return q.run()
}

func (s *session) readQuery(p *sqltext.Parser) *query {
	q := &query{distinct: p.Take("DISTINCT"), from: relation{rows: []func(int) any{nulls}}, limit: -1}
	if p.Take("TOP") {
		q.limit = p.Count()
	}
	whole := p.Take("*")
	if !whole || p.Take(",") {
		q.items = sqltext.List(p, func() sqltext.Term {
			item := p.Term()
			name := item.Text
			if item.IsColumn {
				name = item.Columns[0]
			}
			q.names = append(q.names, cmp.Or(p.Alias(), name))
			return item
		})
	}
	if p.Take("FROM") {
		q.from = s.source(p)
		q.from.alias = cmp.Or(p.Alias(), q.from.alias)
	}
	if whole {
		q.names = slices.Concat(q.from.columns, q.names)
		for i, name := range q.from.columns {
			value := func(row sqltext.Row) any { return row("", name) }
			q.items = slices.Insert(q.items, i, sqltext.Term{Value: value, Columns: []string{name}, IsColumn: true})
		}
	}
	q.where = where(p, "WHERE")
	if p.Take("GROUP BY ALL") {
		q.groupBy = slices.DeleteFunc(slices.Clone(q.items), func(t sqltext.Term) bool { return len(t.Columns) == 0 })
	} else if p.Take("GROUP BY") {
		q.groupBy = sqltext.List(p, func() sqltext.Term { return q.resolve(p.Term()) })
	}
	q.having, q.qualify = where(p, "HAVING"), where(p, "QUALIFY")
	if p.Take("ORDER BY") {
		q.orderBy = p.SortKeys(func(t sqltext.Term) sqltext.Expression { return q.resolve(t).Value })
	}
	if p.Take("LIMIT") {
		q.limit = p.Count()
		if p.Take("OFFSET") {
			q.offset = p.Count()
		}
	}
	q.aggregates, q.windows, p.Aggregates, p.Windows = p.Aggregates, p.Windows, nil, nil
	return q
}

// resolve returns the item that a term stands for by its number or its alias, or else the term.
func (q *query) resolve(t sqltext.Term) sqltext.Term {
	if n, err := strconv.Atoi(t.Text); err == nil {
		if n < 1 || n > len(q.items) {
			sqltext.Fail("001024", "42601", "SQL compilation error: [%d] is not a valid position in the select list", n)
		}
		return q.items[n-1]
	}
	if i := slices.Index(q.names, t.Text); i >= 0 && !slices.Contains(q.from.columns, t.Text) {
		return q.items[i]
	}
	return t
}

func (q *query) isGrouped() bool { return q.groupBy != nil || q.aggregates != nil }

// check refuses an unknown name, and an item that could differ within a group.
func (q *query) check() {
	all := slices.Concat([]sqltext.Expression{q.where, q.having, q.qualify}, valuesOf(q.items), valuesOf(q.groupBy))
	for _, a := range q.aggregates {
		all = append(all, a.Argument)
	}
	for _, k := range q.orderBy {
		all = append(all, k.Value)
	}
	q.from.compile(noColumns, all...)
	for _, item := range q.items {
		for _, column := range item.Columns {
			isKey := func(key sqltext.Term) bool {
				return key.Text == item.Text || (key.IsColumn && key.Columns[0] == column)
			}
			if q.isGrouped() && !slices.ContainsFunc(q.groupBy, isKey) {
				sqltext.Fail("000979", "42601", "SQL compilation error: [%s] is not a valid group by expression", column)
			}
		}
	}
}

func valuesOf(terms []sqltext.Term) (all []sqltext.Expression) {
	for _, t := range terms {
		all = append(all, t.Value)
	}
	return all
}

func (q *query) run() result {
	type output struct{ values, sortValues []any }
	var outputs []output
	items, seen := valuesOf(q.items), map[string]bool{}
	q.each(func(row sqltext.Row) {
		if q.having(row) != true || q.qualify(row) != true {
			return
		}
		o := output{values(items, row), sqltext.SortValues(q.orderBy, row)}
		if q.distinct {
			key := fmt.Sprintf("%#v", o.values)
			if seen[key] {
				return
			}
			seen[key] = true
		}
		outputs = append(outputs, o)
	})
	// With no order asked for, a client must not count on one.
	slices.Reverse(outputs)
	if q.orderBy != nil {
		slices.SortFunc(outputs, func(a, b output) int { return sqltext.Order(q.orderBy, a.sortValues, b.sortValues) })
	}
	outputs = outputs[min(len(outputs), q.offset):]
	if q.limit >= 0 {
		outputs = outputs[:min(len(outputs), q.limit)]
	}
	r := result{columns: q.names, types: make([]string, len(q.items))}
	for n, item := range q.items {
		if item.IsColumn && q.from.types != nil {
			r.types[n] = q.from.types[slices.Index(q.from.columns, item.Columns[0])]
		}
	}
	for _, o := range outputs {
		r.rows = append(r.rows, o.values)
	}
	return r
}

// each visits the rows that pass WHERE, or one row of each group. The aggregates and the windows then have their values for it.
func (q *query) each(visit func(sqltext.Row)) {
	var rows []sqltext.Row
	for _, stored := range q.from.rows {
		if row := q.from.scope(stored, noColumns); q.where(row) == true {
			rows = append(rows, row)
		}
	}
	if !q.isGrouped() {
		for _, w := range q.windows {
			w.Compute(rows)
		}
		for i, row := range rows {
			for _, w := range q.windows {
				w.Select(i)
			}
			visit(row)
		}
		return
	}
	groups := sqltext.Groups(rows, valuesOf(q.groupBy))
	if q.groupBy == nil && groups == nil {
		// With no GROUP BY there is always one group.
		groups = [][]int{nil}
	}
	for _, group := range groups {
		first, members := q.from.scope(nulls, noColumns), make([]sqltext.Row, len(group))
		for n, i := range group {
			first, members[n] = rows[group[0]], rows[i]
		}
		for _, a := range q.aggregates {
			a.Compute(members)
		}
		visit(first)
	}
}
