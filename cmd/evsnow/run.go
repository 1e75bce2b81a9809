package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"evsnow/cmd/internal/cli"
	"evsnow/config"
	"evsnow/engine"
	"evsnow/internal/pipeline"
)

const progressInterval = 10 * time.Second

type runFlags struct {
	dryRun, untilCaughtUp, capture bool
	maxDuration                    time.Duration
	logFormat, metricsListen       string
}

func (a *app) run() *cobra.Command {
	var f runFlags
	c := a.jsonCommand("run", "Move events until stopped", func(ctx context.Context) error { return a.runEngine(ctx, f) })
	c.Long = "Move events until stopped.\n\nThe first Ctrl+C or SIGTERM drains: what was read becomes durable and is checkpointed.\n" +
		"The second exits at once. Neither loses an event. SIGHUP reloads the settings, as evsnow reload does."
	c.Flags().BoolVar(&f.dryRun, "dry-run", false, "print each mapping, and connect to nothing")
	c.Flags().BoolVar(&f.untilCaughtUp, "until-caught-up", false, "stop once all that was there at the start is durable")
	c.Flags().DurationVar(&f.maxDuration, "max-duration", 0, "drain and stop after this long, such as 90s or 2h")
	c.Flags().StringVar(&f.logFormat, "log-format", "text", "text or json")
	cli.RunFlags(c, a.settings, &f.capture, &f.metricsListen)
	return c
}

func (a *app) runEngine(ctx context.Context, f runFlags) error {
	if f.maxDuration < 0 {
		return cli.UsageError("--max-duration must not be negative")
	}
	local := &pipeline.Local{Settings: *a.settings}
	log, err := a.startLog(f.logFormat, &local.Log)
	if err != nil {
		return err
	}
	defer log.flush()
	err = a.runLogged(ctx, f, log, local)
	if err != nil && log.json {
		// Whatever reads this log expects JSON on every line.
		log.Error(err.Error())
		return cli.ErrReported
	}
	return err
}

// loadToRun logs the settings' warnings.
func (a *app) loadToRun(log *runLog) (*config.Config, error) {
	cfg, err := a.load()
	for _, warning := range cfg.Warnings {
		log.Warn(warning.String())
	}
	if err == nil && len(cfg.Routes) == 0 {
		err = errors.New("the configuration has no mappings; name one that has with -c, or make one with evsnow-tui --wizard")
	}
	return cfg, err
}

func (a *app) runLogged(ctx context.Context, f runFlags, log *runLog, local *pipeline.Local) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	reloads := watchHangUps(ctx, stop)
	cfg, err := a.loadToRun(log)
	if err != nil {
		return err
	}
	if f.dryRun {
		log.flush()
		return a.dryRun(cfg)
	}

	if outputIsLog() {
		// The summary then blocks whenever the log does.
		a.root.SetOut(a.root.ErrOrStderr())
	}
	if f.maxDuration > 0 {
		defer time.AfterFunc(f.maxDuration, stop).Stop()
	}
	options := engine.Options{Log: log.Logger, UntilCaughtUp: f.untilCaughtUp, Capture: f.capture}
	local.Set(cfg, engine.New(cfg, options))
	if f.metricsListen != "" {
		// They are served during the drain too.
		serving, end := context.WithCancel(context.WithoutCancel(ctx))
		defer end()
		address, err := engine.ServeMetrics(serving, f.metricsListen, func() engine.Snapshot { return local.Engine().Snapshot() })
		if err != nil {
			return err
		}
		log.Info("serving metrics", "address", address.String())
	}
	reruns := make(chan *config.Config, 1)
	local.Rerun = func() error { return a.askForRerun(log, cfg.StateDir, reruns) }
	if _, stopServing, err := local.Serve(cfg.StateDir); err != nil {
		// This waits, so that a run which the same cause ends at once has only one message.
		defer time.AfterFunc(progressInterval, func() {
			log.Info("no console can attach to this run, since it cannot listen in state_dir", "detail", err.Error())
		}).Stop()
	} else {
		defer stopServing()
	}
	go reloadOnSignal(ctx, log, local, reloads)
	for {
		next, err := runUntilStopped(ctx, log, local.Engine(), reruns)
		if next == nil || err != nil || ctx.Err() != nil {
			log.flush()
			return cmp.Or(err, a.summarise(local.Engine().Snapshot()))
		}
		logProgress(log.Logger, local.Engine().Snapshot())
		local.Set(next, engine.New(next, options))
	}
}

// reloadOnSignal leaves it to the engine to log what changes, or why nothing does.
func reloadOnSignal(ctx context.Context, log *runLog, local *pipeline.Local, reloads <-chan struct{}) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-reloads:
		}
		result, _ := local.Reload(false, func([]engine.Change) {})
		for _, warning := range result.Warnings {
			log.Warn(warning)
		}
	}
}

// askForRerun changes nothing unless the settings are valid.
func (a *app) askForRerun(log *runLog, stateDir string, reruns chan<- *config.Config) error {
	cfg, err := a.loadToRun(log)
	if err != nil {
		return err
	}
	if cfg.StateDir != stateDir {
		return errors.New("state_dir has changed, which needs a new process")
	}
	select {
	case reruns <- cfg:
		return nil
	default:
		return errors.New("it is already draining")
	}
}

// runUntilStopped returns the settings to run next, if a console has asked for that.
func runUntilStopped(ctx context.Context, log *runLog, e *engine.Engine, reruns <-chan *config.Config) (next *config.Config, _ error) {
	running, drain := context.WithCancel(ctx)
	defer drain()
	done := make(chan error)
	go func() { done <- e.Run(running) }()
	progress := time.NewTicker(progressInterval)
	defer progress.Stop()
	for stopping := ctx.Done(); ; {
		select {
		case <-progress.C:
			logProgress(log.Logger, e.Snapshot())
		case next = <-reruns:
			log.Info("draining, to run the settings as they now are; a console has asked for that")
			drain()
		case <-stopping:
			stopping = nil
			log.Info("draining; a second signal exits at once")
		case err := <-done:
			if err != nil && next != nil && ctx.Err() == nil {
				// The new settings may be what fixes it.
				log.Error(err.Error())
				err = nil
			}
			return next, err
		}
	}
}

func logProgress(log *slog.Logger, snapshot engine.Snapshot) {
	if snapshot.ReloadRefused {
		log.Warn(snapshot.Incidents[0].What, "next", snapshot.Incidents[0].Next)
	}
	for _, m := range snapshot.Mappings {
		attrs := []any{
			"mapping", m.Name, "state", m.State, "durable", m.Durable, "filtered", m.Filtered, "rows", m.Rows,
			"events_per_second", math.Round(m.EventsPerSecond),
		}
		if m.Lag >= 0 {
			attrs = append(attrs, "lag", m.Lag)
		}
		if m.WaitingOn != "" {
			attrs = append(attrs, "waiting_on", m.WaitingOn)
		}
		log.Info("progress", attrs...)
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	log.Info("process", "goroutines", runtime.NumGoroutine(), "heap_mb", memory.HeapInuse>>20)
}
