package sink

import (
	"context"
	"iter"
	"log/slog"
	"time"

	"evsnow/engine/internal/client"
	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/flow"
)

// A Client reaches one mapping's target. Its connections are the pool's, so it needs no closing.
type Client interface {
	// OpenSink returns the sink for a run.
	OpenSink(context.Context, *slog.Logger) (flow.Sink, error)
	// OpenDirect returns a sink for a replay or a smoke run, which can be used while the mapping runs. It
	// refuses a target that would lose the rows.
	OpenDirect(context.Context) (flow.Sink, error)
	// Check runs doctor's checks. It does not disturb a running mapping.
	Check(context.Context, Access) iter.Seq[client.Finding]
}

// Access is what doctor has already found out about the objects in Snowflake.
type Access interface {
	// Usable reports whether an object exists and fits. CanQuery also needs a warehouse.
	Usable(catalog.Object) bool
	CanQuery(catalog.Object) bool
}

// A Resettable is a [Client] whose target may hold positions of its own, as offset tokens.
type Resettable interface {
	// Tokens returns the progress of each partition that has such a channel. It opens none.
	Tokens(ctx context.Context, partitions []string) (map[string]flow.Progress, error)
	// Reset removes the tokens of the partitions, and of the channels that their checkpoints name.
	Reset(ctx context.Context, partitions []string, saved []flow.Checkpoint) error
}

// A Readable is a [Client] whose rows can be read back.
type Readable interface {
	// Bodies returns a function that yields the body of each row which contains some text. Each call of that wakes a warehouse.
	Bodies(ctx context.Context, containing string) (func(context.Context, func(body string)) error, error)
	// Rows returns a reader of all the row's columns that the table has. It wakes no warehouse.
	Rows(context.Context) (RowReader, error)
	// Positions is Rows for finding rows by their events. It refuses a table that does not say which event a row is from.
	Positions(context.Context, PositionOptions) (PositionReader, error)
	// VisibleAfter is how long rows may take to show once they are durable.
	VisibleAfter() time.Duration
}

// CommitVisibleAfter is how long a row may take to show once its commit or load has been reported. That is mostly within a second.
const CommitVisibleAfter = 5 * time.Second

// A RejectionLog is a [Client] whose target keeps the rows that it accepted but did not load. Reading them wakes a warehouse.
type RejectionLog interface {
	CountRejections(ctx context.Context, since time.Time) (int64, error)
	// Rejections returns the newest of them that contain some text, up to a limit.
	Rejections(ctx context.Context, since time.Time, containing string, limit int) ([]Rejection, error)
	// EachRejection yields all of them, the newest first, and with their rows whole.
	EachRejection(ctx context.Context, since time.Time, yield func(Rejection) error) error
}

// A Rejection is a row that the target took but did not load.
type Rejection struct {
	At     time.Time
	Column string
	// Reason may quote the row. SafeReason does not, so it can be logged.
	Reason, SafeReason string
	// Row is the line as it was sent, or its start. Channel is the one that it was sent on.
	Row, Channel string
}

// A Dropper is a [flow.Sink] whose channels last until they are removed.
type Dropper interface {
	Drop(ctx context.Context, channel string) error
}
