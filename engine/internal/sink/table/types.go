package table

import (
	"fmt"
	"strconv"
	"strings"

	"evsnow/engine/internal/client/catalog"
)

// Snowflake's default sizes.
const (
	defaultLength    = 16 << 20
	defaultPrecision = 38
	nanoDigits       = 9
)

// microDigits is what Iceberg's times have after the seconds, but for the timestamps of version 3 that have nanoseconds.
const microDigits = 6

// A sqlType is a type under its main name, with its sizes filled in.
type sqlType struct {
	name string
	// size is a length, a NUMBER's precision, or the digits after a time's seconds.
	size, scale int
}

// parseType reads a type from the settings or from DESCRIBE. A bare TIMESTAMP has no zone, as in the casts.
func parseType(kind string) sqlType {
	parts := strings.FieldsFunc(strings.ToUpper(kind), func(r rune) bool { return strings.ContainsRune("(,) ", r) })
	size := func(i, byDefault int) int {
		if i >= len(parts) {
			return byDefault
		}
		if n, err := strconv.Atoi(parts[i]); err == nil {
			return n
		}
		return byDefault // It is a word, such as COLLATE.
	}
	switch family := catalog.FamilyOf(kind); {
	case family == "text" && parts[0] == "CHAR":
		return sqlType{name: "VARCHAR", size: size(1, 1)}
	case family == "text":
		return sqlType{name: "VARCHAR", size: size(1, defaultLength)}
	case family == "number":
		return sqlType{"NUMBER", size(1, defaultPrecision), size(2, 0)}
	case family == "float":
		return sqlType{name: "FLOAT"}
	case family == "time" && parts[0] == "TIMESTAMP":
		return sqlType{name: "TIMESTAMP_NTZ", size: size(1, nanoDigits)}
	case family == "time" || family == "TIME":
		return sqlType{name: parts[0], size: size(1, nanoDigits)}
	case family == "variant":
		return sqlType{name: parts[0]}
	default:
		return sqlType{name: family}
	}
}

func (t sqlType) isTimestamp() bool { return catalog.FamilyOf(t.name) == "time" }

func (t sqlType) String() string {
	switch {
	case t.name == "NUMBER":
		return fmt.Sprintf("NUMBER(%d,%d)", t.size, t.scale)
	case t.name == "VARCHAR" || t.name == "TIME" || t.isTimestamp():
		return fmt.Sprintf("%s(%d)", t.name, t.size)
	}
	return t.name
}

// holds reports whether a column takes every value of another type, and keeps it as it is.
func (t sqlType) holds(other sqlType) bool {
	sameKind := t.name == other.name ||
		(t.name == "TIMESTAMP_TZ" && other.name == "TIMESTAMP_LTZ") ||
		(t.name == "VARIANT" && (other.name == "OBJECT" || other.name == "ARRAY"))
	return sameKind && t.scale >= other.scale && t.size-t.scale >= other.size-other.scale
}

// holdsAnything is true of the columns that lose nothing of any value, though they keep it in another form.
func (t sqlType) holdsAnything() bool {
	return t.name == "VARIANT" || (t.name == "VARCHAR" && t.size >= defaultLength)
}

// widensTo reports whether ALTER can give a column another type. It can change neither a scale, nor the digits of a time.
func (t sqlType) widensTo(other sqlType) bool {
	return t.name == other.name && t.scale == other.scale && (t.name == "VARCHAR" || t.name == "NUMBER")
}

func (t sqlType) isSemiStructured() bool { return catalog.FamilyOf(t.name) == "variant" }
