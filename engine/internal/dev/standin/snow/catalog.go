package snow

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"
)

const defaultPipeSuffix = "-STREAMING"

// catalog is everything the account stores, however a request reaches it.
type catalog struct {
	keepRows    int
	commitDelay time.Duration
	wake        chan struct{} // tells the committer to look at the queue again

	privileges

	// mu also guards every pipe and channel. It is taken before a Table's lock.
	mu            sync.Mutex
	schemas       map[schemaName]bool
	tables        map[objectName]*Table
	pipes         map[objectName]*pipe
	stages        map[objectName]*stage
	eventTables   map[objectName]*EventTable
	streams       map[objectName]*Stream
	clock         int64 // counts what has happened to event tables
	losingReports int
	queue         []*batch // uncommitted, oldest first
	holds         int
	throttled     int
}

// pipe refers to its table by name, so it outlives a replaced or dropped one.
type pipe struct {
	name  string
	table objectName
	paths map[string]string
	// selection takes the place of paths in a pipe that has a SELECT list.
	selection  *selection
	definition string
	channels   map[string]*channel
	// inbox is set only for a pipe from a stage.
	inbox *inbox

	// Either the pipe can load its table, or broken says why not.
	loader *loader
	broken *apiError
}

func newCatalog(keepRows int, commitDelay time.Duration) *catalog {
	return &catalog{
		keepRows:    keepRows,
		commitDelay: commitDelay,
		wake:        make(chan struct{}, 1),
		schemas:     map[schemaName]bool{},
		tables:      map[objectName]*Table{},
		eventTables: map[objectName]*EventTable{},
		streams:     map[objectName]*Stream{},
		stages:      map[objectName]*stage{},
		pipes:       map[objectName]*pipe{},
	}
}

// CreateTable creates a table, and its database and schema if need be.
// Replacing a table invalidates its channels and loses their offsets and
// counts. It panics on a column that it cannot model, which is a mistake in the
// calling code.
func (s *Server) CreateTable(db, schema, name string, columns ...Column) *Table {
	table, err := s.catalog.createTable(newObjectName(db, schema, name), columns)
	if err != nil {
		panic(fmt.Sprintf("snow: create table %s: %v", name, err))
	}
	return table
}

// Tables returns a schema's tables by name.
func (s *Server) Tables(db, schema string) map[string]*Table {
	s.catalog.mu.Lock()
	defer s.catalog.mu.Unlock()
	tables := map[string]*Table{}
	for name, table := range s.catalog.tables {
		if name.schemaName == (schemaName{db, schema}) {
			tables[name.name] = table
		}
	}
	return tables
}

// DropTable drops a table, if it exists. As with the service, appends to its
// open channels still get 200; only their status, or an open, shows the loss.
func (s *Server) DropTable(db, schema, name string) {
	s.catalog.dropTable(newObjectName(db, schema, name))
}

// CreatePipe creates a pipe in the table's schema. Paths maps each column to
// load to its case-sensitive top-level key, written "key" or "$1:key"; nil
// matches keys to columns by name, ignoring case. Naming a column that the table
// lacks leaves the pipe in an invalid state. Replacing a pipe invalidates its
// channels and loses their offsets.
func (s *Server) CreatePipe(name string, into *Table, paths map[string]string) {
	c := s.catalog
	c.mu.Lock()
	defer c.mu.Unlock()
	from := "TABLE(DATA_SOURCE(TYPE => 'STREAMING')) MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE"
	if paths != nil {
		from = "(SELECT $1 FROM TABLE(DATA_SOURCE(TYPE => 'STREAMING')))"
	}
	created := c.createPipe(objectName{into.name.schemaName, strings.ToUpper(name)}, into.name, maps.Clone(paths))
	created.definition = "COPY INTO " + into.name.name + " FROM " + from
}

// CreateCaseSensitivePipe creates a pipe that loads a key only into the column of exactly that name.
func (s *Server) CreateCaseSensitivePipe(name string, into *Table) {
	paths := map[string]string{}
	for _, column := range into.currentColumns() {
		paths[column.Name] = column.Name
	}
	c := s.catalog
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.createPipe(objectName{into.name.schemaName, strings.ToUpper(name)}, into.name, paths)
	p.definition = "COPY INTO " + into.name.name + " FROM TABLE(DATA_SOURCE(TYPE => 'STREAMING')) MATCH_BY_COLUMN_NAME = CASE_SENSITIVE"
}

// DropPipe drops a pipe in a table's schema, and its channels with it.
func (s *Server) DropPipe(name string, beside *Table) {
	c, full := s.catalog, objectName{beside.name.schemaName, strings.ToUpper(name)}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, ch := range c.pipes[full].channels {
		c.invalidate(ch, codeNoPipe)
	}
	delete(c.pipes, full)
}

func (c *catalog) createTable(name objectName, columns []Column) (*Table, error) {
	table, err := newTable(name, columns, c.keepRows)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	table.logsErrors = true
	c.schemas[name.schemaName], c.schemas[schemaName{name.db, "PUBLIC"}] = true, true
	c.tables[name] = table
	c.rebindPipesInto(name)
	return table, nil
}

func (c *catalog) dropTable(name objectName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.tables, name)
	c.rebindPipesInto(name)
}

// createPipe needs c.mu.
func (c *catalog) createPipe(name, table objectName, paths map[string]string) *pipe {
	p := c.pipes[name]
	if p == nil {
		p = &pipe{name: name.name, channels: map[string]*channel{}}
		c.pipes[name] = p
	}
	p.table, p.paths = table, paths
	c.bind(p)
	return p
}

// rebindPipesInto needs c.mu.
func (c *catalog) rebindPipesInto(table objectName) {
	for _, p := range c.pipes {
		if p.table == table {
			c.bind(p)
		}
	}
}

// bind points a pipe at whatever table now has its table's name, and makes its
// channels start over. It needs c.mu.
func (c *catalog) bind(p *pipe) {
	p.loader, p.broken = nil, nil
	if table := c.tables[p.table]; table == nil {
		p.broken = notFound(codeNoTable, "Table", p.table.String())
	} else if loader, err := p.newLoader(table); err != nil {
		p.broken = refuse(http.StatusConflict, codeInvalidPipe, "The pipe cannot load %s: %v.", p.table, err)
	} else {
		p.loader = loader
	}

	code := codeMustReopen
	if p.broken != nil {
		code = p.broken.Code
	}
	for _, ch := range p.channels {
		c.invalidate(ch, code)
		ch.history = history{created: time.Now()}
	}
}

func (p *pipe) newLoader(table *Table) (*loader, error) {
	l, err := newLoader(table, p.paths)
	if err == nil {
		l.streamed, l.pipe, l.selection = true, p.name, p.selection
	}
	return l, err
}

// refreshLoaders shows the pipes into a table its new columns. It needs c.mu.
func (c *catalog) refreshLoaders(table *Table) {
	for _, p := range c.pipes {
		if p.loader != nil && p.loader.table == table {
			p.loader, _ = p.newLoader(table) // Its paths were right before.
		}
	}
}

// mayStreamInto reports whether the role may use a pipe. A table's default pipe has no privileges of its own.
func (c *catalog) mayStreamInto(name objectName) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	tableName, isDefault := strings.CutSuffix(name.name, defaultPipeSuffix)
	table := objectName{name.schemaName, tableName}
	if p := c.pipes[name]; p != nil {
		table = p.table
	}
	if t := c.tables[table]; t != nil {
		lacksVolume := t.iceberg > 0 && t.volume != managedVolume && !c.may("USAGE", t.volume)
		if lacksVolume || (t.evolves.Load() && !c.may("EVOLVE SCHEMA", table.String())) {
			return false
		}
	}
	return c.mayUse(name.schemaName) && c.may("INSERT", table.String()) && (isDefault || c.may("OPERATE", name.String()))
}

// findPipe looks a pipe up. A table's default pipe does not exist until a
// request that may make it has asked for it. It needs c.mu.
func (c *catalog) findPipe(name objectName, makeDefault bool) (*pipe, error) {
	if p := c.pipes[name]; p != nil && p.inbox != nil {
		return nil, refuse(http.StatusBadRequest, codeBadRequest, "Pipe %s is not a streaming pipe.", name)
	} else if p != nil {
		return p, nil
	}
	if !c.schemas[name.schemaName] {
		return nil, notFound(codeNoSchema, "Schema", name.schemaName.String())
	}
	tableName, isDefault := strings.CutSuffix(name.name, defaultPipeSuffix)
	if !isDefault || !makeDefault {
		return nil, notFound(codeNoPipe, "Pipe", name.String())
	}
	table := objectName{name.schemaName, tableName}
	if c.tables[table] == nil {
		return nil, notFound(codeNoTable, "Table", table.String())
	}
	return c.createPipe(name, table, nil), nil
}

// findWorkingPipe is findPipe for requests that a broken pipe refuses.
func (c *catalog) findWorkingPipe(name objectName, makeDefault bool) (*pipe, error) {
	p, err := c.findPipe(name, makeDefault)
	if err == nil && p.broken != nil {
		return nil, p.broken
	}
	return p, err
}
