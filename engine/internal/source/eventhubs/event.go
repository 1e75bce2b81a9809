package eventhubs

import (
	"cmp"
	"errors"
	"time"

	"evsnow/config"
	"evsnow/engine/internal/capture"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/row"
	"evsnow/engine/internal/source/amqpmsg"
)

// The annotations that Event Hubs gives an event.
const (
	epochKey        = "x-opt-sequence-number-epoch"
	sequenceKey     = "x-opt-sequence-number"
	offsetKey       = "x-opt-offset"
	enqueuedKey     = "x-opt-enqueued-time"
	partitionKeyKey = "x-opt-partition-key"
)

// An event is a message with its place in a partition.
type event struct {
	amqpmsg.Message
	// Its Sequence is Nowhere if that cannot be read, and Err is then set.
	flow.Position
	// enqueued is zero if it has none.
	enqueued time.Time
}

var errNoSequence = errors.New("it has no sequence number")

func eventOf(encoded []byte) event {
	e := event{Message: amqpmsg.Decode(encoded)}
	e.enqueued, _ = e.Annotations[enqueuedKey].(time.Time)
	if offset := e.Annotations[offsetKey]; offset != nil {
		e.Offset = amqpmsg.Text(offset)
	}
	switch sequence := e.Annotations[sequenceKey].(type) {
	case int64:
		e.Sequence = sequence
	case uint64:
		e.Sequence = int64(sequence)
	default:
		e.Sequence, e.Err = flow.Nowhere, cmp.Or(e.Err, errNoSequence)
	}
	return e
}

// partitionKey is text, whatever type its producer gave it.
func (e *event) partitionKey() (key string, ok bool) {
	if value := e.Annotations[partitionKeyKey]; value != nil {
		return amqpmsg.Text(value), true
	}
	return "", false
}

// records implements [flow.Records].
type records struct {
	events []event
	rows   *rowWriter
}

func (r records) Len() int { return len(r.events) }
func (r records) At(i int) (flow.Position, time.Time) {
	return r.events[i].Position, r.events[i].enqueued
}
func (r records) Body(i int) []byte              { return r.events[i].Body().Bytes() }
func (r records) Original(i int) ([]byte, error) { return r.events[i].Encoded, nil }

func (r records) AppendRow(dst []byte, i int) ([]byte, error) {
	if err := r.events[i].Err; err != nil {
		return dst, err
	}
	r.rows.event, r.rows.now = &r.events[i], time.Now()
	dst = r.rows.encoder.Append(dst, r.rows)
	// One event would keep its whole read in memory.
	r.rows.event = nil
	return dst, nil
}

func (r records) Details(i int) capture.Details {
	w := rowWriter{event: &r.events[i]}
	return capture.Details{
		ContentType: w.event.ContentType(), Properties: row.AppendPython(nil, w.event.ApplicationProperties),
		SystemProperties: w.systemProperties().Bytes(),
	}
}

// heldRecords implements [flow.HeldRecords].
type heldRecords struct {
	records
	share *flow.Share
	cost  int
}

func (r heldRecords) Release() { r.share.Release(r.cost) }

// revive turns a dead letter's record back into the event that it was, to be encoded in the given columns.
func revive(r config.Route, columns []row.Column, letter flow.DeadLetter) (flow.Records, error) {
	encoder, err := row.NewEncoder(columns, fields)
	e := event{Message: amqpmsg.Decode(letter.Record), Position: letter.Position}
	e.enqueued, _ = e.Annotations[enqueuedKey].(time.Time)
	hub := &Hub{Namespace: r.Hub.Namespace, Name: r.Hub.Name, Group: r.Hub.ConsumerGroup}
	return records{[]event{e}, &rowWriter{encoder: encoder, hub: hub, partition: letter.Partition}}, err
}
