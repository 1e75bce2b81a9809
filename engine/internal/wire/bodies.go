package wire

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"evsnow/config"
	"evsnow/engine/internal/event"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/transform"
)

// A BodyReader decodes the bodies of one partition for a person, and tests them. It is not safe for concurrent use.
type BodyReader struct {
	// asText is for a body that cannot be decoded. An expression then sees it as a string.
	decoded, asText flow.Transform
	rows            []byte
}

// BodyReader returns a reader that passes the bodies for which any output of a jq expression is true, or with none all of them.
// It reads JSON even if the mapping does not, and takes no notice of its split and its where.
func (s *Services) BodyReader(ctx context.Context, r config.Route, partition, where string) (*BodyReader, error) {
	o, err := s.transformOptions(r, partition)
	if err != nil {
		return nil, err
	}
	o = transform.Options{Columns: []config.Column{itemColumn}, Fields: o.Fields, Shaping: o.Shaping}
	o.Split, o.Where = "", ""
	if where != "" {
		// The line break ends any comment.
		o.Where = "any((" + where + "\n); .)"
	}
	b := &BodyReader{}
	o.Body.Format = cmp.Or(o.Body.Format, "json")
	if b.decoded, err = blocking(ctx, r, o); err != nil {
		return nil, err
	}
	o.Body.Format = ""
	b.asText, err = blocking(ctx, r, o)
	return b, err
}

// Read reports whether an event passes. If it does, it returns the body's JSON values, one on each line, or nil if the body is not
// of the mapping's format.
func (b *BodyReader) Read(e *event.Event) (values []byte, passes bool, err error) {
	var count int
	b.rows, count, err = b.decoded.AppendRows(b.rows[:0], e)
	if failure, ok := errors.AsType[*flow.ShapeError](err); ok && failure.Step == "decode" {
		b.rows, count, err = b.asText.AppendRows(b.rows[:0], e)
		return nil, count > 0, err
	}
	for row := range bytes.Lines(b.rows) {
		item, ok := itemIn(row)
		if !ok {
			item = []byte("null")
		}
		values = append(append(values, item...), '\n')
	}
	return values, count > 0, err
}
