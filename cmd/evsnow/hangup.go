package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// terminalInterval is how often a run that has a terminal looks whether it is still there.
const terminalInterval = time.Second

// watchHangUps keeps SIGHUP and a closed pipe from killing the process. SIGHUP asks for a reload, unless
// it comes from a terminal that closes. Then it calls stop or, under nohup, does nothing.
func watchHangUps(ctx context.Context, stop func()) (reloads <-chan struct{}) {
	// A write to a closed pipe then fails with an error. signal.Ignore is not used, since child processes would inherit it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	isUnderNohup := signal.Ignored(syscall.SIGHUP)
	// This handler stays after the context has ended, so that a later SIGHUP does not kill the process.
	hangUps, asked := make(chan os.Signal, 1), make(chan struct{}, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	var lastSeen time.Time
	var nextCheck <-chan time.Time
	hasTerminal := func() bool {
		terminal, err := os.Open("/dev/tty")
		nextCheck = nil
		if err == nil {
			lastSeen, nextCheck = time.Now(), time.After(terminalInterval)
			_ = terminal.Close() // Nothing was written.
		}
		return err == nil
	}
	hasTerminal()
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-nextCheck:
				hasTerminal()
			case <-hangUps:
				// A run may outlive its terminal, and a SIGHUP that comes long after that is a person's.
				if isClosing := !hasTerminal() && time.Since(lastSeen) < 5*terminalInterval; !isClosing {
					select {
					case asked <- struct{}{}:
					default:
					}
				} else if !isUnderNohup {
					stop()
				}
			}
		}
	}()
	return asked
}
