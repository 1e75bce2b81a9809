package ops

import (
	"context"

	"evsnow/config"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/sink"
	"evsnow/engine/internal/wire"
)

// A Watcher looks at pipelines from outside. It joins no consumer group and opens no channel. It keeps its connections between looks.
type Watcher struct {
	// Running, if set, is asked first. If it has all of a mapping's partitions, neither the source nor the target is asked.
	Running  Live
	services *wire.Services
}

// Watch returns a watcher that has connected to nothing yet.
func Watch(cfg *config.Config) *Watcher { return &Watcher{services: wire.New(cfg)} }

// Close ends its connections.
func (w *Watcher) Close() { _ = w.services.Close() } // It has written nothing.

// maxParallel bounds the mappings that are read in parallel.
const maxParallel = 16

// readTokens returns the offset token of each partition, or nil for a target that keeps none.
func readTokens(ctx context.Context, services *wire.Services, r config.Route, extents []flow.Extent) (map[string]flow.Progress, error) {
	target, ok := services.Sink(r).(sink.Resettable)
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
