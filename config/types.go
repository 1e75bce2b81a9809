package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

const masked = "********"

// A Secret prints, logs and marshals as asterisks. Only a conversion to string reveals it.
type Secret string

func (s Secret) String() string {
	if s == "" {
		return ""
	}
	return masked
}

// GoString hides the secret from %#v.
func (s Secret) GoString() string { return s.String() }

// MarshalText hides the secret from JSON and from logs.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// Seconds is a length of time, which may have a fraction.
type Seconds float64

// Duration is s, or about a century if it is longer.
func (s Seconds) Duration() time.Duration {
	const century = 100 * 365 * 24 * 60 * 60
	return time.Duration(min(s, century) * Seconds(time.Second))
}

// A List is several values. In a variable, commas separate them.
type List []string

func (l List) String() string { return strings.Join(l, ", ") }

// Pairs are values by name. In a variable they are written a=b, c=d.
type Pairs map[string]string

func (p Pairs) String() string {
	var pairs List
	for _, name := range slices.Sorted(maps.Keys(p)) {
		pairs = append(pairs, name+"="+p[name])
	}
	return pairs.String()
}

// An Identifier is the name of a Snowflake object as it was configured. As in
// SQL, its case matters only if it is in double quotes.
type Identifier string

// Bare is the name as written, without its quotes.
func (id Identifier) Bare() string {
	if !id.Quoted() {
		return string(id)
	}
	return strings.ReplaceAll(string(id[1:len(id)-1]), `""`, `"`)
}

// Quoted reports whether the name's case is to be kept.
func (id Identifier) Quoted() bool { return len(id) > 1 && id[0] == '"' && id[len(id)-1] == '"' }

// Stored is the name as Snowflake keeps it, which is how a URL spells it.
func (id Identifier) Stored() string {
	if id.Quoted() {
		return id.Bare()
	}
	return strings.ToUpper(string(id))
}

// SQL is the name for a statement. It is always quoted, so no name is ever a keyword or more SQL.
func (id Identifier) SQL() string { return `"` + strings.ReplaceAll(id.Stored(), `"`, `""`) + `"` }

// With returns the name of another object: this one's as it is stored, and then a suffix.
func (id Identifier) With(suffix string) Identifier {
	return Identifier(strings.TrimSuffix(id.SQL(), `"`) + suffix + `"`)
}

const maxIdentifier = 255

var identifierSyntax = regexp.MustCompile(`^([_$-]*[\pL\pN][\pL\pN_$-]*|"([^"\pC]|"")+")$`)

func checkIdentifier(text string) error {
	switch {
	case len([]rune(Identifier(text).Bare())) > maxIdentifier:
		return fmt.Errorf("a name has at most %d characters", maxIdentifier)
	case identifierSyntax.MatchString(text):
		return nil
	case strings.Contains(text, "."):
		return fmt.Errorf("%q has a dot; give one name here, without its database or schema", text)
	}
	return errors.New(`a name has letters, digits, _, $ and -; put any other name in double quotes, which in TOML is '"My name"'`)
}

// A FullName is a database, a schema and an object, with dots between them. Each is an [Identifier].
type FullName string

var fullNameSyntax = regexp.MustCompile(`^((?:"[^"]*")+|[^."]+)\.((?:"[^"]*")+|[^."]+)\.((?:"[^"]*")+|[^."]+)$`)

// Parts are all empty unless there are three.
func (n FullName) Parts() (database, schema, object Identifier) {
	if m := fullNameSyntax.FindStringSubmatch(string(n)); m != nil {
		return Identifier(m[1]), Identifier(m[2]), Identifier(m[3])
	}
	return "", "", ""
}

// Stored is the name as Snowflake keeps it, for people to read.
func (n FullName) Stored() string { return n.join(Identifier.Stored) }

// SQL is the name for a statement.
func (n FullName) SQL() string { return n.join(Identifier.SQL) }

func (n FullName) join(form func(Identifier) string) string {
	database, schema, object := n.Parts()
	if object == "" {
		return ""
	}
	return form(database) + "." + form(schema) + "." + form(object)
}

func checkFullName(text string) error {
	database, schema, object := FullName(text).Parts()
	if object == "" {
		return errors.New(`give all three parts of the name, as in "OBSERVABILITY.PUBLIC.EVENTS"`)
	}
	return cmp.Or(checkIdentifier(string(database)), checkIdentifier(string(schema)), checkIdentifier(string(object)))
}
