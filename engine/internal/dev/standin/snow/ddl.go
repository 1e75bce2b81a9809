package snow

import (
	"cmp"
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
		public := schemaName{p.Name(), "PUBLIC"}
		p.End()
		s.need("CREATE DATABASE", "account", "ACCOUNT")
		if s.needFreeName(public.db, c.schemas[public]) {
			s.own(public.String())
			c.schemas[public] = true
		}
	case p.Take("SCHEMA IF NOT EXISTS"):
		name := s.schemaNamed(p)
		p.End()
		s.needDatabase(name.db)
		s.need("CREATE SCHEMA", "database", name.db)
		s.needFreeName(name.String(), c.schemas[name])
		c.schemas[name] = true
	case p.Take("PIPE IF NOT EXISTS"):
		s.createPipe(p, text)
	case p.Take("STAGE IF NOT EXISTS"):
		s.createStage(p)
	case p.Take("STREAM IF NOT EXISTS"):
		s.createStream(p)
	case p.Take("HYBRID"):
		if s.opts.NoHybridTables {
			sqltext.Fail("391404", "0A000", "Hybrid tables are currently not available to trial accounts.")
		}
		s.createTable(p, "HYBRID TABLE")
	case p.Take("ICEBERG"):
		s.createTable(p, "ICEBERG TABLE")
	default:
		s.createTable(p, "TABLE")
	}
}

// mayCreate refuses an object that the role may not make, and reports whether it is yet to be made. It needs the catalog's lock.
func (s *session) mayCreate(kind string, name objectName, exists bool) bool {
	s.needSchema(name.schemaName)
	s.need("CREATE "+kind, "schema", name.schemaName.String())
	return s.needFreeName(name.String(), exists)
}

func (s *session) createTemporary(p *sqltext.Parser) {
	name := s.qualified(p)
	p.Need("AS SELECT")
	rows := s.selection(p)
	p.End()
	if s.temporary == nil {
		s.temporary = map[objectName]result{}
	}
	s.temporary[name] = rows
}

func (s *session) createTable(p *sqltext.Parser, kind string) {
	c := s.catalog
	p.Need("TABLE IF NOT EXISTS")
	name := s.qualified(p)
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
	if kind != "HYBRID TABLE" && p.Take("CLUSTER BY") {
		table.clusterBy = clusteringKey(p, table.columns)
	}
	switch kind {
	case "HYBRID TABLE":
		table.key = key
		if key == nil {
			sqltext.Fail("391406", "0A000", "A hybrid table requires a primary key.")
		}
	case "ICEBERG TABLE":
		table.volume, table.iceberg = s.icebergOptions(p)
		checkIcebergTypes(columns, table.iceberg)
	}
	if kind != "TABLE" {
		s.needWarehouse()
	}
	table.logsErrors = kind != "HYBRID TABLE" && p.Take("ERROR_LOGGING = TRUE")
	p.End()
	if s.mayCreate(kind, name, c.tables[name] != nil) {
		c.tables[name] = table
		c.rebindPipesInto(name)
	}
}

// clusteringKey reads what follows CLUSTER BY, and returns it as SHOW TABLES spells it.
func clusteringKey(p *sqltext.Parser, columns []column) string {
	parts := sqltext.Bracketed(p, func() string {
		term := p.Term()
		for _, name := range term.Columns {
			i := slices.IndexFunc(columns, func(c column) bool { return c.Name == name })
			if i < 0 {
				noColumns("", name)
			}
			if base := columns[i].base; term.IsColumn && (base == "VARIANT" || base == "OBJECT" || base == "ARRAY") {
				sqltext.Fail("002405", "42601", "SQL compilation error: Unsupported type '%s' for clustering keys", base)
			}
		}
		return term.Text
	})
	return "LINEAR(" + strings.Join(parts, ", ") + ")"
}

// icebergOptions gives a table that names no volume the account's default.
func (s *session) icebergOptions(p *sqltext.Parser) (volume string, version int) {
	p.Need("CATALOG =")
	if p.NameOrText() != "SNOWFLAKE" {
		p.Unexpected()
	}
	volume = cmp.Or(s.opts.DefaultVolume, managedVolume)
	if p.Take("EXTERNAL_VOLUME =") {
		volume = p.NameOrText()
	}
	if volume != managedVolume && p.Take("BASE_LOCATION =") {
		p.Text()
	}
	if volume == managedVolume && s.opts.DefaultVolume != "" || volume != managedVolume && !s.may("USAGE", volume) {
		failMissing("External volume", volume)
	}
	if p.Take("ICEBERG_VERSION = 3") {
		return volume, 3
	}
	p.Take("ICEBERG_VERSION = 2")
	return volume, 2
}

const managedVolume = "SNOWFLAKE_MANAGED"

var (
	icebergType  = regexp.MustCompile(`^(STRING|VARCHAR|(NUMBER|DECIMAL)\(\d+,\d+\)|DOUBLE|BOOLEAN|DATE|(TIME|TIMESTAMP_[LN]TZ)\(6\))$`)
	iceberg3Type = regexp.MustCompile(`^(TIMESTAMP_[LN]TZ\(9\)|VARIANT)$`)
)

func checkIcebergTypes(columns []Column, version int) {
	for _, column := range columns {
		if !icebergType.MatchString(column.Type) && (version < 3 || !iceberg3Type.MatchString(column.Type)) {
			sqltext.Fail("091386", "42601", "SQL compilation error: Unsupported data type '%s' for Iceberg tables.", column.Type)
		}
	}
}

const streamingSource = "TABLE ( DATA_SOURCE ( TYPE => 'STREAMING' ) )"

func (s *session) createPipe(p *sqltext.Parser, text string) {
	c, name := s.catalog, s.qualified(p)
	p.Need("AS COPY INTO")
	into := s.qualified(p)
	table := c.tables[into]
	s.needOn("Table", into, table != nil, "SELECT", "INSERT")
	columns := table.columnNames()
	if p.Sees("(") {
		columns = sqltext.Bracketed(p, p.Name)
	}
	p.Need("FROM")
	var in *inbox
	var selected *selection
	switch {
	case p.Take("( SELECT"):
		selected = readSelection(p, table, columns)
		p.Need("FROM " + streamingSource + " )")
	case p.Take(streamingSource + " MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE"):
	default:
		in = &inbox{seen: map[string]bool{}, scans: newScanLimiter()}
		in.stage, _ = s.stageAt(p, "READ")
		p.Need(fileOptions)
	}
	if in == nil && p.Take("CLUSTER_AT_INGEST_TIME = TRUE") && table.clusterBy == "" {
		sqltext.Fail("002405", "42601", "SQL compilation error: CLUSTER_AT_INGEST_TIME needs a table with a clustering key")
	}
	p.End()
	if s.mayCreate("PIPE", name, c.pipes[name] != nil) {
		made := c.createPipe(name, into, nil)
		made.definition, made.inbox, made.selection = text[copyKeywords.FindStringIndex(text)[0]:], in, selected
		c.bind(made)
	}
}

var copyKeywords = regexp.MustCompile(`(?i)COPY\s+INTO|$`)
