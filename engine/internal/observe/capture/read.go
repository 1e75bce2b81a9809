package capture

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"evsnow/engine/internal/event/jsonenc"
	"evsnow/engine/internal/source"
)

// maxFileBytes has room for the largest event, escaped.
const maxFileBytes = 128 << 20

var isCapture = regexp.MustCompile(`^f_\d+\.json$`).MatchString

// Files returns a capture's files, oldest first: those in a folder, or the one that path names. For any other file it returns none.
func Files(path string) (files []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		if isCapture(filepath.Base(path)) {
			files = []string{path}
		}
		return files, err
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if isCapture(entry.Name()) {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	if err == nil && files == nil {
		err = fmt.Errorf("%s is a folder with no captured events, whose files are named f_<time>.json", path)
	}
	return files, err
}

// An Event is a captured one, to be sent again.
type Event struct {
	source.Message
	Origin
	Stamp source.Stamp
}

// Read returns a file's event.
func Read(path string) (m Event, err error) {
	file, err := os.Open(path)
	if err != nil {
		return m, err
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes))
	if err != nil {
		return m, err
	}
	content = wrapNonFinite(content)
	// Only the keys that are sent are decoded, so the others may hold anything.
	var e struct {
		Origin
		ContentType string `json:"content_type"`
		Body        *string
		Exact       []byte `json:"body_base64"`
		Properties  map[string]json.RawMessage
	}
	err = json.Unmarshal(content, &e)
	if err == nil && e.Body == nil {
		err = errors.New("it has no body")
	}
	if err != nil {
		return m, fmt.Errorf("%s is not a captured event (%w); one is a JSON object of at most %d MiB, whose body is text. "+
			"Fix it or remove it", path, err, maxFileBytes>>20)
	}
	m = Event{source.Message{Body: e.Exact, ContentType: e.ContentType, Properties: map[string]any{}}, e.Origin, stampOf(content)}
	if m.Body == nil {
		m.Body = []byte(*e.Body)
	}
	for name, text := range e.Properties {
		m.Properties[name] = property(text)
	}
	return m, nil
}

// textOrNonFinite matches a JSON string, or one of the words that Python writes for a float although JSON has none.
var textOrNonFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?Infinity|NaN`)

const nonFinitePrefix = `{"$float":"`

func wrapNonFinite(content []byte) []byte {
	if json.Valid(content) {
		return content
	}
	return textOrNonFinite.ReplaceAllFunc(content, func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		return fmt.Appendf(nil, `%s%s"}`, nonFinitePrefix, match)
	})
}

// maxDepth bounds how often a nested property is decoded. What is deeper stays JSON text.
const maxDepth = 16

// property returns the value that a producer sent. A whole number beyond 64 bits stays text, since it would be rounded.
func property(text []byte) any { return nestedProperty(text, maxDepth) }

func nestedProperty(text []byte, depth int) any {
	if b, ok := jsonenc.Unwrap(text); ok {
		return b
	}
	if word, ok := bytes.CutPrefix(text, []byte(nonFinitePrefix)); ok {
		if f, err := strconv.ParseFloat(string(bytes.TrimSuffix(word, []byte(`"}`))), 64); err == nil {
			return f
		}
	}
	var members map[string]json.RawMessage
	var items []json.RawMessage
	var whole int64
	var value any
	switch {
	case text[0] == '{' && depth > 0 && json.Unmarshal(text, &members) == nil:
		decoded := map[string]any{}
		for name, member := range members {
			decoded[name] = nestedProperty(member, depth-1)
		}
		return decoded
	case text[0] == '[' && depth > 0 && json.Unmarshal(text, &items) == nil:
		decoded := []any{}
		for _, item := range items {
			decoded = append(decoded, nestedProperty(item, depth-1))
		}
		return decoded
	case text[0] != 'n' && json.Unmarshal(text, &whole) == nil:
		return whole
	case text[0] != '{' && text[0] != '[' && bytes.ContainsAny(text, `".eEl`) && json.Unmarshal(text, &value) == nil:
		return value
	}
	return string(text)
}
