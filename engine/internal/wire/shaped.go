package wire

import (
	"slices"

	"evsnow/config"
	"evsnow/engine/internal/transform"
)

// HoldsItems reports whether any of a route's partitions has its bodies decoded.
func HoldsItems(r config.Route) bool {
	return anyShaping(r, transform.Shaping.HoldsItems)
}

func anyShaping(r config.Route, has func(transform.Shaping) bool) bool {
	// A topic stands for all its partitions.
	parts := []string{""}
	if r.Stream != nil {
		parts = r.Stream.Topics
	}
	return slices.ContainsFunc(parts, func(part string) bool { return has(shaping(r, part)) })
}

// ItemExpressions returns those that split and filter a route's events. They may be empty.
func ItemExpressions(r config.Route) (split, where string) {
	s := shaping(r, "")
	return s.Split, s.Where
}
