// Package infer suggests a table's columns.
//
// A [Sample] of items gives a list of [Field], each with the type that fits all its values.
// If the items have a schema, that gives the types.
// [Columns] names the fields and writes their expressions, and [TOML] writes those as a setting.
package infer

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// maxDepth is the most keys in a field's path. An object at that depth stays whole.
	maxDepth = 3
	// An inner object with over maxInnerKeys stays whole too. Its keys are more likely data than names.
	maxInnerKeys = 50
	// maxFields bounds the fields of a sample. With maxPlaces, which bounds its memory, that keeps any number of keys cheap.
	maxFields, maxPlaces = 100, 10_000
)

// A Field is one place in the items, and the Snowflake type that takes its values.
type Field struct {
	// Path has the keys that lead to it. It is empty for the whole item.
	Path []string
	Type string
	// Optional says that some items are not objects, and so have no keys.
	Optional bool
	// Note is for the person who chooses the columns. It quotes no value.
	Note string
}

// A Sample holds what it has learnt of some items, and none of their values. The zero value is an empty one.
type Sample struct {
	top    place
	places int
}

// A place holds what has been seen at one path.
type place struct {
	// kinds has each kind that has been seen, but for null. Both Booleans are 't'.
	kinds    []jsontext.Kind
	numbers  numbers
	texts    texts
	declared declared
	// holdsObjects says that an array here has begun with an object.
	holdsObjects bool

	// keys are in the order in which they were first seen. hasMore says that others were left out.
	keys    []string
	inner   map[string]*place
	hasMore bool
}

// Add takes one item, as JSON.
func (s *Sample) Add(item []byte) error {
	return s.walk(jsontext.NewDecoder(bytes.NewBuffer(item), jsontext.AllowDuplicateNames(true)), &s.top, 0)
}

func (s *Sample) walk(d *jsontext.Decoder, p *place, depth int) error {
	kind := d.PeekKind()
	if kind == 'f' {
		kind = 't'
	}
	p.addKind(kind)
	// A map, or a message that is out of its own form's range, stays whole.
	if kind == '{' && depth < maxDepth && !p.declared.isMap && (!p.declared.holds() || p.declared.column == "VARIANT") {
		return s.walkObject(d, p, depth)
	}
	value, err := d.ReadValue()
	if err != nil {
		return err
	}
	p.declared.check(value)
	switch kind {
	case '0':
		p.numbers.add(string(value))
	case '"':
		p.texts.add(value)
	case '[':
		p.holdsObjects = p.holdsObjects || value[1:].Kind() == '{'
	}
	return nil
}

func (p *place) addKind(kind jsontext.Kind) {
	if kind != 'n' && !slices.Contains(p.kinds, kind) {
		p.kinds = append(p.kinds, kind)
	}
}

func (s *Sample) walkObject(d *jsontext.Decoder, p *place, depth int) error {
	_, err := d.ReadToken()
	for err == nil && d.PeekKind() != '}' {
		var key jsontext.Token
		if key, err = d.ReadToken(); err != nil {
			return err
		}
		if inner := s.placeAt(p, key.String(), depth); inner != nil {
			err = s.walk(d, inner, depth+1)
		} else {
			err = d.SkipValue()
		}
	}
	if err == nil {
		_, err = d.ReadToken()
	}
	return err
}

// placeAt returns nil past a limit. A key that was once left out is always left out, so a place has seen all its values.
func (s *Sample) placeAt(p *place, key string, depth int) *place {
	switch {
	case p.inner[key] != nil:
		return p.inner[key]
	case s.places == maxPlaces, depth > 0 && len(p.keys) == maxInnerKeys:
		p.hasMore = true
		return nil
	case p.inner == nil:
		p.inner = map[string]*place{}
	}
	s.places++
	p.keys, p.inner[key] = append(p.keys, key), &place{}
	return p.inner[key]
}

func (p *place) isOnly(kind jsontext.Kind) bool { return len(p.kinds) == 1 && p.kinds[0] == kind }

// Fields returns the places that should be columns. If those leave anything out, the last is the whole item.
func (s *Sample) Fields() (fields []Field) {
	top := &s.top
	if top.keys == nil {
		return []Field{{Type: "VARIANT"}}
	}
	// If there are too many, it is better to flatten less than to leave keys out.
	for depth := maxDepth; depth > 0 && (fields == nil || len(fields) > maxFields); depth-- {
		fields = top.appendInner(nil, nil, depth)
	}
	whole := Field{Type: "VARIANT"}
	if len(fields) > maxFields || top.hasMore {
		fields, whole.Note = fields[:min(len(fields), maxFields)], "there are more keys than columns, and this keeps them all"
	}
	if !top.isOnly('{') {
		whole.Note = "some items are not objects, and this keeps them"
		for i := range fields {
			fields[i].Optional = true
		}
	}
	if whole.Note != "" {
		fields = append(fields, whole)
	}
	return fields
}

func (p *place) appendInner(fields []Field, path []string, depth int) []Field {
	for _, key := range p.keys {
		inner, innerPath := p.inner[key], append(slices.Clip(path), key)
		if depth > 1 && inner.isOnly('{') && inner.keys != nil && !inner.hasMore {
			fields = inner.appendInner(fields, innerPath, depth-1)
			continue
		}
		columnType, note := inner.columnType()
		fields = append(fields, Field{Path: innerPath, Type: columnType, Note: note})
	}
	return fields
}

// Split returns the expression that would make an item of each record, if the items look like lists of records. Otherwise it is empty.
func (s *Sample) Split() string {
	if s.top.isOnly('[') {
		return ".[]"
	}
	for _, key := range s.top.keys {
		inner := s.top.inner[key]
		if inner.isOnly('[') && inner.holdsObjects && (len(s.top.keys) == 1 || strings.EqualFold(key, "records")) {
			return expressionOf([]string{key}) + "[]"
		}
	}
	return ""
}
