package snow

import (
	"encoding/json"
	"fmt"
	"slices"

	"evsnow/engine/internal/dev/standin/snow/sqltext"
)

// A relation is rows under an alias. A row makes a value only when asked, since a table's are stored as JSON.
type relation struct {
	alias          string
	columns, types []string
	rows           []func(column int) any
}

func (r result) relation() relation {
	rel := relation{columns: r.columns, types: r.types}
	for _, row := range r.rows {
		rel.rows = append(rel.rows, func(i int) any { return row[i] })
	}
	return rel
}

func nulls(int) any { return nil }

// scope looks a name up in one of the relation's rows, and then in outer.
func (r relation) scope(row func(int) any, outer sqltext.Row) sqltext.Row {
	return func(table, column string) any {
		if i := slices.Index(r.columns, column); i >= 0 && (table == "" || table == r.alias) {
			return row(i)
		}
		return outer(table, column)
	}
}

func noColumns(_, column string) any {
	sqltext.Fail("000904", "42000", "SQL compilation error: invalid identifier '%s'", column)
	return nil
}

// compile refuses an unknown name even if there are no rows, as Snowflake does.
func (r relation) compile(outer sqltext.Row, expressions ...sqltext.Expression) {
	for _, e := range expressions {
		e(r.scope(nulls, outer))
	}
}

// relation needs t.mu.
func (t *Table) relation() relation {
	r := relation{alias: t.name.name}
	for _, c := range t.columns {
		r.columns, r.types = append(r.columns, c.Name), append(r.types, c.described())
	}
	for _, row := range t.rows {
		r.rows = append(r.rows, t.reader(row))
	}
	return r
}

func (t *Table) reader(row storedRow) func(int) any {
	columns := t.columns
	return func(i int) any {
		if i >= len(row.values) || row.values[i] == nil {
			return nil
		}
		return columns[i].selected(row.values[i])
	}
}

// errorTable needs t.mu.
func (t *Table) errorTable() relation {
	if !t.logsErrors {
		sqltext.Fail("090802", "22000", "Error logging is not enabled for table '%s'.", t.name)
	}
	object := func(members map[string]any) sqltext.Variant {
		text, _ := json.Marshal(members) // They are plain values.
		return sqltext.Variant(text)
	}
	r := result{columns: []string{"TIMESTAMP", "QUERY_ID", "ERROR_CODE", "ERROR_METADATA", "ERROR_DATA"}}
	for _, e := range slices.Concat(t.rejections, t.fileErrors) {
		metadata := object(map[string]any{
			"error_message": e.Message,
			"error_source":  e.Column,
			"service":       e.Service,
			"details":       map[string]any{"pipe_name": e.Pipe, "channel_name": e.Channel, "error_data_truncated": false},
		})
		r.rows = append(r.rows, []any{e.At, nil, sqltext.Number("100071"), metadata, object(map[string]any{"$1": e.Line})})
	}
	return r.relation()
}

func (s *session) source(p *sqltext.Parser) relation {
	switch {
	case p.Take("VALUES"):
		return listedRows(p).relation()
	case p.Take("( SELECT"):
		aggregates, windows := p.Aggregates, p.Windows
		p.Aggregates, p.Windows = nil, nil
		inner := s.selection(p)
		p.Aggregates, p.Windows = aggregates, windows
		p.Need(")")
		return inner.relation()
	case p.Take("TABLE ("):
		return s.copyHistory(p)
	case p.Take("ERROR_TABLE ("):
		t := s.table(p, "SELECT", "SELECT ERROR TABLE")
		p.Need(")")
		t.mu.Lock()
		defer t.mu.Unlock()
		return t.errorTable()
	}
	name := s.qualified(p)
	if kept, ok := s.temporary[name]; ok {
		return kept.relation()
	}
	if stream := s.usableStream(name); stream != nil {
		return s.readStream(stream)
	}
	t := s.tableNamed(name, "SELECT")
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.relation()
}

// listedRows reads what follows VALUES.
func listedRows(p *sqltext.Parser) result {
	r := result{rows: sqltext.List(p, func() []any { return values(sqltext.Bracketed(p, p.Expression), noColumns) })}
	for i := range r.rows[0] {
		r.columns = append(r.columns, fmt.Sprint("COLUMN", i+1))
	}
	return r
}

func values(expressions []sqltext.Expression, row sqltext.Row) []any {
	values := make([]any, len(expressions))
	for i, e := range expressions {
		values[i] = e(row)
	}
	return values
}

func where(p *sqltext.Parser, keyword string) sqltext.Expression {
	if p.Take(keyword) {
		return p.Expression()
	}
	return func(sqltext.Row) any { return true }
}
