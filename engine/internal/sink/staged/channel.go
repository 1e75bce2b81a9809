package staged

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"evsnow/engine/internal/flow"
)

// abandonedAfter is the age at which a file in another of the partition's folders is removed. It is not removed at once, since
// another writer may have taken over the partition without this one knowing, and be using that folder.
const abandonedAfter = 7 * 24 * time.Hour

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

// Open loads the files that an earlier writer left beyond the checkpoint, as far as they follow each other.
func (s *Sink) Open(ctx context.Context, at flow.Checkpoint) (flow.Channel, flow.Progress, error) {
	c := &channel{sink: s, folder: at.Channel, through: flow.Nowhere, failed: map[int64]error{}}
	if !folderSyntax.MatchString(at.Channel) {
		// It is another route's, and holds no token that can be read from here.
		return c, c.progress(), nil
	}
	contiguous, err := c.recoverFiles(ctx, at.Sequence)
	for err == nil && len(c.pending) > 0 {
		var failure error
		failure, err = c.collectLoaded(ctx)
		if failure != nil {
			// Its events are read and sent again, since the table or the columns may have been fixed.
			c.finished = append(c.finished, c.pending...)
			c.pending = nil
			contiguous = false
		}
	}
	if err != nil {
		return nil, flow.Progress{}, err
	}
	if !contiguous {
		// Snowpipe never takes a path again, even one that failed.
		c.folder = s.newFolder(at.Partition)
		for i := range c.finished {
			c.finished[i].last = flow.Nowhere
		}
	}
	s.mu.Lock()
	_, reopened := s.channels[at.Partition]
	s.channels[at.Partition] = c
	s.mu.Unlock()
	// Remove old files now, since a quiet partition saves no further checkpoint. After an error, the next
	// checkpoint tries again. Not at a reopening, since the position may not be saved yet.
	if !reopened {
		_ = s.removePassed(ctx, []flow.Checkpoint{at})
	}
	return c, c.progress(), nil
}

// recoverFiles sorts the files that earlier writers left into pending and finished ones. It reports
// whether the files beyond the checkpoint follow each other with no gap.
func (c *channel) recoverFiles(ctx context.Context, checkpoint int64) (contiguous bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	files, err := c.sink.Store.List(ctx, path.Dir(c.folder)+"/")
	if err != nil {
		return false, err
	}
	var ranges []rangeFile
	for _, f := range files {
		if s, ok := parseRangeFile(f); ok {
			ranges = append(ranges, s)
		}
	}
	slices.SortFunc(ranges, func(a, b rangeFile) int { return cmp.Or(cmp.Compare(a.after, b.after), cmp.Compare(b.last, a.last)) })

	contiguous = true
	for _, s := range ranges {
		switch inFolder := path.Dir(s.Path) == c.folder; {
		case !inFolder && time.Since(s.Uploaded) < abandonedAfter:
		case !inFolder:
			c.finished = append(c.finished, rangeFile{File: s.File, last: flow.Nowhere})
		case s.last <= checkpoint || s.after > checkpoint:
			c.finished = append(c.finished, s)
			contiguous = contiguous && s.last <= checkpoint
		default:
			if err := c.sink.Loader.Submit(ctx, s.File, true); err != nil {
				return false, err
			}
			c.pending = append(c.pending, s)
			checkpoint = s.last
		}
	}
	return contiguous, nil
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
			Next: `Mend the table or the columns, and start again: nothing is lost. ` +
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
