package sqltext

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// A value is nil, a bool, a string, a time.Time, or one of these.
type (
	// A Number keeps its digits.
	Number string
	// A Variant is JSON.
	Variant string
	// A TimeOfDay is HH:MM:SS, with any fraction.
	TimeOfDay string
)

// Text is a value as TO_VARCHAR gives it. Like Snowflake, it does not keep the order of an object's keys.
func Text(value any) string {
	switch v := value.(type) {
	case string:
		return v
	case Number:
		return string(v)
	case time.Time:
		return v.UTC().Format(time.RFC3339Nano)
	case Variant:
		if v[0] != '"' && v[0] != '{' && v[0] != '[' {
			return string(v)
		}
		if v[0] == '"' && !strings.Contains(string(v), `\`) {
			return string(v[1 : len(v)-1])
		}
		var text string
		if json.Unmarshal([]byte(v), &text) == nil && v != "null" {
			return text
		}
		return sorted(v)
	}
	return fmt.Sprint(value)
}

func sorted(v Variant) string {
	text := jsontext.Value(v)
	_ = text.Format(jsontext.ReorderRawObjects(true)) // A variant is always valid.
	return string(text)
}

// floatWords are how a result spells the floats that are not numbers.
var floatWords = map[string]string{"NaN": "NaN", "Infinity": "inf", "-Infinity": "-inf"}

var synonyms = map[string]string{
	"STRING": "VARCHAR", "TEXT": "VARCHAR", "CHAR": "VARCHAR", "DOUBLE": "FLOAT", "TIMESTAMP": "TIMESTAMP_NTZ",
	"DECIMAL": "NUMBER", "NUMERIC": "NUMBER", "INT": "NUMBER", "INTEGER": "NUMBER", "BIGINT": "NUMBER",
}

// BaseType is a type without its size, and under its main name.
func BaseType(kind string) string {
	name, _, _ := strings.Cut(kind, "(")
	return cmp.Or(synonyms[name], name)
}

// Cast converts a value to a type, given by its name.
func Cast(value any, to string) any {
	to = BaseType(to)
	switch _, isVariant := value.(Variant); {
	case value == nil || isVariant && (to == "VARIANT" || to == "OBJECT" || to == "ARRAY"):
		return value
	case value == Variant("null"):
		return nil
	case to == "VARCHAR" || to == "BINARY":
		return Text(value)
	case to == "TIME":
		return TimeOfDay(Text(value))
	case to == "FLOAT" && floatWords[Text(value)] != "":
		return floatWords[Text(value)]
	case to == "NUMBER" || to == "FLOAT":
		text := Text(value)
		if _, err := strconv.ParseInt(text, 10, 64); err != nil {
			rational(text)
		}
		return Number(text)
	case to == "BOOLEAN":
		return Text(value) == "true"
	case strings.HasPrefix(to, "TIMESTAMP"):
		return timeOf(value)
	case to == "DATE":
		return timeOf(value).Truncate(24 * time.Hour)
	}
	Fail("002023", "22000", "SQL compilation error: Expression type does not match column data type, expecting %s but got %T", to, value)
	return nil
}

func rational(text string) *big.Rat {
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return new(big.Rat).SetInt64(whole)
	}
	n, ok := new(big.Rat).SetString(text)
	if !ok {
		Fail("100038", "22018", "Numeric value '%s' is not recognized", text)
	}
	return n
}

// Compare orders two values, neither of them NULL.
func Compare(a, b any) int {
	x, first := a.(time.Time)
	if y, second := b.(time.Time); first && second {
		return x.Compare(y)
	}
	for _, operand := range []any{a, b} {
		switch operand.(type) {
		case Number:
			return compareNumbers(Text(a), Text(b))
		case time.Time:
			return timeOf(a).Compare(timeOf(b))
		}
	}
	return strings.Compare(Text(a), Text(b))
}

func compareNumbers(a, b string) int {
	x, first := strconv.ParseInt(a, 10, 64)
	if y, second := strconv.ParseInt(b, 10, 64); first == nil && second == nil {
		return cmp.Compare(x, y)
	}
	return rational(a).Cmp(rational(b))
}

// member takes an object's by its key, or an array's by its Number.
func member(value, key any) any {
	v, ok := value.(Variant)
	if !ok {
		Fail("001044", "42P13", "SQL compilation error: Invalid argument types for function 'GET'. Text needs PARSE_JSON first.")
	}
	var found json.RawMessage
	if _, isIndex := key.(Number); isIndex {
		var elements []json.RawMessage
		if i, err := strconv.Atoi(Text(key)); err == nil && json.Unmarshal([]byte(v), &elements) == nil && i >= 0 && i < len(elements) {
			found = elements[i]
		}
	} else if members := (map[string]json.RawMessage{}); json.Unmarshal([]byte(v), &members) == nil {
		found = members[Text(key)]
	}
	if found == nil {
		return nil
	}
	return Variant(found)
}
