package snow

import (
	"regexp"
	"slices"
	"strings"

	"evsnow/engine/internal/dev/standin/snow/sqltext"
)

// create knows only IF NOT EXISTS, so a client that would replace something is refused.
func (s *session) create(p *sqltext.Parser, text string) {
	c := s.catalog
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case p.Take("DATABASE IF NOT EXISTS"):
		name := p.Name()
		p.End()
		c.need("CREATE DATABASE", "account", "ACCOUNT")
		c.schemas[schemaName{name, "PUBLIC"}] = true
	case p.Take("SCHEMA IF NOT EXISTS"):
		names := p.Names(2)
		p.End()
		c.needSchema(schemaName{names[0], "PUBLIC"})
		c.need("CREATE SCHEMA", "database", names[0])
		c.schemas[schemaName{names[0], names[1]}] = true
	case p.Take("PIPE IF NOT EXISTS"):
		c.createPipeFrom(p, text)
	case p.Take("STAGE IF NOT EXISTS"):
		c.createStageFrom(p)
	case p.Take("STREAM IF NOT EXISTS"):
		c.createStreamFrom(p)
	case p.Take("HYBRID"):
		if s.opts.NoHybridTables {
			sqltext.Fail("391404", "0A000", "Hybrid tables are currently not available to trial accounts.")
		}
		c.createTableFrom(p, "HYBRID")
	case p.Take("ICEBERG"):
		c.createTableFrom(p, "ICEBERG")
	default:
		c.createTableFrom(p, "")
	}
}

func (s *session) createTemporary(p *sqltext.Parser) {
	name := qualified(p)
	p.Need("AS SELECT")
	rows := s.selection(p)
	p.End()
	if s.temporary == nil {
		s.temporary = map[objectName]result{}
	}
	s.temporary[name] = rows
}

func (c *catalog) needSchema(name schemaName) {
	if !c.schemas[name] {
		failMissing("Schema", name.String())
	}
}

func (c *catalog) createTableFrom(p *sqltext.Parser, kind string) {
	p.Need("TABLE IF NOT EXISTS")
	name := qualified(p)
	var columns []Column
	var key []string
	sqltext.Bracketed(p, func() any {
		if p.Take("PRIMARY KEY") {
			key = sqltext.Bracketed(p, p.Name)
		} else {
			columns = append(columns, Column{
				Name: p.Name(), Type: p.Type(), NotNull: p.Take("NOT NULL"), DefaultsToNow: p.Take("DEFAULT CURRENT_TIMESTAMP ( )"),
			})
		}
		return nil
	})
	table, err := newTable(name, columns, c.keepRows)
	if err != nil {
		sqltext.Fail("002040", "42601", "SQL compilation error: %v", err)
	}
	privilege := "CREATE TABLE"
	switch kind {
	case "HYBRID":
		table.key = key
		if key == nil {
			sqltext.Fail("391406", "0A000", "A hybrid table requires a primary key.")
		}
	case "ICEBERG":
		privilege = "CREATE ICEBERG TABLE"
		table.iceberg = true
		checkIceberg(p, columns)
	}
	table.logsErrors = kind != "HYBRID" && p.Take("ERROR_LOGGING = TRUE")
	p.End()

	c.needSchema(name.schemaName)
	c.need(privilege, "schema", name.schemaName.String())
	if c.tables[name] == nil {
		c.tables[name] = table
		c.rebindPipesInto(name)
	} else if !c.may("ALL", name.String()) {
		sqltext.Fail("002002", "42710",
			"SQL compilation error: Object '%s' already exists, but current role has no privileges on it.", name)
	}
}

var icebergType = regexp.MustCompile(`^(STRING|VARCHAR|NUMBER\(\d+,\d+\)|DOUBLE|BOOLEAN|DATE|TIME\(6\)|TIMESTAMP_[LN]TZ\([69]\)|VARIANT)$`)

func checkIceberg(p *sqltext.Parser, columns []Column) {
	p.Need("CATALOG = 'SNOWFLAKE' EXTERNAL_VOLUME =")
	if p.Text() != "SNOWFLAKE_MANAGED" {
		p.Need("BASE_LOCATION =")
		p.Text()
	}
	third := p.Take("ICEBERG_VERSION = 3")
	checkIcebergTypes(columns, third)
}

func checkIcebergTypes(columns []Column, third bool) {
	for _, column := range columns {
		if !icebergType.MatchString(column.Type) || (column.Type == "VARIANT" && !third) {
			sqltext.Fail("091385", "42601", "SQL compilation error: Unsupported data type '%s' for Iceberg tables.", column.Type)
		}
	}
}

func (c *catalog) createPipeFrom(p *sqltext.Parser, text string) {
	name := qualified(p)
	p.Need("AS COPY INTO")
	table := qualified(p)
	var in *inbox
	p.Need("FROM")
	if !p.Take("TABLE ( DATA_SOURCE ( TYPE => 'STREAMING' ) ) MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE") {
		in = &inbox{seen: map[string]bool{}}
		in.stage, _ = c.stageAt(p, "READ")
		p.Need(fileOptions)
	}
	p.End()
	c.needSchema(name.schemaName)
	c.need("CREATE PIPE", "schema", name.schemaName.String())
	if c.tables[table] == nil {
		failMissing("Table", table.String())
	}
	if c.pipes[name] == nil {
		made := c.createPipe(name, table, nil)
		made.definition, made.inbox = text[strings.LastIndex(text, "COPY INTO"):], in
	}
}

func (s *session) show(p *sqltext.Parser) result {
	c, kind := s.catalog, p.Name()
	if kind == "EVENT" {
		p.Need("TABLES")
	}
	pattern := "%"
	if p.Take("LIKE") {
		pattern = p.Text()
	}
	matches := sqltext.Like(pattern, true)
	c.mu.Lock()
	defer c.mu.Unlock()
	r := result{columns: []string{"name"}}
	add := func(row ...any) {
		if matches(row[0].(string)) {
			r.rows = append(r.rows, row)
		}
	}
	inSchema := func() schemaName {
		p.Need("IN SCHEMA")
		names := p.Names(2)
		c.needSchema(schemaName{names[0], names[1]})
		return schemaName{names[0], names[1]}
	}
	switch kind {
	case "ROLES":
		for _, role := range append([]string{"PUBLIC"}, s.auth.roles...) {
			add(strings.ToUpper(role))
		}
	case "WAREHOUSES":
		if c.may("USAGE", Warehouse) {
			add(Warehouse)
		}
	case "DATABASES":
		for schema := range c.schemas {
			if schema.schema == "PUBLIC" {
				add(schema.db)
			}
		}
	case "SCHEMAS":
		p.Need("IN DATABASE")
		database := p.Name()
		c.needSchema(schemaName{database, "PUBLIC"})
		for schema := range c.schemas {
			if schema.db == database {
				add(schema.schema)
			}
		}
		add("INFORMATION_SCHEMA")
	case "TABLES":
		r.columns = append(r.columns, "is_hybrid", "error_logging", "enable_schema_evolution")
		schema := inSchema()
		for name, table := range c.tables {
			if name.schemaName == schema && c.may("ALL", name.String()) {
				add(name.name, yesOrNo(table.key != nil), yesOrNo(table.logsErrors), yesOrNo(table.evolves.Load()))
			}
		}
	case "EVENT":
		schema := inSchema()
		for name := range c.eventTables {
			if name.schemaName == schema && c.may("ALL", name.String()) {
				add(name.name)
			}
		}
	case "STREAMS":
		r.columns = append(r.columns, "table_name", "mode", "stale", "stale_after")
		schema := inSchema()
		for name, stream := range c.streams {
			if name.schemaName == schema && c.may("ALL", name.String()) {
				add(name.name, stream.table.name.String(), stream.mode, stream.stale, stream.staleAfter)
			}
		}
	case "STAGES":
		r.columns = append(r.columns, "url")
		schema := inSchema()
		for name, stage := range c.stages {
			if name.schemaName == schema {
				add(name.name, stage.url)
			}
		}
	case "PIPES":
		r.columns = append(r.columns, "definition")
		schema := inSchema()
		for name, pipe := range c.pipes {
			if name.schemaName == schema {
				add(name.name, pipe.definition)
			}
		}
	default:
		p.Unexpected()
	}
	p.End()
	slices.SortFunc(r.rows, func(a, b []any) int { return sqltext.Compare(a[0], b[0]) })
	return r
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
	s.catalog.need("DESCRIBE", "table", table.name.String())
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
