package transform

import (
	"maps"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"evsnow/engine/internal/event"
	"evsnow/engine/internal/event/jsonenc"
)

// eventVariable makes $event, of only the fields that the expressions read.
type eventVariable struct {
	fields []namedField
	// byItem says that one of the fields differs between items, so that $event is made again for each.
	byItem bool
	// The split may still be reading valueText while itemText is written.
	valueText, itemText []byte
}

type namedField struct {
	name string
	read event.Field
}

// bindEvent finds the fields, once all the expressions are compiled.
// The body and its schema are in $event only if an expression names them.
func (s *shaper) bindEvent(fields event.Fields) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		read, isItem := fields[name], IsBody(name) && s.HoldsItems()
		if isItem {
			read = func(*event.Event) event.Value { return event.JSON(s.current.Value()) }
		}
		isOfBody := IsBody(name) || name == "raw_body" || name == "schema_id" || name == "schema_name"
		if s.scope.NamesField(name) || (s.scope.ReadsWholeEvent() && !isOfBody) {
			s.variable.fields = append(s.variable.fields, namedField{name, read})
			s.variable.byItem = s.variable.byItem || isItem || name == "item"
			if isItem {
				s.scope.Root.ReadWhole()
			}
		}
	}
}

// openEvent writes $event into a buffer, and has the expressions read it there.
func (s *shaper) openEvent(buffer *[]byte) error {
	if !s.scope.ReadsEvent() {
		return nil
	}
	text := append((*buffer)[:0], '{')
	for i, field := range s.variable.fields {
		if i > 0 {
			text = append(text, ',')
		}
		text = appendAsJSON(append(jsonenc.AppendString(text, field.name), ':'), field.read(s.event))
	}
	*buffer = append(text, '}')
	s.scope.Event.Open(*buffer)
	return s.scope.Event.Next()
}

// trim frees the memory that a large event has needed.
func (v *eventVariable) trim() {
	if cap(v.valueText)+cap(v.itemText) > keptBytes {
		v.valueText, v.itemText = nil, nil
	}
}

func appendAsJSON(dst []byte, v event.Value) []byte {
	switch v.Type {
	case event.IntType:
		return strconv.AppendInt(dst, v.Int, 10)
	case event.TextType:
		return appendAsString(dst, []byte(v.Text))
	case event.PayloadType:
		return appendAsString(dst, v.Bytes)
	case event.JSONType:
		return append(dst, v.Bytes...)
	case event.TimeType:
		return append(v.Time.UTC().AppendFormat(append(dst, '"'), time.RFC3339Nano), '"')
	}
	return append(dst, null...)
}

// appendAsString wraps bytes that are not text.
func appendAsString(dst, b []byte) []byte {
	if !utf8.Valid(b) {
		return jsonenc.AppendWrapper(dst, b)
	}
	return jsonenc.AppendString(dst, b)
}
