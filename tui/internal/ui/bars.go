package ui

import (
	"math"
	"slices"
	"strings"
)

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
