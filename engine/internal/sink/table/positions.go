package table

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"evsnow/config"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/sink"
)

// A positionReader implements [sink.PositionReader].
type positionReader struct {
	*rowReader
	// partition has those of the partition's fields that the table has. item is nil if it has no column for that.
	partition      []*storedField
	sequence, item *storedField
	ignoresCase    bool
	// values has the values of partition for each partition, and partitions is the other way round.
	values     map[string][]string
	partitions map[string]string
}

// A storedField is where a table has one of the source's fields.
type storedField struct {
	// key is the column's name in a line of JSON. member is the field's name within that column, if the column is an object.
	key, member string
	// text and number are SQL expressions that read the field as each type.
	text, number string
}

// Positions implements [sink.Readable].
func (t *Table) Positions(ctx context.Context, o sink.PositionOptions) (sink.PositionReader, error) {
	rows, err := t.rowReader(ctx)
	if err != nil {
		return nil, err
	}
	if d, _ := t.destination(ctx); d.Elsewhere != "" {
		// Every event would seem to be missing, and a repair would double them there.
		return nil, &flow.Error{
			What: fmt.Sprintf("the pipe %s writes to %s, and not to %s", t.Pipe(), d.Elsewhere, t.Target.FullName()),
			Next: "Set table_name to the pipe's table",
		}
	}
	lacking := slices.DeleteFunc(slices.Clone(o.Needed), func(c config.Column) bool { return rows.find(c.Field, o.Holder) != nil })
	if len(lacking) > 0 {
		return nil, sink.NoPositionError{Err: t.errNoPosition(lacking)}
	}
	r := &positionReader{
		rowReader: rows, sequence: rows.find(o.Sequence, o.Holder), item: rows.find("item", ""), ignoresCase: o.IgnoresCase,
		values: map[string][]string{}, partitions: map[string]string{},
	}
	// The partition's number comes first, since it rules out the most rows.
	for i, name := range slices.Backward(o.Partition) {
		if field := rows.find(name, o.Holder); field != nil {
			r.partition = append(r.partition, field)
			for partition, values := range o.Values {
				r.values[partition] = append(r.values[partition], r.fold(values[i]))
			}
		}
	}
	for partition, values := range r.values {
		r.partitions[strings.Join(values, "/")] = partition
	}
	return r, nil
}

func (t *Table) errNoPosition(lacking []config.Column) error {
	var names, settings []string
	for _, c := range lacking {
		if i := slices.IndexFunc(t.Columns, func(own config.Column) bool { return holds(own, c.Field) }); i >= 0 {
			names = append(names, t.Columns[i].Name.Stored())
			continue
		}
		names = append(names, c.Name.Stored())
		settings = append(settings, fmt.Sprintf("{ name = %q, field = %q, type = %q }", c.Name, c.Field, c.Type))
	}
	next := "Add those columns to the table"
	if settings != nil {
		next = "Add " + strings.Join(settings, ", ") + " to the target's columns, and run the ALTER that evsnow plan then prints"
	}
	return &flow.Error{
		What: "the table " + t.Target.FullName() + " does not say which event a row is from: it needs " + strings.Join(names, " and "),
		Next: next + ". Only the events that land after that can be checked",
	}
}

func holds(c config.Column, field string) bool {
	return field != "" && (c.Field == field || c.From == "$event."+field)
}

// find returns nil if the table does not have the field.
func (r *rowReader) find(field, holder string) *storedField {
	if i := slices.IndexFunc(r.columns, func(c config.Column) bool { return holds(c, field) }); i >= 0 {
		found := &storedField{key: r.columns[i].Name.Bare(), text: "TO_VARCHAR(" + r.names[i] + ")", number: r.names[i]}
		// Snowflake skips files by a column's range, which it does best if the column is not cast.
		if kind := r.types[i]; kind.name != "NUMBER" || kind.scale != 0 {
			found.number = "CAST(" + r.names[i] + " AS NUMBER)"
		}
		if r.types[i].scale != 0 {
			found.text = "TO_VARCHAR(" + found.number + ")"
		}
		return found
	}
	i := slices.IndexFunc(r.columns, func(c config.Column) bool { return holds(c, holder) })
	if i < 0 || !r.types[i].isSemiStructured() {
		return nil
	}
	member := r.names[i] + `:"` + field + `"`
	return &storedField{key: r.columns[i].Name.Bare(), member: field, text: member + "::VARCHAR", number: member + "::NUMBER"}
}

func (r *positionReader) fold(value string) string {
	if r.ignoresCase {
		return strings.ToUpper(value)
	}
	return value
}

func (r *positionReader) HasItem() bool { return r.item != nil }

func (r *positionReader) PositionOf(line []byte) (sink.StoredRow, bool) {
	members := membersOf(line)
	number := func(field *storedField) (int64, error) { return strconv.ParseInt(field.in(members), 10, 64) }
	sequence, err := number(r.sequence)
	values := make([]string, len(r.partition))
	for i, field := range r.partition {
		values[i] = r.fold(field.in(members))
	}
	row := sink.StoredRow{Partition: r.partitions[strings.Join(values, "/")], Sequence: sequence, Item: sink.NoItem}
	if r.item != nil {
		if item, err := number(r.item); err == nil {
			row.Item = item
		}
	}
	return row, err == nil && !slices.Contains(values, "")
}

// membersOf returns those of an object, up to any flaw in it. They share its memory.
func membersOf(object []byte) map[string]jsontext.Value {
	members := map[string]jsontext.Value{}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(object), jsontext.AllowDuplicateNames(true))
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() == '"' {
		var name jsontext.Token
		if name, err = decoder.ReadToken(); err != nil {
			break
		}
		key := name.String()
		var value jsontext.Value
		if value, err = decoder.ReadValue(); err == nil {
			end := int(decoder.InputOffset())
			members[key] = object[end-len(value) : end]
		}
	}
	return members
}

// in returns the field's text, which is empty if the line does not have it.
func (f *storedField) in(line map[string]jsontext.Value) string {
	value := line[f.key]
	if f.member != "" {
		value = membersOf(value)[f.member]
	}
	if value.Kind() == '0' {
		return string(value)
	}
	text, _ := jsontext.AppendUnquote(nil, value) // Anything but a string gives none.
	return string(text)
}
