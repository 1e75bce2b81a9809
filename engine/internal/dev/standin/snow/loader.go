package snow

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// loader turns lines into rows of one table, the way one pipe does. It never
// changes, so requests use it without a lock.
type loader struct {
	table    *Table
	columns  []column         // as they were when the loader was made
	byName   bool             // keys are compared in upper case
	streamed bool             // the lines come from an append, and not from a file or a statement
	targets  map[string][]int // the columns that each key fills

	pipe      string
	selection *selection
}

// load is what the lines of one append came to.
type load struct {
	table        *Table
	landed       int
	rows         []storedRow // empty if the table keeps none
	rejections   []Rejection
	fileErrors   []Rejection
	lastRedacted string // the last rejection's message, as a channel's status gives it
}

func (l load) lines() int { return l.landed + len(l.rejections) }

// flaw is the reason a row is rejected.
type flaw struct {
	column string
	// The message is split around the part that may reveal data.
	before, secret, after string
}

func (f *flaw) message() string { return f.before + f.secret + f.after }

func (f *flaw) redacted() string {
	if f.secret == "" {
		return f.message()
	}
	return f.before + "<redacted>" + f.after
}

func malformed(column string, cause error) *flaw {
	return &flaw{column: column, before: "Error parsing JSON: ", secret: strings.TrimPrefix(cause.Error(), "jsontext: ")}
}

func newLoader(table *Table, paths map[string]string) (*loader, error) {
	l := &loader{table: table, columns: table.currentColumns(), byName: paths == nil, targets: map[string][]int{}}
	if l.byName {
		for i, col := range l.columns {
			l.targets[strings.ToUpper(col.Name)] = []int{i}
		}
	}
	for name, path := range paths {
		i := slices.IndexFunc(l.columns, func(c column) bool { return strings.EqualFold(c.Name, name) })
		if i < 0 {
			return nil, fmt.Errorf("there is no column %s", name)
		}
		key := strings.TrimPrefix(path, "$1:")
		l.targets[key] = append(l.targets[key], i)
	}
	return l, nil
}

// parse judges each line alone, so a bad row never harms its neighbours.
func (l *loader) parse(channel string, body []byte) load {
	result := load{table: l.table}
	if l.table.keep < 0 {
		result.landed = bytes.Count(body, []byte("\n"))
		return result
	}
	var decoder jsontext.Decoder
	for line := range bytes.Lines(body) {
		line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
		values, bad := l.extract(&decoder, line)
		if bad == nil && l.selection != nil {
			bad = l.selection.fill(values, line)
		}
		if bad == nil {
			bad = l.check(values)
		}
		if bad != nil {
			result.rejections = append(result.rejections, Rejection{
				Service: "snowpipe_streaming", Pipe: l.pipe, Channel: channel, Line: string(line), Column: bad.column, Message: bad.message(),
			})
			result.lastRedacted = bad.redacted()
			continue
		}
		result.rows = append(result.rows, storedRow{channel: channel, values: values})
		result.landed++
	}
	return result
}

// extract finds each column's value in a line. The decoder refuses duplicate
// keys at any depth.
func (l *loader) extract(decoder *jsontext.Decoder, line []byte) ([][]byte, *flaw) {
	if !utf8.Valid(line) {
		return nil, &flaw{before: "Error parsing JSON: invalid UTF-8"}
	}
	decoder.Reset(bytes.NewBuffer(line)) // a Buffer is read in place
	if first, err := decoder.ReadToken(); err != nil || first.Kind() != '{' {
		return nil, &flaw{before: "Error parsing JSON: the row is not an object"}
	}
	values := make([][]byte, len(l.columns))
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil, malformed("", err)
		}
		if token.Kind() == '}' {
			break
		}
		targets := l.targetsOf(token.String())
		value, err := decoder.ReadValue()
		if err != nil {
			return nil, malformed(l.blame(targets, err), err)
		}
		// The decoder's slice is promised only until its next call.
		end := int(decoder.InputOffset())
		for _, i := range targets {
			if values[i] != nil {
				return nil, malformed(l.columns[i].Name, errors.New("duplicate keys that differ only in case"))
			}
			values[i] = line[end-len(value) : end]
		}
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, &flaw{before: "Error parsing JSON: more follows the row's object"}
	}
	return values, nil
}

func (l *loader) targetsOf(key string) []int {
	if l.byName {
		key = strings.ToUpper(key)
	}
	return l.targets[key]
}

// blame names the column whose value holds a duplicate key. Any other syntax
// error belongs to the whole line.
func (l *loader) blame(targets []int, err error) string {
	if len(targets) == 0 || !errors.Is(err, jsontext.ErrDuplicateName) {
		return ""
	}
	return l.columns[targets[0]].Name
}

// check converts each value to its column's type, and clears those that are NULL.
func (l *loader) check(values [][]byte) *flaw {
	for i, col := range l.columns {
		sent := values[i]
		if sent == nil && col.DefaultsToNow && l.streamed {
			sent = asJSON(time.Now())
		}
		if sent == nil || string(sent) == "null" && col.base != "VARIANT" {
			values[i] = nil
			if col.NotNull {
				return &flaw{column: col.Name, before: "NULL result in a non-nullable column"}
			}
			continue
		}
		values[i] = col.convert(sent, l.streamed)
		if values[i] == nil {
			return &flaw{column: col.Name, before: "Failed to cast variant value ", secret: string(sent), after: " to " + col.Type}
		}
	}
	return nil
}
