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
	// Describe adds to a partition's status what it has in place of positions.
	Describe(*PartitionStatus)
	// Empty reports whether the partition seems to have no more, and holds nothing.
	Empty(partition string) bool
}

// A Reader reads one partition in order. It is closed after any error but its context's.
type Reader interface {
	// Read waits for at least one record.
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

// A Sink is where rows go. Its methods are called concurrently.
type Sink interface {
	Limits() Limits
	// Pack makes one request body from rows, which come cut into pieces at no particular place.
	Pack(rows [][]byte) []byte
	// Channel names the channel on which a partition goes on from its checkpoint, which may name another or none.
	Channel(last Checkpoint) string
	// Open opens the channel that at names, and settles what an earlier writer left
	// in it. It may give the channel a new name, which is saved before anything is sent.
	Open(ctx context.Context, at Checkpoint) (Channel, Progress, error)
}

// A Channel takes one partition's batches.
type Channel interface {
	// Send makes one attempt. A batch that is accepted but not yet durable is
	// watched through Progress. After a Retry the same batch is sent again.
	Send(ctx context.Context, b Batch) (Receipt, error)
	// Progress waits for the sink's next report, which must be at most about a second away.
	Progress(ctx context.Context) (Progress, error)
}

// A Receipt is for a batch that a channel has taken.
type Receipt struct {
	Durable bool
	// File is where the batch waits, if it is one.
	File string
}

// Limits are what a sink allows each channel.
type Limits struct {
	// RequestBytes bounds a packed body. BatchBytes, if not zero, bounds a batch of several rows before packing.
	RequestBytes, BatchBytes int
	// Pending, if not zero, bounds the batches that the position has yet to pass.
	Pending int
	// InFlight is how many sends may overlap. 1 keeps batches in order.
	InFlight int
	// Interval is the least time between sends, and BytesPerSecond bounds
	// rows before packing. Zero is no limit.
	Interval       time.Duration
	BytesPerSecond int
}

// A Batch is one request.
type Batch struct {
	// ID is a UUID that stays the same over every attempt.
	ID string
	// Attempt counts from 0.
	Attempt     int
	First, Last int64
	// After is the Last of the batch before it, or where reading began.
	After    int64
	SourceID string
	Body     []byte
}

// Progress is a channel's own account of itself.
type Progress struct {
	Channel string
	Created time.Time
	// Through is the last durable sequence number, or Nowhere if the channel knows none.
	Through int64
	// SourceID is that of the batch which ends there, if the channel keeps it.
	SourceID string
	// Failed has, by their Last, the batches up to Through that were not stored, each with its cause.
	// They become dead letters before the position passes them.
	Failed map[int64]error
	// Queued says that the rest wait their turn in the service, which is no fault however long it takes.
	Queued bool
	// Rejected counts rows refused in the channel's whole life; Reason is the latest cause.
	Rejected int64
	Reason   string
}

// A Checkpoint is a durable position, with what is needed to tell whether it still applies.
type Checkpoint struct {
	Partition string
	Position
	// These are zero in a checkpoint that another tool wrote, and where its store has no need of them.
	SourceCreated  time.Time
	SourceID       string
	Account, Table string
	Channel        string
}

// Checkpoints keeps one mapping's positions.
type Checkpoints interface {
	Load(ctx context.Context) ([]Checkpoint, error)
	// Save writes all of them in one statement, and moves none back.
	Save(ctx context.Context, checkpoints []Checkpoint) error
	// Seed is Save for the partitions that have no checkpoint; it leaves the others alone.
	Seed(ctx context.Context, checkpoints []Checkpoint) error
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
}

// DeadLetters keeps one mapping's dead letters.
type DeadLetters interface {
	// Put returns where the letter is, once that would survive a crash.
	// Putting the same position again replaces it.
	Put(DeadLetter) (where string, err error)
}
