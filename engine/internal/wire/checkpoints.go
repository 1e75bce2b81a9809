package wire

import (
	"context"
	"errors"

	"evsnow/checkpoint"
	"evsnow/engine/internal/flow"
)

// checkpoints is one route's part of a store, as a [flow.Checkpoints].
type checkpoints struct {
	store *checkpoint.Store
	key   checkpoint.Key
}

func (c checkpoints) Load(ctx context.Context) ([]flow.Checkpoint, error) {
	positions, err := c.store.Load(ctx, c.key)
	loaded := make([]flow.Checkpoint, len(positions))
	for i, p := range positions {
		loaded[i] = flow.Checkpoint{
			Partition: p.Partition, Position: flow.Position{Sequence: p.Sequence, Offset: p.Offset},
			SourceCreated: p.HubCreated, Account: p.Account, Channel: p.Channel,
		}
	}
	return loaded, storeError(err)
}

func (c checkpoints) Save(ctx context.Context, moved []flow.Checkpoint) error {
	return storeError(c.store.Save(ctx, c.key, positionsOf(moved)))
}

func (c checkpoints) Seed(ctx context.Context, seeds []flow.Checkpoint) error {
	return storeError(c.store.Seed(ctx, c.key, positionsOf(seeds)))
}

func positionsOf(checkpoints []flow.Checkpoint) []checkpoint.Position {
	positions := make([]checkpoint.Position, len(checkpoints))
	for i, c := range checkpoints {
		positions[i] = checkpoint.Position{
			Partition: c.Partition, Sequence: c.Sequence, Offset: c.Offset,
			HubCreated: c.SourceCreated, Account: c.Account, Channel: c.Channel,
		}
	}
	return positions
}

func storeError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, checkpoint.ErrDamaged):
		return &flow.Error{What: err.Error(), Next: "Restore it from a backup, or remove it to start from the channels' tokens (Elastic mappings start afresh)"}
	}
	return &flow.Error{Reaction: flow.Retry, What: "the checkpoints cannot be read or written", Next: "Delivery goes on, and they are saved when that is possible", Err: err}
}
