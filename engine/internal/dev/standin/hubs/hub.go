package hubs

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/Azure/go-amqp"

	"evsnow/engine/internal/dev/standin/amqpserver"
)

// HubOptions describe a hub. The zero value has one partition and keeps every event.
type HubOptions struct {
	Partitions int
	// Groups are the consumer groups besides $Default.
	Groups []string
	// RetainBytes bounds what each partition keeps. The oldest events expire first.
	RetainBytes int
	// SequenceStep above 1 leaves gaps between sequence numbers, and OpaqueOffsets
	// makes offsets that are not numbers, as a geo-replicated namespace does.
	SequenceStep  int64
	OpaqueOffsets bool
	GeoReplicated bool
	// MaxMessageBytes bounds what a producer sends at once. The default is the Standard tier's 1 MiB.
	MaxMessageBytes int
	// Created is by default now.
	Created time.Time
}

// Stored is the place that an event was given.
type Stored struct {
	Sequence int64
	Offset   string
	Enqueued time.Time
}

type event struct {
	Stored
	encoded []byte
}

// A Hub is safe for concurrent use.
type Hub struct {
	name      string
	options   HubOptions
	created   time.Time
	delivered atomic.Int64

	mu         sync.Mutex
	partitions []*partition
	produced   int64
	turn       int
	// early is how many events too early a new link begins, and earlyStarts how many links have.
	early, earlyStarts int64
}

type partition struct {
	events []event
	// last stays set after its event expires. kept is the size of the retained events, and written that of all events ever.
	last          Stored
	kept, written int
	// grown is closed, and replaced, with each new event.
	grown     chan struct{}
	receivers []*receiver
	// skip is an event to leave out once, or nil.
	skip *int64
}

func newHub(name string, options HubOptions) *Hub {
	options.SequenceStep = cmp.Or(options.SequenceStep, 1)
	options.MaxMessageBytes = cmp.Or(options.MaxMessageBytes, 1<<20)
	options.Groups = append(slices.Clone(options.Groups), "$Default")
	h := &Hub{name: name, options: options, created: cmp.Or(options.Created, time.Now().Truncate(time.Millisecond))}
	h.AddPartitions(max(options.Partitions, 1))
	return h
}

// AddPartitions adds empty partitions.
func (h *Hub) AddPartitions(n int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for range n {
		h.partitions = append(h.partitions, &partition{
			last: Stored{Sequence: -1, Offset: "-1", Enqueued: time.Unix(0, 0)}, grown: make(chan struct{}),
		})
	}
}

// Partitions returns the ids, which count from "0".
func (h *Hub) Partitions() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	ids := make([]string, len(h.partitions))
	for i := range ids {
		ids[i] = strconv.Itoa(i)
	}
	return ids
}

// partition needs h.mu. It returns nil for an unknown id.
func (h *Hub) partition(id string) *partition {
	if i, err := strconv.Atoi(id); err == nil && i >= 0 && i < len(h.partitions) {
		return h.partitions[i]
	}
	return nil
}

func (h *Hub) hasGroup(name string) bool {
	return slices.ContainsFunc(h.options.Groups, func(group string) bool { return strings.EqualFold(group, name) })
}

// Publish stores messages, all or none, as if a producer had sent them. No size limit applies.
func (h *Hub) Publish(partitionID string, messages ...*amqp.Message) (_ []Stored, err error) {
	encoded := make([][]byte, len(messages))
	for i, message := range messages {
		if encoded[i], err = message.MarshalBinary(); err != nil {
			return nil, err
		}
	}
	return h.PublishEncoded(partitionID, encoded...)
}

// PublishEncoded is Publish for messages as AMQP encodes them. Like the service, it takes values of any type.
func (h *Hub) PublishEncoded(partitionID string, messages ...[]byte) ([]Stored, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	p := h.partition(partitionID)
	if p == nil {
		return nil, fmt.Errorf("hub %s has no partition %q", h.name, partitionID)
	}
	events, places := make([]event, len(messages)), make([]Stored, len(messages))
	last, size := p.last, 0
	for i, message := range messages {
		last = Stored{
			Sequence: last.Sequence + h.options.SequenceStep,
			Offset:   strconv.Itoa(p.written + size),
			Enqueued: time.Now().Truncate(time.Millisecond),
		}
		if last.Sequence < h.options.SequenceStep {
			last.Sequence = 0
		}
		if h.options.OpaqueOffsets {
			last.Offset = "1:" + last.Offset + ":a"
		}
		encoded, err := stamp(message, last)
		if err != nil {
			return nil, err
		}
		events[i], places[i] = event{last, encoded}, last
		size += len(encoded)
	}
	p.events, p.last = append(p.events, events...), last
	p.kept += size
	p.written += size
	h.produced += int64(len(events))
	p.expireWhile(func(event) bool { return h.options.RetainBytes > 0 && p.kept > h.options.RetainBytes })
	close(p.grown)
	p.grown = make(chan struct{})
	return places, nil
}

// stamp adds the service's annotations.
func stamp(message []byte, at Stored) ([]byte, error) {
	return amqpserver.Annotate(message,
		amqpserver.Entry{Name: "x-opt-sequence-number-epoch", Value: int32(-1)},
		amqpserver.Entry{Name: "x-opt-sequence-number", Value: at.Sequence},
		amqpserver.Entry{Name: "x-opt-offset", Value: at.Offset},
		amqpserver.Entry{Name: "x-opt-enqueued-time", Value: at.Enqueued},
	)
}

// Expire drops a partition's events up to and including a sequence number, as retention does.
func (h *Hub) Expire(partitionID string, through int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.partition(partitionID).expireWhile(func(e event) bool { return e.Sequence <= through })
}

func (p *partition) expireWhile(expired func(oldest event) bool) {
	for len(p.events) > 0 && expired(p.events[0]) {
		p.kept -= len(p.events[0].encoded)
		p.events[0] = event{}
		p.events = p.events[1:]
	}
}

// Produced counts the events that have ever been stored.
func (h *Hub) Produced() int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.produced
}

// Delivered counts the events sent to receivers, repeats included.
func (h *Hub) Delivered() int64 { return h.delivered.Load() }
