package ops

import (
	"sync"
	"time"
)

// Progress says how far a long operation has come.
type Progress struct {
	Mapping, Step string
	// Done and Total count positions in the source. Total is 0 for a step whose length is not known.
	Done, Total int64
}

// progressInterval is the least time between two reports of one step.
const progressInterval = 100 * time.Millisecond

// A meter passes progress on, one report at a time. It is safe for concurrent use.
type meter struct {
	// report may be nil.
	report func(Progress)

	mu       sync.Mutex
	current  Progress
	reported time.Time
}

func (m *meter) begin(mapping, step string, total int64) {
	m.mu.Lock()
	m.current, m.reported = Progress{Mapping: mapping, Step: step, Total: total}, time.Time{}
	m.mu.Unlock()
	m.add(0)
}

func (m *meter) add(positions int64) {
	if m.report == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.current.Done += positions
	if now := time.Now(); now.Sub(m.reported) >= progressInterval {
		m.reported = now
		m.report(m.current)
	}
}
