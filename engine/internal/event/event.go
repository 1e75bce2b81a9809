// Package event has the one form in which every source gives its events.
package event

import "time"

// Nowhere is the sequence number before a partition's first event.
const Nowhere int64 = -1

// A Position is an event's place in its partition.
type Position struct {
	// Sequence orders events. It may have gaps.
	Sequence int64
	// Offset is the source's own name for the position. It is stored, never compared.
	Offset string
}

// An Event is one thing that was read from a source.
type Event struct {
	Partition string
	Position
	// Time is when it entered the source.
	Time time.Time
	Body Value
	// Key is a Kafka record's. While the transform makes the rows, it holds the decoded key, if there is a format for that.
	Key Value
	// Record is the event as its source has it. The source's [Fields] read their values from it.
	Record any
	// Marker says that this only takes up a position, as the end of a transaction does. It has no rows.
	Marker bool
	// Err says why the event could not be decoded whole. It then becomes a dead letter.
	Err error
}

// A Field reads one value from an event. Bytes that it returns are valid until the event's next field is read.
type Field func(*Event) Value

// Fields are what one kind of source offers to columns, by name.
type Fields map[string]Field

// FieldsOf returns the fields of a source whose events have a Record of type R.
func FieldsOf[R any](readers map[string]func(R) Value) Fields {
	fields := make(Fields, len(readers))
	for name, read := range readers {
		fields[name] = func(e *Event) Value { return read(e.Record.(R)) }
	}
	return fields
}

// Details are what a capture keeps of an event besides its body. Both kinds of properties are JSON objects, or nil.
type Details struct {
	ContentType                  *string
	Properties, SystemProperties []byte
}

// Detailed is a Record that has details. They share no memory with it.
type Detailed interface{ Details() Details }

// Labeled is a Record that has headers, in which a producer may name a schema.
type Labeled interface {
	// Header returns the last header with a name, or nil.
	// An AMQP message's headers are its application properties, and its content type as "content-type".
	Header(name string) []byte
}

// Original is the Record of an event that was browsed.
type Original interface {
	// Original returns the whole event as the source has it, for a dead letter.
	Original() ([]byte, error)
}
