package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"evsnow/config"
	"evsnow/engine/internal/flow"
)

// ErrNeedsRestart is in the error of a reload that would change what only a new run can.
var ErrNeedsRestart = errors.New("needs a restart")

// ReloadOptions say where a reload's settings come from.
type ReloadOptions struct {
	// Load gives the settings. With its error, as with any refusal, the run goes on as it is.
	Load func() (*config.Config, error)
	// Planned, if not nil, is called once the settings are accepted, before anything changes.
	Planned func([]Change)
	// DryRun only returns the changes.
	DryRun bool
}

// Reload runs other settings. Mappings that are gone or differ drain first; then those that are new or differ start, and it returns.
// A mapping that has failed restarts too. The others are not touched. A refusal is in each [Snapshot] until a reload succeeds.
//
// A mapping that a reload has started ends the run by failing only after it has delivered an event.
// Reload waits for Run to be called.
func (e *Engine) Reload(options ReloadOptions) ([]Change, error) {
	<-e.begun
	e.reloading.Lock()
	defer e.reloading.Unlock()
	if e.runCtx.Err() != nil {
		return nil, errors.New("the run is stopping")
	}
	cfg, err := options.Load()
	if err == nil {
		err = e.checkReload(cfg)
	}
	if err != nil {
		if !options.DryRun {
			e.refuse(err)
		}
		return nil, err
	}
	changes := e.changesFor(cfg)
	if options.DryRun {
		return changes, nil
	}
	if options.Planned != nil {
		options.Planned(slices.Clone(changes))
	}
	for _, c := range changes {
		if c.Action != actionKeep {
			e.options.Log.Info("reloading: " + c.String())
		}
	}
	// No mapping starts before every drain is over, since a new one may take over the partitions or channels of an old one.
	e.drain(changes)
	if e.runCtx.Err() != nil {
		return changes, errors.New("the run was stopped during the reload, and started nothing")
	}
	e.replace(cfg)
	e.options.Log.Info("reloaded", "mappings", len(cfg.Routes))
	return changes, nil
}

func (e *Engine) checkReload(cfg *config.Config) error {
	if e.options.UntilCaughtUp {
		return errors.New("a run that ends when it has caught up is not reloaded; run it again")
	}
	if len(cfg.Routes) == 0 {
		// This is also what a file looks like while an editor writes it.
		return errors.New("the settings have no mappings; to stop them all, stop the run")
	}
	if names := needRestart(e.services.Config, cfg); len(names) > 0 {
		return fmt.Errorf("a change of %s %w; restart the run, or put that back and reload", strings.Join(names, ", "), ErrNeedsRestart)
	}
	return nil
}

// changesFor has the new settings' mappings in order, and then those that are gone.
func (e *Engine) changesFor(cfg *config.Config) (changes []Change) {
	running := e.mappingsByName()
	for _, r := range cfg.Routes {
		c := Change{Mapping: r.Name, Action: actionStart}
		if s := running[r.Name]; s != nil {
			c.Action, c.Reasons = actionKeep, s.scope.settings.differences(settingsOf(cfg, r))
			if e.hasFailed(s.scope) {
				c.Reasons = append(c.Reasons, "it has failed")
			}
		}
		if len(c.Reasons) > 0 {
			c.Action = actionRestart
		}
		changes = append(changes, c)
		delete(running, r.Name)
	}
	for _, s := range e.mappingSlots() {
		if running[s.config.Name] != nil {
			changes = append(changes, Change{Mapping: s.config.Name, Action: actionStop})
		}
	}
	return changes
}

func (e *Engine) mappingsByName() map[string]*slot {
	byName := map[string]*slot{}
	for _, s := range e.mappingSlots() {
		byName[s.config.Name] = s
	}
	return byName
}

// hasFailed reports whether a mapping, or any of its streams, has failed.
func (e *Engine) hasFailed(in *scope) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.ContainsFunc(e.failures, func(s *slot) bool { return s.scope == in })
}

// drain stops the mappings that stop or restart, all at once, and gives each change the error of its drain.
func (e *Engine) drain(changes []Change) {
	running, draining := e.mappingsByName(), map[*slot]*Change{}
	e.mu.Lock()
	failedBefore := slices.Clone(e.failures)
	for i, c := range changes {
		if s := running[c.Mapping]; s != nil && c.Action != actionKeep {
			s.scope.isRemoved, s.scope.wasPaused = true, s.mapping.IsPaused()
			draining[s] = &changes[i]
			s.scope.stop()
		}
	}
	e.mu.Unlock()
	for s, c := range draining {
		s.scope.running.Wait()
		e.mu.Lock()
		for _, failed := range e.failures {
			if failed.scope == s.scope && failed.err != nil && !slices.Contains(failedBefore, failed) {
				c.Error = cmp.Or(c.Error, failed.err.Error())
			}
		}
		e.mu.Unlock()
		if c.Error != "" {
			e.options.Log.Warn("its drain was not complete; nothing is lost", "mapping", c.Mapping, "detail", c.Error)
		}
	}
}

// replace removes the mappings that have drained, and starts each mapping of cfg that is not running.
func (e *Engine) replace(cfg *config.Config) {
	running, former := e.mappingsByName(), e.newest
	var closing error
	for _, s := range running {
		if s.scope.isRemoved {
			closing = errors.Join(closing, s.scope.close())
		}
	}
	e.newest = e.newGeneration(cfg)
	if closing = errors.Join(closing, former.release()); closing != nil {
		e.options.Log.Warn("a connection of the earlier settings did not close", "detail", closing.Error())
	}
	if e.observers.adviser != nil {
		e.observers.adviser.Reload(cfg)
	}

	var fresh []*slot
	order := map[*scope]int{}
	for i, r := range cfg.Routes {
		s := running[r.Name]
		if s == nil || s.scope.isRemoved {
			in := e.newest.newScope(r)
			in.startedByReload = true
			paused := e.options.Paused
			if s != nil {
				paused = s.scope.wasPaused
			}
			s = e.newSlot(r, in, nil, paused)
			fresh = append(fresh, s)
		}
		order[s.scope] = i
	}
	isRemoved := func(s *slot) bool { return s.scope.isRemoved }
	e.mu.Lock()
	e.slots = slices.DeleteFunc(slices.Concat(e.slots, fresh), isRemoved)
	e.failures = slices.DeleteFunc(e.failures, isRemoved)
	slices.SortStableFunc(e.slots, func(a, b *slot) int { return order[a.scope] - order[b.scope] })
	e.reloaded, e.refusal = time.Now(), nil
	e.mu.Unlock()
	for _, s := range fresh {
		e.startMapping(s)
	}
}

// reloadIncident is the ID of a refusal. No other incident has it.
const reloadIncident = 0

func (e *Engine) refuse(err error) {
	e.options.Log.Error("the reload is refused, and the run goes on as it was", "detail", err.Error())
	e.mu.Lock()
	defer e.mu.Unlock()
	now := time.Now()
	earlier := cmp.Or(e.refusal, &Incident{Problem: Problem{First: now}})
	e.refusal = &Incident{ID: reloadIncident, Active: true, Problem: Problem{
		Stage: flow.Stage("reload"), What: "the new settings are refused: " + strings.ReplaceAll(err.Error(), "\n", "; "),
		Next: "The earlier ones still run. Fix the files, and reload", Count: earlier.Count + 1, First: earlier.First, Last: now,
	}}
}

func (e *Engine) addReload(snapshot *Snapshot) {
	e.mu.Lock()
	defer e.mu.Unlock()
	snapshot.Reloaded, snapshot.ReloadRefused = e.reloaded, e.refusal != nil
	if e.refusal != nil {
		snapshot.Incidents = slices.Insert(snapshot.Incidents, 0, *e.refusal)
	}
}
