package staged

import (
	"cmp"
	"context"
	"path"
	"slices"
	"time"

	"evsnow/engine/internal/flow"
)

// abandonedAfter is the age at which a file in another of the partition's folders is removed. It is not removed at once, since
// another writer may have taken over the partition without this one knowing, and be using that folder.
const abandonedAfter = 7 * 24 * time.Hour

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
		// The files in the old folder may be removed at any checkpoint.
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
