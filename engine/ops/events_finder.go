package ops

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"time"
	"unicode/utf8"

	"evsnow/engine/internal/event"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/sink"
	"evsnow/engine/internal/wire"
)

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

// readSpan stops after limit events have matched. A limit of 0 is none.
func (f *finder) readSpan(ctx context.Context, span sink.Span, limit int) (count int, _ error) {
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
		if found != nil && count == limit {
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

// find returns nil for an event that does not match Where and Contains.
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
		return fateDeadLetter, cmp.Or(stored.Reason, reason)
	case f.positionsErr != nil:
		return fateUnknown, reason
	case p.first != nil && want.sequence < *p.first:
		return fateSkipped, reason
	case want.sequence > p.durable && isLive && want.sequence <= received:
		return fateInFlight, reason
	case want.sequence > p.durable:
		return fateUnread, reason
	case want.failure != nil:
		return fateUnknown, "today's settings would make it a dead letter, but this state_dir has none of it: " + reason
	case want.rows == 0:
		return fateFiltered, ""
	}
	return fateDurable, ""
}

// limitToRemembered removes what cannot be known of an event without its properties, and perhaps without the end of its body.
func (f *finder) limitToRemembered(e *foundEvent, size int) {
	_, shaped := shapeOf(f.route)
	if shaped || size > e.Size {
		e.Fate, e.Reason = f.fateOf(expectation{position: e.want.position, rows: 1})
	}
	if shaped && e.Fate == fateDurable {
		// It may have been filtered.
		e.Fate = fateUnknown
	}
	e.Rows, e.search = nil, nil
	if e.Screen != nil {
		e.Screen.Rows, e.Screen.Size = -1, max(e.Screen.Size, size)
	}
	e.Size = size
}
