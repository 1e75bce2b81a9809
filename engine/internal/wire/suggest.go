package wire

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"evsnow/config"
	"evsnow/engine/internal/event/schema"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/transform"
	"evsnow/engine/internal/transform/infer"
)

// itemColumn holds a whole item.
var itemColumn = config.Column{Name: "ITEM", From: ".", Type: "VARIANT"}

// itemIn reads a row that has only that column. It reports false for a null item, whose row has no key.
func itemIn(row []byte) ([]byte, bool) {
	item, ok := bytes.CutPrefix(row, []byte(`{"`+itemColumn.Name+`":`))
	return bytes.TrimSuffix(item, []byte("}\n")), ok
}

// ItemTransform is [Services.Transform], with the route's split and where, but for the columns: its rows are for a [Suggester].
func (s *Services) ItemTransform(ctx context.Context, r config.Route, partition string, to *Suggester) (flow.Transform, error) {
	o, err := s.transformOptions(r, partition)
	if err != nil {
		return nil, err
	}
	// A target with no expression reads raw bodies. Once it has the suggested columns, it reads JSON.
	if !o.HoldsItems() && o.Where == "" {
		o.Body.Format = "json"
	}
	return blocking(ctx, r, transform.Options{
		Columns: []config.Column{itemColumn}, Fields: o.Fields, Shaping: o.Shaping, OnSchema: to.declare,
	})
}

// A Suggester suggests columns for the items that it is given. The zero value has none yet.
type Suggester struct {
	// mu guards the sample while partitions are read at once.
	mu     sync.Mutex
	sample infer.Sample
	// hasSeveral says that one event has had several items.
	hasSeveral bool
}

func (s *Suggester) declare(items []*schema.Type) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, item := range items {
		s.sample.Declare(item)
	}
}

// Add takes the rows that an [ItemTransform] has made of one event.
func (s *Suggester) Add(rows []byte) error {
	s.hasSeveral = s.hasSeveral || bytes.Count(rows, []byte("\n")) > 1
	for row := range bytes.Lines(rows) {
		if item, ok := itemIn(row); ok {
			if err := s.sample.Add(item); err != nil {
				return err
			}
		}
	}
	return nil
}

// Suggested is what a [Suggester] has made of its items.
type Suggested struct {
	// Columns has one for each of the Fields, and then those that say which event and item a row is from.
	Fields  []infer.Field
	Columns []infer.Column
	// Split would make an item of each record, if the events are lists that are not split yet.
	Split string
}

// Suggest may be called with no items.
func (s *Suggester) Suggest(r config.Route) (all Suggested) {
	fixed := slices.Clone(SourceKind(r).PositionColumns)
	splits := shaping(r, "").Split != ""
	if splits || s.hasSeveral {
		fixed = append(fixed, config.Column{Name: "ITEM", Field: "item", Type: "NUMBER"})
	}
	if !splits {
		all.Split = s.sample.Split()
	}
	all.Fields = s.sample.Fields()
	all.Columns = infer.Columns(all.Fields, fixed)
	return all
}

// TOML returns the setting columns.
func (s Suggested) TOML() (text string) {
	if s.Split != "" {
		text = "# Each event is a list. For a row for each entry, add this line and suggest again:\n# split = " + infer.String(s.Split) + "\n"
	}
	return text + infer.TOML(s.Columns)
}
