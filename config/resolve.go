package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"evsnow/config/internal/tomlfile"
)

// A loader walks the schema, and takes each setting from the highest layer that has it.
type loader struct {
	*Config
	dir, file string
	offline   bool
	variables map[string]variable
	document  *tomlfile.Document
	errors    Problems
	// accounts has the one copy of each that its routes share.
	accounts map[string]*Connection
	// overridden has, by hub key, the namespace in the file where the hub follows EVENTHUB_NAMESPACE in its place.
	overridden map[string]string
	// invalid holds the paths that have been reported, so that no rule reports them again.
	invalid map[string]bool
}

// A place is where the walk is.
type place struct {
	path string
	// key is that of the keyed table on the way, and numbered says that all its settings have variables.
	key      string
	numbered bool
}

func (p place) child(key string) place {
	p.path = join(p.path, key)
	return p
}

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

// problem is placed where the setting at path was set.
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

// onlyWith warns of each of a table's keys that is set although it is not in use.
func (l *loader) onlyWith(inUse bool, what, at string, keys ...string) {
	for _, key := range keys {
		if !inUse && l.Values[at+key].From.isSet() {
			l.warn(at+key, "has no effect here; it goes with %s", what)
		}
	}
}

func (l *loader) resolve(n *node, at place, raw any) any {
	if n.isSetting() {
		return l.setting(n, at, raw)
	}
	if n.Items != nil {
		return l.list(n, at, raw)
	}
	members, isTable := raw.(map[string]any)
	if raw != nil && !isTable {
		l.failShape(at.path, "must be a table; write [%s] on a line of its own, and its keys below", at.path)
	}
	if n.Entries != nil {
		return l.keyedTables(n, at, members)
	}
	return l.table(n, at, members)
}

func (l *loader) table(n *node, at place, members map[string]any) map[string]any {
	for _, key := range slices.Sorted(maps.Keys(members)) {
		if n.Properties[key] == nil {
			l.unknown(n, at, key)
		}
	}
	resolved := make(map[string]any, len(n.Order))
	for _, key := range n.Order {
		if value := l.resolve(n.Properties[key], at.child(key), members[key]); value != nil {
			resolved[key] = value
		}
	}
	for _, key := range n.Required {
		// A broker's address is often in .env, beside the login.
		isAddress := key == "brokers" || key == "url"
		if !l.offline || !isAddress {
			l.require(join(at.path, key), "")
		}
	}
	return resolved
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

// variablesOf returns the variables of the setting at path.
func variablesOf(path string) []string {
	n, key := schema().find(path)
	if n == nil || path == "" {
		return nil
	}
	top, _, _ := strings.Cut(path, ".")
	return n.variables(key, schema().Properties[top].isNumbered(key))
}

var keySyntax = regexp.MustCompile(`^[A-Z0-9_]+$`)

func (l *loader) keyedTables(n *node, at place, members map[string]any) map[string]any {
	resolved := map[string]any{}
	keys := slices.AppendSeq(l.discover(n, at, members), maps.Keys(members))
	slices.SortFunc(keys, compareKeys)
	for _, key := range keys {
		if !keySyntax.MatchString(key) {
			l.warn(join(at.path, key), "is ignored, because a key may have only A-Z, 0-9 and _; write %s", keyFor(key))
			continue
		}
		resolved[key] = l.resolve(n.Entries, place{join(at.path, key), key, n.isNumbered(key)}, members[key])
	}
	return resolved
}

var notInKeys = regexp.MustCompile(`[^A-Z0-9_]+`)

func keyFor(name string) string { return notInKeys.ReplaceAllString(strings.ToUpper(name), "_") }

// compareKeys puts SNOWFLAKE_2 before SNOWFLAKE_10.
func compareKeys(a, b string) int {
	const digits = "0123456789"
	return cmp.Or(cmp.Compare(strings.TrimRight(a, digits), strings.TrimRight(b, digits)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

// discover returns the numbered tables that only variables define. A hub is
// made by its name alone, and a target by its database, schema and table.
func (l *loader) discover(n *node, at place, members map[string]any) (keys []string) {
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

func (l *loader) list(n *node, at place, raw any) any {
	items := tomlfile.Items(raw)
	if _, empty := raw.([]any); items == nil && !empty {
		if raw != nil {
			l.failShape(at.path, "must be a list; write [[%s]], with two brackets, above each entry", at.path)
		}
		return nil
	}
	if least := n.rules.MinItems; least != nil && len(items) < *least {
		l.fail(at.path, "must not be empty; add an entry, or leave it out")
	}
	resolved := make([]any, len(items))
	for i, item := range items {
		resolved[i] = l.resolve(n.Items, at.child(strconv.Itoa(i)), item)
	}
	return resolved
}

// setting checks the TOML's value even if a variable overrides it: the file may be used without that variable.
func (l *loader) setting(n *node, at place, raw any) any {
	resolved := Value{Value: n.Default}
	take := func(raw any, from Origin) {
		value, err := n.accept(raw)
		if err != nil {
			l.refuse(from, at.path, err)
			return
		}
		resolved = Value{value, from}
	}
	names := n.variables(at.key, at.numbered)
	if raw != nil {
		take(raw, l.inFile(at.path))
		if n.Secret && raw != "" {
			l.warn(at.path, "is a secret, in a file that is often shared; move it to .env as %s", names[0])
		}
	}
	if v, ok := l.variableOf(n, at.path, names); ok {
		take(v.value, v.from)
	}
	// People guess that a variable is the table's key and the setting's, but a few have other names.
	guessed := at.key + "_" + strings.ToUpper(at.path[strings.LastIndex(at.path, ".")+1:])
	if strings.HasSuffix(parent(at.path), "."+at.key) && len(names) > 0 && names[0] != guessed {
		if v, ok := l.variables[guessed]; ok {
			l.Warnings = append(l.Warnings, problemAt(v.from, at.path, "is ignored; write %s", names[0]))
		}
	}
	if n.Deprecated && resolved.From.isSet() {
		why := strings.ToLower(n.Description[:1]) + strings.TrimSuffix(n.Description[1:], ".")
		l.Ignored = append(l.Ignored, problemAt(resolved.From, at.path, "%s", why))
	}

	if text, ok := resolved.Value.(string); ok && n.Secret {
		resolved.Value = Secret(text)
	}
	if inherited := l.Values[n.Inherits]; !resolved.From.isSet() && n.Inherits != "" {
		resolved, l.invalid[at.path] = inherited, l.invalid[at.path] || l.invalid[n.Inherits]
	}
	l.Values[at.path] = resolved
	if secret, ok := resolved.Value.(Secret); ok {
		return string(secret)
	}
	return resolved.Value
}

// lookUp returns the variable from the highest layer, and among equals the first.
func (l *loader) lookUp(names []string) (best variable, found bool) {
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

// decode fills the settings from values that have the schema's types.
func (l *loader) decode(tree map[string]any) {
	encoded, err := json.Marshal(tree)
	if err == nil {
		err = json.Unmarshal(encoded, &l.Settings)
	}
	if err != nil {
		l.errors = append(l.errors, Problem{File: l.file, Message: err.Error()})
	}
}

// infer records a value that a rule has worked out.
func (l *loader) infer(path string, value any, from string) {
	l.Values[path] = Value{value, Origin{Inferred: from}}
}

func (l *loader) isSet(path string) bool { return l.Values[path].From.isSet() || l.invalid[path] }

// has reports whether a setting has a value that is not empty.
func (l *loader) has(path string) bool {
	value := l.Values[path].Value
	return value != nil && value != "" && value != Secret("")
}
