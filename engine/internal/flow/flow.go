// Package flow is the one loop that every mapping runs:
//
//	source → transform → batch → sink → ack window → checkpoint
//
// It knows no service and no setting. Sources and sinks make single attempts, and say with an
// [Error] how to react to a failure. The loop owns every retry and every position.
package flow

import (
	"context"
	"fmt"
	"time"

	"evsnow/engine/internal/event"
)

// Nowhere is the sequence number before a partition's first event.
const Nowhere = event.Nowhere

// A Position is an event's place in its partition.
type Position = event.Position

// An Extent is what a partition holds at one moment.
type Extent struct {
	Partition string
	// Oldest is the first event still kept, or Newest.Sequence+1 if there is none.
	Oldest int64
	Newest Position
	// NewestAt is when that event entered the source.
	NewestAt time.Time
	// Withheld is how many positions follow Newest that cannot be read yet, since a producer's transaction is open.
	Withheld int64
	// Replicated says that the source may fail over to a copy that lacks its newest events.
	Replicated bool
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

// A Source has events in partitions. Its methods are called concurrently.
type Source interface {
	// Extents describes the named partitions, in order, or with no names all of them.
	Extents(ctx context.Context, partitions ...string) ([]Extent, error)
	// Assign calls own each time it is decided who reads what, until ctx ends. After an error it is called again.
	Assign(ctx context.Context, own func(Assignment)) error
	// Owns asks the service, and no cache, whether the partition is still this process's.
	Owns(ctx context.Context, partition string) (bool, error)
	// Locate completes a position of which only the sequence number is known.
	Locate(ctx context.Context, in Extent, sequence int64) (Position, error)
	// Open starts reading after the given sequence number.
	Open(ctx context.Context, partition string, after int64) (Reader, error)
	// Close gives up the partitions. Their last checkpoints are saved by then.
	Close(ctx context.Context) error
}

// A Queue is a [Source] with no positions of its own: a broker's queue, or a Snowflake stream. It numbers
// events as they come, those numbers are never shown, and saving one removes the events up to it. Its methods never wait.
type Queue interface {
	// Describe adds to a partition's status what it has in place of positions. It may also set the State to Stalled.
	Describe(*PartitionStatus)
	// Empty reports whether the partition seems to have no more, and holds nothing.
	Empty(partition string) bool
}

// A Holder is a [Queue] that keeps each event in memory until its position is saved.
type Holder interface {
	// Full reports whether the events after a position take so much of that memory that their batch should be sent.
	Full(partition string, after int64) bool
}

// A Reader reads one partition in order. It is closed after any error but its context's.
type Reader interface {
	// Read waits for at least one event. If ctx ends first, it returns that error as it is, and can be called again.
	// It may repeat events. It skips only those that the source no longer has, or never had.
	Read(ctx context.Context) (Events, error)
	Close()
}

// A BoundedReader is a [Reader] that reads nothing while its share of the [Budget] is full.
type BoundedReader interface {
	// WaitsForRoom reports whether that is why it is silent, which is no fault of its link.
	WaitsForRoom() bool
}

// Events is the result of one read. It is indexed so that no event needs an allocation. One goroutine uses it at a time.
type Events interface {
	Len() int
	// At returns an event's position and the time it entered the source, without decoding it.
	At(i int) (Position, time.Time)
	// Event decodes an event. The next call may overwrite it, but not the bytes of its Body.
	Event(i int) *event.Event
	// Original returns the whole event as the source has it, for a dead letter.
	Original(i int) ([]byte, error)
}

// HeldEvents are [Events] that count against the [Budget].
type HeldEvents interface {
	Events
	// Release is called once, when the loop has made rows of them or has dropped them. Any goroutine may call it.
	Release()
}

func release(events Events) {
	if held, ok := events.(HeldEvents); ok {
		held.Release()
	}
}

// A Transform makes the rows of one partition's events. It is not safe for concurrent use.
type Transform interface {
	// AppendRows appends an event's rows as the sink takes them, and returns their number. An event that has none,
	// and is no marker, is filtered. An error makes the event a dead letter, unless it is a [Prerequisite].
	// It keeps nothing of the event.
	AppendRows(dst []byte, e *event.Event) (out []byte, rows int, err error)
}

// A DeadLetter is an event that cannot be sent, or a batch that could not be stored.
type DeadLetter struct {
	Partition string
	Position
	SourceCreated time.Time
	SourceID      string
	Reason        string
	// Step and Column are those of a [ShapeError], which the Reason names too.
	Step, Column string
	// OverLimit has it written even if the letters are at their limit.
	OverLimit bool
	// Record is from [Events.Original] or, if Packed, from [Sink.Pack].
	Record []byte
	Packed bool
	// Last is where the batch ends, if Packed.
	Last int64
	// Body is that of the event. It is nil if Packed.
	Body []byte
}

// DeadLetters keeps one mapping's dead letters.
type DeadLetters interface {
	// Put returns where the last letter is, once all of them would survive a crash.
	// Putting the same position again replaces it. If they do not all fit, it writes none and returns a [NoRoomError].
	Put(...DeadLetter) (where string, err error)
	// OverLimit reports whether the letters take more than their limit.
	OverLimit() bool
	// After returns the IDs of the letters beyond a checkpoint, by sequence number. A batch's letter has that of its first event.
	After(Checkpoint) (map[int64][]string, error)
	// Mark notes in letters that a run has read their events again, so that the note would survive a crash. Put clears it.
	// It returns those whose last event is known.
	Mark(mark string, ids map[int64][]string) (map[int64][]OldLetter, error)
	// RemoveMarked removes those of the letters that still have this mark.
	RemoveMarked(mark string, ids []string) error
}

// A NoRoomError says that dead letters would pass the limit on their size.
type NoRoomError struct {
	// Fit is how many of the first ones there is room for.
	Fit                 int
	Used, Needed, Limit int64
}

func (e *NoRoomError) Error() string {
	return fmt.Sprintf("they take %d of %d KiB, and the next needs %d", e.Used>>10, e.Limit>>10, e.Needed>>10)
}
