package config

import (
	"fmt"
	"regexp"
)

var dayOf = regexp.MustCompile(`(?i)^TO_DATE\(\s*(.+?)\s*\)$`)

// ClusteringColumn reads one entry of cluster_by. byDay says that it is the column's date.
func ClusteringColumn(entry string) (column Identifier, byDay bool) {
	if m := dayOf.FindStringSubmatch(entry); m != nil {
		return Identifier(m[1]), true
	}
	return Identifier(entry), false
}

func checkClusteringKey(entry string) error {
	if column, _ := ClusteringColumn(entry); checkIdentifier(string(column)) != nil {
		return fmt.Errorf("%q is not a column or TO_DATE(column); for another expression, run ALTER TABLE … CLUSTER BY yourself", entry)
	}
	return nil
}
