package catalog

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"strings"

	"evsnow/config"
	"evsnow/engine/internal/client/snowflake"
)

// needsNoQuotes matches a stored name that means the same without them.
var needsNoQuotes = regexp.MustCompile(`^[A-Z][A-Z0-9_$]*$`)

// List returns the names that SHOW gives for one kind of object, as settings take them.
func List(ctx context.Context, db *sql.DB, kind string, within []config.Identifier) (names []string, _ error) {
	statement := "SHOW " + strings.ToUpper(kind)
	switch {
	case len(within) == 0 && (kind == "roles" || kind == "warehouses" || kind == "databases"):
	case len(within) == 1 && kind == "schemas":
		statement += " IN DATABASE " + within[0].SQL()
	case len(within) == 2 && kind == "tables":
		statement += " IN SCHEMA " + within[0].SQL() + "." + within[1].SQL()
	default:
		return nil, fmt.Errorf("%q cannot be listed within %v", kind, within)
	}
	records, err := snowflake.Records(ctx, db, statement)
	if err != nil {
		return nil, snowflake.ExplainSQL(err, "")
	}
	for _, record := range records {
		switch name := record["name"]; {
		case kind == "schemas" && name == "INFORMATION_SCHEMA":
		case needsNoQuotes.MatchString(name):
			names = append(names, name)
		default:
			names = append(names, `"`+strings.ReplaceAll(name, `"`, `""`)+`"`)
		}
	}
	return names, nil
}
