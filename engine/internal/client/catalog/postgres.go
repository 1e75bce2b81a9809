package catalog

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"evsnow/checkpoint"
	"evsnow/engine/internal/client/snowflake"
	"evsnow/engine/internal/flow"
)

// Postgres returns the schema and the tables of a store. The database itself must exist.
func Postgres(database, schema, user string, tables []checkpoint.Table) []Object {
	quote := func(name string) string { return pgx.Identifier{name}.Sanitize() }
	grant := func(what string) []string { return []string{"GRANT " + what + " TO " + quote(user)} }
	objects := []Object{{
		On: "postgres", Kind: "schema", Name: quote(schema),
		Create: "CREATE SCHEMA IF NOT EXISTS " + quote(schema), explain: explainPostgres,
		Grants: grant("USAGE ON SCHEMA " + quote(schema)), Making: grant("CREATE ON DATABASE " + quote(database)),
		Find: func(ctx context.Context, db *sql.DB) (Finding, error) {
			found, err := snowflake.Records(ctx, db, "SELECT nspname FROM pg_namespace WHERE nspname = $1", schema)
			return Finding{Exists: found != nil}, err
		},
	}}
	for _, t := range tables {
		objects = append(objects, Object{
			On: "postgres", Kind: "table", Name: t.Name, Within: quote(schema), Create: t.Create(), explain: explainPostgres,
			Grants: append(grant("USAGE ON SCHEMA "+quote(schema)), grant(controlPrivileges(t)+" ON "+t.Name)...),
			Making: grant("CREATE ON SCHEMA " + quote(schema)),
			Find:   func(ctx context.Context, db *sql.DB) (Finding, error) { return inspectPostgres(ctx, db, t) },
		})
	}
	return objects
}

func inspectPostgres(ctx context.Context, db *sql.DB, t checkpoint.Table) (Finding, error) {
	described, err := snowflake.Records(ctx, db, `
		SELECT attname, format_type(atttypid, atttypmod) AS kind, attnotnull AND NOT atthasdef AND attidentity = '' AS required,
			EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND indisprimary AND attnum = ANY (indkey)) AS keyed
		FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped`, t.Name)
	if described == nil {
		return Finding{}, err
	}
	var have []Column
	var key []string
	for _, d := range described {
		have = append(have, Column{Name: d["attname"], Type: d["kind"], Required: d["required"] == "true"})
		if d["keyed"] == "true" {
			key = append(key, d["attname"])
		}
	}
	f := Compare(have, columnsOf(t), true)
	slices.Sort(key)
	if !slices.Equal(key, slices.Sorted(slices.Values(t.Key))) {
		f.Misfits = append(f.Misfits, "its primary key is not ("+strings.Join(t.Key, ", ")+")")
	}
	return f, err
}

func explainPostgres(err error, grant string) error {
	if err == nil {
		return nil
	}
	p, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return &flow.Error{
			Reaction: flow.Retry, What: "no answer from Postgres", Err: errors.New(strings.Join(strings.Fields(err.Error()), " ")),
			Next: "If this lasts, check CONTROL_PG_HOST, CONTROL_PG_PORT and CONTROL_PG_SSLMODE",
		}
	}
	e := &flow.Error{Err: p}
	switch class := p.Code[:min(len(p.Code), 2)]; {
	case class == "28":
		e.What, e.Next = "Postgres refused the login", "Check CONTROL_PG_USER, and CONTROL_PG_PASSWORD or CONTROL_PG_AUTH_MODE"
	case p.Code == "3D000":
		e.What, e.Next = "the control database does not exist in Postgres", "Create it, or correct control.target_db"
	case p.Code == "42501":
		e.What, e.Next = "the Postgres user lacks a privilege", grant
	case p.Code == "42P01":
		e.What, e.Next = "a control table does not exist in Postgres", "evsnow apply, or the start of a run, makes it"
	case slices.Contains([]string{"23505", "42P06", "42P07", "42710"}, p.Code):
		e.Reaction, e.What = flow.Retry, "another instance is making the control tables"
	case class == "42" || class == "22" || class == "23":
		e.What, e.Next = "Postgres refused a statement", "Run evsnow plan, which compares each table with what is needed"
	default:
		e.Reaction = flow.Retry
		e.What = "Postgres is not taking statements"
		e.Next = "Delivery goes on, and checkpoints are saved once it does"
	}
	return e
}
