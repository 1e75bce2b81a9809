package table

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"time"

	"evsnow/config"
	"evsnow/engine/internal/client"
	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/client/snowflake"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/sink"
	"evsnow/engine/internal/transform"
)

// alterTimeout ends a statement that hangs. Repeating one is safe.
const alterTimeout = time.Minute

// withPosition adds the fields of the position that the columns lack. Their names begin with _, which leaves TOPIC or ITEM to a key.
func withPosition(columns, position []config.Column, splits bool) []config.Column {
	// Even with no split, a body may have several values.
	if position != nil || splits {
		position = append(slices.Clip(position), config.Column{Name: "ITEM", Field: "item", Type: "NUMBER"})
	}
	for _, p := range position {
		if slices.ContainsFunc(columns, func(c config.Column) bool { return c.Field == p.Field }) {
			continue
		}
		p.Name = "_" + p.Name
		for slices.ContainsFunc(columns, func(c config.Column) bool { return strings.EqualFold(c.Name.Bare(), p.Name.Bare()) }) {
			p.Name += "_"
		}
		columns = append(columns, p)
	}
	return columns
}

// A columnsKey is what the pool keeps a table's columns under. It has the pipe, since describing the table checks that too.
type columnsKey struct {
	connection  *config.Connection
	table, pipe string
}

// KnownColumns returns what this process knows of the table's columns.
func (t *Table) KnownColumns() *transform.KnownColumns {
	known, _ := client.Shared(t.Pool.Common(), columnsKey{t.Connection, t.Name(), t.customPipe()}, func() (*transform.KnownColumns, error) {
		return transform.NewKnownColumns(), nil
	})
	return known
}

// AutoColumns is [sink.Kind.AutoColumns].
func (t *Table) AutoColumns(in sink.ColumnStore) *transform.AutoColumns {
	if !t.Target.AutoColumns {
		return nil
	}
	if in != sink.InTarget {
		m := t.inMemory(in == sink.InCopy)
		return &transform.AutoColumns{Table: m, Known: m.known, Max: t.Target.MaxColumns}
	}
	return &transform.AutoColumns{Table: alterer{t}, Known: t.KnownColumns(), Max: t.Target.MaxColumns}
}

// ownershipGrant is the grant that ALTER needs. EVOLVE SCHEMA serves only Snowflake's own schema evolution.
func (t *Table) ownershipGrant() string {
	return t.Grant("OWNERSHIP ON "+t.sqlKind()+" "+t.Name()) + " COPY CURRENT GRANTS"
}

// addColumns repeats IF NOT EXISTS, since that covers only one column.
func (t *Table) addColumns(columns []config.Column) string {
	clauses := make([]string, len(columns))
	for i, c := range columns {
		clauses[i] = "IF NOT EXISTS " + c.Name.SQL() + " " + t.ddlType(c)
	}
	return t.alter("ADD COLUMN " + strings.Join(clauses, ", "))
}

// An alterer implements [transform.Table]. None of its statements wakes a warehouse.
type alterer struct{ table *Table }

// withSQL uses the connections for loading, since an ALTER may wait for a lock, and must not hold up a checkpoint.
func (a alterer) withSQL(ctx context.Context, use func(context.Context, *sql.DB) error) error {
	db, err := a.table.Pool.LoadingSQL(a.table.Connection)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, alterTimeout)
	defer cancel()
	return use(ctx, db)
}

func (a alterer) Describe(ctx context.Context) (columns []transform.TableColumn, _ error) {
	t := a.table
	err := a.withSQL(ctx, func(ctx context.Context, db *sql.DB) error {
		have, err := t.Describe(ctx, db, t.Target.Table)
		if snowflake.IsMissing(err) && t.MadeByRun() {
			// The Elastic channel has not needed the table yet.
			if err = t.Ensure(ctx); err == nil {
				have, err = t.Describe(ctx, db, t.Target.Table)
			}
		}
		if snowflake.IsMissing(err) {
			return &flow.Error{
				What: "the table " + t.Target.FullName() + " does not exist, or the role may not see it", Err: err,
				Next: "Rows wait, and nothing is lost. evsnow apply makes the table, and evsnow plan prints its grants",
			}
		}
		if err != nil {
			return err
		}
		columns = tableColumns(have)
		// Compare here too, since the check at the start of a run is skipped if SQL is unavailable.
		f, err := t.compareAuto(ctx, db, have)
		if err != nil {
			return err
		}
		return t.misfit(destination{Misfits: f.Misfits, Fix: f.Advice()})
	})
	return columns, t.TableObject().Explain(err)
}

func tableColumns(have []catalog.Column) (columns []transform.TableColumn) {
	for _, h := range have {
		columns = append(columns, transform.TableColumn{Name: h.Name, Type: castType(h), Required: h.Required})
	}
	return columns
}

// castType is empty for a virtual column, and for a structured type such as ARRAY(NUMBER), which would reject other shapes.
func castType(c catalog.Column) string {
	kind := parseType(c.Type)
	if c.Virtual || (kind.isSemiStructured() && strings.Contains(c.Type, "(")) {
		return ""
	}
	return kind.String()
}

func (a alterer) Add(ctx context.Context, columns []config.Column) error {
	t := a.table
	statement := t.addColumns(columns)
	err := a.withSQL(ctx, func(ctx context.Context, db *sql.DB) error {
		_, err := db.ExecContext(ctx, statement)
		return err
	})
	explained := t.TableObject().Explain(err)
	e, _ := errors.AsType[*flow.Error](explained)
	switch {
	case snowflake.IsForbidden(err):
		e.What = "the role may not add columns to " + t.Target.FullName()
		e.Next = "Rows wait, and nothing is lost. Have an administrator run: " + t.ownershipGrant() +
			"; or have the table's owner run: " + statement
	case snowflake.IsRefused(err):
		e.What = "Snowflake refused to add columns to " + t.Target.FullName()
		e.Next = "Rows wait, and nothing is lost. Check table_format, or lower max_columns to keep new keys in _EXTRA. " +
			"The statement is: " + statement
	default:
		return explained
	}
	return transform.RefusedError{Err: e}
}

// CheckAlter is doctor's check that the role may add columns. It asks for one that the table has, which changes nothing.
func (t *Table) CheckAlter(ctx context.Context) client.Finding {
	err := alterer{t}.withSQL(ctx, func(ctx context.Context, db *sql.DB) error {
		have, err := t.Describe(ctx, db, t.Target.Table)
		if err != nil || have == nil {
			return err
		}
		_, err = db.ExecContext(ctx, t.addColumns([]config.Column{transform.KeyColumn(have[0].Name, "BOOLEAN")}))
		return err
	})
	if snowflake.IsForbidden(err) {
		err = &flow.Error{
			What: "the role may not add columns, so the mapping would wait at the first key that has none",
			Next: "Have an administrator run: " + t.ownershipGrant(),
		}
	}
	return client.Finding{Name: "auto_columns", Detail: "the role may add columns", Err: t.TableObject().Explain(err), Warning: true}
}

// keyColumns returns the table's columns that only keys fill.
func (t *Table) keyColumns(have []catalog.Column) (columns []config.Column) {
	for _, h := range have {
		if t.Target.AutoColumns && !t.isFixed(h) && castType(h) != "" && !h.HasDefault {
			columns = append(columns, transform.KeyColumn(h.Name, h.Type))
		}
	}
	return columns
}

// isFixed reports whether a column of the table is one that the settings or the preset give.
func (t *Table) isFixed(h catalog.Column) bool {
	return slices.ContainsFunc(t.Columns, func(c config.Column) bool { return strings.EqualFold(c.Name.Bare(), h.Name) })
}
