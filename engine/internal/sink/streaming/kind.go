// Package streaming is the Snowpipe Streaming sink.
//
// A Named channel belongs to one partition and keeps an offset token, so no row lands twice. The
// Elastic channel is shared by all partitions, and keeps no token.
package streaming

import (
	"evsnow/config"
	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/client/snowflake"
	"evsnow/engine/internal/sink"
	"evsnow/engine/internal/sink/table"
	"evsnow/engine/internal/transform"
)

// Kind is a table that is filled by Snowpipe Streaming.
var Kind = sink.Kind{
	Serves:    config.Route.Streaming,
	NewClient: func(o sink.Options) sink.Client { return Client{tableOf(o)} },
	Describe:  describe,
	Delivery:  delivery,
	Transform: transform.Columns,
	Columns:   table.Columns,
	Items:     table.Items,
	Objects:   func(o sink.Options) []catalog.Object { return tableOf(o).Objects },

	AutoColumns: func(o sink.Options, in sink.ColumnStore) *transform.AutoColumns { return tableOf(o).AutoColumns(in) },

	RequestBytes: requestBytes, Pack: packers.Pack,
}

func isElastic(r config.Route) bool { return r.Mode() == "elastic" }

func delivery(r config.Route) sink.Delivery {
	d := sink.Delivery{Pipe: table.StoredPipe(r.Target), BatchRows: r.Target.BatchSize}
	if isElastic(r) {
		d.AckTimeout = r.Connection.AckTimeout.Duration()
	} else {
		d.CountsRejected, d.KeepsTokens = true, true
	}
	return d
}

func describe(r config.Route) sink.Description {
	d, target := table.Describe(r)
	d.Pipe = target.Pipe().Stored()
	d.Channel = func(partition string) string {
		switch {
		case isElastic(r):
			return snowflake.ElasticChannel
		case partition == "":
			return ""
		}
		return r.Channel(partition)
	}
	if !isElastic(r) {
		d.Token = func(partition string, sequence int64) string { return offsetToken(partition, sequence, "") }
	}
	return d
}
