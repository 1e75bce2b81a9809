package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"evsnow/schemas"
)

// A node is one table, list or setting of the schema.
type node struct {
	Type        string   `json:"type"`
	Title       string   `json:"title"`
	Description string   `json:"description"`
	Where       string   `json:"x-where"`
	Default     any      `json:"default"`
	Enum        []string `json:"enum"`
	Format      string   `json:"format"`
	Deprecated  bool     `json:"deprecated"`
	Secret      bool     `json:"x-secret"`
	// Env lists the setting's variables. Inherits is the path of the setting that stands in for it.
	Env      []string `json:"x-env"`
	Inherits string   `json:"x-inherits"`

	// A table has Properties. Closed makes an unknown key in it an error, not a warning.
	Properties map[string]*node `json:"properties"`
	Order      []string         `json:"x-order"`
	Required   []string         `json:"required"`
	Closed     bool             `json:"-"`
	// A list has Items, and a table of keyed tables has Entries.
	Items      *node           `json:"items"`
	Entries    *node           `json:"-"`
	Additional json.RawMessage `json:"additionalProperties"`
	// Numbered is how the keys begin that the environment can make and change.
	Numbered string `json:"x-numbered"`

	rules *jsonschema.Schema
}

// schema panics only on an embedded file that no test could have passed with.
var schema = sync.OnceValue(func() *node {
	const name = "urn:evsnow:schema"
	text := schemas.JSON()
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	for format, check := range formats {
		compiler.RegisterFormat(&jsonschema.Format{Name: format, Validate: func(value any) error {
			if text, _ := value.(string); text != "" {
				return check(text)
			}
			return nil
		}})
	}
	root := &node{}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err := errors.Join(err, json.Unmarshal(text, root), compiler.AddResource(name, document)); err != nil {
		panic(err)
	}
	root.bind(compiler.MustCompile(name))
	return root
})

func (n *node) bind(rules *jsonschema.Schema) {
	n.rules, n.Closed = rules, string(n.Additional) == "false"
	if n.Default != nil {
		n.Default, _ = n.coerce(n.Default)
	}
	for key, child := range n.Properties {
		child.bind(rules.Properties[key])
	}
	// Texts in a list or in pairs make one setting between them.
	if n.Items != nil && n.Items.Type == "string" {
		n.Items = nil
	} else if n.Items != nil {
		n.Items.bind(rules.Items2020)
	}
	entries, ok := rules.AdditionalProperties.(*jsonschema.Schema)
	if !ok || entries.Properties == nil {
		return
	}
	if err := json.Unmarshal(n.Additional, &n.Entries); err == nil {
		n.Entries.bind(entries)
	}
}

func (n *node) isSetting() bool { return n.Properties == nil && n.Entries == nil && n.Items == nil }

// find returns the node at a dotted path, or nil, and the key of the keyed table on the way.
func (n *node) find(path string) (found *node, key string) {
	for part := range strings.SplitSeq(path, ".") {
		switch {
		case n == nil || path == "":
			return n, key
		case n.Entries != nil:
			n, key = n.Entries, part
		case n.Items != nil:
			n = n.Items
		default:
			n = n.Properties[part]
		}
	}
	return n, key
}

// accept coerces a value from TOML or from a variable, and validates it.
func (n *node) accept(raw any) (any, error) {
	value, err := n.coerce(raw)
	if err != nil {
		return nil, err
	}
	return value, n.validate(value)
}

var booleans = map[string]bool{
	"true": true, "t": true, "yes": true, "y": true, "on": true, "1": true,
	"false": false, "f": false, "no": false, "n": false, "off": false, "0": false,
}

// coerce is as lax as Pydantic, which reads Python EvSnow's settings.
func (n *node) coerce(raw any) (any, error) {
	switch n.Type {
	case "array":
		return coerceList(raw)
	case "object":
		return coercePairs(raw)
	}
	text, isText := raw.(string)
	switch raw.(type) {
	case string:
	case int64, float64, bool:
		text = fmt.Sprint(raw)
	default:
		return nil, fmt.Errorf("must be one value, not a table, a list or a date; write %s", n.expected())
	}
	if n.Secret && isText {
		return text, nil
	}
	text = strings.TrimSpace(text)
	if n.Format == "snowflake-account" {
		// The options of a pasted JDBC URL say nothing of the account, and may have a password.
		text, _, _ = strings.Cut(text, "?")
	}
	number, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	isNumber := err == nil && !math.IsNaN(number) && !math.IsInf(number, 0)
	truth, isBoolean := booleans[strings.ToLower(text)]

	switch {
	case n.Type == "boolean" && isBoolean:
		return truth, nil
	case n.Type == "number" && isNumber:
		return number, nil
	case n.Type == "integer" && isNumber && number == math.Trunc(number) && math.Abs(number) <= math.MaxInt32:
		return int64(number), nil
	case n.Type == "integer" && isNumber && number == math.Trunc(number):
		return nil, fmt.Errorf("%s is out of range; write %s", text, n.expected())
	case n.Type != "string":
		return nil, fmt.Errorf("%.40q is not %s", text, n.expected())
	case !isText && n.Secret:
		return nil, errors.New("must be text; put it in quotes")
	case !isText:
		return nil, fmt.Errorf("must be text; write %q, with the quotes", text)
	}
	if i := slices.IndexFunc(n.Enum, func(choice string) bool { return strings.EqualFold(choice, text) }); i >= 0 {
		return n.Enum[i], nil
	}
	return text, nil
}

var errNotAList = errors.New(`must be a list of texts; write ["a", "b"]`)

func coerceList(raw any) (List, error) {
	if text, ok := raw.(string); ok {
		return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }), nil
	}
	items, ok := raw.([]any)
	list := make(List, len(items))
	for i := 0; ok && i < len(items); i++ {
		list[i], ok = items[i].(string)
		list[i] = strings.TrimSpace(list[i])
	}
	if !ok {
		return nil, errNotAList
	}
	return list, nil
}

func coercePairs(raw any) (Pairs, error) {
	pairs := Pairs{}
	if text, ok := raw.(string); ok {
		for pair := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
			name, value, ok := strings.Cut(pair, "=")
			if !ok {
				return nil, errors.New("must be names with values; write a=b, c=d")
			}
			pairs[strings.TrimSpace(name)] = strings.TrimSpace(value)
		}
		return pairs, nil
	}
	members, ok := raw.(map[string]any)
	for name, value := range members {
		pairs[name], ok = value.(string)
		if !ok {
			break
		}
	}
	if !ok {
		return nil, errors.New(`must be names with texts, and a name that has a dot goes in quotes; write { "a.b" = "c" }`)
	}
	return pairs, nil
}

// validate puts the validator's verdict in words for a person.
func (n *node) validate(value any) error {
	switch several := value.(type) {
	case Pairs:
		return nil
	case List:
		items := make([]any, len(several))
		for i, item := range several {
			items[i] = item
		}
		value = items
	}
	failure, ok := errors.AsType[*jsonschema.ValidationError](n.rules.Validate(value))
	if !ok {
		return nil
	}
	for len(failure.Causes) > 0 {
		failure = failure.Causes[0]
	}
	switch cause := failure.ErrorKind.(type) {
	case *kind.Format:
		return cause.Err
	case *kind.Enum:
		return fmt.Errorf("%.40q is not a choice; write %s", value, n.expected())
	case *kind.MaxLength:
		return fmt.Errorf("may have at most %d characters", cause.Want)
	case *kind.MinLength, *kind.MinItems:
		return errors.New("must not be empty")
	}
	return fmt.Errorf("%v is out of range; write %s", value, n.expected())
}

// expected describes the values that the setting takes.
func (n *node) expected() string {
	if len(n.Enum) > 0 {
		return `"` + strings.Join(n.Enum, `" or "`) + `"`
	}
	text := map[string]string{
		"boolean": "true or false", "integer": "a whole number", "number": "a number", "string": "text in quotes",
	}[n.Type]
	switch r := n.rules; {
	case r.Minimum != nil && r.Maximum != nil:
		return text + " from " + r.Minimum.RatString() + " to " + r.Maximum.RatString()
	case r.Minimum != nil:
		return text + " of " + r.Minimum.RatString() + " or more"
	case r.ExclusiveMinimum != nil:
		return text + " above " + r.ExclusiveMinimum.RatString()
	}
	return text
}

// variables returns the setting's variables within the keyed table key. A key
// that the user chose may begin some other program's variables too, so in a
// numbered table it gets one only for a secret, which has nowhere else to go.
func (n *node) variables(key string, numbered bool) []string {
	if !numbered && !n.Secret {
		return nil
	}
	if key == "" {
		return n.Env
	}
	names := make([]string, len(n.Env))
	for i, name := range n.Env {
		names[i] = strings.Replace(name, "{KEY}", key, 1)
	}
	return names
}

// isNumbered reports whether key is one whose settings all have variables.
func (n *node) isNumbered(key string) bool {
	digits, ok := strings.CutPrefix(key, n.Numbered)
	return n.Numbered == "" || (ok && digits != "" && strings.Trim(digits, "0123456789") == "")
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}
