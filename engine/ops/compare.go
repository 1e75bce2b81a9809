package ops

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"evsnow/config"
	"evsnow/engine/internal/deadletter"
	"evsnow/engine/internal/event"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/sink"
	"evsnow/engine/internal/source"
	"evsnow/engine/internal/wire"
	"evsnow/internal/jqsyntax"
)

// What a comparison with the table can say of an event. These words are in the JSON output.
const (
	fateLanded     = "landed"
	fateFiltered   = "filtered"
	fateDeadLetter = "dead_letter"
	fateRejected   = "rejected"
	fateMissing    = "missing"
	rowsDuplicated = "duplicated"
	rowsAltered    = "altered"
)

// A position names an event of one mapping.
type position struct {
	partition string
	sequence  int64
}

// An expectation is the rows that the settings make of an event.
type expectation struct {
	position
	// event is nil if the source was not read. Like lines, it is valid until the next expectation.
	event *event.Event
	// lines is nil if only the number of rows is known.
	lines []byte
	rows  int
	// failure is what would make the event a dead letter.
	failure error
}

// expect returns an error only if a service has failed, which says nothing of the event.
func expect(transform flow.Transform, e *event.Event, buffer []byte) (expectation, error) {
	want := expectation{position: position{e.Partition, e.Sequence}, event: e}
	want.lines, want.rows, want.failure = transform.AppendRows(buffer[:0], e)
	if failed, ok := errors.AsType[*flow.Prerequisite](want.failure); ok {
		return want, failed.Err
	}
	return want, nil
}

// An outcome is what has become of an event.
type outcome struct {
	// fate is landed, filtered, dead_letter, rejected or missing. Only the last two have a reason.
	fate, reason string
	duplicated   bool
	// altered says how the event's rows differ, if they do.
	altered string
	// lacking is as in [match], and partly says that the event has other rows in the table.
	lacking []int
	partly  bool
}

// A comparer compares the events of one mapping with its table.
type comparer struct {
	*inspection
	table  sink.Readable
	reader sink.PositionReader
	// changing says of each column whether its value may differ each time that an event is read.
	changing []bool

	letters deadletter.Index
	// rejected has the reason for each event of which ERROR_TABLE has a row.
	rejected map[position]string
}

// newComparer describes the table, which wakes no warehouse.
func newComparer(ctx context.Context, in *inspection) (*comparer, error) {
	table, readable := in.services.Sink(in.route).(sink.Readable)
	if !readable {
		return nil, errNotReadable
	}
	reader, err := table.Positions(ctx, positionOptions(in.services.Config, in.route, in.extents))
	if err != nil {
		return nil, forCommand(ctx, err)
	}
	c := &comparer{inspection: in, table: table, reader: reader}
	changing := wire.SourceKind(in.route).FieldRoles.Changing
	for _, column := range reader.Columns() {
		// An expression that reads all of $event has the field "".
		readsChanging := slices.ContainsFunc(jqsyntax.EventFields(column.From), func(f string) bool {
			return f == "" || slices.Contains(changing, f)
		})
		c.changing = append(c.changing, readsChanging || slices.Contains(changing, column.Field))
	}
	return c, nil
}

func positionOptions(cfg *config.Config, r config.Route, extents []flow.Extent) sink.PositionOptions {
	kind := wire.SourceKind(r)
	roles := kind.FieldRoles
	o := sink.PositionOptions{
		Partition: roles.Partition, Sequence: roles.Sequence, Holder: roles.Holder, IgnoresCase: kind.IgnoresCase,
		Values: map[string][]string{},
	}
	for _, extent := range extents {
		e := kind.EventOf(r, source.Message{}, source.Stamp{Partition: extent.Partition})
		for _, name := range roles.Partition {
			value := kind.Fields[name](e)
			o.Values[extent.Partition] = append(o.Values[extent.Partition], cmp.Or(value.Text, fmt.Sprint(value.Int)))
		}
	}
	// The source's name is needed only if the table has the rows of several.
	needed := roles.Partition[len(roles.Partition)-1:]
	sharesTable := func(other config.Route) bool { return other.ID != r.ID && other.TargetName() == r.TargetName() }
	if (r.Stream != nil && len(r.Stream.Topics) > 1) || slices.ContainsFunc(cfg.Routes, sharesTable) {
		needed = roles.Partition[len(roles.Partition)-2:]
	}
	for _, field := range append(slices.Clip(needed), roles.Sequence) {
		column := config.Column{Name: config.Identifier(strings.ToUpper(field)), Field: field, Type: "VARCHAR"}
		if i := slices.IndexFunc(kind.PositionColumns, func(c config.Column) bool { return c.Field == field }); i >= 0 {
			column = kind.PositionColumns[i]
		}
		o.Needed = append(o.Needed, column)
	}
	return o
}

// readLetters must come before the table is read, since a replay removes a letter only once its rows are durable.
func (in *inspection) readLetters() (deadletter.Index, error) {
	return wire.DeadLetters(in.services.Config, in.route).Index(in.extents)
}

// readReasons reads what may explain why an event has no rows: the dead letters, and ERROR_TABLE.
func (c *comparer) readReasons(ctx context.Context) (err error) {
	if c.letters, err = c.readLetters(); err != nil {
		return err
	}
	log, keepsRejected := c.table.(sink.RejectionLog)
	if !keepsRejected {
		return nil
	}
	c.rejected = map[position]string{}
	err = log.EachRejection(ctx, beforeAllRows, func(r sink.Rejection) error {
		row, ok := c.reader.PositionOf([]byte(r.Row))
		if at := (position{row.Partition, row.Sequence}); ok && c.rejected[at] == "" {
			c.rejected[at] = strings.TrimPrefix("column "+r.Column+": "+r.SafeReason, "column : ")
		}
		return nil
	})
	if err != nil {
		c.note("rejected rows count as missing, since they cannot be read: %v", forCommand(ctx, err))
	}
	return ctx.Err()
}

var beforeAllRows = time.Unix(0, 0)

// expectations shapes the events of a span as a run would. It adds no column to the table.
func (c *comparer) expectations(ctx context.Context, p *partitionRange, s sink.Span) iter.Seq2[expectation, error] {
	return func(yield func(expectation, error) bool) {
		transform, err := checkedTransform(ctx, c.services, c.route, p.Partition, sink.InCopy)
		if err != nil {
			yield(expectation{}, err)
			return
		}
		var want expectation
		for e, err := range c.browse(ctx, p, s) {
			if err == nil {
				want, err = expect(transform, e, want.lines)
			}
			if !yield(want, err) || err != nil {
				return
			}
		}
	}
}

// wantedRows gives the rows in the form in which the table is read.
func (c *comparer) wantedRows(want expectation, withValues bool) (rows []sink.StoredRow, err error) {
	if want.lines == nil || (!withValues && !c.reader.HasItem()) {
		return slices.Repeat([]sink.StoredRow{{Item: sink.NoItem}}, want.rows), nil
	}
	for line := range bytes.Lines(want.lines) {
		row, _ := c.reader.PositionOf(line)
		if withValues {
			if row.Values, err = c.reader.Expect(line); err != nil {
				return nil, err
			}
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// withoutRows is the outcome of an event whose rows are not looked for, or reports false if they must be.
func (c *comparer) withoutRows(want expectation) (outcome, bool) {
	switch letter, inFile := c.letters.Find(want.partition, want.sequence); {
	case letter != "" && (!inFile || want.rows > 0 || want.failure != nil):
		return outcome{fate: fateDeadLetter}, true
	case want.failure == nil && want.rows == 0:
		return outcome{fate: fateFiltered}, true
	}
	return outcome{}, false
}

// judge compares an event's expected rows with got, the rows that the table has at its position.
func (c *comparer) judge(want expectation, got []sink.StoredRow, withValues bool) (outcome, error) {
	explained, isExplained := c.withoutRows(want)
	switch {
	case isExplained && len(got) == 0:
		return explained, nil
	case want.failure != nil && len(got) == 0:
		return outcome{fate: fateMissing, reason: "it cannot be sent, and has no dead letter in this state_dir: " + want.failure.Error()}, nil
	case want.failure != nil && withValues:
		return outcome{fate: fateLanded, altered: "today's settings make no rows of it: " + want.failure.Error()}, nil
	case want.failure != nil:
		return outcome{fate: fateLanded}, nil
	}
	rows, err := c.wantedRows(want, withValues)
	if err != nil {
		return outcome{}, err
	}
	for _, row := range slices.Concat(rows, got) {
		for i := range row.Values {
			if c.changing[i] {
				row.Values[i] = ""
			}
		}
	}
	m := matchRows(rows, got)
	o := outcome{fate: fateLanded, duplicated: m.duplicated, lacking: m.lacking, partly: m.lacking != nil && len(got) > 0}
	switch {
	case m.altered != nil:
		o.altered = "it differs in " + strings.Join(columnNames(c.reader, m.altered), ", ")
	case m.unwanted:
		o.altered = "it has a row that today's settings do not make"
	}
	switch reason := c.rejected[want.position]; {
	case m.lacking == nil:
	case isExplained:
		o.fate, o.lacking = explained.fate, nil
	case reason != "":
		o.fate, o.reason = fateRejected, reason
	case o.partly:
		o.fate, o.reason = fateMissing, "only some of its rows are there"
	default:
		o.fate = fateMissing
	}
	return o, nil
}

// rowsByEvent returns a function that gives the table's rows at each of some rising sequence numbers. They are valid until its next call.
func (c *comparer) rowsByEvent(
	ctx context.Context, spans []sink.Span, withValues bool,
) (at func(int64) ([]sink.StoredRow, error), stop func()) {
	next, stop := iter.Pull2(c.reader.RowsIn(ctx, spans, withValues))
	row, err, more := next()
	var rows []sink.StoredRow
	return func(sequence int64) ([]sink.StoredRow, error) {
		// Rows that are passed over are those of events that the source no longer has.
		for rows = rows[:0]; more && err == nil && row.Sequence <= sequence; row, err, more = next() {
			if row.Sequence == sequence {
				rows = append(rows, row)
			}
		}
		return rows, err
	}, stop
}
