package ops

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"evsnow/config"
	"evsnow/engine"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/observe/counts"
	"evsnow/engine/internal/observe/rejected"
	"evsnow/engine/internal/sink"
	"evsnow/engine/internal/source"
	"evsnow/engine/internal/wire"
)

// A Standing is how far a mapping has come, as far as can be seen from outside its process.
type Standing struct {
	Mapping string `json:"mapping"`
	Source  string `json:"source"`
	Target  string `json:"target"`
	Mode    string `json:"mode"`
	// State is "unknown" unless a run with this state_dir has the mapping. Then Since is when it entered that state, and
	// Incidents are the causes of trouble that still go on.
	State     engine.State `json:"state"`
	WaitingOn engine.Stage `json:"waiting_on,omitempty"`
	Since     time.Time    `json:"since,omitzero"`
	Incidents []string     `json:"incidents,omitempty"`
	// Group is the consumer group of a Kafka stream.
	Group string `json:"group,omitempty"`
	// Stream is the Snowflake stream of an event table.
	Stream *StreamStanding `json:"stream,omitempty"`
	// Lag is -1 for a source that has no positions.
	Lag        int64               `json:"lag"`
	Partitions []PartitionStanding `json:"partitions"`
	// Counts is nil if no run has left any in this state_dir.
	Counts *Counts `json:"counts"`
	// WaitingLetters and WaitingRejected count the dead letters and the rejected rows that have yet to land, whenever they came.
	// Each is nil if it is not known.
	WaitingLetters  *int64 `json:"waiting_dead_letters"`
	WaitingRejected *int64 `json:"waiting_rejected"`
	// Error says why nothing is known, or why the mapping cannot go on. Warning says why the channels are not shown.
	Error   string `json:"error,omitempty"`
	Warning string `json:"warning,omitempty"`
}

// Counts say what a mapping has done in its current or last run. Rows counts the rows made, and the others count events.
type Counts struct {
	// Time is when they were last written. Instances is how many runs side by side they are the sum of.
	Time        time.Time `json:"time"`
	Instances   int       `json:"instances"`
	Received    int64     `json:"received"`
	Durable     int64     `json:"durable"`
	Filtered    int64     `json:"filtered"`
	Rows        int64     `json:"rows"`
	DeadLetters int64     `json:"dead_letters"`
}

func sumOf(records []counts.Record) *Counts {
	if len(records) == 0 {
		return nil
	}
	sum := &Counts{Instances: len(records)}
	for _, r := range records {
		if r.Time.After(sum.Time) {
			sum.Time = r.Time
		}
		sum.Received += r.Received
		sum.Durable += r.Durable
		sum.Filtered += r.Filtered
		sum.Rows += r.Rows
		sum.DeadLetters += r.DeadLetters
	}
	return sum
}

// A StreamStanding is the status of a Snowflake stream, as far as it can be read without a warehouse.
type StreamStanding struct {
	Name string `json:"name"`
	// HasRows can be a false positive.
	HasRows    bool      `json:"has_rows"`
	StaleAfter time.Time `json:"stale_after,omitzero"`
}

func (s StreamStanding) String() string {
	text := "the stream " + s.Name + " has no rows"
	if s.HasRows {
		text = "the stream " + s.Name + " has rows to export"
	}
	if s.StaleAfter.IsZero() {
		return text
	}
	return text + "; unread, it goes stale at " + s.StaleAfter.UTC().Format(time.RFC3339)
}

// A PartitionStanding has sequence numbers, which are -1 before the first event.
type PartitionStanding struct {
	ID   string `json:"partition"`
	Head int64  `json:"head"`
	// Checkpoint is nil if none is saved.
	Checkpoint *int64 `json:"checkpoint"`
	// Committed is the token of the Named channel, which may be ahead of the checkpoint, and Rejected counts over its life.
	Channel   string `json:"channel,omitempty"`
	Committed *int64 `json:"committed"`
	Rejected  int64  `json:"rejected"`
	// Lag is the number of events still in the source that are not known to be durable.
	Lag int64 `json:"lag"`
	// Owner is empty if no instance holds the partition, or if ownership is kept where it cannot be seen.
	Owner string `json:"owner"`
}

// Durable is the further of the checkpoint and the token.
func (p PartitionStanding) Durable() int64 {
	durable := flow.Nowhere
	for _, at := range []*int64{p.Checkpoint, p.Committed} {
		if at != nil {
			durable = max(durable, *at)
		}
	}
	return durable
}

// A Watcher looks at pipelines from outside. It joins no consumer group and opens no channel. It keeps its connections between looks.
type Watcher struct {
	// Running, if set, is asked first. Of a mapping that it runs alone, it knows more, and nothing else is asked.
	Running  Live
	services *wire.Services
}

// Watch returns a watcher that has connected to nothing yet.
func Watch(cfg *config.Config) *Watcher { return &Watcher{services: wire.New(cfg)} }

// Close ends its connections.
func (w *Watcher) Close() { _ = w.services.Close() } // It has written nothing.

// maxParallel bounds the mappings that Status looks at in parallel.
const maxParallel = 16

// Status looks at one mapping, or with no name at all of them. A mapping that cannot be seen says so in its Error.
func (w *Watcher) Status(ctx context.Context, mapping string) ([]Standing, error) {
	var live engine.Snapshot
	if w.Running != nil {
		live = w.Running.Snapshot()
	}
	routes, failures, err := resolve(ctx, w.services, mapping)
	standings := make([]Standing, len(routes))
	recorded := counts.Read(w.services.Config.StateDir)
	var looks errgroup.Group
	looks.SetLimit(maxParallel)
	for i, r := range routes {
		looks.Go(func() error {
			standings[i] = standingOf(r)
			standings[i].Counts = sumOf(recorded[counts.Key{ID: r.ID, Name: r.Name}])
			defer standings[i].addLive(live)
			if standings[i].takePositions(live, w.services.Config) {
				return nil
			}
			if err := w.look(ctx, r, &standings[i]); err != nil {
				standings[i].Error = err.Error()
			}
			w.addWaiting(r, &standings[i])
			if standings[i].Error != "" && len(standings[i].Partitions) == 0 {
				standings[i].Lag = -1
			}
			return nil
		})
	}
	_ = looks.Wait() // Each has put its error in its place.
	for _, f := range failures {
		if n := len(standings); n > 0 && standings[n-1].Mapping == f.route.Name {
			standings[n-1].Error += "\n" + f.err.Error()
			continue
		}
		standing := standingOf(f.route)
		if errors.Is(f.err, errNoTopic) {
			standing.Warning = f.err.Error()
		} else {
			standing.Error = f.err.Error()
		}
		standing.addLive(live)
		standings = append(standings, standing)
	}
	return standings, err
}

// addWaiting wakes no warehouse. It goes by the last look at ERROR_TABLE, and by what Named channels have counted since.
func (w *Watcher) addWaiting(r config.Route, s *Standing) {
	cfg := w.services.Config
	if ids, err := wire.DeadLetters(cfg, r).IDs(); err == nil {
		s.WaitingLetters = new(wire.CountLetters(r, ids))
	}
	last := rejected.Of(cfg, r).LastCount()
	_, canReject := w.services.Sink(r).(sink.RejectionLog)
	if !canReject || last.Waiting > 0 || (wire.SinkKind(r).Delivery(r).CountsRejected && s.Error+s.Warning == "") {
		s.WaitingRejected = &last.Waiting
		for _, p := range s.Partitions {
			last.Waiting += last.Since(p.ID, p.Rejected)
		}
	}
}

func standingOf(r config.Route) Standing {
	s := Standing{Mapping: r.Name, Source: r.Facts().Name, Target: r.TargetName(), Mode: r.Mode(), State: isUnknown, Partitions: []PartitionStanding{}}
	if r.Stream != nil {
		s.Group = r.Stream.Group
	}
	return s
}

func (w *Watcher) tokens(ctx context.Context, r config.Route, extents []flow.Extent) (map[string]flow.Progress, error) {
	target, ok := w.services.Sink(r).(sink.Resettable)
	if !ok {
		return nil, nil
	}
	partitions := make([]string, len(extents))
	for i, extent := range extents {
		partitions[i] = extent.Partition
	}
	return target.Tokens(ctx, partitions)
}

func byPartition(saved []flow.Checkpoint) map[string]flow.Checkpoint {
	all := make(map[string]flow.Checkpoint, len(saved))
	for _, c := range saved {
		all[c.Partition] = c
	}
	return all
}

func (w *Watcher) look(ctx context.Context, r config.Route, s *Standing) error {
	from, err := w.services.Source(r)
	if err != nil {
		return err
	}
	switch from := from.(type) {
	case source.Seekable:
		return w.lookAtPositions(ctx, r, from, s)
	case source.BacklogReporter:
		backlog, err := from.Backlog(ctx)
		s.Lag, s.Warning = -1, backlog.Warning
		if err == nil {
			s.Stream = &StreamStanding{wire.SourceKind(r).Describe(r).SnowflakeStream, backlog.HasRows, backlog.StaleAfter}
		}
		return err
	}
	s.Lag, s.Warning = -1, wire.SourceKind(r).Describe(r).NoLag
	_, err = checkSourceLogin(ctx, from, r)
	return err
}

func (w *Watcher) lookAtPositions(ctx context.Context, r config.Route, seekable source.Seekable, s *Standing) error {
	saved, err := seekable.Checkpoints(ctx, r)
	if err != nil {
		return err
	}
	owners, err := seekable.Owners(ctx, r)
	if err != nil {
		return err
	}
	extents, err := seekable.Extents(ctx, r)
	if err != nil {
		return err
	}
	tokens, unseen := w.tokens(ctx, r, extents)
	if unseen != nil {
		s.Warning = "the channels cannot be seen: " + unseen.Error()
	}
	identity, checkpoints := wire.Identity(r), byPartition(saved)
	for _, extent := range extents {
		p := PartitionStanding{ID: extent.Partition, Head: extent.Newest.Sequence, Owner: owners[extent.Partition]}
		if c, ok := checkpoints[p.ID]; ok {
			p.Checkpoint = &c.Sequence
			err = cmp.Or(err, identity.Verify(extent, c))
		}
		if token, ok := tokens[p.ID]; ok {
			p.Channel, p.Rejected = token.Channel, token.Rejected
			p.Committed = &token.Through
			err = cmp.Or(err, identity.VerifyToken(extent, token))
		}
		// The tokens were read after the heads, so they may be further.
		p.Lag = max(p.Head-max(p.Durable(), extent.Oldest-1), 0)
		s.Partitions = append(s.Partitions, p)
		s.Lag += p.Lag
	}
	return err
}
