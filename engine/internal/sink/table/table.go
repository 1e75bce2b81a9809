// Package table is what the streaming and the staged sink share: the Snowflake table that they fill.
// It makes the table, checks that rows fit it, and reads them back.
package table

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"evsnow/config"
	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/client/snowflake"
	"evsnow/engine/internal/sink"
	"evsnow/engine/internal/transform"
)

// A Table is the Snowflake table that one mapping fills.
type Table struct {
	sink.Options
	catalog.Schema
	Target *config.Target
	// Objects are the database, the schema and the table. A sink adds its stage or pipe.
	Objects []catalog.Object
}

// New returns the table of a route that has one.
func New(o sink.Options) *Table {
	target := o.Route.Target
	t := &Table{
		Options: o, Target: target,
		Schema: catalog.Schema{Account: target.Account, Database: target.Database, Schema: target.Schema, Connection: o.Route.Connection},
	}
	t.Objects = append(t.Containers(), t.newTableObject())
	return t
}

// Name is the table's full name, for a statement.
func (t *Table) Name() string { return t.Qualify(t.Target.Table) }

// TableObject returns the object for the table itself, which explains the errors of statements on it.
func (t *Table) TableObject() catalog.Object { return catalog.OfKind(t.Objects, "table") }

// EntryObject returns the object through which rows enter: the pipe, the stage, or else the table itself.
func (t *Table) EntryObject() catalog.Object { return t.Objects[len(t.Objects)-1] }

// MadeByRun reports whether a run creates the objects. It does so for a stream, since nobody can
// create the table of a new topic in advance.
func (t *Table) MadeByRun() bool { return t.Route.Stream != nil }

// Ensure makes the objects that are missing, and refuses any that does not fit.
func (t *Table) Ensure(ctx context.Context) error {
	db, err := t.Pool.SQL(t.Connection)
	if err != nil {
		return err
	}
	return catalog.Ensure(ctx, db, t.Objects)
}

// Pipe returns the pipe that loads the table. A load by COPY does not use it.
func (t *Table) Pipe() snowflake.Pipe { return pipeOf(t.Target) }

func pipeOf(t *config.Target) snowflake.Pipe {
	pipe := snowflake.Pipe{Database: t.Database.Stored(), Schema: t.Schema.Stored(), Table: t.Table.Stored(), Custom: t.PipeName.Stored()}
	if t.Route != "streaming" {
		pipe.Custom = t.Pipe().Stored()
	}
	return pipe
}

// StoredPipe is [sink.Delivery.Pipe]. For a staged route it is the stage, and any pipe after it.
func StoredPipe(t *config.Target) string {
	switch {
	case t.Route == "streaming":
		return pipeOf(t).Name()
	case t.Load == "snowpipe":
		return "@" + t.Stage().Stored() + " " + pipeOf(t).Name()
	}
	return "@" + t.Stage().Stored()
}

// Columns is [sink.Kind.Columns].
func Columns(r config.Route, position []config.Column) []config.Column {
	columns := slices.Clone(r.Target.Columns)
	for i := range columns {
		columns[i].Type = strings.ToUpper(columns[i].Type)
		if kind := parseType(columns[i].Type); r.Target.TableFormat == "iceberg" && kind.name == "TIME" && kind.size > microDigits {
			// Iceberg has nothing finer, so the cast must refuse the digits that it would drop.
			columns[i].Type = icebergType("TIME")
		}
	}
	if r.Target.AutoColumns {
		return append(withPosition(columns, position, r.Target.Split != ""), transform.ExtraColumn)
	}
	return columns
}

// Describe returns what both sinks say of a route, and its target with placeholders for the names that topics choose.
func Describe(r config.Route) (sink.Description, config.Target) {
	t := *r.Target
	if r.HasStreams() {
		t.Table = cmp.Or(t.Table, `"{table}"`)
		t.PipeName = cmp.Or(t.PipeName, template(r.Kafka.Naming.Pipe))
		t.StageName = cmp.Or(t.StageName, template(r.Kafka.Naming.Stage))
	}
	return sink.Description{
		Address: r.TargetName(), Account: t.Account, BatchSize: t.BatchSize,
		SmokeNotice: func(count int, source, target string) string {
			return fmt.Sprintf("%d test events go to %s, and stay in the table %s.", count, source, target)
		},
		SmokeCost: "Any other reader sees them too. Checking the table wakes the warehouse.",
	}, t
}

// template keeps the case of a name's placeholders.
func template(name string) config.Identifier {
	if name == "" {
		return ""
	}
	return config.Identifier(`"` + name + `"`)
}

// Items is [sink.Kind.Items].
func Items(r config.Route) (split, where string) { return r.Target.Split, r.Target.Where }
