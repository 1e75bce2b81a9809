// Package avro converts between Avro and JSON.
//
// A schema is parsed once into a plan, a graph of nodes. JSON is then written straight from the bytes.
package avro

import (
	"evsnow/engine/internal/event/schema"
)

// Parse returns a schema, which has one codec.
func Parse(d schema.Definition) (schema.Schema, error) {
	c, err := newCodec(d)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// ForConfluent returns the codec that Confluent's serializers agree with.
// That differs only if the whole schema is "bytes": they write no length.
func ForConfluent(c schema.Codec) schema.Codec {
	if own, ok := c.(*codec); ok && own.withoutLength != nil {
		return own.withoutLength
	}
	return c
}

// A codec is also its own schema.
type codec struct {
	root *node
	// withoutLength is nil unless the whole schema is "bytes".
	withoutLength *codec
}

func newCodec(d schema.Definition) (*codec, error) {
	all, main, err := parse(d)
	if err != nil {
		return nil, err
	}
	root, err := compile(all, main)
	if err != nil {
		return nil, err
	}
	c := &codec{root: root}
	if root.kind == bytesKind {
		raw := *root
		raw.kind = rawKind
		c.withoutLength = &codec{root: &raw}
	}
	return c, nil
}

func (c *codec) Format() string                    { return schema.Avro }
func (c *codec) Codec([]int) (schema.Codec, error) { return c, nil }
func (c *codec) Name() string                      { return c.root.name }
func (c *codec) Type() *schema.Type                { return c.root.declared }

func (c *codec) AppendJSON(dst, data []byte, limits schema.Limits) ([]byte, error) {
	d := decoder{input: input{data: data}, limits: limits, start: len(dst)}
	out, err := d.value(dst, c.root, limits.Only, 0)
	if err == nil {
		err = d.finish(out)
	}
	if err != nil {
		return dst, err
	}
	return out, nil
}

func (c *codec) AppendBinary(dst, json []byte) ([]byte, error) { return encode(dst, json, c.root) }
