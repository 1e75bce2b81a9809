package engine

import (
	"time"

	"evsnow/engine/internal/flow"
)

// A Snapshot is the engine at one moment. It shares no memory with it.
type Snapshot struct {
	Started, Taken time.Time
	Mappings       []Mapping
}

// The parts of a snapshot.
type (
	// A Mapping is one source, its target, and how far its events have come.
	Mapping = flow.MappingStatus
	// A Partition says where one partition's events are.
	Partition = flow.PartitionStatus
	// A PendingAck is a batch that a partition's position has yet to pass.
	PendingAck = flow.PendingAck
	// A Problem is one cause of trouble, with its repeats.
	Problem = flow.Problem
	// An Event is one that was read, with the start of its body.
	Event = flow.Event
	// A State says in a word how a mapping or a partition is doing.
	State = flow.State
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
func (e *Engine) Snapshot() Snapshot {
	snapshot := Snapshot{Started: e.started, Taken: time.Now(), Mappings: make([]Mapping, len(e.slots))}
	for i, s := range e.slots {
		snapshot.Mappings[i] = e.current(s).Status()
	}
	return snapshot
}
