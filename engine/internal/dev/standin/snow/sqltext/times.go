package sqltext

import (
	"strconv"
	"strings"
	"time"
)

// units are those of a fixed length. All times are in UTC, so a day is one of them.
var units = map[string]time.Duration{
	"MILLISECOND": time.Millisecond, "SECOND": time.Second, "MINUTE": time.Minute, "HOUR": time.Hour, "DAY": 24 * time.Hour,
}

// timeFunctions take a unit, and then so many values.
var timeFunctions = map[string]struct {
	arguments int
	call      func(unit time.Duration, v []any) any
}{
	"DATE_TRUNC": {1, func(unit time.Duration, v []any) any { return timeOf(v[0]).Truncate(unit) }},
	"DATEADD": {2, func(unit time.Duration, v []any) any {
		return timeOf(v[1]).Add(unit * time.Duration(rational(Text(v[0])).Num().Int64()))
	}},
	// It counts the boundaries between two times.
	"DATEDIFF": {2, func(unit time.Duration, v []any) any {
		return Number(strconv.FormatInt(int64(timeOf(v[1]).Truncate(unit).Sub(timeOf(v[0]).Truncate(unit))/unit), 10))
	}},
}

func (p *Parser) timeFunction(name string) Expression {
	p.Need("(")
	word := strings.ToUpper(strings.Trim(p.next(), "'"))
	p.Need(",")
	f, unit, arguments := timeFunctions[name], units[strings.TrimSuffix(word, "S")], List(p, p.Expression)
	p.Need(")")
	if unit == 0 || len(arguments) != f.arguments {
		Fail("002151", "22023", "SQL compilation error: the sandbox has no %s of %s with %d more arguments", name, word, len(arguments))
	}
	return strict(func(v []any) any { return f.call(unit, v) }, arguments...)
}

func timeOf(value any) time.Time {
	if t, ok := value.(time.Time); ok {
		return t
	}
	for _, layout := range []string{time.RFC3339Nano, "2006-01-02T15:04:05", time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if t, err := time.Parse(layout, Text(value)); err == nil {
			return t
		}
	}
	Fail("100035", "22007", "Timestamp '%s' is not recognized", Text(value))
	return time.Time{}
}
