// Package jq runs jq expressions on JSON text.
//
// A plain path, such as .order.items[0].sku, never reaches gojq: a [Document] finds all of them in the walk that checks the text.
// Any other expression runs in gojq, within limits, on a tree of only the paths that it names.
package jq

import (
	"errors"
	"slices"

	"github.com/itchyny/gojq"
)

// A Scope is what the expressions of one partition read. It is not safe for concurrent use.
type Scope struct {
	// Root is $root, and Item is the input of most expressions. They may be the same.
	Root, Item *Document
	// Event is $event. Its user opens it with the fields that the expressions read.
	Event *Document
	// OnLarge is called when an expression begins to need much memory. It may wait, and may be nil.
	OnLarge func()

	readsEvent, wholeEvent bool
	budget                 budget
}

// StartEvent renews the limits, for an event that has so many bytes of JSON.
func (s *Scope) StartEvent(bytes int) { s.budget.reset(bytes, s.OnLarge) }

// CheckTime returns an error once the event has taken too long. An event of many items calls it for each:
// their expressions may be too short to look at the clock themselves, and yet be slow.
func (s *Scope) CheckTime() error {
	s.budget.time += timePerItem
	s.budget.lookAtClock()
	return s.budget.err
}

// ReadsEvent reports whether any expression uses $event.
func (s *Scope) ReadsEvent() bool { return s.readsEvent }

// ReadsWholeEvent reports whether any expression may read fields of $event that it does not name.
func (s *Scope) ReadsWholeEvent() bool { return s.wholeEvent }

// NamesField reports whether any expression names a field of $event.
func (s *Scope) NamesField(name string) bool { return s.Event.top.keys[name] != nil }

// An Expr is a compiled expression.
type Expr struct {
	scope *Scope
	// plain is nil unless the expression is a plain path, or one with [] after it, which iterates says.
	plain    *path
	iterates bool

	code               *gojq.Code
	input, root, event *selection
	output             []byte
}

// Compile returns an expression whose input is one of the scope's documents. The settings have refused what is not allowed in one.
func (s *Scope) Compile(text string, input *Document) (*Expr, error) {
	q, err := gojq.Parse(text)
	if err != nil {
		return nil, err
	}
	var reads inputPaths
	reads.query(q)
	e := &Expr{
		scope: s, input: selectFrom(input, reads),
		root: selectFrom(s.Root, variablePaths(q, "$root")), event: selectFrom(s.Event, variablePaths(q, "$event")),
	}
	s.readsEvent = s.readsEvent || e.event != nil
	s.wholeEvent = s.wholeEvent || (e.event != nil && e.event.whole)
	e.findPlainPath(q, input)
	variables := gojq.WithVariables([]string{"$root", "$event"})
	options := slices.Concat(s.budget.checks(), s.budget.stepChecks(), functions, []gojq.CompilerOption{variables})
	e.code, err = gojq.Compile(withDefinitions(replacements, guard(q)), options...)
	return e, err
}

func (e *Expr) findPlainPath(q *gojq.Query, input *Document) {
	if q.Term == nil || q.FuncDefs != nil {
		return
	}
	switch {
	case isVariable(q.Term, "$root"):
		input = e.scope.Root
	case isVariable(q.Term, "$event"):
		input = e.scope.Event
	case !isInput(q.Term):
		return
	}
	steps, rest := splitPath(q.Term)
	e.iterates = len(rest) == 1 && rest[0].Iter
	if len(rest) == 0 || e.iterates {
		e.plain = input.at(steps)
	}
}

// A RunError is an error of gojq's, or one that the expression has raised. Err may quote the event, so the message leaves it out.
type RunError struct{ Err error }

func (*RunError) Error() string { return "the expression failed" }

// each gives the text of each output, which is valid until the next.
func (e *Expr) each(yield func(value []byte) error) (err error) {
	var trees [3]any
	for i, selected := range [...]*selection{e.input, e.root, e.event} {
		if trees[i], err = selected.tree(); err != nil {
			return err
		}
	}
	limits := &e.scope.budget
	limits.runSteps = 0
	outputs := e.code.RunWithContext(limits, trees[0], trees[1], trees[2])
	for {
		output, ok := outputs.Next()
		if limits.err != nil || !ok {
			return limits.err
		}
		if err, failed := output.(error); failed {
			return &RunError{err}
		}
		if e.output, err = appendTree(e.output[:0], output, 0); err != nil {
			return err
		}
		// The caller may run other expressions on the output.
		steps := limits.runSteps
		if err := yield(e.output); err != nil {
			return err
		}
		limits.runSteps = steps
	}
}

var errSeveral = errors.New("the expression has several outputs; collect them with [ ], or pick one with first or any")

// One returns the text of the only output, or null if there is none. It is valid until the next call.
func (e *Expr) One() (value []byte, err error) {
	if e.plain != nil && !e.iterates {
		if value, ok := e.plain.value(); ok {
			return value, nil
		}
	}
	err = e.each(func(output []byte) error {
		if value != nil {
			return errSeveral
		}
		value = output
		return nil
	})
	if value == nil {
		value = null
	}
	return value, err
}

// Split moves the scope's Item to each output in turn, and calls yield.
func (e *Expr) Split(yield func() error) error {
	item := e.scope.Item
	next := func() error {
		if err := item.Next(); err != nil {
			return err
		}
		return yield()
	}
	list := e.plainList()
	if list == nil {
		return e.each(func(output []byte) error {
			item.Open(output)
			return next()
		})
	}
	item.Open(list)
	_, err := item.decoder.ReadToken()
	for err == nil && item.decoder.PeekKind() != ']' {
		err = next()
	}
	return err
}

// plainList returns the array over which the expression iterates, if it is that simple.
func (e *Expr) plainList() []byte {
	if !e.iterates {
		return nil
	}
	if list, ok := e.plain.value(); ok && list[0] == '[' {
		return list
	}
	return nil
}

// Trim frees the memory that a large output has needed.
func (e *Expr) Trim() {
	const kept = 64 << 10
	if cap(e.output) > kept {
		e.output = nil
	}
}
