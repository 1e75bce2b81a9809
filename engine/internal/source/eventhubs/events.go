package eventhubs

import (
	"bytes"
	"slices"
	"time"

	"evsnow/config"
	"evsnow/engine/internal/client/amqpmsg"
	"evsnow/engine/internal/event"
	"evsnow/engine/internal/event/jsonenc"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/source"
)

// The annotations that Event Hubs gives an event.
const (
	epochKey        = "x-opt-sequence-number-epoch"
	sequenceKey     = "x-opt-sequence-number"
	offsetKey       = "x-opt-offset"
	enqueuedKey     = "x-opt-enqueued-time"
	partitionKeyKey = "x-opt-partition-key"
)

// A message is an event as it arrived, with its position. It stays encoded until its row is made,
// since only its encoded size counts against the budget.
type message struct {
	encoded []byte
	// Its Sequence is Nowhere if that cannot be read.
	flow.Position
	// enqueued is zero if it has none.
	enqueued time.Time
}

var positionKeys = []string{sequenceKey, offsetKey, enqueuedKey}

func messageOf(encoded []byte) message {
	var values [3]any
	amqpmsg.FindAnnotations(encoded, positionKeys, values[:])
	m := message{encoded: encoded, Position: flow.Position{Sequence: flow.Nowhere}}
	switch sequence := values[0].(type) {
	case int64:
		m.Sequence = sequence
	case uint64:
		m.Sequence = int64(sequence)
	}
	if values[1] != nil {
		m.Offset = amqpmsg.Text(values[1])
	}
	m.enqueued, _ = values[2].(time.Time)
	return m
}

// A record is a decoded message. The fields read their values from it.
type record struct {
	event.Event
	encoded []byte
	decoded amqpmsg.Message
	hub     *Hub
	// decodedAt is what a row has as its time of ingestion.
	decodedAt time.Time
	scratch   []byte
}

// decode reuses the record for another message.
func (r *record) decode(partition string, m message) *event.Event {
	r.encoded, r.decoded = m.encoded, amqpmsg.Decode(m.encoded)
	r.decodedAt = time.Now()
	r.Event = event.Event{
		Partition: partition, Position: m.Position, Time: m.enqueued, Body: r.decoded.Body(), Record: r, Err: r.decoded.Err,
	}
	return &r.Event
}

// partitionKey is text, whatever type its producer gave it.
func (r *record) partitionKey() (key string, ok bool) {
	if value := r.decoded.Annotations[partitionKeyKey]; value != nil {
		return amqpmsg.Text(value), true
	}
	return "", false
}

// Details implements [event.Detailed].
func (r *record) Details() event.Details {
	return event.Details{
		ContentType: r.decoded.ContentType(), Properties: jsonenc.AppendPython(nil, r.decoded.ApplicationProperties),
		SystemProperties: bytes.Clone(r.systemProperties().Bytes),
	}
}

// Original implements [event.Original].
func (r *record) Original() ([]byte, error) { return r.encoded, nil }

// Header implements [event.Labeled].
func (r *record) Header(name string) []byte { return r.decoded.Label(name) }

// events implements [flow.HeldEvents].
type events struct {
	partition string
	messages  []message
	current   record
	share     *flow.Share
	cost      int
}

func (e *events) Len() int { return len(e.messages) }

func (e *events) At(i int) (flow.Position, time.Time) {
	return e.messages[i].Position, e.messages[i].enqueued
}

func (e *events) Event(i int) *event.Event { return e.current.decode(e.partition, e.messages[i]) }

func (e *events) Original(i int) ([]byte, error) { return e.messages[i].encoded, nil }

func (e *events) Release() { e.share.Release(e.cost) }

func decodeDeadLetter(r config.Route, letter flow.DeadLetter) (*event.Event, error) {
	m := messageOf(letter.Record)
	m.Position = letter.Position
	decoded := &record{hub: namesOf(r)}
	return decoded.decode(letter.Partition, m), nil
}

// namesOf returns a hub that has only what the fields read.
func namesOf(r config.Route) *Hub {
	return &Hub{Access: Access{Namespace: r.Hub.Namespace, Name: r.Hub.Name, Group: r.Hub.ConsumerGroup}}
}

func eventOf(r config.Route, m source.Message, at source.Stamp) *event.Event {
	decoded := amqpmsg.Message{
		Data: [][]byte{m.Body}, ApplicationProperties: m.Properties,
		Properties: make(amqpmsg.Fields, len(propertyNames)), Annotations: map[string]any{enqueuedKey: at.Time},
	}
	if m.ContentType != "" {
		decoded.Properties[amqpmsg.ContentType] = m.ContentType
	}
	for name, value := range at.SystemProperties {
		if i := slices.Index(propertyNames[:], name); i >= 0 {
			decoded.Properties[i] = value
		} else {
			decoded.Annotations[name] = value
		}
	}
	made := &record{decoded: decoded, hub: namesOf(r), decodedAt: time.Now()}
	made.Event = event.Event{Partition: at.Partition, Position: at.Position, Time: at.Time, Body: decoded.Body(), Record: made}
	return &made.Event
}
