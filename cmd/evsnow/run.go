package main

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"runtime"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"evsnow/cmd/internal/cli"
	"evsnow/engine"
)

const progressInterval = 10 * time.Second

type runFlags struct {
	dryRun, untilCaughtUp, capture bool
	maxDuration                    time.Duration
	logFormat, metricsListen       string
}

func (a *app) run() *cobra.Command {
	var f runFlags
	c := a.reporting("run", "Move events until stopped", func(ctx context.Context) error { return a.runEngine(ctx, f) })
	c.Long = "Move events until stopped.\n\nThe first Ctrl+C or SIGTERM drains: what was read becomes durable and is checkpointed.\n" +
		"The second exits at once. Neither loses an event. SIGHUP drains too, except under nohup."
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
	log, err := a.startLog(f.logFormat)
	if err != nil {
		return err
	}
	defer log.flush()
	err = a.runLogged(ctx, f, log)
	if err != nil && log.json {
		// Whatever reads this log expects JSON on every line.
		log.Error(err.Error())
		return cli.ErrReported
	}
	return err
}

func (a *app) runLogged(ctx context.Context, f runFlags, log *runLog) error {
	ctx, stop := untilHangUp(ctx)
	defer stop()
	cfg, err := a.load()
	for _, warning := range cfg.Warnings {
		log.Warn(warning.String())
	}
	if err != nil {
		return err
	}
	if len(cfg.Routes) == 0 {
		return errors.New("the configuration has no mappings; name one that has with -c, or make one with evsnow-tui --wizard")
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
	e := engine.New(cfg, engine.Options{Log: log.Logger, UntilCaughtUp: f.untilCaughtUp, Capture: f.capture})
	if f.metricsListen != "" {
		// They are served during the drain too.
		serving, end := context.WithCancel(context.WithoutCancel(ctx))
		defer end()
		address, err := engine.ServeMetrics(serving, f.metricsListen, e.Snapshot)
		if err != nil {
			return err
		}
		log.Info("serving metrics", "address", address.String())
	}
	done := make(chan error)
	go func() { done <- e.Run(ctx) }()
	progress := time.NewTicker(progressInterval)
	defer progress.Stop()
	for stopping := ctx.Done(); ; {
		select {
		case <-progress.C:
			logProgress(log.Logger, e.Snapshot())
		case <-stopping:
			stopping = nil
			log.Info("draining; a second signal exits at once")
		case err := <-done:
			log.flush()
			if reported := a.summarise(e.Snapshot()); err == nil {
				err = reported
			}
			return err
		}
	}
}

func logProgress(log *slog.Logger, snapshot engine.Snapshot) {
	for _, m := range snapshot.Mappings {
		attrs := []any{"mapping", m.Name, "state", m.State, "durable", m.Durable, "events_per_second", math.Round(m.EventsPerSecond)}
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

// A summary is what one mapping did in a run.
type summary struct {
	Mapping  string       `json:"mapping"`
	Target   string       `json:"target"`
	State    engine.State `json:"state"`
	Received int64        `json:"received"`
	Durable  int64        `json:"durable"`
	// Rejected is null where it was not checked.
	Rejected    *int64 `json:"rejected"`
	DeadLetters int64  `json:"dead_letters"`
	Expired     int64  `json:"expired"`
	// Lag is null where it is not known, and for a source that has no positions.
	Lag *int64 `json:"lag"`
}

func (a *app) summarise(snapshot engine.Snapshot) error {
	summaries := []summary{}
	rows := [][]string{{"MAPPING", "TARGET", "STATE", "RECEIVED", "DURABLE", "REJECTED", "DEAD LETTERS", "EXPIRED", "LAG"}}
	var received int64
	var failed bool
	for _, m := range snapshot.Mappings {
		s := summary{m.Name, m.Target, m.State, m.Received, m.Durable, nil, m.DeadLetters, m.Expired, known(m.Lag)}
		rejected := "not checked"
		if m.RejectedChecked {
			s.Rejected, rejected = &m.Rejected, number(m.Rejected)
		}
		summaries = append(summaries, s)
		rows = append(rows, []string{m.Name, m.Target, string(m.State), number(m.Received), number(m.Durable), rejected, number(m.DeadLetters), number(m.Expired), optional(s.Lag)})
		received, failed = received+m.Received, failed || m.State == engine.Failed
	}
	return a.report(map[string]any{"mappings": summaries}, func() {
		// A run that failed before it moved anything has only its error to tell.
		if len(summaries) > 0 && (received > 0 || !failed) {
			a.table(rows)
		}
	})
}

func number(n int64) string { return strconv.FormatInt(n, 10) }
