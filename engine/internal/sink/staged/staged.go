// Package staged is the sink that uploads each batch as a file, and has COPY or Snowpipe load it.
//
// A partition's channel is a folder. Its files are uploaded one at a time, each is named for the
// records that it covers, and each stays until the checkpoint has passed it. So after a crash the
// folder shows how far the last writer came, as a Named channel's token does.
package staged

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"path"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"

	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/sink/pack"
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
}

// A Loader moves files into the table. It never loads one twice.
type Loader interface {
	// Submit is called for each file before it is asked about. A file that is inherited may have been submitted before.
	Submit(ctx context.Context, f File, inherited bool) error
	// Settle waits a little, and returns the outcomes of some of the oldest files, in order: nil for one that is loaded.
	Settle(ctx context.Context, files []File) (outcomes []error, err error)
	// Queues reports whether files wait their turn in Snowflake.
	Queues() bool
}

// Options describe one mapping's way into its table.
type Options struct {
	Store  Store
	Loader Loader
	// Name gives each partition a name that no other in the stage has.
	Name                    func(partition string) string
	FileBytes, PendingFiles int
	// KeepFailed makes a file that fails to load a dead letter. Otherwise it fails the mapping.
	KeepFailed bool
}

// A Sink implements [flow.Sink].
type Sink struct {
	Options

	mu sync.Mutex
	// channels holds each partition's latest.
	channels map[string]*channel
}

// New does no I/O.
func New(options Options) *Sink { return &Sink{Options: options, channels: map[string]*channel{}} }

// Limits implements [flow.Sink].
func (s *Sink) Limits() flow.Limits {
	return flow.Limits{RequestBytes: rowBytes, BatchBytes: s.FileBytes, Pending: s.PendingFiles, InFlight: 1}
}

var packers = pack.NewPool(func() pack.Compressor {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // The level is a valid one.
	return w
})

// Pack implements [flow.Sink].
func (*Sink) Pack(rows [][]byte) []byte { return packers.Pack(rows) }

// Pack returns the file of some rows.
func Pack(rows []byte) []byte { return packers.Pack([][]byte{rows}) }

// Unpack returns a file's rows.
func Unpack(file []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

const root = "evsnow/"

var (
	// A folder's name comes back from a checkpoint, and goes into paths and SQL.
	folderSyntax = regexp.MustCompile(`^` + root + `[a-z0-9_-]+/[a-z0-9]+$`)
	notInFolders = regexp.MustCompile(`[^a-z0-9_-]+`)
)

// Channel keeps to the checkpoint's folder. Without one, as after a reset, the folder is a new one: Snowflake's
// load history would otherwise skip a file of the same records, though someone wants them again.
func (s *Sink) Channel(last flow.Checkpoint) string {
	if folderSyntax.MatchString(last.Channel) {
		return last.Channel
	}
	return s.newFolder(last.Partition)
}

func (s *Sink) newFolder(partition string) string {
	return root + notInFolders.ReplaceAllString(strings.ToLower(s.Name(partition)), "-") + "/" + strings.ToLower(rand.Text()[:10])
}

// A span is a file of the records after one position, up to and including another.
type span struct {
	File
	after, last int64
}

const nameFormat = "%d-%d.ndjson.gz"

func spanIn(folder string, after, last int64) span {
	return span{File{folder + "/" + fmt.Sprintf(nameFormat, after+1, last), time.Now()}, after, last}
}

// spanOf reports whether a file is one of ours.
func spanOf(f File) (s span, ok bool) {
	_, err := fmt.Sscanf(path.Base(f.Path), nameFormat, &s.after, &s.last)
	s.File, s.after = f, s.after-1
	return s, err == nil && folderSyntax.MatchString(path.Dir(f.Path)) && spanIn(path.Dir(f.Path), s.after, s.last).Path == f.Path
}

// ours returns a path as Snowflake reports it, which is with the stage's name or URL, from our root on.
func ours(reported string) string {
	const depth = 4
	parts := strings.Split(reported, "/")
	return strings.Join(parts[max(len(parts)-depth, 0):], "/")
}

// Tidy removes the files that saved checkpoints have passed. What it leaves, it tries again the next time.
func (s *Sink) Tidy(ctx context.Context, saved []flow.Checkpoint) error {
	// The next checkpoint waits for this.
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	// One at a time, removals could fall behind many partitions for good.
	var removals errgroup.Group
	removals.SetLimit(16)
	for _, checkpoint := range saved {
		s.mu.Lock()
		c := s.channels[checkpoint.Partition]
		s.mu.Unlock()
		if c == nil || c.folder != checkpoint.Channel {
			continue
		}
		for _, passed := range c.passedBy(checkpoint.Sequence) {
			removals.Go(func() error { return c.remove(ctx, passed) })
		}
	}
	return removals.Wait()
}

// TryStore proves that a store takes, lists and removes a file, with one that has no rows and is never loaded.
func TryStore(ctx context.Context, store Store) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	folder := root + "doctor/" + strings.ToLower(rand.Text()) + "/"
	file := folder + "empty.gz"
	if err := store.Put(ctx, file, packers.Pack(nil)); err != nil {
		return err
	}
	_, err := store.List(ctx, folder)
	return cmp.Or(err, store.Remove(ctx, file))
}
