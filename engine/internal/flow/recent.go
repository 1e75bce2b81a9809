package flow

import (
	"slices"
	"time"
)

const (
	// Each partition keeps the start of its last few records, to be looked at.
	recentEvents = 5
	// ShownBytes is as much of a payload as is kept for showing.
	ShownBytes = 2 << 10
)

// An Event is a record that was read.
type Event struct {
	Sequence int64
	Enqueued time.Time
	// Body is the start of a body of Size bytes.
	Body string
	Size int
}

type recentEvent struct {
	Event
	// body is reused, so that keeping an event allocates nothing.
	body []byte
}

func (p *partition) remember(records Records) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := max(records.Len()-recentEvents, 0); i < records.Len(); i++ {
		position, enqueued := records.At(i)
		body, slot := records.Body(i), &p.recent[p.remembered%recentEvents]
		slot.Event, slot.body = Event{Sequence: position.Sequence, Enqueued: enqueued, Size: len(body)}, append(slot.body[:0], shown(body)...)
		p.remembered++
	}
}

func shown(payload []byte) []byte { return payload[:min(len(payload), ShownBytes)] }

// Recent returns the last events that a partition has read, the newest first. It moves no position.
func (m *Mapping) Recent(partition string) (events []Event) {
	p := m.partition(partition)
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := max(p.remembered-recentEvents, 0); i < p.remembered; i++ {
		slot := p.recent[i%recentEvents]
		slot.Body = string(slot.body)
		events = append(events, slot.Event)
	}
	slices.Reverse(events)
	return events
}
