package jq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"time"

	"github.com/itchyny/gojq"

	"evsnow/internal/jqsyntax"
)

const (
	// The expressions of one event may take baseSteps of gojq, and stepsPerByte more for each byte of its JSON.
	// A count gives the same result on a busy machine, and in a replay.
	baseSteps, stepsPerByte = 1_000_000, 20
	// maxRunSteps bounds one run of one expression, and so its memory.
	maxRunSteps = 2_000_000
	// One step can be slow, as a sort is. So an event's time has a bound too.
	baseTime, timePerByte = 2 * time.Second, time.Microsecond
	// timePerItem is far more than a usual item takes, so that many of them do not fail on a busy machine.
	timePerItem   = 100 * time.Microsecond
	stepsPerClock = 64
	// maxPause is the most that counts between two looks at the clock, in case the process was suspended.
	maxPause = 500 * time.Millisecond
	// maxValueBytes bounds a value that an expression makes, and the text of an output.
	maxValueBytes = 16 << 20
	// A run may need much memory once it has taken largeSteps, or made a value of largeValueBytes.
	largeSteps, largeValueBytes = 20_000, 1 << 20
)

var (
	errRunaway    = errors.New("the expression takes too long")
	errLargeValue = fmt.Errorf("the expression makes a value of over %d MiB, or nested too deeply", maxValueBytes>>20)
)

// A budget is a context that ends when it is used up. gojq calls Done once for each step.
type budget struct {
	context.Context
	steps, runSteps int
	time            time.Duration
	lookedAt        time.Time
	onLarge         func()
	// err is set once a limit is passed. The run then ends, whatever the expression would catch.
	err error
}

var closed = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

func (b *budget) reset(bytes int, onLarge func()) {
	*b = budget{Context: context.Background(), onLarge: onLarge}
	b.steps, b.time = baseSteps+stepsPerByte*bytes, baseTime+time.Duration(bytes)*timePerByte
}

// expectLarge keeps the wait in onLarge out of the event's time.
func (b *budget) expectLarge() {
	if b.onLarge != nil {
		b.onLarge()
		b.onLarge, b.lookedAt = nil, time.Time{}
	}
}

func (b *budget) Err() error { return b.err }

func (b *budget) Done() <-chan struct{} {
	b.steps--
	b.runSteps++
	if b.steps%stepsPerClock == 0 {
		b.lookAtClock()
	}
	if b.runSteps == largeSteps {
		b.expectLarge()
	}
	if b.steps < 0 || b.runSteps > maxRunSteps {
		b.err = cmp.Or(b.err, errRunaway)
	}
	if b.err != nil {
		return closed
	}
	return nil
}

// lookAtClock starts the clock the first time, so that an ordinary event never reads it.
func (b *budget) lookAtClock() {
	now := time.Now()
	if !b.lookedAt.IsZero() {
		b.time -= min(now.Sub(b.lookedAt), maxPause)
	}
	b.lookedAt = now
	if b.time < 0 {
		b.err = cmp.Or(b.err, errRunaway)
	}
}

// guarded are the ways to build a value, each with a check of its size. gojq would repeat a string to 2 GiB in one step.
var guarded, _ = gojq.Parse(`
	def _plus(l; r): r as $r | l as $l | _check_sum($l; $r) | $l + $r;
	def _times(l; r): r as $r | l as $l | _check_product($l; $r) | $l * $r;
	def _plus_update(l; r): r as $r | l |= _plus(.; $r);
	def _times_update(l; r): r as $r | l |= _times(.; $r);
	def _sized(f): f | _check_size;
	def _array(f): _new_total as $total | [f | _add_to($total)];
	def map(f): _array(.[] | f); .`)

var guardedOperators = map[gojq.Operator]string{
	gojq.OpAdd: "_plus", gojq.OpMul: "_times", gojq.OpUpdateAdd: "_plus_update", gojq.OpUpdateMul: "_times_update",
}

var growingFunctions = []string{
	"add", "join", "tojson", "tostring", "flatten", "sub", "gsub", "setpath", "map_values", "with_entries", "walk",
}

// mayGrow reports whether a term can give a longer value than it takes. In a loop, that doubles until the memory is gone.
func mayGrow(t *gojq.Term) bool {
	if t.Func != nil {
		return slices.Contains(growingFunctions, t.Func.Name)
	}
	return t.Object != nil || t.Format != "" || (t.Str != nil && t.Str.Queries != nil)
}

// guard makes a query check the sizes of what it builds.
func guard(q *gojq.Query) *gojq.Query {
	guardSteps(q)
	jqsyntax.Each(q, func(q *gojq.Query) {
		grows := assigns(q.Op)
		if name, ok := guardedOperators[q.Op]; ok {
			*q = gojq.Query{FuncDefs: q.FuncDefs, Term: callOf(name, q.Left, q.Right).Term}
		}
		if grows {
			inner := *q
			*q = *callOf("_sized", &inner)
		}
	})
	jqsyntax.Each(q, func(t *gojq.Term) {
		inner, suffixes := *t, t.SuffixList
		inner.SuffixList = nil
		switch {
		case t.Array != nil && t.Array.Query != nil:
			*t = *callOf("_array", t.Array.Query).Term
		case mayGrow(t):
			*t = *callOf("_sized", &gojq.Query{Term: &inner}).Term
		}
		t.SuffixList = suffixes
	})
	return withDefinitions(guarded, q)
}

// expectValue comes before a value of that size is made.
func (b *budget) expectValue(bytes float64) {
	switch {
	case bytes > maxValueBytes:
		b.err = errLargeValue
	case bytes > largeValueBytes:
		b.expectLarge()
	}
}

func (b *budget) checks() []gojq.CompilerOption {
	check := func(name string, size func(l, r any) float64) gojq.CompilerOption {
		return gojq.WithFunction(name, 2, 2, func(_ any, args []any) any {
			b.expectValue(size(args[0], args[1]))
			return nil
		})
	}
	return []gojq.CompilerOption{
		check("_check_sum", func(l, r any) float64 { return bytesOf(l) + bytesOf(r) }),
		check("_check_product", func(l, r any) float64 { return max(bytesOf(l)*countOf(r), bytesOf(r)*countOf(l), productBytes(l, r)) }),
		gojq.WithFunction("_check_size", 0, 0, func(value any, _ []any) any {
			b.expectValue(bytesOf(value))
			return value
		}),
		// The total is a value that only these two functions see.
		gojq.WithFunction("_new_total", 0, 0, func(any, []any) any { return new(float64) }),
		gojq.WithFunction("_add_to", 1, 1, func(value any, args []any) any {
			total := args[0].(*float64)
			*total += itemBytes + bytesOf(value)
			b.expectValue(*total)
			return value
		}),
	}
}

// itemBytes is what each item of an array or an object takes.
const itemBytes = 16

// bytesOf counts a part as often as it appears. Such a part takes memory only once, but to print or compare the value
// is one step that visits it each time. It stops counting past maxValueBytes.
func bytesOf(value any) float64 { return float64(addBytes(0, value)) }

func addBytes(total int, value any) int {
	switch value := value.(type) {
	case string:
		total += len(value)
	case []any:
		for _, item := range value {
			if total = addBytes(total+itemBytes, item); total > maxValueBytes {
				break
			}
		}
	case map[string]any:
		for key, member := range value {
			if total = addBytes(total+itemBytes+len(key), member); total > maxValueBytes {
				break
			}
		}
	}
	return total
}

func countOf(value any) float64 {
	n, _ := gojq.ToFloat64(value)
	return min(n, math.MaxInt64)
}

// productBytes weighs a large integer heavily, since the time to multiply it grows faster than its size.
func productBytes(l, r any) (bytes float64) {
	const weight = 64
	for _, factor := range []any{l, r} {
		if n, ok := factor.(*big.Int); ok {
			bytes += float64(n.BitLen()) * weight
		}
	}
	return bytes
}
