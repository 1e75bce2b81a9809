package engine

import (
	"log/slog"

	"evsnow/config"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/observe/advisor"
	"evsnow/engine/internal/observe/capture"
	"evsnow/engine/internal/observe/logqueue"
	"evsnow/engine/internal/observe/telemetry"
)

// QueueLog returns a log that never blocks: its lines wait in a bounded queue, and those that do not fit are
// dropped and counted. flush waits for the queue to empty, but gives up on a blocked log after a few seconds.
//
// An engine does this to [Options.Log] by itself. A program that writes to the same log
// can do it first, so that its own lines do not block either, and keep their order with the engine's.
func QueueLog(log *slog.Logger) (queued *slog.Logger, flush func()) {
	if log.Handler() == slog.DiscardHandler {
		return log, func() {}
	}
	queue := logqueue.New(log.Handler())
	return slog.New(queue), queue.Flush
}

// observers watch the mappings without being part of delivery. Each is there only if it was asked for.
type observers struct {
	telemetry *telemetry.Telemetry
	capture   *capture.Writer
	adviser   *advisor.Adviser
	shared    flow.Hooks
	flushLog  func()
}

// startObservers also returns the log to use from then on.
func startObservers(cfg *config.Config, options Options) (o observers, log *slog.Logger) {
	log, o.flushLog = QueueLog(options.Log)
	o.telemetry = telemetry.Start(cfg, Version(), log)
	if o.telemetry != nil {
		o.shared.Trace = o.telemetry.Trace
		log = o.telemetry.Log
	}
	if cfg.Smart {
		o.adviser = advisor.New(cfg, o.shared.Trace)
		o.shared.Adviser = o.adviser
	}
	if options.Capture {
		o.capture = capture.Start(cfg.CaptureDir, int64(cfg.MaxCaptureMB)<<20)
		log.Info("capturing", "folder", cfg.CaptureDir)
	}
	return o, log
}

func (o observers) hooks(r config.Route) flow.Hooks {
	hooks, facts := o.shared, r.Facts()
	if o.capture != nil {
		hooks.Tap = o.capture.Tap(capture.Origin{Server: facts.Server, Source: facts.Name, Group: facts.Group})
	}
	return hooks
}

// close also sends the run's error to the collectors. The caller of Run only prints it, so they would not see it otherwise.
func (o observers) close(result error) {
	if o.capture != nil {
		o.capture.Close()
	}
	if o.telemetry != nil {
		if result != nil {
			o.telemetry.Remote.Error(result.Error())
		}
		o.telemetry.Close()
	}
	o.flushLog()
}
