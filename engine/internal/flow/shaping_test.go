package flow

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"evsnow/engine/internal/event"
)

func times(n int, c content) []content { return slices.Repeat([]content{c}, n) }

// A bulkSource gives all that is left of the log in one read.
type bulkSource struct{ *instance }

type bulkReader struct{ worldEvents }

func (s bulkSource) Open(_ context.Context, _ string, after int64) (Reader, error) {
	r := &bulkReader{worldEvents{w: s.world}}
	for sequence := after + 1; sequence <= s.end(); sequence++ {
		r.all = append(r.all, sequence)
	}
	return r, nil
}

func (*bulkReader) Close() {}

func (r *bulkReader) Read(ctx context.Context) (Events, error) {
	read := r.worldEvents
	r.all = nil
	if read.all == nil {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return read, nil
}

// A hookedTransform calls its function first, which may take time or fail the event.
type hookedTransform func(sequence int64) error

func (h hookedTransform) AppendRows(dst []byte, e *event.Event) ([]byte, int, error) {
	if err := h(e.Sequence); err != nil {
		return dst, 0, err
	}
	return worldTransform{}.AppendRows(dst, e)
}

func (h hookedTransform) new(Host, string) (Transform, error) { return h, nil }

func TestExactlyAThousandShapeFailuresInARowFailTheMapping(t *testing.T) {
	almost := times(maxShapeFailures-1, unshaped)
	for name, c := range map[string]struct {
		log []content
		// letters is how many there are after each run. Every run but the last fails.
		letters []int
	}{
		"one short":                    {almost, []int{999}},
		"a good event between":         {slices.Concat(almost, times(1, good), almost), []int{1998}},
		"a filtered event between":     {slices.Concat(almost, times(1, filtered), almost), []int{1998}},
		"a marker between":             {slices.Concat(almost, times(1, marker), almost), []int{1000, 1998}},
		"another kind of dead letter":  {slices.Concat(almost, times(1, bad), almost), []int{1001, 1999}},
		"a restart counts from 0":      {times(2500, unshaped), []int{1000, 2000, 2500}},
		"rows that wait are delivered": {slices.Concat(times(3, split), almost, almost), []int{1000, 1998}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				in := calm(t, true)
				in.log = c.log
				for run, letters := range c.letters {
					var log strings.Builder
					m := in.mappingOf(bulkSource{in}, worldSink{in})
					m.problems.log = slog.New(slog.NewTextHandler(&log, nil))
					err := m.Run(t.Context(), func() {})
					failed := err != nil && strings.Contains(err.Error(), "1000 events in a row could not be shaped")
					// The checkpoint must pass each letter. Otherwise a run with fixed settings, and a replay, would both send its event.
					passed := in.account().letters
					if failed != (run < len(c.letters)-1) || len(in.letters) != letters || passed != int64(letters) {
						t.Fatalf("run %d leaves %d letters, and has passed %d: %v", run, len(in.letters), passed, err)
					}
					if !strings.Contains(log.String(), "where: it fails") || strings.Contains(log.String(), "confidential") {
						t.Errorf("it logs %s", &log)
					}
				}
			})
		})
	}
}

// A good event that is read again is not a new one.
func TestARewindDoesNotEndASeriesOfShapeFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := calm(t, true)
		in.log = slices.Concat(times(4, split), times(maxShapeFailures+200, unshaped))
		m := in.mappingOf(in, worldSink{in})
		if err := m.Run(t.Context(), func() {}); err == nil || len(in.letters) != maxShapeFailures || len(in.landed) != 4 {
			t.Errorf("%d letters, and %v landed: %v", len(in.letters), in.landed, err)
		}
	})
}

func TestSlowExpressionsHoldUpNeitherRowsNorAStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const each, stopAfter = 2 * time.Second, 35 * time.Second
		in, began := calm(t, false), time.Now()
		in.log = times(100, good)
		m := in.mappingOf(bulkSource{in}, worldSink{in})
		m.NewTransform = hookedTransform(func(int64) error { time.Sleep(each); return nil }).new
		time.AfterFunc(25*time.Second, func() {
			if s := m.Status(); s.Durable == 0 {
				t.Errorf("nothing is durable: %+v", countsOf(s))
			}
		})
		ctx, cancel := context.WithTimeout(t.Context(), stopAfter)
		defer cancel()
		err := m.Run(ctx, func() {})
		if got := countsOf(m.Status()); err != nil || got.durable != got.received || got.received > int64(stopAfter/each)+1 {
			t.Errorf("after %s it has %+v: %v", time.Since(began), got, err)
		}
	})
}

// An expression has a limit on its time, so an event may fail although it passed when the loop looked ahead.
func TestAStopPassesALetterThatWasWrittenBeforeAnEarlierOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := calm(t, true)
		in.log, in.throttled = []content{unshaped, split, good, good, good, unshaped, good}, time.Now().Add(20*time.Second)
		m, tries := in.mappingOf(bulkSource{in}, narrowSink{worldSink{in}}), 0
		m.NewTransform = hookedTransform(func(sequence int64) error {
			if sequence == 1 {
				tries++
			}
			if sequence != 1 || tries == 1 {
				return nil
			}
			in.log[1] = unshaped
			return errors.New("it takes too long")
		}).new
		ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
		defer cancel()
		if err := m.Run(ctx, func() {}); err != nil || len(in.letters) != 3 || in.checkpoint() != 5 {
			t.Errorf("the checkpoint is %d, with the letters %v: %v", in.checkpoint(), in.letters, err)
		}
	})
}

func TestAPartitionThatIsFilteredForHoursKeepsItsPositionThoughItsTokenExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, began := calm(t, true), time.Now()
		in.log = slices.Concat(times(1, split), times(200, filtered))
		m := in.mappingOf(in, worldSink{in})
		m.NewTransform = hookedTransform(func(int64) error { time.Sleep(time.Minute); return nil }).new
		err := m.Run(t.Context(), func() {})
		s := m.Status()
		if err != nil || time.Since(began) < 3*time.Hour || in.checkpoint() != 200 || in.channels["C"].token > 50 ||
			countsOf(s) != (counts{received: 201, durable: 1, filtered: 200, rows: 3}) || s.Lag != 0 {
			t.Fatalf("the checkpoint is %d and the token %d, with %+v: %v", in.checkpoint(), in.channels["C"].token, countsOf(s), err)
		}
		in.log, in.oldest = append(in.log, split), 150
		m = in.mappingOf(in, worldSink{in})
		err = m.Run(t.Context(), func() {})
		if s := m.Status(); err != nil || s.Received != 1 || s.Expired != 0 || !slices.Equal(in.landed, []int64{0, 201}) {
			t.Errorf("%v landed, with %+v and %d expired: %v", in.landed, countsOf(s), s.Expired, err)
		}
	})
}

// A heldSource is full once it holds more than 50 events.
type heldSource struct{ bulkSource }

func (s heldSource) Full(_ string, after int64) bool { return s.end()-after > 50 }

func TestFilteredEventsMakeAQueuesBatchLeaveOnlyIfTheyWaitForIt(t *testing.T) {
	for name, c := range map[string]struct {
		log         []content
		batchEvents int
		leaves      bool
	}{
		"memory behind the row": {slices.Concat(times(1, good), times(100, filtered)), 0, true},
		"memory before the row": {slices.Concat(times(100, filtered), times(1, good)), 0, false},
		"credit behind the row": {slices.Concat(times(1, good), times(30, filtered)), 20, true},
		"credit before the row": {slices.Concat(times(30, filtered), times(1, good)), 20, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				in := calm(t, false)
				in.log = c.log
				m := in.mappingOf(heldSource{bulkSource{in}}, worldSink{in})
				m.UntilCaughtUp, m.BatchTimeout, m.BatchEvents = false, time.Hour, c.batchEvents
				ctx, cancel := context.WithCancel(t.Context())
				time.AfterFunc(time.Minute, func() {
					if left := m.Status().Durable == 1; left != c.leaves {
						t.Errorf("it has left: %v", left)
					}
					cancel()
				})
				if err := m.Run(ctx, func() {}); err != nil || in.checkpoint() != in.end() {
					t.Errorf("the checkpoint is %d: %v", in.checkpoint(), err)
				}
			})
		})
	}
}

// A wideTransform gives the first event rows of 5 MiB, and is otherwise the world's.
type wideTransform struct{}

func (wideTransform) AppendRows(dst []byte, e *event.Event) ([]byte, int, error) {
	if e.Sequence == 0 {
		return append(dst, make([]byte, keptRows+1<<20)...), 1000, nil
	}
	return worldTransform{}.AppendRows(dst, e)
}

// A squeezingSink packs anything into a few bytes.
type squeezingSink struct{ worldSink }

func (squeezingSink) Pack([][]byte) []byte { return []byte("small") }

func TestRowsLargerThanTheShareGetThroughAndLeaveNoUncountedMemory(t *testing.T) {
	in := calm(t, true)
	m := in.mappingOf(in, squeezingSink{worldSink{in}})
	m.Sink, m.Source = squeezingSink{worldSink{in}}, in
	p := newPartition(t.Context(), m, "0")
	defer p.abandon()
	defer p.stop()
	p.transform = wideTransform{}
	p.takeRead(readResult{events: worldEvents{in.world, []int64{0, 1}}})
	p.fillBatch(time.Now())
	if p.waiting.rowCount != 1000 || m.Buffer.Held() < m.Buffer.Limit() || cap(p.row) > keptRows {
		t.Errorf("%d rows wait in %d bytes, and %d more are kept", p.waiting.rowCount, m.Buffer.Held(), cap(p.row))
	}
	p.seal(time.Now())
	p.fillBatch(time.Now())
	if p.waiting.rowCount != 1 || m.Buffer.Held() != len("small")+blockSize {
		t.Errorf("then %d rows wait in %d bytes", p.waiting.rowCount, m.Buffer.Held())
	}
}
