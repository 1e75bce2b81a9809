package ops

import (
	"context"

	"evsnow/config"
	"evsnow/engine/internal/sink/streaming"
	"evsnow/engine/internal/wire"
)

// ProbeSource logs in to the source with the given key, and returns its partitions.
// It joins no consumer group. Only that source's settings need be valid.
func ProbeSource(ctx context.Context, cfg *config.Config, key string) ([]string, error) {
	hub, err := wire.Hub(cfg, new(cfg.EventHubs[key]))
	if err != nil {
		return nil, err
	}
	defer hub.Close()
	extents, err := hub.Extents(ctx)
	return partitionsOf(extents), err
}

// ProbeSnowflake logs in as streaming does, which wakes no warehouse. Only the connection's settings need be valid.
func ProbeSnowflake(ctx context.Context, cfg *config.Config) error {
	services, done := open(cfg)
	defer done()
	client, err := services.Client()
	if err != nil {
		return err
	}
	return streaming.New(streaming.Options{Client: client}).Login(ctx)
}
