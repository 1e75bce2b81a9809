package flow

import (
	"context"
	"time"
)

// A Checkpoint is a durable position, with what is needed to tell whether it still applies.
type Checkpoint struct {
	Partition string
	Position
	// These are zero in a checkpoint that another tool wrote, and where its store has no need of them.
	SourceCreated  time.Time
	SourceID       string
	Account, Table string
	Channel        string
	// Pipe is [Config.Pipe] at the time. It is also empty in a checkpoint of the first release.
	Pipe string
	// First is the sequence number at which the mapping began to read the partition. It is nil if that was not recorded.
	First *int64
}

// Checkpoints keeps one mapping's positions.
type Checkpoints interface {
	Load(ctx context.Context) ([]Checkpoint, error)
	// Save writes all of them in one statement, and moves none back.
	Save(ctx context.Context, checkpoints []Checkpoint) error
	// Seed is Save for the partitions that have no checkpoint; it leaves the others alone.
	Seed(ctx context.Context, checkpoints []Checkpoint) error
}

// A StoreChecker is a [Checkpoints] whose store could be lost while no position moves. Check is then called in place of Save.
type StoreChecker interface {
	Check(context.Context) error
}
