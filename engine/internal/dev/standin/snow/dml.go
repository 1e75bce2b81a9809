package snow

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"evsnow/engine/internal/dev/standin/snow/sqltext"
)

// An assignment is columns and the expressions that fill them.
type assignment struct {
	columns     []string
	expressions []sqltext.Expression
}

func setClause(p *sqltext.Parser) (a assignment) {
	p.Need("SET")
	a.expressions = sqltext.List(p, func() sqltext.Expression {
		a.columns = append(a.columns, p.Name())
		p.Need("=")
		return p.Expression()
	})
	return a
}

// with returns a copy of a row with some values changed.
func (t *Table) with(row storedRow, columns []string, values []any) storedRow {
	if len(columns) != len(values) {
		sqltext.Fail("002020", "21S01", "SQL compilation error: Insert value list does not match column list")
	}
	row.values = slices.Concat(row.values, make([][]byte, len(t.columns)-len(row.values)))
	for n, name := range columns {
		i := slices.IndexFunc(t.columns, func(c column) bool { return c.Name == name })
		if i < 0 {
			noColumns("", name)
		}
		row.values[i] = asJSON(sqltext.Cast(values[n], t.columns[i].base))
	}
	if flaw := (&loader{table: t, columns: t.columns}).check(row.values); flaw != nil {
		sqltext.Fail("100072", "22000", "%s", flaw.message())
	}
	return row
}

// asJSON is a value as a row stores it.
func asJSON(value any) []byte {
	switch value := value.(type) {
	case nil:
		return nil
	case sqltext.Number, sqltext.Variant:
		return fmt.Append(nil, value)
	case bool:
		return strconv.AppendBool(nil, value)
	}
	return quoted(sqltext.Text(value))
}

func (t *Table) newRow(columns []string, values []any) storedRow {
	row := storedRow{values: make([][]byte, len(t.columns))}
	for i, c := range t.columns {
		if c.DefaultsToNow {
			row.values[i], _ = json.Marshal(time.Now().UTC()) // It cannot fail.
		}
	}
	return t.with(row, columns, values)
}

// An edit is given a copy of a table's rows, and returns them as a statement leaves them.
type edit func(rows []storedRow, r relation) []storedRow

// change keeps an edit's rows unless the statement fails. In a transaction it only tries the edit, and makes it at the commit.
func (s *session) change(t *Table, e edit) {
	t.mu.Lock()
	defer t.mu.Unlock()
	rows := t.edited(e)
	if !s.awaitsCommit {
		t.rows = rows
		return
	}
	s.uncommitted = append(s.uncommitted, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.rows = t.edited(e)
	})
}

// edited needs t.mu. Only a hybrid table enforces its key.
func (t *Table) edited(e edit) []storedRow {
	rows := e(slices.Clone(t.rows), t.relation())
	seen := map[string]bool{}
	for _, row := range rows {
		var key string
		for _, name := range t.key {
			key += string(row.values[t.columnIndex(name)]) + "\x00"
		}
		if seen[key] && t.key != nil {
			sqltext.Fail("200001", "22000", "A primary key already exists.")
		}
		seen[key] = true
	}
	return rows
}

func (s *session) insert(p *sqltext.Parser) result {
	t := s.table(p, "INSERT")
	columns := t.columnNames()
	if p.Sees("(") {
		columns = sqltext.Bracketed(p, p.Name)
	}
	var added result
	if p.Take("VALUES") {
		added = listedRows(p)
	} else {
		p.Need("SELECT")
		added = s.selection(p)
	}
	p.End()
	s.change(t, func(rows []storedRow, _ relation) []storedRow {
		for _, row := range added.rows {
			rows = append(rows, t.newRow(columns, row))
		}
		return rows
	})
	return changed(len(added.rows))
}

func (s *session) update(p *sqltext.Parser) result {
	t, n := s.table(p, "UPDATE"), 0
	set, wanted := setClause(p), where(p, "WHERE")
	p.End()
	s.change(t, func(rows []storedRow, r relation) []storedRow {
		r.compile(noColumns, append(set.expressions, wanted)...)
		for i, row := range r.rows {
			if scope := r.scope(row, noColumns); wanted(scope) == true {
				rows[i] = t.with(rows[i], set.columns, values(set.expressions, scope))
				n++
			}
		}
		return rows
	})
	return changed(n)
}

func (s *session) delete(p *sqltext.Parser) result {
	t, n := s.table(p, "DELETE"), 0
	wanted := where(p, "WHERE")
	p.End()
	s.change(t, func(rows []storedRow, r relation) []storedRow {
		r.compile(noColumns, wanted)
		kept := slices.DeleteFunc(rows, func(row storedRow) bool { return wanted(r.scope(t.reader(row), noColumns)) == true })
		n = len(r.rows) - len(kept)
		return kept
	})
	return changed(n)
}

func (s *session) merge(p *sqltext.Parser) result {
	t, n := s.table(p, "SELECT", "INSERT"), 0
	p.Need("AS")
	alias := p.Name()
	p.Need("USING ( SELECT")
	source := s.selection(p).relation()
	p.Need(") AS")
	source.alias = p.Name()
	p.Need("ON")
	matches := p.Expression()
	var update, insert assignment
	guard := func(sqltext.Row) any { return false }
	if p.Take("WHEN MATCHED") {
		s.need("UPDATE", "table", t.name.String())
		guard = where(p, "AND")
		p.Need("THEN UPDATE")
		update = setClause(p)
	}
	p.Need("WHEN NOT MATCHED THEN INSERT")
	insert.columns = sqltext.Bracketed(p, p.Name)
	p.Need("VALUES")
	insert.expressions = sqltext.Bracketed(p, p.Expression)
	p.End()

	s.change(t, func(rows []storedRow, target relation) []storedRow {
		target.alias = alias
		target.compile(source.scope(nulls, noColumns), append(update.expressions, matches, guard)...)
		for _, sourceRow := range source.rows {
			outer, matched := source.scope(sourceRow, noColumns), false
			for i, row := range target.rows {
				scope := target.scope(row, outer)
				if matches(scope) != true {
					continue
				}
				matched = true
				if guard(scope) == true {
					rows[i] = t.with(rows[i], update.columns, values(update.expressions, scope))
					n++
				}
			}
			if !matched {
				rows = append(rows, t.newRow(insert.columns, values(insert.expressions, outer)))
				n++
			}
		}
		return rows
	})
	return changed(n)
}
