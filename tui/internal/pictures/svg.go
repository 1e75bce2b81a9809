package main

import (
	"bytes"
	"fmt"
	"html"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	cellWidth, cellHeight, margin = 9, 18, 12
	foreground                    = "#d0d0d0"
)

var (
	styleCode = regexp.MustCompile(`\x1b\[([\d;]*)m`)
	// A piece is a style, a line's end, a gap, or a word. Each word is placed by itself, so no font can shift a column.
	piece = regexp.MustCompile(styleCode.String() + `|\n| +|[^\x1b\n ]+`)
)

type style struct {
	colour string
	// background is empty for the screen's own.
	background string
	bold       bool
}

func (s *style) apply(codes []string) {
	for i := 0; i < len(codes); i++ {
		switch codes[i] {
		case "", "0":
			*s = style{colour: foreground}
		case "1", "22":
			s.bold = codes[i] == "1"
		case "39":
			s.colour = foreground
		case "49":
			s.background = ""
		case "38":
			i += 2
			s.colour = palette(codes[i])
		case "48":
			i += 2
			s.background = palette(codes[i])
		}
	}
}

// palette is xterm's, above the sixteen colours that the console does not use.
func palette(code string) string {
	index, _ := strconv.Atoi(code)
	if index >= 232 {
		return "#" + strings.Repeat(fmt.Sprintf("%02x", 8+10*(index-232)), 3)
	}
	levels, cube := [...]int{0, 95, 135, 175, 215, 255}, max(index-16, 0)
	return fmt.Sprintf("#%02x%02x%02x", levels[cube/36], levels[cube/6%6], levels[cube%6])
}

const (
	pictureWidth, pictureHeight = width*cellWidth + 2*margin, height*cellHeight + 2*margin
	opening                     = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" ` +
		`font-family="DejaVu Sans Mono,Menlo,Consolas,monospace" font-size="15">
<rect width="100%%" height="100%%" rx="8" fill="#171717"/>
`
)

// linesOf returns the elements of each line of a screen. A style may go on from one line to the next.
func linesOf(screen string) (lines []string) {
	var b strings.Builder
	current, column := style{colour: foreground}, 0
	for _, match := range piece.FindAllStringSubmatch(screen, -1) {
		text, cells := match[0], utf8.RuneCountInString(match[0])
		if current.background != "" && text[0] >= ' ' {
			fmt.Fprintf(&b, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s" shape-rendering="crispEdges"/>`,
				margin+column*cellWidth, margin+len(lines)*cellHeight, cells*cellWidth, cellHeight, current.background)
		}
		switch text[0] {
		case '\x1b':
			current.apply(strings.Split(match[1], ";"))
		case '\n':
			lines, column = append(lines, b.String()), 0
			b.Reset()
		case ' ':
			column += cells
		default:
			weight := ""
			if current.bold {
				weight = ` font-weight="bold"`
			}
			fmt.Fprintf(&b, `<text x="%d" y="%d" textLength="%d" fill="%s"%s>%s</text>`,
				margin+column*cellWidth, margin+(len(lines)+1)*cellHeight-4, cells*cellWidth, current.colour, weight, html.EscapeString(text))
			column += cells
		}
	}
	return lines
}

func svg(screen string) []byte {
	return fmt.Appendf(nil, opening+"%s\n</svg>\n", pictureWidth, pictureHeight, strings.Join(linesOf(screen), "\n"))
}

// animation has its frames one below the other, and steps through them. A viewer that does not animate shows the first.
// A line that is in several frames is stored once.
func animation(screens []string) []byte {
	var lines, frames bytes.Buffer
	ids := map[string]int{"": 0}
	for n, screen := range screens {
		fmt.Fprintf(&frames, `<g transform="translate(0 %d)">`, n*pictureHeight)
		for _, line := range linesOf(screen) {
			if _, stored := ids[line]; !stored {
				ids[line] = len(ids)
				fmt.Fprintf(&lines, "<g id=\"l%d\">%s</g>\n", ids[line], line)
			}
			if line != "" {
				fmt.Fprintf(&frames, `<use href="#l%d"/>`, ids[line])
			}
		}
		frames.WriteString("</g>\n")
	}
	return fmt.Appendf(nil, opening+`<style>
@keyframes play { to { transform: translateY(-%dpx) } }
@media (prefers-reduced-motion: no-preference) { #frames { animation: play %dms steps(%d) infinite } }
</style>
<defs>
%s</defs>
<g id="frames">
%s</g>
</svg>
`, pictureWidth, pictureHeight, len(screens)*pictureHeight, len(screens)*int(frameTime.Milliseconds()), len(screens), &lines, &frames)
}
