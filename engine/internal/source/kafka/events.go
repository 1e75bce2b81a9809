package kafka

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"evsnow/config"
	"evsnow/engine/internal/event"
	"evsnow/engine/internal/event/jsonenc"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/source"
)

// A record is a Kafka record with all else that the fields need.
type record struct {
	*kgo.Record
	// timestampType is a field of its own, since franz-go cannot set it in the attributes of a record from a dead letter.
	timestampType int8
	// readAt is what a row has as its time of export.
	readAt  time.Time
	event   event.Event
	scratch []byte
}

// set reuses r for another Kafka record, and returns its event.
func (r *record) set(partition string, from *kgo.Record, timestampType int8) *event.Event {
	r.Record, r.timestampType = from, timestampType
	r.event = event.Event{
		Partition: partition, Position: flow.Position{Sequence: from.Offset}, Time: from.Timestamp,
		Body: payload(from.Value), Key: payload(from.Key), Record: r, Marker: from.Attrs.IsControl(),
	}
	return &r.event
}

// Details implements [event.Detailed].
func (r *record) Details() event.Details {
	var key any
	if r.Key != nil {
		key = r.Key
	}
	return event.Details{Properties: r.appendHeaders(nil), SystemProperties: jsonenc.AppendPython(nil, map[string]any{"key": key})}
}

// Header implements [event.Labeled].
func (r *record) Header(name string) []byte {
	for _, h := range slices.Backward(r.Headers) {
		if h.Key == name {
			return h.Value
		}
	}
	return nil
}

// events implements [flow.HeldEvents].
type events struct {
	partition string
	all       []*kgo.Record
	current   record
	release   func()
}

func eventsOf(partition string, all []*kgo.Record, release func()) *events {
	return &events{partition: partition, all: all, current: newRecord(), release: release}
}

func newRecord() record { return record{readAt: time.Now().Truncate(time.Millisecond)} }

func (e *events) Len() int { return len(e.all) }
func (e *events) Release() { e.release() }

func (e *events) At(i int) (flow.Position, time.Time) {
	return flow.Position{Sequence: e.all[i].Offset}, e.all[i].Timestamp
}

func (e *events) Event(i int) *event.Event {
	return e.current.set(e.partition, e.all[i], e.all[i].Attrs.TimestampType())
}

// An original is a record as a dead letter holds it. Bytes are in base64, and a tombstone's value is null.
type original struct {
	Timestamp     int64    `json:"timestamp"`
	TimestampType int8     `json:"timestamp_type"`
	Key           []byte   `json:"key"`
	Value         []byte   `json:"value"`
	Headers       []header `json:"headers"`
}

type header struct {
	Key   []byte `json:"key"`
	Value []byte `json:"value"`
}

func (e *events) Original(i int) ([]byte, error) {
	return (&record{Record: e.all[i], timestampType: e.all[i].Attrs.TimestampType()}).Original()
}

// Original implements [event.Original].
func (r *record) Original() ([]byte, error) {
	o := original{Timestamp: millisOf(r.Record), TimestampType: r.timestampType, Key: r.Key, Value: r.Value}
	for _, h := range r.Headers {
		o.Headers = append(o.Headers, header{[]byte(h.Key), h.Value})
	}
	return json.Marshal(o)
}

func decodeDeadLetter(_ config.Route, letter flow.DeadLetter) (*event.Event, error) {
	var o original
	if err := json.Unmarshal(letter.Record, &o); err != nil {
		return nil, err
	}
	p := parsePartition(letter.Partition)
	from := &kgo.Record{
		Topic: p.topic, Partition: p.number, Offset: letter.Sequence, Timestamp: time.Unix(0, o.Timestamp*1e6), Key: o.Key, Value: o.Value,
	}
	for _, h := range o.Headers {
		from.Headers = append(from.Headers, kgo.RecordHeader{Key: string(h.Key), Value: h.Value})
	}
	return new(newRecord()).set(letter.Partition, from, o.TimestampType), nil
}

func eventOf(_ config.Route, m source.Message, at source.Stamp) *event.Event {
	const createTime = 0
	made := recordOf(m, parsePartition(at.Partition))
	made.Offset, made.Timestamp, made.Key = at.Sequence, at.Time, bytesOf(at.SystemProperties["key"])
	return new(newRecord()).set(at.Partition, made, createTime)
}

// An emptyOffset is a position with no record, as [flow.Events].
type emptyOffset struct {
	partition string
	offset    int64
}

func (emptyOffset) Len() int                     { return 1 }
func (emptyOffset) Original(int) ([]byte, error) { return nil, errors.ErrUnsupported }

func (e emptyOffset) At(int) (flow.Position, time.Time) {
	return flow.Position{Sequence: e.offset}, time.Now()
}

func (e emptyOffset) Event(int) *event.Event {
	position, now := e.At(0)
	return &event.Event{Partition: e.partition, Position: position, Time: now, Marker: true}
}
