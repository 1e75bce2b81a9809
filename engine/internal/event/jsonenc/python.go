package jsonenc

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"
)

// AppendPython appends a decoded AMQP value as JSON in the style of Python's
// json.dumps, which is what tables that Python EvSnow filled already hold.
// Unlike Python it loses nothing and always writes valid JSON: bytes that are
// not text are wrapped, and NaN and the infinities are strings. Keys are sorted,
// because their order does not survive decoding.
func AppendPython(dst []byte, value any) []byte {
	switch v := value.(type) {
	case nil:
		return append(dst, "null"...)
	case string:
		return AppendPythonString(dst, v)
	case []byte:
		return AppendPythonString(dst, string(v))
	case bool:
		return strconv.AppendBool(dst, v)
	case int64:
		return strconv.AppendInt(dst, v, 10)
	case int32:
		return strconv.AppendInt(dst, int64(v), 10)
	case float64:
		return appendPythonFloat(dst, v)
	case time.Time:
		return strconv.AppendInt(dst, v.UnixMilli(), 10)
	case map[string]any:
		return appendPythonObject(dst, v)
	case []any:
		return appendPythonList(dst, len(v), func(dst []byte, i int) []byte { return AppendPython(dst, v[i]) })
	}
	return appendPythonRare(dst, reflect.ValueOf(value))
}

// appendPythonRare handles the many AMQP types that events seldom carry.
func appendPythonRare(dst []byte, v reflect.Value) []byte {
	switch {
	case v.CanInt():
		return strconv.AppendInt(dst, v.Int(), 10)
	case v.CanUint():
		return strconv.AppendUint(dst, v.Uint(), 10)
	case v.CanFloat():
		return appendPythonFloat(dst, v.Float())
	}
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			return AppendPython(dst, nil)
		}
		return AppendPython(dst, v.Elem().Interface())
	case reflect.Slice:
		return appendPythonList(dst, v.Len(), func(dst []byte, i int) []byte { return AppendPython(dst, v.Index(i).Interface()) })
	case reflect.Map:
		return appendPythonMap(dst, v)
	case reflect.Struct:
		// A described value: its descriptor and its content.
		members := map[string]any{}
		for field, value := range v.Fields() {
			if field.IsExported() {
				members[strings.ToLower(field.Name)] = value.Interface()
			}
		}
		return appendPythonObject(dst, members)
	}
	// Symbols, and UUIDs in their usual form.
	return AppendPythonString(dst, fmt.Sprint(v.Interface()))
}

// appendPythonMap writes a map of any keys. A key that is not a string becomes its JSON text.
// If two keys would then be the same, the map is written as a list of pairs.
func appendPythonMap(dst []byte, v reflect.Value) []byte {
	members := make(map[string]any, v.Len())
	var pairs []any
	for key, value := range v.Seq2() {
		name, isString := key.Interface().(string)
		if !isString {
			name = strings.Trim(string(AppendPython(nil, key.Interface())), `"`)
		}
		members[name] = value.Interface()
		pairs = append(pairs, []any{key.Interface(), value.Interface()})
	}
	if len(members) == len(pairs) {
		return appendPythonObject(dst, members)
	}
	slices.SortFunc(pairs, func(a, b any) int { return bytes.Compare(AppendPython(nil, a), AppendPython(nil, b)) })
	return AppendPython(dst, pairs)
}

func appendPythonObject(dst []byte, members map[string]any) []byte {
	keys := make([]string, 0, 16)
	for key := range members {
		keys = append(keys, key)
	}
	slices.Sort(keys)

	start := len(dst)
	dst = append(dst, '{')
	for _, key := range keys {
		dst = AppendPython(AppendPythonKey(dst, key), members[key])
	}
	dst = append(dst, '}')
	if len(keys) == 1 && keys[0] == wrapperKey {
		return AppendWrapper(dst[:start], bytes.Clone(dst[start:]))
	}
	return dst
}

// AppendPythonKey starts the next member of the object that dst ends in.
func AppendPythonKey(dst []byte, key string) []byte {
	if dst[len(dst)-1] != '{' {
		dst = append(dst, ", "...)
	}
	if !utf8.ValidString(key) {
		return append(AppendWrapperText(dst, []byte(key)), ": "...)
	}
	return append(AppendPythonString(dst, key), ": "...)
}

func appendPythonList(dst []byte, n int, appendItem func(dst []byte, i int) []byte) []byte {
	dst = append(dst, '[')
	for i := range n {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		dst = appendItem(dst, i)
	}
	return append(dst, ']')
}

// AppendPythonString is [AppendPython] for a string. It writes only ASCII.
func AppendPythonString(dst []byte, s string) []byte {
	// Unlike JSON, Python escapes DEL.
	if isPlainASCII([]byte(s)) && strings.IndexByte(s, 0x7f) < 0 {
		return append(append(append(dst, '"'), s...), '"')
	}
	if !utf8.ValidString(s) {
		return AppendWrapper(dst, []byte(s))
	}
	dst = append(dst, '"')
	for _, r := range s {
		switch {
		case r > 0xFFFF:
			high, low := utf16.EncodeRune(r)
			dst = appendUnicodeEscape(appendUnicodeEscape(dst, high), low)
		case r > '~' || escapes[r] == 'u':
			dst = appendUnicodeEscape(dst, r)
		case escapes[r] != 0:
			dst = append(dst, '\\', escapes[r])
		default:
			dst = append(dst, byte(r))
		}
	}
	return append(dst, '"')
}

func appendPythonFloat(dst []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return AppendFloat(dst, f, 64)
	case size >= 1e16 || (size < 1e-4 && size != 0):
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.AppendFloat(dst, f, 'f', 1, 64)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}
