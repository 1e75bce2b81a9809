package eventtable

import (
	"context"
	"time"

	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/transform/otlp"
	"evsnow/engine/internal/transform/otlpjson"
)

const (
	// A read has up to this many rows, and ends sooner with this many bytes.
	readRows, readBytes = 500, 1 << 20
	// slowLock is how long the stream's lock may take before that is reported.
	slowLock = 10 * time.Second
	// maxPause bounds the wait after a transaction has failed. Each try wakes the warehouse, and repeats rows.
	maxPause = 30 * time.Second
)

// A reader polls in a goroutine of its own, since a statement may take longer than one Read may.
type reader struct {
	*export
	reads chan readResult
	stop  func()
}

// A readResult passes from the goroutine that polls to Read.
type readResult struct {
	items []otlp.Item
	// ends is set if these are the last items of a poll.
	ends *poll
	err  error
}

// marker returns one item with no rows, which becomes an event that has only a position.
func marker() []otlp.Item { return []otlp.Item{{}} }

func (e *export) Open(ctx context.Context, _ string, after int64) (flow.Reader, error) {
	e.mu.Lock()
	dropped := after < e.last
	e.mu.Unlock()
	if dropped {
		// The loop has dropped some events of the poll, so it must never be committed.
		e.rollBack(e.currentPoll())
	}

	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	r := &reader{export: e, reads: make(chan readResult), stop: func() { cancel(); <-done }}
	go func() {
		defer close(done)
		var err error
		if dropped {
			// A marker moves the loop past the numbers of the dropped events, which it would otherwise wait for.
			err = r.send(ctx, readResult{items: marker()})
		}
		for err == nil {
			err = r.poll(ctx)
		}
		_ = r.send(ctx, readResult{err: err}) // If it is not taken, the reader has been closed.
	}()
	return r, nil
}

// Close rolls back a poll that is partly read. One that has been read to its end is left for the loop to commit.
func (r *reader) Close() {
	r.stop()
	r.rollBack(r.currentIf(func(end *int64) bool { return end == nil }))
}

func (r *reader) send(ctx context.Context, next readResult) error {
	r.waitingSince.Store(nil)
	select {
	case r.reads <- next:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *reader) Read(ctx context.Context) (flow.Events, error) {
	select {
	case next := <-r.reads:
		if next.err != nil {
			return nil, next.err
		}
		return r.number(next), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// number gives the items their sequence numbers, and counts them for the status.
func (r *reader) number(next readResult) *events {
	var rows [otlpjson.Signals]int64
	var all, unknown int64
	for _, it := range next.items {
		if it.Rows == nil {
			continue
		}
		all++
		if it.Err == nil {
			rows[otlpjson.SignalOf(it.Line)]++
		}
		if it.Unknown {
			unknown++
		}
	}
	if unknown > 0 {
		r.host.Report(flow.StageConvert, &flow.Error{
			What: "rows have a type, an ID or a column that OTLP has no place for",
			Next: "Nothing is lost: such a row goes as a log, and such a column as an attribute that begins with snow.column",
		}, unknown)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status.Logs += rows[otlpjson.Logs]
	r.status.Spans += rows[otlpjson.Spans]
	r.status.Metrics += rows[otlpjson.Metrics]
	r.status.Unknown += unknown
	r.status.Rows += all
	numbered := &events{partition: r.Unshared[0], items: next.items, first: r.last + 1, readAt: time.Now()}
	r.last += int64(len(next.items))
	if next.ends != nil {
		next.ends.end = new(r.last)
	}
	return numbered
}
