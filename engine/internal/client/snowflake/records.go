package snowflake

import (
	"context"
	"database/sql"
	"errors"
	"strings"
)

// Text returns a SQL string literal.
func Text(s string) string { return "'" + strings.NewReplacer(`\`, `\\`, "'", "''").Replace(s) + "'" }

// Records returns a statement's rows as text, by lower-case column name. The columns of SHOW have no fixed order.
func Records(ctx context.Context, db *sql.DB, statement string, values ...any) (all []map[string]string, err error) {
	rows, err := db.QueryContext(ctx, statement, values...)
	if err != nil {
		return nil, err
	}
	names, err := rows.Columns()
	for err == nil && rows.Next() {
		texts := make([]sql.NullString, len(names))
		pointers := make([]any, len(names))
		for i := range texts {
			pointers[i] = &texts[i]
		}
		err = rows.Scan(pointers...)
		record := map[string]string{}
		for i, name := range names {
			record[strings.ToLower(name)] = texts[i].String
		}
		all = append(all, record)
	}
	// Some of the rows would look like the whole answer.
	if err := errors.Join(err, rows.Err(), rows.Close()); err != nil {
		return nil, err
	}
	return all, nil
}

// FileOptions are how staged files are read. Left to its default, NULL_IF would make the text \N a NULL.
const FileOptions = "FILE_FORMAT = (TYPE = JSON NULL_IF = ()) MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE"
