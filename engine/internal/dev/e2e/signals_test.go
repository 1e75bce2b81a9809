//go:build unix

package e2e

import (
	"errors"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"evsnow/engine"
	"evsnow/engine/internal/dev/standin/snow"
)

func newPipe(t *testing.T) (read, write *os.File) {
	read, write, err := os.Pipe()
	must(0, err)
	t.Cleanup(func() { _, _ = read.Close(), write.Close() })
	return read, write
}

// fullPipe returns a pipe that nobody reads, and that has no room for one more byte.
func fullPipe(t *testing.T) *os.File {
	_, pipe := newPipe(t)
	fd := int(pipe.Fd())
	must(0, syscall.SetNonblock(fd, true))
	for _, size := range []int{4096, 1} {
		var err error
		for !errors.Is(err, syscall.EAGAIN) {
			_, err = syscall.Write(fd, make([]byte, size))
		}
	}
	must(0, syscall.SetNonblock(fd, false))
	return pipe
}

// loggingTo sends both outputs to one place, as 2>&1 does.
func loggingTo(file *os.File) func(*exec.Cmd) {
	return func(cmd *exec.Cmd) { cmd.Stdout, cmd.Stderr = file, file }
}

// startedBy has another program start the command.
func startedBy(t *testing.T, program string, args ...string) func(*exec.Cmd) {
	path, err := exec.LookPath(program)
	if err != nil {
		skipMissing(t, err)
	}
	return func(cmd *exec.Cmd) { cmd.Path, cmd.Args = path, append(append([]string{path}, args...), cmd.Args...) }
}

// deliverWithAWarning returns once some events have landed in spite of a failure, which is logged.
func (r *rig) deliverWithAWarning() {
	r.Snow.Inject(snow.Rule{Op: snow.Append, Status: http.StatusServiceUnavailable, Times: 1})
	r.produce(5)
	r.awaitRows(5)
}

func TestALogThatIsBlockedOrClosedHoldsUpNeitherDeliveryNorTheStop(t *testing.T) {
	t.Parallel()
	closedPipe := func(t *testing.T) *os.File {
		read, write := newPipe(t)
		must(0, read.Close())
		return write
	}
	for name, pipe := range map[string]func(*testing.T) *os.File{"blocked": fullPipe, "closed": closedPipe} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, setup{})
			p := r.spawnAs(loggingTo(pipe(t)), "run")
			r.deliverWithAWarning()
			p.signal(syscall.SIGTERM)
			p.wantStatus(0)
			r.wantCheckpoint("0", 4)
		})
		t.Run(name+", after a failure", func(t *testing.T) {
			r := newRig(t, setup{env: map[string]string{"EVENTHUBNAME_1": "missing"}})
			r.spawnAs(loggingTo(pipe(t)), "run").wantStatus(1)
		})
	}
}

func TestTheSecondSignalExitsThoughTheLogIsBlocked(t *testing.T) {
	r := newRig(t, setup{env: map[string]string{"SNOWFLAKE_CLOSE_TIMEOUT_SECONDS": "600"}})
	held := r.Snow.Inject(snow.Rule{Op: snow.Append, Hold: true})
	r.produce(1)
	p := r.spawnAs(loggingTo(fullPipe(t)), "run")
	awaitFired(t, held, 1)
	eventually(t, "a signal ends it", func() bool {
		p.signal(syscall.SIGTERM)
		return p.ended()
	})
	p.wantStatus(1)
}

// A blockedWriter is a writer that blocks until it is opened.
type blockedWriter struct {
	opened chan struct{}
	output
}

func (g *blockedWriter) Write(b []byte) (int, error) {
	<-g.opened
	return g.output.Write(b)
}

func TestAHandlerThatBlocksHoldsUpNoEmbeddedEngine(t *testing.T) {
	r := newRig(t, setup{})
	log := &blockedWriter{opened: make(chan struct{})}
	open := sync.OnceFunc(func() { close(log.opened) })
	defer open()
	e := r.startWith(engine.Options{Log: slog.New(slog.NewTextHandler(log, nil))})
	r.deliverWithAWarning()
	e.stop()
	r.wantCheckpoint("0", 4)
	open()
	eventually(t, "the warning is written", func() bool { return strings.Contains(log.String(), "level=WARN") })
}

// inTerminal gives a run a terminal of its own, which closing the result hangs up.
func inTerminal(t *testing.T) (_ func(*exec.Cmd), terminal *os.File) {
	terminal, own, err := pty.Open()
	must(0, err)
	t.Cleanup(func() { _, _ = terminal.Close(), own.Close() })
	return func(cmd *exec.Cmd) {
		cmd.Stdin, cmd.SysProcAttr = own, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	}, terminal
}

func TestATerminalThatClosesDrainsAndIsNeverTheSecondSignal(t *testing.T) {
	r := newRig(t, setup{})
	held := r.Snow.Inject(snow.Rule{Op: snow.Append, Hold: true})
	r.produce(1)
	adjust, terminal := inTerminal(t)
	// A test that runs under nohup would otherwise pass that on.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	p := r.spawnAs(adjust, "run")
	signal.Reset(syscall.SIGHUP)
	awaitFired(t, held, 1)
	p.signal(syscall.SIGHUP)
	p.awaitLog("msg=reloaded")
	must(0, terminal.Close())
	p.awaitLog("draining")
	p.signal(syscall.SIGHUP)
	held.Remove()
	p.wantStatus(0)
	r.wantCheckpoint("0", 0)
}

func TestAStopByTimeoutIsOneSignal(t *testing.T) {
	r := newRig(t, setup{})
	held := r.Snow.Inject(snow.Rule{Op: snow.Append, Hold: true})
	r.produce(1)
	p := r.spawnAs(startedBy(t, "timeout", "--preserve-status", "1h"), "run")
	t.Cleanup(func() {
		if !p.ended() {
			// Killing timeout alone would leave the run, which is in its group.
			_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
		}
	})
	awaitFired(t, held, 1)
	// This is how it learns that the time is up.
	p.signal(syscall.SIGALRM)
	p.awaitLog("draining")
	held.Remove()
	p.wantStatus(0)
	r.wantCheckpoint("0", 0)
}

func TestUnderNohupARunOutlivesItsTerminal(t *testing.T) {
	r := newRig(t, setup{})
	adjust, terminal := inTerminal(t)
	nohup := startedBy(t, "nohup")
	p := r.spawnAs(func(cmd *exec.Cmd) { adjust(cmd); nohup(cmd) }, "run")
	r.produce(1)
	r.awaitRows(1)
	must(0, terminal.Close())
	eventually(t, "a later SIGHUP reloads", func() bool {
		p.signal(syscall.SIGHUP)
		return p.ended() || strings.Contains(p.stderr.String(), "msg=reloaded")
	})
	r.produce(1)
	r.awaitRows(2)
	if strings.Contains(p.stderr.String(), "draining") {
		t.Error("it is draining")
	}
}
