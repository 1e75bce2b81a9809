// Package flow is the one loop that every route runs:
//
//	read → encode → send → durable → ack window → checkpoint
//
// It knows no service. Sources and sinks make single attempts and say, with an
// [Error], how to react to a failure; flow owns every retry and every position.
package flow

import (
	"context"
	"time"
)

// Nowhere is the sequence number before a partition's first record.
const Nowhere int64 = -1

// A Position is a record's place in its partition.
type Position struct {
	// Sequence orders records. It may have gaps.
	Sequence int64
	// Offset is the source's own name for the place. It is stored, never compared.
	Offset string
}

// An Extent is what a partition holds at one moment.
type Extent struct {
	Partition string
	// Oldest is the first record still kept, or Newest.Sequence+1 if there is none.
	Oldest int64
	Newest Position
	// NewestAt is when that record entered the source.
	NewestAt time.Time
	// Created or SourceID, whichever the source has, tells it from an earlier one of the same name.
	Created  time.Time
	SourceID string
}

// An Assignment says who reads each partition.
type Assignment struct {
	Mine []string
	// Owners names each partition's reader, this process included. It is nil where there can be no other.
	Owners map[string]string
	// Grace is how long the partitions that are no longer Mine can be kept from their next reader.
	// For up to that long, the call waits until they have stopped and their checkpoints are saved.
	Grace time.Duration
}

// A Source is a partitioned stream. Its methods are called concurrently.
type Source interface {
	// Extents describes the named partitions, in order, or with no names all of them.
	Extents(ctx context.Context, partitions ...string) ([]Extent, error)
	// Assign calls own each time it is decided who reads what, until ctx ends. After an error it is called again.
	Assign(ctx context.Context, own func(Assignment)) error
	// Owns asks afresh whether the partition is still this process's.
	Owns(ctx context.Context, partition string) (bool, error)
	// Locate completes a position of which only the sequence number is known.
	Locate(ctx context.Context, in Extent, sequence int64) (Position, error)
	// Open starts reading after the given sequence number.
	Open(ctx context.Context, partition string, after int64) (Reader, error)
	// Close gives up the partitions. Their last checkpoints are saved by then.
	Close(ctx context.Context) error
}

// A Queue is a [Source] with no positions of its own: a broker's queue, or a Snowflake stream. It numbers
// records as they come, those numbers are never shown, and saving one tells it to let go. Its methods never wait.
type Queue interface {
	// Describe adds to a partition's status what it has in place of positions. It may also set the State to Stalled.
	Describe(*PartitionStatus)
	// Empty reports whether the partition seems to have no more, and holds nothing.
	Empty(partition string) bool
}

// A Holder is a [Queue] that keeps each record in memory until its position is saved.
type Holder interface {
	// Full reports whether the records after a position take so much of that memory that their batch should leave.
	Full(partition string, after int64) bool
}

// A Reader reads one partition in order. It is closed after any error but its context's.
type Reader interface {
	// Read waits for at least one record. If ctx ends first, it returns that error as it is, and can be called again.
	// It may repeat records. It skips only those that the source no longer has, or never had.
	Read(ctx context.Context) (Records, error)
	Close()
}

// Records is the result of one read. It is indexed so that no record needs an allocation.
type Records interface {
	Len() int
	// At returns a record's position and the time it entered the source.
	At(i int) (Position, time.Time)
	// AppendRow appends the record as the sink takes it, or nothing for a mere
	// place holder such as a transaction's marker. An error makes it a dead letter.
	AppendRow(dst []byte, i int) ([]byte, error)
	// Body returns the payload, for a person to look at. It and At may be called from any goroutine.
	Body(i int) []byte
	// Original returns the whole record, for a dead letter.
	Original(i int) ([]byte, error)
}

// HeldRecords are [Records] that count against the [Budget].
type HeldRecords interface {
	Records
	// Release is called once, when the loop has made rows of them or has dropped them. Any goroutine may call it.
	Release()
}

func release(records Records) {
	if held, ok := records.(HeldRecords); ok {
		held.Release()
	}
}

// A DeadLetter is a record that cannot be sent, or a batch that could not be stored.
type DeadLetter struct {
	Partition string
	Position
	SourceCreated time.Time
	SourceID      string
	Reason        string
	// Record is from [Records.Original] or, if Packed, from [Sink.Pack].
	Record []byte
	Packed bool
	// Body is from [Records.Body]. It is nil if Packed.
	Body []byte
}

// DeadLetters keeps one mapping's dead letters.
type DeadLetters interface {
	// Put returns where the last letter is, once all of them would survive a crash.
	// Putting the same position again replaces it.
	Put(...DeadLetter) (where string, err error)
}
