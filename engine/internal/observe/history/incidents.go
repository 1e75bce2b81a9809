package history

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"evsnow/engine/internal/flow"
)

const (
	maxIncidents = 200
	// retryGap is longer than the wait between two retries, so a cause that has not come again for that long is over.
	retryGap = 6 * time.Second
	// sameIncident is how soon a cause must come back to go on as the same incident.
	sameIncident = 30 * time.Second
	// silentWait is how long a mapping may wait with no error before that is an incident of its own.
	silentWait = 3 * time.Second
)

// An Incident is one cause of trouble, in any number of mappings, from when it began until it was over.
type Incident struct {
	// ID tells it from an earlier one with the same cause.
	ID int64
	// Problem is its latest repeat. But Count is the sum over the mappings, and First and Last are the incident's own.
	flow.Problem
	Mappings []string
	// Active says that it still goes on. Once it is over, Last is when that was.
	Active bool
}

type incident struct {
	Incident
	// until is how long it stays active with no further sign.
	until time.Time
}

type incidents struct {
	// all has the oldest first, and latest the last one of each cause.
	all    []*incident
	latest map[string]*incident
	lastID int64
}

type problemKey struct {
	stage flow.Stage
	what  string
	// first tells a problem from the same one before its mapping was restarted.
	first int64
}

// isAboutEvents reports whether a problem is about single events, and so is not what a mapping waits for.
func isAboutEvents(p flow.Problem, m *flow.MappingStatus) bool {
	return p.Stage != m.WaitingOn && slices.Contains(eventStages, p.Stage)
}

var eventStages = []flow.Stage{flow.StageRejected, flow.StageDeadLetter, flow.StageConvert, flow.StageRetention, flow.StageCapture}

func (s *incidents) observe(now time.Time, m *mapping, status *flow.MappingStatus) {
	fresh := 0
	for fresh < len(status.Problems) && status.Problems[fresh].Last.After(m.newest) {
		fresh++
	}
	for _, p := range slices.Backward(status.Problems[:fresh]) {
		key := problemKey{p.Stage, p.What, p.First.UnixNano()}
		before, repeats := m.counts[key]
		m.counts[key], m.newest = p.Count, p.Last
		if p.Count -= before; repeats {
			p.First = p.Last
		}
		until := p.Last.Add(retryGap)
		if status.State == flow.Running && !isAboutEvents(p, status) {
			// The mapping has already recovered.
			until = p.Last
		}
		s.add(p, until)
	}
	if len(m.counts) > 2*len(status.Problems) {
		clear(m.counts)
		for _, p := range status.Problems {
			m.counts[problemKey{p.Stage, p.What, p.First.UnixNano()}] = p.Count
		}
	}
	s.keepActive(now, m, status)
}

// keepActive is for the cause of a failure or a wait, which lasts even if it is not reported again.
func (s *incidents) keepActive(now time.Time, m *mapping, status *flow.MappingStatus) {
	if m.state != flow.Failed && (m.state != flow.Waiting || status.WaitingOn == flow.StageBuffer) {
		return
	}
	cause := slices.IndexFunc(status.Problems, func(p flow.Problem) bool {
		if m.state == flow.Failed {
			return p.Fatal
		}
		return !isAboutEvents(p, status) && p.Last.After(m.since.Add(-retryGap))
	})
	p := flow.Problem{
		Mapping: status.Name, Stage: status.WaitingOn, What: fmt.Sprintf("nothing moves on %s, though no call has failed", status.WaitingOn),
		Next: "evsnow goes on trying. If this lasts, evsnow doctor tests each connection", First: m.since,
	}
	if cause >= 0 {
		p = status.Problems[cause]
		p.First = now
	} else if m.state == flow.Failed || now.Sub(m.since) < silentWait {
		return
	}
	p.Count, p.Last = 0, now
	s.add(p, now)
}

func (s *incidents) add(p flow.Problem, until time.Time) {
	in := s.latest[p.What]
	if in == nil || p.First.Sub(in.Last) > sameIncident {
		in = s.begin(p)
	}
	p.Count, p.First, p.Fatal = p.Count+in.Count, in.First, p.Fatal || in.Fatal
	if p.Payload == "" {
		p.Payload, p.PayloadSize = in.Payload, in.PayloadSize
	}
	if in.Last.After(p.Last) {
		p.Last = in.Last
	}
	if until.After(in.until) {
		in.until = until
	}
	in.Problem = p
	if at, found := slices.BinarySearch(in.Mappings, p.Mapping); !found {
		// The lists that have been given out must not change.
		in.Mappings = slices.Insert(slices.Clone(in.Mappings), at, p.Mapping)
	}
}

func (s *incidents) begin(p flow.Problem) *incident {
	if len(s.all) == maxIncidents {
		oldest := slices.MinFunc(s.all, func(a, b *incident) int { return a.Last.Compare(b.Last) })
		s.all = slices.DeleteFunc(s.all, func(in *incident) bool { return in == oldest })
		if s.latest[oldest.What] == oldest {
			delete(s.latest, oldest.What)
		}
	}
	if s.latest == nil {
		s.latest = map[string]*incident{}
	}
	s.lastID++
	in := &incident{Incident: Incident{ID: s.lastID, Problem: flow.Problem{First: p.First}}}
	s.all, s.latest[p.What] = append(s.all, in), in
	return in
}

func (s *incidents) list(now time.Time) []Incident {
	list := make([]Incident, len(s.all))
	for i, in := range s.all {
		list[i] = in.Incident
		list[i].Active = !in.until.Before(now)
	}
	rank := func(in Incident) int {
		switch {
		case in.Active && in.Fatal:
			return 0
		case in.Active:
			return 1
		}
		return 2
	}
	slices.SortFunc(list, func(a, b Incident) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(b.ID, a.ID)) })
	return list
}
