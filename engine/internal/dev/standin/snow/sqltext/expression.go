package sqltext

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

// A Row gives the value of a column, whose table may not be named.
type Row func(table, column string) any

// An Expression evaluates every operand the first time, even one that cannot matter, so that a row of NULLs tries every name in it.
type Expression func(Row) any

func constant(value any) Expression { return func(Row) any { return value } }

// A Term is an expression with what a SELECT must know of it.
type Term struct {
	Value Expression
	// Text is its tokens, as the name of a result's column has them.
	Text string
	// Columns are those that it names outside any aggregate. IsColumn says that it is only that one name.
	Columns  []string
	IsColumn bool
}

var spaceAtSign = regexp.MustCompile(` ?(::|[(.:\[]) ?| ([]),])`)

// Term parses an expression.
func (p *Parser) Term() Term {
	tokens, columns := p.tokens, len(p.columns)
	t := Term{Value: p.Expression()}
	tokens, t.Columns = tokens[:len(tokens)-len(p.tokens)], slices.Clone(p.columns[columns:])
	t.Text = spaceAtSign.ReplaceAllString(strings.ToUpper(strings.Join(tokens, " ")), "$1$2")
	t.IsColumn = len(t.Columns) == 1 && (len(tokens) == 1 || (len(tokens) == 3 && tokens[1] == "."))
	return t
}

// Expression parses an expression.
func (p *Parser) Expression() Expression {
	return p.chain("OR", true, func() Expression { return p.chain("AND", false, p.negation) })
}

func (p *Parser) chain(operator string, decisive bool, operand func() Expression) Expression {
	operands := []Expression{operand()}
	for p.Take(operator) {
		operands = append(operands, operand())
	}
	if len(operands) == 1 {
		return operands[0]
	}
	return logic(decisive, operands...)
}

// logic is three-valued: any operand that is decisive wins, and otherwise any NULL.
func logic(decisive bool, operands ...Expression) Expression {
	tried := false
	return func(row Row) any {
		if !tried {
			tried = true
			evaluate(operands, row)
		}
		var result any = !decisive
		for _, operand := range operands {
			switch operand(row) {
			case decisive:
				return decisive
			case nil:
				result = nil
			}
		}
		return result
	}
}

func not(e Expression) Expression { return strict(func(v []any) any { return v[0] != true }, e) }

func (p *Parser) negation() Expression {
	if p.Take("NOT") {
		return not(p.negation())
	}
	return p.comparison()
}

func evaluate(expressions []Expression, row Row) []any {
	values := make([]any, len(expressions))
	for i, e := range expressions {
		values[i] = e(row)
	}
	return values
}

// strict makes an expression that is NULL if any operand is.
func strict(f func(values []any) any, operands ...Expression) Expression {
	values := make([]any, len(operands))
	return func(row Row) any {
		for i, operand := range operands {
			values[i] = operand(row)
		}
		if slices.Contains(values, nil) {
			return nil
		}
		return f(values)
	}
}

var comparisons = map[string][]int{"=": {0}, "<>": {-1, 1}, "!=": {-1, 1}, "<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}}

func compare(left Expression, sign string, right Expression) Expression {
	accepted := comparisons[sign]
	return strict(func(v []any) any { return slices.Contains(accepted, Compare(v[0], v[1])) }, left, right)
}

func (p *Parser) comparison() Expression {
	left := p.sum()
	isNull := func(row Row) any { return left(row) == nil }
	switch {
	case comparisons[p.peek()] != nil:
		return compare(left, p.next(), p.sum())
	case p.Take("IS NULL"):
		return isNull
	case p.Take("IS NOT NULL"):
		return not(isNull)
	}
	negated := p.Take("NOT")
	var e Expression
	switch {
	case p.Take("IN"):
		e = logic(true, Bracketed(p, func() Expression { return compare(left, "=", p.Expression()) })...)
	case p.Take("BETWEEN"):
		least := compare(left, ">=", p.sum())
		p.Need("AND")
		e = logic(false, least, compare(left, "<=", p.sum()))
	case p.Sees("LIKE"), p.Sees("ILIKE"):
		ignoreCase := strings.EqualFold(p.next(), "ILIKE")
		matches := Like(p.Text(), ignoreCase)
		e = strict(func(v []any) any { return matches(Text(v[0])) }, left)
	case negated:
		p.Unexpected()
	default:
		return left
	}
	if negated {
		return not(e)
	}
	return e
}

// Like returns the test for a pattern.
func Like(pattern string, ignoreCase bool) func(string) bool {
	flags := "(?s)"
	if ignoreCase {
		flags = "(?is)"
	}
	return regexp.MustCompile(flags + `^` + strings.NewReplacer("_", ".", "%", ".*").Replace(regexp.QuoteMeta(pattern)) + `$`).MatchString
}

func (p *Parser) sum() Expression { return p.operations(p.product, "+", "-", "||") }

func (p *Parser) product() Expression { return p.operations(p.operand, "*", "/", "%") }

func (p *Parser) operations(operand func() Expression, signs ...string) Expression {
	e := operand()
	for slices.Contains(signs, p.peek()) {
		sign := p.next()
		e = strict(func(v []any) any { return calculate(v[0], sign, v[1]) }, e, operand())
	}
	return e
}

func (p *Parser) operand() Expression {
	e := p.primary()
	for inPath := false; ; {
		switch {
		case p.Take("::"):
			e, inPath = cast(e, p.Type()), false
		case p.Take(":") || (inPath && p.Take(".")):
			// Unlike a name, a key keeps its case.
			key := strings.Trim(p.next(), `"`)
			e, inPath = strict(func(v []any) any { return member(v[0], key) }, e), true
		case p.Take("["):
			e, inPath = strict(func(v []any) any { return member(v[0], v[1]) }, e, p.Expression()), true
			p.Need("]")
		default:
			return e
		}
	}
}

// choice parses what follows CASE.
func (p *Parser) choice() Expression {
	var subject Expression
	if !p.Sees("WHEN") {
		subject = p.Expression()
	}
	var operands []Expression
	for p.Take("WHEN") {
		condition := p.Expression()
		if subject != nil {
			condition = compare(subject, "=", condition)
		}
		p.Need("THEN")
		operands = append(operands, condition, p.Expression())
	}
	otherwise := constant(nil)
	if p.Take("ELSE") {
		otherwise = p.Expression()
	}
	p.Need("END")
	return firstThatHolds(append(operands, constant(true), otherwise)...)
}

// firstThatHolds takes pairs of a condition and its result.
func firstThatHolds(operands ...Expression) Expression {
	return func(row Row) any {
		for pair := range slices.Chunk(operands, 2) {
			if pair[0](row) == true {
				return pair[1](row)
			}
		}
		return nil
	}
}

func cast(e Expression, to string) Expression { return func(row Row) any { return Cast(e(row), to) } }

func (p *Parser) primary() Expression {
	switch next := p.peek(); {
	case p.Take("("):
		e := p.Expression()
		p.Need(")")
		return e
	case p.Take("CAST ("):
		e := p.Expression()
		p.Need("AS")
		e = cast(e, p.Type())
		p.Need(")")
		return e
	case len(p.binds) > 0 && p.Take("?"):
		defer func() { p.binds = p.binds[1:] }()
		return constant(p.binds[0])
	case p.Take("-"):
		return strict(func(v []any) any { return calculate(Number("0"), "-", v[0]) }, p.operand())
	case p.Take("NULL"):
		return constant(nil)
	case p.Take("TRUE"), p.Take("FALSE"):
		return constant(strings.EqualFold(next, "TRUE"))
	case p.Take("CASE"):
		return p.choice()
	case p.Take("CURRENT_TIMESTAMP ( )"), p.Take("CURRENT_TIMESTAMP"), p.Take("SYSDATE ( )"):
		return func(Row) any { return time.Now() }
	case p.Take("CURRENT_DATE ( )"), p.Take("CURRENT_DATE"):
		return func(Row) any { return Cast(time.Now(), "DATE") }
	case strings.HasPrefix(next, "'"):
		return constant(p.Text())
	case next != "" && next[0] >= '0' && next[0] <= '9':
		return constant(Number(p.next()))
	}
	table, name := "", p.Name()
	fromContext, asksContext := p.Context[name]
	switch {
	case p.peek() != "(":
	case aggregates[name] != nil:
		return p.aggregate(name)
	case name == "ROW_NUMBER":
		return p.rowNumber()
	case asksContext:
		p.Need("( )")
		return constant(fromContext)
	case timeFunctions[name].call != nil:
		return p.timeFunction(name)
	default:
		return call(name, Bracketed(p, p.Expression))
	}
	if p.Take(".") {
		table, name = name, p.Name()
	}
	p.columns = append(p.columns, name)
	return func(row Row) any { return row(table, name) }
}
