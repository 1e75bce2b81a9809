package flow

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// startup is what the partitions of a mapping share while they find where to begin.
type startup struct {
	greeting sync.Once
}

// resumer is the part of a partition that says what its position is valid for.
type resumer struct {
	loadCheckpoints func(context.Context) ([]Checkpoint, error)
	sourceCreated   time.Time
	sourceID        string
	channelName     string
}

// settleStart checks every saved position before any partition starts, and saves the first ones of a mapping that starts at the end.
func (m *Mapping) settleStart(ctx context.Context, extents []Extent, saved []Checkpoint) error {
	for _, extent := range extents {
		if i := slices.IndexFunc(saved, func(c Checkpoint) bool { return c.Partition == extent.Partition }); i >= 0 {
			if err := m.Verify(extent, saved[i]); err != nil {
				return err
			}
		}
	}
	if len(saved) == 0 && m.StartAtLatest {
		return m.seedLatest(ctx, extents)
	}
	return nil
}

// resume opens the channel, decides where to read from, and saves that before anything is sent.
func (p *partition) resume(ctx context.Context) error {
	m := p.mapping
	o := p.outage(StageOpen)
	defer p.waits.clear(StageOpen)

	all, err := retry(ctx, p.outage(StageCheckpoint), p.loadCheckpoints)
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
	next.Channel = m.Sink.Channel(last)
	channel, own, err := p.open(ctx, o, next, nil)
	if err != nil {
		return err
	}
	tokens := []Progress{own}
	if last.Channel != "" && last.Channel != next.Channel {
		// The last run wrote elsewhere, and may have got further than its checkpoint.
		_, earlier, err := p.open(ctx, o, last, nil)
		if err != nil {
			return err
		}
		tokens = append(tokens, earlier)
	}

	// Only now: an extent from before the channels were fenced could be behind their tokens.
	extent, err := retry(ctx, o, p.extent)
	if err != nil {
		return err
	}
	start, err := m.startOf(extent, saved, tokens)
	if err != nil {
		return err
	}
	if rewinding := p.channel != nil; !rewinding {
		p.rejected = own.Rejected
	} else if p.window.position.Sequence >= start.Sequence {
		start = p.window.position
	}
	p.countRejected(own)
	if start, err = m.locate(ctx, o, extent, start); err != nil {
		return err
	}

	p.channel, p.channelName, p.sourceCreated, p.sourceID = channel, own.Channel, extent.Created, extent.SourceID
	p.window.position, p.received, p.sent = start, start, start.Sequence
	m.Connected.Store(true)
	m.startup.greeting.Do(func() { m.Log.Info("connected", "source", m.SourceName, "target", m.TargetName, "mode", m.Mode) })
	m.committer.start(saved, p.checkpoint(start))
	return at(StageCheckpoint, persist(ctx, p.outage(StageCheckpoint), m.committer.flush))
}

func (p *partition) checkpoint(at Position) Checkpoint {
	return Checkpoint{
		Partition: p.id, Position: at,
		SourceCreated: p.sourceCreated, SourceID: p.sourceID, Account: p.mapping.Account, Table: p.mapping.TargetName, Channel: p.channelName,
	}
}

func unsaved(partition string) Checkpoint {
	return Checkpoint{Partition: partition, Position: Position{Sequence: Nowhere}}
}

// loadOnce returns a Load for partitions that start together. Each loading for itself would take quadratic time.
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
// the place before the oldest record. Only a checkpoint comes with its offset.
func (m *Mapping) startOf(extent Extent, saved *Checkpoint, tokens []Progress) (Position, error) {
	start, known := Position{Sequence: extent.Oldest - 1}, false
	if saved != nil {
		if err := m.Verify(extent, *saved); err != nil {
			return start, err
		}
		start, known = saved.Position, true
	}
	for _, token := range tokens {
		if token.Through == Nowhere {
			continue
		}
		if err := m.VerifyToken(extent, token); err != nil {
			return start, err
		}
		if token.Through > extent.Newest.Sequence {
			return start, m.errBeyond(extent, "the token of channel "+token.Channel, token.Through)
		}
		if !known || token.Through > start.Sequence {
			start, known = Position{Sequence: token.Through}, true
		}
	}
	return start, nil
}

// VerifyToken refuses a token from an earlier source of the same name.
func (m *Route) VerifyToken(extent Extent, token Progress) error {
	if token.Through != Nowhere && (extent.isNot(token.SourceID) || (!token.Created.IsZero() && token.Created.Before(extent.Created))) {
		return m.errRemade(extent, "the token of channel "+token.Channel, token.Through)
	}
	return nil
}

// Verify refuses a checkpoint that was not made for this stream and this destination.
func (m *Route) Verify(extent Extent, c Checkpoint) error {
	switch {
	case c.Account != "" && c.Account != m.Account:
		return &Error{
			What: fmt.Sprintf("the checkpoints were written for account %s, and this is %s", c.Account, m.Account),
			Next: "Give each account its own state_dir, control table or Kafka consumer group. Or, to start afresh here, " + m.resetAdvice(),
		}
	case c.Table != "" && c.Table != m.TargetName:
		return &Error{
			What: fmt.Sprintf("the checkpoints were written for the table %s, and this is %s", c.Table, m.TargetName),
			Next: "Give each table its own consumer_group. Or, to start afresh here, " + m.resetAdvice(),
		}
	case extent.cameAfter(c):
		return m.errRemade(extent, "the checkpoint", c.Sequence)
	case c.Sequence > extent.Newest.Sequence:
		return m.errBeyond(extent, "the checkpoint", c.Sequence)
	}
	return nil
}

// cameAfter reports whether the checkpoint is from an earlier source of the same name.
func (e Extent) cameAfter(c Checkpoint) bool {
	return (!c.SourceCreated.IsZero() && !c.SourceCreated.Equal(e.Created)) || e.isNot(c.SourceID)
}

func (e Extent) isNot(sourceID string) bool {
	return sourceID != "" && e.SourceID != "" && sourceID != e.SourceID
}

func (m *Route) errRemade(extent Extent, whose string, sequence int64) error {
	var when string
	if !extent.Created.IsZero() {
		when = " at " + extent.Created.UTC().Format(time.RFC3339)
	}
	return &Error{
		What: fmt.Sprintf("%s was made again%s: in partition %s, %s is at %d from before that, and the new one ends at %d",
			m.SourceName, when, extent.Partition, whose, sequence, extent.Newest.Sequence),
		Next: "To read the new one, " + m.resetAdvice(),
	}
}

func (m *Route) errBeyond(extent Extent, whose string, sequence int64) error {
	return &Error{
		What: fmt.Sprintf("in partition %s of %s, %s is at %d, beyond the end at %d",
			extent.Partition, m.SourceName, whose, sequence, extent.Newest.Sequence),
		Next: "It was probably deleted and made again. To read it as it now is, " + m.resetAdvice(),
	}
}

func (m *Route) resetAdvice() string {
	return "run: evsnow reset --mapping " + m.Name + " --to earliest"
}

// locate gives a position its offset if it has none.
func (m *Mapping) locate(ctx context.Context, o *outage, extent Extent, position Position) (Position, error) {
	switch {
	case position.Offset != "":
		return position, nil
	case position.Sequence == extent.Newest.Sequence:
		return extent.Newest, nil
	}
	return retry(ctx, o, func(ctx context.Context) (Position, error) {
		return m.Source.Locate(ctx, extent, position.Sequence)
	})
}

// seedLatest turns "latest" into saved positions, for all partitions at once,
// so that no restart can skip what arrived meanwhile. A channel's token shows
// that the mapping has run before and only its checkpoints are gone, so it wins.
func (m *Mapping) seedLatest(ctx context.Context, extents []Extent) error {
	o := m.outage(StageOpen)
	seeds := make([]Checkpoint, len(extents))
	for i, extent := range extents {
		token, err := retry(ctx, o, func(ctx context.Context) (Progress, error) {
			first := unsaved(extent.Partition)
			first.Channel = m.Sink.Channel(first)
			_, progress, err := m.Sink.Open(ctx, first)
			return progress, err
		})
		if err != nil {
			return err
		}
		start := extent.Newest
		if token.Through != Nowhere {
			if start, err = m.startOf(extent, nil, []Progress{token}); err != nil {
				return err
			}
			if start, err = m.locate(ctx, o, extent, start); err != nil {
				return err
			}
		}
		seeds[i] = Checkpoint{
			Partition: extent.Partition, Position: start,
			SourceCreated: extent.Created, SourceID: extent.SourceID, Account: m.Account, Table: m.TargetName, Channel: token.Channel,
		}
	}
	return persist(ctx, m.outage(StageCheckpoint), func(ctx context.Context) error { return m.Checkpoints.Seed(ctx, seeds) })
}
