// Package staged is the sink that uploads each batch as a file, and has COPY or Snowpipe load it.
//
// A partition's channel is a folder. Its files are uploaded one at a time, each is named for the events that it holds, and each stays until
// the checkpoint has passed it. So after a crash the folder shows how far the last writer came, as a Named channel's offset token does.
package staged

import (
	"evsnow/config"
	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/sink"
	"evsnow/engine/internal/sink/table"
	"evsnow/engine/internal/transform"
)

// Kind is a table that is loaded from files, in an internal stage or in S3.
var Kind = sink.Kind{
	Serves:    func(r config.Route) bool { return r.Target != nil && !r.Streaming() },
	NewClient: func(o sink.Options) sink.Client { return tableClient{tableOf(o)} },
	Describe:  describe,
	Delivery:  delivery,
	Transform: transform.Columns,
	Columns:   table.Columns,
	Items:     table.Items,
	Objects:   func(o sink.Options) []catalog.Object { return tableOf(o).Objects },

	AutoColumns: func(o sink.Options, in sink.ColumnStore) *transform.AutoColumns { return tableOf(o).AutoColumns(in) },

	RequestBytes: rowBytes, Pack: packers.Pack,
}

func delivery(r config.Route) sink.Delivery {
	// A file is loaded whole or not at all, so its count of rejected rows is known to be 0.
	return sink.Delivery{Pipe: table.StoredPipe(r.Target), BatchRows: r.Target.BatchSize, CountsRejected: true}
}

func describe(r config.Route) sink.Description {
	d, target := table.Describe(r)
	d.Stage = target.Stage().Stored()
	if target.Load == "snowpipe" {
		d.Pipe = target.Pipe().Stored()
	}
	return d
}
