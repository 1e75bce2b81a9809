package ops

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"evsnow/engine"
	"evsnow/engine/internal/deadletter"
	"evsnow/engine/internal/event"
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
	untested     atomic.Int64
	firstFailure atomic.Pointer[error]
	notesPassed  int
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

func (s *mappingSearch) passNotes() {
	for ; s.Note != nil && s.notesPassed < len(s.notes); s.notesPassed++ {
		s.Note(s.route.Name + ": " + s.notes[s.notesPassed])
	}
}

// readFates comes after the positions have been read, since a letter is written before the position passes it.
func (s *mappingSearch) readFates() (err error) {
	s.received = map[string]int64{}
	if s.unknownPositions != nil {
		s.note("the fates are not known: %v", s.unknownPositions)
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

// readRemembered takes the place of a source that has refused. It returns that refusal unless only the newest events were asked for.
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
			if !b.holds(e) {
				continue
			}
			found, err := f.find(e)
			if err != nil {
				return err
			}
			if found != nil {
				f.onlyRemembered(found, recent.Size)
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

// holds is for an event that did not come from a range.
func (b bounds) holds(e *event.Event) bool {
	isBefore := func(d *Destination) bool {
		return d.latest || (d.hasSequence && e.Sequence < d.sequence) || e.Time.Before(d.at)
	}
	isAtEnd := b.to != nil && b.to.hasSequence && e.Sequence == b.to.sequence
	return (b.from == nil || !isBefore(b.from)) && (b.to == nil || isBefore(b.to) || isAtEnd)
}

// A finder tests and describes the events of one partition.
type finder struct {
	*mappingSearch
	partition *partitionRange
	bodies    *wire.BodyReader
	transform flow.Transform
	// found have yet to be passed on. bytes is their size, and flushed when the last ones were.
	found   []*foundEvent
	bytes   int
	flushed time.Time
}

func (s *mappingSearch) newFinder(ctx context.Context, p *partitionRange) (f *finder, err error) {
	f = &finder{mappingSearch: s, partition: p}
	if f.bodies, err = s.services.BodyReader(ctx, s.route, p.Partition, s.Where); err != nil {
		return nil, err
	}
	// Only a look at the table should need a login to Snowflake.
	columns := sink.InNewTable
	if s.checker != nil {
		columns = sink.InCopy
	}
	f.transform, err = checkedTransform(ctx, s.services, s.route, p.Partition, columns)
	return f, err
}

// readRange reads the newest events in growing spans, from the end back.
func (f *finder) readRange(ctx context.Context) error {
	const maxSpan = 1 << 16
	p := f.partition
	if !f.isNewest {
		_, err := f.readSpan(ctx, p.span(), f.Count)
		return err
	}
	for through, length, found := p.through, int64(f.Count), 0; through >= p.from && found < f.Count; length = min(4*length, maxSpan) {
		span := sink.Span{Partition: p.Partition, First: max(through-length+1, p.from), Last: through}
		more, err := f.readSpan(ctx, span, 0)
		if err != nil {
			return err
		}
		through, found = span.First-1, found+more
	}
	return nil
}

// readSpan stops after most events have passed, unless that is 0.
func (f *finder) readSpan(ctx context.Context, span sink.Span, most int) (count int, _ error) {
	// Each check is a statement, so events wait for a batch.
	const batchEvents, batchBytes, batchTime = 1000, 8 << 20, 2 * time.Second
	for e, err := range f.browse(ctx, f.partition, span) {
		var found *foundEvent
		if err == nil {
			found, err = f.find(e)
		}
		if err != nil {
			return count, err
		}
		if found != nil {
			f.found, f.bytes, count = append(f.found, found), f.bytes+len(e.Body.Bytes), count+1
		}
		isDue := f.checker == nil || len(f.found) >= batchEvents || f.bytes >= batchBytes || time.Since(f.flushed) > batchTime
		if len(f.found) > 0 && isDue {
			if err := f.flush(ctx); err != nil {
				return count, err
			}
		}
		if found != nil && count == most {
			break
		}
	}
	return count, f.flush(ctx)
}

func (f *finder) flush(ctx context.Context) error {
	err := f.add(ctx, f.found)
	f.found, f.bytes, f.flushed = nil, 0, time.Now()
	return err
}

// find returns nil for an event that does not pass.
func (f *finder) find(e *event.Event) (*foundEvent, error) {
	body, text := e.Body.Bytes, []byte(f.Contains)
	// Most bodies are plain text, and need no decoding to be ruled out.
	if !bytes.Contains(body, text) && utf8.Valid(body) && !wire.HasSchemas(f.route) {
		return nil, nil
	}
	decoded, passes, err := f.bodies.Read(e)
	if failed, ok := errors.AsType[*flow.Prerequisite](err); ok {
		return nil, failed.Err
	}
	if err != nil && f.Where != "" {
		f.untested.Add(1)
		f.firstFailure.CompareAndSwap(nil, &err)
	}
	if (f.Where != "" && !passes) || (!bytes.Contains(body, text) && !bytes.Contains(decoded, text)) {
		return nil, nil
	}
	want, err := expect(f.transform, e, nil)
	if err != nil {
		return nil, err
	}
	found := &foundEvent{search: f.mappingSearch, want: want}
	found.describe(e, decoded)
	found.Fate, found.Reason = f.fateOf(want)
	return found, nil
}

func (f *finder) fateOf(want expectation) (fate, reason string) {
	if want.failure != nil {
		reason = want.failure.Error()
	}
	p := f.partition
	received, isLive := f.received[p.Partition]
	switch letter, inFile := f.letters.Find(want.partition, want.sequence); {
	case letter != "" && (!inFile || want.rows > 0):
		stored, _ := wire.DeadLetters(f.services.Config, f.route).Describe(letter) // One that is damaged has no reason.
		return isDeadLetter, cmp.Or(stored.Reason, reason)
	case f.unknownPositions != nil:
		return isUnknown, reason
	case p.first != nil && want.sequence < *p.first:
		return isSkipped, reason
	case want.sequence > p.durable && isLive && want.sequence <= received:
		return isInFlight, reason
	case want.sequence > p.durable:
		return isUnread, reason
	case want.failure != nil:
		return isUnknown, "today's settings would make it a dead letter, but this state_dir has none of it: " + reason
	case want.rows == 0:
		return isFiltered, ""
	}
	return isDurable, ""
}

// onlyRemembered removes what cannot be known of an event without its properties, and perhaps without the end of its body.
func (f *finder) onlyRemembered(e *foundEvent, size int) {
	_, shaped := shapeOf(f.route)
	if shaped || size > e.Size {
		e.Fate, e.Reason = f.fateOf(expectation{position: e.want.position, rows: 1})
	}
	if shaped && e.Fate == isDurable {
		// It may have been filtered.
		e.Fate = isUnknown
	}
	e.Rows, e.search = nil, nil
	if e.Screen != nil {
		e.Screen.Rows, e.Screen.Size = -1, max(e.Screen.Size, size)
	}
	e.Size = size
}
