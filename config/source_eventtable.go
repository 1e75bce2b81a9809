package config

import (
	"cmp"
)

// eventTableKind is the source that reads a Snowflake event table.
type eventTableKind struct{ sourceDefaults }

func (eventTableKind) section() string             { return "event_table_sources" }
func (eventTableKind) keys(s *Settings) []string   { return sortedKeys(s.EventTableSources) }
func (eventTableKind) isIn(r Route) bool           { return r.EventTable != nil }
func (eventTableKind) needsWarehouse(Route) string { return "to read an event table" }

func (eventTableKind) attach(s *Settings, key string, r *Route) {
	r.EventTable, r.Connection = new(s.EventTableSources[key]), &s.Snowflake
	if account := r.EventTable.Account; account != "" {
		r.Connection = new(s.Accounts[account])
	}
}

func (eventTableKind) check(l *loader, key, at string) {
	entry := l.EventTableSources[key]
	l.checkEventTable(at, &entry)
	l.EventTableSources[key] = entry
}

func (l *loader) checkEventTable(at string, e *EventTableSource) {
	l.checkAccountKey(at+"account", &e.Account)
	// The commit follows the last acknowledgement, and the stream is locked until then.
	l.defaultCheckpointInterval(at, &e.Pacing, 0.1)
	if _, _, stream := e.Stream.Parts(); e.ScratchTable == "" && stream != "" {
		e.ScratchTable = stream.With("_EVSNOW_SCRATCH")
		l.infer(at+"scratch_table", e.ScratchTable.Stored(), "stream")
	}
	if database, _, _ := e.Stream.Parts(); database.Stored() == "SNOWFLAKE" {
		l.fail(at+"stream", "nothing can be made in the database SNOWFLAKE; name a schema of your own")
	}
	if e.EventTable.Stored() == "SNOWFLAKE.TELEMETRY.EVENTS_VIEW" {
		l.fail(at+"event_table", `that is a view, which cannot have a stream; write "SNOWFLAKE.TELEMETRY.EVENTS"`)
	}
}

// bind replaces the route's copy of the connection with the one that all routes of the account share.
func (eventTableKind) bind(l *loader, r *Route) {
	e := r.EventTable
	r.Connection, r.ConnectionPath = l.connectionOf(e.Account)
	r.ID, r.Pacing = r.Name+"-"+digest(e.Stream.SQL()), e.Pacing
}

// claim takes the Snowflake stream, which two entries may name.
func (eventTableKind) claim(c *claims, r Route) {
	c.takeSource(r, r.EventTable.Account+"/"+cmp.Or(r.EventTable.Stream.Stored(), r.SourcePath))
}

func (eventTableKind) facts(r Route) Facts {
	account := cmp.Or(r.Connection, &Connection{}).Account
	return Facts{Server: cmp.Or(account, "snowflake"), Name: r.EventTable.EventTable.Stored(), Row: "otlp_json"}
}
