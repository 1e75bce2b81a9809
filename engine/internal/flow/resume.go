package flow

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// resumer is the part of a partition that says what its position is valid for.
type resumer struct {
	loadCheckpoints func(context.Context) ([]Checkpoint, error)
	sourceCreated   time.Time
	sourceID        string
	channelName     string
	first           *int64
	// resumed is the extent in which the start was found.
	resumed Extent
}

// resume opens the channel, decides where to read from, and saves that before anything is sent.
func (p *partition) resume(ctx context.Context) error {
	m := p.mapping
	r := p.newRetrier(StageOpen)
	defer p.waits.clear(StageOpen)

	if m.FromQueue {
		if err := m.inspectOnce(ctx); err != nil {
			return at(StageConnect, err)
		}
	}
	all, err := retry(ctx, p.newRetrier(StageCheckpoint), p.loadCheckpoints)
	if err != nil {
		return at(StageCheckpoint, err)
	}
	p.loadCheckpoints = m.Checkpoints.Load
	var saved *Checkpoint
	last := unsaved(p.id)
	if i := slices.IndexFunc(all, func(c Checkpoint) bool { return c.Partition == p.id }); i >= 0 {
		saved, last = &all[i], all[i]
	}

	next := last
	next.Channel, next.Pipe = m.Sink.Channel(last), m.Pipe
	earlier, err := p.earlier(ctx, r, last, next)
	if err != nil {
		return err
	}
	channel, own, err := p.open(ctx, r, next, nil)
	if err != nil {
		return err
	}

	// Ask for the extent only now. One from before the channels were fenced could be behind their tokens.
	extent, err := retry(ctx, r, p.extent)
	if err != nil {
		return err
	}
	start, from, err := m.startOf(extent, saved, append(earlier.Tokens, own))
	if err != nil {
		return err
	}
	rewinding := p.channel != nil
	if !rewinding {
		p.rejected = own.Rejected
	} else if p.window.position.Sequence >= start.Sequence {
		start = p.window.position
	}
	p.countRejected(own)
	if start, err = m.locate(ctx, r, extent, start); err != nil {
		return err
	}

	p.channel, p.channelName = channel, own.Channel
	p.sourceCreated, p.sourceID, p.first = extent.Created, extent.SourceID, last.First
	if from == fromOldest {
		p.first = new(extent.Oldest)
	}
	p.window.position, p.received = start, start
	p.sent = start.Sequence
	p.resumed = extent
	m.Connected.Store(true)
	m.startup.logConnected.Do(func() { m.Log.Info("connected", "source", m.SourceName, "target", m.TargetName, "mode", m.Mode) })
	if !rewinding {
		m.startup.addWarnings(earlier.Warnings...)
		m.logStart(ctx, p.id, startPoint{from, start.Sequence, max(extent.Newest.Sequence-max(start.Sequence, extent.Oldest-1), 0)})
	}
	// Set the token before the position counts as durable, since that may end a run which stops when caught up.
	if !rewinding && from != fromOldest && own.Through == Nowhere && start.Sequence != Nowhere {
		if err := p.setFirstToken(ctx, r, p.checkpoint(start)); err != nil {
			return err
		}
	}
	m.committer.start(saved, p.checkpoint(start))
	return at(StageCheckpoint, retryErr(ctx, p.newRetrier(StageCheckpoint), m.committer.flush))
}

// earlier asks the channels of earlier settings, on which the last run may have got further than its checkpoint.
func (p *partition) earlier(ctx context.Context, r *retrier, last, next Checkpoint) (Earlier, error) {
	if history, ok := p.mapping.Sink.(History); ok {
		return fencing(ctx, p, r, func(ctx context.Context) (Earlier, error) { return history.Earlier(ctx, last, next) })
	}
	if last.Channel == "" || last.Channel == next.Channel {
		return Earlier{}, nil
	}
	_, token, err := p.open(ctx, r, last, nil)
	return Earlier{Tokens: []Progress{token}}, err
}

// setFirstToken puts the start into a channel that has no token. A partition that stays
// quiet would otherwise have no position at all, once its checkpoint is lost or left with another consumer group.
//
// A token that exists is never set: Snowflake overwrites it, so a request that came late would move it back.
func (p *partition) setFirstToken(ctx context.Context, r *retrier, start Checkpoint) (err error) {
	if keeper, ok := p.mapping.Sink.(TokenKeeper); ok && keeper.KeepsTokens() {
		p.channel, err = fencing(ctx, p, r, func(ctx context.Context) (Channel, error) { return keeper.SetToken(ctx, start) })
	}
	return err
}

// fencing retries a call that opens channels. Opening fences their writer, so each attempt first checks who owns the partition.
func fencing[T any](ctx context.Context, p *partition, r *retrier, call func(context.Context) (T, error)) (T, error) {
	return retry(ctx, r, func(ctx context.Context) (result T, err error) {
		if err := p.stillOurs(ctx); err != nil {
			return result, err
		}
		if result, err = call(ctx); err != nil {
			return result, p.countReopen(err)
		}
		return result, nil
	})
}

func (p *partition) checkpoint(at Position) Checkpoint {
	return Checkpoint{
		Partition: p.id, Position: at,
		SourceCreated: p.sourceCreated, SourceID: p.sourceID, Account: p.mapping.Account, Table: p.mapping.TargetName,
		Channel: p.channelName, Pipe: p.mapping.Pipe, First: p.first,
	}
}

func unsaved(partition string) Checkpoint {
	return Checkpoint{Partition: partition, Position: Position{Sequence: Nowhere}}
}

// loadOnce returns a Load for partitions that start together. If each loaded all checkpoints, that would take quadratic time.
func (m *Mapping) loadOnce() func(context.Context) ([]Checkpoint, error) {
	var mu sync.Mutex
	var all []Checkpoint
	var loaded bool
	return func(ctx context.Context) (_ []Checkpoint, err error) {
		mu.Lock()
		defer mu.Unlock()
		if !loaded {
			all, err = m.Checkpoints.Load(ctx)
			loaded = err == nil
		}
		return all, err
	}
}

func (p *partition) extent(ctx context.Context) (Extent, error) {
	extents, err := p.mapping.Source.Extents(ctx, p.id)
	if err != nil {
		return Extent{}, err
	}
	p.head.Store(extents[0].Newest.Sequence)
	return extents[0], nil
}

// startOf returns the furthest of a checkpoint and the tokens, or with neither
// the place before the oldest event. Only a checkpoint comes with its offset.
func (m *Mapping) startOf(extent Extent, saved *Checkpoint, tokens []Progress) (Position, startReason, error) {
	start, from := Position{Sequence: extent.Oldest - 1}, fromOldest
	if saved != nil {
		if err := m.Verify(extent, *saved); err != nil {
			return start, from, err
		}
		start, from = saved.Position, fromCheckpoint
	}
	for _, token := range tokens {
		if token.Through == Nowhere {
			continue
		}
		if saved != nil && saved.SourceID != "" && extent.isNot(token.SourceID) {
			// The checkpoint shows that this source was not recreated, so a reset would be the wrong advice.
			return start, from, &Error{
				What: fmt.Sprintf("channel %s has the token of another source called %s", token.Channel, m.SourceName),
				Next: "Give this pipeline a client_id or a region of its own. It then gets new channels, and keeps its position",
			}
		}
		if err := m.VerifyToken(extent, token); err != nil {
			return start, from, err
		}
		if token.Through > extent.end() {
			return start, from, m.errBeyond(extent, "the token of channel "+token.Channel, token.Through)
		}
		if from == fromOldest || token.Through > start.Sequence {
			start, from = Position{Sequence: token.Through}, fromToken
		}
	}
	return start, from, nil
}

// locate gives a position its offset if it has none.
func (m *Mapping) locate(ctx context.Context, r *retrier, extent Extent, position Position) (Position, error) {
	switch {
	case position.Offset != "":
		return position, nil
	case position.Sequence == extent.Newest.Sequence:
		return extent.Newest, nil
	}
	return retry(ctx, r, func(ctx context.Context) (Position, error) {
		return m.Source.Locate(ctx, extent, position.Sequence)
	})
}
