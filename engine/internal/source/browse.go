package source

import (
	"context"
	"iter"
	"time"

	"evsnow/config"
	"evsnow/engine/internal/event"
	"evsnow/engine/internal/flow"
)

// A Browser is a [Client] whose events can be read without taking them. It joins no group,
// takes no partition from a running mapping, and stores nothing. Several ranges may be read at once.
type Browser interface {
	Extents(context.Context, config.Route) ([]flow.Extent, error)
	// Browse gives a partition's events in order, from one sequence number through another, and never past the extent's newest.
	// It leaves out markers, and what has expired or been compacted. An event is valid until the next, and an error comes last.
	// Its memory does not grow with the range. It never waits for new events, and gives up on a source that stays silent.
	Browse(ctx context.Context, r config.Route, in flow.Extent, from, through int64) iter.Seq2[*event.Event, error]
	// Find returns the sequence number of the first event at or after a time. If there is none, that is the one after the newest.
	Find(ctx context.Context, r config.Route, in flow.Extent, t time.Time) (int64, error)
}

// A BusyError says that a source lets no [Browser] read beside a running mapping. Its extents can still be read.
type BusyError struct{ Err error }

func (e BusyError) Error() string { return e.Err.Error() }
func (e BusyError) Unwrap() error { return e.Err }

// A Stamp is what an event has besides its [Message].
type Stamp struct {
	Partition string
	event.Position
	// Time must be in whole milliseconds, as every source's is. Kafka would read a finer one as a timestamp that has overflowed.
	Time time.Time
	// SystemProperties are as in [event.Details], and may be nil.
	SystemProperties map[string]any
}
