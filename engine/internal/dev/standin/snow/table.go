package snow

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Row is a row that landed.
type Row struct {
	Channel string // "ELASTIC" for an Elastic append, and its path for a file
	// Values holds what each column made of its value, as JSON with every digit. Text, a VARIANT and
	// a timestamp in UTC are exactly as they were sent, a NUMBER has no zeros at the end of its
	// fraction, and BINARY is hex. A SQL NULL is absent; a JSON null in a VARIANT is not one.
	Values map[string]json.RawMessage
}

// Rejection is a row of the error table. Unlike a channel's status, it shows the
// offending values.
type Rejection struct {
	// Service is snowpipe_streaming for an append. For a file it is copy or snowpipe, and Channel is the file's path.
	Service, Pipe, Channel string
	Line                   string // as sent, without its line ending
	Column                 string // empty if no one column is to blame
	Message                string
	At                     time.Time
}

// Table is the ledger of what has been committed to one table. It stays
// readable after the table is dropped or replaced.
type Table struct {
	name objectName
	keep int
	// key is set only for a hybrid table.
	key []string
	// iceberg is its version, or 0 for another kind of table.
	iceberg int
	volume  string
	evolves atomic.Bool
	// These change only under both the catalog's lock and mu.
	logsErrors bool
	clusterBy  string

	// copying is held by a COPY, and copies is their history, by path.
	copying sync.Mutex
	copies  map[string][]fileLoad

	mu sync.Mutex
	// columns only grow, at their end.
	columns []column
	rows    []storedRow
	// fileErrors has the first error of each file that was skipped.
	rejections, fileErrors []Rejection
	landed, rejected       int64
}

// storedRow has one value for each column that the table had then, nil for NULL. Most values
// point into the body of the request, which makes a row cheap to load.
type storedRow struct {
	channel string
	values  [][]byte
}

func newTable(name objectName, columns []Column, keep int) (*Table, error) {
	t := &Table{name: name, keep: keep, copies: map[string][]fileLoad{}}
	for _, declared := range columns {
		if t.columnIndex(declared.Name) >= 0 {
			return nil, fmt.Errorf("column %s is declared twice", declared.Name)
		}
		col, err := newColumn(declared)
		if err != nil {
			return nil, err
		}
		t.columns = append(t.columns, col)
	}
	return t, nil
}

// EnableSchemaEvolution makes appends add a column for each new key.
func (t *Table) EnableSchemaEvolution() { t.evolves.Store(true) }

func (t *Table) currentColumns() []column {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.columns
}

func (t *Table) columnNames() (names []string) {
	for _, c := range t.currentColumns() {
		names = append(names, c.Name)
	}
	return names
}

// columnIndex returns -1 if there is no such column.
func (t *Table) columnIndex(name string) int {
	return slices.IndexFunc(t.columns, func(c column) bool { return strings.EqualFold(c.Name, name) })
}

// Rows returns a copy of the rows kept, in commit order.
func (t *Table) Rows() []Row {
	// Building the maps is slow, and commits should not wait for it.
	t.mu.Lock()
	stored, columns := slices.Clone(t.rows), t.columns
	t.mu.Unlock()

	var rows []Row
	for _, row := range stored {
		values := make(map[string]json.RawMessage, len(row.values))
		for i, value := range row.values {
			if value != nil {
				values[columns[i].Name] = bytes.Clone(value)
			}
		}
		rows = append(rows, Row{Channel: row.channel, Values: values})
	}
	return rows
}

// Rejections returns a copy of the error rows kept, in commit order.
func (t *Table) Rejections() []Rejection {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.rejections)
}

// SetRejectionTime changes when the error row with this index was rejected.
func (t *Table) SetRejectionTime(index int, at time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rejections[index].At = at
}

// Counts returns how many rows have landed and been rejected, kept or not.
func (t *Table) Counts() (landed, rejected int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.landed, t.rejected
}

func (t *Table) store(l load) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range l.rejections {
		l.rejections[i].At = time.Now()
	}
	t.fileErrors = newest(append(t.fileErrors, l.fileErrors...), t.keep)
	t.landed += int64(l.landed)
	t.rejected += int64(len(l.rejections))
	t.rows = newest(append(t.rows, l.rows...), t.keep)
	t.rejections = newest(append(t.rejections, l.rejections...), t.keep)
}

// newest cuts items down to the last n, if n is positive.
func newest[T any](items []T, n int) []T {
	if n <= 0 || len(items) <= n {
		return items
	}
	cut := len(items) - n
	clear(items[:cut]) // the array lives on, and must not hold what they point to
	return items[cut:]
}
