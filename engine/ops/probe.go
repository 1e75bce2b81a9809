package ops

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"evsnow/config"
	"evsnow/engine/internal/client"
	"evsnow/engine/internal/source"
	"evsnow/engine/internal/wire"
)

// ProbeSource puts the source with the given key through the checks of [Doctor], and says in a few words what it found.
// It fails if no topic matches. It joins no consumer group, and leaves out what [Apply] would make.
// Only that source's settings need be valid.
func ProbeSource(ctx context.Context, cfg *config.Config, key string) (string, error) {
	services, done := open(cfg)
	defer done()
	r := cfg.Source(key)
	from, err := services.Source(r)
	switch {
	case err != nil:
		return "", err
	case wire.SourceKind(r).Objects != nil:
		return checkSourceLogin(ctx, from, r)
	case !r.HasStreams():
		return summarise(from.Check(ctx, r))
	}
	topics, err := placeTopics(ctx, services, r)
	if err != nil {
		return "", err
	}
	const listed = 8
	var names config.List
	for _, t := range topics[:min(len(topics), listed)] {
		names = append(names, t.Name)
	}
	streams, refusals := streamsOf(cfg, r, topics[:len(names)], "")
	for _, stream := range streams {
		_, err := summarise(from.Check(ctx, stream))
		refusals = append(refusals, err)
	}
	return fmt.Sprintf("topics that match: %d (%s)", len(topics), names), cmp.Or(refusals...)
}

// summarise stops at the first failure. A warning becomes part of the text.
func summarise(findings iter.Seq[client.Finding]) (string, error) {
	var details []string
	for f := range findings {
		if f.Err != nil && !f.Warning {
			return "", f.Err
		}
		if f.Err != nil {
			f.Detail = "but " + f.Err.Error()
		}
		details = append(details, f.Detail)
	}
	return strings.Join(details, "; "), nil
}

// checkSourceLogin runs only the first of a source's checks.
func checkSourceLogin(ctx context.Context, from source.Client, r config.Route) (detail string, _ error) {
	for login := range from.Check(ctx, r) {
		return login.Detail, login.Err
	}
	return "", nil
}

// ProbeTarget logs in to the OTLP target with the given key, and says in a few words what it found. It sends nothing.
func ProbeTarget(ctx context.Context, cfg *config.Config, key string) (string, error) {
	services, done := open(cfg)
	defer done()
	return summarise(services.Sink(config.Route{OTLP: new(cfg.OTLPTargets[key])}).Check(ctx, nil))
}

// ProbeSnowflake logs in, which wakes no warehouse. The account is a further one's
// key, or empty. Only that connection's settings need be valid.
func ProbeSnowflake(ctx context.Context, cfg *config.Config, account string) error {
	services, done := open(cfg)
	defer done()
	if c, further := cfg.Accounts[account]; further {
		return probeLogin(ctx, services, &c)
	}
	return probeLogin(ctx, services, &cfg.Snowflake)
}

// probeLogin logs in to SQL alone if the connection is only for reading event tables, which may have no mapping yet.
func probeLogin(ctx context.Context, services *wire.Services, c *config.Connection) error {
	hasTarget := slices.ContainsFunc(services.Config.Routes, func(r config.Route) bool {
		return wire.SinkKind(r).Objects != nil && *r.Connection == *c
	})
	return services.CheckLogin(ctx, c, hasTarget || len(services.Config.EventTableSources) == 0)
}
