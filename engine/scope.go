package engine

import (
	"context"
	"errors"
	"sync"

	"evsnow/config"
	"evsnow/engine/internal/wire"
)

// A generation is one load of the settings, with the connections that are shared by the mappings started from it.
// It lasts while it is the newest, or one of those mappings runs. Only a reload, or the end of the run, changes it.
type generation struct {
	*wire.Services
	// users is a reference count: one for each scope, and one while it is the newest.
	users int
}

func (e *Engine) newGeneration(cfg *config.Config) *generation {
	return &generation{Services: e.services.Child(cfg), users: 1}
}

func (g *generation) release() error {
	if g.users--; g.users > 0 {
		return nil
	}
	return g.Close()
}

// A scope has the connections and goroutines of one mapping and its streams. A reload, or the end of the run, closes it.
type scope struct {
	*wire.Services
	generation *generation
	// settings are those that it runs with.
	settings mappingSettings
	// startedByReload says that a reload has started it.
	startedByReload bool

	stop    context.CancelFunc
	running sync.WaitGroup
	// isRemoved says that a reload is draining it, and will then remove or replace it. Both fields are written under
	// Engine.mu and Engine.reloading.
	isRemoved, wasPaused bool
}

func (g *generation) newScope(r config.Route) *scope {
	g.users++
	return &scope{Services: g.Child(g.Config), generation: g, settings: settingsOf(g.Config, r)}
}

// close waits for the drain, and then closes the connections. The caller must have stopped the mapping.
func (s *scope) close() error {
	s.running.Wait()
	return errors.Join(s.Close(), s.generation.release())
}
