package ops

import (
	"time"

	"evsnow/config"
	"evsnow/engine"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/observe/counts"
)

// A Standing is a mapping's status: its positions, lag and counts, as seen from outside its process.
type Standing struct {
	Mapping string `json:"mapping"`
	Source  string `json:"source"`
	Target  string `json:"target"`
	Mode    string `json:"mode"`
	// State is "unknown" unless a run with this state_dir has the mapping. Then Since is when it entered that state, and
	// Incidents are the causes of trouble that still go on.
	State     engine.State `json:"state"`
	WaitingOn engine.Stage `json:"waiting_on,omitempty"`
	Since     time.Time    `json:"since,omitzero"`
	Incidents []string     `json:"incidents,omitempty"`
	// Group is the consumer group of a Kafka stream.
	Group string `json:"group,omitempty"`
	// Stream is the Snowflake stream of an event table.
	Stream *StreamStanding `json:"stream,omitempty"`
	// Lag is -1 for a source that has no positions.
	Lag        int64               `json:"lag"`
	Partitions []PartitionStanding `json:"partitions"`
	// Counts is nil if no run has left any in this state_dir.
	Counts *Counts `json:"counts"`
	// WaitingLetters and WaitingRejected count the dead letters and the rejected rows that have yet to land, whenever they came.
	// Each is nil if it is not known.
	WaitingLetters  *int64 `json:"waiting_dead_letters"`
	WaitingRejected *int64 `json:"waiting_rejected"`
	// Error says why nothing is known, or why the mapping cannot go on. Warning says why the channels are not shown.
	Error   string `json:"error,omitempty"`
	Warning string `json:"warning,omitempty"`
}

// stateUnknown is the state of a mapping that no run reports.
const stateUnknown engine.State = "unknown"

func standingOf(r config.Route) Standing {
	s := Standing{
		Mapping: r.Name, Source: r.Facts().Name, Target: r.TargetName(), Mode: r.Mode(),
		State: stateUnknown, Partitions: []PartitionStanding{},
	}
	if r.Stream != nil {
		s.Group = r.Stream.Group
	}
	return s
}

// Counts say what a mapping has done in its current or last run. Rows counts the rows made, and the others count events.
type Counts struct {
	// Time is when they were last written. Instances is how many runs side by side they are the sum of.
	Time        time.Time `json:"time"`
	Instances   int       `json:"instances"`
	Received    int64     `json:"received"`
	Durable     int64     `json:"durable"`
	Filtered    int64     `json:"filtered"`
	Rows        int64     `json:"rows"`
	DeadLetters int64     `json:"dead_letters"`
}

func sumOf(records []counts.Record) *Counts {
	if len(records) == 0 {
		return nil
	}
	sum := &Counts{Instances: len(records)}
	for _, r := range records {
		if r.Time.After(sum.Time) {
			sum.Time = r.Time
		}
		sum.Received += r.Received
		sum.Durable += r.Durable
		sum.Filtered += r.Filtered
		sum.Rows += r.Rows
		sum.DeadLetters += r.DeadLetters
	}
	return sum
}

// A StreamStanding is the status of a Snowflake stream, as far as it can be read without a warehouse.
type StreamStanding struct {
	Name string `json:"name"`
	// HasRows can be a false positive.
	HasRows    bool      `json:"has_rows"`
	StaleAfter time.Time `json:"stale_after,omitzero"`
}

func (s StreamStanding) String() string {
	text := "the stream " + s.Name + " has no rows"
	if s.HasRows {
		text = "the stream " + s.Name + " has rows to export"
	}
	if s.StaleAfter.IsZero() {
		return text
	}
	return text + "; unread, it goes stale at " + s.StaleAfter.UTC().Format(time.RFC3339)
}

// A PartitionStanding has sequence numbers, which are -1 before the first event.
type PartitionStanding struct {
	ID   string `json:"partition"`
	Head int64  `json:"head"`
	// Checkpoint is nil if none is saved.
	Checkpoint *int64 `json:"checkpoint"`
	// Committed is the token of the Named channel, which may be ahead of the checkpoint, and Rejected counts over its life.
	Channel   string `json:"channel,omitempty"`
	Committed *int64 `json:"committed"`
	Rejected  int64  `json:"rejected"`
	// Lag is the number of events still in the source that are not known to be durable.
	Lag int64 `json:"lag"`
	// Owner is empty if no instance holds the partition, or if ownership is kept where it cannot be seen.
	Owner string `json:"owner"`
}

// Durable is the further of the checkpoint and the token.
func (p PartitionStanding) Durable() int64 {
	durable := flow.Nowhere
	for _, at := range []*int64{p.Checkpoint, p.Committed} {
		if at != nil {
			durable = max(durable, *at)
		}
	}
	return durable
}
