package snow

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"evsnow/engine/internal/dev/standin/snow/sqltext"
)

// retention is how long a stream that has rows may go unread.
const retention = 14 * 24 * time.Hour

var eventColumns = []Column{
	{Name: "TIMESTAMP", Type: "TIMESTAMP_NTZ"},
	{Name: "START_TIMESTAMP", Type: "TIMESTAMP_NTZ"},
	{Name: "OBSERVED_TIMESTAMP", Type: "TIMESTAMP_NTZ"},
	{Name: "TRACE", Type: "OBJECT"}, {Name: "RESOURCE", Type: "OBJECT"}, {Name: "RESOURCE_ATTRIBUTES", Type: "OBJECT"},
	{Name: "SCOPE", Type: "OBJECT"}, {Name: "SCOPE_ATTRIBUTES", Type: "OBJECT"}, {Name: "RECORD_TYPE", Type: "TEXT"},
	{Name: "RECORD", Type: "OBJECT"},
	{Name: "RECORD_ATTRIBUTES", Type: "OBJECT"},
	{Name: "VALUE", Type: "VARIANT"},
	{Name: "EXEMPLARS", Type: "ARRAY"},
}

// An EventTable can be read only through its streams, so only they keep its rows. No statement can insert into it.
type EventTable struct {
	catalog *catalog
	name    objectName
	columns []Column
	// These are guarded by the catalog.
	emitted       int64
	tracksChanges bool
}

// A Stream is an offset in an event table. It is guarded by the catalog.
type Stream struct {
	table *EventTable
	name  objectName
	mode  string
	// holder is the transaction that has run DML on the stream, if any has.
	holder *transaction

	unread []event
	// misleads is when it began to say that it has data, whether or not it has.
	misleads   int64
	staleAfter time.Time
	stale      bool
}

type event struct {
	// at is the catalog's clock when it was emitted.
	at     int64
	values []any
}

// CreateEventTable makes a table, and its database and schema if need be. It may have more columns than Snowflake documents.
func (s *Server) CreateEventTable(db, schema, name string, more ...Column) *EventTable {
	c := s.catalog
	c.mu.Lock()
	defer c.mu.Unlock()
	t := &EventTable{catalog: c, name: newObjectName(db, schema, name), columns: slices.Concat(eventColumns, more)}
	c.schemas[t.name.schemaName], c.schemas[schemaName{t.name.db, "PUBLIC"}], c.eventTables[t.name] = true, true, t
	return t
}

// Emit adds rows, each with a time or a text for the columns that are not NULL.
// The text of a semi-structured column must be as Snowflake would write it.
func (t *EventTable) Emit(rows ...map[string]any) {
	c := t.catalog
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clock++
	for _, row := range rows {
		t.emitted++
		e := event{c.clock, make([]any, 0, len(t.columns)+3)}
		for _, column := range t.columns {
			value := row[column.Name]
			if text, ok := value.(string); ok && slices.Contains([]string{"OBJECT", "ARRAY", "VARIANT"}, column.Type) {
				value = sqltext.Variant(text)
			}
			e.values = append(e.values, value)
		}
		e.values = append(e.values, "INSERT", false, fmt.Sprintf("%.20x", sha256.Sum256(fmt.Append(nil, t.name, t.emitted))))
		for _, stream := range c.streams {
			if stream.table == t {
				stream.unread = append(stream.unread, e)
			}
		}
	}
}

// Emitted counts the table's rows.
func (t *EventTable) Emitted() int64 {
	t.catalog.mu.Lock()
	defer t.catalog.mu.Unlock()
	return t.emitted
}

// Stream returns a Snowflake stream that a statement has made, or nil.
func (s *Server) Stream(db, schema, name string) *Stream {
	s.catalog.mu.Lock()
	defer s.catalog.mu.Unlock()
	return s.catalog.streams[newObjectName(db, schema, name)]
}

func (s *Stream) locked(do func()) {
	s.table.catalog.mu.Lock()
	defer s.table.catalog.mu.Unlock()
	do()
}

// Unread counts the rows past the offset.
func (s *Stream) Unread() (n int) {
	s.locked(func() { n = len(s.unread) })
	return n
}

// Locked reports whether a transaction holds the stream.
func (s *Stream) Locked() (held bool) {
	s.locked(func() { held = s.holder != nil })
	return held
}

// Mislead makes SYSTEM$STREAM_HAS_DATA true until the stream is consumed.
func (s *Stream) Mislead() {
	s.locked(func() {
		s.table.catalog.clock++
		s.misleads = s.table.catalog.clock
	})
}

// Age sets the time left before the stream goes stale. With no time left, it is stale.
func (s *Stream) Age(left time.Duration) {
	s.locked(func() { s.staleAfter, s.stale = time.Now().Add(left), left <= 0 })
}

// createStream needs the catalog's lock.
func (s *session) createStream(p *sqltext.Parser) {
	c, name := s.catalog, s.qualified(p)
	p.Need("ON EVENT TABLE")
	on, mode := s.qualified(p), "DEFAULT"
	if p.Take("APPEND_ONLY = TRUE") {
		mode = "APPEND_ONLY"
	}
	p.End()
	table := c.eventTables[on]
	s.needOn("Table", on, table != nil && s.may("SELECT", on.String()))
	// The first stream turns change tracking on, which only the owner may do. Snowflake's own table has it on.
	if !table.tracksChanges && on.db != "SNOWFLAKE" {
		s.need("OWNERSHIP", "stream source without CHANGE_TRACKING enabled", on.String())
	}
	if s.mayCreate("STREAM", name, c.streams[name] != nil) {
		table.tracksChanges = true
		c.streams[name] = &Stream{table: table, name: name, mode: mode, staleAfter: time.Now().Add(retention)}
	}
}

func (s *session) trackChanges(name objectName) {
	s.catalog.mu.Lock()
	defer s.catalog.mu.Unlock()
	table := s.catalog.eventTables[name]
	s.needOn("Table", name, table != nil, "OWNERSHIP")
	table.tracksChanges = true
}

// usableStream returns nil if the name is not a stream's.
func (s *session) usableStream(name objectName) *Stream {
	s.catalog.mu.Lock()
	defer s.catalog.mu.Unlock()
	stream := s.catalog.streams[name]
	if stream == nil {
		return nil
	}
	s.need("SELECT", "stream", name.String())
	s.need("USAGE", "database", stream.table.name.db)
	s.need("USAGE", "schema", stream.table.name.schemaName.String())
	s.need("SELECT", "table", stream.table.name.String())
	if stream.stale {
		sqltext.Fail("091111", "55000", "Stream '%s' has become stale. Please recreate the stream.", name)
	}
	return stream
}

// hasData runs what follows SELECT SYSTEM$STREAM_HAS_DATA(. It needs no warehouse.
func (s *session) hasData(p *sqltext.Parser) result {
	name := s.qualified(sqltext.Parse(p.Text(), nil))
	p.Need(")")
	p.End()
	stream, has := s.usableStream(name), false
	if stream == nil {
		failMissing("Stream", name.String())
	}
	stream.locked(func() {
		has = len(stream.unread) > 0 || stream.misleads > 0
		if !has {
			stream.staleAfter = time.Now().Add(retention)
		}
	})
	return result{columns: []string{"HAS_DATA"}, rows: [][]any{{has}}}
}

// readStream gives the rows that were there when the transaction began. Only DML takes the lock, and with it the right to move the offset.
func (s *session) readStream(stream *Stream) relation {
	s.needWarehouse()
	if s.inDML {
		s.acquire(stream)
	}
	var r relation
	metadata := []Column{
		{Name: "METADATA$ACTION", Type: "TEXT"}, {Name: "METADATA$ISUPDATE", Type: "BOOLEAN"}, {Name: "METADATA$ROW_ID", Type: "TEXT"},
	}
	for _, c := range slices.Concat(stream.table.columns, metadata) {
		r.columns, r.types = append(r.columns, c.Name), append(r.types, c.Type)
	}
	stream.locked(func() {
		for _, e := range stream.unread {
			if s.transaction == nil || e.at <= s.transaction.began {
				r.rows = append(r.rows, func(i int) any { return e.values[i] })
			}
		}
	})
	return r
}
