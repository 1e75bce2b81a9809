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
	"evsnow/engine/internal/wire"
)

// A family is a Kafka mapping's streams, each of which runs as a mapping of its own.
type family struct {
	head *slot
	// connected is shared, so that a stream which is found during an outage rides it out.
	connected atomic.Bool

	// Under the engine's lock. refused has the topics that cannot be read, with why.
	streams map[string]*slot
	refused map[string]*flow.Error
	looked  bool
}

func (f *family) allAmong(failures []*slot) bool {
	for _, s := range f.streams {
		if !slices.Contains(failures, s) {
			return false
		}
	}
	return true
}

func (f *family) refusals() error {
	var errs []error
	for _, topic := range slices.Sorted(maps.Keys(f.refused)) {
		errs = append(errs, fmt.Errorf("%s: %w", f.head.route.Name, f.refused[topic]))
	}
	return errors.Join(errs...)
}

// discover starts a stream for each table that has none, under the context of the whole run, and gives the others their new topics.
// It retires those that have no topic left.
func (e *Engine) discover(ctx, run context.Context, f *family) error {
	r, shard := f.head.config(), *cmp.Or(e.services.Config.Shard, new(0))
	topics, err := e.services.Topics(ctx, r)
	if err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	first, head := !f.looked, f.head.lookout.mapping
	f.looked = true
	if first && len(topics) == 0 {
		head.Report(flow.StageTopics, &flow.Error{What: "no topic matches " + r.Facts().Name, Next: "Check include, exclude and the user's rights. One that appears is read from its start"}, 1)
	}
	f.retire(topics, head)
	topics = slices.DeleteFunc(topics, func(t config.Topic) bool { return t.Table != "" && t.Shard != shard })
	f.refuse(topics, head)

	for _, stream := range r.Streams(topics) {
		if s := f.streams[stream.Name]; s != nil {
			s.gain(stream.Stream.Topics)
			continue
		}
		if !first {
			// Its first records came before it could be seen.
			stream.Stream.StartFrom = "earliest"
		}
		s := e.newSlot(stream, f, head.Status().State == Paused)
		at := slices.Index(e.slots, f.head) + 1
		for at < len(e.slots) && e.slots[at].in == f && e.slots[at].route.Name < stream.Name {
			at++
		}
		f.streams[stream.Name], e.slots = s, slices.Insert(slices.Clone(e.slots), at, s)
		life, retire := context.WithCancel(run)
		s.retire = retire
		e.start(life, s)
	}
	if len(f.streams) == 0 && len(f.refused) > 0 && !e.options.KeepGoing {
		return f.refused[slices.Min(slices.Collect(maps.Keys(f.refused)))]
	}
	return nil
}

// retire drains each stream whose topics are all gone, which frees its client and its shares. One that has failed stays, to be seen.
func (f *family) retire(topics []config.Topic, head *flow.Mapping) {
	exists := map[string]bool{}
	for _, t := range topics {
		exists[t.Name] = true
	}
	for name, s := range f.streams {
		if s.retired || slices.ContainsFunc(s.config().Stream.Topics, func(topic string) bool { return exists[topic] }) || s.err != nil {
			continue
		}
		s.retired = true
		s.retire()
		head.Report(flow.StageTopics, &flow.Error{
			What: "a stream has ended, since its topics are gone", Err: errors.New(name),
			Next: "The stream starts again when one is back",
		}, 1)
	}
}

// refuse reports each topic that cannot be read, once. One that is being read goes on, whatever has come to collide with it.
func (f *family) refuse(topics []config.Topic, head *flow.Mapping) {
	refused := map[string]*flow.Error{}
	for _, t := range topics {
		s := f.streams[f.head.route.Name+"/"+t.Stream]
		if t.Error == "" || (s != nil && slices.Contains(s.config().Stream.Topics, t.Name)) {
			continue
		}
		if refused[t.Name] = wire.Refusal(t); f.refused[t.Name] == nil {
			head.Report(flow.StageTopics, refused[t.Name], 1)
		}
	}
	f.refused = refused
}

// gain never drops a topic: one that comes back after being deleted must be known for that.
func (s *slot) gain(topics []string) {
	r := s.config()
	r.Stream = new(*r.Stream)
	r.Stream.Topics = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Stream.Topics, topics))))
	s.settings.Store(&r)
}
