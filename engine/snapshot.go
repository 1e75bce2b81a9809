package engine

import (
	"time"

	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/observe/counts"
	"evsnow/engine/internal/observe/history"
)

// A Snapshot is the engine at one moment. It shares no memory with it.
type Snapshot struct {
	Started, Taken time.Time
	// Reloaded is when a reload last took effect, if one has. ReloadRefused says that the last one was refused; the first incident says why.
	Reloaded      time.Time
	ReloadRefused bool
	Mappings      []Mapping
	// Incidents are the latest 200: the active ones first, and then the newest first.
	Incidents []Incident
}

// The parts of a snapshot.
type (
	// A Mapping is one source, its target, and how far its events have come.
	Mapping = flow.MappingStatus
	// A Partition says where one partition's events are.
	Partition = flow.PartitionStatus
	// A Link is what a partition has in place of positions, if its source is a queue.
	Link = flow.LinkStatus
	// A Poll is what a partition has in place of positions, if its source is an event table.
	Poll = flow.PollStatus
	// A PendingAck is a batch that a partition's position has yet to pass.
	PendingAck = flow.PendingAck
	// An AddedColumn is one that auto_columns has added to a mapping's table.
	AddedColumn = flow.AddedColumn
	// A Problem is one cause of trouble, with its repeats.
	Problem = flow.Problem
	// An Incident is one cause of trouble, over all mappings, from when it began until it was over.
	Incident = history.Incident
	// A History is one mapping's rate, lag and ack time over a span of time.
	History = history.History
	// An Event is one that was read, with the start of its body.
	Event = flow.RecentEvent
	// A State says in a word how a mapping or a partition is doing.
	State = flow.State
	// A Stage names, for people, a step on an event's way. More may come.
	Stage = flow.Stage
	// An AckState says how far a batch has come.
	AckState = flow.AckState
)

// The states of a mapping or a partition. docs/delivery.md explains each.
const (
	Starting  = flow.Starting
	Running   = flow.Running
	Waiting   = flow.Waiting
	Stalled   = flow.Stalled
	Paused    = flow.Paused
	Draining  = flow.Draining
	Stopped   = flow.Stopped
	Failed    = flow.Failed
	Elsewhere = flow.Elsewhere
)

// The states of a batch.
const (
	Queued   = flow.Queued
	Sending  = flow.Sending
	Retained = flow.Retained
	Accepted = flow.Accepted
	Acked    = flow.Acked
	Refused  = flow.Refused
)

// Snapshot never waits for a request or a disk, so however often it is called it cannot hold the engine up.
// A Kafka mapping is there as its streams, and itself only while it has none or has trouble of its own.
func (e *Engine) Snapshot() Snapshot {
	e.recording.Lock()
	defer e.recording.Unlock()
	all := e.allSlots()
	snapshot := Snapshot{Started: e.started, Taken: time.Now(), Mappings: make([]Mapping, 0, len(all))}
	for i, s := range all {
		m := e.mappingOf(s).Status()
		s.addWaiting(&m, e.started)
		if s.memberOf != nil {
			m.Source = s.route().Facts().Name
		}
		hasStreams := s.streams != nil && i+1 < len(all) && all[i+1].memberOf == s.streams
		if !hasStreams || len(m.Problems) > 0 {
			snapshot.Mappings = append(snapshot.Mappings, m)
		}
	}
	snapshot.Incidents = e.recorder.Observe(snapshot.Taken, snapshot.Mappings)
	e.addReload(&snapshot)
	return snapshot
}

// History returns a mapping's figures for the last 3 minutes, 15 minutes, 3 hours or 24 hours: the shortest of those that covers a span.
func (e *Engine) History(mapping string, span time.Duration) History {
	e.recording.Lock()
	defer e.recording.Unlock()
	return e.recorder.History(mapping, span)
}

// recordHistory takes a snapshot in the middle of each second, so that no second is missed, until stop is called.
func (e *Engine) recordHistory() (stop func()) {
	stopping, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for {
			select {
			case <-time.After(time.Until(time.Now().Round(time.Second).Add(time.Second / 2))):
			case <-stopping:
				return
			}
			snapshot := e.Snapshot()
			e.recording.Lock()
			e.recorder.Sample(snapshot.Taken, snapshot.Mappings)
			e.recording.Unlock()
		}
	}()
	return func() {
		close(stopping)
		<-done
	}
}

// counts returns what status shows. It leaves out a mapping that never connected, whose zeros would hide the counts of its last run.
func (e *Engine) counts() (entries []counts.Entry) {
	for _, s := range e.allSlots() {
		e.mu.Lock()
		mapping, started := s.mapping, s.mappingStarted
		e.mu.Unlock()
		if s.streams != nil || !mapping.Connected.Load() {
			continue
		}
		m := mapping.Status()
		entries = append(entries, counts.Entry{
			Key: counts.Key{ID: s.route().ID, Name: m.Name}, Started: started.UTC(),
			Received: m.Received, Durable: m.Durable, Filtered: m.Filtered, Rows: m.Rows, DeadLetters: m.DeadLetters,
		})
	}
	return entries
}
