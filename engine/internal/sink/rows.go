package sink

import (
	"context"

	"evsnow/config"
)

// A Row has a text for each column of a [RowReader], which is the same for equal values. It is empty only for NULL.
type Row []string

// A RowReader reads typed rows back from a target. Columns are given by their index. Each query wakes a warehouse.
type RowReader interface {
	Columns() []config.Column
	// Expect returns what a line of the transform's output should be read back as.
	Expect(line []byte) (Row, error)
	// Containing yields the rows in which a column contains any of some texts.
	Containing(ctx context.Context, column int, texts []string, yield func(Row)) error
}
