package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// An Origin is where a value comes from. The zero Origin is a default.
type Origin struct {
	// File and Line are empty for the process's own environment.
	File     string
	Line     int
	Variable string
	// Inferred names what the value was worked out from.
	Inferred string
	// SecretFile is the file that Variable names, if the value is its text.
	SecretFile string
}

func (o Origin) place() string {
	if o.Line > 0 {
		return fmt.Sprintf("%s:%d", o.File, o.Line)
	}
	return o.File
}

func (o Origin) String() string {
	switch {
	case o.Variable != "":
		return cmp.Or(o.place(), "environment") + " (" + o.Variable + ")"
	case o.Inferred != "":
		return "inferred from " + o.Inferred
	}
	return cmp.Or(o.place(), "default")
}

// MarshalText gives the same words as String.
func (o Origin) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

func (o Origin) isSet() bool { return o.File != "" || o.Variable != "" }

// A Value is a setting as it was resolved.
type Value struct {
	// Value is a string, an int64, a float64, a bool, a [Secret], a [List], [Pairs], or nil if the setting has none.
	Value any    `json:"value"`
	From  Origin `json:"from"`
}

// A Problem is something wrong with a configuration, or worth knowing about it.
type Problem struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Key is the setting's dotted path, and Variable the name that it was set by, if any.
	Key      string `json:"key,omitempty"`
	Variable string `json:"variable,omitempty"`
	// Message says what is wrong, and what to write.
	Message string `json:"message"`

	// The rest are facts from Message, for a program that offers to correct the problem.

	// Missing is set if a required setting has no value. It is Message without the advice on where to write one.
	Missing string `json:"-"`
	// Nearest is set if the key is unknown. It is the key of the same table that is most like it.
	Nearest string `json:"-"`
	// WrongShape says that the key needs a table or a list, and has something else.
	WrongShape bool `json:"-"`
}

func problemAt(from Origin, key, format string, args ...any) Problem {
	return Problem{File: from.File, Line: from.Line, Key: key, Variable: from.Variable, Message: fmt.Sprintf(format, args...)}
}

func (p Problem) String() string {
	parts := []string{Origin{File: p.File, Line: p.Line}.place(), cmp.Or(p.Variable, p.Key), p.Message}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

// Problems is the error for a configuration that cannot be used.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// inOrder sorts by place, and drops the repeats that an inherited value causes.
func (ps Problems) inOrder() Problems {
	slices.SortStableFunc(ps, func(a, b Problem) int { return cmp.Or(cmp.Compare(b.File, a.File), cmp.Compare(a.Line, b.Line)) })
	return slices.CompactFunc(ps, func(a, b Problem) bool { return a.String() == b.String() })
}

// nearest returns the known name that is most like name.
func nearest(name string, known []string) (best string) {
	// Distance costs the product of the lengths, and no real name is long.
	const longest = 64
	name = strings.ToLower(name[:min(len(name), longest)])
	least := 0
	for _, candidate := range known {
		lower := strings.ToLower(candidate[:min(len(candidate), longest)])
		distance := 2 * levenshtein.ComputeDistance(name, lower)
		if strings.Contains(lower, name) {
			// "table" is meant as table_name, though it is fewer edits from "url".
			distance = min(distance, 3)
		}
		if best == "" || distance < least {
			best, least = candidate, distance
		}
	}
	return best
}
