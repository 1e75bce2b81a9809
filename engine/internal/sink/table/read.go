package table

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"

	"evsnow/engine/internal/client"
	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/client/snowflake"
	"evsnow/engine/internal/flow"
)

// Select runs a query, and calls scan for each row. It wakes the warehouse.
func (t *Table) Select(ctx context.Context, scan func(*sql.Rows) error, statement string, values ...any) error {
	db, err := t.Pool.SQL(t.Connection)
	if err != nil {
		return err
	}
	rows, err := db.QueryContext(ctx, statement, values...)
	if snowflake.IsErrorLoggingOff(err) {
		return &flow.Error{What: "error logging is off for " + t.Target.FullName(), Next: "Have its owner run: " + t.ErrorLogging()}
	}
	if err == nil {
		for err == nil && rows.Next() {
			err = scan(rows)
		}
		err = errors.Join(err, rows.Err(), rows.Close())
	}
	table := t.TableObject()
	if strings.Contains(statement, " FROM ERROR_TABLE(") {
		// Where a masking or row access policy is on the table, its errors need this too.
		table.Grants = slices.Concat(table.Grants, []string{"and if it has a policy, " + t.Grant("READ UNREDACTED ERROR TABLE ON ACCOUNT")})
	}
	return table.Explain(err)
}

// CheckSelect is doctor's check that rows can be read back.
func (t *Table) CheckSelect(ctx context.Context) client.Finding {
	err := t.Select(ctx, func(*sql.Rows) error { return nil }, "SELECT 1 FROM "+t.Name()+" WHERE FALSE")
	return client.Finding{Name: "SELECT", Detail: "smoke runs can read the table", Err: err, Warning: true}
}

// Bodies implements [sink.Readable].
func (t *Table) Bodies(ctx context.Context, containing string) (func(context.Context, func(string)) error, error) {
	column, err := t.bodyColumn(ctx)
	if err != nil {
		return nil, err
	}
	body := "TO_VARCHAR(" + column + ")"
	return func(ctx context.Context, yield func(string)) error {
		return t.Select(ctx, func(rows *sql.Rows) error {
			var text string
			err := rows.Scan(&text)
			yield(text)
			return err
		}, "SELECT "+body+" FROM "+t.Name()+" WHERE CONTAINS("+body+", ?)", containing)
	}, nil
}

// lookUpColumns returns nil if there is no table yet.
func (t *Table) lookUpColumns(ctx context.Context) ([]catalog.Column, error) {
	db, err := t.Pool.SQL(t.Connection)
	if err != nil {
		return nil, err
	}
	_, have, err := t.LookUpTable(ctx, db, t.Target.Table)
	if snowflake.IsMissing(err) && t.MadeByRun() {
		return nil, nil
	}
	return have, t.TableObject().Explain(err)
}

func (t *Table) bodyColumn(ctx context.Context) (string, error) {
	have, err := t.lookUpColumns(ctx)
	if err != nil {
		return "", err
	}
	for _, c := range t.Columns {
		if i := indexOf(have, c); i >= 0 && isBody(c) {
			return quoted(have[i]), nil
		}
	}
	return "", errors.New("the role sees no column in " + t.Target.FullName() + " that holds the body; evsnow doctor says more")
}
