package flow

// Pause stops reading, or with false resumes it. What was read still becomes durable, and the partitions are kept.
func (m *Mapping) Pause(paused bool) {
	m.paused.Store(paused)
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.partitions {
		p.wake()
	}
}

// IsPaused is true also while another state shows, such as waiting.
func (m *Mapping) IsPaused() bool { return m.paused.Load() }

// Report shows trouble that was found outside the loop. A count of 0 updates a problem's details, and counts nothing.
func (m *Mapping) Report(stage Stage, e *Error, count int64) { m.problems.report(stage, "", e, count) }

// SetRejected gives the count of rejected rows, for a sink whose channels do not report it.
func (m *Mapping) SetRejected(total int64) {
	m.counters.rejected.Store(total)
	m.rejectedChecked.Store(true)
}
