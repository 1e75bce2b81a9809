//go:build linux

package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"

	"evsnow/internal/socket"
)

// A console is the real one, on a terminal that keeps reading its output.
type console struct {
	*child
	terminal *os.File

	mu sync.Mutex
	// drawn is the output since the last key, and changed is signalled as it grows.
	drawn   []byte
	changed *sync.Cond
}

func (s *setup) openConsole(env []string, args ...string) *console {
	c := &console{child: s.command(append(env, "TERM=screen-256color"), program("evsnow-tui"), args...)}
	c.Stdout, c.Stderr, c.changed = nil, nil, sync.NewCond(&c.mu)
	c.terminal = must(pty.StartWithSize(c.Cmd, &pty.Winsize{Cols: 160, Rows: 50}))
	go func() {
		_, _ = io.Copy(c, c.terminal) // It ends in an error, with the child.
		_ = c.terminal.Close()
	}()
	return c
}

func (s *setup) startConsole() *child { return s.openConsole(nil).child }

func (c *console) Write(output []byte) (int, error) {
	const kept = 1 << 20
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drawn = append(c.drawn[max(len(c.drawn)-kept, 0):], output...)
	c.changed.Signal()
	return len(output), nil
}

// press returns the milliseconds until some text has been drawn.
func (c *console) press(keys, text string) float64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if keys != "" {
		c.drawn = nil
	}
	start := time.Now()
	must(c.terminal.WriteString(keys))
	for !bytes.Contains(c.drawn, []byte(text)) {
		c.changed.Wait()
	}
	return float64(time.Since(start).Microseconds()) / 1000
}

func measureConsole() {
	s := newSetup(setupOptions{partitions: 8, events: 200_000, eventBytes: kib})
	defer s.close()
	untilLanded := func(start func() *child) func() float64 {
		return func() float64 {
			goal, c := s.landed()+s.hub.Produced(), start()
			for s.landed() < goal {
				time.Sleep(20 * time.Millisecond)
			}
			check(c.Process.Signal(syscall.SIGTERM))
			return s.microsPerEvent(c)
		}
	}
	r := interleave(untilLanded(func() *child { return s.start(nil) }), untilLanded(s.startConsole))
	ratio := r[1].dividedBy(r[0])
	showWithGoal("CPU for each event, the console against evsnow run", ratio, ratio.median() <= 1.05, "at most 1.05")
}

// measureAttached runs both sides at once, as measureObservers does. The console is a process of its own, whose time is shown apart.
func measureAttached() {
	s := newSetup(setupOptions{partitions: 32, events: 600_000, eventBytes: kib})
	defer s.close()
	var own samples
	ratio := interleave(func() float64 {
		stateDir := must(os.MkdirTemp(s.dir, ""))
		shared := []string{"EVSNOW_STATE_DIR=" + stateDir}
		plain := s.start([]string{"EVENTHUBNAME_1_CONSUMER_GROUP=second"}, "--until-caught-up")
		watched := s.start(shared, "--until-caught-up")
		for len(must(socket.List(stateDir))) == 0 {
			time.Sleep(5 * time.Millisecond)
		}
		c := s.openConsole(shared, "--attach")
		c.press("", "attached")
		run, without := watched.cpuMicros(), plain.cpuMicros()
		c.kill()
		own = append(own, 100*c.usedMicros()/run)
		return run / without
	})[0]
	showWithGoal("CPU of a run with a console attached, against without", ratio, ratio.median() <= 1.02, "at most 1.02")
	show("the console's own process, in % of the run's CPU", own)
}

// measureFrame runs the console's own benchmark, since a frame cannot be timed from outside.
func measureFrame() {
	test := exec.Command("go", "test", "-run", "^$", "-bench", "Frame", "-count", strconv.Itoa(*rounds), "evsnow/tui/internal/console")
	var millis samples
	for _, match := range regexp.MustCompile(`(\d+) ns/op`).FindAllSubmatch(must(test.Output()), -1) {
		millis = append(millis, must(strconv.ParseFloat(string(match[1]), 64))/1e6)
	}
	showWithGoal("ms for a frame of 200x55 with 2,000 partitions", millis, millis.median() <= 8, "at most 8")
}

// measureBrowser opens and closes the help, while the browser searches every event for a value that none has, and afterwards.
func measureBrowser() {
	const events = 1_000_000
	s := newSetup(setupOptions{partitions: 32, events: events, eventBytes: 200})
	defer s.close()
	c := s.openConsole([]string{"EVENTHUBNAME_1_BROWSE_CONSUMER_GROUP=second"}, "--paused")
	defer c.kill()
	c.press("", "1 of 1 paused")
	c.press("v", "jumps to others")
	start := time.Now()
	c.press("/.id == 0\r", "Searching")
	// It returns whether the search has ended.
	toggle := func(millis *samples) bool {
		*millis = append(*millis, c.press("?", "Keys"), c.press("?", "Row"))
		c.mu.Lock()
		defer c.mu.Unlock()
		return bytes.Contains(c.drawn, []byte("No event matches"))
	}
	var searching, idle samples
	for !toggle(&searching) {
		if time.Since(start) > 10*time.Minute {
			log.Panic("the search does not end")
		}
	}
	show("events searched in a second", fmt.Sprintf("%.0f", events/time.Since(start).Seconds()))
	for len(idle) < len(searching) {
		toggle(&idle)
	}
	p99 := func(all samples) float64 { return slices.Sorted(slices.Values(all))[len(all)*99/100] }
	show("ms from a key to its frame, while searching", searching)
	show("the same afterwards", idle)
	show("p99 while searching, against afterwards", fmt.Sprintf("%.2f", p99(searching)/p99(idle)))
	show("peak MB of the console", fmt.Sprintf("%.0f", c.peakMB()))
}
