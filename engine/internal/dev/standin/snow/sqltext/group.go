package sqltext

import (
	"fmt"
	"slices"
	"strconv"
)

// aggregates give the result so far, which is nil at first, after one more value. Compute does the counting.
var aggregates = map[string]func(soFar, value any) any{
	"COUNT": func(_, _ any) any { return nil }, "SUM": add, "AVG": add, "MIN": extreme(-1), "MAX": extreme(1),
}

func add(soFar, value any) any {
	if soFar == nil {
		soFar = Number("0")
	}
	return calculate(soFar, "+", value)
}

func extreme(direction int) func(soFar, value any) any {
	return func(soFar, value any) any {
		if soFar == nil || Compare(value, soFar) == direction {
			return value
		}
		return soFar
	}
}

// An Aggregate is one call, such as SUM(x). Its expression has the value of the last Compute.
type Aggregate struct {
	Argument Expression
	name     string
	distinct bool
	value    any
}

func (p *Parser) aggregate(name string) Expression {
	p.Need("(")
	a := &Aggregate{name: name, distinct: p.Take("DISTINCT"), Argument: constant(true)}
	if columns := len(p.columns); name != "COUNT" || !p.Take("*") {
		a.Argument = p.Expression()
		p.columns = p.columns[:columns]
	}
	p.Need(")")
	p.Aggregates = append(p.Aggregates, a)
	return func(Row) any { return a.value }
}

// Compute passes over NULLs.
func (a *Aggregate) Compute(rows []Row) {
	a.value = nil
	seen, count := map[any]bool{}, 0
	for _, row := range rows {
		value := a.Argument(row)
		if value == nil || seen[value] {
			continue
		}
		if a.distinct {
			seen[value] = true
		}
		a.value = aggregates[a.name](a.value, value)
		count++
	}
	if n := Number(strconv.Itoa(count)); a.name == "COUNT" {
		a.value = n
	} else if a.name == "AVG" && count > 0 {
		a.value = calculate(a.value, "/", n)
	}
}

// Groups returns the indexes of the rows that have equal keys, in the order of each group's first row. NULL equals NULL.
func Groups(rows []Row, keys []Expression) (groups [][]int) {
	places := map[string]int{}
	var name []byte
	for i, row := range rows {
		name = name[:0]
		for _, key := range keys {
			if value := key(row); value != nil {
				name = strconv.AppendQuote(name, Text(value))
			}
			name = append(name, ',')
		}
		place, known := places[string(name)]
		if !known {
			place, places[string(name)], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[place] = append(groups[place], i)
	}
	return groups
}

// A Window is one call of ROW_NUMBER. Its expression has the number of the row that was last given to Select.
type Window struct {
	partition []Expression
	order     []SortKey
	numbers   []int
	value     any
}

func (p *Parser) rowNumber() Expression {
	w := &Window{}
	p.Need("( ) OVER (")
	if p.Take("PARTITION BY") {
		w.partition = List(p, p.Expression)
	}
	p.Need("ORDER BY")
	w.order = p.SortKeys(func(t Term) Expression { return t.Value })
	p.Need(")")
	p.Windows = append(p.Windows, w)
	return func(Row) any { return w.value }
}

// Compute numbers the rows.
func (w *Window) Compute(rows []Row) {
	w.numbers = make([]int, len(rows))
	for _, group := range Groups(rows, w.partition) {
		slices.SortFunc(group, func(a, b int) int { return Order(w.order, SortValues(w.order, rows[a]), SortValues(w.order, rows[b])) })
		for n, i := range group {
			w.numbers[i] = n + 1
		}
	}
}

// Select takes the index of one of the rows that were numbered.
func (w *Window) Select(row int) { w.value = Number(fmt.Sprint(w.numbers[row])) }

// A SortKey is one item of ORDER BY.
type SortKey struct {
	Value                Expression
	direction, nullOrder int
}

// SortKeys parses what follows ORDER BY. resolve finds what a term stands for.
func (p *Parser) SortKeys(resolve func(Term) Expression) []SortKey {
	return List(p, func() SortKey {
		k := SortKey{resolve(p.Term()), 1, 1}
		if !p.Take("ASC") && p.Take("DESC") {
			k.direction = -1
		}
		if p.Take("NULLS FIRST") {
			k.nullOrder = -k.direction
		} else if p.Take("NULLS LAST") {
			k.nullOrder = k.direction
		}
		return k
	})
}

// SortValues returns what [Order] compares.
func SortValues(keys []SortKey, row Row) []any {
	values := make([]any, len(keys))
	for i, k := range keys {
		values[i] = k.Value(row)
	}
	return values
}

// Order compares two rows by their [SortValues].
func Order(keys []SortKey, a, b []any) int {
	for i, k := range keys {
		var order int
		switch {
		case a[i] == nil && b[i] == nil:
		case a[i] == nil:
			order = k.nullOrder
		case b[i] == nil:
			order = -k.nullOrder
		default:
			order = Compare(a[i], b[i])
		}
		if order != 0 {
			return k.direction * order
		}
	}
	return 0
}
