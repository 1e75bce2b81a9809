package ui

import (
	"strings"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
	"github.com/muesli/termenv"
)

// A Tone is what a piece of text means. It is never the only sign of that, since colour may be off.
type Tone int

// The tones.
const (
	Plain Tone = iota
	Strong
	Faint
	Accent
	Good
	Warn
	Bad
	Rule
)

func coloured(light, dark string) lipgloss.Style {
	return lipgloss.NewStyle().Foreground(lipgloss.AdaptiveColor{Light: light, Dark: dark})
}

var styles = [...]lipgloss.Style{
	Strong: lipgloss.NewStyle().Bold(true),
	Faint:  coloured("242", "246"),
	Accent: coloured("25", "75"),
	Good:   coloured("28", "78"),
	Warn:   coloured("130", "214"),
	Bad:    coloured("160", "203"),
	Rule:   coloured("249", "240"),
}

// Paint colours one line of text, which must be [Safe].
func (t Tone) Paint(text string) string {
	if t == Plain || text == "" {
		return text
	}
	return styles[t].Render(text)
}

// Bold is Paint in a heavier weight.
func (t Tone) Bold(text string) string { return styles[t].Bold(true).Render(text) }

const reset = termenv.CSI + termenv.ResetSeq + "m"

// Highlight makes a bar of a painted line, across a width. With few colours or none it is in reverse video, which is no colour.
func Highlight(line string, width int) string {
	line = Fit(line, width)
	profile := lipgloss.ColorProfile()
	if profile == termenv.Ascii || profile == termenv.ANSI {
		return termenv.CSI + termenv.ReverseSeq + "m" + ansi.Strip(line) + reset
	}
	colour := "254"
	if lipgloss.HasDarkBackground() {
		colour = "237"
	}
	start := termenv.CSI + profile.Color(colour).Sequence(true) + "m"
	return start + strings.ReplaceAll(line, reset, reset+start) + reset
}
