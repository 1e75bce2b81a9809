package table

import (
	"slices"
	"strings"

	"evsnow/config"
	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/flow"
)

// clusteringKey returns the expressions of cluster_by.
func (t *Table) clusteringKey() string {
	parts := make([]string, len(t.Target.ClusterBy))
	for i, entry := range t.Target.ClusterBy {
		column, byDay := config.ClusteringColumn(entry)
		if parts[i] = column.SQL(); byDay {
			parts[i] = "TO_DATE(" + parts[i] + ")"
		}
	}
	return strings.Join(parts, ", ")
}

func (t *Table) clusterBy() string { return "CLUSTER BY (" + t.clusteringKey() + ")" }

// checkClustering refuses to make a table with a key that Snowflake would not take.
func (t *Table) checkClustering() error {
	for _, entry := range t.Target.ClusterBy {
		name, _ := config.ClusteringColumn(entry)
		i := slices.IndexFunc(t.Columns, func(c config.Column) bool { return c.Name.Stored() == name.Stored() })
		if i < 0 || catalog.FamilyOf(t.Columns[i].Type) == "variant" {
			return &flow.Error{
				What: "cluster_by names " + name.Stored() + ", which is not a column that can be sorted",
				Next: "Name one of the table's that is not a VARIANT, or add it to columns; evsnow plan --offline lists them",
			}
		}
	}
	return nil
}

var spelling = strings.NewReplacer(`"`, "", " ", "")

// compareClustering takes what SHOW TABLES says of the key, as LINEAR(a, b).
func (t *Table) compareClustering(shown string) []catalog.Caution {
	if t.Target.ClusterBy == nil || strings.EqualFold(spelling.Replace(shown), spelling.Replace("LINEAR("+t.clusteringKey()+")")) {
		return nil
	}
	what := "its clustering key is " + shown + ", and not that of cluster_by"
	if shown == "" {
		what = "it has no clustering key, and cluster_by acts only on a new table"
	}
	return []catalog.Caution{{What: what, Next: "run: " + t.alter(t.clusterBy())}}
}
