package wire

import (
	"context"
	"slices"

	"evsnow/config"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/sink"
	"evsnow/engine/internal/transform"
)

// Transform returns the stage that makes the rows of one partition, for a command. It fetches schemas and adds columns as it needs them.
func (s *Services) Transform(ctx context.Context, r config.Route, partition string) (flow.Transform, error) {
	return s.TransformWith(ctx, r, partition, sink.InTarget)
}

// TransformWith is [Services.Transform] with a choice of where columns are added.
func (s *Services) TransformWith(ctx context.Context, r config.Route, partition string, in sink.ColumnStore) (flow.Transform, error) {
	options, err := s.transformOptions(r, partition)
	if err != nil {
		return nil, err
	}
	options.Auto = s.autoColumns(r, in)
	return blocking(ctx, r, options)
}

func blocking(ctx context.Context, r config.Route, options transform.Options) (flow.Transform, error) {
	t, err := SinkKind(r).Transform(options)
	return flow.Blocking(ctx, t), err
}

// runTransform is the same for the loop, which makes the calls itself.
func (s *Services) runTransform(r config.Route, host flow.Host, partition string) (flow.Transform, error) {
	options, err := s.transformOptions(r, partition)
	if err != nil {
		return nil, err
	}
	options.Report = func(e *flow.Error) { host.Report(flow.StageConvert, e, 1) }
	if options.Auto = s.autoColumns(r, sink.InTarget); options.Auto != nil {
		options.Auto.Added = host.ColumnAdded
	}
	return SinkKind(r).Transform(options)
}

func (s *Services) transformOptions(r config.Route, partition string) (transform.Options, error) {
	o := transform.Options{Columns: Columns(r), Fields: SourceKind(r).Fields, Unwrap: unwrap(r, partition), Shaping: shaping(r, partition)}
	err := s.findSchemas(r, &o.Shaping)
	return o, err
}

// shaping has no registry and no schema yet.
func shaping(r config.Route, partition string) (s transform.Shaping) {
	if of := SinkKind(r).Items; of != nil {
		s.Split, s.Where = of(r)
	}
	if of := SourceKind(r).Decoding; of != nil {
		d := of(r, partition)
		s.Body.Format, s.Key.Format = unlessRaw(d.Format), unlessRaw(d.KeyFormat)
		s.Repair, s.MaxBytes = d.RepairJSON, d.MaxInflatedMB<<20
	}
	return s
}

func unlessRaw(format string) string {
	if format == "raw" {
		return ""
	}
	return format
}

// autoColumns is nil for a route whose columns are fixed.
func (s *Services) autoColumns(r config.Route, in sink.ColumnStore) *transform.AutoColumns {
	to := SinkKind(r)
	if to.AutoColumns == nil {
		return nil
	}
	auto := to.AutoColumns(sinkOptions(s.Pool, r), in)
	if auto != nil {
		auto.CheckSize = to.CheckSize
	}
	return auto
}

// PreviewedColumns returns those that a route's transforms have added for keys in [sink.InNewTable].
func (s *Services) PreviewedColumns(r config.Route) []config.Column {
	if auto := s.autoColumns(r, sink.InNewTable); auto != nil {
		return auto.Known.ForKeys(Columns(r))
	}
	return nil
}

// HasAutoColumns reports whether a route's table gains a column for each key.
func HasAutoColumns(r config.Route) bool { return slices.Contains(Columns(r), transform.ExtraColumn) }
