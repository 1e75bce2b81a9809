package inspect

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"

	"evsnow/engine"
	"evsnow/engine/ops"
	"evsnow/internal/pipeline"
)

// The browser holds at most keptEvents, and shares them among the partitions within these limits.
const keptEvents, leastEach, mostEach = 2000, 5, 200

// An event is one in the browser's list.
type event struct {
	ops.Event
	// letters is the mapping's count of dead letters when the event's fate was told.
	letters int64
}

func (e *event) id() string {
	return e.Mapping + " " + e.Partition + " " + strconv.FormatInt(e.Sequence, 10)
}

// only is the range that has just this event.
func (e *event) only() ops.Range {
	sequence := strconv.FormatInt(e.Sequence, 10)
	return ops.Range{Mapping: e.Mapping, Partition: e.Partition, From: sequence, To: sequence}
}

func oldestFirst(a, b *event) int {
	return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Sequence, b.Sequence), strings.Compare(a.Partition, b.Partition))
}

func newestFirst(a, b *event) int { return oldestFirst(b, a) }

// passed is the fate of an event that the run has passed since it was found, if that may have made a dead letter of it.
const passed = "passed"

// advance keeps a fate true as the run's positions move, without asking the source again.
func (e *event) advance(m *engine.Mapping, p *engine.Partition) {
	switch {
	case p == nil || (e.Fate != "unread" && e.Fate != "in_flight") || e.Sequence > max(p.Received, p.Durable):
	case e.Sequence > p.Durable:
		e.Fate = "in_flight"
	case e.Reason != "":
		e.Fate = "dead_letter"
	case e.Screen.Rows == 0:
		e.Fate = "filtered"
	case e.Screen.Rows > 0 && m.DeadLetters == e.letters:
		e.Fate = "durable"
	default:
		e.Fate = passed
	}
}

// A search gathers what a run finds, on the run's goroutines. A screen that is slow, or is covered, never holds it up.
type search struct {
	order func(a, b *event) int

	mu       sync.Mutex
	fresh    []event
	progress ops.Progress
	notes    []string
}

func (s *search) run(ctx context.Context, p pipeline.Pipeline, options ops.EventsOptions) (pipeline.None, error) {
	return pipeline.Events.Watch(ctx, p, options, func(step pipeline.EventsStep) {
		s.mu.Lock()
		defer s.mu.Unlock()
		switch {
		case step.Event != nil:
			if s.fresh = append(s.fresh, event{Event: *step.Event}); len(s.fresh) >= 2*keptEvents {
				s.fresh = s.first(s.fresh)
			}
		case step.Progress != nil:
			s.progress = *step.Progress
		case !slices.Contains(s.notes, step.Note):
			const keptNotes = 3
			s.notes = append(s.notes[max(len(s.notes)+1-keptNotes, 0):], step.Note)
		}
	})
}

// first keeps those that come first in the list.
func (s *search) first(events []event) []event {
	slices.SortFunc(events, func(a, b event) int { return s.order(&a, &b) })
	return slices.Delete(events, min(len(events), keptEvents), len(events))
}

// take returns the events that have come since the last call.
func (s *search) take() (fresh []event, _ ops.Progress, notes []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fresh, s.fresh = s.fresh, nil
	return fresh, s.progress, slices.Clone(s.notes)
}

// findOne reads one event again.
func findOne(ctx context.Context, p pipeline.Pipeline, options ops.EventsOptions) (found ops.Event, _ error) {
	_, err := pipeline.Events.Watch(ctx, p, options, func(step pipeline.EventsStep) {
		if step.Event != nil {
			found = *step.Event
		}
	})
	if err == nil && found.Mapping == "" {
		err = errors.New("the source no longer gives this event")
	}
	return found, err
}
