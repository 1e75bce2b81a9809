package table

import (
	"cmp"
	"context"
	"database/sql"
	"regexp"
	"slices"
	"strings"

	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/client/snowflake"
)

// A destination is what the start of a run finds out about where its rows go.
type destination struct {
	// Elsewhere is the table that the target's pipe writes to, if that is not the target's. Nothing else is then known.
	Elsewhere string
	// Misfits would lose the body of every row, have every row rejected, or defeat a cast. Cautions would not.
	Misfits, Cautions []string
	// Fix is what to do about them, if there is more to say than to alter the table.
	Fix string
	// Warnings are about single columns, and each has its own advice.
	Warnings []catalog.Caution
}

// anyType is the type of a column whose values may fit any.
const anyType = ""

var matchesByName = regexp.MustCompile(`(?i)MATCH_BY_COLUMN_NAME\s*=\s*'?CASE_(IN)?SENSITIVE`)

// findDestination checks the pipe and the table at the start of a run. It wakes no warehouse, and for a table that fits
// behind its default pipe it runs one statement. It is more lenient than [catalog.Object.Inspect], since a false alarm
// here would stop a pipeline that works. A staged route's table has passed that stricter check already, so for such a
// route it only checks the pipe and collects warnings.
func (t *Table) findDestination(ctx context.Context, db *sql.DB) (destination, error) {
	if t.Target.AutoColumns {
		return t.findAutoDestination(ctx, db)
	}
	sameName, certain := strings.EqualFold, true
	if t.Target.PipeName != "" || t.Target.Route != "streaming" {
		pipe, err := t.showPipe(ctx, db)
		if err != nil {
			return destination{}, err
		}
		definition := pipe["definition"]
		switch into, match := t.tableIn(definition), matchesByName.FindStringSubmatch(definition); {
		case into != "" && into != t.Target.FullName():
			return destination{Elsewhere: into}, nil
		case t.Target.Route != "streaming" && (match == nil && definition != "" || !slices.ContainsFunc(t.Columns, t.isCast)):
			return destination{}, nil
		case definition == "":
			certain = false
		case match == nil:
			// Its own SELECT decides what each column gets.
			return destination{}, nil
		case match[1] == "":
			sameName = func(a, b string) bool { return a == b }
		}
	}
	have, err := t.Describe(ctx, db, t.Target.Table)
	if err != nil {
		return destination{}, err
	}
	casts := t.compareCasts(have)
	if t.Target.Route != "streaming" {
		return destination{Warnings: casts.Cautions}, nil
	}
	columns := t.withoutCastTypes(have)
	for i, c := range columns {
		if _, unwraps := t.Unwrap.MemberFor(c.Name.Bare()); unwraps {
			columns[i].Type = anyType
		}
	}
	d := compareByName(have, columns, sameName, false)
	if d.Misfits != nil || d.Cautions != nil {
		var shown map[string]string
		shown, err = catalog.Show(ctx, db, "TABLES", t.Target.Table, "IN SCHEMA "+t.SQL())
		d = compareByName(have, columns, sameName, evolves(shown))
	}
	d.Misfits, d.Warnings = append(d.Misfits, casts.Misfits...), casts.Cautions
	if !certain {
		d.Misfits, d.Cautions = nil, slices.Concat(d.Misfits, d.Cautions)
	}
	casts.Alter = append(t.additions(have), casts.Alter...)
	d.Fix = cmp.Or(recordAdvice(have, columns), casts.Advice())
	return d, err
}

// findPipes returns the stored names of the schema's pipes that write to the table.
func (t *Table) findPipes(ctx context.Context, db *sql.DB) (names []string, err error) {
	pipes, err := snowflake.Records(ctx, db, "SHOW PIPES LIKE '%' IN SCHEMA "+t.SQL())
	for _, pipe := range pipes {
		if t.tableIn(pipe["definition"]) == t.Target.FullName() {
			names = append(names, pipe["name"])
		}
	}
	return names, err
}

func evolves(shown map[string]string) bool { return shown["enable_schema_evolution"] == "Y" }
