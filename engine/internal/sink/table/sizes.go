package table

import (
	"fmt"
	"slices"

	"evsnow/config"
	"evsnow/engine/internal/client/catalog"
)

// unboundedFields hold whatever a producer puts in them. positionFields count up for ever.
var (
	unboundedFields = []string{"properties", "system_properties", "metadata", "headers", "key"}
	positionFields  = []string{"sequence_number", "offset", "timestamp"}
)

// positionDigits is enough for a million events a second, for thirty thousand years.
const positionDigits = 18

// compareSizes finds the columns that are of the right kind, but too small for some values or for all. Casts have their own check.
func (t *Table) compareSizes(have []catalog.Column) (f catalog.Finding) {
	for _, c := range t.Columns {
		i := indexOf(have, c)
		if i < 0 || t.isCast(c) || catalog.FamilyOf(have[i].Type) != catalog.FamilyOf(c.Type) {
			continue
		}
		got, is := parseType(have[i].Type), fmt.Sprintf("column %s is %s", have[i].Name, have[i].Type)
		switch {
		case rejectsAll(have[i].Type, c):
			f.Misfits = append(f.Misfits, is+", so every row would be rejected")
		case got.holds(parseType(c.Type)):
		case got.isSemiStructured() && isBody(c):
			f.Cautions = append(f.Cautions, catalog.Caution{
				What: is + ", so a row with another kind of value is rejected", Next: "a VARIANT takes any",
			})
		case mayOutgrow(got, c):
			widen := t.alter("ALTER COLUMN " + quoted(have[i]) + " SET DATA TYPE " + c.Type)
			f.Cautions = append(f.Cautions, catalog.Caution{What: is + ", so a row with a larger value is rejected", Next: "run: " + widen})
		}
	}
	return f
}

func mayOutgrow(kind sqlType, c config.Column) bool {
	if kind.name == "NUMBER" {
		return slices.Contains(positionFields, c.Field) && kind.size-kind.scale < positionDigits
	}
	return kind.name == "VARCHAR" && (isBody(c) || slices.Contains(unboundedFields, c.Field))
}

// unusedDefaults finds the NOT NULL columns that only their default would fill. Only streaming uses defaults.
func (t *Table) unusedDefaults(have []catalog.Column) (misfits []string) {
	for _, h := range have {
		if t.Target.Route != "streaming" && h.NotNull && h.HasDefault && !t.isFixed(h) {
			misfits = append(misfits, "column "+h.Name+" is NOT NULL, and a load of files gives it NULL in place of its default")
		}
	}
	return misfits
}
