package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"evsnow/internal/jqsyntax"
)

// itemFields are the fields that every source has. Each value has the prefixes of the column types that fit the field.
var itemFields = map[string]string{"raw_body": "", "item": numberTypes, "schema_id": numberTypes, "schema_name": ""}

// expressions returns a target's jq expressions, by their paths within it.
func (t *Target) expressions() map[string]string {
	all := map[string]string{"split": t.Split, "where": t.Where}
	for i, column := range t.Columns {
		all[fmt.Sprintf("columns.%d.from", i)] = column.From
	}
	maps.DeleteFunc(all, func(_, text string) bool { return text == "" })
	return all
}

// readsField reports whether a column or an expression of the target may read one of the source's fields.
func (t *Target) readsField(name string) bool {
	for _, text := range t.expressions() {
		if names := jqsyntax.EventFields(text); slices.Contains(names, name) || slices.Contains(names, "") {
			return true
		}
	}
	return slices.ContainsFunc(t.Columns, func(c Column) bool { return c.Field == name })
}

// checkColumnSource checks where one column's value comes from.
func (l *loader) checkColumnSource(at string, c Column) {
	fields := allFields()
	switch {
	case l.invalid[at+"from"]:
		return
	case c.Field == "" && c.From == "":
		l.failMissing(at+"field", "", `add field = "body", or a jq expression as in from = ".order.id"`)
	case c.Field != "" && c.From != "":
		l.fail(at+"from", "takes the place of field; remove one of them")
	case strings.HasPrefix(c.Field, ".") || strings.HasPrefix(c.Field, "$"):
		l.fail(at+"field", "%q is an expression; write from in place of field", c.Field)
	case c.Field != "" && !slices.Contains(fields, c.Field):
		l.fail(at+"field", "no source has a field %q; the nearest is %q", c.Field, nearest(c.Field, fields))
	}
	if err := checkTypeSizes(c.Type); err != nil && c.From != "" {
		l.fail(at+"type", "%v", err)
	}
	isTime := strings.HasPrefix(strings.ToUpper(c.Type), "TIME") || strings.HasPrefix(strings.ToUpper(c.Type), "DATE")
	if c.Unit != "" && c.Type != "" && (c.From == "" || !isTime) {
		l.fail(at+"unit", "is only for a column that has from, and whose type is a DATE, a TIME or a TIMESTAMP; remove it")
	}
}

// checkTypeSizes refuses a precision or a scale that Snowflake does not have.
func checkTypeSizes(columnType string) error {
	name, sizes, _ := strings.Cut(strings.ToUpper(columnType), "(")
	var precision, scale int
	if n, _ := fmt.Sscanf(sizes, "%d,%d", &precision, &scale); n == 0 {
		return nil
	}
	isNumber := strings.HasPrefix(name, "NUM") || strings.HasPrefix(name, "DECIMAL")
	switch {
	case isNumber && (precision < 1 || precision > 38 || scale > min(precision, 37)):
		return errors.New("a NUMBER has 1 to 38 digits, of which up to 37 come after the point; write both counts, as in NUMBER(12,2)")
	case strings.HasPrefix(name, "TIME") && precision > 9:
		return errors.New("a time has at most 9 digits after the seconds; leave the number out to get those")
	}
	return nil
}

// placesOfKeys says where the settings of shaping belong, since some are a source's and some a target's.
var placesOfKeys = map[string]string{
	"split": inTarget, "where": inTarget, "columns": inTarget, "auto_columns": inTarget, "max_columns": inTarget,
	"format": inSource, "repair_json": inSource, "max_inflated_mb": inSource,
	"registry": inSource, "schema_file": inSource, "key_format": inSource,
	"filter": "to filter events, write where in the mapping's [snowflake_configs] table",
}

const (
	inTarget = "it belongs to the target, in the mapping's [snowflake_configs] table"
	inSource = "it belongs to the source, in its table of [event_hubs], [kafka_sources] or [amqp_sources]"
)

// hasPreset reports whether the target's rows are those of a row_format.
func (t *Target) hasPreset() bool { return t.Columns == nil && !t.AutoColumns }

func (l *loader) checkAutoColumns(at string, t *Target) {
	l.warnIfUnused(t.AutoColumns, "auto_columns = true", at, "max_columns")
	if !t.AutoColumns {
		return
	}
	if t.RowFormat != "" {
		l.fail(at+"row_format", "auto_columns takes the place of a preset; remove one of them")
	}
	for i, c := range t.Columns {
		if strings.EqualFold(c.Name.Bare(), "_EXTRA") {
			l.fail(fmt.Sprintf("%scolumns.%d.name", at, i), "auto_columns keeps what fits no column in _EXTRA; choose another name")
		}
	}
}

// bindShaping checks a route's expressions against its source, and infers its format if none is set.
// others are the formats that settings for a part of the source ask for.
func (l *loader) bindShaping(r *Route, kind rowKind, d *Decoding, others ...string) {
	expressions := r.Target.expressions()
	for _, key := range slices.Sorted(maps.Keys(expressions)) {
		for _, name := range jqsyntax.EventFields(expressions[key]) {
			if name != "" && !slices.Contains(kind.names(), name) {
				message := fmt.Sprintf("%s has no field %q (the nearest is %q)", kind.of, name, nearest(name, kind.names()))
				l.fail(r.TargetPath+"."+key, "%v", errAtField(expressions[key], name, message))
			}
		}
	}
	if err := checkCondition(r.Target.Where); err != nil {
		l.fail(r.TargetPath+".where", "%v", err)
	}
	if d.Format == "" && len(expressions) > 0 {
		d.Format = "json"
		l.infer(r.SourcePath+".format", d.Format, "the target's expressions")
	}
	if d.Format == "" && r.Target.AutoColumns {
		d.Format = "json"
		l.infer(r.SourcePath+".format", d.Format, "the target's auto_columns")
	}
	d.Format = cmp.Or(d.Format, "raw")
	const withJSON = `format = "json", or a target that has split, where or from`
	formats := append(others, d.Format)
	isDecoded := slices.ContainsFunc(formats, func(format string) bool { return format != "" && format != "raw" })
	l.warnIfUnused(slices.Contains(formats, "json"), withJSON, r.SourcePath+".", "repair_json")
	l.warnIfUnused(isDecoded || len(expressions) > 0 || r.Target.AutoColumns,
		"a format other than raw, or a target that has split, where or from", r.SourcePath+".", "max_inflated_mb")
}
