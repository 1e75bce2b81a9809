package eventtable

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/source"
	"evsnow/engine/internal/transform/otlpjson"
)

// stallAfter is how long Snowflake may take to answer before the partition is shown as stalled. The statement goes on.
const stallAfter = 20 * time.Second

// An export implements [flow.Source], [flow.Queue] and [flow.Checkpoints]. It outlives its readers,
// since the last commit comes after they have closed.
type export struct {
	*table
	source.Unshared
	host      flow.Host
	lineBytes int
	// waitingSince is when the call that is in progress was sent to Snowflake, or nil.
	waitingSince atomic.Pointer[time.Time]

	mu     sync.Mutex
	status flow.PollStatus
	// last is the number of the last event. No number is used twice.
	last int64
	// current is the poll in progress. finished says that the last one was committed.
	current  *poll
	finished bool
	saved    []flow.Checkpoint
}

// A poll lasts until its transaction has ended. One that found the stream empty has none.
type poll struct {
	transaction *transaction
	// end is the number of its last event, once that has been read. The export's mu guards it.
	end *int64
	// ended is closed once it has been committed or rolled back.
	ended chan struct{}
}

func (t *table) OpenSource(ctx context.Context, options source.OpenOptions) (flow.Source, flow.Checkpoints, error) {
	_, _, name := t.Stream.Parts()
	e := &export{
		table: t, Unshared: source.Unshared{name.Stored()}, host: options.Host, lineBytes: options.RowBytes - otlpjson.Overhead,
		last: flow.Nowhere,
	}
	err := e.checkStream(ctx)
	if err == nil {
		err = t.require(ctx, t.objects.Scratch)
	}
	return e, e, err
}

func (e *export) checkStream(ctx context.Context) error {
	_, cautions, err := e.describeStream(ctx)
	for _, caution := range cautions {
		e.host.Report(flow.StageRetention, &flow.Error{What: caution.What, Next: caution.Next}, 1)
	}
	return err
}

func (e *export) Extents(context.Context, ...string) ([]flow.Extent, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return []flow.Extent{{Partition: e.Unshared[0], Newest: flow.Position{Sequence: e.last}}}, nil
}

func (e *export) Describe(s *flow.PartitionStatus) {
	e.mu.Lock()
	defer e.mu.Unlock()
	s.Poll = new(e.status)
	if waitingSince := e.waitingSince.Load(); waitingSince != nil && time.Since(*waitingSince) > stallAfter {
		s.State = flow.Stalled
	}
}

func (e *export) Empty(string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.finished && e.current == nil
}

// Load returns what this run has saved. The event numbers of another run would mean nothing here.
func (e *export) Load(context.Context) ([]flow.Checkpoint, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.saved, nil
}

func (e *export) Seed(ctx context.Context, seeds []flow.Checkpoint) error { return e.Save(ctx, seeds) }

// currentPoll returns the poll in progress, or nil.
func (e *export) currentPoll() *poll {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.current
}

// currentIf returns the poll in progress if it passes a test, and otherwise nil.
func (e *export) currentIf(test func(end *int64) bool) *poll {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.current == nil || !test(e.current.end) {
		return nil
	}
	return e.current
}

// Save commits when the position is at the end of the poll.
func (e *export) Save(ctx context.Context, moved []flow.Checkpoint) error {
	if p := e.currentIf(func(end *int64) bool { return end != nil && *end == moved[0].Sequence }); p != nil {
		var err error
		if p.transaction != nil {
			e.waitingSince.Store(new(time.Now()))
			err = p.transaction.commit(ctx)
			e.waitingSince.Store(nil)
		}
		if errors.Is(err, errTransactionLost) {
			e.host.Report(flow.StageCheckpoint, errTransactionLost, 1)
		} else if err != nil {
			return e.objects.Stream.Explain(err)
		}
		e.end(p, err == nil)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.saved == nil || e.saved[0].Sequence <= moved[0].Sequence {
		e.saved = moved
	}
	return nil
}

// rollBack ends a poll, and leaves the stream's offset where it was. It does nothing for nil.
func (e *export) rollBack(p *poll) {
	if p == nil {
		return
	}
	if p.transaction != nil {
		p.transaction.rollBack()
	}
	e.end(p, false)
}

func (e *export) end(p *poll, committed bool) {
	if p.transaction != nil {
		_ = p.transaction.Close() // The session may have ended already.
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.current = nil
	e.finished = committed
	e.status.Opened, e.status.Rows = time.Time{}, 0
	if !committed {
		e.status.Next = time.Time{}
	}
	close(p.ended)
}

func (e *export) Close(context.Context) error {
	e.rollBack(e.currentPoll())
	return nil
}
