package history

import (
	"maps"
	"time"

	"evsnow/engine/internal/flow"
)

// A Recorder is given the mappings' status at least once a second. The zero value has seen none. It is not safe for concurrent use.
type Recorder struct {
	mappings  map[string]*mapping
	incidents incidents
}

// A mapping is what is remembered of one.
type mapping struct {
	series series
	state  flow.State
	since  time.Time
	// seen is when it was last observed. counts has the count that each of its problems had then, and newest the time of the latest.
	seen, newest time.Time
	counts       map[problemKey]int64
}

// Observe sets each mapping's Since, and returns the incidents: the active ones first, and then the latest first.
func (r *Recorder) Observe(now time.Time, all []flow.MappingStatus) []Incident {
	if r.mappings == nil {
		r.mappings = map[string]*mapping{}
	}
	for i := range all {
		status := &all[i]
		m := r.mappings[status.Name]
		if m == nil {
			m = &mapping{counts: map[problemKey]int64{}}
			r.mappings[status.Name] = m
		}
		state := status.State
		if state == flow.Stalled {
			state = flow.Waiting
		}
		if state != m.state {
			m.state, m.since = state, now
		}
		status.Since, m.seen = m.since, now
		r.incidents.observe(now, m, status)
	}
	if len(r.mappings) > len(all) {
		// A stream has ended.
		maps.DeleteFunc(r.mappings, func(_ string, m *mapping) bool { return !m.seen.Equal(now) })
	}
	return r.incidents.list(now)
}

// Sample adds to the figures of the mappings that have been observed.
func (r *Recorder) Sample(now time.Time, all []flow.MappingStatus) {
	for _, status := range all {
		if m := r.mappings[status.Name]; m != nil {
			m.series.add(now, status)
		}
	}
}

// History is zero for a mapping that has no figures.
func (r *Recorder) History(name string, span time.Duration) History {
	if m := r.mappings[name]; m != nil && m.series[0].newest > 0 {
		return m.series.history(span)
	}
	return History{}
}
