package importer

import (
	"errors"
	"regexp/syntax"
	"slices"
)

var errNoGlob = errors.New("no glob matches the same topics")

const maxGlobs = 200

// globsOf returns globs that together match just what a regular expression matches in full.
func globsOf(expression string) ([]string, error) {
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, err
	}
	return expand(parsed.Simplify())
}

func expand(r *syntax.Regexp) (globs []string, err error) {
	isAny := func(r *syntax.Regexp) bool { return r.Op == syntax.OpAnyChar || r.Op == syntax.OpAnyCharNotNL }
	switch {
	case r.Op == syntax.OpLiteral && r.Flags&syntax.FoldCase == 0:
		return []string{string(r.Rune)}, nil
	case slices.Contains([]syntax.Op{syntax.OpEmptyMatch, syntax.OpBeginText, syntax.OpEndText}, r.Op):
		return []string{""}, nil
	case isAny(r):
		return []string{"?"}, nil
	case r.Op == syntax.OpStar && isAny(r.Sub[0]):
		return []string{"*"}, nil
	case r.Op == syntax.OpPlus && isAny(r.Sub[0]):
		return []string{"?*"}, nil
	case r.Op == syntax.OpCharClass:
		return expandClass(r.Rune)
	case r.Op == syntax.OpCapture:
		return expand(r.Sub[0])
	case r.Op == syntax.OpQuest:
		globs, err = expand(r.Sub[0])
		return append(globs, ""), err
	case r.Op == syntax.OpAlternate || r.Op == syntax.OpConcat:
		return expandParts(r)
	}
	return nil, errNoGlob
}

// expandClass takes the first and last letter of each range. It has only those that a topic may have.
func expandClass(ranges []rune) (globs []string, _ error) {
	for _, letter := range "-._0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz" {
		for i := 0; i < len(ranges); i += 2 {
			if ranges[i] <= letter && letter <= ranges[i+1] {
				globs = append(globs, string(letter))
			}
		}
	}
	return globs, nil
}

func expandParts(r *syntax.Regexp) (globs []string, _ error) {
	if r.Op == syntax.OpConcat {
		globs = []string{""}
	}
	for _, part := range r.Sub {
		ends, err := expand(part)
		if err != nil {
			return nil, err
		}
		starts := []string{""}
		if r.Op == syntax.OpConcat {
			starts, globs = globs, nil
		}
		if len(globs)+len(starts)*len(ends) > maxGlobs {
			return nil, errNoGlob
		}
		for _, start := range starts {
			for _, end := range ends {
				globs = append(globs, start+end)
			}
		}
	}
	return globs, nil
}
