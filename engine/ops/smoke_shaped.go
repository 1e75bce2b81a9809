package ops

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"evsnow/config"
	"evsnow/engine/internal/dev/sample/fit"
	"evsnow/engine/internal/event/schema"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/sink"
	"evsnow/engine/internal/source"
	"evsnow/engine/internal/wire"
	"evsnow/internal/jqsyntax"
)

// smokeEvents are the events of a smoke run on a mapping that has expressions, with the rows that they should become.
type smokeEvents struct {
	reader sink.RowReader
	events []smokeEvent
	// known says of each column whether its value can be known before the event is sent.
	known []bool
	// idColumn holds the event's id in each row. If it is -1, rows are found by their positions, or else by their values.
	idColumn  int
	positions sink.PositionReader
	values    *valueSearch
	// extents are the partitions before the first event was sent.
	extents []flow.Extent
}

type smokeEvent struct {
	id, partition string
	message       source.Message
	// lines are its rows as they will be sent, and rows as they should be read back.
	lines []byte
	rows  []sink.Row
}

// shapeOf reports whether a route has any expression or schema.
func shapeOf(r config.Route) (shape fit.Shape, shaped bool) {
	shape.Columns, shape.AutoColumns = wire.Columns(r), wire.HasAutoColumns(r)
	shape.Split, shape.Where = wire.ItemExpressions(r)
	hasFrom := slices.ContainsFunc(shape.Columns, func(c config.Column) bool { return c.From != "" })
	return shape, shape.Split != "" || shape.Where != "" || hasFrom || wire.HasSchemas(r)
}

func messageOf(e fit.Event, encoder *wire.Encoder) (source.Message, error) {
	return encode(encoder, source.Message{Body: e.Body, ContentType: typeJSON, Properties: e.Properties})
}

// shapeHere makes the rows that a message will become, once it has been sent and read.
func shapeHere(r config.Route, transform flow.Transform, partition string, m source.Message) ([]byte, error) {
	now := time.Now().Truncate(time.Millisecond)
	e := wire.SourceKind(r).EventOf(r, m, source.Stamp{Partition: partition, Position: flow.Position{Offset: "0"}, Time: now})
	rows, _, err := transform.AppendRows(nil, e)
	return rows, err
}

// trialOn tries events on a route with other expressions and columns. It adds no column to the table.
func (s *smoke) trialOn(ctx context.Context, partition string, encoder *wire.Encoder) fit.Trial {
	return func(shape fit.Shape, e fit.Event) (rows []byte) {
		r := s.route
		r.Target = new(*r.Target)
		r.Target.Split, r.Target.Where, r.Target.Columns = shape.Split, shape.Where, append([]config.Column{}, shape.Columns...)
		r.Target.AutoColumns = false
		m, unfit := messageOf(e, encoder)
		if transform, err := s.services.Transform(ctx, r, partition); err == nil && unfit == nil {
			rows, _ = shapeHere(r, transform, partition, m) // An event that fails has no rows.
		}
		return rows
	}
}

const tryRealEvents = "Try events of your own, with evsnow smoke --file"

// prepareShaped makes the events and their rows. It fails unless each event has rows that can be found again.
func (s *smoke) prepareShaped(ctx context.Context, shape fit.Shape, extents []flow.Extent) (*smokeEvents, error) {
	table, readable := s.services.Sink(s.route).(sink.Readable)
	if !readable {
		return nil, errNotReadable
	}
	reader, err := table.Rows(ctx)
	if err != nil {
		return nil, err
	}
	if shape.AutoColumns && !wire.HasSchemas(s.route) {
		// The events fill the columns that earlier keys have made.
		shape.Columns = slices.Concat(shape.Columns, slices.DeleteFunc(slices.Clone(reader.Columns()), func(c config.Column) bool {
			return slices.Contains(shape.Columns, c)
		}))
	}
	all := &smokeEvents{extents: extents, events: make([]smokeEvent, s.report.Events)}
	makers := map[*schema.Type]*fit.Maker{}
	for i := range extents {
		if err := s.makeEvents(ctx, all, i, shape, makers); err != nil {
			return nil, forCommand(ctx, err)
		}
	}
	if err := s.expectRows(ctx, all); err != nil {
		return nil, err
	}
	for i := range all.known {
		if all.idColumn < 0 && all.known[i] && all.holdsID(i) {
			all.idColumn = i
		}
	}
	if all.idColumn >= 0 || all.positions != nil {
		return all, nil
	}
	next := `Give the target a column with field = "raw_body", or a text column whose from is a plain path`
	if roles := wire.SourceKind(s.route).FieldRoles; roles.Sequence != "" {
		next += ", or columns with the fields " + strings.Join(roles.Partition, ", ") + " and " + roles.Sequence
	}
	return nil, &flow.Error{What: "no column would tell the rows of a smoke run from others", Next: next}
}

// makeEvents makes those of one partition. makers are by the type of the schema, since the topics of a stream may differ in that.
func (s *smoke) makeEvents(ctx context.Context, all *smokeEvents, index int, shape fit.Shape, makers map[*schema.Type]*fit.Maker) error {
	partition := all.extents[index].Partition
	encoder, err := s.services.Encoder(ctx, s.route, partition, s.Subject)
	if err != nil {
		return err
	}
	if encoder != nil {
		shape.Type = encoder.Type()
	}
	if makers[shape.Type] == nil {
		makers[shape.Type] = fit.New(shape, s.report.Tag, len(all.events), s.trialOn(ctx, partition, encoder))
	}
	maker := makers[shape.Type]
	transform, err := s.services.Transform(ctx, s.route, partition)
	for n := index; err == nil && n < len(all.events); n += len(all.extents) {
		e := &all.events[n]
		e.id, e.partition = maker.ID(n), partition
		if e.message, err = messageOf(maker.Event(n), encoder); err != nil {
			return &flow.Error{What: "a smoke run cannot make up an event for this schema", Err: err, Next: tryRealEvents}
		}
		err = cmp.Or(ctx.Err(), e.shape(s.route, transform))
	}
	return err
}

func (e *smokeEvent) shape(r config.Route, transform flow.Transform) (err error) {
	e.lines, err = shapeHere(r, transform, e.partition, e.message)
	switch failed, isService := errors.AsType[*flow.Prerequisite](err); {
	case isService:
		return failed.Err
	case err != nil:
		return &flow.Error{What: "the events that a smoke run can make up would be dead letters", Err: err, Next: tryRealEvents}
	case len(e.lines) == 0:
		return &flow.Error{What: "the events that a smoke run can make up would be filtered", Next: tryRealEvents}
	}
	return nil
}

// expectRows reads the table's columns, after the events have added any that they need. It finds those that can be compared.
func (s *smoke) expectRows(ctx context.Context, all *smokeEvents) (err error) {
	table, readable := s.services.Sink(s.route).(sink.Readable)
	if !readable {
		return errNotReadable
	}
	if s.seekable != nil {
		all.positions, _ = table.Positions(ctx, positionOptions(s.services.Config, s.route, all.extents)) // There are other ways.
	}
	if all.reader, all.idColumn = all.positions, -1; all.positions == nil {
		if all.reader, err = table.Rows(ctx); err != nil {
			return err
		}
	}
	known := append([]string{"raw_body", "item", "schema_id", "schema_name"}, wire.SourceKind(s.route).FieldRoles.Known...)
	for _, c := range all.reader.Columns() {
		fields := []string{c.Field}
		if c.From != "" {
			fields = jqsyntax.EventFields(c.From)
		}
		all.known = append(all.known, !slices.ContainsFunc(fields, func(field string) bool { return !slices.Contains(known, field) }))
	}
	for i := range all.events {
		e := &all.events[i]
		for line := range bytes.Lines(e.lines) {
			row, err := all.reader.Expect(line)
			if err != nil {
				return err
			}
			e.rows = append(e.rows, row)
		}
		e.lines = nil
	}
	return nil
}

func (all *smokeEvents) holdsID(column int) bool {
	return !slices.ContainsFunc(all.events, func(e smokeEvent) bool {
		return slices.ContainsFunc(e.rows, func(row sink.Row) bool { return !strings.Contains(row[column], e.id) })
	})
}

// unknownColumns names those whose values the source gives.
func (all *smokeEvents) unknownColumns() (names []string) {
	for i, c := range all.reader.Columns() {
		if !all.known[i] {
			names = append(names, c.Name.Bare())
		}
	}
	return names
}

var errNotReadable = errors.New("this target cannot be read back, so nothing is proved")
