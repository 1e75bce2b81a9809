package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"evsnow/config"
)

// A builder translates the settings in another tool's file into evsnow's.
type builder struct {
	theirs *settings
	// keys are the file's, in order. Since a tool may allow several spellings of a key, forms has the canonical
	// form of each, and spelled maps that form back to the file's spelling.
	keys, forms []string
	spelled     map[string]string
	canonical   func(string) string

	document  document
	variables []Variable
	outcomes  map[string][]Entry
	// login has the key, the path and the value of each setting of the Snowflake login that is in the document.
	login [][3]string
	// hasLoginVariable says that a login setting which is no secret has become a variable, and so is not in the document.
	hasLoginVariable bool
}

func newBuilder(theirs *settings) *builder {
	b := &builder{theirs: theirs, keys: theirs.keys(), outcomes: map[string][]Entry{}}
	_ = b.spellBy(func(key string) string { return key }) // No two keys are the same.
	return b
}

func (b *builder) spellBy(canonical func(string) string) error {
	b.canonical, b.forms, b.spelled = canonical, nil, map[string]string{}
	for _, key := range b.keys {
		if other := b.spelled[canonical(key)]; other != "" {
			return fmt.Errorf("sets %s also as %s; remove one", other, key)
		}
		b.forms, b.spelled[canonical(key)] = append(b.forms, canonical(key)), key
	}
	return nil
}

// key returns a key as the file spells it.
func (b *builder) key(key string) string { return cmp.Or(b.spelled[b.canonical(key)], key) }

// get is empty for a key that the file lacks.
func (b *builder) get(key string) string { return strings.TrimSpace(b.theirs.values[b.key(key)]) }

// first returns the first of some keys that has a value, or else the last.
func (b *builder) first(keys ...string) string {
	for _, key := range keys {
		if b.get(key) != "" {
			return key
		}
	}
	return keys[len(keys)-1]
}

// under returns what follows a table's key, in each key that is within it.
func (b *builder) under(table string) (rests []string) {
	prefix, parts := b.canonical(table)+".", strings.Count(table, ".")+1
	for i, key := range b.keys {
		if strings.HasPrefix(b.forms[i], prefix) {
			rests = append(rests, strings.SplitN(key, ".", parts+1)[parts])
		}
	}
	return rests
}

// children returns the keys of a table's or a list's own members.
func (b *builder) children(table string) (keys []string) {
	for _, rest := range b.under(table) {
		child, _, _ := strings.Cut(rest, ".")
		keys = append(keys, table+"."+child)
	}
	return slices.Compact(keys)
}

func (b *builder) note(key string, outcome Outcome, detail string) {
	key = b.key(key)
	if entry := (Entry{key, outcome, detail}); !slices.Contains(b.outcomes[key], entry) {
		b.outcomes[key] = append(b.outcomes[key], entry)
	}
}

// toDo also takes a key that the file lacks.
func (b *builder) toDo(key, format string, args ...any) {
	b.note(key, ToDo, fmt.Sprintf(format, args...))
}

// noteRemaining gives an outcome to those of the keys, and the keys within them, that the file has and that have none yet.
func (b *builder) noteRemaining(outcome Outcome, detail string, keys ...string) {
	for _, key := range keys {
		all := []string{key}
		for _, rest := range b.under(key) {
			all = append(all, key+"."+rest)
		}
		for _, each := range all {
			if _, has := b.theirs.values[b.key(each)]; has && b.outcomes[b.key(each)] == nil {
				b.note(each, outcome, detail)
			}
		}
	}
}

func (b *builder) leaveOut(why string, keys ...string) { b.noteRemaining(LeftOut, why, keys...) }

// set gives a setting a value that comes from a key. It reports whether evsnow takes the value.
func (b *builder) set(key, path string, value any) bool {
	text := fmt.Sprint(value)
	switch value := value.(type) {
	case []string:
		text = config.List(value).String()
	case map[string]string:
		text = ""
	}
	if err := config.Check(path, text); err != nil {
		b.toDo(key, "set %s: %v", path, err)
		return false
	}
	b.document.set(path, value)
	if strings.HasPrefix(path, connection) {
		b.login = append(b.login, [3]string{b.key(key), path, text})
	}
	if b.get(key) != "" {
		b.note(key, Carried, path)
	}
	return true
}

// A conversion turns one of their values into one of ours. Its error says what to do.
type conversion func(string) (any, error)

func asText(text string) (any, error) { return text, nil }

func asNumber(text string) (any, error) { return strconv.ParseInt(text, 10, 64) }

// listenerName is what Kafka's clients allow, and ignore, before a broker's address.
var listenerName = regexp.MustCompile(`\w+://`)

func asList(text string) (any, error) { return splitList(listenerName.ReplaceAllString(text, "")), nil }

func splitList(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// oneOf converts by a table, and ignores case.
func oneOf(choices map[string]any) conversion {
	return func(text string) (any, error) {
		if value, known := choices[strings.ToLower(text)]; known {
			return value, nil
		}
		return nil, strconv.ErrSyntax
	}
}

// carry gives a setting a key's value as it is. It reports whether the file has one.
func (b *builder) carry(key, path string) bool { return b.convert(key, path, asText) }

func (b *builder) convert(key, path string, convert conversion) bool {
	if b.get(key) == "" {
		return false
	}
	// Spaces may be part of a password.
	b.carryText(key, path, b.theirs.values[b.key(key)], convert)
	return true
}

// carryText is for all or a part of a key's value. A secret becomes a variable, and so does what refers to one.
func (b *builder) carryText(key, path, text string, convert conversion) {
	field := fieldAt(path)
	if field.Secret {
		b.addVariable(key, field, text)
		if b.theirs.notText[b.key(key)] {
			b.toDo(key, "it has no quotes, so it was read as a number, which may have changed it; check %s", field.Variable)
		}
		return
	}
	text = strings.TrimSpace(text)
	if field.Key == "account" {
		// The options of a JDBC URL may have a password.
		text, _, _ = strings.Cut(text, "?")
	}
	value, err := convert(strings.ReplaceAll(text, "$${", "${"))
	switch same := fmt.Sprint(value); {
	case hasReference(text) && err == nil && (same == text || same == fmt.Sprint(splitList(text))):
		b.addVariable(key, field, text)
	case hasReference(text):
		b.toDo(key, "set %s; the value comes from outside the file, and must be converted", path)
	case err != nil:
		b.toDo(key, "set %s; the value is not understood", path)
	default:
		b.set(key, path, value)
	}
}

// carryList takes a list, or a text with commas.
func (b *builder) carryList(key, path string) bool {
	items := b.children(key)
	if items == nil {
		return b.convert(key, path, asList)
	}
	values := make([]string, len(items))
	for i, item := range items {
		values[i] = b.get(item)
	}
	b.carryText(items[0], path, strings.Join(values, ","), asList)
	for _, item := range items[1:] {
		for _, entry := range b.outcomes[b.key(items[0])] {
			b.note(item, entry.Outcome, entry.Detail)
		}
	}
	return true
}

// carryPairs takes a table of texts.
func (b *builder) carryPairs(table, path string) {
	pairs := map[string]string{}
	for _, name := range b.under(table) {
		if key := table + "." + name; hasReference(b.get(key)) {
			b.toDo(key, "add it to %s; the value comes from outside the file", path)
		} else {
			pairs[name] = b.get(key)
			b.note(key, Carried, path)
		}
	}
	if len(pairs) > 0 {
		b.document.set(path, pairs)
	}
}

// need is carry for what evsnow cannot run without.
func (b *builder) need(key, path string) {
	if !b.carry(key, path) {
		b.toDo(key, "it is not in the file; set %s", path)
	}
}

func fieldAt(path string) config.Field {
	fields := config.Fields(path[:max(strings.LastIndex(path, "."), 0)])
	return fields[slices.IndexFunc(fields, func(f config.Field) bool { return f.Path == path })]
}

var plainWord = regexp.MustCompile(`^[a-z_-]{3,30}$`)

// entries has every key of the file, in order.
func (b *builder) entries() (entries []Entry) {
	for _, key := range b.keys {
		switch {
		case b.outcomes[key] != nil:
		case !strings.Contains(key, ".") && !plainWord.MatchString(key):
			// In properties, each further line of a private key reads as a key, and must not be shown.
			b.toDo("(not shown)", "some lines are no settings; if they are the rest of a value, end each line before them with \\")
		case b.get(key) == "":
			b.note(key, LeftOut, "it is empty")
		default:
			b.note(key, LeftOut, "the import does not know it; see whether it matters")
		}
	}
	for _, key := range b.theirs.inProfile {
		b.note(key, ToDo, "it has a value under a Spring profile, which is not read; if you use that profile, carry it over")
	}
	for _, each := range b.outcomes {
		entries = append(entries, each...)
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return compareKeys(a.Key, b.Key) })
	return entries
}
