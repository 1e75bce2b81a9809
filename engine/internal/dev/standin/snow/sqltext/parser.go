// Package sqltext reads as much of Snowflake's SQL as the stand-in runs: names,
// keywords and expressions. Whatever it does not understand is an [Error].
package sqltext

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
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

var (
	token = regexp.MustCompile(`(?s)^("(?:[^"]|"")+"|'(?:[^'\\]|\\.|'')*'|[A-Za-z_$][\w$]*|\d+(?:\.\d+)?|` +
		`::|=>|>=|<=|<>|!=|\|\||[][(),.:;?*=<>+/%-])`)
	blank = regexp.MustCompile(`(?s)^(?:\s+|(?:--|//)[^\n]*|/\*.*?\*/)*`)
)

// A Parser consumes a statement's tokens, and its bound values, from left to right.
type Parser struct {
	tokens []string
	binds  []any
	// columns are those that have been named outside any aggregate.
	columns []string
	// Aggregates and Windows are those that have been read. The SELECT that they belong to takes them away.
	Aggregates []*Aggregate
	Windows    []*Window
	// Context has the values of the functions that ask about the session, such as CURRENT_ROLE.
	Context map[string]any
}

// Parse splits a statement into tokens.
func Parse(text string, binds []any) *Parser {
	p := &Parser{binds: binds}
	for {
		if text = text[len(blank.FindString(text)):]; text == "" {
			break
		}
		next := token.FindString(text)
		if next == "" {
			Fail("001003", "42000", "SQL compilation error: syntax error, unexpected %.20q.", text)
		}
		p.tokens, text = append(p.tokens, next), text[len(next):]
	}
	if last := len(p.tokens) - 1; last >= 0 && p.tokens[last] == ";" {
		p.tokens = p.tokens[:last]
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

// Sees is Take without consuming anything.
func (p *Parser) Sees(words string) bool {
	tokens := p.tokens
	defer func() { p.tokens = tokens }()
	return p.Take(words)
}

// AtEnd reports whether every token has been consumed.
func (p *Parser) AtEnd() bool { return len(p.tokens) == 0 }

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
	// notAlias has the other words that may follow an item or a table.
	notAlias = regexp.MustCompile(`^(CROSS|EXCEPT|FULL|INNER|JOIN|LEFT|LIMIT|RIGHT|UNION|USING)$`)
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

// WordsBefore returns the keywords up to the first of some others, in upper case.
func (p *Parser) WordsBefore(ends ...string) string {
	words := []string{p.next()}
	for !slices.ContainsFunc(ends, p.Sees) {
		words = append(words, p.next())
	}
	return strings.ToUpper(strings.Join(words, " "))
}

// Alias returns the name that an item or a table is given, with or without AS; or else "".
func (p *Parser) Alias() string {
	next := strings.ToUpper(p.peek())
	isName := strings.HasPrefix(next, `"`) || (unquotedName.MatchString(next) && !reserved.MatchString(next) && !notAlias.MatchString(next))
	if p.Take("AS") || isName {
		return p.Name()
	}
	return ""
}

// Names returns the parts of a name, however far it is qualified.
func (p *Parser) Names() []string {
	names := []string{p.Name()}
	for p.Take(".") {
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

// NameOrText returns a name that may also be written as a string literal.
func (p *Parser) NameOrText() string {
	if strings.HasPrefix(p.peek(), "'") {
		return p.Text()
	}
	return p.Name()
}

// Count returns a whole number that is not negative.
func (p *Parser) Count() int {
	n, err := strconv.Atoi(p.peek())
	if err != nil {
		p.Unexpected()
	}
	p.next()
	return n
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
