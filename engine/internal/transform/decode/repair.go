package decode

import (
	"bytes"
	"fmt"
)

// Repair corrects the two faults that Azure's logs have: strings in single quotes, and raw line breaks or tabs within strings.
// It leaves valid JSON as it is.
func Repair(text []byte) []byte {
	repaired := make([]byte, 0, len(text)+len(text)/16)
	// quote is the one that opened the current string, or 0 between strings.
	var quote byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote == 0 && (c == '"' || c == '\''):
			quote, repaired = c, append(repaired, '"')
		case quote == 0:
			repaired = append(repaired, c)
		case c == '\\' && i+1 < len(text):
			i++
			if text[i] != '\'' {
				repaired = append(repaired, c)
			}
			repaired = append(repaired, text[i])
		case c == quote && (c == '"' || endsValue(text[i+1:])):
			quote, repaired = 0, append(repaired, '"')
		case c == '"':
			repaired = append(repaired, '\\', c)
		case c < ' ':
			repaired = fmt.Appendf(repaired, `\u%04x`, c)
		default:
			repaired = append(repaired, c)
		}
	}
	return repaired
}

// endsValue tells a closing quote from an apostrophe, by what follows it.
func endsValue(rest []byte) bool {
	rest = bytes.TrimLeft(rest, " \t\r\n")
	return len(rest) == 0 || bytes.IndexByte([]byte(",:}]"), rest[0]) >= 0
}
