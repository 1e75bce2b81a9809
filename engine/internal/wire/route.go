package wire

import (
	"context"
	"log/slog"
	"time"

	"evsnow/config"
	"evsnow/engine/internal/deadletter"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/sink/staged"
	"evsnow/engine/internal/source"
)

const (
	// A stall is called at a tenth of the ingestion timeout, within these bounds.
	// The upper one is above the slowest commit that a new pipe is known to take.
	minStall, maxStall = time.Second, 30 * time.Second
	// minCheckpointInterval keeps an interval of 0 from being a busy loop.
	minCheckpointInterval = 20 * time.Millisecond
	// messageRows is the batch size for OTLP.
	messageRows = 1000
)

// Route describes a route to the core, all but its buffer. current is asked again during the run, since a stream gains topics.
func (s *Services) Route(current func() config.Route, log *slog.Logger) flow.Route {
	cfg, r := s.Config, current()
	route := Describe(r)
	route.Connect = func(ctx context.Context, host flow.Host) (flow.Ends, error) {
		return s.connect(ctx, source.Joining{Host: host, Route: current}, log.With("mapping", r.Name))
	}
	route.Inspect = func(ctx context.Context, extents []flow.Extent, saved []flow.Checkpoint) (flow.Findings, error) {
		return s.inspectRoute(ctx, current(), extents, saved)
	}
	if r.Hub != nil {
		route.CheckStore = s.checkStore
	}
	route.DeadLetters, route.Log = DeadLetters(cfg, r), log
	route.IngestionTimeout = cfg.IngestionTimeout.Duration()
	route.StallAfter = min(max(route.IngestionTimeout/10, minStall), maxStall)
	return route
}

// Describe gives what follows from the route's own settings.
func Describe(r config.Route) flow.Route {
	route := flow.Route{
		Name: r.Name, SourceName: r.Facts().Name, TargetName: r.TargetName(), Mode: r.Mode(), Pipe: pipeName(r),
		// A file is loaded whole or not at all.
		CountsRejected:     r.Mode() != "elastic",
		StartAtLatest:      r.StartsAtLatest(),
		FromQueue:          KindOf(r).Positionless,
		BatchRows:          messageRows,
		BatchTimeout:       r.Pacing.BatchTimeout.Duration(),
		CloseTimeout:       r.Connection.CloseTimeout.Duration(),
		CheckpointInterval: max(r.Pacing.CheckpointInterval.Duration(), minCheckpointInterval),
	}
	if r.EventTable != nil {
		route.QueueStart = "the stream's offset, which is after its last committed export"
	} else if route.FromQueue {
		route.QueueStart = "the oldest message that the broker holds unacknowledged"
	}
	if account, err := r.Connection.Address(); err == nil {
		route.Account = account.ID
	}
	if r.Target != nil {
		route.BatchRows = r.Target.BatchSize
	}
	if most := KindOf(r).MaxBatch; most != nil {
		route.BatchRows = min(route.BatchRows, most(r))
	}
	if r.Mode() == "elastic" {
		route.AckTimeout = r.Connection.AckTimeout.Duration()
	}
	return route
}

func (s *Services) checkStore(ctx context.Context) error {
	store, err := s.Store(ctx)
	if err != nil {
		return err
	}
	return s.ExplainStore(store.Check(ctx))
}

// DeadLetters is where the route's dead letters are. Its streams share the place.
func DeadLetters(cfg *config.Config, r config.Route) deadletter.Folder {
	return deadletter.In(cfg.StateDir, r.ID, KindOf(r).Encoding)
}

func (s *Services) connect(ctx context.Context, j source.Joining, log *slog.Logger) (ends flow.Ends, err error) {
	r := j.Route()
	sink, err := s.sink(ctx, r)
	if err != nil {
		return ends, err
	}
	server, err := s.Server(r)
	if err != nil {
		return ends, err
	}
	j.Columns, j.RowBytes = Columns(r), sink.Limits().RequestBytes
	if ends, err = server.Join(ctx, j); err != nil {
		return flow.Ends{}, err
	}
	ends.Sink = sink
	if files, ok := sink.(*staged.Sink); ok {
		ends.Checkpoints = tidying{ends.Checkpoints, files, log}
		channels, err := s.Streaming(r)
		if err != nil {
			return flow.Ends{}, err
		}
		ends.Sink = stagedSink{files, channels}
	}
	return ends, nil
}
