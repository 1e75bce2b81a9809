package protobuf

import (
	"encoding/base64"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"time"

	"evsnow/engine/internal/transform/decimal"
)

// wellKnownFields takes a message in its own form, and returns the JSON value of each field, or nil for one that is not set.
// If it is not ok, the value may still be the object that stands for one out of range.
func (m *message) wellKnownFields(value any) (_ []any, ok bool) {
	text, _ := value.(string)
	number, isNumber := value.(json.Number)
	switch m.form {
	case formBare:
		return []any{value}, value != nil
	case formValue:
		return valueFields(value), true
	case formTimestamp:
		t, err := time.Parse(time.RFC3339Nano, text)
		return []any{json.Number(strconv.FormatInt(t.Unix(), 10)), integer(t.Nanosecond())}, err == nil && !belowNanos.MatchString(text)
	case formDuration:
		return durationFields(text)
	case formDate:
		t, err := time.Parse(time.DateOnly, text)
		return []any{integer(t.Year()), integer(int(t.Month())), integer(t.Day())}, err == nil
	case formTimeOfDay:
		t, err := time.Parse(timeOfDayLayout, text)
		isValid := err == nil && !belowNanos.MatchString(text)
		return []any{integer(t.Hour()), integer(t.Minute()), integer(t.Second()), integer(t.Nanosecond())}, isValid
	case formGoogleDecimal:
		if isNumber {
			value = string(number)
		}
		return []any{value}, value != nil
	case formConfluentDecimal:
		return decimalFields(number)
	}
	return nil, false
}

// belowNanos finds digits that time.Parse would drop.
var belowNanos = regexp.MustCompile(`[.,]\d{9}0*[1-9]`)

func integer(n int) json.Number { return json.Number(strconv.Itoa(n)) }

func valueFields(value any) []any {
	switch value.(type) {
	case json.Number:
		return []any{1: value}
	case string:
		return []any{2: value}
	case bool:
		return []any{3: value}
	case map[string]any:
		return []any{4: value}
	case []any:
		return []any{5: value}
	}
	return []any{"NULL_VALUE"}
}

var durationText = regexp.MustCompile(`^(-?)(\d+)(?:\.(\d{1,9}))?s$`)

func durationFields(text string) (_ []any, ok bool) {
	parts := durationText.FindStringSubmatch(text)
	if parts == nil {
		return nil, false
	}
	sign, seconds, nanos := parts[1], parts[2], (parts[3] + "000000000")[:9]
	return []any{json.Number(sign + seconds), json.Number(sign + nanos)}, true
}

func decimalFields(number json.Number) (_ []any, ok bool) {
	unscaled, scale, err := decimal.Parse(string(number))
	if err != nil {
		return nil, false
	}
	precision := len(strings.TrimPrefix(unscaled.String(), "-"))
	b, err := decimal.Bytes(unscaled, 0)
	return []any{base64.StdEncoding.EncodeToString(b), integer(precision), integer(int(scale))}, err == nil
}
