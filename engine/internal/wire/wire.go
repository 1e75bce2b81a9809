// Package wire makes the engine's parts from settings, and does nothing else. The engine and the
// operations both go through it, so they always mean the same source, sink and checkpoints.
package wire

import (
	"cmp"
	"slices"

	"evsnow/config"
	"evsnow/engine/internal/client"
	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/deadletter"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/sink"
	"evsnow/engine/internal/source"
	"evsnow/engine/internal/transform"
)

// Services are what the mappings of one configuration share. It is safe for concurrent use.
type Services struct {
	*client.Pool
	// Budget is the memory for events. BudgetBytes is its size.
	Budget      flow.Budget
	BudgetBytes int
	letterQuota *deadletter.Quota
}

// New returns services that connect when they are first used. The caller closes them.
func New(cfg *config.Config) *Services {
	bytes := budgetBytes(cfg)
	pool := &client.Pool{Config: cfg, UserAgent: "evsnow/" + Version()}
	// The bound keeps the bytes from overflowing.
	quota := deadletter.NewQuota(cfg.StateDir, min(int64(cfg.MaxDeadLettersMB), 1<<40)<<20)
	return &Services{Pool: pool, Budget: flow.NewBudget(bytes), BudgetBytes: bytes, letterQuota: quota}
}

// Child returns services with a pool of the next level, and the same limits. The caller closes them.
func (s *Services) Child(cfg *config.Config) *Services {
	child := *s
	child.Pool = s.Pool.Child(cfg)
	return &child
}

// A sourceKey is the path of a source's settings. The pool keeps the source's client under it.
type sourceKey string

// Source returns the client of a route's source, which the streams of a mapping share.
func (s *Services) Source(r config.Route) (source.Client, error) {
	return client.Shared(s.Pool, sourceKey(r.SourcePath), func() (source.Client, error) {
		return SourceKind(r).NewClient(source.Env{Pool: s.Pool, ReadAhead: s.Budget.ReadAhead.Share}, r)
	})
}

// Sink returns the client of a route's target.
func (s *Services) Sink(r config.Route) sink.Client {
	return SinkKind(r).NewClient(sinkOptions(s.Pool, r))
}

func sinkOptions(pool *client.Pool, r config.Route) sink.Options {
	return sink.Options{
		Pool: pool, Route: r, Columns: Columns(r), Unwrap: unwrap(r, ""), HoldsItems: HoldsItems(r), FromQueue: SourceKind(r).IsQueue,
	}
}

// Columns are those of the target's settings, or else the source's preset.
func Columns(r config.Route) []config.Column {
	if of := SinkKind(r).Columns; of != nil {
		if listed := of(r, sourceColumns(r)); listed != nil {
			return listed
		}
	}
	if preset := SourceKind(r).Preset; preset != nil {
		return preset(r)
	}
	return nil
}

func unwrap(r config.Route, partition string) transform.Unwrap {
	if of := SourceKind(r).Unwrap; of != nil {
		return of(r, partition)
	}
	return nil
}

// DeadLetters returns where a mapping's dead letters are. Its streams share the place.
func DeadLetters(cfg *config.Config, r config.Route) deadletter.Folder {
	return deadletter.In(cfg.StateDir, r.ID, SourceKind(r).Encoding)
}

// CountLetters counts those of a mapping's letters that are a route's. A mapping that has streams leaves them to those.
func CountLetters(r config.Route, ids []string) (count int64) {
	if r.Stream == nil && !r.HasStreams() {
		return int64(len(ids))
	}
	for _, topic := range cmp.Or(r.Stream, &config.Stream{}).Topics {
		count += deadletter.CountIn(ids, topic+"/")
	}
	return count
}

// NewDeadLetters is [DeadLetters] for writing, which max_dead_letters_mb limits.
func (s *Services) NewDeadLetters(r config.Route) deadletter.Folder {
	return DeadLetters(s.Config, r).Within(s.letterQuota)
}

// Objects returns what a route needs in Snowflake, in the order in which it can be made.
func Objects(r config.Route) (objects []catalog.Object) {
	if of := SourceKind(r).Objects; of != nil {
		objects = of(r)
	}
	if of := SinkKind(r).Objects; of != nil {
		objects = append(objects, of(sinkOptions(nil, r))...)
	}
	return objects
}

// sourceColumns are those that come with auto_columns: the position's, and a key that the settings decode.
func sourceColumns(r config.Route) []config.Column {
	columns := SourceKind(r).PositionColumns
	if shaping(r, "").Key.Format != "" {
		return append(slices.Clip(columns), config.Column{Name: "KEY", Field: "key", Type: "VARIANT"})
	}
	return columns
}
