package transform

import (
	"bytes"
	"cmp"
	"errors"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"evsnow/config"
	"evsnow/engine/internal/event/jsonenc"
	"evsnow/engine/internal/flow"
)

// keptBytes is the most that a buffer keeps between events.
const keptBytes = 64 << 10

var (
	extraKey = rowKey(ExtraColumn.Name.Bare())
	plainKey = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// An autoRow adds an item's keys to its row, for one partition.
// It allocates only for a key that needs a new column, or a value that does not fit.
type autoRow struct {
	*AutoColumns
	// fixed are the columns that no key fills. isFixed is by their upper-case names.
	fixed   []config.Column
	isFixed map[string]bool
	// isPicked has the keys that a fixed column of their name holds, as when it only gives one a type.
	isPicked map[string]bool
	types    *itemTypes

	// layout is the table's for all of an event. missingFixed counts the fixed columns that it lacks.
	layout       *layout
	missingFixed int
	// seen and filled have, for each column, the last pass over an item that had a key for it, and that gave it a value.
	seen, filled []uint64
	pass         uint64

	// wanted are the columns that the event's keys lack, and isWanted is by their names.
	wanted   []config.Column
	isWanted map[string]bool

	input            bytes.Buffer
	decoder          jsontext.Decoder
	key, name, extra []byte
}

func newAutoRow(o Options, types *itemTypes) *autoRow {
	a := &autoRow{AutoColumns: o.Auto, types: types, fixed: o.Columns, isFixed: map[string]bool{}, isPicked: map[string]bool{}}
	for _, c := range a.fixed {
		a.isFixed[strings.ToUpper(c.Name.Bare())] = true
		if key, ok := strings.CutPrefix(c.From, "."); ok && strings.EqualFold(key, c.Name.Bare()) && plainKey.MatchString(key) {
			a.isPicked[key] = true
		}
	}
	return a
}

// loadColumns takes the table's latest columns, or returns what must be done first.
func (a *autoRow) loadColumns() *flow.Prerequisite {
	l := a.Known.current.Load()
	if l == nil {
		return a.ensure(nil, nil)
	}
	if l != a.layout {
		a.layout, a.missingFixed = l, len(l.lacking(a.fixed, nil, 0))
		a.seen, a.filled = make([]uint64, len(l.columns)), make([]uint64, len(l.columns))
	}
	return a.recheck()
}

func (a *autoRow) startEvent() { a.wanted, a.isWanted = nil, nil }

// requireColumns is called once all of an event has been shaped. It returns a prerequisite if the rows need more columns.
func (a *autoRow) requireColumns(rows []byte, count int) error {
	if count == 0 || (a.wanted == nil && a.missingFixed == 0) {
		return nil
	}
	if a.CheckSize != nil {
		if err := a.CheckSize(rows, count); err != nil {
			return err
		}
	}
	if a.types.current != nil {
		sortAsDeclared(a.wanted, a.types.current[0])
	}
	return a.ensure(a.fixed, a.wanted)
}

// trim lets go of the event.
func (a *autoRow) trim() {
	a.startEvent()
	a.open(nil)
	if cap(a.key)+cap(a.name)+cap(a.extra) > keptBytes {
		a.key, a.name, a.extra = nil, nil, nil
	}
}

func (a *autoRow) open(item []byte) {
	a.input = *bytes.NewBuffer(item)
	a.decoder.Reset(&a.input, allowRepeatedKeys)
}

var (
	allowRepeatedKeys = jsontext.AllowDuplicateNames(true)
	errRequired       = errors.New("it is NOT NULL, and the item has no value that fits it; drop NOT NULL from the column")
)

// extend adds an item to the finished row at the end of rows. With an error it returns the column that has failed.
func (a *autoRow) extend(rows, item []byte) (_ []byte, column string, err error) {
	rows = rows[:len(rows)-len("}\n")]
	extra := item
	a.pass++
	if item[0] == '{' {
		rows, extra, err = a.appendObject(rows, item)
	}
	if err == nil && len(extra) > 0 && extra[0] != 'n' {
		rows, err = appendCompact(appendKey(rows, extraKey), extra)
	}
	if err != nil {
		return nil, ExtraColumn.Name.Bare(), err
	}
	for _, c := range a.layout.required {
		if a.filled[c.index] == a.pass {
			continue
		}
		if a.name = appendUpper(a.name[:0], []byte(c.Name)); !a.isFixed[string(a.name)] {
			return nil, c.Name, errRequired
		}
	}
	return append(rows, '}', '\n'), "", nil
}

func appendKey(object, key []byte) []byte { return append(jsonenc.AppendComma(object), key...) }

// appendObject returns the keys that fit no column as an object, or nil if there are none.
func (a *autoRow) appendObject(row, item []byte) (out, extra []byte, err error) {
	out, repeats, err := a.appendMembers(row, item)
	if err == nil && repeats {
		// Of a key that is repeated in the same case, the last one wins, as in jq.
		if item, err = appendCompact(nil, item); err == nil {
			out, _, err = a.appendMembers(row, item)
		}
	}
	if len(a.extra) == len("{") {
		return out, nil, err
	}
	a.extra = append(a.extra, '}')
	return out, a.extra, err
}

// appendMembers also reports whether two keys are for the same column.
func (a *autoRow) appendMembers(row, item []byte) (_ []byte, repeats bool, _ error) {
	a.pass++
	a.extra = append(a.extra[:0], '{')
	a.open(item)
	if _, err := a.decoder.ReadToken(); err != nil {
		return nil, false, err
	}
	for a.decoder.PeekKind() == '"' {
		quoted, value, err := a.readMember(item)
		if err != nil {
			return nil, false, err
		}
		c, isFixed := a.layout.byName[string(a.name)], a.isFixed[string(a.name)]
		if c != nil {
			repeats = repeats || a.seen[c.index] == a.pass
			a.seen[c.index] = a.pass
		}
		switch {
		case value[0] == 'n' || (isFixed && a.isPicked[string(a.key)]):
			continue
		case isFixed:
		case c == nil:
			a.want(value)
		case c.cast != nil && a.filled[c.index] != a.pass:
			if longer, err := c.cast(appendKey(row, c.key), value); err == nil {
				row, a.filled[c.index] = longer, a.pass
				continue
			}
		}
		a.extra = append(append(appendKey(a.extra, quoted), ':'), value...)
	}
	return row, repeats, nil
}

// readMember sets key and name.
func (a *autoRow) readMember(item []byte) (quoted, value []byte, err error) {
	if quoted, err = a.decoder.ReadValue(); err != nil {
		return nil, nil, err
	}
	// The decoder's slice is valid only until its next call.
	end := int(a.decoder.InputOffset())
	quoted = item[end-len(quoted) : end]
	if a.key, err = jsontext.AppendUnquote(a.key[:0], quoted); err != nil {
		return nil, nil, err
	}
	a.name = appendUpper(a.name[:0], a.key)
	value, err = a.decoder.ReadValue()
	return quoted, value, err
}

// want notes that the current key needs a column, if it can have one.
func (a *autoRow) want(value []byte) {
	if len(a.layout.columns)+a.missingFixed+len(a.wanted) >= a.Max || a.isWanted[string(a.name)] || !isColumnName(a.name) {
		return
	}
	declared := declaredType(a.types.current, string(a.key))
	if a.isWanted == nil {
		a.isWanted = map[string]bool{}
	}
	a.isWanted[string(a.name)] = true
	a.wanted = append(a.wanted, KeyColumn(string(a.name), cmp.Or(declared, wideType(value))))
}
