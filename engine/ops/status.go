package ops

import (
	"context"
	"slices"
	"time"

	"evsnow/checkpoint"
	"evsnow/config"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/source/eventhubs"
	"evsnow/engine/internal/wire"
)

// A Standing is how far a mapping has come, as far as can be seen from outside its process.
type Standing struct {
	Mapping    string              `json:"mapping"`
	Source     string              `json:"source"`
	Target     string              `json:"target"`
	Mode       string              `json:"mode"`
	Lag        int64               `json:"lag"`
	Partitions []PartitionStanding `json:"partitions"`
	// Error says why nothing is known, or why the mapping cannot go on. Warning says why the channels are not shown.
	Error   string `json:"error,omitempty"`
	Warning string `json:"warning,omitempty"`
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

// localOwner stands for the one run that has the state folder.
const localOwner = "local"

// A Watcher looks at pipelines from outside. It joins no consumer group and opens no channel.
// It keeps its connections between looks, and is not safe for concurrent use.
type Watcher struct {
	services *wire.Services
	hubs     map[string]*eventhubs.Hub
}

// Watch does no I/O.
func Watch(cfg *config.Config) *Watcher { return &Watcher{services: &wire.Services{Config: cfg}} }

// Close ends its connections.
func (w *Watcher) Close() {
	for _, hub := range w.hubs {
		hub.Close()
	}
	_ = w.services.Close() // It has written nothing.
}

// Status looks at one mapping, or with no name at all of them. A mapping that cannot be seen says so in its Error.
func (w *Watcher) Status(ctx context.Context, mapping string) ([]Standing, error) {
	routes, err := selected(w.services.Config, mapping)
	standings := make([]Standing, len(routes))
	for i, r := range routes {
		s := &standings[i]
		*s = Standing{Mapping: r.Name, Source: r.Hub.Name, Target: r.Target.FullName(), Mode: r.Target.ChannelMode, Partitions: []PartitionStanding{}}
		if err := w.look(ctx, r, s); err != nil {
			s.Error = err.Error()
		}
	}
	return standings, err
}

func (w *Watcher) hub(r config.Route) (hub *eventhubs.Hub, err error) {
	if hub = w.hubs[r.SourceKey]; hub == nil {
		if hub, err = wire.Hub(w.services.Config, r.Hub); err != nil {
			return nil, err
		}
		if w.hubs == nil {
			w.hubs = map[string]*eventhubs.Hub{}
		}
		w.hubs[r.SourceKey] = hub
	}
	return hub, nil
}

func (w *Watcher) extents(ctx context.Context, r config.Route) ([]flow.Extent, error) {
	hub, err := w.hub(r)
	if err != nil {
		return nil, err
	}
	return hub.Extents(ctx)
}

func (w *Watcher) checkpoints(ctx context.Context, r config.Route) ([]checkpoint.Position, error) {
	store, err := w.services.Reader(ctx)
	if store == nil {
		return nil, err
	}
	saved, err := store.Load(ctx, wire.Key(r))
	return saved, w.services.ExplainStore(err)
}

// owners returns the holder of each lease that has not lapsed.
func (w *Watcher) owners(ctx context.Context, r config.Route) (map[string]string, error) {
	store, err := w.services.Reader(ctx)
	if store == nil {
		return nil, err
	}
	leases, err := store.Leases(ctx, wire.Key(r))
	owners := map[string]string{}
	for _, l := range leases {
		if l.Owner != "" && time.Since(l.Renewed) < r.Hub.OwnershipExpiration.Duration() {
			owners[l.Partition] = l.Owner
		}
	}
	return owners, w.services.ExplainStore(err)
}

func (w *Watcher) tokens(ctx context.Context, r config.Route, extents []flow.Extent) (map[string]flow.Progress, error) {
	sink, err := w.services.Sink(r)
	if err != nil || sink.Elastic {
		return nil, err
	}
	return sink.Peek(ctx, partitionsOf(extents))
}

func partitionsOf(extents []flow.Extent) []string {
	partitions := make([]string, len(extents))
	for i, extent := range extents {
		partitions[i] = extent.Partition
	}
	return partitions
}

func (w *Watcher) look(ctx context.Context, r config.Route, s *Standing) error {
	saved, err := w.checkpoints(ctx, r)
	if err != nil {
		return err
	}
	owners, err := w.owners(ctx, r)
	if err != nil {
		return err
	}
	extents, err := w.extents(ctx, r)
	if err != nil {
		return err
	}
	tokens, unseen := w.tokens(ctx, r, extents)
	if unseen != nil {
		s.Warning = "the channels cannot be seen: " + unseen.Error()
	}
	cfg := w.services.Config
	local := cfg.Control.Backend == "sqlite" && checkpoint.InUse(cfg.StateDir)
	route := w.services.Route(r)
	for _, extent := range extents {
		p := PartitionStanding{ID: extent.Partition, Head: extent.Newest.Sequence, Owner: owners[extent.Partition]}
		if local {
			p.Owner = localOwner
		}
		if i := slices.IndexFunc(saved, func(c checkpoint.Position) bool { return c.Partition == p.ID }); i >= 0 {
			if p.Checkpoint = &saved[i].Sequence; err == nil {
				err = route.Verify(extent, wire.CheckpointOf(saved[i]))
			}
		}
		if token, ok := tokens[p.ID]; ok {
			p.Channel, p.Committed, p.Rejected = token.Channel, &token.Through, token.Rejected
		}
		// The tokens were read after the heads, so they may be further.
		p.Lag = max(p.Head-max(p.Durable(), extent.Oldest-1), 0)
		s.Partitions, s.Lag = append(s.Partitions, p), s.Lag+p.Lag
	}
	return err
}
