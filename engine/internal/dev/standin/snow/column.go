package snow

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"evsnow/engine/internal/dev/standin/snow/sqltext"
)

const (
	defaultTextLength   = 16 << 20 // characters
	defaultBinaryLength = 8 << 20  // bytes
	maxPrecision        = 38
	maxFractionDigits   = 9 // of a second
)

// Column declares a column. Type is VARCHAR[(n)], STRING, NUMBER[(p[,s])], FLOAT, BOOLEAN,
// DATE, TIME[(p)], TIMESTAMP[_NTZ|_LTZ|_TZ][(p)], BINARY[(n)], VARIANT, OBJECT or ARRAY.
type Column struct {
	Name, Type string
	NotNull    bool
	// DefaultsToNow acts on SQL and on appends. A file that is loaded by name gives NULL.
	DefaultsToNow bool
}

type column struct {
	Column
	// base is the type without its size, and under its main name.
	base string
	// size is a length, a NUMBER's precision, or the digits after a time's seconds.
	size, scale int
}

var typeSyntax = regexp.MustCompile(`^([A-Z_]+)(?:\((\d+)(?:,(\d+))?\))?$`)

func newColumn(declared Column) (column, error) {
	col := column{Column: declared}
	unsupported := fmt.Errorf("column %s: type %q is not supported", declared.Name, declared.Type)
	parts := typeSyntax.FindStringSubmatch(strings.ToUpper(strings.ReplaceAll(declared.Type, " ", "")))
	if parts == nil {
		return col, unsupported
	}
	col.base = sqltext.BaseType(parts[1])
	switch col.base {
	case "VARCHAR":
		col.size = intOr(parts[2], defaultTextLength)
		if parts[1] == "CHAR" {
			col.size = intOr(parts[2], 1)
		}
	case "BINARY":
		col.size = intOr(parts[2], defaultBinaryLength)
	case "NUMBER":
		col.size, col.scale = intOr(parts[2], maxPrecision), intOr(parts[3], 0)
		if col.size < 1 || col.size > maxPrecision || col.scale > col.size {
			return col, unsupported
		}
	case "TIME", "TIMESTAMP_NTZ", "TIMESTAMP_LTZ", "TIMESTAMP_TZ":
		col.size = intOr(parts[2], maxFractionDigits)
		if col.size > maxFractionDigits {
			return col, unsupported
		}
	case "FLOAT", "BOOLEAN", "DATE", "OBJECT", "VARIANT", "ARRAY":
	default:
		return col, unsupported
	}
	return col, nil
}

func intOr(digits string, fallback int) int {
	if n, err := strconv.Atoi(digits); err == nil {
		return n
	}
	return fallback
}

// described is the type as DESCRIBE spells it: under its main name, and with its size.
func (c column) described() string {
	switch c.base {
	case "NUMBER":
		return fmt.Sprintf("NUMBER(%d,%d)", c.size, c.scale)
	case "VARCHAR", "BINARY", "TIME", "TIMESTAMP_NTZ", "TIMESTAMP_LTZ", "TIMESTAMP_TZ":
		return fmt.Sprintf("%s(%d)", c.base, c.size)
	}
	return c.base
}

// selected is what SELECT gives for a stored value that is not NULL.
func (c column) selected(stored jsontext.Value) any {
	if c.base == "NUMBER" && c.scale > 0 {
		whole, fraction, _ := strings.Cut(string(stored), ".")
		return sqltext.Number(whole + "." + fraction + strings.Repeat("0", c.scale-len(fraction)))
	}
	return sqltext.Cast(sqltext.Variant(stored), c.base)
}
