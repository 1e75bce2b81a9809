package eventtable

import (
	"cmp"
	"context"
	"errors"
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

// orderBy puts each span right before its events, and sorts those by time.
const orderBy = "ORDER BY TRACE:trace_id::VARCHAR, TRACE:span_id::VARCHAR, RECORD_TYPE, TIMESTAMP"

// A reader polls in a goroutine of its own, since a statement may take longer than one Read may.
type reader struct {
	*export
	reads chan readResult
	stop  func()
}

// A readResult passes from the goroutine that polls to Read.
type readResult struct {
	items []otlp.Item
	// ends is the poll of which these are the last.
	ends *poll
	err  error
}

func (e *export) Open(ctx context.Context, _ string, after int64) (flow.Reader, error) {
	e.mu.Lock()
	dropped := after < e.last
	e.mu.Unlock()
	// If the loop has dropped some events of a poll, that poll must never be committed.
	e.rollBack(e.currentIf(func(*int64) bool { return dropped }))

	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	r := &reader{export: e, reads: make(chan readResult), stop: func() { cancel(); <-done }}
	go func() {
		defer close(done)
		var err error
		if dropped {
			// A marker moves the loop past the numbers of the dropped events, which it would otherwise wait for.
			err = r.send(ctx, readResult{items: []otlp.Item{{}}})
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

// awaitNextPoll waits until the last poll has ended and the next is due. A run that stops when it has caught up polls only once.
func (r *reader) awaitNextPoll(ctx context.Context) error {
	if last := r.currentIf(func(*int64) bool { return true }); last != nil {
		select {
		case <-last.ended:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	r.mu.Lock()
	due := time.After(time.Until(r.status.Next))
	if r.finished && r.host.UntilCaughtUp {
		due = nil
	}
	r.mu.Unlock()
	select {
	case <-due:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *reader) poll(ctx context.Context) error {
	if err := r.awaitNextPoll(ctx); err != nil {
		return err
	}
	began := time.Now()
	r.waitingSince.Store(&began)
	has, err := r.hasData(ctx)
	if has || err != nil {
		// What a stale stream gives cannot be trusted, and staleness is also the best explanation of an error.
		if err = cmp.Or(r.checkStream(ctx), err); err != nil {
			return err
		}
	}
	p := &poll{ended: make(chan struct{})}
	if has {
		p.transaction = &transaction{}
		if p.transaction.Conn, err = r.transactions.Conn(ctx); err != nil {
			return r.objects.Stream.Explain(err)
		}
	}
	r.mu.Lock()
	r.current = p
	r.status.Next = began.Add(r.PollInterval.Duration())
	if has {
		r.status.Opened = began
	}
	r.mu.Unlock()
	if has {
		err = r.transact(ctx, p)
	}
	if e, ok := errors.AsType[*flow.Error](err); ok {
		e.After = min(r.PollInterval.Duration(), maxPause)
	}
	if err != nil {
		return err
	}
	return r.send(ctx, readResult{items: []otlp.Item{{}}, ends: p})
}

// transact reads every row that the commit will pass. The DML comes first, since it locks the stream against another exporter.
func (r *reader) transact(ctx context.Context, p *poll) error {
	stream := r.objects.Stream
	if _, err := p.transaction.ExecContext(ctx, "BEGIN"); err != nil {
		return stream.Explain(err)
	}
	slow := time.AfterFunc(slowLock, func() {
		r.host.Report(flow.StageReceive, &flow.Error{
			What: "the stream's lock, or the warehouse, is slow to come",
			Next: "Another exporter may be at work. " +
				"After a crash, Snowflake frees the lock within about 5 minutes; SHOW LOCKS names its holder",
		}, 1)
	})
	consume := "INSERT INTO " + r.scratch() + " (ROW_ID) SELECT METADATA$ROW_ID FROM " + r.Stream.SQL() + " WHERE 0 = 1"
	_, err := p.transaction.ExecContext(ctx, consume)
	slow.Stop()
	if err != nil {
		stream.Grants = append(r.objects.Scratch.Grants[:1:1], stream.Grants...)
		return stream.Explain(err)
	}
	go warnIfLong(p.ended, func(e *flow.Error) { r.host.Report(flow.StageReceive, e, 1) })
	go p.transaction.keepAlive(min(r.PollInterval.Duration(), time.Minute), p.ended)
	rows, err := p.transaction.QueryContext(ctx, "SELECT * FROM "+r.Stream.SQL()+" "+orderBy)
	if err != nil {
		return stream.Explain(err)
	}
	defer func() { _ = rows.Close() }()
	s, err := newScanner(rows)
	if err == nil {
		err = r.readAll(ctx, s)
	}
	return stream.Explain(err)
}

func (r *reader) readAll(ctx context.Context, s *scanner) error {
	j := otlp.NewJoiner(r.ServiceName, r.lineBytes)
	bytes := 0
	for s.Next() {
		row, err := s.scan()
		if err != nil {
			return err
		}
		j.Add(row)
		bytes += row.Size()
		if j.Ready() >= readRows || (bytes >= readBytes && j.Ready() > 0) {
			if err := r.send(ctx, readResult{items: j.Take()}); err != nil {
				return err
			}
			r.waitingSince.Store(new(time.Now()))
			bytes = 0
		}
	}
	// A result that was cut short must not be mistaken for the whole, or the commit would skip the rest.
	if err := s.Err(); err != nil {
		return err
	}
	j.Flush()
	if j.Ready() == 0 {
		return nil
	}
	return r.send(ctx, readResult{items: j.Take()})
}
