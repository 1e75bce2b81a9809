package staged

import (
	"context"
	"fmt"
	"maps"
	"sync"

	"evsnow/engine/internal/flow"
)

// A channel is one opening of a folder.
type channel struct {
	sink   *Sink
	folder string

	mu sync.Mutex
	// pending files wait to be loaded, in order. finished files wait to be removed.
	pending, finished []rangeFile
	through           int64
	failed            map[int64]error
}

func (c *channel) Send(ctx context.Context, b flow.Batch) (flow.Receipt, error) {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	s := newRangeFile(c.folder, b.After, b.Last)
	s.Size = len(b.Body)
	if err := c.sink.Store.Put(ctx, s.Path, b.Body); err != nil {
		return flow.Receipt{}, err
	}
	if err := c.sink.Loader.Submit(ctx, s.File, b.Attempt > 0); err != nil {
		return flow.Receipt{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending = append(c.pending, s)
	return flow.Receipt{File: s.Path}, nil
}

func (c *channel) Progress(ctx context.Context) (flow.Progress, error) {
	before := c.progress().Through
	failure, err := c.collectLoaded(ctx)
	switch {
	case failure != nil && c.sink.KeepFailed:
		c.mu.Lock()
		c.failed[c.pending[0].last] = failure
		c.finishOldest()
		c.mu.Unlock()
	case failure != nil && c.progress().Through == before:
		// Fail only once a call has made no progress, so that the files before this one are checkpointed first.
		err = &flow.Error{
			What: "a file failed to load", Err: failure,
			Next: `Fix the table or the columns, and start again: nothing is lost. ` +
				`To keep such files as dead letters and go on, set on_load_error = "dead_letter"`,
		}
	}
	return c.progress(), err
}

// collectLoaded finishes the oldest pending files that are loaded. If the next one has failed, it returns why.
func (c *channel) collectLoaded(ctx context.Context) (failure, err error) {
	c.mu.Lock()
	files := make([]File, len(c.pending))
	for i, s := range c.pending {
		files[i] = s.File
	}
	c.mu.Unlock()
	if len(files) == 0 {
		return nil, nil
	}
	outcomes, err := c.sink.Loader.Outcomes(ctx, files)
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, outcome := range outcomes {
		if outcome != nil {
			return fmt.Errorf("%s: %w", files[i].Path, outcome), nil
		}
		c.finishOldest()
	}
	return nil, err
}

// finishOldest moves the oldest pending file to the finished ones. The caller holds c.mu.
func (c *channel) finishOldest() {
	c.through = c.pending[0].last
	c.finished = append(c.finished, c.pending[0])
	c.pending = c.pending[1:]
}

func (c *channel) progress() flow.Progress {
	c.mu.Lock()
	defer c.mu.Unlock()
	return flow.Progress{Channel: c.folder, Through: c.through, Failed: maps.Clone(c.failed), Queued: c.sink.Loader.Queues()}
}
