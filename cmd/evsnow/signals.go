package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

const (
	// Signals this close to the first are the same stop: timeout(1) sends one to the process, and one to its group.
	repeatWindow = 200 * time.Millisecond
	// lastLineTimeout bounds the wait for the log after the second signal.
	lastLineTimeout = 500 * time.Millisecond
)

// untilSignal returns a context that the first signal ends. The second ends the process.
func (a *app) untilSignal() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		awaitStop(signals)
		cancel()
		<-signals
		within(lastLineTimeout, func() { a.sayLast("stopped without waiting. Nothing is lost: the next run sends what was not durable") })
		os.Exit(1)
	}()
	return ctx
}

// awaitStop returns after a signal and its repeats. So once a command says that it is stopping, the next signal counts.
func awaitStop(signals <-chan os.Signal) {
	<-signals
	for over := time.After(repeatWindow); ; {
		select {
		case <-signals:
		case <-over:
			return
		}
	}
}
