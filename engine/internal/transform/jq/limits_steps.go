package jq

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/itchyny/gojq"

	"evsnow/internal/jqsyntax"
)

// The budget cannot stop gojq within a step. This file checks, before they begin, the steps that an event's values can make huge.

// maxMatchWork bounds the matches of a regular expression times the bytes of its text.
// For each match, gojq counts the characters before it.
const maxMatchWork = 1_000_000_000

// flagsAt says which argument has the flags, for each function that can find all matches. It is -1 where they are not given.
// The first argument is the regular expression.
var flagsAt = map[string]int{
	"match/2": 1, "capture/2": 1, "sub/3": 2,
	"scan/1": -1, "scan/2": 1, "splits/1": -1, "splits/2": 1, "split/2": 1, "gsub/2": -1, "gsub/3": 2,
}

func callOf(name string, args ...*gojq.Query) *gojq.Query {
	return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeFunc, Func: &gojq.Func{Name: name, Args: args}}}
}

func constant(text string) *gojq.Query {
	return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeString, Str: &gojq.String{Str: text}}}
}

// guardSteps passes the arguments that decide the size of a step through a check.
func guardSteps(q *gojq.Query) {
	jqsyntax.Each(q, func(q *gojq.Query) {
		if assigns(q.Op) {
			guardIndexes(q.Left)
		}
	})
	jqsyntax.Each(q, func(f *gojq.Func) {
		signature := fmt.Sprintf("%s/%d", f.Name, len(f.Args))
		switch at, findsAll := flagsAt[signature]; {
		case signature == "pick/1":
			guardIndexes(f.Args[0])
		case signature == "setpath/2":
			f.Args[0] = callOf("_check_index", f.Args[0])
		case findsAll:
			flags, implied := constant(""), "g"
			if at >= 0 {
				flags = callOf("first", f.Args[at])
			}
			if f.Name == "match" || f.Name == "capture" || f.Name == "sub" {
				implied = ""
			}
			f.Args[0] = callOf("_check_matches", f.Args[0], flags, constant(implied))
		}
	})
}

func assigns(op gojq.Operator) bool {
	switch op {
	case gojq.OpAssign, gojq.OpModify,
		gojq.OpUpdateAdd, gojq.OpUpdateSub, gojq.OpUpdateMul, gojq.OpUpdateDiv, gojq.OpUpdateMod, gojq.OpUpdateAlt:
		return true
	}
	return false
}

// guardIndexes is for a path that is written to. gojq would fill an array up to the index, to 8 GiB in one step.
func guardIndexes(path *gojq.Query) {
	jqsyntax.Each(path, func(index *gojq.Index) {
		s, isConstant := stepOf(index)
		if !index.IsSlice && index.Start != nil && (!isConstant || s.index*itemBytes > largeValueBytes) {
			index.Start = callOf("_check_index", index.Start)
		}
	})
}

// stepChecks each give their first argument, or an error, so that the step is not taken.
func (b *budget) stepChecks() []gojq.CompilerOption {
	return []gojq.CompilerOption{
		gojq.WithFunction("_check_index", 1, 1, func(_ any, args []any) any {
			indexes, isPath := args[0].([]any)
			if !isPath {
				indexes = args[:1]
			}
			var items float64
			for _, index := range indexes {
				items += max(countOf(index), 0)
			}
			b.expectValue(items * itemBytes)
			return b.unlessPassed(args[0])
		}),
		gojq.WithFunction("_check_matches", 3, 3, func(input any, args []any) any {
			text, _ := input.(string)
			pattern, _ := args[0].(string)
			flags, _ := args[1].(string)
			if hasTooManyMatches(text, pattern, flags+args[2].(string)) {
				b.err = cmp.Or(b.err, errRunaway)
			}
			return b.unlessPassed(args[0])
		}),
	}
}

func (b *budget) unlessPassed(value any) any {
	if b.err != nil {
		return b.err
	}
	return value
}

func hasTooManyMatches(text, pattern, flags string) bool {
	most := maxMatchWork / max(len(text), 1)
	if most > len(text) || !strings.Contains(flags, "g") {
		return false
	}
	for flag, prefix := range map[string]string{"i": "(?i)", "m": "(?s)"} {
		if strings.Contains(flags, flag) {
			pattern = prefix + pattern
		}
	}
	// gojq reports a pattern that is not valid.
	compiled, err := regexp.Compile(pattern)
	return err == nil && len(compiled.FindAllStringIndex(text, most+1)) > most
}
