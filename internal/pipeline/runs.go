package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"evsnow/config"
	"evsnow/engine"
	"evsnow/internal/socket"
)

// Runs are the runs that share a state folder.
type Runs []*Remote

// Find returns the runs that answer and have any of a configuration's mappings, the oldest first. If its mappings are not known,
// that is all of them. The error is for any run that is there but does not answer. The caller closes those that it then calls.
func Find(ctx context.Context, cfg *config.Config) (Runs, error) {
	return find(ctx, cfg, func(r *Remote) bool { return r.runsAnyOf(cfg) })
}

// FindToReload is [Find], and also takes a run that has the same files: they may no longer have any of its mappings.
func FindToReload(ctx context.Context, cfg *config.Config) (Runs, error) {
	paths := pathsOf(cfg)
	return find(ctx, cfg, func(r *Remote) bool { return r.runsAnyOf(cfg) || (paths != nil && slices.Equal(r.About.Paths, paths)) })
}

func find(ctx context.Context, cfg *config.Config, isWanted func(*Remote) bool) (Runs, error) {
	ctx, cancel := context.WithTimeout(ctx, AnswerTimeout)
	defer cancel()
	paths, err := socket.List(cfg.StateDir)
	if err != nil {
		return nil, fmt.Errorf("%w; only the user of a run can reach it", err)
	}
	runs, errs := make(Runs, len(paths)), make([]error, len(paths))
	var asking sync.WaitGroup
	for i, path := range paths {
		asking.Go(func() {
			r := &Remote{Name: socket.Name(path), client: socket.Client(path)}
			defer r.Close()
			switch r.About, errs[i] = Describe.Call(ctx, r, None{}); {
			case errors.Is(errs[i], ErrGone):
				errs[i] = nil
			case errs[i] == nil && isWanted(r):
				runs[i] = r
			}
		})
	}
	asking.Wait()
	runs = slices.DeleteFunc(runs, func(r *Remote) bool { return r == nil })
	slices.SortFunc(runs, func(a, b *Remote) int { return a.About.Started.Compare(b.About.Started) })
	return runs, errors.Join(errs...)
}

// runsAnyOf is needed since other configurations may have the same state folder.
func (r *Remote) runsAnyOf(cfg *config.Config) bool {
	has := func(route config.Route) bool { return r.About.Mappings[route.Name].Target == route.TargetName() }
	return len(cfg.Routes) == 0 || slices.ContainsFunc(cfg.Routes, has)
}

// ErrNone says where no run was found, and what to start.
func ErrNone(cfg *config.Config) error {
	settings := "the same settings"
	if len(cfg.Files) > 0 {
		settings += " (" + strings.Join(slices.Compact(slices.Clone(cfg.Files)), ", ") + ")"
	}
	return fmt.Errorf("no run of these mappings listens in %s. Start one with evsnow run, as the same user and with %s; "+
		"or name the settings of one that runs with -c and -e", socket.Folder(cfg.StateDir), settings)
}

// Close closes the idle connections to each run.
func (runs Runs) Close() {
	for _, r := range runs {
		r.Close()
	}
}

// Snapshot joins those of the runs that answer. It implements [ops.Live].
func (runs Runs) Snapshot() (all engine.Snapshot) {
	ctx, cancel := context.WithTimeout(context.Background(), AnswerTimeout)
	defer cancel()
	for _, r := range runs {
		view, _ := Look.Call(ctx, r, LookRequest{}) // One that has ended has no mappings.
		all.Taken, all.Incidents = view.Taken, append(all.Incidents, view.Incidents...)
		if view.ReloadRefused {
			all.ReloadRefused, all.Incidents = true, slices.Insert(all.Incidents, 0, view.Incidents[0])
		}
		for _, m := range view.Mappings {
			i := slices.IndexFunc(all.Mappings, func(other engine.Mapping) bool { return other.Name == m.Name && other.Target == m.Target })
			if i < 0 {
				all.Mappings = append(all.Mappings, m)
			} else {
				join(&all.Mappings[i], m)
			}
		}
	}
	return all
}

// join adds another instance's part of a mapping: its positions, its lag, and its state unless all is well there.
func join(m *engine.Mapping, other engine.Mapping) {
	for _, p := range other.Partitions {
		i := slices.IndexFunc(m.Partitions, func(own engine.Partition) bool { return own.ID == p.ID })
		if i >= 0 && p.State != engine.Elsewhere {
			m.Partitions[i] = p
		}
	}
	if m.Lag < 0 || other.Lag < 0 {
		m.Lag = -1
	} else {
		m.Lag += other.Lag
	}
	if m.State == engine.Running {
		m.State, m.WaitingOn, m.Since = other.State, other.WaitingOn, other.Since
	}
	// Each knows only its own channels.
	m.WaitingRejected = -1
}

// Recent implements [ops.Live].
func (runs Runs) Recent(mapping, partition string) (events []engine.Event) {
	ctx, cancel := context.WithTimeout(context.Background(), AnswerTimeout)
	defer cancel()
	for _, r := range runs {
		peeked, _ := Peek.Call(ctx, r, PeekRequest{mapping, partition})
		for _, e := range peeked.Events {
			events = append(events, engine.Event{Sequence: e.Sequence, Enqueued: e.Enqueued, Body: string(e.Body), Size: e.Size})
		}
	}
	return events
}
