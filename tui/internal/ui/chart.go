package ui

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/NimbleMarkets/ntcharts/canvas"
	"github.com/NimbleMarkets/ntcharts/canvas/graph"
	"github.com/NimbleMarkets/ntcharts/linechart"
)

// A Chart is a line over time, with axes.
type Chart struct {
	// Points are a Step apart, and the last is at End. One below 0 is not known, and leaves a gap.
	Points []float64
	End    time.Time
	Step   time.Duration
	// Unit follows each number on the axis.
	Unit string
	// Marks are times from one to another, which are marked on the axis.
	Marks [][2]time.Time
}

// Mark is what a chart's axis has at the times that are marked.
const Mark = "▲"

// MinChartHeight leaves a line above the axis and its labels.
const MinChartHeight = 4

// Draw returns height lines.
func (c Chart) Draw(width, height int) []string {
	const leastWidth = 16
	if len(c.Points) < 2 || slices.Max(c.Points) < 0 || width < leastWidth || height < MinChartHeight {
		return []string{Faint.Paint("No figures.")}
	}
	last := float64(len(c.Points) - 1)
	plot, top := c.axes(width, height)
	origin := plot.Origin()

	dots := graph.NewBrailleGrid(plot.GraphWidth(), origin.Y, 0, last, 0, top)
	for i, value := range c.Points {
		if value < 0 {
			continue
		}
		to := dots.GridPoint(canvas.Float64Point{X: float64(i), Y: value})
		from := to
		if i > 0 && c.Points[i-1] >= 0 {
			from = dots.GridPoint(canvas.Float64Point{X: float64(i - 1), Y: c.Points[i-1]})
		}
		for _, dot := range graph.GetLinePoints(from, to) {
			dots.Set(dot)
		}
	}

	// The canvas's own view styles each cell by itself, which takes longer than all the rest of a frame.
	row := func(y, from, to int) string {
		runes := make([]rune, 0, to-from)
		for x := from; x < to; x++ {
			runes = append(runes, max(plot.Canvas.Cell(canvas.Point{X: x, Y: y}).Rune, ' '))
		}
		return string(runes)
	}
	var lines []string
	for y, pattern := range dots.BraillePatterns() {
		lines = append(lines, Faint.Paint(row(y, 0, origin.X+1))+Accent.Paint(strings.ReplaceAll(string(pattern), "\u2800", " ")))
	}
	return append(lines, Faint.Paint(row(origin.Y, 0, origin.X+1))+c.markedAxis(plot.GraphWidth()), Faint.Paint(row(origin.Y+1, 0, width)))
}

// axes returns them with the value at the top. They have round labels.
func (c Chart) axes(width, height int) (_ linechart.Model, top float64) {
	const timeLabelWidth, mostLabels = 13, 4
	rows := height - 2
	rowsPerLabel := max((rows+mostLabels-1)/mostLabels, min(2, rows-1), 1)
	top = roundUp(slices.Max(c.Points)*float64(rowsPerLabel)/float64(rows)) * float64(rows) / float64(rowsPerLabel)
	layout := "15:04"
	if c.Step*time.Duration(len(c.Points)) < 5*time.Minute {
		layout = time.TimeOnly
	}
	plot := linechart.New(width, height, 0, float64(len(c.Points)-1), 0, top,
		linechart.WithXYSteps(timeLabelWidth, rowsPerLabel),
		linechart.WithXLabelFormatter(func(_ int, x float64) string { return c.timeAt(x).Local().Format(layout) }),
		linechart.WithYLabelFormatter(func(_ int, y float64) string { return short(y) + c.Unit }),
	)
	plot.DrawXYAxisAndLabel()
	return plot, top
}

func (c Chart) timeAt(point float64) time.Time {
	return c.End.Add(time.Duration((point - float64(len(c.Points)-1)) * float64(c.Step)))
}

func (c Chart) markedAxis(width int) string {
	isMarked := func(x int) bool {
		points := float64(len(c.Points)) / float64(width)
		from, to := c.timeAt(float64(x)*points), c.timeAt(float64(x+1)*points)
		return slices.ContainsFunc(c.Marks, func(m [2]time.Time) bool { return m[0].Before(to) && !m[1].Before(from) })
	}
	var axis strings.Builder
	for x := 0; x < width; {
		first, marked := x, isMarked(x)
		for x++; x < width && isMarked(x) == marked; {
			x++
		}
		if marked {
			axis.WriteString(Warn.Paint(strings.Repeat(Mark, x-first)))
		} else {
			axis.WriteString(Faint.Paint(strings.Repeat("─", x-first)))
		}
	}
	return axis.String()
}

// roundUp returns the next number that is easy to read on an axis.
func roundUp(n float64) float64 {
	if n <= 0 {
		return 1
	}
	power := math.Pow(10, math.Floor(math.Log10(n)))
	for _, digits := range []float64{1, 1.5, 2, 3, 4, 5, 6, 8} {
		if digits*power >= n {
			return digits * power
		}
	}
	return 10 * power
}

// short has three digits at most.
func short(n float64) string {
	units := []string{"", "k", "M", "G"}
	for n >= 999.5 && len(units) > 1 {
		n, units = n/1000, units[1:]
	}
	return strconv.FormatFloat(n, 'g', 3, 64) + units[0]
}
