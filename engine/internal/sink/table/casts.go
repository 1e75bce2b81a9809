package table

import (
	"fmt"
	"slices"
	"strings"

	"evsnow/config"
	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/transform"
)

// isCast reports whether the settings declare a type to which the transform casts the column's values.
// The table's column must then hold every value that the cast accepts.
func (t *Table) isCast(c config.Column) bool {
	_, unwraps := t.Unwrap.MemberFor(c.Name.Bare())
	return c.From != "" || (t.HoldsItems && t.Target.Columns != nil && transform.IsBody(c.Field) && !unwraps)
}

// ddlType is the type that a column gets in CREATE and ALTER.
func (t *Table) ddlType(c config.Column) string {
	declared, iceberg := parseType(c.Type), t.Target.TableFormat == "iceberg"
	switch castsToTimestamp := t.isCast(c) && declared.isTimestamp(); {
	case castsToTimestamp && iceberg:
		made := parseType(icebergType(declared.name))
		if declared.size > microDigits {
			made.size = nanoDigits
		}
		return made.String()
	case iceberg:
		return icebergType(c.Type)
	case castsToTimestamp && !strings.Contains(c.Type, "_"):
		// An account's TIMESTAMP_TYPE_MAPPING could give a bare TIMESTAMP a zone.
		return declared.String()
	}
	return c.Type
}

func (t *Table) alter(change string) string {
	return "ALTER " + t.sqlKind() + " " + t.Name() + " " + change
}

func (t *Table) addColumn(c config.Column) string {
	return t.alter("ADD COLUMN " + c.Name.SQL() + " " + t.ddlType(c))
}

// quoted is the name of a column that a table has, for a statement.
func quoted(c catalog.Column) string {
	return config.Identifier(`"` + strings.ReplaceAll(c.Name, `"`, `""`) + `"`).SQL()
}

// compareCasts finds the table's columns that would round or reject what the casts let through. It passes over those that are missing.
func (t *Table) compareCasts(have []catalog.Column) (f catalog.Finding) {
	var settings []string
	for _, c := range t.Columns {
		i := indexOf(have, c)
		if i < 0 || !t.isCast(c) {
			continue
		}
		h, got, want := have[i], parseType(have[i].Type), parseType(c.Type)
		if t.Target.TableFormat == "iceberg" && want.name == "TIMESTAMP_TZ" {
			// Iceberg keeps the instant, and has no type that keeps the offset.
			want.name = "TIMESTAMP_LTZ"
		}
		difference := fmt.Sprintf("column %s is %s, not %s", h.Name, h.Type, c.Type)
		switch {
		case got.holds(want):
		case got.name != want.name && got.holdsAnything():
			f.Cautions = append(f.Cautions, catalog.Caution{
				What: difference, Next: fmt.Sprintf("nothing is lost; if this is intended, write type = %q", got),
			})
		default:
			f.Misfits = append(f.Misfits, difference+", so Snowflake would reject values, or change them in silence")
			settings = append(settings, fmt.Sprintf("type = %q for %s", got, h.Name))
			if got.widensTo(want) {
				f.Alter = append(f.Alter, t.alter("ALTER COLUMN "+quoted(h)+" SET DATA TYPE "+want.String()))
			}
		}
		if h.NotNull {
			f.Cautions = append(f.Cautions, catalog.Caution{
				What: "column " + h.Name + " is NOT NULL, so Snowflake rejects each row for which its expression gives null",
				Next: "give the expression a default with //, filter those items with where, or run: " +
					t.alter("ALTER COLUMN "+quoted(h)+" DROP NOT NULL"),
			})
		}
	}
	if settings != nil {
		f.Fix = "To keep a column as it is, and have a value that does not fit become a dead letter, write " + strings.Join(settings, ", ")
	}
	return f
}

// withoutCastTypes returns the row for the other comparisons, which must leave the types that are cast to [Table.compareCasts].
func (t *Table) withoutCastTypes(have []catalog.Column) []config.Column {
	columns := slices.Clone(t.Columns)
	for i, c := range columns {
		if at := indexOf(have, c); at >= 0 && t.isCast(c) {
			columns[i].Type = have[at].Type
		}
	}
	return columns
}

// additions returns the statements that add the columns which the settings list, and the table lacks.
func (t *Table) additions(have []catalog.Column) (statements []string) {
	for _, c := range t.Columns {
		if t.Target.Columns != nil && indexOf(have, c) < 0 {
			statements = append(statements, t.addColumn(c))
		}
	}
	return statements
}
