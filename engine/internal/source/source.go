// Package source defines what the engine and the operations need from every kind of source. Each package below it is one [Kind].
//
// The kinds use the same file names: kind.go has the Kind, client.go its [Client], source.go its [flow.Source], and reader.go its
// [flow.Reader]. events.go makes events, fields.go offers their values to columns, and errors.go explains failures.
package source

import (
	"time"

	"evsnow/config"
	"evsnow/engine/internal/client"
	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/event"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/transform"
)

// A Kind is all that is particular to one kind of source. Nothing outside its package asks which kind a
// route has. None of its functions uses the network. Those that may be nil say so.
type Kind struct {
	// Serves reports whether a route's source is of this kind.
	Serves func(config.Route) bool
	// NewClient returns a client that has not connected yet. It may read files, such as certificates.
	NewClient func(Env, config.Route) (Client, error)
	// Describe returns the texts that the commands and the console show.
	Describe func(config.Route) Description

	// Fields are what its events offer to columns. Preset is the row of a target that lists no columns, and may be nil.
	Fields event.Fields
	Preset func(config.Route) []config.Column
	// Decoding says how the bodies of one partition are read. It is nil for a source whose events have no body to decode.
	Decoding func(r config.Route, partition string) Decoding
	// Unwrap returns the columns that take one member of a JSON object. For the partition "" it returns
	// those of all partitions. It may be nil.
	Unwrap func(r config.Route, partition string) transform.Unwrap
	// FieldRoles is set if EventOf is.
	FieldRoles FieldRoles
	// PositionColumns say which event a row is from. A source that has no positions has none.
	PositionColumns []config.Column
	// EventOf returns the event that a reader would get for a message. It is nil for a source to which nothing can be sent.
	EventOf func(config.Route, Message, Stamp) *event.Event

	// Encoding names the form of an event in a dead letter, and DecodeDeadLetter reads it. The name is stored.
	Encoding         string
	DecodeDeadLetter func(config.Route, flow.DeadLetter) (*event.Event, error)

	// Objects are what it needs in Snowflake, for plan and apply. It may be nil.
	Objects func(config.Route) []catalog.Object
	// MaxBatch limits the number of events that a batch waits for. It may be nil.
	MaxBatch func(config.Route) int
	// Sample is set only for a source to which nothing can be sent. A smoke run then takes its events from
	// here, and adds the notes to its report, to say what was and was not tested.
	Sample func(r config.Route, bodies []string) (events []*event.Event, notes []string)
	// Discovery is nil unless its mappings have streams.
	Discovery *Discovery

	// IsQueue says that what is delivered is gone from the source, which implements [flow.Queue] and is not [Seekable].
	IsQueue bool
	// UsesControl says that its checkpoints are in the control store, and UsesAzureLogin that check-credentials covers it.
	UsesControl, UsesAzureLogin bool
	// IgnoresCase says that two names which differ only in case are the same source.
	IgnoresCase bool
}

// Decoding is the settings by which one partition's events are decoded.
type Decoding struct {
	config.Decoding
	config.Schemas
	// KeyFormat is empty if the events have no keys.
	KeyFormat string
}

// FieldRoles say which of a source's fields can be compared with a table, and by which a row is found there.
type FieldRoles struct {
	// Known are those whose values a producer knows before it sends. Changing are those that may differ each time an event is read.
	Known, Changing []string
	// Partition are those that together name a partition: the last is its number, and the one before that the source's name.
	// Sequence is the place in it. A queue has neither.
	Partition []string
	Sequence  string
	// Holder, if not empty, is an object that has those fields as its members.
	Holder string
}

// A Description is what the commands and the console say of a source, besides its [config.Facts]. What does not apply is empty.
type Description struct {
	// QueueStart says where a queue's reading begins, and NoLag why status shows no lag for it.
	QueueStart, NoLag string
	// Account, SnowflakeStream and PollInterval are those of a source within Snowflake.
	Account, SnowflakeStream string
	PollInterval             config.Seconds
	// FirstPartition is the ID of the first partition. It is set only if that is known without connecting,
	// and if offset tokens hold no ID of the source.
	FirstPartition string
	// RoleCommand is the shell command that gives an identity the right to read the source.
	RoleCommand string
}

// Discovery is for a kind whose mappings find their streams as they run. Its [Client] is a [TopicLister].
type Discovery struct {
	Interval func(config.Route) time.Duration
	// NamedTopics are those that are known from the settings alone.
	NamedTopics func(config.Route) []string
	TopicOf     func(partition string) string
	// SamplePartition returns a partition for events that come from none. name is that of a topic or a stream, or is empty.
	SamplePartition func(r config.Route, name string) (string, error)
}

// An Env holds the shared resources that a source may use.
type Env struct {
	*client.Pool
	// ReadAhead returns a new share of the memory for what a source holds. The caller closes it.
	ReadAhead func() *flow.Share
}
