package main

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func number(n int64) string { return strconv.FormatInt(n, 10) }

func optional(n *int64) string {
	if n == nil {
		return "-"
	}
	return number(*n)
}

// known returns nil for a count that is negative, which stands for none or unknown.
func known(n int64) *int64 {
	if n < 0 {
		return nil
	}
	return &n
}

// withSpaces turns a word of the JSON output into one for people.
func withSpaces(word string) string { return strings.ReplaceAll(word, "_", " ") }

// printable spells out whatever is not a visible character or a space. So it is one line, and cannot drive the terminal.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		}
	}
	return out.String()
}

func cut(text string, width int) string { return ansi.Truncate(text, width, "…") }

// fit cuts or pads text to a width, in the terminal's cells.
func fit(text string, width int) string {
	text = cut(text, width)
	return text + strings.Repeat(" ", max(width-ansi.StringWidth(text), 0))
}

// wrap breaks text between words if it can.
func wrap(text string, width int) []string {
	return strings.Split(ansi.Hardwrap(ansi.Wordwrap(text, width, ""), width, true), "\n")
}
