package transform

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"evsnow/config"
	"evsnow/engine/internal/event"
	"evsnow/engine/internal/event/schema"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/transform/decode"
	"evsnow/engine/internal/transform/jq"
)

// maxItems bounds the items of one event.
const maxItems = 1_000_000

// largeBytes is the size, of an event's JSON or of its rows, from which it waits for largeEventLock.
const largeBytes = 1 << 20

// largeEventLock lets the process shape one large event at a time. No budget counts the memory that this needs,
// and a small body could inflate, or an expression produce a huge value, on every partition at once.
var largeEventLock sync.Mutex

// A shaper takes an event through the steps: decode, split, where, and then the columns for each item that is left.
type shaper struct {
	Shaping
	row   *columns
	scope jq.Scope
	// split and where may be nil. expressions has all of them, the columns' too.
	split, where *jq.Expr
	expressions  []*jq.Expr
	variable     eventVariable
	bodies       *decode.Decoder
	// keys is nil unless the key has a format, and something reads it.
	keys *decode.Decoder
	// auto is nil without auto_columns.
	auto *autoRow
	// types is nil unless something needs them.
	types *itemTypes

	// The rest is about the current event. start is the length of out before its rows.
	event *event.Event
	body  decode.Decoded
	// current has the item or, while the split runs, the whole value.
	current        *jq.Document
	out            []byte
	start          int
	index, rows    int
	holdsLargeLock bool
}

func newShaper(o Options) (_ *shaper, err error) {
	s := &shaper{Shaping: o.Shaping, scope: jq.Scope{Root: new(jq.Document), Event: new(jq.Document)}}
	o.Fields = withOwnFields(o.Fields, s)
	s.scope.Item, s.scope.OnLarge = s.scope.Root, s.lockLarge
	if s.Split != "" {
		s.scope.Item = new(jq.Document)
	}
	if s.split, err = s.compile(s.Split, s.scope.Root); err != nil {
		return nil, fmt.Errorf("split: %w", err)
	}
	if s.where, err = s.compile(s.Where, s.scope.Item); err != nil {
		return nil, fmt.Errorf("where: %w", err)
	}
	if o.Auto != nil || o.OnSchema != nil {
		s.types = newItemTypes(o)
	}
	if o.Auto != nil {
		s.auto = newAutoRow(o, s.types)
		s.scope.Item.ReadWhole()
		o.Columns = slices.DeleteFunc(slices.Clone(o.Columns), func(c config.Column) bool { return c == ExtraColumn })
	}
	if s.row, err = newColumns(o, s); err != nil {
		return nil, err
	}
	s.bindEvent(o.Fields)
	limits := schema.Limits{MaxBytes: s.MaxBytes, LargeBytes: largeBytes, OnLarge: s.lockLarge}
	if s.Key.Format != "" && s.readsKey(o.Columns) {
		s.keys = decode.ForKeys(s.Key, limits)
	}
	limits.Only = s.scope.Root.Selection()
	s.bodies = decode.ForBodies(s.Body, limits)
	return s, nil
}

// compile returns nil for no expression.
func (s *shaper) compile(text string, input *jq.Document) (*jq.Expr, error) {
	if text == "" {
		return nil, nil
	}
	e, err := s.scope.Compile(text, input)
	s.expressions = append(s.expressions, e)
	return e, err
}

func (s *shaper) AppendRows(dst []byte, e *event.Event) ([]byte, int, error) {
	if e.Marker || e.Err != nil {
		return dst, 0, e.Err
	}
	if s.auto != nil {
		if needed := s.auto.loadColumns(); needed != nil {
			return dst, 0, needed
		}
	}
	s.event, s.out, s.start = e, dst, len(dst)
	defer s.finish()
	if s.keys != nil {
		defer func(raw event.Value) { e.Key = raw }(e.Key)
		if err := s.decodeKey(); err != nil {
			return dst, 0, stepError("decode key", err)
		}
	}
	if err := s.decodeBody(); err != nil {
		return dst, 0, stepError("decode", err)
	}
	if s.types != nil {
		s.types.use(s.body.Codec)
	}
	err := s.shape(s.body.Text)
	if _, notJSON := errors.AsType[*jq.SyntaxError](err); notJSON && s.Repair {
		err = s.shape(decode.Repair(s.body.Text))
	}
	if err == nil && s.auto != nil {
		err = s.auto.requireColumns(s.out[s.start:], s.rows)
	}
	if err != nil {
		return dst, 0, err
	}
	return s.out, s.rows, nil
}

func (s *shaper) lockLarge() {
	if !s.holdsLargeLock {
		largeEventLock.Lock()
		s.holdsLargeLock = true
	}
}

// finish lets go of the event, which would keep its whole read in memory.
func (s *shaper) finish() {
	s.event, s.out, s.body = nil, nil, decode.Decoded{}
	s.bodies.Trim()
	if s.keys != nil {
		s.keys.Trim()
	}
	s.scope.Root.Close()
	s.scope.Item.Close()
	s.scope.Event.Close()
	for _, e := range s.expressions {
		e.Trim()
	}
	s.variable.trim()
	if s.auto != nil {
		s.auto.trim()
	}
	if s.holdsLargeLock {
		s.holdsLargeLock = false
		largeEventLock.Unlock()
	}
}

var null = []byte("null")

var errEmpty = errors.New("it holds no JSON value")

// shape makes the rows of each value in a text, in place of any from an earlier try.
func (s *shaper) shape(text []byte) error {
	s.out, s.index, s.rows = s.out[:s.start], 0, 0
	if s.auto != nil {
		s.auto.startEvent()
	}
	s.scope.StartEvent(len(text))
	s.scope.Root.Open(text)
	for first := true; ; first = false {
		switch err := s.scope.Root.Next(); {
		case errors.Is(err, io.EOF) && first && s.body.Codec == nil:
			// With a codec, this is a container file that has no values.
			return failure("decode", errEmpty)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return failure("decode", err)
		}
		s.current = s.scope.Root
		if first || s.variable.byItem {
			if err := s.openEvent(&s.variable.valueText); err != nil {
				return failure("decode", err)
			}
		}
		if err := s.shapeValue(); err != nil {
			return err
		}
	}
}

func (s *shaper) shapeValue() error {
	if s.split == nil {
		return s.shapeItem()
	}
	err := s.split.Split(s.shapeItem)
	if _, named := errors.AsType[*flow.ShapeError](err); err == nil || named {
		return err
	}
	return failure("split", err)
}

func (s *shaper) shapeItem() error {
	if s.index >= maxItems {
		return failure("split", fmt.Errorf("the event has over %d items", maxItems))
	}
	step, column, err := s.appendItem()
	if err != nil && (s.split != nil || s.index > 0) {
		step = fmt.Sprintf("item %d, %s", s.index, step)
	}
	if err != nil {
		e := failure(step, err)
		e.Column = column
		return e
	}
	s.index++
	if size := len(s.out) - s.start; size > s.MaxBytes {
		return failure("columns", fmt.Errorf("the event's rows have over %d MiB; max_inflated_mb sets that limit", s.MaxBytes>>20))
	} else if size > largeBytes {
		s.lockLarge()
	}
	return nil
}

// appendItem appends the current item's row, unless it is filtered. With an error it returns the step that failed.
func (s *shaper) appendItem() (step, column string, _ error) {
	if s.index > 0 {
		if err := s.scope.CheckTime(); err != nil {
			return "split", "", err
		}
	}
	s.current = s.scope.Item
	if s.split != nil && s.variable.byItem {
		if err := s.openEvent(&s.variable.itemText); err != nil {
			return "decode", "", err
		}
	}
	if s.where != nil {
		verdict, err := s.where.One()
		if err != nil || bytes.Equal(verdict, null) || string(verdict) == "false" {
			return "where", "", err
		}
	}
	out, failed, err := s.row.appendRow(s.out, s.event)
	if err != nil {
		return "column " + failed.name, failed.name, err
	}
	if s.auto != nil {
		if out, column, err = s.auto.extend(out, s.scope.Item.Value()); err != nil {
			return "column " + column, column, err
		}
	}
	s.out = out
	s.rows++
	return "", "", nil
}

// maxQuote bounds what a failure repeats of an event.
const maxQuote = 300

// stepError leaves a prerequisite as it is, since that is no failure.
func stepError(step string, err error) error {
	if needed, ok := errors.AsType[*flow.Prerequisite](err); ok {
		return needed
	}
	return failure(step, err)
}

// failure keeps apart the words that may quote the event, since those must not be logged.
func failure(step string, err error) *flow.ShapeError {
	e := &flow.ShapeError{Step: step, Err: err}
	if run, ok := errors.AsType[*jq.RunError](err); ok {
		e.Quote = fmt.Sprintf("%.*s", maxQuote, run.Err.Error())
	}
	if syntax, ok := errors.AsType[*jq.SyntaxError](err); ok {
		e.Quote = fmt.Sprintf("at byte %d, %.*s", syntax.Offset, maxQuote, syntax.Err.Error())
	}
	return e
}
