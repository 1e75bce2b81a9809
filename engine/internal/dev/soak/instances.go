//go:build unix

package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// An instanceSet is the processes that should be running. Where there are several, the first is never
// ended, so that there is one whose memory and goroutines show the whole soak.
type instanceSet struct {
	lock      sync.Mutex
	wanted    int
	started   int
	instances []*instance
	// descriptors are samples of how many the first has open.
	descriptors []int
}

type instance struct {
	cmd      *exec.Cmd
	logFile  string
	mappings []string
	done     chan struct{}
	// stopping says that it has been told to end.
	stopping atomic.Bool
	// logRead is the log so far. It is searched several times a second, for hours, so only what is new is read.
	logRead strings.Builder
	logLock sync.Mutex
}

func (t *testbed) command(args ...string) *exec.Cmd {
	c := exec.Command(must(filepath.Abs(*program)), append([]string{"-c", "evsnow.toml"}, args...)...)
	c.Dir, c.Env = t.dir, t.environ()
	return c
}

func (t *testbed) launch() *instance {
	t.started++
	i := &instance{
		cmd:      t.command("run"),
		mappings: t.mappings,
		logFile:  filepath.Join(t.dir, fmt.Sprintf("run-%d.log", t.started)),
		done:     make(chan struct{}),
	}
	output := must(os.Create(i.logFile))
	i.cmd.Stdout, i.cmd.Stderr = output, output
	must(0, i.cmd.Start())
	go func() {
		defer close(i.done)
		_, _ = i.cmd.Wait(), output.Close() // Its state is judged by the supervisor.
	}()
	return i
}

func (i *instance) log() string {
	i.logLock.Lock()
	defer i.logLock.Unlock()
	file := must(os.Open(i.logFile))
	defer func() { _ = file.Close() }()
	must(file.Seek(int64(i.logRead.Len()), io.SeekStart))
	i.logRead.Write(must(io.ReadAll(file)))
	return i.logRead.String()
}

func (i *instance) connected() bool {
	text := i.log()
	return !slices.ContainsFunc(i.mappings, func(name string) bool { return !strings.Contains(text, "msg=connected mapping="+name) })
}

// A stream's failure does not end its process, so it shows only in the log. The soak causes one, by making a topic again.
var streamFailure = regexp.MustCompile(`level=ERROR .* mapping=(\w+)/\w+\n`)

// failedStream returns the line of the first that was not meant to fail, and whether its mapping had connected by then.
func (i *instance) failedStream() (line string, wasConnected bool) {
	text := i.log()
	for _, at := range streamFailure.FindAllStringSubmatchIndex(text, -1) {
		line = text[at[0]:at[1]]
		if !strings.Contains(line, recreatedTopic) {
			return line, strings.Contains(text[:at[0]], "msg=connected mapping="+text[at[2]:at[3]])
		}
	}
	return "", false
}

func (i *instance) ended() bool {
	select {
	case <-i.done:
		return true
	default:
		return false
	}
}

// killedBy is for an instance that has ended.
func (i *instance) killedBy(s syscall.Signal) bool {
	status := i.cmd.ProcessState.Sys().(syscall.WaitStatus)
	return status.Signaled() && status.Signal() == s
}

func (i *instance) signal(s syscall.Signal) bool { return i.cmd.Process.Signal(s) == nil }

// supervise replaces instances that have ended. evsnow must survive every fault
// here, so only an instance that never connected may end by itself.
func (t *testbed) supervise(ctx context.Context) {
	for ok := true; ok; ok = sleep(ctx, 300*time.Millisecond) {
		t.lock.Lock()
		t.instances = slices.DeleteFunc(t.instances, func(i *instance) bool {
			ended := i.ended()
			if ended && !i.stopping.Load() && i.connected() {
				text := i.log()
				t.fail(fmt.Errorf("%s ended by itself (%s): …%s", i.logFile, i.cmd.ProcessState, text[max(len(text)-700, 0):]))
			}
			if ended && i.killedBy(syscall.SIGHUP) {
				t.fail(fmt.Errorf("%s was killed by SIGHUP", i.logFile))
			}
			if line, wasConnected := i.failedStream(); wasConnected {
				t.fail(fmt.Errorf("in %s a stream failed: %s", i.logFile, line))
			} else if line != "" && !i.stopping.Swap(true) {
				i.signal(syscall.SIGKILL)
			}
			return ended
		})
		for len(t.instances) < t.wanted {
			t.instances = append(t.instances, t.launch())
		}
		t.lock.Unlock()
	}
}

// pick returns an instance that is at work, or nil.
func (t *testbed) pick(toEnd bool) *instance {
	t.lock.Lock()
	candidates := slices.Clone(t.instances)
	t.lock.Unlock()
	if toEnd && t.shared && len(candidates) > 0 {
		candidates = candidates[1:]
	}
	candidates = slices.DeleteFunc(candidates, func(i *instance) bool { return i.stopping.Load() || !i.connected() })
	if len(candidates) == 0 {
		return nil
	}
	return candidates[t.intN(len(candidates))]
}

// stopInstances stops every instance. The faults are over, so each stop must be clean.
func (t *testbed) stopInstances() {
	for n, i := range t.instances {
		if t.ctx.Err() != nil {
			i.signal(syscall.SIGKILL)
		}
		settled := i.connected() && !i.stopping.Load() && !strings.Contains(i.log(), "was made again")
		i.signal(syscall.SIGTERM)
		<-i.done
		if settled && !i.cmd.ProcessState.Success() {
			t.fail(fmt.Errorf("%s did not stop cleanly", i.logFile))
		}
		if n == 0 && t.shared {
			t.checkGrowth(i)
		}
	}
}
