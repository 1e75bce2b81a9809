package wire

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"evsnow/config"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/source"
)

const (
	// A mapping counts as stalled after a tenth of the ingestion timeout, within these bounds.
	// The upper one is above the slowest commit that a new pipe is known to take.
	minStall, maxStall = time.Second, 30 * time.Second
	// minCheckpointInterval keeps an interval of 0 from being a busy loop.
	minCheckpointInterval = 20 * time.Millisecond
)

// Mapping returns what the loop needs to run a mapping, except for its share of the budget and its hooks.
// route is called again during the run, since a stream gains topics.
func (s *Services) Mapping(route func() config.Route, log *slog.Logger) flow.Config {
	r := route()
	c := Identity(r)
	c.Connect = func(ctx context.Context, host flow.Host) (flow.Ends, error) {
		return s.connect(ctx, source.OpenOptions{Host: host, Route: route}, log.With("mapping", r.Name))
	}
	c.NewTransform = func(host flow.Host, partition string) (flow.Transform, error) {
		return s.runTransform(r, host, partition)
	}
	c.DeadLetters = s.NewDeadLetters(r)
	c.Log = log

	from, delivery := SourceKind(r), SinkKind(r).Delivery(r)
	c.FromQueue, c.QueueStart = from.IsQueue, from.Describe(r).QueueStart
	c.StartAtLatest = r.StartsAtLatest()
	c.CountsRejected = delivery.CountsRejected
	c.AckTimeout = delivery.AckTimeout
	c.BatchRows = delivery.BatchRows
	if from.MaxBatch != nil {
		c.BatchEvents = from.MaxBatch(r)
	}
	c.BatchTimeout = r.Pacing.BatchTimeout.Duration()
	c.CheckpointInterval = max(r.Pacing.CheckpointInterval.Duration(), minCheckpointInterval)
	c.CloseTimeout = cmp.Or(r.Connection, &s.Config.Snowflake).CloseTimeout.Duration()
	c.IngestionTimeout = s.Config.IngestionTimeout.Duration()
	c.StallAfter = min(max(c.IngestionTimeout/10, minStall), maxStall)
	return c
}

// Identity returns the part of a [flow.Config] that is needed to tell whether a checkpoint or a token belongs to a mapping.
func Identity(r config.Route) flow.Config {
	c := flow.Config{
		Name: r.Name, SourceName: r.Facts().Name, TargetName: r.TargetName(), Mode: r.Mode(), Pipe: SinkKind(r).Delivery(r).Pipe,
	}
	if r.Connection == nil {
		return c
	}
	if account, err := r.Connection.Address(); err == nil {
		c.Account = account.ID
	}
	return c
}

// connect opens the sink first, so that a source holds nothing while its target cannot be reached.
func (s *Services) connect(ctx context.Context, options source.OpenOptions, log *slog.Logger) (flow.Ends, error) {
	r := options.Route()
	to, err := s.Sink(r).OpenSink(ctx, log)
	if err != nil {
		return flow.Ends{}, err
	}
	sourceClient, err := s.Source(r)
	if err != nil {
		return flow.Ends{}, err
	}
	options.RowBytes = to.Limits().RequestBytes
	from, checkpoints, err := sourceClient.OpenSource(ctx, options)
	if err != nil {
		return flow.Ends{}, err
	}
	return flow.Ends{Source: from, Sink: to, Checkpoints: checkpoints}, nil
}
