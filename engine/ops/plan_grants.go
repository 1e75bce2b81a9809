package ops

import (
	"slices"

	"evsnow/config"
	"evsnow/engine/internal/client/catalog"
)

// statements are lists by [Step.On], in which each statement stands once.
type statements struct {
	lists map[string][]string
	seen  map[[2]string]bool
}

func newStatements() statements { return statements{map[string][]string{}, map[[2]string]bool{}} }

func (s statements) add(on string, more ...string) {
	for _, statement := range more {
		if !s.seen[[2]string{on, statement}] {
			s.seen[[2]string{on, statement}], s.lists[on] = true, append(s.lists[on], statement)
		}
	}
}

// grantsFor returns [Plan.Grants] and [Plan.ApplyGrants]. states has each object's, by its On and its Name.
func grantsFor(cfg *config.Config, objects []catalog.Object, states map[string]StepState) (toUse, toApply map[string][]string) {
	using, applying := newStatements(), newStatements()
	for on, c := range accountsOf(cfg) {
		if c.Warehouse != "" {
			using.add(on, catalog.WarehouseGrant(c))
			applying.add(on, catalog.WarehouseGrant(c))
		}
	}
	var makesAny bool
	for _, o := range objects {
		using.add(o.On, o.Grants...)
		state := states[o.On+o.Name]
		// Offline, the grants are for a database and a schema that exist, as they usually do.
		assumed := state == Needed && slices.Contains([]string{"database", "schema", "event table"}, o.Kind)
		if !state.isToMake() || assumed {
			applying.add(o.On, o.Grants...)
			continue
		}
		makesAny = true
		if states[o.On+o.Within] != Missing {
			applying.add(o.On, o.Making...)
		}
		applying.add(o.On, o.Prerequisites...)
	}
	if !makesAny {
		return using.lists, nil
	}
	return using.lists, applying.lists
}
