package ui

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// Safe makes untrusted text one harmless line, by escaping whatever could control the terminal.
func Safe(text string) string {
	if !strings.ContainsFunc(text, unsafe) {
		return text
	}
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if unsafe(r) {
			b.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		} else {
			b.WriteRune(r)
		}
		text = text[size:]
	}
	return b.String()
}

func unsafe(r rune) bool {
	return unicode.IsControl(r) ||
		(r > unicode.MaxASCII && (r == utf8.RuneError || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)))
}

// Width is the number of cells that text takes.
func Width(text string) int { return ansi.StringWidth(text) }

// Fit cuts or pads a line to exactly width cells.
func Fit(line string, width int) string {
	used := Width(line)
	if used > width {
		line = ansi.Truncate(line, max(width, 0), "…")
		used = Width(line)
	}
	return line + Spaces(width-used)
}

// Spaces returns n spaces, or none if n is negative.
func Spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }

// Spread puts left and right at the ends of a line. If they do not fit, left is cut.
func Spread(left, right string, width int) string {
	return Fit(Fit(left, width-Width(right))+right, width)
}

// Wrap makes untrusted text safe and breaks it into painted lines. Its own line breaks are kept.
func Wrap(tone Tone, text string, width int) []string {
	var lines []string
	for paragraph := range strings.SplitSeq(text, "\n") {
		for line := range strings.SplitSeq(ansi.Wrap(Safe(paragraph), max(width, 2), ""), "\n") {
			// ansi.Wrap lets a hyphen at the edge run past the width.
			for part := range strings.SplitSeq(ansi.Hardwrap(line, max(width, 2), true), "\n") {
				lines = append(lines, tone.Paint(part))
			}
		}
	}
	return lines
}

// Hang is Wrap after a painted label, under which the later lines are indented.
func Hang(label string, tone Tone, text string, width int) []string {
	lines := Wrap(tone, text, width-Width(label))
	for i := range lines {
		lines[i], label = label+lines[i], Spaces(Width(label))
	}
	return lines
}
