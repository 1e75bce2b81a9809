package table

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"evsnow/config"
	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/transform"
)

// compareByName compares a row with a table that is loaded by column name. With schema evolution,
// Snowflake adds columns and drops NOT NULL.
func compareByName(have []catalog.Column, columns []config.Column, sameName func(a, b string) bool, evolving bool) (d destination) {
	var missing, missingBodies, unfilled []string
	var bodyLands, lacksExpression bool
	filled := map[string]bool{}
	for _, c := range columns {
		i := slices.IndexFunc(have, func(h catalog.Column) bool { return sameName(h.Name, c.Name.Bare()) })
		switch {
		case c.Field == "null":
			continue
		case i < 0 && isBody(c):
			missingBodies = append(missingBodies, c.Name.Bare())
			continue
		case i < 0:
			missing = append(missing, c.Name.Bare())
			lacksExpression = lacksExpression || c.From != ""
			continue
		}
		filled[have[i].Name] = true
		bodyLands = bodyLands || isBody(c)
		if c.Type == anyType {
			continue
		}
		difference := fmt.Sprintf("column %s is %s, not %s", have[i].Name, have[i].Type, c.Type)
		if rejectsAll(have[i].Type, c) {
			d.Misfits = append(d.Misfits, difference+", so every row would be rejected")
		} else if catalog.FamilyOf(have[i].Type) != catalog.FamilyOf(c.Type) {
			d.Cautions = append(d.Cautions, difference)
		}
	}
	for _, h := range have {
		if filled[h.Name] {
			continue
		}
		unfilled = append(unfilled, h.Name)
		if h.Required && !evolving {
			d.Misfits = append(d.Misfits, "column "+h.Name+" is NOT NULL and nothing fills it, so every row would be rejected")
		}
	}

	// The preset has its body twice, and one column for it is enough.
	if !bodyLands {
		missing = append(missingBodies, missing...)
	}
	lacks := "it has no column for " + nameList(missing, sameName)
	switch {
	case missing == nil:
	case !evolving && len(filled) == 0:
		d.Misfits = append(d.Misfits, lacks+", so it would take rows of NULLs in "+strings.Join(unfilled, ", "))
	case !evolving && !bodyLands && missingBodies != nil:
		d.Misfits = append(d.Misfits, lacks+", so every body would be lost")
	case !evolving && lacksExpression:
		d.Misfits = append(d.Misfits, lacks+", so those values would be lost")
	default:
		d.Cautions = append(d.Cautions, lacks+unmatchedKeysNote(evolving))
	}
	return d
}

// recordAdvice is for Kafka rows that meet a table of Snowflake's own connector.
func recordAdvice(have []catalog.Column, columns []config.Column) string {
	has := func(name string) bool {
		return slices.ContainsFunc(have, func(c catalog.Column) bool { return c.Name == name })
	}
	fromKafka := slices.ContainsFunc(columns, func(c config.Column) bool { return c.Field == "topic" || c.Field == "value" })
	fillsContent := slices.ContainsFunc(columns, func(c config.Column) bool { return strings.EqualFold(c.Name.Bare(), "RECORD_CONTENT") })
	if fromKafka && !fillsContent && has("RECORD_METADATA") && has("RECORD_CONTENT") {
		return `To fill RECORD_METADATA and RECORD_CONTENT as Snowflake's Kafka connector does, give the target row_format = "record"`
	}
	return ""
}

// unmatchedKeysNote says what happens to the keys that have no column.
func unmatchedKeysNote(evolving bool) string {
	if evolving {
		return ", so schema evolution adds those"
	}
	return ", so Snowflake drops those"
}

// nameList spells keys as columns are spelt, unless their case matters.
func nameList(keys []string, sameName func(a, b string) bool) string {
	list := strings.Join(keys, ", ")
	if ignoresCase := sameName("a", "A"); ignoresCase {
		return strings.ToUpper(list)
	}
	return list + " (its pipe matches names in their exact case)"
}

func isBody(c config.Column) bool { return transform.IsBody(c.Field) || c.Field == "raw_body" }

var (
	// textFields never hold a number, a time or a boolean.
	textFields = []string{"eventhub_namespace", "eventhub_name", "consumer_group", "topic", "properties", "system_properties", "metadata"}
	// minWidth is the fewest characters or digits that every value of a field has.
	minWidth = map[string]int{"timestamp_ns": 19, "enqueued_time": 19, "ingestion_timestamp": 19, "exported_at": 19, "date": 10}
	sized    = regexp.MustCompile(`^(?:VARCHAR|NUMBER)\((\d+)(?:,(\d+))?\)`)
)

// rejectsAll reports whether a column of some type can take none of a field's values. In doubt, it says no.
func rejectsAll(kind string, c config.Column) bool {
	if size := sized.FindStringSubmatch(kind); size != nil {
		// The pattern allows only digits, and no scale reads as 0.
		width, _ := strconv.Atoi(size[1])
		scale, _ := strconv.Atoi(size[2])
		if width-scale < minWidth[c.Field] {
			return true
		}
	}
	got, want := catalog.FamilyOf(kind), catalog.FamilyOf(c.Type)
	numeric := got == "number" || got == "float" || got == "BOOLEAN"
	switch {
	case want == "time" || want == "DATE":
		return numeric || kind == "OBJECT"
	case want == "number" || want == "float":
		return kind == "OBJECT"
	case got == want:
		return false
	case isBody(c) || slices.Contains(textFields, c.Field):
		// Bodies that are bare numbers or times are rare, and columns can declare them.
		return numeric || got == "time" || got == "DATE"
	}
	return false
}

// compareRow lets a table take only part of Python EvSnow's row, as long as it takes the body.
func compareRow(have []catalog.Column, columns []config.Column, preset, evolving bool) catalog.Finding {
	has := func(c config.Column) bool { return indexOf(have, c) >= 0 }
	hasBody := slices.ContainsFunc(columns, func(c config.Column) bool { return c.Field == "body" && has(c) })
	var need []catalog.Column
	var dropped []string
	for _, c := range columns {
		switch name := strings.ToUpper(c.Name.Bare()); {
		case has(c) || !preset || !hasBody:
			need = append(need, catalog.Column{Name: name, Type: c.Type})
		case c.Field != "body":
			dropped = append(dropped, name)
		}
	}
	f := catalog.Compare(have, need, false)
	if dropped != nil {
		f.Cautions = append(f.Cautions, catalog.Caution{
			What: "it has no column for " + strings.Join(dropped, ", ") + unmatchedKeysNote(evolving),
		})
	}
	return f
}

// indexOf finds a row's column among a table's, whatever its case.
func indexOf(have []catalog.Column, c config.Column) int {
	return slices.IndexFunc(have, func(h catalog.Column) bool { return strings.EqualFold(h.Name, c.Name.Bare()) })
}
