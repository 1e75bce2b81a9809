package eventtable

import (
	"cmp"
	"context"
	"errors"
	"time"

	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/transform/otlp"
)

// orderBy puts each span right before its events, and sorts those by time.
const orderBy = "ORDER BY TRACE:trace_id::VARCHAR, TRACE:span_id::VARCHAR, RECORD_TYPE, TIMESTAMP"

// awaitNextPoll waits until the last poll has ended and the next is due. A run that stops when it has caught up polls only once.
func (r *reader) awaitNextPoll(ctx context.Context) error {
	if last := r.currentPoll(); last != nil {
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
	return r.send(ctx, readResult{items: marker(), ends: p})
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
