package ops

import (
	"cmp"
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"evsnow/config"
	"evsnow/engine"
	"evsnow/engine/internal/observe/counts"
	"evsnow/engine/internal/observe/rejected"
	"evsnow/engine/internal/sink"
	"evsnow/engine/internal/source"
	"evsnow/engine/internal/wire"
)

// Status looks at one mapping, or with no name at all of them. A mapping that cannot be seen says so in its Error.
func (w *Watcher) Status(ctx context.Context, mapping string) ([]Standing, error) {
	var live engine.Snapshot
	if w.Running != nil {
		live = w.Running.Snapshot()
	}
	routes, failures, err := resolve(ctx, w.services, mapping)
	standings := make([]Standing, len(routes))
	recorded := counts.Read(w.services.Config.StateDir)
	var looks errgroup.Group
	looks.SetLimit(maxParallel)
	for i, r := range routes {
		looks.Go(func() error {
			standings[i] = standingOf(r)
			standings[i].Counts = sumOf(recorded[counts.Key{ID: r.ID, Name: r.Name}])
			defer standings[i].addLive(live)
			if standings[i].takePositions(live, w.services.Config) {
				return nil
			}
			if err := w.readStanding(ctx, r, &standings[i]); err != nil {
				standings[i].Error = err.Error()
			}
			w.addWaiting(r, &standings[i])
			if standings[i].Error != "" && len(standings[i].Partitions) == 0 {
				standings[i].Lag = -1
			}
			return nil
		})
	}
	_ = looks.Wait() // Each has put its error in its place.
	for _, f := range failures {
		if n := len(standings); n > 0 && standings[n-1].Mapping == f.route.Name {
			standings[n-1].Error += "\n" + f.err.Error()
			continue
		}
		standing := standingOf(f.route)
		if errors.Is(f.err, errNoTopic) {
			standing.Warning = f.err.Error()
		} else {
			standing.Error = f.err.Error()
		}
		standing.addLive(live)
		standings = append(standings, standing)
	}
	return standings, err
}

// addWaiting counts the dead letters and rejected rows that have yet to land. It wakes no warehouse: it takes
// the last saved count of ERROR_TABLE, and adds what Named channels have rejected since.
func (w *Watcher) addWaiting(r config.Route, s *Standing) {
	cfg := w.services.Config
	if ids, err := wire.DeadLetters(cfg, r).IDs(); err == nil {
		s.WaitingLetters = new(wire.CountLetters(r, ids))
	}
	last := rejected.Of(cfg, r).LastCount()
	_, canReject := w.services.Sink(r).(sink.RejectionLog)
	if !canReject || last.Waiting > 0 || (wire.SinkKind(r).Delivery(r).CountsRejected && s.Error+s.Warning == "") {
		s.WaitingRejected = &last.Waiting
		for _, p := range s.Partitions {
			last.Waiting += last.Since(p.ID, p.Rejected)
		}
	}
}

func (w *Watcher) readStanding(ctx context.Context, r config.Route, s *Standing) error {
	from, err := w.services.Source(r)
	if err != nil {
		return err
	}
	switch from := from.(type) {
	case source.Seekable:
		return w.readPartitions(ctx, r, from, s)
	case source.BacklogReporter:
		backlog, err := from.Backlog(ctx)
		s.Lag, s.Warning = -1, backlog.Warning
		if err == nil {
			s.Stream = &StreamStanding{wire.SourceKind(r).Describe(r).SnowflakeStream, backlog.HasRows, backlog.StaleAfter}
		}
		return err
	}
	s.Lag, s.Warning = -1, wire.SourceKind(r).Describe(r).NoLag
	_, err = checkSourceLogin(ctx, from, r)
	return err
}

func (w *Watcher) readPartitions(ctx context.Context, r config.Route, seekable source.Seekable, s *Standing) error {
	saved, err := seekable.Checkpoints(ctx, r)
	if err != nil {
		return err
	}
	owners, err := seekable.Owners(ctx, r)
	if err != nil {
		return err
	}
	extents, err := seekable.Extents(ctx, r)
	if err != nil {
		return err
	}
	tokens, tokensErr := readTokens(ctx, w.services, r, extents)
	if tokensErr != nil {
		s.Warning = "the channels cannot be seen: " + tokensErr.Error()
	}
	identity, checkpoints := wire.Identity(r), byPartition(saved)
	for _, extent := range extents {
		p := PartitionStanding{ID: extent.Partition, Head: extent.Newest.Sequence, Owner: owners[extent.Partition]}
		if c, ok := checkpoints[p.ID]; ok {
			p.Checkpoint = &c.Sequence
			err = cmp.Or(err, identity.Verify(extent, c))
		}
		if token, ok := tokens[p.ID]; ok {
			p.Channel, p.Rejected = token.Channel, token.Rejected
			p.Committed = &token.Through
			err = cmp.Or(err, identity.VerifyToken(extent, token))
		}
		// The tokens were read after the heads, so they may be further.
		p.Lag = max(p.Head-max(p.Durable(), extent.Oldest-1), 0)
		s.Partitions = append(s.Partitions, p)
		s.Lag += p.Lag
	}
	return err
}
