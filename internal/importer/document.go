package importer

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// A document is the TOML that is being written.
type document struct{ tables []*table }

type table struct {
	path  string
	lines []string
}

// set takes a path in which a number is the index of an entry in a list. Entries must first be set in their order.
func (d *document) set(path string, value any) {
	dot := strings.LastIndex(path, ".")
	parent, key := path[:max(dot, 0)], path[dot+1:]
	i := slices.IndexFunc(d.tables, func(t *table) bool { return t.path == parent })
	if i < 0 {
		i, d.tables = len(d.tables), append(d.tables, &table{path: parent})
	}
	var line strings.Builder
	_ = toml.NewEncoder(&line).SetTablesInline(true).Encode(map[string]any{key: value}) // Texts, numbers and lists of them always encode.
	t := d.tables[i]
	t.lines = append(slices.DeleteFunc(t.lines, func(old string) bool { return strings.HasPrefix(old, key+" = ") }), line.String())
}

var (
	sections  = []string{"", "snowflake_connection", "snowflake_accounts", "kafka_sources", "amqp_sources", "snowflake_configs", "mappings"}
	listEntry = regexp.MustCompile(`\.\d+$`)
)

func (d *document) String() string {
	rank := func(t *table) int {
		section, _, _ := strings.Cut(t.path, ".")
		return slices.Index(sections, section)
	}
	slices.SortStableFunc(d.tables, func(a, b *table) int { return rank(a) - rank(b) })
	var text strings.Builder
	for _, t := range d.tables {
		switch text.WriteString("\n"); {
		case listEntry.MatchString(t.path):
			text.WriteString("[[" + listEntry.ReplaceAllString(t.path, "") + "]]\n")
		case t.path != "":
			text.WriteString("[" + t.path + "]\n")
		}
		text.WriteString(strings.Join(t.lines, ""))
	}
	return text.String()
}
