package table

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
)

// normalize gives one text for all the ways to write a value of a column. It begins with "=", so that empty text differs from NULL.
func (r *rowReader) normalize(column int, text string) string {
	switch kind := r.types[column]; {
	case kind.isSemiStructured() && parseType(r.columns[column].Type).name == "VARCHAR":
		// The text is stored as a string, unless the pipe parses it.
		_ = json.Unmarshal([]byte(text), &text)
		text = normalizeJSON(text)
	case kind.isSemiStructured() || parseType(r.columns[column].Type).isSemiStructured():
		text = normalizeJSON(text)
	case kind.name == "NUMBER":
		text = normalizeNumber(text)
	case kind.name == "FLOAT":
		if f, err := strconv.ParseFloat(text, 64); err == nil {
			text = fmt.Sprint(f)
		}
	case kind.isTimestamp() || kind.name == "TIME":
		for _, layout := range []string{kind.layout(), "2006-01-02T15:04:05"} {
			if t, err := time.Parse(layout, text); err == nil {
				lastDigit := time.Duration(math.Pow10(nanoDigits - kind.size))
				return "=" + t.UTC().Truncate(lastDigit).Format(kind.layout())
			}
		}
	}
	return "=" + text
}

func normalizeNumber(text string) string {
	if n, ok := new(big.Rat).SetString(text); ok {
		digits, _ := n.FloatPrec()
		return n.FloatString(digits)
	}
	return text
}

// normalizeJSON allows for a VARIANT, which keeps neither spacing, nor the order of keys, nor the zeros that end a fraction.
func normalizeJSON(text string) string {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	if !json.Valid([]byte(text)) || decoder.Decode(&value) != nil {
		return text
	}
	written, _ := json.Marshal(withNormalNumbers(value)) // It came from JSON.
	return string(written)
}

func withNormalNumbers(value any) any {
	switch v := value.(type) {
	case json.Number:
		return json.Number(normalizeNumber(string(v)))
	case []any:
		for i := range v {
			v[i] = withNormalNumbers(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = withNormalNumbers(v[key])
		}
	}
	return value
}
