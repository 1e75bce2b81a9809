package ops

import (
	"context"
	"fmt"
	"slices"

	"evsnow/config"
	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/source"
)

// ListTopics returns every topic that the Kafka source with the given key may see, whatever its include says.
func ListTopics(ctx context.Context, cfg *config.Config, key string) ([]string, error) {
	services, done := open(cfg)
	defer done()
	from, err := services.Source(cfg.Source(key))
	if err != nil {
		return nil, err
	}
	lister, ok := from.(source.TopicLister)
	if !ok {
		return nil, fmt.Errorf("%s has no topics", key)
	}
	topics, err := lister.Topics(ctx)
	slices.Sort(topics)
	return topics, err
}

// ListObjects returns what the main Snowflake login may see, each name as a setting takes it. It wakes no warehouse.
// The kind is "roles", "warehouses" or "databases"; or "schemas", within a database; or "tables", within a database and a schema.
func ListObjects(ctx context.Context, cfg *config.Config, kind string, within ...config.Identifier) ([]string, error) {
	services, done := open(cfg)
	defer done()
	db, err := services.SQL(&cfg.Snowflake)
	if err != nil {
		return nil, err
	}
	return catalog.List(ctx, db, kind, within)
}
