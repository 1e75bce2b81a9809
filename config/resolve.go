package config

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"evsnow/config/internal/tomlfile"
)

// A place is the loader's current position in the schema.
type place struct {
	path string
	// key is the KEY of the enclosing [section.KEY], if any. numbered says that all its settings have variables.
	key      string
	numbered bool
}

func (p place) child(key string) place {
	p.path = join(p.path, key)
	return p
}

// resolve returns the value of one node of the schema. raw is what the TOML has there, or nil.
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

func (l *loader) keyedTables(n *node, at place, members map[string]any) map[string]any {
	resolved := map[string]any{}
	keys := slices.AppendSeq(l.tablesFromVariables(n, at, members), maps.Keys(members))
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
	// Most variables are called KEY_SETTING. Warn if that name is set for a setting whose variable has another.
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
