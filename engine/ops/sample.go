package ops

import (
	"bytes"
	"context"
	"errors"

	"evsnow/config"
	"evsnow/engine/internal/event"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/wire"
)

// A Sample is some events of one mapping. It can be shaped again as the settings change, without reading the source again.
type Sample struct{ options PreviewOptions }

// TakeSample reads the newest count events of a mapping. With a file it reads nothing yet, and takes the first count of that.
func TakeSample(ctx context.Context, cfg *config.Config, mapping, file string, count int) (Sample, error) {
	options := PreviewOptions{Mapping: mapping, File: file, Count: count}
	if file != "" {
		return Sample{options}, nil
	}
	services, done := open(cfg)
	defer done()
	// A dead letter is the form in which every source can give an event whole, and read it back.
	kept := []flow.DeadLetter{}
	asOriginal := func(config.Route, string) (flow.Transform, error) {
		return transformFunc(func(e *event.Event) ([]byte, error) { return e.Record.(event.Original).Original() }), nil
	}
	err := options.each(ctx, services, asOriginal, func(e shapedEvent) error {
		if e.Reason == "" {
			at := flow.Position{Sequence: e.Sequence, Offset: e.offset}
			kept = append(kept, flow.DeadLetter{Partition: e.Partition, Position: at, Record: e.rows})
		}
		return nil
	})
	if errors.Is(err, errQueue) {
		err = errors.New("a queue cannot be looked at without consuming it")
	}
	options.kept = &kept
	return Sample{options}, err
}

// A transformFunc makes any bytes of an event, in place of its rows.
type transformFunc func(*event.Event) ([]byte, error)

func (f transformFunc) AppendRows(dst []byte, e *event.Event) ([]byte, int, error) {
	made, err := f(e)
	return append(dst, made...), 1, err
}

func (o PreviewOptions) eachKept(services *wire.Services, newTransform transformMaker, visit func(shapedEvent) error) error {
	mapping, err := onlyRoute(services.Config, o.Mapping, "a sample is of one mapping")
	if err != nil {
		return err
	}
	for _, kept := range *o.kept {
		routes := []config.Route{mapping}
		if mapping.HasStreams() {
			// This is empty if the topic is no longer included.
			routes = streamsAt(mapping, kept.Partition)
		}
		for _, r := range routes {
			e, err := wire.SourceKind(r).DecodeDeadLetter(r, kept)
			if err != nil {
				return err
			}
			transform, err := newTransform(r, kept.Partition)
			if err != nil {
				return err
			}
			shaped, err := shape(r, transform, e)
			if err == nil {
				err = visit(shaped)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// A ShapedSample is what some settings make of a sample.
type ShapedSample struct {
	// Events have up to 8 KB of their bodies, decoded if they can be. Sizes has the length of each whole body.
	Events []PreviewedEvent
	Sizes  []int
	// Fields are those of the items. Position has the columns that say which event and item a row is from.
	Fields   []SampleField
	Position []config.Column
	// Split would make an item of each record, if the events are lists that are not split yet.
	Split string
}

// A SampleField is one place in the items, with a column that fits all its values.
type SampleField struct {
	// Path has the keys that lead to it. It is empty for the whole item.
	Path   []string
	Column config.Column
	// Note is for the person who chooses the columns.
	Note string
}

// Shape writes nothing anywhere, and connects to at most a schema registry. The zero Sample has no events.
func (s Sample) Shape(ctx context.Context, cfg *config.Config, mapping string) (all ShapedSample, _ error) {
	s.options.Mapping = mapping
	r, err := onlyRoute(cfg, mapping, "a sample is of one mapping")
	if err != nil {
		return all, err
	}
	if s.options.File != "" || s.options.kept != nil {
		if all.Events, err = Preview(ctx, cfg, s.options); err != nil {
			return all, err
		}
	}
	services, done := open(cfg)
	defer done()
	var suggester wire.Suggester
	var hasItems bool
	if len(all.Events) > 0 {
		asItems := func(r config.Route, partition string) (flow.Transform, error) {
			return services.ItemTransform(ctx, r, partition, &suggester)
		}
		err = errors.Join(all.readBodies(ctx, services, s.options), s.options.each(ctx, services, asItems, func(e shapedEvent) error {
			hasItems = hasItems || len(e.rows) > 0
			return suggester.Add(e.rows)
		}))
	}
	suggested := suggester.Suggest(r)
	for i, c := range suggested.Columns {
		if i >= len(suggested.Fields) {
			all.Position = append(all.Position, c.Column)
		} else if hasItems {
			all.Fields = append(all.Fields, SampleField{suggested.Fields[i].Path, c.Column, c.Note})
		}
	}
	all.Split = suggested.Split
	return all, err
}

func (all *ShapedSample) readBodies(ctx context.Context, services *wire.Services, options PreviewOptions) error {
	asBodies := func(r config.Route, partition string) (flow.Transform, error) {
		reader, err := services.BodyReader(ctx, r, partition, "")
		return transformFunc(func(e *event.Event) ([]byte, error) {
			if decoded, _, _ := reader.Read(e); decoded != nil { // The event's outcome says why it cannot be decoded.
				return bytes.TrimSuffix(decoded, []byte("\n")), nil
			}
			return e.Body.Bytes, nil
		}), err
	}
	all.Sizes = make([]int, len(all.Events))
	next := 0
	return options.each(ctx, services, asBodies, func(e shapedEvent) error {
		// A file may have grown since the events were shaped.
		if next < len(all.Events) {
			all.Events[next].Body, all.Sizes[next] = bytes.Clone(e.rows[:min(len(e.rows), screenBodyBytes)]), len(e.rows)
			next++
		}
		return nil
	})
}
