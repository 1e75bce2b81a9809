package snow

import (
	"regexp"
	"slices"
	"unicode/utf8"

	"evsnow/engine/internal/dev/standin/snow/sqltext"
)

const maxNameLength = 255

// reservedColumn matches the names that no column may have, even in quotes.
var reservedColumn = regexp.MustCompile(`^(CURRENT_(DATE|TIME|TIMESTAMP|USER)|LOCALTIME(STAMP)?|CONSTRAINT|METADATA\$.*)$`)

// An addition is one column of an ALTER. IF NOT EXISTS covers only the column that it comes before.
type addition struct {
	Column
	ifNotExists bool
}

// alter runs what follows ALTER, for a table. It needs no warehouse.
func (s *session) alter(p *sqltext.Parser) {
	iceberg := p.Take("ICEBERG")
	p.Need("TABLE")
	c, name := s.catalog, s.qualified(p)
	if p.Take("SET CHANGE_TRACKING = TRUE") {
		p.End()
		s.trackChanges(name)
		return
	}
	table := s.tableNamed(name)
	change := readChange(p, table)
	p.End()
	s.need("OWNERSHIP", "table", name.String())
	if iceberg != (table.iceberg > 0) {
		sqltext.Fail("091367", "42601", "SQL Compilation error: ALTER ICEBERG TABLE is for Iceberg tables, and ALTER TABLE for others.")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	table.locked(change)
	c.refreshLoaders(table)
}

// readChange knows how to add columns, all or none, how to widen one, and how to set the properties that evsnow looks at.
// The change needs the table's lock.
func readChange(p *sqltext.Parser, table *Table) (change func()) {
	switch {
	case p.Take("ALTER COLUMN"):
		name := p.Name()
		p.Need("SET DATA TYPE")
		kind := p.Type()
		return func() { table.widen(name, kind) }
	case p.Take("CLUSTER BY"):
		key := clusteringKey(p, table.currentColumns())
		return func() { table.clusterBy = key }
	case p.Take("SET ERROR_LOGGING ="):
		on := p.Expression()(noColumns) == true
		return func() { table.logsErrors = on }
	case p.Take("SET ENABLE_SCHEMA_EVOLUTION ="):
		on := p.Expression()(noColumns) == true
		return func() { table.evolves.Store(on) }
	}
	p.Need("ADD")
	p.Take("COLUMN")
	additions := sqltext.List(p, func() addition {
		ifNotExists := p.Take("IF NOT EXISTS")
		return addition{Column{Name: p.Name(), Type: p.Type()}, ifNotExists}
	})
	return func() { table.addColumns(additions) }
}

func (t *Table) locked(do func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	do()
}

func (t *Table) addColumns(additions []addition) {
	columns := slices.Clone(t.columns)
	for _, a := range additions {
		at := slices.IndexFunc(columns, func(c column) bool { return c.Name == a.Name })
		added, err := newColumn(a.Column)
		switch {
		case err != nil:
			sqltext.Fail("002040", "42601", "SQL compilation error: %v", err)
		case utf8.RuneCountInString(a.Name) > maxNameLength:
			sqltext.Fail("001003", "42000", "SQL compilation error: Object name '%s' exceeds maximum length limit of 255 characters.", a.Name)
		case reservedColumn.MatchString(a.Name):
			sqltext.Fail("001003", "42601", "SQL compilation error: invalid column definition name '%s' (ANSI reserved)", a.Name)
		case at >= len(t.columns):
			sqltext.Fail("002025", "42S21", "SQL compilation error: duplicate column name '%s'", a.Name)
		case at >= 0 && !a.ifNotExists:
			sqltext.Fail("001430", "42601", "SQL compilation error: column '%s' already exists", a.Name)
		case at >= 0:
			continue
		case t.iceberg > 0:
			checkIcebergTypes([]Column{a.Column}, t.iceberg)
		}
		columns = append(columns, added)
	}
	t.columns = columns
}

func (t *Table) widen(name, kind string) {
	at := slices.IndexFunc(t.columns, func(c column) bool { return c.Name == name })
	if at < 0 {
		noColumns("", name)
	}
	old := t.columns[at]
	declared := old.Column
	declared.Type = kind
	wider, err := newColumn(declared)
	if err != nil || wider.base != old.base || wider.scale != old.scale || wider.size < old.size || (old.base != "VARCHAR" && old.base != "NUMBER") {
		sqltext.Fail("002108", "22000", "SQL compilation error: cannot change column %s from type %s to %s", name, old.described(), kind)
	}
	t.columns = slices.Clone(t.columns)
	t.columns[at] = wider
}
