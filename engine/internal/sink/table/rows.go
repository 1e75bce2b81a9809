package table

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"evsnow/config"
	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/client/snowflake"
	"evsnow/engine/internal/sink"
)

// A rowReader implements [sink.RowReader].
type rowReader struct {
	table *Table
	// columns are those of the row that the table has. names and types are theirs in the table.
	columns []config.Column
	names   []string
	types   []sqlType
}

// Rows implements [sink.Readable]. A table that a run has yet to make is taken to be as it will be made.
func (t *Table) Rows(ctx context.Context) (sink.RowReader, error) { return t.rowReader(ctx) }

func (t *Table) rowReader(ctx context.Context) (*rowReader, error) {
	have, err := t.lookUpColumns(ctx)
	if err != nil {
		return nil, err
	}
	if have == nil && t.MadeByRun() {
		for _, c := range t.Columns {
			have = append(have, catalog.Column{Name: c.Name.Stored(), Type: t.ddlType(c)})
		}
	}
	r := &rowReader{table: t}
	for _, c := range slices.Concat(t.Columns, t.keyColumns(have)) {
		if i := indexOf(have, c); i >= 0 {
			r.columns, r.names, r.types = append(r.columns, c), append(r.names, quoted(have[i])), append(r.types, parseType(have[i].Type))
		}
	}
	if r.columns == nil {
		return nil, errors.New("the role sees none of the row's columns in " + t.Target.FullName() + "; evsnow doctor says more")
	}
	return r, nil
}

func (r *rowReader) Columns() []config.Column { return r.columns }

func (r *rowReader) Expect(line []byte) (sink.Row, error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(line, &members); err != nil {
		return nil, err
	}
	row := make(sink.Row, len(r.columns))
	for i, c := range r.columns {
		value, kind := members[c.Name.Bare()], r.types[i]
		if value == nil || (string(value) == "null" && kind.name != "VARIANT") {
			continue
		}
		text := string(value)
		if value[0] == '"' && !kind.isSemiStructured() {
			_ = json.Unmarshal(value, &text) // It is a valid string.
		}
		row[i] = r.normalize(i, text)
	}
	return row, nil
}

func (r *rowReader) Containing(ctx context.Context, column int, texts []string, yield func(sink.Row)) error {
	values := make([]any, len(texts))
	for i, text := range texts {
		values[i] = text
	}
	conditions := slices.Repeat([]string{"CONTAINS(TO_VARCHAR(" + r.names[column] + "), ?)"}, len(texts))
	err := r.table.Select(ctx, func(rows *sql.Rows) error {
		row, err := r.scan(rows)
		if err == nil {
			yield(row)
		}
		return err
	}, "SELECT "+r.selections()+" FROM "+r.table.Name()+" WHERE "+strings.Join(conditions, " OR "), values...)
	if snowflake.IsMissing(err) && r.table.MadeByRun() {
		return nil
	}
	return err
}

func (r *rowReader) selections() string {
	selected := make([]string, len(r.types))
	for i, kind := range r.types {
		selected[i] = kind.selection(r.names[i])
	}
	return strings.Join(selected, ", ")
}

// scan reads some first values, and then the selections.
func (r *rowReader) scan(rows *sql.Rows, into ...any) (sink.Row, error) {
	cells := make([]any, len(r.columns))
	for i := range cells {
		into = append(into, &cells[i])
	}
	if err := rows.Scan(into...); err != nil {
		return nil, err
	}
	row := make(sink.Row, len(cells))
	for i, cell := range cells {
		if at, isTime := cell.(time.Time); isTime {
			cell = at.UTC().Format(r.types[i].layout())
		}
		if cell != nil {
			row[i] = r.normalize(i, fmt.Sprint(cell))
		}
	}
	return row, nil
}

// selection reads a column with every digit. The driver may take a NUMBER through a float, and TO_VARCHAR would cut a time or a FLOAT.
func (t sqlType) selection(column string) string {
	switch {
	case t.isSemiStructured():
		return "TO_JSON(" + column + ")"
	case t.name == "NUMBER" || t.name == "BOOLEAN":
		return "TO_VARCHAR(" + column + ")"
	}
	return column
}

func (t sqlType) layout() string {
	switch t.name {
	case "DATE":
		return time.DateOnly
	case "TIME":
		return "15:04:05.999999999"
	}
	return time.RFC3339Nano
}
