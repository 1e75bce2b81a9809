// Package history remembers what a run has been through, in fixed memory: each mapping's figures, and the incidents.
package history

import (
	"time"

	"evsnow/engine/internal/flow"
)

// Unknown is a point for which there is no figure.
const Unknown = -1

// points is how many each span has, about.
const points = 180

// Spans are the lengths of time for which figures are kept. A longer one has coarser steps.
var Spans = [...]time.Duration{3 * time.Minute, 15 * time.Minute, 3 * time.Hour, 24 * time.Hour}

// A History is one mapping's figures over a span. Each has a point for each step, the last of which began at End.
type History struct {
	End  time.Time
	Step time.Duration
	// Rate is the mean of the events a second. Lag, and AckSeconds as in a mapping's AckTime, are the highest. -1 is not known.
	Rate, Lag, AckSeconds []float64
}

type point struct {
	rate, lag, ack float32
	samples        int32
}

// A ring has the points of one span, each at its step's number since 1970.
type ring struct {
	points [points]point
	newest int64
}

type series [len(Spans)]ring

func stepOf(span time.Duration, at time.Time) int64 { return at.UnixNano() / int64(span/points) }

func (s *series) add(at time.Time, m flow.MappingStatus) {
	for i, span := range Spans {
		r := &s[i]
		// Steps with no sample, as when the machine was asleep, must not keep their old points.
		for step := max(r.newest+1, stepOf(span, at)-points+1); step <= stepOf(span, at); step++ {
			r.points[step%points], r.newest = point{lag: Unknown, ack: Unknown}, step
		}
		p := &r.points[r.newest%points]
		p.samples++
		p.rate += (float32(m.EventsPerSecond) - p.rate) / float32(p.samples)
		p.lag = max(p.lag, float32(m.Lag))
		if m.AckTime > 0 {
			p.ack = max(p.ack, float32(m.AckTime.Seconds()))
		}
	}
}

// history takes the shortest span that is at least as long as the one given.
func (s *series) history(span time.Duration) History {
	i := 0
	for i < len(Spans)-1 && Spans[i] < span {
		i++
	}
	r, step := &s[i], Spans[i]/points
	h := History{End: time.Unix(0, r.newest*int64(step)), Step: step}
	for n := r.newest + 1; n <= r.newest+points; n++ {
		p := r.points[n%points]
		if p.samples == 0 {
			p = point{rate: Unknown, lag: Unknown, ack: Unknown}
		}
		h.Rate, h.Lag, h.AckSeconds = append(h.Rate, float64(p.rate)), append(h.Lag, float64(p.lag)), append(h.AckSeconds, float64(p.ack))
	}
	return h
}
