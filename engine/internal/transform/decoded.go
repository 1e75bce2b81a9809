package transform

import (
	"errors"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"evsnow/config"
	"evsnow/engine/internal/event"
)

// decodeBody gives a tombstone as null, and a raw body as a string.
func (s *shaper) decodeBody() (err error) {
	switch body := s.event.Body; {
	case body.Type == event.NullType:
		s.body.Text = null
	case s.Body.Format != "":
		s.body, err = s.bodies.Decode(s.event, body.Bytes)
	default:
		s.body.Text = appendAsString(nil, body.Bytes)
	}
	if len(s.body.Text) > largeBytes {
		s.lockLarge()
	}
	return err
}

// readsKey is called once all the expressions are compiled. The field metadata has the key too.
func (s *shaper) readsKey(columns []config.Column) bool {
	hasKey := func(field string) bool { return field == "key" || field == "metadata" }
	return slices.ContainsFunc(columns, func(c config.Column) bool { return hasKey(c.Field) }) ||
		slices.ContainsFunc(s.variable.fields, func(f namedField) bool { return hasKey(f.name) })
}

var errKeyNotJSON = errors.New("it is not one JSON value; check key_format")

// decodeKey puts the key's value in place of its bytes.
func (s *shaper) decodeKey() error {
	key := &s.event.Key
	if key.Type == event.NullType {
		return nil
	}
	decoded, err := s.keys.Decode(s.event, key.Bytes)
	if err != nil {
		return err
	}
	if !jsontext.Value(decoded.Text).IsValid(jsontext.AllowDuplicateNames(true)) {
		return errKeyNotJSON
	}
	text, err := appendCompact(nil, decoded.Text)
	switch {
	case err != nil:
		return errKeyNotJSON
	case text[0] == 'n':
		*key = event.Value{}
	case text[0] == '"':
		// A text column should not get the quotes.
		text, err = jsontext.AppendUnquote(nil, text)
		*key = event.Text(string(text))
	default:
		*key = event.JSON(text)
	}
	return err
}

// withOwnFields adds the fields that every source has. s is nil for a mapping that does not shape its events.
func withOwnFields(ofSource event.Fields, s *shaper) event.Fields {
	none := func(*event.Event) event.Value { return event.Value{} }
	fields := event.Fields{
		"raw_body":  func(e *event.Event) event.Value { return e.Body },
		"item":      func(*event.Event) event.Value { return event.Int(0) },
		"schema_id": none, "schema_name": none,
	}
	if s != nil {
		fields["item"], fields["schema_id"], fields["schema_name"] = s.itemIndex, s.schemaID, s.schemaName
	}
	maps.Copy(fields, ofSource)
	return fields
}

func (s *shaper) itemIndex(*event.Event) event.Value { return event.Int(int64(s.index)) }

func (s *shaper) schemaID(*event.Event) event.Value {
	switch {
	case !s.body.HasID:
		return event.Value{}
	case s.body.ID.Text != "":
		return event.Text(s.body.ID.Text)
	}
	return event.Int(int64(s.body.ID.Number))
}

func (s *shaper) schemaName(*event.Event) event.Value {
	if s.body.Codec == nil || s.body.Codec.Name() == "" {
		return event.Value{}
	}
	return event.Text(s.body.Codec.Name())
}
