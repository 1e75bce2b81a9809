package verdict

import (
	"slices"
	"time"

	"evsnow/engine"
	"evsnow/tui/internal/ui"
)

// paceSeconds is how far back the lag is compared. A lag of up to that many seconds of traffic is only what is on its way.
const paceSeconds = 10

// A pace is how a mapping's lag moves, which allows for the events that keep arriving.
// If it is behind and neither figure is set, it is too early to tell.
type pace struct {
	isBehind bool
	left     time.Duration
	// growth is in events a second.
	growth float64
}

func keepsUp(m engine.Mapping) bool { return !paceOf(m).isBehind }

func paceOf(m engine.Mapping) pace {
	samples := m.LagHistory[max(len(m.LagHistory)-paceSeconds, 0):]
	isSmall := float64(m.Lag) <= paceSeconds*m.EventsPerSecond && m.Behind < paceSeconds*time.Second
	switch {
	case m.Lag <= 0 || (isSmall && m.State == engine.Running):
		return pace{}
	case m.State != engine.Running:
		return pace{isBehind: true}
	}
	if shrinking := shrinkingOf(samples); shrinking > 0 {
		return pace{isBehind: true, left: max(time.Duration(float64(m.Lag)/shrinking*float64(time.Second)), time.Second)}
	}
	// What has been read only waits for its batch to fill.
	if !slices.ContainsFunc(m.Partitions, func(p engine.Partition) bool { return p.Lag > 0 && p.Head > p.Received }) {
		return pace{}
	}
	// The lag is known to grow only if it has done so while events were being delivered.
	rates := m.History[max(len(m.History)-paceSeconds, 0):]
	if len(samples) < paceSeconds || slices.Min(samples) <= 0 || slices.Contains(rates, 0) {
		// One event that has just come to an idle mapping is no backlog.
		return pace{isBehind: m.Lag > int64(len(m.Partitions))}
	}
	return pace{isBehind: true, growth: -shrinkingOf(samples)}
}

// shrinkingOf is by how many events a second the lag falls. After a wait it counts from the peak, since the rise before that is over.
func shrinkingOf(samples []float64) float64 {
	const leastSamples, clearlyBelow = 3, 0.8
	if len(samples) < leastSamples {
		return 0
	}
	last := samples[len(samples)-1]
	if peak := slices.Max(samples); last < clearlyBelow*peak {
		samples = samples[slices.Index(samples, peak):]
	}
	return (samples[0] - last) / float64(len(samples)-1)
}

// Pace says in words how a mapping's lag moves.
func Pace(m engine.Mapping) string {
	switch p := paceOf(m); {
	case m.Lag == 0:
		return "caught up"
	case !p.isBehind:
		return "keeping up: the lag is what is on its way"
	case m.State != engine.Running:
		return "no estimate while it is " + string(m.State)
	case p.left > 0:
		return "caught up in about " + ui.Age(p.left)
	case p.growth > 0:
		return "not catching up: the lag grows by " + ui.Rate(p.growth) + " a second"
	}
	return "too early to tell when it will catch up"
}
