package snow

import (
	"slices"
	"strings"

	"evsnow/engine/internal/dev/standin/snow/sqltext"
)

// A listing collects the rows of a SHOW.
type listing struct {
	result
	matches func(string) bool
}

func (l *listing) add(row ...any) {
	if l.matches(row[0].(string)) {
		l.rows = append(l.rows, row)
	}
}

// show lists only the objects on which the role has some privilege.
func (s *session) show(p *sqltext.Parser) result {
	c, kind := s.catalog, p.Name()
	if kind == "EVENT" {
		p.Need("TABLES")
	}
	pattern := "%"
	if p.Take("LIKE") {
		pattern = p.Text()
	}
	l := &listing{result{columns: []string{"name"}}, sqltext.Like(pattern, true)}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch kind {
	case "ROLES":
		for _, role := range append([]string{"PUBLIC"}, s.auth.roles...) {
			l.add(strings.ToUpper(role))
		}
	case "WAREHOUSES":
		if s.may("USAGE", Warehouse) {
			l.add(Warehouse)
		}
	case "DATABASES":
		for schema := range c.schemas {
			if schema.schema == "PUBLIC" && s.may("USAGE", schema.db) {
				l.add(schema.db)
			}
		}
	case "SCHEMAS":
		database := s.current.db
		if p.Take("IN DATABASE") || database == "" {
			database = p.Name()
		}
		s.needDatabase(database)
		for schema := range c.schemas {
			if schema.db == database && s.may("USAGE", schema.String()) {
				l.add(schema.schema)
			}
		}
		l.add("INFORMATION_SCHEMA")
	default:
		s.listObjects(p, kind, l)
	}
	p.End()
	slices.SortFunc(l.rows, func(a, b []any) int { return sqltext.Compare(a[0], b[0]) })
	return l.result
}

// scope reads where a SHOW looks, which by default is the session's schema, or else its database, or else the account.
func (s *session) scope(p *sqltext.Parser) (includes func(objectName) bool) {
	in := s.current
	switch {
	case p.Take("IN SCHEMA"):
		in = s.schemaNamed(p)
		s.needSchema(in)
	case p.Take("IN DATABASE"):
		in = schemaName{db: p.Name()}
		s.needDatabase(in.db)
	case p.Take("IN ACCOUNT"):
		in = schemaName{}
	}
	return func(name objectName) bool {
		return (in.db == "" || in.db == name.db) && (in.schema == "" || in.schema == name.schema) && s.may("ALL", name.String())
	}
}

func (s *session) listObjects(p *sqltext.Parser, kind string, l *listing) {
	c, includes := s.catalog, s.scope(p)
	add := func(name objectName, more ...any) {
		if includes(name) {
			l.add(append([]any{name.name, name.db, name.schema}, more...)...)
		}
	}
	l.columns = append(l.columns, "database_name", "schema_name")
	switch kind {
	case "TABLES":
		l.columns = append(l.columns, "cluster_by", "rows", "is_hybrid", "error_logging", "enable_schema_evolution")
		for name, table := range c.tables {
			table.mu.Lock()
			logging := map[bool]string{true: "ON", false: "OFF"}[table.logsErrors]
			add(name, table.clusterBy, number(len(table.rows)), yesOrNo(table.key != nil), logging, yesOrNo(table.evolves.Load()))
			table.mu.Unlock()
		}
	case "EVENT":
		for name := range c.eventTables {
			add(name)
		}
	case "STREAMS":
		l.columns = append(l.columns, "table_name", "mode", "stale", "stale_after")
		for name, stream := range c.streams {
			add(name, stream.table.name.String(), stream.mode, sqltext.Text(stream.stale), stream.staleAfter)
		}
	case "STAGES":
		l.columns = append(l.columns, "url")
		for name, stage := range c.stages {
			add(name, stage.url)
		}
	case "PIPES":
		l.columns = append(l.columns, "definition")
		for name, pipe := range c.pipes {
			add(name, pipe.definition)
		}
	default:
		sqltext.Fail("001003", "42000", "SQL compilation error: the sandbox has no SHOW %s.", kind)
	}
}

func yesOrNo(yes bool) string {
	if yes {
		return "Y"
	}
	return "N"
}

func (s *session) describe(p *sqltext.Parser) result {
	table := s.table(p)
	p.End()
	// Which privilege this needs is not known for sure, so it can be withheld by itself.
	s.need("DESCRIBE", "table", table.name.String())
	r := result{columns: []string{"name", "type", "kind", "null?", "default"}}
	for _, c := range table.currentColumns() {
		row := []any{c.Name, c.described(), "COLUMN", yesOrNo(!c.NotNull), nil}
		if c.DefaultsToNow {
			row[4] = "CURRENT_TIMESTAMP()"
		}
		r.rows = append(r.rows, row)
	}
	return r
}
