package streaming

import (
	"regexp"

	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/sink"
	"evsnow/engine/internal/sink/table"
)

// tableOf returns the table with its pipe, if the settings name one.
func tableOf(o sink.Options) *table.Table {
	t := table.New(o)
	if t.Target.PipeName != "" {
		t.Objects = append(t.Objects, pipeObject(t))
	}
	return t
}

var sortsRows = regexp.MustCompile(`(?i)CLUSTER_AT_INGEST_TIME\s*=\s*TRUE`)

func pipeObject(t *table.Table) catalog.Object {
	from := "TABLE(DATA_SOURCE(TYPE => 'STREAMING'))\n  MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE"
	if t.Target.ClusterBy != nil {
		// A table's default pipe does this by itself.
		from += " CLUSTER_AT_INGEST_TIME = TRUE"
	}
	return t.PipeObject(from, "OPERATE", func(definition string) (f catalog.Finding) {
		if t.Target.ClusterBy != nil && !sortsRows.MatchString(definition) {
			f.Cautions = []catalog.Caution{{
				What: "it does not sort rows by the table's clustering key",
				Next: "name a new pipe in pipe_name, or leave that out for the table's default pipe",
			}}
		}
		return f
	})
}
