package engine

import (
	"context"
	"errors"
	"sync"

	"evsnow/config"
	"evsnow/engine/internal/wire"
)

// A generation is the settings of one load, and the connections that the mappings which it has started share.
// It lasts while it is the newest, or one of those mappings runs. Only a reload, or the end of the run, changes it.
type generation struct {
	*wire.Services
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

// A scope is what one mapping and its streams have for themselves, until a reload or the run ends them.
type scope struct {
	*wire.Services
	generation *generation
	// settings are those that it runs with.
	settings mappingSettings
	// byReload says that a reload has started it.
	byReload bool

	stop    context.CancelFunc
	running sync.WaitGroup
	// leaving says that a reload is draining it. It is written under the engine's lock, and that of reloads.
	leaving, wasPaused bool
}

func (g *generation) newScope(r config.Route) *scope {
	g.users++
	return &scope{Services: g.Child(g.Config), generation: g, settings: settingsOf(g.Config, r)}
}

// close waits for the drain, which must have been asked for.
func (s *scope) close() error {
	s.running.Wait()
	return errors.Join(s.Close(), s.generation.release())
}
