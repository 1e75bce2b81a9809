package sqltext

import (
	"crypto/md5"
	"encoding/binary"
	"encoding/json"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A function takes a fixed number of values, none of them NULL.
type function struct {
	arguments int
	call      func(v []any) any
}

var functions = map[string]function{
	"TO_VARCHAR":       {1, func(v []any) any { return Cast(v[0], "VARCHAR") }},
	"UPPER":            {1, func(v []any) any { return strings.ToUpper(Text(v[0])) }},
	"LOWER":            {1, func(v []any) any { return strings.ToLower(Text(v[0])) }},
	"TRIM":             {1, func(v []any) any { return strings.Trim(Text(v[0]), " ") }},
	"LENGTH":           {1, func(v []any) any { return Number(strconv.Itoa(utf8.RuneCountInString(Text(v[0])))) }},
	"TO_DATE":          {1, func(v []any) any { return Cast(v[0], "DATE") }},
	"TO_TIMESTAMP_LTZ": {1, func(v []any) any { return Cast(v[0], "TIMESTAMP_LTZ") }},
	"TO_TIMESTAMP_NTZ": {1, func(v []any) any { return Cast(v[0], "TIMESTAMP_NTZ") }},
	"ROUND": {2, func(v []any) any {
		return Number(rational(Text(v[0])).FloatString(int(min(rational(Text(v[1])).Num().Int64(), 37))))
	}},
	"TRY_PARSE_JSON": {1, func(v []any) any {
		if !json.Valid([]byte(Text(v[0]))) {
			return nil
		}
		return Variant(strings.TrimSpace(Text(v[0])))
	}},
	"CONTAINS": {2, func(v []any) any { return strings.Contains(Text(v[0]), Text(v[1])) }},
	"MOD":      {2, func(v []any) any { return calculate(v[0], "%", v[1]) }},
	"LEFT": {2, func(v []any) any {
		text := []rune(Text(v[0]))
		return string(text[:max(min(int64(len(text)), rational(Text(v[1])).Num().Int64()), 0)])
	}},
	"MD5_NUMBER_LOWER64": {1, func(v []any) any {
		digest := md5.Sum([]byte(Text(v[0])))
		return Number(strconv.FormatUint(binary.BigEndian.Uint64(digest[8:]), 10))
	}},
	"TO_JSON": {1, func(v []any) any {
		if _, ok := v[0].(Variant); !ok {
			Fail("001044", "42P13", "SQL compilation error: Invalid argument types for function 'TO_JSON'")
		}
		return sorted(v[0].(Variant))
	}},
	"PARSE_JSON": {1, func(v []any) any {
		if !json.Valid([]byte(Text(v[0]))) {
			Fail("100069", "22P02", "Error parsing JSON")
		}
		return Variant(strings.TrimSpace(Text(v[0])))
	}},
}

func call(name string, arguments []Expression) Expression {
	if name == "COALESCE" && len(arguments) > 1 {
		return func(row Row) any {
			values := append(slices.DeleteFunc(evaluate(arguments, row), func(v any) bool { return v == nil }), nil)
			return values[0]
		}
	}
	if name == "IFF" && len(arguments) == 3 {
		return firstThatHolds(arguments[0], arguments[1], constant(true), arguments[2])
	}
	if name == "ROUND" && len(arguments) == 1 {
		arguments = append(arguments, constant(Number("0")))
	}
	if functions[name].arguments != len(arguments) {
		Fail("002140", "42601", "SQL compilation error: Unknown function %s of %d arguments", name, len(arguments))
	}
	return strict(functions[name].call, arguments...)
}

// quotientDigits is how many digits after the point Snowflake gives a quotient of whole numbers.
const quotientDigits = 6

// calculate keeps every digit, except in a quotient. A remainder has the sign of a.
func calculate(a any, sign string, b any) any {
	if sign == "||" {
		return Text(a) + Text(b)
	}
	x, y := rational(Text(a)), rational(Text(b))
	if y.Sign() == 0 && (sign == "/" || sign == "%") {
		Fail("100051", "22012", "Division by zero")
	}
	switch sign {
	case "+":
		x.Add(x, y)
	case "-":
		x.Sub(x, y)
	case "*":
		x.Mul(x, y)
	case "/":
		return Number(x.Quo(x, y).FloatString(quotientDigits))
	case "%":
		quotient := new(big.Rat).Quo(x, y)
		quotient.SetInt(new(big.Int).Quo(quotient.Num(), quotient.Denom()))
		x.Sub(x, quotient.Mul(quotient, y))
	}
	if x.IsInt() {
		return Number(x.Num().String())
	}
	digits, _ := x.FloatPrec()
	return Number(x.FloatString(digits))
}
