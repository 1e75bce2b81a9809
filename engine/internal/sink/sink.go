// Package sink defines what the engine and the operations need from every kind of target. The packages
// streaming, staged and otlp are each one [Kind].
//
// The kinds use the same file names: kind.go has the Kind, client.go its [Client], sink.go its
// [flow.Sink], objects.go what it needs in Snowflake, and errors.go explains failures.
package sink

import (
	"time"

	"evsnow/config"
	"evsnow/engine/internal/client"
	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/transform"
)

// A Kind is all that is particular to one kind of target. Nothing outside its package asks which kind a route has.
// None of its functions does I/O. Those that may be nil say so.
type Kind struct {
	// Serves reports whether a route's target is of this kind.
	Serves    func(config.Route) bool
	NewClient func(Options) Client
	// Describe returns the texts that the commands and the console show.
	Describe func(config.Route) Description
	// Delivery says how rows are delivered with these settings.
	Delivery func(config.Route) Delivery

	// Transform makes the rows that it takes.
	Transform func(transform.Options) (flow.Transform, error)
	// Columns returns those that the settings give, which replace the source's preset. position is the source's. It may be nil.
	Columns func(_ config.Route, position []config.Column) []config.Column
	// Items gives the expressions that split and filter an event. It may be nil.
	Items func(config.Route) (split, where string)
	// AutoColumns returns how a table gains columns, or nil if the settings do not ask for that. It may be nil.
	AutoColumns func(Options, ColumnStore) *transform.AutoColumns
	// RequestBytes and Pack are those of its [flow.Sink], if they are known without connecting. Otherwise Pack is nil.
	RequestBytes int
	Pack         func(rows [][]byte) []byte

	// Objects are what it needs in Snowflake, for plan and apply. It may be nil.
	Objects func(Options) []catalog.Object
}

// A ColumnStore says where auto_columns adds its columns.
type ColumnStore int

const (
	// InTarget alters the target.
	InTarget ColumnStore = iota
	// InNewTable uses an empty table in memory, and contacts nothing.
	InNewTable
	// InCopy uses a table in memory that starts with the target's columns.
	InCopy
)

// Options describe one mapping's target.
type Options struct {
	// Pool is nil for [Kind.Objects].
	Pool    *client.Pool
	Route   config.Route
	Columns []config.Column
	// Unwrap has the columns that take a member of an object, and so may hold any type.
	Unwrap transform.Unwrap
	// HoldsItems says that the fields of the body hold a decoded item, for some partitions at least.
	HoldsItems bool
	// FromQueue says that the source keeps no checkpoint.
	FromQueue bool
}

// Delivery is what the loop and a smoke run need to know of a target before they connect.
type Delivery struct {
	// Pipe, BatchRows, AckTimeout and CountsRejected are as in [flow.Config]. Pipe is stored, so its form must never change.
	Pipe           string
	BatchRows      int
	AckTimeout     time.Duration
	CountsRejected bool
	// KeepsTokens says that its channels keep offset tokens, so that no row lands twice and others can see what is durable.
	KeepsTokens bool
}

// A Description is what the commands and the console say of a target. What does not apply is empty.
type Description struct {
	// Address is the target's name. If the target is not Snowflake, it includes the server, and Login says how to log in.
	Address, Login       string
	Account, Stage, Pipe string
	BatchSize            int
	// Channel names a partition's channel. Pass "" if no partition is known. Token returns its offset token at a position.
	Channel func(partition string) string
	Token   func(partition string, sequence int64) string
	// SmokeNotice says what a smoke run leaves behind, and SmokeCost what else it does.
	SmokeNotice func(count int, source, target string) string
	SmokeCost   string
}

// CheckSize refuses an event whose rows do not fit in one request, as a run does.
func (k Kind) CheckSize(rows []byte, count int) error {
	// Packing never doubles a size, so small rows need not be packed to find out.
	if k.Pack == nil || len(rows) <= k.RequestBytes/2 {
		return nil
	}
	if size := len(k.Pack([][]byte{rows})); size > k.RequestBytes {
		return flow.ErrTooLarge(count, size, k.RequestBytes)
	}
	return nil
}
