package ops

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"evsnow/config"
	"evsnow/engine/internal/deadletter"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/wire"
)

var errLetterAhead = errors.New("it is ahead of the mapping's position, so a run reads its event again, and a replay would double it. " +
	"Let the mapping run past it, and replay the letters that are left")

var errReadAgain = errors.New("a run read its event again, and was cut short, so its rows are probably in the table. " +
	"If they are, delete the letter's file; if not, replay it by its ID")

// checkNotAhead says why a letter must not be replayed yet, if a run may still send its event.
// Call it before the letter is read. A run marks a letter before it passes the event, so the mark is seen then.
func (r *replay) checkNotAhead(ctx context.Context, letter *foundLetter) error {
	if wire.SourceKind(letter.route).IsQueue {
		return nil
	}
	key := [2]string{letter.route.Name}
	if stream := letter.route.Stream; stream != nil {
		// A letter's route has only its own topic.
		key[1] = strings.Join(stream.Topics, ",")
	}
	if r.unread[key] == nil {
		r.unread[key] = sync.OnceValues(func() (map[string]unread, error) { return r.findUnread(ctx, letter.route) })
	}
	partitions, err := r.unread[key]()
	if err != nil && !r.named {
		return fmt.Errorf("it is replayed only by its ID, since the mapping's position cannot be read, "+
			"and a run may send its event too: %w", forCommand(ctx, err))
	}
	if u, ok := partitions[letter.Partition]; ok && deadletter.IsAfter(letter.ID, u.after) && letter.Sequence <= u.last {
		return errLetterAhead
	}
	return nil
}

// unread is the part of a partition that a run has yet to make durable, and that has not expired.
type unread struct {
	after flow.Checkpoint
	last  int64
}

func (r *replay) findUnread(ctx context.Context, route config.Route) (map[string]unread, error) {
	seekable, err := seekableOf(r.services, route)
	if seekable == nil {
		return nil, err
	}
	saved, err := seekable.Checkpoints(ctx, route)
	if err != nil {
		return nil, err
	}
	extents, err := seekable.Extents(ctx, route)
	if err != nil {
		return nil, err
	}
	tokens, _ := readTokens(ctx, r.services, route, extents) // Without them, more letters are held back.
	identity, checkpoints := wire.Identity(route), byPartition(saved)
	partitions := make(map[string]unread, len(extents))
	for _, extent := range extents {
		after := flow.Checkpoint{Partition: extent.Partition, SourceCreated: extent.Created, SourceID: extent.SourceID}
		after.Sequence = extent.Oldest - 1
		if c, ok := checkpoints[extent.Partition]; ok && identity.Verify(extent, c) == nil {
			after.Sequence = max(after.Sequence, c.Sequence)
		}
		if token, ok := tokens[extent.Partition]; ok && identity.VerifyToken(extent, token) == nil {
			after.Sequence = max(after.Sequence, token.Through)
		}
		partitions[extent.Partition] = unread{after, extent.Newest.Sequence}
	}
	return partitions, nil
}
