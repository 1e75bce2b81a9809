// Package transform makes rows from events. It is the stage between a source and a batch, and does no I/O:
// for a schema or a new column it returns a [flow.Prerequisite], whose call the caller makes.
// A run, a preview, a replay of dead letters and a smoke run all make their rows here.
//
// [Columns] makes the rows of a table. With [Shaping], or a column that has an expression, an event goes through these steps:
//
//	decode → split → where → columns
//
// The packages decode, jq and cast, below this one, do those. decode uses avro and protobuf. The package otlp makes OTLP records.
package transform

import (
	"evsnow/config"
	"evsnow/engine/internal/event"
	"evsnow/engine/internal/event/schema"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/transform/decode"
)

// Options describe the rows of one partition.
type Options struct {
	Columns []config.Column
	// Fields are the source's.
	Fields event.Fields
	Unwrap Unwrap
	Shaping
	// Auto is nil unless each key of an item gets a column, besides Columns. Those then include [ExtraColumn].
	Auto *AutoColumns
	// OnSchema is told what an event's schema declares of its items, unless the last event had the same. It may be nil.
	OnSchema func(items []*schema.Type)
	// Report is told of an event whose row lacks something. It may be nil.
	Report func(*flow.Error)
}

// Shaping says how a body becomes items, and which of them become rows. The zero value leaves the body as it is.
type Shaping struct {
	// Body and Key say how those are decoded.
	Body, Key decode.Options
	// Repair fixes a body that is not JSON, and tries again.
	Repair bool
	// MaxBytes bounds what a body inflates to, and the rows of one event.
	MaxBytes int
	// Split and Where are jq expressions, or empty.
	Split, Where string
}

// HoldsItems reports whether the fields of the body hold the item, and not the bytes as they came.
func (s Shaping) HoldsItems() bool { return s.Body.Format != "" || s.Split != "" }
