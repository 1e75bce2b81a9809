package ui

import (
	"fmt"
	"math"
	"strconv"
	"time"
)

// Number groups thousands.
func Number[N int | int64](n N) string {
	digits := strconv.FormatInt(int64(n), 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Count is a number with its noun.
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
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

// Age is a [Duration] in whole seconds, for a clock that runs.
func Age(d time.Duration) string {
	if d < 10*time.Second {
		return fmt.Sprintf("%ds", max(d, 0)/time.Second)
	}
	return Duration(d)
}
