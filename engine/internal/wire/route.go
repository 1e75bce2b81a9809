package wire

import (
	"context"
	"time"

	"evsnow/config"
	"evsnow/engine/internal/deadletter"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/sink/streaming"
	"evsnow/engine/internal/source/eventhubs"
)

const (
	// A stall is called at a tenth of the ingestion timeout, within these bounds.
	// The upper one is above the slowest commit that a new pipe is known to take.
	minStall, maxStall = time.Second, 30 * time.Second
	// minCheckpointInterval keeps an interval of 0 from being a busy loop.
	minCheckpointInterval = 20 * time.Millisecond
)

// Route describes a route to the core, which supplies the buffer and the log.
func (s *Services) Route(r config.Route) flow.Route {
	cfg := s.Config
	route := flow.Route{
		Name: r.Name, SourceName: r.Hub.Name, TargetName: r.Target.FullName(), Mode: r.Target.ChannelMode,
		Connect:     func(ctx context.Context) (flow.Ends, error) { return s.connect(ctx, r) },
		DeadLetters: DeadLetters(cfg, r),

		StartAtLatest:      r.Hub.StartingPosition == "@latest",
		BatchRows:          r.Target.BatchSize,
		BatchTimeout:       r.Hub.BatchTimeout.Duration(),
		StallAfter:         min(max(cfg.IngestionTimeout.Duration()/10, minStall), maxStall),
		IngestionTimeout:   cfg.IngestionTimeout.Duration(),
		CloseTimeout:       r.Connection.CloseTimeout.Duration(),
		CheckpointInterval: max(r.Hub.CheckpointInterval.Duration(), minCheckpointInterval),
	}
	if account, err := r.Connection.Address(); err == nil {
		route.Account = account.ID
	}
	if route.CountsRejected = !isElastic(r); isElastic(r) {
		route.AckTimeout = r.Connection.AckTimeout.Duration()
	}
	return route
}

// DeadLetters is where the route's dead letters are.
func DeadLetters(cfg *config.Config, r config.Route) deadletter.Folder {
	return deadletter.In(cfg.StateDir, r.ID, eventhubs.RecordEncoding)
}

func isElastic(r config.Route) bool { return r.Target.ChannelMode == "elastic" }

// Sink returns the route's sink. It does no I/O but to read the key.
func (s *Services) Sink(r config.Route) (*streaming.Sink, error) {
	client, err := s.Client()
	return streaming.New(streaming.Options{Client: client, Pipe: Pipe(r), Elastic: isElastic(r), ChannelName: r.Channel}), err
}

func (s *Services) connect(ctx context.Context, r config.Route) (flow.Ends, error) {
	sink, err := s.Sink(r)
	if err != nil {
		return flow.Ends{}, err
	}
	store, err := s.Store(ctx)
	if err != nil {
		return flow.Ends{}, err
	}
	hub, err := Hub(s.Config, r.Hub)
	if err != nil {
		return flow.Ends{}, err
	}
	source, err := eventhubs.New(eventhubs.Options{
		Hub: hub, Columns: Columns(r), Prefetch: r.Hub.PrefetchCount, Store: store, Key: Key(r), Explain: s.ExplainStore,
		// Alone, an instance has nobody to leave a partition to.
		Greedy:          r.Hub.LoadBalancingStrategy == "greedy" || !store.Shared(),
		BalanceInterval: r.Hub.LoadBalancingInterval.Duration(), LeaseLife: r.Hub.OwnershipExpiration.Duration(),
	})
	if err != nil {
		return flow.Ends{}, err
	}
	return flow.Ends{Source: source, Sink: sink, Checkpoints: checkpoints{store, Key(r), s.ExplainStore}}, nil
}
