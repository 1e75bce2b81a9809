package eventhubs

import (
	"context"

	"evsnow/checkpoint"
	"evsnow/config"
	"evsnow/engine/internal/flow"
)

// Key names the route's checkpoints.
func Key(r config.Route) checkpoint.Key {
	return checkpoint.Key{
		Namespace: r.Hub.Namespace, Hub: r.Hub.Name, Group: r.Hub.ConsumerGroup,
		Database: string(r.Target.Database), Schema: string(r.Target.Schema), Table: string(r.Target.Table),
	}
}

// checkpoints is one route's part of a store, as a [flow.Checkpoints].
type checkpoints struct {
	store   *checkpoint.Store
	key     checkpoint.Key
	explain func(error) error
}

func (c checkpoints) Load(ctx context.Context) ([]flow.Checkpoint, error) {
	positions, err := c.store.Load(ctx, c.key)
	loaded := make([]flow.Checkpoint, len(positions))
	for i, p := range positions {
		loaded[i] = checkpointOf(p)
	}
	return loaded, c.explain(err)
}

func (c checkpoints) Save(ctx context.Context, moved []flow.Checkpoint) error {
	return c.explain(c.store.Save(ctx, c.key, positionsOf(moved)))
}

func (c checkpoints) Seed(ctx context.Context, seeds []flow.Checkpoint) error {
	return c.explain(c.store.Seed(ctx, c.key, positionsOf(seeds)))
}

// Check implements [flow.StoreChecker].
func (c checkpoints) Check(ctx context.Context) error { return c.explain(c.store.Check(ctx)) }

func checkpointOf(p checkpoint.Position) flow.Checkpoint {
	return flow.Checkpoint{
		Partition: p.Partition, Position: flow.Position{Sequence: p.Sequence, Offset: p.Offset},
		SourceCreated: p.HubCreated, Account: p.Account, Channel: p.Channel, Pipe: p.Pipe, First: p.First,
	}
}

func positionsOf(checkpoints []flow.Checkpoint) []checkpoint.Position {
	positions := make([]checkpoint.Position, len(checkpoints))
	for i, c := range checkpoints {
		positions[i] = checkpoint.Position{
			Partition: c.Partition, Sequence: c.Sequence, Offset: c.Offset,
			HubCreated: c.SourceCreated, Account: c.Account, Channel: c.Channel, Pipe: c.Pipe, First: c.First,
		}
	}
	return positions
}
