package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/itchyny/gojq"

	"evsnow/internal/jqsyntax"
)

// syntaxAdvice is for habits from other languages, by the token at which jq stops.
var syntaxAdvice = map[string]string{
	"'": "text takes double quotes", "“": "text takes straight double quotes",
	"&": "write and in place of &&", "|": "write or in place of ||", ">": "write != in place of <>",
	"$": "a path begins with a dot, with no $",
}

// adviseOnSyntax adds to an error what to write, if the mistake is a usual one. before is the text in front of the token.
func adviseOnSyntax(err error, before, token string) error {
	second := map[string]string{"|": "|", ">": "<"}
	if advice := syntaxAdvice[token]; advice != "" && strings.HasSuffix(before, second[token]) {
		return fmt.Errorf("%w; %s", err, advice)
	}
	return err
}

// adviseOnName is for a name that jq took for a function.
func adviseOnName(err error, text string, f *gojq.Func) error {
	name := regexp.QuoteMeta(f.Name)
	switch {
	case f.Args != nil || strings.HasPrefix(f.Name, "$"):
		return err
	case regexp.MustCompile(`\.[\w-]+-` + name + `\b`).MatchString(text):
		return fmt.Errorf(`%w; a key that has a - takes quotes, as in ."order-id"`, err)
	}
	return fmt.Errorf("%w; if it is a key, write .%s", err, f.Name)
}

var jqTypes = strings.Fields("null boolean number string array object")

// checkTypeComparisons finds type == "order", where .type was meant. That is valid jq, and the same for every event.
func checkTypeComparisons(query *gojq.Query) (err error) {
	jqsyntax.Each(query, func(q *gojq.Query) {
		if q.Op != gojq.OpEq && q.Op != gojq.OpNe {
			return
		}
		if text, ok := jqsyntax.Text(q.Right); ok && q.Left.String() == "type" && !slices.Contains(jqTypes, text) {
			err = fmt.Errorf("type is a function, which gives one of %s, and never %q; for the key, write .type",
				strings.Join(jqTypes, ", "), text)
		}
	})
	return err
}

// checkCondition finds .type = "order", where == was meant. That is valid jq, and would keep every event.
func checkCondition(text string) error {
	if q, err := gojq.Parse(text); err == nil && givesAssignment(q) {
		return errors.New("= assigns, so its result is always true; write == to compare")
	}
	return nil
}

func givesAssignment(q *gojq.Query) bool {
	switch {
	case q.Term != nil:
		return q.Term.Type == gojq.TermTypeQuery && q.Term.SuffixList == nil && givesAssignment(q.Term.Query)
	case q.Op == gojq.OpAnd || q.Op == gojq.OpOr:
		return givesAssignment(q.Left) || givesAssignment(q.Right)
	case q.Op == gojq.OpPipe:
		return givesAssignment(q.Right) || (q.Right.String() == "not" && givesAssignment(q.Left))
	}
	return q.Op == gojq.OpAssign
}
