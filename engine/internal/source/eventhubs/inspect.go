package eventhubs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"evsnow/checkpoint"
	"evsnow/config"
	"evsnow/engine/internal/flow"
)

// Inspect looks for checkpoints that a hub of the same name has under another namespace or table, since those
// are part of the key. It takes over the ones that are for this same hub and table, and warns of the rest. Once
// the mapping has a checkpoint that evsnow wrote, it does nothing.
func (s *Source) Inspect(ctx context.Context, extents []flow.Extent, saved []flow.Checkpoint) (found flow.Findings, _ error) {
	r := s.Route
	if len(extents) > 0 && extents[0].Replicated {
		found.Warnings = []flow.Warning{{
			What: "the namespace is geo-replicated, and evsnow knows a position only by its sequence number",
			Next: "A forced failover can give new events the numbers of lost ones, which are then skipped. " +
				"After one, run evsnow reset --to a time before it",
		}}
	}
	if len(extents) == 0 || slices.ContainsFunc(saved, func(c flow.Checkpoint) bool { return !c.SourceCreated.IsZero() }) {
		return found, nil
	}
	keys, err := s.Store.Keys(ctx, r.Hub.Name)
	if err != nil {
		return found, s.Explain(err)
	}
	var unused []string
	for _, key := range keys {
		if slices.ContainsFunc(s.Config.Routes, func(other config.Route) bool { return other.Hub != nil && hasKey(other, key) }) {
			continue
		}
		if tableOf(key) == r.TargetName() && found.Inherited == nil {
			positions, err := s.Store.Load(ctx, key)
			if err != nil && !errors.Is(err, checkpoint.ErrDamaged) {
				return found, s.Explain(err)
			}
			found.Inherited = checkpointsOfHub(positions, extents[0], saved)
			if found.Inherited != nil {
				found.Warnings = append(found.Warnings, flow.Warning{
					What: fmt.Sprintf("this hub's checkpoints were under the namespace %s, and are carried over to %s",
						key.Namespace, r.Hub.Namespace),
					Next: "Nothing needs doing: it is the same hub, and reading goes on from them",
				})
				continue
			}
		}
		unused = append(unused, key.Namespace+" into "+tableOf(key))
	}
	if unused != nil {
		slices.Sort(unused)
		found.Warnings = append(found.Warnings, flow.Warning{
			What: fmt.Sprintf("a hub called %s has checkpoints that this mapping does not use: at %s",
				r.Hub.Name, strings.Join(slices.Compact(unused), ", and at ")),
			Next: "If those were this mapping's, its start has moved, and events repeat or are skipped as the next line says. " +
				"To go on from them, stop, and set the namespace and the table back",
		})
	}
	return found, nil
}

func hasKey(r config.Route, key checkpoint.Key) bool {
	return strings.EqualFold(r.Hub.Namespace, key.Namespace) && strings.EqualFold(r.Hub.Name, key.Hub) && r.TargetName() == tableOf(key)
}

func tableOf(key checkpoint.Key) string {
	return (&config.Target{
		Database: config.Identifier(key.Database), Schema: config.Identifier(key.Schema), Table: config.Identifier(key.Table),
	}).FullName()
}

// checkpointsOfHub returns the positions that belong to this hub, which its creation time shows. If Python EvSnow's checkpoint is
// further ahead, its position is used. The channel is kept even then, since its token may be further still.
func checkpointsOfHub(positions []checkpoint.Position, hub flow.Extent, saved []flow.Checkpoint) (inherited []flow.Checkpoint) {
	for _, p := range positions {
		if p.HubCreated.IsZero() || !p.HubCreated.Equal(hub.Created) {
			continue
		}
		c := checkpointOf(p)
		for _, own := range saved {
			if own.Partition == c.Partition && own.Sequence > c.Sequence {
				c.Position = own.Position
			}
		}
		inherited = append(inherited, c)
	}
	return inherited
}
