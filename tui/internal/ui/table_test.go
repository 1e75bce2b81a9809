package ui

import (
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
)

func TestACutNameKeepsItsPartition(t *testing.T) {
	table := Table[string]{Columns: []Column[string]{{Shrinks: true, KeepTailFrom: "/", Cell: func(s *string) Cell { return Cell{Text: *s} }}}}
	for name, want := range map[string]string{
		"shop.carts_v1.events/12": "shop.car…/12",
		"orders/3":                "orders/3",
		"shop.carts_v1.events":    "shop.carts_…",
		"a/shop.carts_v1.events":  "/shop.carts…",
	} {
		table.Set([]string{name})
		if line := ansi.Strip(table.View(14, 2, false)[1]); strings.TrimSpace(line) != marker+want {
			t.Errorf("%s shows as %q, want %q", name, line, want)
		}
	}
}
