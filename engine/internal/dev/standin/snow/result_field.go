package snow

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"evsnow/engine/internal/dev/standin/snow/sqltext"
)

// A field describes one column of a result to a driver.
type field struct {
	Name      string `json:"name"`
	Type      string `json:"type"`
	Nullable  bool   `json:"nullable"`
	Length    int    `json:"length"`
	Bytes     int    `json:"byteLength"`
	Precision int    `json:"precision"`
	Scale     int    `json:"scale"`
}

var wireTypes = map[string]string{"VARCHAR": "TEXT", "NUMBER": "FIXED", "FLOAT": "REAL"}

func (r result) field(i int) field {
	declared := r.inferredType(i)
	c, _ := newColumn(Column{Type: declared}) // It is one that the stand-in has.
	f := field{Name: r.columns[i], Type: strings.ToLower(cmp.Or(wireTypes[c.base], c.base)), Nullable: true}
	switch {
	case c.base == "NUMBER":
		f.Precision, f.Scale = c.size, c.scale
	case strings.HasPrefix(c.base, "TIME"):
		f.Scale = c.size
	default:
		f.Length, f.Bytes = c.size, c.size
	}
	return f
}

// inferredType is the declared type if there is one, and otherwise one that holds every value.
func (r result) inferredType(i int) string {
	if r.types != nil && r.types[i] != "" {
		return r.types[i]
	}
	kind, scale := "", 0
	for _, row := range r.rows {
		own := "VARCHAR"
		switch v := row[i].(type) {
		case nil:
			continue
		case sqltext.Number:
			_, fraction, _ := strings.Cut(string(v), ".")
			own, scale = "NUMBER", max(scale, len(fraction))
			if strings.ContainsAny(string(v), "eE") || len(v) > maxPrecision {
				return "FLOAT"
			}
		case bool:
			own = "BOOLEAN"
		case time.Time:
			own = "TIMESTAMP_LTZ"
		case sqltext.TimeOfDay:
			own = "TIME"
		case sqltext.Variant:
			own = "VARIANT"
		}
		if kind != "" && kind != own {
			return "VARCHAR"
		}
		kind = own
	}
	if kind == "NUMBER" {
		return fmt.Sprintf("NUMBER(%d,%d)", maxPrecision, scale)
	}
	return cmp.Or(kind, "VARCHAR")
}

// instant returns the seconds since 1970 of a time or a date, or since midnight of a time of day, and its zone as the protocol has it.
func instant(value any) (seconds int64, nanoseconds, zone int32) {
	t, ok := value.(time.Time)
	if !ok {
		t, _ = time.Parse(time.DateTime, "1970-01-01 "+sqltext.Text(value)) // Its column has checked it.
	}
	const utc = 24 * 60
	_, offset := t.Zone()
	return t.Unix(), int32(t.Nanosecond()), utc + int32(offset/60)
}

const secondsInDay = 24 * 60 * 60

// text is a value as a JSON result has it.
func (f field) text(value any, indent bool) string {
	switch v := value.(type) {
	case time.Time, sqltext.TimeOfDay:
		seconds, nanoseconds, zone := instant(v)
		switch f.Type {
		case "date":
			return strconv.FormatInt(seconds/secondsInDay, 10)
		case "timestamp_tz":
			return fmt.Sprintf("%d.%09d %d", seconds, nanoseconds, zone)
		case "text":
		default:
			return fmt.Sprintf("%d.%09d", seconds, nanoseconds)
		}
	case bool:
		if f.Type == "boolean" {
			return map[bool]string{false: "0", true: "1"}[v]
		}
	case sqltext.Variant:
		text := jsontext.Value(v)
		_ = text.Format(jsontext.ReorderRawObjects(true), jsontext.Multiline(indent)) // One with NaN or undefined stays as it is.
		return string(text)
	}
	return sqltext.Text(value)
}
