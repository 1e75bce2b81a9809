package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/itchyny/gojq"

	"evsnow/internal/jqsyntax"
)

// refusedFunctions would give other rows in a replay, or reach outside the event.
var refusedFunctions = strings.Fields(`now localtime strflocaltime input inputs input_filename input_line_number env $ENV
	halt halt_error debug stderr modulemeta`)

// checkExpression refuses what the engine could not run, and says where in the text that is.
func checkExpression(text string) error {
	query, err := gojq.Parse(text)
	if syntax, ok := errors.AsType[*gojq.ParseError](err); ok {
		offset := min(max(syntax.Offset-len(syntax.Token), 0), len(text))
		return adviseOnSyntax(errAt(text, offset, err.Error()), text[:offset], syntax.Token)
	}
	switch {
	case err != nil:
		return err
	case query.Imports != nil || query.Meta != nil:
		return errAt(text, 0, "an expression cannot use modules")
	case query.Term == nil && query.Left == nil:
		return errors.New("there is no expression; write one, as in .order.id")
	}
	failure := compileExpression(query)
	for _, f := range callsIn(query) {
		if slices.Contains(refusedFunctions, f.Name) {
			return errAtName(text, f.Name, f.Name+" is not allowed, since a replay must give the same rows from the event alone")
		}
		// gojq gives no place for a name that it does not know, so this looks for the call that fails in the same way by itself.
		if failure != nil && fmt.Sprint(compileExpression(callOf(f))) == failure.Error() {
			return adviseOnName(errAtName(text, f.Name, failure.Error()), text, f)
		}
	}
	return cmp.Or(failure, checkTypeComparisons(query))
}

func compileExpression(query *gojq.Query) error {
	stub := func(any, []any) any { return nil }
	_, err := gojq.Compile(query, gojq.WithVariables([]string{"$root", "$event"}), gojq.WithFunction("sha256", 0, 0, stub))
	return err
}

// callOf returns a query that only calls a function, with null for each argument.
func callOf(f *gojq.Func) *gojq.Query {
	args := slices.Repeat([]*gojq.Query{{Term: &gojq.Term{Type: gojq.TermTypeNull}}}, len(f.Args))
	return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeFunc, Func: &gojq.Func{Name: f.Name, Args: args}}}
}

// callsIn returns the uses of functions and variables in a query.
func callsIn(query *gojq.Query) (calls []*gojq.Func) {
	jqsyntax.Each(query, func(f *gojq.Func) { calls = append(calls, f) })
	return calls
}

// errAtName points at the first use of a name that is not a key.
func errAtName(text, name, message string) error {
	offset := 0
	if found := regexp.MustCompile(`(?:^|[^\w.$"])(` + regexp.QuoteMeta(name) + `)\b`).FindStringSubmatchIndex(text); found != nil {
		offset = found[2]
	}
	return errAt(text, offset, message)
}

// errAtField points at a use of one field of $event, however its key is written.
func errAtField(text, name, message string) error {
	offset := 0
	if found := regexp.MustCompile(`\$event[.\["\s]+` + regexp.QuoteMeta(name) + `(\W|$)`).FindStringIndex(text); found != nil {
		offset = found[0]
	}
	return errAt(text, offset, message)
}

// errAt names a place in an expression, and marks it in the text around it.
func errAt(text string, offset int, message string) error {
	const shown = 30
	offset = min(max(offset, 0), len(text))
	before, after := []rune(text[:offset]), []rune(text[offset:])
	around := string(before[max(len(before)-shown, 0):]) + "<HERE>" + string(after[:min(len(after), shown)])
	return fmt.Errorf("%s, at character %d: %s", message, len(before)+1, strings.Join(strings.Fields(around), " "))
}
