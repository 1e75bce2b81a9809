package main

import (
	"bytes"
	"io"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"evsnow/cmd/internal/cli"
	"evsnow/engine"
)

// writeTimeout bounds the wait for a run's summary and its error to be written to the log's file.
const writeTimeout = 2 * time.Second

// A runLog is the log of a run, on standard error.
type runLog struct {
	*slog.Logger
	flush func()
	json  bool
}

// startLog returns a log that never blocks, and that recent gets too. From then on, no other write to its file blocks for long.
func (a *app) startLog(format string, recent io.Writer) (*runLog, error) {
	to := io.MultiWriter(recent, os.Stderr)
	var handler slog.Handler
	switch format {
	case "text":
		handler = slog.NewTextHandler(to, nil)
	case "json":
		handler = slog.NewJSONHandler(to, nil)
	default:
		return nil, cli.UsageError("--log-format must be text or json")
	}
	log := &runLog{json: format == "json"}
	log.Logger, log.flush = engine.QueueLog(slog.New(handler))
	a.log.Store(log)
	a.root.SetErr(&timedWriter{to: os.Stderr})
	return log, nil
}

// sayLast writes the process's last line, after those that wait in the log.
func (a *app) sayLast(text string) {
	if log := a.log.Load(); log != nil {
		if log.json {
			log.Error(text)
			log.flush()
			return
		}
		log.flush()
	}
	cli.Say(os.Stderr, "evsnow: %s\n", text)
}

// outputIsLog reports whether standard output and standard error are one file, as after 2>&1.
func outputIsLog() bool {
	out, _ := os.Stdout.Stat()
	log, _ := os.Stderr.Stat()
	return os.SameFile(out, log) // It is false if either is nil.
}

// A timedWriter is part of the log, so a failure to write is not the run's. After a write that blocks, it drops the rest.
type timedWriter struct {
	to      io.Writer
	blocked atomic.Bool
}

func (w *timedWriter) Write(text []byte) (int, error) {
	if !w.blocked.Load() {
		// The write may go on after this call returns, so it needs a copy.
		own := bytes.Clone(text)
		written := within(writeTimeout, func() { _, _ = w.to.Write(own) })
		w.blocked.Store(!written)
	}
	return len(text), nil
}

// within reports whether do has returned in time. If not, it is left running.
func within(timeout time.Duration, do func()) bool {
	done := make(chan struct{})
	go func() {
		defer close(done)
		do()
	}()
	select {
	case <-done:
		return true
	case <-time.After(timeout):
		return false
	}
}
