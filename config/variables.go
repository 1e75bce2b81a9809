package config

import (
	"maps"
	"slices"
	"strings"

	"evsnow/config/internal/envfile"
)

type variable struct {
	value string
	from  Origin
	// layer is higher for a source that takes precedence.
	layer int
	// alias marks the upper-case name of a variable that a file writes otherwise. It gives a setting, and is not exported.
	alias bool
}

func (l *loader) readVariables(file textFile, layer int) {
	statements, mistakes := envfile.Parse(file.text)
	for _, m := range mistakes {
		l.errors = append(l.errors, Problem{File: file.path, Line: m.Line, Message: m.Message})
	}
	for _, s := range statements {
		value := s.Value(func(name string) (string, bool) {
			v, ok := l.variables[name]
			return v.value, ok
		})
		v := variable{value: value, from: Origin{File: file.path, Line: s.Line, Variable: s.Name}, layer: layer}
		if old, ok := l.variables[s.Name]; !ok || old.layer <= layer {
			l.variables[s.Name] = v
		}
		// As in Python EvSnow, a name's case does not matter. Where both forms are there, the upper-case one counts.
		upper := strings.ToUpper(s.Name)
		if old, ok := l.variables[upper]; upper != s.Name && (!ok || old.layer < layer || (old.alias && old.layer == layer)) {
			v.alias = true
			l.variables[upper] = v
		}
	}
}

// variablesOf returns the variables of the setting at path.
func variablesOf(path string) []string {
	n, key := schema().find(path)
	if n == nil || path == "" {
		return nil
	}
	top, _, _ := strings.Cut(path, ".")
	return n.variables(key, schema().Properties[top].isNumbered(key))
}

// findVariable returns the variable from the highest layer, and among equals the first.
func (l *loader) findVariable(names []string) (best variable, found bool) {
	for _, name := range names {
		if strings.HasPrefix(name, "SMART_RETRY_") && !l.Smart {
			continue
		}
		if v, ok := l.variables[name]; ok && (!found || v.layer > best.layer) {
			best, found = v, true
		}
	}
	return best, found
}

// tablesFromVariables returns the numbered tables that only variables define. A hub is
// made by its name alone, and a target by its database, schema and table.
func (l *loader) tablesFromVariables(n *node, at place, members map[string]any) (keys []string) {
	mentioned := map[string]Origin{}
	for _, name := range slices.Sorted(maps.Keys(l.variables)) {
		rest, ok := strings.CutPrefix(name, n.Numbered)
		digits, _, _ := strings.Cut(rest, "_")
		if key := n.Numbered + digits; ok && n.Numbered != "" && n.isNumbered(key) && members[key] == nil && !mentioned[key].isSet() {
			mentioned[key] = l.variables[name].from
		}
	}
	for key, from := range mentioned {
		var lacking []string
		for _, required := range append(slices.Clone(n.Entries.Required), "table_name") {
			if n.Entries.Properties[required] == nil {
				continue
			}
			name := n.Entries.Properties[required].variables(key, true)[0]
			if l.variables[name].value == "" {
				lacking = append(lacking, name)
			}
		}
		named := l.variables[key].value != "" && !slices.Contains(lacking, key) && n.Entries.Properties["name"] != nil
		if named || lacking == nil {
			keys = append(keys, key)
		} else {
			l.Warnings = append(l.Warnings, problemAt(from, join(at.path, key), "is ignored without %s", strings.Join(lacking, " and ")))
		}
	}
	return keys
}
