package console

import (
	"cmp"
	"context"
	"slices"
	"time"

	"evsnow/engine"
	"evsnow/engine/ops"
	"evsnow/tui/internal/ui"
)

const (
	outsideInterval = 2 * time.Second
	// outsideSamples fill the charts' shortest span, with one for each second.
	outsideSamples = 180
	// unknown is a figure that is not known, and unknownState such a state.
	unknown                   = -1
	unknownState engine.State = "unknown"
)

// An outside looks at what a pipeline has stored, for one that has no socket here. It writes nothing.
type outside struct {
	watcher *ops.Watcher
	canLook bool
	last    observation
	lastID  int64
}

func newOutside(s *session) *outside {
	return &outside{watcher: ops.Watch(s.config), canLook: s.invalid == nil, last: observation{about: s.about, isOutside: true}}
}

func (o *outside) observe(ctx context.Context) *observation {
	last := o.last
	if !o.canLook || time.Since(last.Taken) < outsideInterval*3/4 {
		return &last
	}
	next := observation{about: last.about, isOutside: true}
	next.standings, _ = o.watcher.Status(ctx, "") // It fails only without mappings.
	next.Taken = time.Now()
	for _, standing := range next.standings {
		before, _ := find(last.Mappings, func(m engine.Mapping) bool { return m.Name == standing.Mapping })
		next.Mappings = append(next.Mappings, fromOutside(standing, before, next.Taken.Sub(last.Taken)))
		// The warning of a source with no positions only says that it has none.
		if trouble := cmp.Or(standing.Error, ui.If(standing.Lag >= 0 || standing.Stream != nil, standing.Warning)); trouble != "" {
			o.addIncident(&next, standing.Mapping, trouble)
		}
	}
	if ctx.Err() != nil {
		return &last
	}
	o.last = next
	return &next
}

// addIncident is for what the monitor itself cannot see. The run may have no such trouble.
func (o *outside) addIncident(next *observation, mapping, what string) {
	isSame := func(in engine.Incident) bool { return in.What == what }
	if i := slices.IndexFunc(next.Incidents, isSame); i >= 0 {
		next.Incidents[i].Mappings = append(next.Incidents[i].Mappings, mapping)
		return
	}
	in, goesOn := find(o.last.Incidents, isSame)
	if !goesOn {
		o.lastID++
		in = engine.Incident{ID: o.lastID, Active: true, Problem: engine.Problem{Stage: "status", What: what, First: next.Taken}}
	}
	in.Mappings, in.Last, in.Count = []string{mapping}, next.Taken, in.Count+1
	next.Incidents = append(next.Incidents, in)
}

// fromOutside turns a standing into a mapping's status. Its Durable counts the positions passed since the monitor started.
// It is running only while its positions move: a lease is renewed through an outage too.
func fromOutside(s ops.Standing, before engine.Mapping, elapsed time.Duration) engine.Mapping {
	none := new(int64(unknown))
	m := engine.Mapping{
		Name: s.Mapping, Source: s.Source, Target: s.Target, Mode: s.Mode, Lag: s.Lag, State: unknownState, Durable: before.Durable,
		WaitingLetters: *cmp.Or(s.WaitingLetters, none), WaitingRejected: *cmp.Or(s.WaitingRejected, none),
	}
	for _, p := range s.Partitions {
		partition := engine.Partition{
			ID: p.ID, Channel: p.Channel, Owner: p.Owner, State: unknownState, Lag: p.Lag,
			Head: p.Head, Received: unknown, Sent: unknown, Durable: p.Durable(), Checkpoint: *cmp.Or(p.Checkpoint, none),
		}
		old, seen := find(before.Partitions, func(old engine.Partition) bool { return old.ID == p.ID })
		if seen && partition.Durable > old.Durable {
			m.Durable += partition.Durable - old.Durable
			partition.State, m.State = engine.Running, engine.Running
		}
		m.Partitions = append(m.Partitions, partition)
	}
	m.EventsPerSecond = float64(m.Durable-before.Durable) / elapsed.Seconds()
	keep := func(samples []float64, sample float64) []float64 {
		seconds := min(int(elapsed.Round(time.Second)/time.Second), outsideSamples)
		if samples == nil {
			samples, seconds = slices.Repeat([]float64{unknown}, outsideSamples), 1
		}
		return slices.Concat(samples[seconds:], slices.Repeat([]float64{sample}, seconds))
	}
	m.History, m.LagHistory = keep(before.History, m.EventsPerSecond), keep(before.LagHistory, float64(m.Lag))
	return m
}

// historyFromOutside has no ack times, which only a run knows.
func historyFromOutside(m *engine.Mapping, end time.Time) engine.History {
	return engine.History{End: end, Step: time.Second, Rate: m.History, Lag: m.LagHistory}
}

// recordedCounts describes the counts that a mapping's run has left in state_dir.
func recordedCounts(standings []ops.Standing, mapping string) (events, rows string) {
	standing, _ := find(standings, func(each ops.Standing) bool { return each.Mapping == mapping })
	c := standing.Counts
	if c == nil {
		return "not known: no run has left its counts in this state_dir", ""
	}
	when := ", as of " + c.Time.Local().Format(time.DateTime)
	return eventCounts(c.Received, c.Durable, c.Filtered, c.DeadLetters) + when, ui.Number(c.Rows) + " made"
}
