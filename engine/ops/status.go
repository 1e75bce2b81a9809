package ops

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"evsnow/config"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/source"
	"evsnow/engine/internal/wire"
)

// A Standing is how far a mapping has come, as far as can be seen from outside its process.
type Standing struct {
	Mapping string `json:"mapping"`
	Source  string `json:"source"`
	Target  string `json:"target"`
	Mode    string `json:"mode"`
	// Group is a Kafka stream's.
	Group string `json:"group,omitempty"`
	// Stream is an event table's.
	Stream *StreamStanding `json:"stream,omitempty"`
	// Lag is -1 for a source that has no positions.
	Lag        int64               `json:"lag"`
	Partitions []PartitionStanding `json:"partitions"`
	// Error says why nothing is known, or why the mapping cannot go on. Warning says why the channels are not shown.
	Error   string `json:"error,omitempty"`
	Warning string `json:"warning,omitempty"`
}

// A StreamStanding is what Snowflake says of a stream, without a warehouse.
type StreamStanding struct {
	Name string `json:"name"`
	// HasRows may be true of none.
	HasRows    bool      `json:"has_rows"`
	StaleAfter time.Time `json:"stale_after,omitzero"`
}

func (s StreamStanding) String() string {
	text := "the stream " + s.Name + map[bool]string{true: " has rows to export", false: " has no rows"}[s.HasRows]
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
type Watcher struct{ services *wire.Services }

// Watch does no I/O.
func Watch(cfg *config.Config) *Watcher { return &Watcher{services: &wire.Services{Config: cfg}} }

// Close ends its connections.
func (w *Watcher) Close() { _ = w.services.Close() } // It has written nothing.

// atOnce bounds the routes that an operation works on at a time.
const atOnce = 16

// Status looks at one mapping, or with no name at all of them. A mapping that cannot be seen says so in its Error.
func (w *Watcher) Status(ctx context.Context, mapping string) ([]Standing, error) {
	routes, troubles, err := resolve(ctx, w.services, mapping)
	standings := make([]Standing, len(routes))
	var looks errgroup.Group
	looks.SetLimit(atOnce)
	for i, r := range routes {
		looks.Go(func() error {
			standings[i] = standingOf(r)
			if err := w.look(ctx, r, &standings[i]); err != nil {
				standings[i].Error = err.Error()
			}
			if standings[i].Error != "" && len(standings[i].Partitions) == 0 {
				standings[i].Lag = -1
			}
			return nil
		})
	}
	_ = looks.Wait() // Each has put its error in its place.
	for _, t := range troubles {
		if n := len(standings); n > 0 && standings[n-1].Mapping == t.route.Name {
			standings[n-1].Error += "\n" + t.err.Error()
		} else if standings = append(standings, standingOf(t.route)); errors.Is(t.err, errNoTopic) {
			standings[n].Warning = t.err.Error()
		} else {
			standings[n].Error = t.err.Error()
		}
	}
	return standings, err
}

func standingOf(r config.Route) Standing {
	s := Standing{Mapping: r.Name, Source: r.Facts().Name, Target: r.TargetName(), Mode: r.Mode(), Partitions: []PartitionStanding{}}
	if r.Stream != nil {
		s.Group = r.Stream.Group
	}
	return s
}

func (w *Watcher) tokens(ctx context.Context, r config.Route, extents []flow.Extent) (map[string]flow.Progress, error) {
	if r.Mode() != "named" {
		return nil, nil
	}
	sink, err := w.services.Streaming(r)
	if err != nil {
		return nil, err
	}
	partitions := make([]string, len(extents))
	for i, extent := range extents {
		partitions[i] = extent.Partition
	}
	return sink.Peek(ctx, partitions)
}

func byPartition(saved []flow.Checkpoint) map[string]flow.Checkpoint {
	all := make(map[string]flow.Checkpoint, len(saved))
	for _, c := range saved {
		all[c.Partition] = c
	}
	return all
}

func (w *Watcher) look(ctx context.Context, r config.Route, s *Standing) error {
	log, err := logOf(w.services, r)
	if err != nil {
		return err
	}
	server, _ := w.services.Server(r) // It has just been found.
	if gauge, ok := server.(source.Gauge); ok {
		level, err := gauge.Gauge(ctx)
		if s.Lag, s.Warning = -1, level.Warning; err == nil {
			s.Stream = &StreamStanding{r.EventTable.Stream.Stored(), level.HasRows, level.StaleAfter}
		}
		return err
	}
	if log == nil {
		s.Lag, s.Warning = -1, "a queue has no positions, and only its broker knows its depth; the console that runs it shows what is unsettled"
		_, err := ProbeSource(ctx, w.services.Config, r.SourceKey)
		return err
	}
	saved, err := log.Checkpoints(ctx, r)
	if err != nil {
		return err
	}
	owners, err := log.Owners(ctx, r)
	if err != nil {
		return err
	}
	extents, err := log.Extents(ctx, r)
	if err != nil {
		return err
	}
	tokens, unseen := w.tokens(ctx, r, extents)
	if unseen != nil {
		s.Warning = "the channels cannot be seen: " + unseen.Error()
	}
	route, checkpoints := wire.Describe(r), byPartition(saved)
	for _, extent := range extents {
		p := PartitionStanding{ID: extent.Partition, Head: extent.Newest.Sequence, Owner: owners[extent.Partition]}
		if c, ok := checkpoints[p.ID]; ok {
			p.Checkpoint, err = &c.Sequence, cmp.Or(err, route.Verify(extent, c))
		}
		if token, ok := tokens[p.ID]; ok {
			p.Channel, p.Committed, p.Rejected = token.Channel, &token.Through, token.Rejected
			err = cmp.Or(err, route.VerifyToken(extent, token))
		}
		// The tokens were read after the heads, so they may be further.
		p.Lag = max(p.Head-max(p.Durable(), extent.Oldest-1), 0)
		s.Partitions, s.Lag = append(s.Partitions, p), s.Lag+p.Lag
	}
	return err
}
