package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"evsnow/config"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/source"
)

// A streamGroup is one mapping's streams, each of which runs as a mapping of its own.
type streamGroup struct {
	parent *slot
	// connected is shared, so that a stream which is found during an outage waits for its end.
	connected atomic.Bool

	// Under the engine's lock. refused has the topics that cannot be read, with why.
	byName     map[string]*slot
	refused    map[string]*flow.Error
	discovered bool
}

func (g *streamGroup) allFailed(failures []*slot) bool {
	for _, s := range g.byName {
		if !slices.Contains(failures, s) {
			return false
		}
	}
	return true
}

func (g *streamGroup) refusals() error {
	var errs []error
	for _, topic := range slices.Sorted(maps.Keys(g.refused)) {
		errs = append(errs, fmt.Errorf("%s: %w", g.parent.config.Name, g.refused[topic]))
	}
	return errors.Join(errs...)
}

// discover starts a stream for each table that has none, under the context of their mapping, and gives the others their new topics.
// It retires those that have no topic left.
func (e *Engine) discover(ctx, run context.Context, g *streamGroup) error {
	r, in := g.parent.route(), g.parent.scope
	shard := *cmp.Or(in.Config.Shard, new(0))
	client, err := in.Source(r)
	if err != nil {
		return err
	}
	topics, err := source.PlaceTopics(ctx, client, r)
	if err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	parent := g.parent.mapping
	first := !g.discovered
	g.discovered = true
	if first && len(topics) == 0 {
		parent.Report(flow.StageTopics, &flow.Error{
			What: "no topic matches " + r.Facts().Name,
			Next: "Check include, exclude and the user's rights. One that appears is read from its start",
		}, 1)
	}
	g.retire(topics, parent)
	topics = slices.DeleteFunc(topics, func(t config.Topic) bool { return t.Table != "" && t.Shard != shard })
	g.refuse(topics, parent)

	for _, stream := range r.Streams(topics) {
		if s := g.byName[stream.Name]; s != nil {
			s.addTopics(stream.Stream.Topics)
			continue
		}
		if !first {
			// The topic is new, and may have had events before it was discovered.
			stream.Stream.StartFrom = "earliest"
		}
		s := e.newSlot(stream, in, g, parent.IsPaused())
		at := slices.Index(e.slots, g.parent) + 1
		for at < len(e.slots) && e.slots[at].memberOf == g && e.slots[at].config.Name < stream.Name {
			at++
		}
		g.byName[stream.Name] = s
		e.slots = slices.Insert(slices.Clone(e.slots), at, s)
		streamCtx, retire := context.WithCancel(run)
		s.retire = retire
		e.start(streamCtx, s)
	}
	if len(g.byName) == 0 && len(g.refused) > 0 && !e.options.KeepGoing {
		return g.refused[slices.Min(slices.Collect(maps.Keys(g.refused)))]
	}
	return nil
}

// retire drains each stream whose topics are all gone, which frees its client and its shares. A failed one stays, to be seen.
func (g *streamGroup) retire(topics []config.Topic, parent *flow.Mapping) {
	exists := map[string]bool{}
	for _, t := range topics {
		exists[t.Name] = true
	}
	for name, s := range g.byName {
		if s.retired || slices.ContainsFunc(s.route().Stream.Topics, func(topic string) bool { return exists[topic] }) || s.err != nil {
			continue
		}
		s.retired = true
		s.retire()
		parent.Report(flow.StageTopics, &flow.Error{
			What: "a stream has ended, since its topics are gone", Err: errors.New(name),
			Next: "The stream starts again when one is back",
		}, 1)
	}
}

// refuse reports each topic that cannot be read, once. A topic that is being read goes on, even if a new one collides with it.
func (g *streamGroup) refuse(topics []config.Topic, parent *flow.Mapping) {
	refused := map[string]*flow.Error{}
	for _, t := range topics {
		s := g.byName[g.parent.config.Name+"/"+t.Stream]
		if t.Error == "" || (s != nil && slices.Contains(s.route().Stream.Topics, t.Name)) {
			continue
		}
		refused[t.Name] = source.Refusal(t)
		if g.refused[t.Name] == nil {
			parent.Report(flow.StageTopics, refused[t.Name], 1)
		}
	}
	g.refused = refused
}

// addTopics never drops a topic: if a deleted one comes back, the stream must notice that it was recreated.
func (s *slot) addTopics(topics []string) {
	r := s.route()
	r.Stream = new(*r.Stream)
	r.Stream.Topics = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Stream.Topics, topics))))
	s.settings.Store(&r)
}
