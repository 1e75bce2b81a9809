package staged

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"

	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/sink/pack"
	"evsnow/engine/internal/sink/streaming"
	"evsnow/engine/internal/sink/table"
)

const (
	// rowBytes bounds one row once compressed. Snowflake's default for a text or a VARIANT is 16 MiB.
	rowBytes = 16 << 20
	// transferTimeout ends a call to the store that hangs. Repeating any of them is safe.
	transferTimeout = 5 * time.Minute
)

// A Store is where files wait. Paths are within the stage, and hold nothing that needs escaping.
type Store interface {
	// Put leaves a file that is already there as it is, since a changed one would be loaded again.
	Put(ctx context.Context, path string, body []byte) error
	// List returns the files under a folder, at any depth.
	List(ctx context.Context, folder string) ([]File, error)
	Remove(ctx context.Context, path string) error
}

// A File is one that is in a store.
type File struct {
	Path     string
	Uploaded time.Time
	// Size is known only for a file that this run has uploaded.
	Size int
}

// A Loader moves files into the table. It never loads one twice.
type Loader interface {
	// Submit is called for each file before Outcomes is asked about it. A recovered file is one that may have been submitted before.
	Submit(ctx context.Context, f File, recovered bool) error
	// Outcomes waits briefly, and returns the outcomes of some of the oldest files, in order. It is nil for a file that is loaded.
	Outcomes(ctx context.Context, files []File) (outcomes []error, err error)
	// Queues reports whether files wait their turn in Snowflake.
	Queues() bool
}

// Options describe where one mapping's files go, and how they are loaded.
type Options struct {
	Table  *table.Table
	Store  Store
	Loader Loader
	// Name gives each partition a name that no other in the stage has.
	Name                    func(partition string) string
	FileBytes, PendingFiles int
	// KeepFailed makes a file that fails to load a dead letter. Otherwise it fails the mapping.
	KeepFailed bool
	// Reachable asks whether the store and Snowflake answer. It is nil for a loader whose calls all have deadlines.
	Reachable func(context.Context) error
	// Streaming finds the tokens of earlier runs that streamed into the table.
	Streaming *streaming.Sink
	Log       *slog.Logger
}

// A Sink implements [flow.Sink], [flow.History], [flow.Inspector], [flow.Prober] and [flow.Cleaner].
type Sink struct {
	Options

	mu sync.Mutex
	// channels holds the channel that was last opened for each partition.
	channels map[string]*channel
}

// New returns a sink that has contacted nothing yet.
func New(options Options) *Sink { return &Sink{Options: options, channels: map[string]*channel{}} }

// Limits implements [flow.Sink].
func (s *Sink) Limits() flow.Limits {
	return flow.Limits{
		RequestBytes: rowBytes, BatchBytes: s.FileBytes, Pending: s.PendingFiles, InFlight: 1,
		LoadsPastFailures: s.KeepFailed && s.Loader.Queues(),
	}
}

// Inspect checks which table a Snowpipe writes to. The table itself was checked when the sink was opened.
func (s *Sink) Inspect(ctx context.Context, _ []flow.Extent, saved []flow.Checkpoint) (flow.Findings, error) {
	if s.Table.Target.Load != "snowpipe" {
		return flow.Findings{}, nil
	}
	return s.Table.Inspect(ctx, saved)
}

// Earlier finds what a change of settings has left behind: Named channels, or files that were loaded another way.
func (s *Sink) Earlier(ctx context.Context, last, next flow.Checkpoint) (flow.Earlier, error) {
	switch {
	case table.TypeOf(last.Channel) == table.Named:
		return s.Streaming.Earlier(ctx, last, next)
	case last.Channel == next.Channel && last.Pipe != "" && last.Pipe != next.Pipe:
		// Each pipe has a load history of its own, and so has COPY.
		return streaming.UnreachableFiles(), nil
	}
	return flow.Earlier{}, nil
}

// Probe implements [flow.Prober].
func (s *Sink) Probe(ctx context.Context) error {
	if s.Reachable == nil {
		return errors.ErrUnsupported
	}
	return s.Reachable(ctx)
}

var packers = pack.NewPool(func() pack.Compressor {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // The level is a valid one.
	return w
})

// Pack implements [flow.Sink].
func (*Sink) Pack(rows [][]byte) []byte { return packers.Pack(rows) }

// Channel returns the checkpoint's folder. If it has none, as after a reset, the folder is a new one. Otherwise
// Snowflake's load history would skip a file of the same events, which someone wants loaded again.
func (s *Sink) Channel(last flow.Checkpoint) string {
	if folderSyntax.MatchString(last.Channel) {
		return last.Channel
	}
	return s.newFolder(last.Partition)
}

func (s *Sink) newFolder(partition string) string {
	return root + notInFolders.ReplaceAllString(strings.ToLower(s.Name(partition)), "-") + "/" + strings.ToLower(rand.Text()[:10])
}
