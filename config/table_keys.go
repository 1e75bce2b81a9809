package config

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

var keySyntax = regexp.MustCompile(`^[A-Z0-9_]+$`)

var notInKeys = regexp.MustCompile(`[^A-Z0-9_]+`)

// keyFor turns a name into a valid KEY of a [section.KEY] table.
func keyFor(name string) string { return notInKeys.ReplaceAllString(strings.ToUpper(name), "_") }

// compareKeys puts SNOWFLAKE_2 before SNOWFLAKE_10.
func compareKeys(a, b string) int {
	const digits = "0123456789"
	return cmp.Or(cmp.Compare(strings.TrimRight(a, digits), strings.TrimRight(b, digits)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

func sortedKeys[T any](tables map[string]T) []string {
	return slices.SortedFunc(maps.Keys(tables), compareKeys)
}
