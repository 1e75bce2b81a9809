package ui

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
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

// Number groups thousands.
func Number[N int | int64](n N) string {
	digits := strconv.FormatInt(int64(n), 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Rate is a number of events a second.
func Rate(perSecond float64) string { return Number(int64(math.Round(perSecond))) }

// Bytes is a size in decimal units.
func Bytes[N int | float64](n N) string {
	switch size := float64(n); {
	case size < 1e3:
		return fmt.Sprintf("%.0f B", size)
	case size < 1e6:
		return fmt.Sprintf("%.0f KB", size/1e3)
	case size < 1e9:
		return fmt.Sprintf("%.1f MB", size/1e6)
	default:
		return fmt.Sprintf("%.1f GB", size/1e9)
	}
}

// Duration has two units at most.
func Duration(d time.Duration) string {
	switch s := int64(d.Seconds()); {
	case s < 10:
		return fmt.Sprintf("%.1fs", max(d, 0).Seconds())
	case s < 100:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	case s < 48*3600:
		return fmt.Sprintf("%dh%02dm", s/3600, s/60%60)
	default:
		return fmt.Sprintf("%dd%02dh", s/86400, s/3600%24)
	}
}

// Count is a number with its noun.
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

var (
	heights = []rune(" ▁▂▃▄▅▆▇█")
	widths  = []rune(" ▏▎▍▌▋▊▉█")
)

// Sparkline draws the last width samples on one line, the newest at the right, scaled to their peak.
func Sparkline(samples []float64, width int) string {
	samples = samples[max(len(samples)-width, 0):]
	line := []rune(Spaces(width - len(samples)))
	for _, sample := range samples {
		// The peak stops short of the top, so that it does not run into the line above.
		eighths := 1
		if sample > 0 {
			eighths = int(math.Ceil(sample / slices.Max(samples) * 7))
		}
		line = append(line, heights[min(max(eighths, 1), 7)])
	}
	return string(line)
}

// Bar fills a share of width cells. Any share above zero shows.
func Bar(share float64, width int) string {
	if !(share > 0) {
		return Spaces(width)
	}
	eighths := int(math.Ceil(min(share, 1) * float64(8*width)))
	return Fit(strings.Repeat("█", eighths/8)+strings.TrimSpace(string(widths[eighths%8])), width)
}

// Age is a [Duration] in whole seconds, for a clock that runs.
func Age(d time.Duration) string {
	if d < 10*time.Second {
		return fmt.Sprintf("%ds", max(d, 0)/time.Second)
	}
	return Duration(d)
}
