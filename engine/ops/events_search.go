package ops

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"evsnow/engine"
	"evsnow/engine/internal/deadletter"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/sink"
	"evsnow/engine/internal/source"
	"evsnow/engine/internal/wire"
)

// A mappingSearch finds the events of one mapping or stream.
type mappingSearch struct {
	*eventSearch
	*inspection
	// checker is nil unless the table is asked. checking is held while it is used.
	checker  *comparer
	checking sync.Mutex
	letters  deadletter.Index
	// received is how far a live engine has read each partition.
	received map[string]int64
	// next is where each partition goes on when following.
	next sync.Map
	// isRefused says that the source could not be read beside the run.
	isRefused bool

	// untested counts the events on which the expression has failed, and firstFailure says why.
	untested      atomic.Int64
	firstFailure  atomic.Pointer[error]
	notesReported int
}

func (s *mappingSearch) begin(ctx context.Context, b bounds) (err error) {
	if s.err != nil {
		return s.err
	}
	if s.Check {
		if s.checker, err = newComparer(ctx, s.inspection); err != nil {
			return err
		}
	}
	if err = s.readFates(); err == nil {
		err = s.narrow(ctx, b)
	}
	if err == nil {
		err = s.read(ctx, "searching")
	}
	if isBusy(err) {
		err = s.readRemembered(ctx, b, err)
	}
	if n := s.untested.Load(); n > 0 {
		s.note("the expression failed on %d events, which are left out; the first: %v", n, *s.firstFailure.Load())
	}
	return err
}

func (s *mappingSearch) reportNotes() {
	for ; s.Note != nil && s.notesReported < len(s.notes); s.notesReported++ {
		s.Note(s.route.Name + ": " + s.notes[s.notesReported])
	}
}

// readFates comes after the positions have been read, since a letter is written before the position passes it.
func (s *mappingSearch) readFates() (err error) {
	s.received = map[string]int64{}
	if s.positionsErr != nil {
		s.note("the fates are not known: %v", s.positionsErr)
	}
	if s.Live != nil {
		mappings := s.Live.Snapshot().Mappings
		if i := slices.IndexFunc(mappings, func(m engine.Mapping) bool { return m.Name == s.route.Name }); i >= 0 {
			s.takeLive(mappings[i])
		}
	}
	s.letters, err = s.readLetters()
	return err
}

func (s *mappingSearch) takeLive(m engine.Mapping) {
	for _, live := range m.Partitions {
		i := slices.IndexFunc(s.partitions, func(p *partitionRange) bool { return p.Partition == live.ID })
		if i >= 0 && live.Channel != "" {
			s.partitions[i].durable, s.received[live.ID] = max(s.partitions[i].durable, live.Durable), live.Received
		}
	}
}

func (s *mappingSearch) readNew(ctx context.Context) error {
	if err := s.readPositions(ctx, s.Partition); err != nil {
		return forCommand(ctx, err)
	}
	for _, p := range s.partitions {
		if next, ok := s.next.Load(p.Partition); ok {
			p.from = max(p.from, next.(int64))
		}
	}
	if err := s.readFates(); err != nil {
		return err
	}
	return s.read(ctx, "following")
}

func (s *mappingSearch) read(ctx context.Context, step string) error {
	var spans []sink.Span
	for _, p := range s.partitions {
		spans = append(spans, p.span())
	}
	s.meter.begin(s.route.Name, step, lengthOf(spans...))
	return s.eachPartition(ctx, maxBrowsing, func(ctx context.Context, p *partitionRange) error {
		if p.from <= p.through {
			f, err := s.newFinder(ctx, p)
			if err == nil {
				err = f.readRange(ctx)
			}
			if err != nil {
				return err
			}
		}
		s.next.Store(p.Partition, max(p.from, p.through+1))
		return nil
	})
}

// readRemembered searches the recent events that a run keeps in memory, when the source refuses another reader.
// It returns that refusal unless only the newest events were asked for.
func (s *mappingSearch) readRemembered(ctx context.Context, b bounds, refusal error) error {
	if len(s.received) == 0 {
		return refusal
	}
	s.isRefused = true
	for _, p := range s.partitions {
		f, err := s.newFinder(ctx, p)
		if err != nil {
			return err
		}
		for _, recent := range slices.Backward(s.Live.Recent(s.route.Name, p.Partition)) {
			at := source.Stamp{Partition: p.Partition, Position: flow.Position{Sequence: recent.Sequence}, Time: recent.Enqueued}
			e := wire.SourceKind(s.route).EventOf(s.route, source.Message{Body: []byte(recent.Body)}, at)
			if !b.contains(e) {
				continue
			}
			found, err := f.find(e)
			if err != nil {
				return err
			}
			if found != nil {
				f.limitToRemembered(found, recent.Size)
				f.found = append(f.found, found)
			}
		}
		if err := f.flush(ctx); err != nil {
			return err
		}
	}
	if b.from != nil || b.to != nil || s.Where+s.Contains != "" || s.Follow || s.checker != nil {
		return errors.Join(errors.New("only the last few events that the run remembers were looked at"), refusal)
	}
	s.note("these are the last few events that the run remembers, without their rows, since %v", refusal)
	return nil
}
