package eventtable

import (
	"context"
	"database/sql"
	"strings"
	"time"

	"evsnow/config"
	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/flow"
)

// staleWarning is how long before a stream goes stale the warning is given.
const staleWarning = 24 * time.Hour

// objects are what reading an event table needs in Snowflake.
type objects struct {
	// Schema is the stream's.
	catalog.Schema
	EventTable, Stream, Scratch catalog.Object

	source *config.EventTableSource
}

func objectsOf(r config.Route) objects {
	in := func(name config.FullName) (catalog.Schema, config.Identifier) {
		database, schema, object := name.Parts()
		return catalog.Schema{Account: r.EventTable.Account, Database: database, Schema: schema, Connection: r.Connection}, object
	}
	s, stream := in(r.EventTable.Stream)
	e := objects{Schema: s, source: r.EventTable}
	e.EventTable = eventTableIn(in(r.EventTable.EventTable))

	create := "CREATE STREAM IF NOT EXISTS " + s.Qualify(stream) + " ON EVENT TABLE " + e.source.EventTable.SQL() + " APPEND_ONLY = TRUE"
	e.Stream = s.Object("stream", stream, create, "SELECT")
	e.Stream.Grants = append(e.Stream.Grants, e.EventTable.Grants...)
	if database, _, _ := e.source.EventTable.Parts(); database.Stored() != "SNOWFLAKE" {
		// Otherwise only its owner can make the first stream on it.
		e.Stream.Prerequisites = []string{"ALTER TABLE " + e.source.EventTable.SQL() + " SET CHANGE_TRACKING = TRUE"}
	}
	e.Stream.Find = func(ctx context.Context, db *sql.DB) (catalog.Finding, error) {
		f, _, err := e.inspectStream(ctx, db)
		return f, err
	}

	scratch := e.source.ScratchTable
	e.Scratch = s.Object("table", scratch, "CREATE TABLE IF NOT EXISTS "+s.Qualify(scratch)+" (ROW_ID VARCHAR)", "INSERT")
	e.Scratch.Find = func(ctx context.Context, db *sql.DB) (catalog.Finding, error) {
		shown, have, err := s.LookUpTable(ctx, db, scratch)
		if shown == nil {
			return catalog.Finding{}, err
		}
		return catalog.Compare(have, []catalog.Column{{Name: "ROW_ID", Type: "VARCHAR"}}, true), err
	}
	return e
}

// all are in the order in which they can be made.
func (e objects) all() []catalog.Object {
	return append(e.Containers(), e.EventTable, e.Stream, e.Scratch)
}

func eventTableIn(s catalog.Schema, name config.Identifier) catalog.Object {
	o := s.Object("event table", name, "CREATE EVENT TABLE IF NOT EXISTS "+s.Qualify(name), "SELECT")
	o.Grants = append([]string{s.Grant("USAGE ON DATABASE " + s.Database.SQL()), s.Grant("USAGE ON SCHEMA " + s.SQL())}, o.Grants...)
	if s.Database.Stored() == "SNOWFLAKE" {
		o.Grants = []string{s.Grant("APPLICATION ROLE SNOWFLAKE.EVENTS_ADMIN")}
	}
	// evsnow never creates it: one with a mistyped name would stay empty, and so would the export.
	o.CannotCreate = &flow.Error{
		What: "the event table " + o.Name + " does not exist, or the role may not see it",
		Next: "Check event_table. " + catalog.Advise(o.Grants) +
			". For a new one, have an administrator make it, and run: ALTER ACCOUNT SET EVENT_TABLE = " + s.Qualify(name),
	}
	o.Find = func(ctx context.Context, db *sql.DB) (catalog.Finding, error) {
		shown, err := catalog.Show(ctx, db, "EVENT TABLES", name, "IN SCHEMA "+s.SQL())
		return catalog.Finding{Exists: shown != nil}, err
	}
	return o
}

// describeStream returns when the stream goes stale, and a caution if that is soon. It returns an
// error for a stream that cannot be used. It wakes no warehouse.
func (e objects) describeStream(ctx context.Context, db *sql.DB) (staleAfter time.Time, cautions []catalog.Caution, err error) {
	stream := e.Stream
	stream.Find = func(ctx context.Context, db *sql.DB) (f catalog.Finding, err error) {
		f, staleAfter, err = e.inspectStream(ctx, db)
		cautions = f.Cautions
		return f, err
	}
	err = catalog.Require(ctx, db, []catalog.Object{stream})
	return staleAfter, cautions, err
}

func (e objects) inspectStream(ctx context.Context, db *sql.DB) (f catalog.Finding, staleAfter time.Time, err error) {
	_, _, name := e.source.Stream.Parts()
	shown, err := catalog.Show(ctx, db, "STREAMS", name, "IN SCHEMA "+e.SQL())
	f.Exists = shown != nil
	if !f.Exists {
		return f, staleAfter, err
	}
	staleAfter, _ = time.Parse(time.RFC3339, shown["stale_after"]) // It is NULL if Snowflake cannot tell.
	remake := "run DROP STREAM " + e.source.Stream.SQL() + ", and then evsnow apply"
	switch {
	case shown["stale"] == "true":
		f.Misfits = []string{"it is stale, since it went unread for too long or its table was replaced"}
		f.Fix = "The rows that it had stay in the event table, but cannot be exported. To export new ones, " + remake
	case shown["mode"] != "APPEND_ONLY":
		f.Misfits = []string{"it is not APPEND_ONLY, so rows would be exported again when they are deleted"}
		f.Fix = "Name another in stream; or, if nothing else reads it, " + remake
	case !staleAfter.IsZero() && time.Until(staleAfter) < staleWarning:
		f.Cautions = []catalog.Caution{{
			What: "the stream goes stale at " + staleAfter.UTC().Format(time.RFC3339) + ", and its rows can then no longer be exported",
			Next: "Let a run finish before then, or raise MAX_DATA_EXTENSION_TIME_IN_DAYS on the event table",
		}}
	}
	unquoted := strings.NewReplacer(`"`, "").Replace
	if on := unquoted(shown["table_name"]); on != unquoted(e.EventTable.Name) {
		f.Cautions = append(f.Cautions, catalog.Caution{
			What: "the stream is on " + on + ", and not on " + e.EventTable.Name,
			Next: "Its rows are exported all the same. Check event_table and stream",
		})
	}
	return f, staleAfter, err
}
