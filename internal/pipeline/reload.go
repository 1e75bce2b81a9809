package pipeline

import (
	"context"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"evsnow/config"
	"evsnow/engine"
)

// A ReloadRequest with DryRun only asks what would change.
type ReloadRequest struct{ DryRun bool }

// Reloaded is what a reload has done, or would do.
type Reloaded struct {
	// Files are those that the run has read.
	Files   []string        `json:"files"`
	Changes []engine.Change `json:"changes"`
	// Warnings are about the settings. Troubles has a line for each mapping that was started and does not run yet.
	Warnings []string `json:"warnings,omitempty"`
	Troubles []string `json:"troubles,omitempty"`
	// NeedsRestart comes with the error for a setting that only a new run can change.
	NeedsRestart bool `json:"needs_restart,omitempty"`
}

const (
	// startTimeout is how long a reload waits for its mappings to run. In an outage they go on trying after that.
	startTimeout = 15 * time.Second
	// settleTime is how long their states must then be stable. A mapping counts as running before its first read, which may be refused.
	settleTime = time.Second
)

// Reload reports the changes as a step, before it makes them. Once begun, it goes on even if its caller has gone.
var Reload = define("reload", func(ctx context.Context, l *Local, request ReloadRequest, report func([]engine.Change)) (Reloaded, error) {
	result, err := l.Reload(request.DryRun, report)
	if err == nil && !request.DryRun {
		result.Troubles = awaitStart(ctx, l.Engine(), result.Changes)
	}
	return result, err
})

// Reload does the work of the [Reload] method, but does not wait for the mappings to run.
func (l *Local) Reload(dryRun bool, report func([]engine.Change)) (result Reloaded, err error) {
	l.reloading.Lock()
	defer l.reloading.Unlock()
	before := l.current.Load()
	if before == nil || before.engine == nil {
		return result, errNotRunning
	}
	var cfg *config.Config
	result.Changes, err = before.engine.Reload(engine.ReloadOptions{
		DryRun: dryRun,
		Load: func() (_ *config.Config, err error) {
			cfg, err = config.Load(l.Settings)
			result.Files, result.Warnings = pathsOf(cfg), AboutSettings(cfg).Warnings
			return cfg, err
		},
		Planned: func(changes []engine.Change) {
			result.Warnings = append(result.Warnings, export(cfg)...)
			report(changes)
		},
	})
	result.NeedsRestart = errors.Is(err, engine.ErrNeedsRestart)
	if err == nil && !dryRun {
		l.current.CompareAndSwap(before, &running{cfg, before.engine, before.engine.Snapshot().Reloaded})
	}
	return result, err
}

// Libraries read some variables once for the process, and others once for each mapping.
var (
	readByProcess = regexp.MustCompile(`(?i)^((https?|no)_proxy|OTEL_\w+)$`)
	readByMapping = regexp.MustCompile(`^(AZURE_(CLIENT|TENANT)|AWS)_`)
)

// export is [config.Config.Export], and returns a warning for each variable whose new value needs a restart.
func export(cfg *config.Config) (warnings []string) {
	before := os.Environ()
	if err := cfg.Export(); err != nil {
		warnings = append(warnings, err.Error())
	}
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		wasSet := slices.ContainsFunc(before, func(old string) bool { return strings.HasPrefix(old, name+"=") })
		if !slices.Contains(before, pair) && (readByProcess.MatchString(name) || (wasSet && readByMapping.MatchString(name))) {
			warnings = append(warnings, name+" has changed, which needs a restart")
		}
	}
	return warnings
}

// awaitStart returns once no mapping that was started is still starting or waiting, with a line for each that does not run.
func awaitStart(ctx context.Context, e *engine.Engine, changes []engine.Change) (troubles []string) {
	if e == nil || !slices.ContainsFunc(changes, func(c engine.Change) bool { return c.Action == "start" || c.Action == "restart" }) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	ticks, unsettled := time.Tick(50*time.Millisecond), time.Now()
	for time.Since(unsettled) < settleTime && ctx.Err() == nil {
		var isSettled bool
		if troubles, isSettled = troublesOf(e.Snapshot(), changes); !isSettled {
			unsettled = time.Now()
		}
		<-ticks
	}
	return troubles
}

func troublesOf(now engine.Snapshot, changes []engine.Change) (troubles []string, isSettled bool) {
	isSettled = true
	for _, m := range now.Mappings {
		wasStarted := slices.ContainsFunc(changes, func(c engine.Change) bool {
			return c.Action != "keep" && (c.Mapping == m.Name || strings.HasPrefix(m.Name, c.Mapping+"/"))
		})
		if !wasStarted || !slices.Contains([]engine.State{engine.Starting, engine.Waiting, engine.Stalled, engine.Failed}, m.State) {
			continue
		}
		isSettled = isSettled && m.State == engine.Failed
		line := m.Name + ": " + string(m.State)
		if len(m.Problems) > 0 {
			line += ": " + m.Problems[0].What + ". " + m.Problems[0].Next
		}
		troubles = append(troubles, line)
	}
	return troubles, isSettled
}
