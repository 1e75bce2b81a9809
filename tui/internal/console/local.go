package console

import (
	"context"
	"io"
	"log/slog"

	"evsnow/engine"
)

// serveMetrics serves across restarts of the engine. Settings that cannot be run show as a mapping that has failed.
func (m *Model) serveMetrics() error {
	if m.options.MetricsListen == "" {
		return nil
	}
	serving, stop := context.WithCancel(context.Background())
	m.stopMetrics = stop
	_, err := engine.ServeMetrics(serving, m.options.MetricsListen, func() engine.Snapshot {
		if e := m.local.Engine(); e != nil {
			return e.Snapshot()
		}
		return engine.Snapshot{Mappings: []engine.Mapping{{Name: "settings", State: engine.Failed, Lag: unknown}}}
	})
	return err
}

// start loads the settings afresh and runs them. No engine may be running.
func (m *Model) start() {
	defer m.refresh()
	m.stopSocket()
	m.session, m.stopSocket = load(m.options.Settings), func() {}
	cfg := m.session.config
	if m.session.invalid != nil || m.session.isBlank() {
		m.local.Set(cfg, nil)
		return
	}
	m.log.keepIn(cfg.StateDir)
	log := slog.New(slog.NewTextHandler(io.MultiWriter(&m.local.Log, &m.log), nil))
	e := engine.New(cfg, engine.Options{Log: log, KeepGoing: true, Paused: m.options.Paused, Capture: m.options.Capture})
	m.local.Set(cfg, e)
	m.session.start(e.Run)
	if _, stop, err := m.local.Serve(cfg.StateDir); err != nil {
		log.Info("no other program can reach this run, since it cannot listen in state_dir", "detail", err.Error())
	} else {
		m.stopSocket = stop
	}
}
