package engine

import (
	"log/slog"

	"evsnow/config"
	"evsnow/engine/internal/capture"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/smart"
	"evsnow/engine/internal/telemetry"
)

// onlookers are what watches the mappings without being part of delivery. Each is there only if it was asked for.
type onlookers struct {
	telemetry *telemetry.Telemetry
	capture   *capture.Writer
	shared    flow.Hooks
}

// startOnlookers also returns the log to use from then on.
func startOnlookers(cfg *config.Config, options Options) (o onlookers, log *slog.Logger) {
	log = options.Log
	if o.telemetry = telemetry.Start(cfg, Version(), log); o.telemetry != nil {
		o.shared.Trace, log = o.telemetry.Trace, o.telemetry.Log
	}
	if cfg.Smart {
		o.shared.Adviser = smart.New(cfg, o.shared.Trace)
	}
	if options.Capture {
		o.capture = capture.Start(cfg.CaptureDir, int64(cfg.MaxCaptureMB)<<20)
		log.Info("capturing", "folder", cfg.CaptureDir)
	}
	return o, log
}

func (o onlookers) hooks(r config.Route) flow.Hooks {
	hooks, source := o.shared, r.Facts()
	if o.capture != nil {
		hooks.Tap = o.capture.Tap(capture.Origin{Server: source.Server, Source: source.Name, Group: source.Group})
	}
	return hooks
}

// close takes the run's result, which its caller shows but no collector would see.
func (o onlookers) close(result error) {
	if o.capture != nil {
		o.capture.Close()
	}
	if o.telemetry != nil {
		if result != nil {
			o.telemetry.Remote.Error(result.Error())
		}
		o.telemetry.Close()
	}
}
