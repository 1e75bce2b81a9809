package ops

import (
	"cmp"
	"slices"

	"evsnow/config"
	"evsnow/engine"
)

// liveMapping is nil if no run has the standing's mapping.
func (s *Standing) liveMapping(live engine.Snapshot) *engine.Mapping {
	if i := slices.IndexFunc(live.Mappings, func(m engine.Mapping) bool { return m.Name == s.Mapping && m.Target == s.Target }); i >= 0 {
		return &live.Mappings[i]
	}
	return nil
}

// takePositions copies the positions from a run, if it knows those of every partition, and reports whether it did.
func (s *Standing) takePositions(live engine.Snapshot, cfg *config.Config) bool {
	m := s.liveMapping(live)
	if m == nil || m.State == engine.Failed || len(m.Partitions) == 0 ||
		slices.ContainsFunc(m.Partitions, func(p engine.Partition) bool { return p.Channel == "" || p.Link != nil || p.Poll != nil }) {
		return false
	}
	s.Lag = m.Lag
	for _, p := range m.Partitions {
		standing := PartitionStanding{ID: p.ID, Head: p.Head, Checkpoint: &p.Checkpoint, Lag: p.Lag, Owner: cmp.Or(p.Owner, "local")}
		if s.Group == "" && cfg.Control.Backend == "sqlite" {
			standing.Owner = "local"
		}
		if s.Mode == "named" {
			standing.Channel, standing.Committed, standing.Rejected = p.Channel, &p.Durable, p.Rejected
		}
		s.Partitions = append(s.Partitions, standing)
	}
	return true
}

// addLive adds what only a run knows.
func (s *Standing) addLive(live engine.Snapshot) {
	m := s.liveMapping(live)
	if m == nil {
		return
	}
	s.State, s.WaitingOn, s.Since = m.State, m.WaitingOn, m.Since
	if m.WaitingLetters >= 0 {
		s.WaitingLetters = &m.WaitingLetters
	}
	if m.WaitingRejected >= 0 {
		s.WaitingRejected = &m.WaitingRejected
	}
	for _, in := range live.Incidents {
		if in.Active && slices.Contains(in.Mappings, m.Name) {
			s.Incidents = append(s.Incidents, in.What+labelled(". ", in.Next))
		}
	}
}
