package tomlfile

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"
)

// Get returns the value at a path, or nil.
func (d *Document) Get(path string) any {
	var value any = d.Values
	for key := range strings.SplitSeq(path, ".") {
		if table, ok := value.(map[string]any); ok {
			value = table[key]
			continue
		}
		items := Items(value)
		i, err := strconv.Atoi(key)
		if err != nil || i < 0 || i >= len(items) {
			return nil
		}
		value = items[i]
	}
	return value
}

// Items returns a list's items, whether it was written in brackets or as [[tables]]. It is nil for anything else.
func Items(list any) []any {
	if tables, ok := list.([]map[string]any); ok {
		items := make([]any, len(tables))
		for i, table := range tables {
			items[i] = table
		}
		return items
	}
	items, _ := list.([]any)
	return items
}

// Tables is a list of inline tables, each with its keys and texts in order. It is written with one on each line.
type Tables [][][2]string

func literal(value any) string {
	if tables, ok := value.(Tables); ok {
		text := "[\n"
		for _, table := range tables {
			var members []string
			for _, member := range table {
				members = append(members, dotted(member[:1])+" = "+literal(member[1]))
			}
			text += "  { " + strings.Join(members, ", ") + " },\n"
		}
		return text + "]"
	}
	if number, ok := value.(float64); ok && number == float64(int32(number)) {
		value = int64(number)
	}
	if table, ok := value.(map[string]string); ok {
		var members []string
		for _, key := range slices.Sorted(maps.Keys(table)) {
			members = append(members, dotted([]string{key})+" = "+literal(table[key]))
		}
		return "{ " + strings.Join(members, ", ") + " }"
	}
	text, _ := toml.Marshal(map[string]any{"v": value}) // Text, numbers, booleans and lists of them cannot fail.
	return strings.TrimSuffix(strings.TrimPrefix(string(text), "v = "), "\n")
}

var bareKey = regexp.MustCompile(`^[\w-]+$`)

func dotted(keys []string) string {
	keys = slices.Clone(keys)
	for i, key := range keys {
		if !bareKey.MatchString(key) {
			keys[i] = literal(key)
		}
	}
	return strings.Join(keys, ".")
}

func hasPrefix(path, prefix []string) bool {
	return len(path) >= len(prefix) && slices.Equal(path[:len(prefix)], prefix)
}

func (d *Document) last(match func(entry) bool) (entry, bool) {
	for _, e := range slices.Backward(d.entries) {
		if match(e) {
			return e, true
		}
	}
	return entry{}, false
}

// Set returns the text with one value changed or added, and nothing else touched. inList says
// that the value's table is an item of a list; the index after the list's last adds one.
func (d *Document) Set(dottedPath string, value any, inList bool) string {
	path, text := strings.Split(dottedPath, "."), strings.ReplaceAll(literal(value), "\n", d.newline())
	table := path[:len(path)-1]
	// Entries come before those within them, so the last match is the innermost.
	if e, ok := d.last(func(e entry) bool { return e.kind != header && hasPrefix(path, e.path) }); ok {
		if len(e.path) == len(path) {
			return d.text[:e.value] + text + d.text[e.end:]
		}
		return d.addInline(e, path[len(e.path):], text, inList)
	}
	if e, ok := d.last(func(e entry) bool { return e.kind == pair && e.within <= len(table) && hasPrefix(e.path, table) }); ok {
		indent := d.text[lineStart(d.text, e.start):e.start]
		return d.addLines(lineEnd(d.text, e.end), indent+dotted(path[e.within:])+" = "+text)
	}
	line := dotted(path[len(table):]) + " = " + text
	if e, ok := d.last(func(e entry) bool { return e.kind == header && slices.Equal(e.path, table) }); ok {
		return d.addLines(lineEnd(d.text, e.end), line)
	}
	if len(table) == 0 {
		return d.addAtTop(line)
	}

	title := "[" + dotted(table) + "]"
	if inList {
		title = "[[" + dotted(table[:len(table)-1]) + "]]"
	}
	at := len(d.text)
	if kin, ok := d.last(func(e entry) bool {
		return e.path[0] == path[0] && (e.kind == header || e.kind == pair && e.within > 0)
	}); ok {
		at = lineEnd(d.text, kin.end)
	}
	if at == 0 {
		return d.addLines(at, title, line)
	}
	return d.addLines(at, "", title, line)
}

func (d *Document) newline() string {
	if strings.Contains(d.text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

func (d *Document) addLines(at int, lines ...string) string {
	if at > 0 && d.text[at-1] != '\n' {
		lines = append([]string{""}, lines...)
	}
	return d.text[:at] + strings.Join(lines, d.newline()) + d.newline() + d.text[at:]
}

// addAtTop goes above the first table and the comment that belongs to it, but below a comment that opens the file.
func (d *Document) addAtTop(line string) string {
	if len(d.entries) == 0 {
		return d.addLines(len(d.text), line)
	}
	table := lineStart(d.text, d.entries[0].start)
	at := table
	for at > 0 && strings.HasPrefix(strings.TrimSpace(d.text[lineStart(d.text, at-1):at]), "#") {
		at = lineStart(d.text, at-1)
	}
	if at == 0 {
		at = table
	}
	return d.addLines(at, line, "")
}

// addInline adds to the inline table or the list that is around's value.
func (d *Document) addInline(around entry, rest []string, text string, inList bool) string {
	n := len(rest)
	addition := dotted(rest) + " = " + text
	switch item := "{ " + dotted(rest[n-1:]) + " = " + text + " }"; {
	case d.text[around.value] == '[':
		addition = item
	case inList && n > 2:
		addition = dotted(rest[:n-2]) + " = [" + item + "]"
	}
	last, ok := d.last(func(e entry) bool {
		return e.kind == embedded && e.within == len(around.path) && hasPrefix(e.path, around.path)
	})
	if !ok {
		return d.text[:around.value+1] + addition + d.text[around.value+1:]
	}
	separator := ", "
	if indent := d.text[lineStart(d.text, last.start):last.start]; strings.TrimSpace(indent) == "" {
		separator = "," + d.newline() + indent
	}
	return d.text[:last.end] + separator + addition + d.text[last.end:]
}

// Delete returns the text without a value or a table. Comments on lines of their own stay.
func (d *Document) Delete(dottedPath string) string {
	var doomed []entry
	for _, e := range d.entries {
		within := len(doomed) > 0 && e.start < doomed[len(doomed)-1].end
		if at := strings.Join(e.path, "."); !within && (at == dottedPath || strings.HasPrefix(at, dottedPath+".")) {
			doomed = append(doomed, e)
		}
	}
	text := d.text
	for _, e := range slices.Backward(doomed) {
		if e.kind == embedded {
			text = d.cutEmbedded(text, e)
			continue
		}
		before := text[:lineStart(text, e.start)]
		if e.kind == header && strings.HasSuffix(before, d.newline()+d.newline()) {
			before = strings.TrimSuffix(before, d.newline())
		}
		text = before + text[lineEnd(text, e.end):]
	}
	return text
}

// cutEmbedded also takes the comma after the entry or, failing that, the one before it.
func (d *Document) cutEmbedded(text string, e entry) string {
	if comma := skipFiller(text, e.end, ""); text[comma] == ',' {
		return strings.TrimRight(text[:e.start], " \t") + text[e.end:comma] + text[comma+1:]
	}
	previous, ok := d.last(func(p entry) bool {
		return p.kind == embedded && p.end < e.start && skipFiller(text, p.end, ",") == e.start
	})
	if !ok {
		return text[:e.start] + text[e.end:]
	}
	comma := skipFiller(text, previous.end, "")
	return text[:comma] + strings.TrimRight(text[comma+1:e.start], " \t") + text[e.end:]
}

// Mask returns the text with stand-in in place of each value that is to be hidden.
func (d *Document) Mask(standIn string, hidden func(path string) bool) string {
	var b strings.Builder
	at := 0
	for _, e := range d.entries {
		if e.kind != header && e.value >= at && hidden(strings.Join(e.path, ".")) {
			b.WriteString(d.text[at:e.value] + standIn)
			at = e.end
		}
	}
	return b.String() + d.text[at:]
}
