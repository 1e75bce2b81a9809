package config

import (
	"errors"
	"slices"
	"strings"
)

// inFile is the line of path in the TOML, or else of the nearest table around it.
func (l *loader) inFile(path string) Origin {
	for ; path != ""; path = parent(path) {
		if line := l.document.Line(path); line > 0 {
			return Origin{File: l.file, Line: line}
		}
	}
	return Origin{}
}

func (l *loader) origin(path string) Origin {
	if from := l.Values[path].From; from.isSet() {
		return from
	}
	return l.inFile(path)
}

// problem makes a Problem with the file and line at which the setting at path was set.
func (l *loader) problem(path, format string, args ...any) Problem {
	return problemAt(l.origin(path), path, format, args...)
}

// report records an error, unless its setting has one already.
func (l *loader) report(p Problem) {
	if !l.invalid[p.Key] {
		l.invalid[p.Key] = true
		l.errors = append(l.errors, p)
	}
}

func (l *loader) fail(path, format string, args ...any) { l.report(l.problem(path, format, args...)) }

// failShape reports a key that needs a table or a list.
func (l *loader) failShape(path, format string, args ...any) {
	p := l.problem(path, format, args...)
	p.WrongShape = true
	l.report(p)
}

// failMissing reports a required setting that has no value.
func (l *loader) failMissing(path, because, advice string) {
	missing := "is required" + because
	p := l.problem(path, "%s; %s", missing, advice)
	p.Missing = missing
	l.report(p)
}

// refuse reports a value that a setting does not accept. Each layer's value is reported, even if another's has been.
func (l *loader) refuse(from Origin, path string, err error) {
	p := problemAt(from, path, "%v", err)
	p.WrongShape = errors.Is(err, errNotAList)
	l.invalid[path] = true
	l.errors = append(l.errors, p)
}

func (l *loader) warn(path, format string, args ...any) {
	l.Warnings = append(l.Warnings, l.problem(path, format, args...))
}

// warnOnce leaves out a warning about a line that already has one, as a default does that several hubs inherit.
func (l *loader) warnOnce(path, format string, args ...any) {
	p := l.problem(path, format, args...)
	isSame := func(other Problem) bool {
		return other.File == p.File && other.Line == p.Line && other.Variable == p.Variable
	}
	if !slices.ContainsFunc(l.Warnings, isSame) {
		l.Warnings = append(l.Warnings, p)
	}
}

// warnIfUnused warns of each of a table's keys that is set although it is not in use.
func (l *loader) warnIfUnused(inUse bool, what, at string, keys ...string) {
	for _, key := range keys {
		if !inUse && l.Values[at+key].From.isSet() {
			l.warn(at+key, "has no effect here; it goes with %s", what)
		}
	}
}

func (l *loader) unknown(n *node, at place, key string) {
	path, meant := join(at.path, key), nearest(key, n.Order)
	advice := "the nearest known key is " + meant
	if top := schema().Properties[key]; top != nil && top.Type != "object" && top.Type != "array" {
		// In TOML a key belongs to the last header above it, which surprises people.
		meant, advice = "", "it belongs at the top of the file, above the first [table]"
	}
	if place := placesOfKeys[key]; place != "" && !strings.Contains(path, ".columns.") {
		meant, advice = "", place
	}
	if !n.Closed {
		l.warn(path, "unknown key, which is ignored; %s", advice)
		return
	}
	p := l.problem(path, "unknown key; %s", advice)
	p.Nearest = meant
	l.report(p)
}

// require reports a setting that has no value, and both ways to give it one.
func (l *loader) require(path, because string) {
	if l.has(path) {
		return
	}
	if from := l.Values[path].From; from.Variable != "" {
		l.fail(path, "is empty, or names a ${VARIABLE} that is not set; give it a value, or remove it")
		return
	}
	n, _ := schema().find(path)
	table, key := parent(path), path[strings.LastIndex(path, ".")+1:]
	var ways []string
	names := variablesOf(path)
	example := `"…"`
	if n.Type == "array" {
		example = `["…"]`
	}
	switch {
	case n.Secret:
	case table == "" || l.document.Line(table) > 0:
		ways = append(ways, "add "+key+" = "+example)
	case len(names) == 0:
		ways = append(ways, "add "+key+" = "+example+" under ["+table+"]")
	}
	if len(names) > 0 {
		ways = append(ways, "set "+names[0]+" in .env")
	}
	l.failMissing(path, because, strings.Join(ways, ", or "))
}
