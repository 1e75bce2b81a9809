package staged

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"evsnow/engine/internal/flow"
)

// Clean removes the files that the saved checkpoints have passed. It reads those back from the store, since
// the store ignores a save for a partition that another writer has taken over.
func (s *Sink) Clean(ctx context.Context, store flow.Checkpoints) error {
	saved, err := store.Load(ctx)
	if err == nil {
		err = s.removePassed(ctx, saved)
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		// The run is stopping. Returning an error makes its last save clean up again.
		return ctx.Err()
	}
	if err != nil {
		s.Log.Warn("a file that is loaded could not be removed; it is tried again later", "detail", err.Error())
	}
	return nil
}

// removePassed removes the files that saved checkpoints have passed. What it leaves, it tries again the next time.
func (s *Sink) removePassed(ctx context.Context, saved []flow.Checkpoint) error {
	// The next checkpoint waits for this.
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	// With many partitions, removing one file at a time might never catch up.
	var removals errgroup.Group
	removals.SetLimit(16)
	for _, checkpoint := range saved {
		s.mu.Lock()
		c := s.channels[checkpoint.Partition]
		s.mu.Unlock()
		if c == nil || c.folder != checkpoint.Channel {
			continue
		}
		for _, passed := range c.passedBy(checkpoint.Sequence) {
			removals.Go(func() error { return c.remove(ctx, passed) })
		}
	}
	return removals.Wait()
}

func (c *channel) passedBy(checkpoint int64) []rangeFile {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.finished), func(s rangeFile) bool { return s.last > checkpoint })
}

func (c *channel) remove(ctx context.Context, passed rangeFile) error {
	if err := c.sink.Store.Remove(ctx, passed.Path); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.finished = slices.DeleteFunc(c.finished, func(f rangeFile) bool { return f.Path == passed.Path })
	delete(c.failed, passed.last)
	return nil
}
