package snow

import (
	"regexp"
	"strings"

	"evsnow/engine/internal/dev/standin/snow/sqltext"
)

// Names are held as Snowflake stores them: in upper case, unless they were quoted.
type (
	schemaName struct{ db, schema string }
	objectName struct {
		schemaName
		name string
	}
)

func newObjectName(db, schema, name string) objectName {
	return objectName{schemaName{strings.ToUpper(db), strings.ToUpper(schema)}, strings.ToUpper(name)}
}

func (n schemaName) String() string { return n.db + "." + n.schema }
func (n objectName) String() string { return n.schemaName.String() + "." + n.name }

// stored reads a name in a URL, which is case-insensitive unless it is in double quotes.
func stored(name string) string {
	if len(name) > 2 && name[0] == '"' && name[len(name)-1] == '"' {
		return strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
	}
	return strings.ToUpper(name)
}

var dottedName = regexp.MustCompile(`^("(?:[^"]|"")+"|[^."]+)\.("(?:[^"]|"")+"|[^."]+)\.("(?:[^"]|"")+"|[^."]+)$`)

// fullNameInURL returns the zero name for a text that has not three parts.
func fullNameInURL(text string) objectName {
	parts := dottedName.FindStringSubmatch(text)
	if parts == nil {
		return objectName{}
	}
	return objectName{schemaName{stored(parts[1]), stored(parts[2])}, stored(parts[3])}
}

// completed returns the n parts of the name that comes next. Those that it leaves out are the session's.
func (s *session) completed(p *sqltext.Parser, n int) []string {
	given := p.Names()
	if len(given) > n {
		p.Unexpected()
	}
	names := append([]string{s.current.db, s.current.schema}[:n-len(given)], given...)
	for i, kind := range []string{"database", "schema"} {
		if names[i] == "" {
			sqltext.Fail("090105", "22000", "Cannot perform this statement. This session does not have a current %s. "+
				"Call 'USE %s', or use a qualified name.", kind, strings.ToUpper(kind))
		}
	}
	return names
}

func (s *session) schemaNamed(p *sqltext.Parser) schemaName {
	names := s.completed(p, 2)
	if !s.may("USAGE", names[0]) {
		failMissing("Database", names[0])
	}
	return schemaName{names[0], names[1]}
}

// qualified reads an object's name. No object can be reached without USAGE on its database and its schema.
func (s *session) qualified(p *sqltext.Parser) objectName {
	names := s.completed(p, 3)
	name := objectName{schemaName{names[0], names[1]}, names[2]}
	if !s.may("USAGE", name.db) {
		failMissing("Database", name.db)
	}
	if !s.may("USAGE", name.schemaName.String()) {
		failMissing("Schema", name.schemaName.String())
	}
	return name
}

// needDatabase and needSchema need the catalog's lock.
func (s *session) needDatabase(name string) {
	if !s.catalog.schemas[schemaName{name, "PUBLIC"}] || !s.may("USAGE", name) {
		failMissing("Database", name)
	}
}

func (s *session) needSchema(name schemaName) {
	if !s.catalog.schemas[name] || !s.may("USAGE", name.String()) {
		failMissing("Schema", name.String())
	}
}

// table looks up the table whose name comes next, for a statement that needs these privileges on it.
func (s *session) table(p *sqltext.Parser, privileges ...string) *Table {
	return s.tableNamed(s.qualified(p), privileges...)
}

func (s *session) tableNamed(name objectName, privileges ...string) *Table {
	s.catalog.mu.Lock()
	table := s.catalog.tables[name]
	s.catalog.mu.Unlock()
	s.needOn("Table", name, table != nil, privileges...)
	if len(privileges) > 0 {
		s.needWarehouse()
	}
	return table
}

// use runs what follows USE.
func (s *session) use(p *sqltext.Parser) {
	s.catalog.mu.Lock()
	defer s.catalog.mu.Unlock()
	switch {
	case p.Take("ROLE"):
		role := p.Name()
		if !s.auth.mayStream(role) {
			failMissing("Role", role)
		}
		s.role = role
	case p.Take("WAREHOUSE"):
		if name := p.Name(); name != Warehouse {
			failMissing("Warehouse", name)
		}
		s.warehouse = Warehouse
	case p.Take("SCHEMA"):
		name := s.schemaNamed(p)
		s.needSchema(name)
		s.current = name
	default:
		p.Take("DATABASE")
		names := append(p.Names(), "PUBLIC")
		s.needDatabase(names[0])
		s.needSchema(schemaName{names[0], names[1]})
		s.current = schemaName{names[0], names[1]}
	}
	p.End()
}
