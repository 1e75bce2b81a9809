package table

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strings"

	"evsnow/config"
	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/transform"
)

// customPipe is the name of the pipe that loads the table, unless that is its default pipe or there is none.
func (t *Table) customPipe() string {
	if t.Target.Route == "streaming" || t.Target.Load == "snowpipe" {
		return t.Pipe().Custom
	}
	return ""
}

// compareAuto compares a table that has auto_columns. Any other column is one for a key, and a run adds those that are missing.
func (t *Table) compareAuto(ctx context.Context, db *sql.DB, have []catalog.Column) (catalog.Finding, error) {
	if t.customPipe() != "" {
		pipe, err := t.showPipe(ctx, db)
		if err != nil {
			return catalog.Finding{}, err
		}
		if misfit := t.pipeMisfit(pipe["definition"]); misfit != "" {
			return catalog.Finding{
				Exists: true, Misfits: []string{misfit},
				Fix: "Remove pipe_name, or name a pipe that copies into the table with MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE; " +
					"evsnow apply makes one for a new name",
			}, nil
		}
	}

	var fixed []catalog.Column
	var cautions []catalog.Caution
	for _, h := range have {
		switch {
		case t.isFixed(h):
			fixed = append(fixed, h)
		case h.Required:
			cautions = append(cautions, catalog.Caution{
				What: "column " + h.Name + " is NOT NULL, so an event that has no value for it becomes a dead letter",
				Next: "run: " + t.alter("ALTER COLUMN "+quoted(h)+" DROP NOT NULL"),
			})
		}
	}
	var present []config.Column
	for _, c := range t.withoutCastTypes(have) {
		if _, unwraps := t.Unwrap.MemberFor(c.Name.Bare()); unwraps {
			c.Type = anyType
		}
		if indexOf(have, c) >= 0 {
			present = append(present, c)
		}
	}
	f, d := t.compareCasts(have), compareByName(fixed, present, strings.EqualFold, false)
	f.Exists, f.Misfits, f.Cautions = true, append(f.Misfits, d.Misfits...), append(f.Cautions, cautions...)
	for _, what := range d.Cautions {
		f.Cautions = append(f.Cautions, catalog.Caution{What: what})
	}
	if i := indexOf(have, transform.ExtraColumn); i >= 0 && (have[i].Type != "VARIANT" || have[i].NotNull) {
		// The advice for other columns names settings that this one does not have.
		return catalog.Finding{
			Exists: true, Misfits: []string{"column " + have[i].Name + " must be a VARIANT that may be NULL"},
			Fix: "Rename that column, and a run adds a new one",
		}, nil
	}
	return f, nil
}

// pipeMisfit says why a pipe would not fill a new column. A role that may not see the definition gets none, which passes.
func (t *Table) pipeMisfit(definition string) string {
	into, match := cmp.Or(t.tableIn(definition), t.Target.FullName()), matchesByName.FindStringSubmatch(definition)
	switch {
	case definition == "":
	case into != t.Target.FullName():
		return fmt.Sprintf("its pipe %s writes to %s, which would not get the columns that auto_columns adds", t.customPipe(), into)
	case match == nil:
		return fmt.Sprintf("its pipe %s does not match by name, so it would never fill a column that auto_columns adds", t.customPipe())
	case match[1] == "":
		return fmt.Sprintf("its pipe %s matches names in their exact case, and auto_columns needs any case", t.customPipe())
	}
	return ""
}

// findAutoDestination is [Table.findDestination] with auto_columns.
func (t *Table) findAutoDestination(ctx context.Context, db *sql.DB) (destination, error) {
	have, err := t.Describe(ctx, db, t.Target.Table)
	if err != nil {
		return destination{}, err
	}
	f, err := t.compareAuto(ctx, db, have)
	return destination{Misfits: f.Misfits, Fix: f.Advice(), Warnings: f.Cautions}, err
}
