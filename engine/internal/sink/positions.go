package sink

import (
	"context"
	"crypto/md5"
	"encoding/binary"
	"iter"
	"strconv"

	"evsnow/config"
)

// PositionOptions say how the rows of one mapping name their events.
type PositionOptions struct {
	// Partition, Sequence and Holder are the source's fields, as in its roles. Values has those of Partition, for each partition.
	Partition        []string
	Sequence, Holder string
	Values           map[string][]string
	IgnoresCase      bool
	// Needed are columns for the fields without which a row's event is not known.
	Needed []config.Column
}

// A NoPositionError says that a target lacks the columns that are needed.
type NoPositionError struct{ Err error }

func (e NoPositionError) Error() string { return e.Err.Error() }
func (e NoPositionError) Unwrap() error { return e.Err }

// A Span is the sequence numbers from First to Last, in one partition.
type Span struct {
	Partition   string
	First, Last int64
}

// NoItem is the item of a row that does not say which it is.
const NoItem = -1

// A StoredRow is a row with its event's position. Values is nil unless it was asked for.
type StoredRow struct {
	Partition      string
	Sequence, Item int64
	Values         Row
}

// A Digest stands for the positions of some rows, in any order. A count alone would let a duplicate hide a hole.
type Digest struct {
	Rows int64
	Sum  uint64
}

// Add does for one row what [PositionReader.Digests] does in the target. MD5 is used because both sides have it.
func (d *Digest) Add(sequence, item int64) {
	var buffer [48]byte
	text := strconv.AppendInt(append(strconv.AppendInt(buffer[:0], sequence, 10), ':'), max(item, 0), 10)
	sum := md5.Sum(text)
	d.Rows++
	d.Sum += binary.BigEndian.Uint64(sum[8:])
}

// A PositionReader finds a target's rows by the positions of their events. Each query wakes a warehouse.
type PositionReader interface {
	RowReader
	// HasItem reports whether the target says which of an event's items a row is.
	HasItem() bool
	// PositionOf reads a line of the transform's output. It reports false if the line has no position.
	// The partition is empty if that is another source's.
	PositionOf(line []byte) (StoredRow, bool)
	// Digests cuts spans at each multiple of width. For each part that has rows, it yields what they span, and their digest.
	Digests(ctx context.Context, spans []Span, width int64, yield func(Span, Digest)) error
	// RowsIn yields the rows of spans by their sequence numbers. The spans are in order, and all of one partition.
	RowsIn(ctx context.Context, spans []Span, withValues bool) iter.Seq2[StoredRow, error]
	// CountUnplaced counts the rows that have no sequence number.
	CountUnplaced(context.Context) (int64, error)
	// RemoveDuplicates returns statements for a person to run. Of the rows in spans that are equal in some columns, they keep one.
	RemoveDuplicates(spans []Span, columns []int) []string
}
