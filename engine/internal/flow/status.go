package flow

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"
	"time"
)

// shownPending bounds the batches listed for one partition.
const shownPending = 32

// minRetainedLag keeps a quiet partition, all of whose few events are new, from seeming to be at the end of its retention.
const minRetainedLag = 100

// A MappingStatus is a mapping at one moment. It shares no memory with the engine.
type MappingStatus struct {
	Name, Source, Target, Mode string
	State                      State
	// WaitingOn is the cause of a waiting or stalled state.
	WaitingOn Stage
	// Since is when it entered its state. Waiting and stalled count as one.
	Since time.Time

	// Counts of events in this run, each counted once however often it was read or sent. Durable includes rows that were then rejected.
	Received, Durable, DeadLetters, Expired int64
	// Filtered counts the received events that have no row, which are not among the durable ones. Rows counts the rows made of the others,
	// also those that were then refused and became a dead letter.
	Filtered, Rows int64
	// Rejected counts rows, and means nothing unless RejectedChecked.
	Rejected        int64
	RejectedChecked bool
	// WaitingLetters and WaitingRejected count the dead letters and the rejected rows that have yet to land, whenever they came.
	// Each is -1 while it is not known.
	WaitingLetters, WaitingRejected int64

	EventsPerSecond, BytesPerSecond float64
	// These have a sample for each recent second, the newest last: events per second, lag, and
	// the seconds that the oldest event of the last durable batch had taken since it entered the source.
	History, LagHistory, LatencyHistory []float64
	// Lag is the sum over the partitions. It is -1 while any is not known, and for a source that has no positions. Behind is the longest.
	Lag                        int64
	Behind                     time.Duration
	BufferedBytes, BufferLimit int
	// AckTime is how long the last batch took to become durable, or how long the oldest has waited if that is longer.
	AckTime time.Duration
	// RetentionUsed is the largest share, of what a partition still keeps, that is not durable. At 1, events expire unread.
	// It is 0 until the source has begun to remove events, since only then is its retention known.
	RetentionUsed float64

	// AddedColumns are those that auto_columns has added to the target in this run, the latest last.
	AddedColumns []AddedColumn

	Partitions []PartitionStatus
	// Problems are the recent causes, the latest first; ProblemCount counts every repeat.
	Problems     []Problem
	ProblemCount int64
}

// A PartitionStatus says where a partition's events are. Each position is a
// sequence number, or -1 before the first event.
type PartitionStatus struct {
	ID      string
	Channel string
	// Owner is the instance that reads it, where there can be several.
	Owner     string
	State     State
	WaitingOn Stage

	Head, Received, Sent, Durable, Checkpoint int64
	// Lag is Head less Durable, or -1 if that is not known here.
	Lag int64
	// Behind is the age of the oldest event that has been read but is not durable.
	Behind time.Duration

	// Rejected counts the rows that its Named channel has rejected, in this run and before.
	Rejected int64

	// Pending lists the oldest of the PendingCount batches that the position has yet to pass.
	Pending      []PendingAck
	PendingCount int

	// In place of positions, a queue has a Link, and an event table a Poll.
	Link *LinkStatus
	Poll *PollStatus

	enqueued time.Time
}

// A LinkStatus is what a link to a queue has in place of positions.
type LinkStatus struct {
	// Messages have been received in this run. Unsettled ones have yet to be accepted, and Redelivered ones had come before.
	Messages, Unsettled, Redelivered int64
}

// A PollStatus is what an event table's stream has in place of positions.
type PollStatus struct {
	// These count the rows read in this run, by the signal that they were sent as.
	// Unknown counts those among them that had a type or a column that is not known.
	Logs, Spans, Metrics, Unknown int64
	// Opened is when the open transaction began, or zero, and Rows how many it has read.
	Opened time.Time
	Rows   int64
	// Next is when the stream is looked at again.
	Next time.Time
}

// A PendingAck is a batch that the position has yet to pass.
type PendingAck struct {
	ID          string
	First, Last int64
	Rows, Bytes int
	Attempts    int
	Since       time.Time
	State       AckState
	// File is its path on the stage, once it is there.
	File string
}

type counters struct {
	received, bytes, rows, filtered, durable, rejected, deadLetters, expired, latency, ackTime atomic.Int64
}

// Status never waits for a request or a disk, and holds nothing up for longer than a copy takes.
func (m *Mapping) Status() MappingStatus {
	c := &m.counters
	s := MappingStatus{
		Name: m.Name, Source: m.SourceName, Target: m.TargetName, Mode: m.Mode,
		// Received is read after these three, so that it includes all their events.
		Durable: c.durable.Load(), Filtered: c.filtered.Load(), Rows: c.rows.Load(),
		Received: c.received.Load(), DeadLetters: c.deadLetters.Load(), Expired: c.expired.Load(),
		Rejected: c.rejected.Load(), RejectedChecked: m.rejectedChecked.Load(),
		BufferedBytes: m.Buffer.Held(), BufferLimit: m.Buffer.Limit(), AckTime: time.Duration(c.ackTime.Load()),
	}
	s.Problems, s.ProblemCount = m.problems.list()

	m.mu.Lock()
	phase, failed, assigned := m.phase, m.err != nil, m.assigned
	partitions, owners, heads := maps.Clone(m.partitions), m.owners, m.heads
	s.AddedColumns = slices.Clone(m.added)
	s.History = slices.Clone(m.rates.events)
	s.LagHistory = slices.Clone(m.rates.lag)
	s.LatencyHistory = slices.Clone(m.rates.latency)
	if phase != Stopped {
		s.EventsPerSecond, s.BytesPerSecond = recentMean(m.rates.events), recentMean(m.rates.bytes)
	}
	m.mu.Unlock()

	worst := m.waits.worst()
	// While the heads cannot be read, the last ones are out of date, so the lag is not known.
	headsKnown := !m.waits.has(StageHeads)
	now := time.Now()
	lagKnown := assigned
	for _, p := range partitions {
		ps := p.status(now, failed)
		ps.Owner = owners[ps.ID]
		if !headsKnown {
			ps.Lag = -1
		}
		worst = worst.or(condition{ps.State, ps.WaitingOn})
		s.Lag += ps.Lag
		lagKnown = lagKnown && ps.Lag >= 0
		s.Behind = max(s.Behind, ps.Behind)
		if len(ps.Pending) > 0 {
			s.AckTime = max(s.AckTime, now.Sub(ps.Pending[0].Since))
		}
		if oldest := p.oldest.Load(); oldest > 0 && ps.Lag >= minRetainedLag {
			s.RetentionUsed = max(s.RetentionUsed, min(float64(ps.Lag)/float64(max(ps.Head-oldest+1, 1)), 1))
		}
		s.Partitions = append(s.Partitions, ps)
	}
	for id, owner := range owners {
		if partitions[id] == nil {
			other := PartitionStatus{ID: id, Owner: owner, State: Elsewhere}
			other.clearPositions()
			if head, known := heads[id]; known {
				other.Head = head
			}
			s.Partitions = append(s.Partitions, other)
		}
	}
	if m.FromQueue {
		s.LagHistory = nil
	}
	if m.FromQueue || !lagKnown {
		s.Lag = -1
	}
	// Shorter first, so that partition 2 comes before partition 10.
	slices.SortFunc(s.Partitions, func(a, b PartitionStatus) int {
		return cmp.Or(cmp.Compare(len(a.ID), len(b.ID)), cmp.Compare(a.ID, b.ID))
	})

	switch {
	case failed:
		s.State = Failed
	case phase == Draining || phase == Stopped || (phase == Starting && worst.state == Running):
		s.State = phase
	case m.paused.Load():
		s.State = Paused
	default:
		s.State, s.WaitingOn = worst.shown()
	}
	return s
}

func (p *partition) status(now time.Time, mappingFailed bool) PartitionStatus {
	p.mu.Lock()
	s := p.shown
	s.Pending = slices.Clone(s.Pending)
	p.mu.Unlock()

	s.Head = max(p.head.Load(), s.Received)
	s.Checkpoint = p.mapping.committer.savedSequence(p.id)
	s.Lag = -1
	if s.Channel != "" {
		s.Lag = s.Head - s.Durable
	}
	if queue, ok := p.mapping.Source.(Queue); ok {
		queue.Describe(&s)
		s.clearPositions()
		for i := range s.Pending {
			s.Pending[i].First, s.Pending[i].Last = Nowhere, Nowhere
		}
	}
	if !s.enqueued.IsZero() {
		s.Behind = max(now.Sub(s.enqueued), 0)
	}
	switch {
	case p.phase() == ended && mappingFailed:
		s.State = Failed
	case p.phase() == ended:
		s.State = Stopped
	case p.draining():
		s.State = Draining
	case p.mapping.paused.Load():
		s.State = Paused
	case s.State == Stalled:
		s.WaitingOn = StageReceive
	default:
		s.State, s.WaitingOn = p.waits.worst().shown()
	}
	return s
}

func (s *PartitionStatus) clearPositions() {
	s.Head, s.Received, s.Sent, s.Durable, s.Checkpoint = Nowhere, Nowhere, Nowhere, Nowhere, Nowhere
	s.Lag = -1
}

func (c condition) shown() (State, Stage) {
	if c.state == Waiting || c.state == Stalled {
		return c.state, c.on
	}
	return c.state, ""
}

// publish copies what the loop owns to where status can read it.
func (p *partition) publish() {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := &p.shown
	s.ID, s.Channel, s.Rejected = p.id, p.channelName, p.rejected
	s.Received, s.Durable = p.received.Sequence, p.window.position.Sequence
	// Filtered events are durable without being sent.
	s.Sent = max(p.sent, s.Durable)
	s.enqueued = p.waiting.enqueued
	if oldest := p.window.oldest(); oldest != nil {
		s.enqueued = oldest.enqueued
	}
	s.PendingCount = len(p.window.batches)
	s.Pending = s.Pending[:0]
	for _, b := range p.window.batches[:min(s.PendingCount, shownPending)] {
		s.Pending = append(s.Pending, PendingAck{
			ID: b.ID, First: b.First, Last: b.Last, Rows: b.rows, Bytes: b.packedBytes,
			Attempts: b.Attempt, Since: b.sealed, State: b.state, File: b.file,
		})
	}
}
