package flow

import (
	"context"
	"slices"
	"sync"
)

// An Inspector is a [Source] or a [Sink] that looks for trouble before any channel is opened. For a queue its lists are empty.
type Inspector interface {
	Inspect(ctx context.Context, extents []Extent, saved []Checkpoint) (Findings, error)
}

// Findings are what an [Inspector] has learnt.
type Findings struct {
	Warnings []Warning
	// Inherited are checkpoints of this same source and target that were stored under other settings.
	// They are verified and saved, and replace those of the same partitions.
	Inherited []Checkpoint
}

// A Warning is logged before the mapping's first row. A mapping that fails before then logs only its error.
type Warning struct {
	What, Detail, Next string
	// Once, if not nil, is shared by the mappings that have the same warning, so that only one of them logs it.
	Once *sync.Once
}

// startup is what the partitions of a mapping share while they find where to start.
type startup struct {
	logConnected sync.Once
	// inspectQueue runs the inspection for a queue, which has no prepareStart.
	inspectQueue sync.Once
	queueErr     error

	// These are fixed before any partition runs. first says that no partition had a checkpoint.
	first   bool
	extents []Extent

	startLog
}

// prepareStart checks every saved position before any partition starts, and saves the first ones of a mapping that starts at the end.
func (m *Mapping) prepareStart(ctx context.Context, extents []Extent, saved []Checkpoint) error {
	inherited, err := m.inspect(ctx, extents, saved)
	if err != nil {
		return err
	}
	saved = slices.Concat(inherited, saved)
	for _, extent := range extents {
		if i := slices.IndexFunc(saved, func(c Checkpoint) bool { return c.Partition == extent.Partition }); i >= 0 {
			if err := m.Verify(extent, saved[i]); err != nil {
				return err
			}
		}
	}
	if store, ok := m.Checkpoints.(StoreChecker); ok {
		m.committer.checkStore = store.Check
	}
	m.startup.first, m.startup.extents = len(saved) == 0, extents
	switch {
	case len(inherited) > 0:
		return m.saveAtStart(ctx, m.Checkpoints.Save, inherited)
	case m.startup.first && m.StartAtLatest:
		return m.seedLatest(ctx, extents)
	}
	return nil
}

func (m *Mapping) saveAtStart(ctx context.Context, save func(context.Context, []Checkpoint) error, all []Checkpoint) error {
	return retryErr(ctx, m.newRetrier(StageCheckpoint), func(ctx context.Context) error { return save(ctx, all) })
}

// inspect asks the source first, so that the sink also sees the checkpoints that are inherited.
func (m *Mapping) inspect(ctx context.Context, extents []Extent, saved []Checkpoint) (inherited []Checkpoint, _ error) {
	for _, end := range []any{m.Source, m.Sink} {
		inspector, ok := end.(Inspector)
		if !ok {
			continue
		}
		found, err := retry(ctx, m.newRetrier(StageConnect), func(ctx context.Context) (Findings, error) {
			return inspector.Inspect(ctx, extents, slices.Concat(inherited, saved))
		})
		if err != nil {
			return nil, err
		}
		m.startup.addWarnings(found.Warnings...)
		inherited = append(inherited, found.Inherited...)
	}
	return inherited, nil
}

// inspectOnce has the first of a queue's partitions inspect both ends, and the others wait for that.
func (m *Mapping) inspectOnce(ctx context.Context) error {
	m.startup.inspectQueue.Do(func() { _, m.startup.queueErr = m.inspect(ctx, nil, nil) })
	return m.startup.queueErr
}

// seedLatest turns "latest" into saved positions, for all partitions at once, so that no restart can skip what arrived meanwhile.
//
// A channel shows that the mapping has run before and only its checkpoints are gone. Then nothing is skipped:
// each partition goes on from its token or, if it has none, from its oldest event.
func (m *Mapping) seedLatest(ctx context.Context, extents []Extent) error {
	partitions, seeds := make([]string, len(extents)), make([]Checkpoint, len(extents))
	for i, extent := range extents {
		partitions[i] = extent.Partition
		seeds[i] = Checkpoint{
			Partition: extent.Partition, Position: extent.Newest, First: new(extent.Newest.Sequence + 1),
			SourceCreated: extent.Created, SourceID: extent.SourceID, Account: m.Account, Table: m.TargetName, Pipe: m.Pipe,
		}
	}
	if keeper, ok := m.Sink.(TokenKeeper); ok {
		ranBefore, err := retry(ctx, m.newRetrier(StageOpen), func(ctx context.Context) (bool, error) {
			return keeper.HasChannels(ctx, partitions)
		})
		if err != nil || ranBefore {
			return err
		}
	}
	if err := m.saveAtStart(ctx, m.Checkpoints.Seed, seeds); err != nil {
		return err
	}
	// Log it at once. If this run ended here, the next would find checkpoints, and never say that events were skipped.
	m.logStartAtEnd()
	return nil
}
