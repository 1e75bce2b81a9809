package jq

import (
	"slices"

	"github.com/itchyny/gojq"

	"evsnow/engine/internal/event/schema"
)

// A Tracer finds the types of an expression's outputs from that of its input, without running it.
type Tracer struct{ query *gojq.Query }

// NewTracer takes an expression whose input is $root too.
func NewTracer(text string) (Tracer, error) {
	q, err := gojq.Parse(text)
	return Tracer{q}, err
}

// Outputs returns the types that an output may have.
// It returns none if the expression does more than choose, change or delete parts of its input.
func (t Tracer) Outputs(root *schema.Type) []*schema.Type {
	w := typeWalk{root: root}
	if types := w.query(t.query, []*schema.Type{root}); !w.lost {
		return types
	}
	return nil
}

type typeWalk struct {
	root *schema.Type
	// lost says that some output may be a value that the expression has made.
	lost bool
}

func (w *typeWalk) query(q *gojq.Query, in []*schema.Type) []*schema.Type {
	switch {
	case q.FuncDefs != nil || q.Patterns != nil:
	case q.Term != nil:
		return w.term(q.Term, in)
	case q.Op == gojq.OpPipe:
		return w.query(q.Right, w.query(q.Left, in))
	case q.Op == gojq.OpComma || q.Op == gojq.OpAlt:
		return union(w.query(q.Left, in), w.query(q.Right, in)...)
	case assigns(q.Op):
		return w.forget(q.Left, in)
	}
	w.lost = true
	return nil
}

// forget returns the types without what they declare at the paths that an assignment changes.
func (w *typeWalk) forget(paths *gojq.Query, in []*schema.Type) (out []*schema.Type) {
	switch t := paths.Term; {
	case paths.Op == gojq.OpComma:
		return w.forget(paths.Right, w.forget(paths.Left, in))
	case t != nil && t.Type == gojq.TermTypeQuery && t.SuffixList == nil:
		return w.forget(t.Query, in)
	case t != nil && isInput(t):
		steps, _ := splitPath(t)
		for _, each := range in {
			out = append(out, undeclared(each, steps))
		}
		return out
	}
	w.lost = true
	return nil
}

// undeclared returns a copy of a type that says nothing of the value at a path.
func undeclared(t *schema.Type, path []step) *schema.Type {
	if len(path) == 0 || path[0].index >= 0 || t.Fields == nil {
		return &schema.Type{}
	}
	copied := &schema.Type{Column: t.Column, Fields: slices.Clone(t.Fields)}
	for i, f := range copied.Fields {
		if f.Name == path[0].key {
			copied.Fields[i].Type = undeclared(f.Type, path[1:])
		}
	}
	return copied
}

func (w *typeWalk) term(t *gojq.Term, in []*schema.Type) []*schema.Type {
	suffixes := t.SuffixList
	switch {
	case t.Type == gojq.TermTypeIdentity:
	case t.Type == gojq.TermTypeIndex:
		suffixes = append([]*gojq.Suffix{{Index: t.Index}}, suffixes...)
	case t.Type == gojq.TermTypeQuery:
		in = w.query(t.Query, in)
	case t.Type == gojq.TermTypeNull || isVariable(t, "empty"):
		in = nil
	case isVariable(t, "$root"):
		in = []*schema.Type{w.root}
	case t.Func != nil && slices.Contains([]string{"select", "values", "objects", "arrays", "del"}, t.Func.Name):
	default:
		w.lost = true
	}
	for _, suffix := range suffixes {
		in = w.suffix(suffix, in)
	}
	return in
}

func (w *typeWalk) suffix(suffix *gojq.Suffix, in []*schema.Type) (out []*schema.Type) {
	if suffix.Index == nil && !suffix.Iter {
		// It is a question mark.
		return in
	}
	s, isPlain := stepOf(suffix.Index)
	w.lost = w.lost || (!isPlain && !suffix.Iter)
	for _, t := range in {
		out = union(out, t.Elements)
		for _, f := range t.Fields {
			if suffix.Iter || (s.index < 0 && f.Name == s.key) {
				out = union(out, f.Type)
			}
		}
	}
	return out
}

// union keeps each type once, so that a long expression cannot multiply them.
func union(types []*schema.Type, more ...*schema.Type) []*schema.Type {
	types = slices.Clip(types)
	for _, t := range more {
		if t != nil && !slices.Contains(types, t) {
			types = append(types, t)
		}
	}
	return types
}
