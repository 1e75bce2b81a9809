package ops

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"evsnow/engine/internal/event"
	"evsnow/engine/internal/wire"
)

// What a screen gets of an event.
const screenBodyBytes, screenValueBytes, screenRows = 8 << 10, 512, 20

// A foundEvent shares no memory with its source.
type foundEvent struct {
	Event
	// search is nil if the event cannot be checked.
	search *mappingSearch
	want   expectation
}

// describe takes the body's values, if it could be decoded.
func (f *foundEvent) describe(e *event.Event, decoded []byte) {
	s := f.search
	f.want.event = nil
	f.Event = Event{
		Mapping: s.route.Name, Partition: e.Partition, Sequence: e.Sequence, Time: e.Time.UTC(), Size: len(e.Body.Bytes),
		Rows: []json.RawMessage{},
	}
	body := e.Body.Bytes
	if e.Body.Type == event.NullType {
		body = []byte("null")
	} else if decoded != nil && (wire.HasSchemas(s.route) || !utf8.Valid(body) || body[0] == 0) {
		body = bytes.TrimSuffix(decoded, []byte("\n"))
	}
	for line := range bytes.Lines(f.want.lines) {
		if line = bytes.TrimSuffix(line, []byte("\n")); !s.ForScreen {
			f.Rows = append(f.Rows, line)
		} else if len(f.Rows) < screenRows {
			f.Rows = append(f.Rows, withShortValues(line))
		}
	}
	if s.checker == nil {
		f.want.lines = nil
	}
	if !s.ForScreen {
		f.Body = asJSON(body)
		return
	}
	f.Screen = &EventSummary{
		Start: bytes.Clone(body[:min(len(body), screenBodyBytes)]), Size: len(body), Rows: f.want.rows, Types: map[string]string{},
	}
	for _, c := range slices.Concat(wire.Columns(s.route), s.services.PreviewedColumns(s.route)) {
		f.Screen.Types[c.Name.Bare()] = c.Type
	}
}

// asJSON gives a body as a VARIANT column would get it.
func asJSON(body []byte) json.RawMessage {
	if !utf8.Valid(body) {
		return json.RawMessage(`{"$base64":"` + base64.StdEncoding.EncodeToString(body) + `"}`)
	}
	if value := jsontext.Value(bytes.Clone(body)); value.Compact() == nil {
		return json.RawMessage(value)
	}
	text, _ := jsontext.AppendQuote(nil, body) // It is UTF-8.
	return text
}

// withShortValues replaces each long value of a row by a string that has its start.
func withShortValues(row []byte) (short json.RawMessage) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(row), jsontext.AllowDuplicateNames(true))
	_, err := decoder.ReadToken()
	for separator := byte('{'); err == nil && decoder.PeekKind() == '"'; separator = ',' {
		var key, value jsontext.Value
		key, _ = decoder.ReadValue() // A failure comes again.
		short = append(append(append(short, separator), key...), ':')
		if value, err = decoder.ReadValue(); len(value) > screenValueBytes {
			text := []byte(value)
			if value.Kind() == '"' {
				text, _ = jsontext.AppendUnquote(nil, value) // The decoder has checked it.
			}
			value, _ = jsontext.AppendQuote(nil, string(bytes.ToValidUTF8(text[:min(len(text), screenValueBytes)], nil))+"…")
		}
		short = append(short, value...)
	}
	if err != nil || short == nil {
		return json.RawMessage("{}")
	}
	return append(short, '}')
}
