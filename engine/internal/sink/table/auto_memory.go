package table

import (
	"context"
	"slices"

	"evsnow/config"
	"evsnow/engine/internal/client"
	"evsnow/engine/internal/transform"
)

// A memoryTable implements [transform.Table] for a command that must change nothing. Its known columns let only one call be made at a time.
type memoryTable struct {
	table   *Table
	known   *transform.KnownColumns
	columns []transform.TableColumn
	// mustCopy says that it has yet to be given the real table's columns.
	mustCopy bool
}

// A memoryKey has a table's name, and the key of its account.
type memoryKey struct {
	account, table string
	isCopy         bool
}

func (t *Table) inMemory(isCopy bool) *memoryTable {
	m, _ := client.Shared(t.Pool, memoryKey{t.Account, t.Name(), isCopy}, func() (*memoryTable, error) {
		return &memoryTable{table: t, known: transform.NewKnownColumns(), mustCopy: isCopy}, nil
	})
	return m
}

func (m *memoryTable) Describe(ctx context.Context) ([]transform.TableColumn, error) {
	if m.mustCopy {
		have, err := m.table.lookUpColumns(ctx)
		if err != nil {
			return nil, err
		}
		m.columns, m.mustCopy = tableColumns(have), false
	}
	return slices.Clone(m.columns), nil
}

func (m *memoryTable) Add(_ context.Context, columns []config.Column) error {
	for _, c := range columns {
		m.columns = append(m.columns, transform.TableColumn{Name: c.Name.Stored(), Type: m.table.ddlType(c)})
	}
	return nil
}
