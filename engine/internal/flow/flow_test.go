package flow

import (
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A world is a source, a sink and a store that fail at random, on a clock that
// costs nothing. The tests over the wire show that real services behave so;
// this one tries far more orders of events than they have time for.
type world struct {
	t       *testing.T
	ordered bool
	events  int64
	// Every send is refused until this time.
	throttled time.Time

	mu   sync.Mutex
	dice *rand.Rand
	// landed is in the order of durability. Accepted rows wait for the next Progress.
	landed, accepted []int64
	opens            int
	saved            []Checkpoint
}

func (w *world) chance(p float64) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.dice.Float64() < p
}

func (w *world) dawdle(ctx context.Context) {
	w.mu.Lock()
	d := time.Duration(w.dice.IntN(3000)) * time.Millisecond
	w.mu.Unlock()
	sleep(ctx, d)
}

var errPassing = &Error{Reaction: Retry, What: "passing trouble"}

func (w *world) Extents(context.Context, ...string) ([]Extent, error) {
	return []Extent{{Partition: "0", Newest: place(w.events - 1)}}, nil
}

func place(sequence int64) Position { return Position{sequence, strconv.FormatInt(sequence, 10)} }

func (w *world) Assign(ctx context.Context, own func(Assignment)) error {
	own(Assignment{Mine: []string{"0"}})
	<-ctx.Done()
	return nil
}

func (w *world) Owns(context.Context, string) (bool, error) { return true, nil }
func (w *world) Close(context.Context) error                { return nil }

func (w *world) Locate(_ context.Context, _ Extent, sequence int64) (Position, error) {
	return place(sequence), nil
}

func (w *world) Open(_ context.Context, _ string, after int64) (Reader, error) {
	return &span{w: w, to: after + 1}, nil
}

// A span is both a reader and the records of one read.
type span struct {
	w        *world
	from, to int64
}

func (s *span) Read(ctx context.Context) (Records, error) {
	if s.to == s.w.events {
		<-ctx.Done()
	}
	if s.w.dawdle(ctx); ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if s.w.chance(0.1) {
		return nil, errPassing
	}
	s.from, s.to = s.to, min(s.to+7, s.w.events)
	return new(*s), nil
}

func (s *span) Body(int) []byte                { return nil }
func (s *span) Close()                         {}
func (s *span) Len() int                       { return int(s.to - s.from) }
func (s *span) At(i int) (Position, time.Time) { return place(s.from + int64(i)), time.Now() }
func (s *span) Original(int) ([]byte, error)   { return nil, errors.ErrUnsupported }

func (s *span) AppendRow(dst []byte, i int) ([]byte, error) {
	return binary.BigEndian.AppendUint64(dst, uint64(s.from)+uint64(i)), nil
}

type worldSink struct{ *world }

func (s worldSink) Pack(rows [][]byte) []byte { return slices.Concat(rows...) }

func (s worldSink) Limits() Limits {
	if s.ordered {
		return Limits{RequestBytes: 1 << 20, InFlight: 1}
	}
	return Limits{RequestBytes: 1 << 20, InFlight: 4}
}

func (worldSink) Channel(Checkpoint) string { return "c" }

func (s worldSink) Open(context.Context, Checkpoint) (Channel, Progress, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.accepted = nil
	s.opens++
	return &worldChannel{world: s.world, open: s.opens}, s.progress(), nil
}

func (w *world) progress() Progress {
	if !w.ordered || len(w.landed) == 0 {
		return Progress{Channel: "c", Through: Nowhere}
	}
	return Progress{Channel: "c", Through: w.landed[len(w.landed)-1]}
}

type worldChannel struct {
	*world
	open   int
	lastID string
}

func (c *worldChannel) Send(ctx context.Context, b Batch) (Receipt, error) {
	if c.dawdle(ctx); c.chance(0.15) || time.Now().Before(c.throttled) {
		return Receipt{}, errPassing
	}
	lost := c.chance(0.15)
	c.mu.Lock()
	defer c.mu.Unlock()
	into := &c.landed
	if c.ordered {
		into = &c.accepted
	}
	if !c.ordered || (c.open == c.opens && b.ID != c.lastID) {
		for row := range slices.Chunk(b.Body, 8) {
			*into = append(*into, int64(binary.BigEndian.Uint64(row)))
		}
	}
	if c.lastID = b.ID; lost {
		return Receipt{}, errPassing
	}
	return Receipt{Durable: !c.ordered}, nil
}

func (c *worldChannel) Progress(ctx context.Context) (Progress, error) {
	if c.dawdle(ctx); c.chance(0.1) {
		return Progress{}, &Error{Reaction: Reopen, What: "invalidated"}
	}
	lost := c.chance(0.15)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.landed, c.accepted = append(c.landed, c.accepted...), nil; lost {
		return Progress{}, errPassing
	}
	return c.progress(), nil
}

func (w *world) Load(context.Context) ([]Checkpoint, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.saved, nil
}

func (w *world) Seed(context.Context, []Checkpoint) error { return errors.ErrUnsupported }

func (w *world) Save(_ context.Context, moved []Checkpoint) error {
	if w.chance(0.2) {
		return errPassing
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for sequence := range moved[0].Sequence + 1 {
		if !slices.Contains(w.landed, sequence) {
			w.t.Errorf("a checkpoint at %d passes %d, which is not durable", moved[0].Sequence, sequence)
			break
		}
	}
	w.saved = moved
	return nil
}

func (w *world) route() Route {
	return Route{
		Connect: func(context.Context, Host) (Ends, error) { return Ends{w, worldSink{w}, w}, nil },
		Buffer:  NewBuffer(1 << 20).Share(), Log: slog.New(slog.DiscardHandler), UntilCaughtUp: true,
		BatchRows: 5, BatchTimeout: time.Second, AckTimeout: time.Second, StallAfter: time.Minute,
		IngestionTimeout: time.Hour, CloseTimeout: time.Second, CheckpointInterval: time.Second,
	}
}

func TestAnyOrderOfFailuresAndStopsLosesNothing(t *testing.T) {
	for seed := range uint64(200) {
		synctest.Test(t, func(t *testing.T) {
			w := &world{t: t, ordered: seed%2 == 0, events: 100, dice: rand.New(rand.NewPCG(seed, 0))}
			for runs := 0; len(w.saved) == 0 || w.saved[0].Sequence < w.events-1; runs++ {
				// Each run is cut short, and its drain has too little time.
				ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
				mapping := New(w.route())
				err := mapping.Run(ctx, func() {})
				cancel()
				if held := mapping.Status().BufferedBytes; runs > 50 || held != 0 {
					t.Fatalf("seed %d: run %d left %d bytes held: %v", seed, runs, held, err)
				}
			}
			got := w.landed
			if !w.ordered {
				got = slices.Compact(slices.Sorted(slices.Values(got)))
			}
			for i, sequence := range got {
				if sequence != int64(i) || len(got) != int(w.events) {
					t.Fatalf("seed %d: landed %v", seed, w.landed)
				}
			}
		})
	}
}

func TestAnOutageDoesNotCountAgainstTheIngestionTimeout(t *testing.T) {
	for _, ordered := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			w := &world{t: t, ordered: ordered, events: 10, throttled: time.Now().Add(time.Hour), dice: rand.New(rand.NewPCG(1, 0))}
			route := w.route()
			route.IngestionTimeout, route.CloseTimeout = 5*time.Minute, time.Minute
			if err := New(route).Run(t.Context(), func() {}); err != nil || time.Now().Before(w.throttled) {
				t.Errorf("at %s: %v", time.Now(), err)
			}
		})
	}
}

func TestAPanicFailsOnlyItsMapping(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, events: 10, dice: rand.New(rand.NewPCG(1, 0))}
		route := w.route()
		route.Connect = func(context.Context, Host) (Ends, error) { return Ends{w, panickySink{worldSink{w}}, w}, nil }
		if err := New(route).Run(t.Context(), func() {}); err == nil || !strings.Contains(err.Error(), "internal error: oops") {
			t.Errorf("got %v", err)
		}
	})
}

type panickySink struct{ worldSink }

func (panickySink) Pack([][]byte) []byte { panic("oops") }

// An overtaken world gives its partition to another writer, who tidies up, just as a load is asked about.
type overtaken struct {
	*world
	gone *atomic.Bool
}

func (o overtaken) Owns(context.Context, string) (bool, error) { return !o.gone.Load(), nil }

type overtakenSink struct {
	worldSink
	gone *atomic.Bool
}

func (s overtakenSink) Open(context.Context, Checkpoint) (Channel, Progress, error) {
	return s, s.progress(), nil
}

func (overtakenSink) Send(context.Context, Batch) (Receipt, error) { return Receipt{}, nil }

func (s overtakenSink) Progress(context.Context) (Progress, error) {
	s.gone.Store(true)
	return Progress{}, &Error{What: "the file is gone"}
}

func TestAnOvertakenWritersFailedLoadIsAHandOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, gone := &world{t: t, events: 10, dice: rand.New(rand.NewPCG(1, 0))}, new(atomic.Bool)
		route := w.route()
		route.Connect = func(context.Context, Host) (Ends, error) {
			return Ends{overtaken{w, gone}, overtakenSink{worldSink{w}, gone}, w}, nil
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := New(route).Run(ctx, func() {}); err != nil || !gone.Load() {
			t.Errorf("overtaken: %v; the run ended with %v", gone.Load(), err)
		}
	})
}

func TestProblemsAreGroupedAndBounded(t *testing.T) {
	ps := problems{log: slog.New(slog.DiscardHandler)}
	for i := range 3 * maxProblems {
		ps.report(StageAppend, "0", &Error{What: strconv.Itoa(i)}, 1)
		ps.report(StageAppend, "0", &Error{What: "again"}, 1)
	}
	if list, total := ps.list(); len(list) != maxProblems || total != 6*maxProblems || list[0].Count != 3*maxProblems {
		t.Errorf("%d causes, %d in all, the latest %+v", len(list), total, list[0])
	}
}
