package source

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"os"
	"strings"
	"time"

	"evsnow/config"
	"evsnow/engine/internal/client"
	"evsnow/engine/internal/flow"
)

// A Client reaches one source in the settings. The streams of a mapping share it. It is safe for concurrent use.
type Client interface {
	// OpenSource returns what a mapping reads from, and where it keeps its positions.
	OpenSource(context.Context, OpenOptions) (flow.Source, flow.Checkpoints, error)
	// Check runs doctor's checks, starting with the login. It does not disturb a running mapping.
	Check(context.Context, config.Route) iter.Seq[client.Finding]
	// Producer sends to one partition or, if that is empty, to all in turn.
	Producer(ctx context.Context, r config.Route, partition string) (Producer, error)
	Close()
}

// OpenOptions describe the mapping that opens a source.
type OpenOptions struct {
	flow.Host
	// Route returns the current route, which changes when a stream gains topics.
	Route func() config.Route
	// RowBytes is the size of the largest row that the sink accepts.
	RowBytes int
}

// A Seekable is a [Client] that keeps events once they are read, so that positions can be seen and moved from outside.
// It is what status and reset use. None of its methods joins the consumers.
type Seekable interface {
	Extents(context.Context, config.Route) ([]flow.Extent, error)
	Checkpoints(context.Context, config.Route) ([]flow.Checkpoint, error)
	// Owners names each partition's reader, as far as that can be seen.
	Owners(context.Context, config.Route) (map[string]string, error)
	// Idle returns an error that wraps [ErrRunning] if any process is running the mapping.
	Idle(context.Context, config.Route) error
	// Before returns the position just before the first event at or after a time. For the zero time, that is before all events.
	Before(context.Context, flow.Extent, time.Time) (flow.Position, error)
	// BeforeSequence is the same for a sequence number that is in the extent.
	BeforeSequence(context.Context, flow.Extent, int64) (flow.Position, error)
	// Resetter returns the function that replaces the mapping's checkpoints. If the source can, it also keeps a run from starting.
	Resetter(context.Context, config.Route) (func(context.Context, []flow.Checkpoint) error, error)
}

// ErrRunning is wrapped in a sentence that says who runs the mapping.
var ErrRunning = errors.New("is running")

// A BacklogReporter is a [Client] that has no positions, but can say whether anything waits.
type BacklogReporter interface {
	Backlog(context.Context) (Backlog, error)
}

// A Backlog is what waits in a source that has no positions.
type Backlog struct {
	// HasRows can be a false positive.
	HasRows bool
	// StaleAfter is when the rows can no longer be read, unless they are read before.
	StaleAfter time.Time
	Warning    string
}

// A TopicLister is a [Client] whose mappings have streams.
type TopicLister interface {
	Topics(context.Context) ([]string, error)
}

// InstanceName returns a new, unique name that shows a person which host and process this is.
func InstanceName() string {
	// Event Hubs takes a receiver's name of up to 64 characters.
	host, _ := os.Hostname()
	return fmt.Sprintf("%.40s-%d-%.4s", host, os.Getpid(), strings.ToLower(rand.Text()))
}

// PlaceTopics lists the topics of a client, which must be a [TopicLister], and says which table each goes to.
func PlaceTopics(ctx context.Context, c Client, r config.Route) ([]config.Topic, error) {
	names, err := c.(TopicLister).Topics(ctx)
	return r.Place(names), err
}

// Refusal returns the error that says why a topic is not read.
func Refusal(t config.Topic) *flow.Error {
	what, next := t.Refusal()
	return &flow.Error{What: "the topic " + t.Name + " is not read: " + what, Next: next}
}
