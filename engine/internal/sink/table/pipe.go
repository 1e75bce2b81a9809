package table

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"strings"

	"evsnow/config"
	"evsnow/engine/internal/client/catalog"
)

// PipeObject returns the target's pipe, which copies from somewhere into the table. check compares the definition of one that exists.
func (t *Table) PipeObject(from, privileges string, check func(definition string) catalog.Finding) catalog.Object {
	name := t.Target.Pipe()
	create := "CREATE PIPE IF NOT EXISTS " + t.Qualify(name) + " AS\n  COPY INTO " + t.Name() + "\n  FROM " + from
	o := t.Object("pipe", name, create, privileges)
	o.MakingAdvice = "The role must also be able to select from and insert into the table"
	o.Find = func(ctx context.Context, db *sql.DB) (catalog.Finding, error) {
		shown, err := t.showPipe(ctx, db)
		f := catalog.Finding{Exists: shown != nil}
		definition := shown["definition"]
		if into := t.tableIn(definition); into != "" && into != t.Target.FullName() {
			f.Cautions = []catalog.Caution{{
				What: fmt.Sprintf("it writes to %s, so rows go there and not to %s", into, t.Target.FullName()),
				Next: "give this target a pipe_name of its own",
			}}
		}
		if definition != "" {
			found := check(definition)
			f.Misfits, f.Cautions = found.Misfits, append(f.Cautions, found.Cautions...)
		}
		return f, err
	}
	return o
}

func (t *Table) showPipe(ctx context.Context, db *sql.DB) (map[string]string, error) {
	return catalog.Show(ctx, db, "PIPES", t.Target.Pipe(), "IN SCHEMA "+t.SQL())
}

const namePattern = `(?:"(?:[^"]|"")+"|[\w$]+)`

var (
	copyInto = regexp.MustCompile(`(?i)COPY\s+INTO\s+(` + namePattern + `(?:\.` + namePattern + `){0,2})(\.|\(')?`)
	namePart = regexp.MustCompile(namePattern)
)

// tableIn returns the full name of the table that a pipe's definition copies into, or "".
func (t *Table) tableIn(definition string) string {
	match := copyInto.FindStringSubmatch(definition)
	if match == nil || match[2] != "" {
		// The name is in a form that is not read here, as in IDENTIFIER('…') or DB..T.
		return ""
	}
	parts := namePart.FindAllString(match[1], -1)
	names := []string{t.Target.Database.Stored(), t.Target.Schema.Stored()}[:3-len(parts)]
	for _, part := range parts {
		names = append(names, config.Identifier(part).Stored())
	}
	return strings.Join(names, ".")
}
