package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"evsnow/config"
	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/client/control"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/source"
	"evsnow/engine/internal/wire"
)

func selected(cfg *config.Config, mapping string) ([]config.Route, error) {
	if len(cfg.Routes) == 0 {
		return nil, errors.New("the configuration has no mappings; name one with -c, or make one with evsnow-tui --wizard")
	}
	return cfg.Select(mapping)
}

// A discoveryFailure is why a mapping's streams, or some of them, cannot be known.
type discoveryFailure struct {
	route config.Route
	err   error
}

// resolve returns the routes that a name stands for, or with no name all of them, each Kafka mapping as its streams.
func resolve(ctx context.Context, s *wire.Services, mapping string) (routes []config.Route, failures []discoveryFailure, err error) {
	named, err := selected(s.Config, mapping)
	for _, r := range named {
		if !r.HasStreams() {
			routes = append(routes, r)
			continue
		}
		topics, err := placeTopics(ctx, s, r)
		if err != nil {
			failures = append(failures, discoveryFailure{r, err})
			continue
		}
		streams, errs := streamsOf(s.Config, r, topics, mapping)
		for _, err := range errs {
			failures = append(failures, discoveryFailure{r, err})
		}
		routes = append(routes, streams...)
	}
	return routes, failures, err
}

func placeTopics(ctx context.Context, s *wire.Services, r config.Route) ([]config.Topic, error) {
	from, err := s.Source(r)
	if err != nil {
		return nil, err
	}
	return source.PlaceTopics(ctx, from, r)
}

// errNoTopic does not stop a run, which waits for a topic to appear.
var errNoTopic = errors.New("no topic matches")

func streamsOf(cfg *config.Config, r config.Route, topics []config.Topic, mapping string) (streams []config.Route, errs []error) {
	if len(topics) == 0 {
		return nil, []error{fmt.Errorf("%w %s; check include, exclude and the user's rights", errNoTopic, r.Facts().Name)}
	}
	_, only, one := strings.Cut(mapping, "/")
	topics = slices.DeleteFunc(inShard(cfg, topics), func(t config.Topic) bool { return one && !strings.EqualFold(t.Stream, only) })
	if one && len(topics) == 0 {
		return nil, []error{&flow.Error{What: "there is no stream " + only, Next: "evsnow tables lists them"}}
	}
	for _, t := range topics {
		if t.Error != "" {
			errs = append(errs, source.Refusal(t))
		}
	}
	return r.Streams(topics), errs
}

func inShard(cfg *config.Config, topics []config.Topic) []config.Topic {
	return slices.DeleteFunc(topics, func(t config.Topic) bool { return cfg.Shard != nil && t.Table != "" && t.Shard != *cfg.Shard })
}

// resolveAll is resolve for an operation that needs every stream, so any failure is an error.
func resolveAll(ctx context.Context, s *wire.Services, mapping string) ([]config.Route, error) {
	routes, failures, err := resolve(ctx, s, mapping)
	for _, f := range failures {
		err = errors.Join(err, fmt.Errorf("%s: %w", f.route.Name, f.err))
	}
	if err == nil && len(routes) == 0 {
		err = errors.New("no stream is left by naming.rules and the shard; evsnow tables lists them")
	}
	return routes, err
}

// Routes returns what a mapping's name stands for, or with no name all of them. Each Kafka mapping is there as its streams.
func Routes(ctx context.Context, cfg *config.Config, mapping string) ([]config.Route, error) {
	services, done := open(cfg)
	defer done()
	return resolveAll(ctx, services, mapping)
}

// seekableOf returns nil, and no error, for a source that has no positions.
func seekableOf(s *wire.Services, r config.Route) (source.Seekable, error) {
	from, err := s.Source(r)
	seekable, _ := from.(source.Seekable)
	return seekable, err
}

func isExactlyOnce(r config.Route) bool { return wire.SinkKind(r).Delivery(r).KeepsTokens }

// duplicatesAllowedNote is for a report on a route that is not exactly once.
const duplicatesAllowedNote = "this route is at least once, so a duplicate alone is no failure"

// controlObjects are the control store's, if any mapping uses it.
func controlObjects(cfg *config.Config) (objects []catalog.Object) {
	if cfg.UsesControl() {
		_, objects = control.Store(cfg, nil)
	}
	return objects
}

// accountsOf returns the Snowflake connections that are in use, by the On of their objects.
func accountsOf(cfg *config.Config) map[string]*config.Connection {
	objects := controlObjects(cfg)
	for _, r := range cfg.Routes {
		objects = append(objects, wire.Objects(r)...)
	}
	accounts := map[string]*config.Connection{}
	for _, o := range objects {
		if o.Connection != nil {
			accounts[o.On] = o.Connection
		}
	}
	return accounts
}
