package ops

import (
	"context"
	"fmt"

	"evsnow/config"
	"evsnow/engine/internal/sink/streaming"
	"evsnow/engine/internal/wire"
)

// ProbeSource logs in to the source with the given key, and says in a few words what it found.
// It joins no consumer group. Only that source's settings need be valid.
func ProbeSource(ctx context.Context, cfg *config.Config, key string) (string, error) {
	services, done := open(cfg)
	defer done()
	r := cfg.Source(key)
	if r.HasStreams() {
		const listed = 8
		topics, err := services.Topics(ctx, r)
		var names config.List
		for _, t := range topics[:min(len(topics), listed)] {
			names = append(names, t.Name)
		}
		return fmt.Sprintf("topics that match: %d (%s)", len(topics), names), err
	}
	server, err := services.Server(r)
	if err == nil {
		for login := range server.Check(ctx, r) {
			return login.Detail, login.Err
		}
	}
	return "", err
}

// ProbeSnowflake logs in as streaming does, which wakes no warehouse. The account is a further one's
// key, or empty. Only that connection's settings need be valid.
func ProbeSnowflake(ctx context.Context, cfg *config.Config, account string) error {
	services, done := open(cfg)
	defer done()
	if c, further := cfg.Accounts[account]; further {
		return probeLogin(ctx, services, &c)
	}
	return probeLogin(ctx, services, &cfg.Snowflake)
}

func probeLogin(ctx context.Context, services *wire.Services, c *config.Connection) error {
	client, err := services.Client(c)
	if err != nil {
		return err
	}
	return streaming.New(streaming.Options{Client: client}).Login(ctx)
}
