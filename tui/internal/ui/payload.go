package ui

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// hexBytes is as much of a binary payload as is worth a look.
const hexBytes = 192

// Payload shows the start of a payload of size bytes: JSON indented, other text as it is, and anything else as hex.
func Payload(start string, size, width int) []string {
	// A cut may have fallen within a character.
	text := start
	for cut := 0; size > len(start) && cut < utf8.UTFMax && !utf8.ValidString(text); cut++ {
		text = text[:len(text)-1]
	}
	shown := len(text)
	var indented bytes.Buffer
	switch {
	case size == 0:
		return []string{Faint.Paint("(empty)")}
	case !utf8.ValidString(text):
		shown = min(len(start), hexBytes)
		text = hexOf([]byte(start[:shown]), width)
	case json.Indent(&indented, []byte(text), "", "  ") == nil:
		text = indented.String()
	}
	var lines []string
	for line := range strings.SplitSeq(text, "\n") {
		content := strings.TrimLeft(line, " ")
		lines = append(lines, Hang(Spaces(min(len(line)-len(content), width/2)), Plain, content, width)...)
	}
	if shown < size {
		lines = append(lines, Faint.Paint("… the first "+Number(shown)+" of "+Count(size, "byte")))
	}
	return lines
}

func hexOf(data []byte, width int) string {
	const dumpWidth = 78
	if width >= dumpWidth {
		return strings.TrimSpace(hex.Dump(data))
	}
	var lines []string
	for some := range slices.Chunk(data, max((width+1)/12*4, 1)) {
		lines = append(lines, fmt.Sprintf("% x", some))
	}
	return strings.Join(lines, "\n")
}
