package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"evsnow/config"
	"evsnow/engine/internal/event"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/sink"
	"evsnow/engine/internal/source"
	"evsnow/engine/internal/wire"
)

// An inspection looks at the events of one mapping or stream. It takes no partition, and moves no position.
type inspection struct {
	*Watcher
	route config.Route
	meter *meter
	// err says why nothing can be seen.
	err     error
	browser source.Browser
	// extents are those of all the partitions, and partitions those that were asked for.
	extents    []flow.Extent
	partitions []*partitionRange
	// positionsAt is when the mapping's positions were read, and positionsErr why they could not be.
	positionsAt  time.Time
	positionsErr error

	noting sync.Mutex
	notes  []string
}

// A partitionRange is the part of a partition that is looked at, and how far the mapping has come in it.
type partitionRange struct {
	flow.Extent
	from, through int64
	durable       int64
	// first is where the mapping began to read, if that is known.
	first *int64
}

func (p *partitionRange) span() sink.Span {
	return sink.Span{Partition: p.Partition, First: p.from, Last: p.through}
}

func lengthOf(spans ...sink.Span) (positions int64) {
	for _, s := range spans {
		positions += max(s.Last-s.First+1, 0)
	}
	return positions
}

var errKeepsNothing = errors.New("its source is a queue or an event table, which keeps no event once it is delivered")

// inspect returns an inspection for each mapping or stream that has some of a range. That of one which cannot be seen has an err.
func (w *Watcher) inspect(ctx context.Context, in Range, m *meter) (all []*inspection, b bounds, err error) {
	if b, err = in.bounds(); err != nil {
		return nil, b, err
	}
	m.begin("", "finding the partitions", 0)
	routes, failures, err := resolve(ctx, w.services, in.Mapping)
	if err != nil {
		return nil, b, err
	}
	var looks errgroup.Group
	looks.SetLimit(maxParallel)
	for _, r := range routes {
		one := &inspection{Watcher: w, route: r, meter: m}
		all = append(all, one)
		looks.Go(func() error {
			one.err = forCommand(ctx, one.readPositions(ctx, in.Partition))
			return nil
		})
	}
	_ = looks.Wait() // Each has its own error.
	for _, f := range failures {
		all = append(all, &inspection{Watcher: w, route: f.route, err: forCommand(ctx, f.err)})
	}
	var ids []string
	for _, one := range all {
		for _, extent := range one.extents {
			ids = append(ids, extent.Partition)
		}
	}
	if ids != nil {
		err = checkPartition(in.Partition, b.hasSequence(), ids)
	}
	all = slices.DeleteFunc(all, func(one *inspection) bool { return one.err == nil && one.partitions == nil })
	return all, b, cmp.Or(ctx.Err(), err)
}

// readPositions may be called again. It returns an error only if the source cannot be seen.
func (in *inspection) readPositions(ctx context.Context, partition string) error {
	from, err := in.services.Source(in.route)
	if err != nil {
		return err
	}
	seekable, _ := from.(source.Seekable)
	if in.browser, _ = from.(source.Browser); in.browser == nil {
		return errKeepsNothing
	}
	// The checkpoints come first, or they could be beyond the extents.
	saved, unknown := seekable.Checkpoints(ctx, in.route)
	if in.extents, err = in.browser.Extents(ctx, in.route); err != nil {
		return err
	}
	tokens, _ := readTokens(ctx, in.services, in.route, in.extents) // Without them, fewer events are known to be durable.
	identity, checkpoints := wire.Identity(in.route), byPartition(saved)
	in.partitions, in.positionsAt = nil, time.Now()
	for _, extent := range in.extents {
		if !isPartition(partition, extent.Partition) {
			continue
		}
		p := &partitionRange{Extent: extent, from: extent.Oldest, through: extent.Newest.Sequence, durable: flow.Nowhere}
		if c, ok := checkpoints[extent.Partition]; ok {
			p.durable, p.first = c.Sequence, c.First
			unknown = cmp.Or(unknown, identity.Verify(extent, c))
		}
		if token, ok := tokens[extent.Partition]; ok {
			p.durable = max(p.durable, token.Through)
			unknown = cmp.Or(unknown, identity.VerifyToken(extent, token))
		}
		in.partitions = append(in.partitions, p)
	}
	in.positionsErr = forCommand(ctx, unknown)
	return nil
}

// note keeps each text once.
func (in *inspection) note(format string, args ...any) {
	in.noting.Lock()
	defer in.noting.Unlock()
	if text := fmt.Sprintf(format, args...); !slices.Contains(in.notes, text) {
		in.notes = append(in.notes, text)
	}
}

// eachPartition runs work for several partitions at once, until it fails for one.
func (in *inspection) eachPartition(ctx context.Context, atOnce int, work func(context.Context, *partitionRange) error) error {
	group, working := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for _, p := range in.partitions {
		group.Go(func() error {
			if err := working.Err(); err != nil {
				return err
			}
			return work(working, p)
		})
	}
	return forCommand(ctx, group.Wait())
}

// browse reads a span, and counts it as progress.
func (in *inspection) browse(ctx context.Context, p *partitionRange, s sink.Span) iter.Seq2[*event.Event, error] {
	const step = 256
	return func(yield func(*event.Event, error) bool) {
		counted := s.First - 1
		defer func() { in.meter.add(max(s.Last-counted, 0)) }()
		for e, err := range in.browser.Browse(ctx, in.route, p.Extent, s.First, s.Last) {
			if err == nil && e.Sequence-counted >= step {
				in.meter.add(e.Sequence - counted)
				counted, err = e.Sequence, ctx.Err()
			}
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
}

func isBusy(err error) bool {
	_, busy := errors.AsType[source.BusyError](err)
	return busy
}
