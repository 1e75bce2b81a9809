// Package sqltext reads as much of Snowflake's SQL as the stand-in runs: names,
// keywords and expressions. Whatever it does not understand is an [Error].
package sqltext

import (
	"fmt"
	"regexp"
	"strings"
)

// An Error is a statement's failure, with Snowflake's code and SQL state. It travels as a panic, up to [Catch].
type Error struct{ Code, State, Message string }

// Fail abandons the statement.
func Fail(code, state, format string, args ...any) {
	panic(&Error{code, state, fmt.Sprintf(format, args...)})
}

// Catch runs a statement, and returns its failure.
func Catch(run func()) (failure *Error) {
	defer func() {
		if r := recover(); r != nil {
			var ok bool
			failure, ok = r.(*Error)
			if !ok {
				panic(r)
			}
		}
	}()
	run()
	return nil
}

var token = regexp.MustCompile(`(?s)^\s*("(?:[^"]|"")+"|'(?:[^'\\]|\\.|'')*'|[A-Za-z_$][\w$]*|\d+(?:\.\d+)?|::|=>|>=|<=|<>|!=|\|\||[(),.:?*=<>+/-])`)

// A Parser consumes a statement's tokens, and its bound values, from left to right.
type Parser struct {
	tokens []string
	binds  []any
	// columns are those that have been named outside any aggregate.
	columns []string
	// Aggregates and Windows are those that have been read. The SELECT that they belong to takes them away.
	Aggregates []*Aggregate
	Windows    []*Window
}

// Parse splits a statement into tokens.
func Parse(text string, binds []any) *Parser {
	p := &Parser{binds: binds}
	for text = strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(text), ";")); text != ""; {
		match := token.FindStringSubmatch(text)
		if match == nil {
			Fail("001003", "42000", "SQL compilation error: syntax error, unexpected %.20q.", text)
		}
		p.tokens, text = append(p.tokens, match[1]), text[len(match[0]):]
	}
	return p
}

func (p *Parser) peek() string {
	if len(p.tokens) == 0 {
		return ""
	}
	return p.tokens[0]
}

func (p *Parser) next() string {
	if len(p.tokens) == 0 {
		p.Unexpected()
	}
	next := p.tokens[0]
	p.tokens = p.tokens[1:]
	return next
}

// Unexpected fails at the next token.
func (p *Parser) Unexpected() {
	Fail("001003", "42000", "SQL compilation error: syntax error, unexpected '%s'.", p.peek())
}

// Take consumes keywords and signs, which are separated by spaces, if all of them come next.
func (p *Parser) Take(words string) bool {
	want := strings.Fields(words)
	for i, word := range want {
		if i >= len(p.tokens) || !strings.EqualFold(p.tokens[i], word) {
			return false
		}
	}
	p.tokens = p.tokens[len(want):]
	return true
}

// Need is Take for words that must come.
func (p *Parser) Need(words string) {
	if !p.Take(words) {
		p.Unexpected()
	}
}

// End fails unless all of the statement, and every bound value, has been used.
func (p *Parser) End() {
	if len(p.tokens) > 0 || len(p.binds) > 0 {
		p.Unexpected()
	}
}

var (
	unquotedName = regexp.MustCompile(`^[A-Za-z_$]`)
	reserved     = regexp.MustCompile(`^(AND|AS|BETWEEN|BY|DISTINCT|FROM|GROUP|HAVING|IN|INSERT|INTO|IS|LIKE|NOT|NULL|ON|OR|` +
		`ORDER|QUALIFY|SELECT|SET|TABLE|THEN|UPDATE|VALUES|WHEN|WHERE)$`)
)

// Name returns an identifier as Snowflake would store it.
func (p *Parser) Name() string {
	switch name := strings.ToUpper(p.peek()); {
	case strings.HasPrefix(name, `"`):
		name = p.next()
		return strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
	case !unquotedName.MatchString(name) || reserved.MatchString(name):
		p.Unexpected()
	}
	return strings.ToUpper(p.next())
}

// LoneName returns, without taking it, the name that is all of the next item of a SELECT; or else "".
func (p *Parser) LoneName() string {
	if len(p.tokens) < 2 || (p.tokens[1] != "," && !strings.EqualFold(p.tokens[1], "FROM")) ||
		!unquotedName.MatchString(strings.Trim(p.tokens[0], `"`)) {
		return ""
	}
	return strings.ToUpper(strings.Trim(p.tokens[0], `"`))
}

// Names returns the n parts of a qualified name. The stand-in has no current database, so all must be there.
func (p *Parser) Names(n int) []string {
	names := []string{p.Name()}
	for len(names) < n {
		p.Need(".")
		names = append(names, p.Name())
	}
	return names
}

var unescape = strings.NewReplacer(`''`, `'`, `\\`, `\`, `\'`, `'`)

// Text returns a string literal.
func (p *Parser) Text() string {
	if !strings.HasPrefix(p.peek(), "'") {
		p.Unexpected()
	}
	text := p.next()
	return unescape.Replace(text[1 : len(text)-1])
}

// Type returns a type with its arguments, such as NUMBER(38,0).
func (p *Parser) Type() string {
	name := p.Name()
	if p.Take("(") {
		name += "(" + strings.Join(List(p, p.next), ",") + ")"
		p.Need(")")
	}
	return name
}

// List reads items that are separated by commas.
func List[T any](p *Parser, item func() T) []T {
	items := []T{item()}
	for p.Take(",") {
		items = append(items, item())
	}
	return items
}

// Bracketed is List between parentheses.
func Bracketed[T any](p *Parser, item func() T) []T {
	p.Need("(")
	items := List(p, item)
	p.Need(")")
	return items
}
