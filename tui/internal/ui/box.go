package ui

import "strings"

// A Box is a frame with words in its edges.
type Box struct {
	Title string
	// Note stands at the right of the lower edge.
	Note string
	// Focused draws heavier lines, which show without colour too.
	Focused bool
	// Open leaves out the sides.
	Open bool
	// Scroll is marked on the right side, if not all the lines are in view.
	Scroll Scroll
}

// A Scroll says that Shown lines are in view, from Top on, out of Total.
type Scroll struct{ Top, Shown, Total int }

// marks reports whether a line of a side has the mark. That touches an end only if the view is there.
func (s Scroll) marks(line, lines int) bool {
	if s.Total <= s.Shown || s.Shown <= 0 {
		return false
	}
	size := max(lines*s.Shown/s.Total, 1)
	free, hidden := lines-size, s.Total-s.Shown
	first := free * s.Top / hidden
	if s.Top > 0 && free > 1 {
		first = max(first, 1)
	}
	return line >= first && line < first+size
}

// BoxMargin is the width that a box's edges and padding take; its edges take two lines.
const BoxMargin = 4

// Draw returns exactly height lines, of exactly width cells. With one line, that is only the title.
func (b Box) Draw(content []string, width, height int) []string {
	edges, tone, title := []rune("╭╮╰╯─│"), Rule, Strong
	if b.Focused {
		edges, tone, title = []rune("┏┓┗┛━┃"), Accent, Accent
	}
	rule := func(n int) string { return strings.Repeat(string(edges[4]), max(n, 0)) }
	label := func(text string) string {
		text = Safe(text)
		if text == "" {
			return ""
		}
		return " " + Fit(text, min(Width(text), width-6)) + " "
	}
	top, bottom, side := label(b.Title), label(b.Note), tone.Paint(string(edges[5]))
	if b.Open {
		side = " "
	}

	if height == 1 {
		return []string{tone.Paint(rule(2)) + title.Paint(top) + tone.Paint(rule(width-2-Width(top)))}
	}
	lines := make([]string, 0, height)
	lines = append(lines, tone.Paint(string(edges[0])+rule(1))+title.Bold(top)+tone.Paint(rule(width-3-Width(top))+string(edges[1])))
	for i := range height - 2 {
		var line string
		if i < len(content) {
			line = content[i]
		}
		right := side
		if b.Scroll.marks(i, height-2) {
			right = tone.Paint("█")
		}
		lines = append(lines, side+" "+Fit(line, width-BoxMargin)+" "+right)
	}
	return append(lines, tone.Paint(string(edges[2])+rule(width-3-Width(bottom)))+Faint.Paint(bottom)+tone.Paint(rule(1)+string(edges[3])))
}
