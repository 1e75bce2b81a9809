package importer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"
	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes, maxSettings = 1 << 20, 2000

// settings are a file's values as text. A key has dots between its parts, and a list's index is one of those.
type settings struct {
	values map[string]string
	// inProfile has the keys of a Spring file that count only under a profile.
	inProfile []string
	// documents is how many a YAML file has. notText has the keys whose values are numbers or the like.
	documents int
	notText   map[string]bool
}

// A format's parser may have a message that quotes a secret, so only the line is taken from that.
type format struct {
	name       string
	extensions []string
	parse      func(text string) (documents []map[string]any, line int, _ error)
}

// formats has the strictest first: nearly any text is valid as properties.
var formats = []format{
	{"JSON", []string{".json"}, parseJSON}, {"TOML", []string{".toml"}, parseTOML},
	{"YAML", []string{".yml", ".yaml"}, parseYAML}, {"properties", []string{".properties"}, parseProperties},
}

// readSettings has errors that follow the file's name in a sentence.
func readSettings(path string) (*settings, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	candidates := formats
	extension := strings.ToLower(filepath.Ext(path))
	if i := slices.IndexFunc(formats, func(f format) bool { return slices.Contains(f.extensions, extension) }); i >= 0 {
		candidates = formats[i : i+1]
	}
	for _, f := range candidates {
		documents, line, failure := f.parse(text)
		if failure == nil {
			return flatten(documents)
		}
		err = fmt.Errorf("is not valid %s, or sets a key twice; see line %d", f.name, max(line, 1))
	}
	return nil, err
}

func readText(path string) (string, error) {
	file, err := os.Open(path)
	var stored []byte
	if err == nil {
		defer func() { _ = file.Close() }()
		stored, err = io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	}
	text, _, notText := transform.String(unicode.BOMOverride(transform.Nop), string(stored))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", errors.New("does not exist; check the path")
	case err != nil:
		return "", fmt.Errorf("cannot be read: %w", errors.Unwrap(err))
	case len(stored) > maxFileBytes:
		return "", errors.New("is larger than the limit of 1 MiB; check that it is the right file")
	case notText != nil || !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return "", errors.New("is not text; save it as UTF-8")
	}
	return text, nil
}

func parseJSON(text string) (_ []map[string]any, line int, _ error) {
	var document map[string]any
	// A Decoder keeps a number's digits, and only Unmarshal refuses what follows the value.
	err := json.Unmarshal([]byte(text), new(map[string]json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line = 1 + strings.Count(text[:min(int(syntax.Offset), len(text))], "\n")
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err = errors.Join(err, decoder.Decode(&document))
	return []map[string]any{document}, line, err
}

func parseTOML(text string) (_ []map[string]any, line int, _ error) {
	var document map[string]any
	err := toml.Unmarshal([]byte(text), &document)
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ = syntax.Position()
	}
	return []map[string]any{document}, line, err
}

var lineInMessage = regexp.MustCompile(`(?i)\b(?:line |L)(\d+)`)

func lineOf(err error) (line int) {
	if found := lineInMessage.FindStringSubmatch(fmt.Sprint(err)); found != nil {
		line, _ = strconv.Atoi(found[1])
	}
	return line
}

func parseYAML(text string) (documents []map[string]any, line int, _ error) {
	err := yaml.Load([]byte(text), &documents, yaml.WithAllDocuments())
	return documents, lineOf(err), err
}

func parseProperties(text string) (_ []map[string]any, line int, _ error) {
	// The library would end a value at a \ before CR LF, where Java goes on to the next line.
	text = strings.ReplaceAll(text, "\r\n", "\n")
	loaded, err := (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes([]byte(text))
	if err != nil {
		return nil, lineOf(err), err
	}
	document := map[string]any{}
	for key, value := range loaded.Map() {
		document[key] = value
	}
	return []map[string]any{document}, 0, nil
}

// Spring writes a list's index, or a key that it must not alter, in brackets.
var brackets = strings.NewReplacer(".[", ".", "[", ".", "]", "")

// flatten lets a later document win, as Spring does.
func flatten(documents []map[string]any) (*settings, error) {
	s := &settings{values: map[string]string{}, notText: map[string]bool{}}
	for _, document := range documents {
		values := map[string]string{}
		if err := s.addValue(values, "", document); err != nil {
			return nil, err
		}
		s.documents += min(len(values), 1)
		if profile := values["spring.config.activate.on-profile"] + values["spring.profiles"]; profile != "" {
			s.inProfile = slices.AppendSeq(s.inProfile, maps.Keys(values))
		} else {
			maps.Copy(s.values, values)
		}
	}
	if len(s.values)+len(s.inProfile) > maxSettings {
		return nil, fmt.Errorf("has more than the limit of %d settings; check that it is the right file", maxSettings)
	}
	return s, nil
}

func (s *settings) addValue(values map[string]string, key string, value any) (err error) {
	const maxKeyBytes = 1000
	add := func(part, inner any) {
		if err == nil {
			err = s.addValue(values, strings.TrimPrefix(key+"."+brackets.Replace(fmt.Sprint(part)), "."), inner)
		}
	}
	if len(key) > maxKeyBytes {
		return fmt.Errorf("has a key that is longer than the limit of %d bytes", maxKeyBytes)
	}
	switch value := value.(type) {
	case map[string]any:
		for part, inner := range value {
			add(part, inner)
		}
	case map[any]any:
		for part, inner := range value {
			add(part, inner)
		}
	case []any:
		for i, inner := range value {
			add(i, inner)
		}
	default:
		if _, isTaken := values[key]; isTaken {
			return fmt.Errorf("sets %s twice; remove one", key)
		}
		if values[key] = ""; value != nil {
			_, isText := value.(string)
			values[key], s.notText[key] = fmt.Sprint(value), !isText
		}
	}
	return err
}

// keys returns them in order, with an index of 10 after one of 9.
func (s *settings) keys() []string { return slices.SortedFunc(maps.Keys(s.values), compareKeys) }

var digits = regexp.MustCompile(`\d+`)

func compareKeys(a, b string) int {
	pad := func(key string) string {
		return digits.ReplaceAllStringFunc(key, func(number string) string { return fmt.Sprintf("%9s", number) })
	}
	return strings.Compare(pad(a)+a, pad(b)+b)
}
