//go:build unix

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"
)

var binDir string

func TestMain(m *testing.M) {
	selectQuickTests()
	binDir = must(os.MkdirTemp("", "evsnow-bin-"))
	// The SDK cannot close a consumer's management link. Its goroutine ends by itself when the token is next due.
	const renewer = "github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2/internal.(*Namespace).startNegotiateClaimRenewer.func3"
	goleak.VerifyTestMain(suite{m}, goleak.IgnoreTopFunction(renewer))
}

// A suite stops the servers that its tests share, before goroutines are looked for.
type suite struct{ *testing.M }

func (s suite) Run() int {
	defer func() { _ = os.RemoveAll(binDir) }()
	status := s.M.Run()
	if os.Getenv("EVSNOW_LIVE") != "" {
		fmt.Print(liveReportText())
	}
	if rabbit != nil {
		_ = rabbit.Close()
	}
	if objectStore != nil {
		_ = objectStore.Close()
	}
	if database != nil {
		_ = database.Close()
	}
	return status
}

var build = sync.OnceValues(func() ([]byte, error) {
	folder := binDir + string(filepath.Separator)
	return exec.Command("go", "build", "-ldflags=-w", "-o", folder, "evsnow/cmd/evsnow", "evsnow/cmd/evsnow-tui").CombinedOutput()
})

func binary(t testing.TB, name string) string {
	needsProcess(t)
	if out, err := build(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return filepath.Join(binDir, name)
}

func (r *rig) program(name string) string {
	if r.installed != "" {
		return filepath.Join(r.installed, name)
	}
	return binary(r.t, name)
}

// An output may be read while it is written.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(b []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(b)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// A process is the real program, with only the rig's environment.
type process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr output
	done           chan struct{}
}

func (r *rig) spawn(args ...string) *process { return r.spawnWith("", args...) }

func (r *rig) spawnWith(stdin string, args ...string) *process {
	return r.spawnAs(func(cmd *exec.Cmd) { cmd.Stdin = strings.NewReader(stdin) }, args...)
}

// spawnAs lets adjust change the command before it starts.
func (r *rig) spawnAs(adjust func(*exec.Cmd), args ...string) *process {
	p := &process{t: r.t, cmd: exec.Command(r.program("evsnow"), args...), done: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env = r.dir, append(r.environ(), "HOME="+r.dir)
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	adjust(p.cmd)
	if err := p.cmd.Start(); err != nil {
		r.t.Fatal(err)
	}
	go func() {
		defer close(p.done)
		_ = p.cmd.Wait()
	}()
	r.t.Cleanup(func() {
		p.kill()
		if r.t.Failed() && args[0] == "run" {
			r.t.Logf("%v:\n%.3000s", args, p.stderr.String())
		}
	})
	return p
}

// evsnow runs a command to its end, and expects its exit status.
func (r *rig) evsnow(status int, args ...string) *process {
	r.t.Helper()
	p := r.spawn(args...)
	p.wantStatus(status)
	return p
}

func (p *process) signal(s os.Signal) { _ = p.cmd.Process.Signal(s) }

func (p *process) kill() {
	p.signal(os.Kill)
	<-p.done
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *process) wantStatus(want int) {
	p.t.Helper()
	eventually(p.t, "the program ends", p.ended)
	if got := p.cmd.ProcessState.ExitCode(); got != want {
		p.t.Fatalf("%v: exit status %d, want %d\n%s\n%s", p.cmd.Args[1:], got, want, &p.stdout, &p.stderr)
	}
}

func (p *process) awaitLog(text string) {
	p.t.Helper()
	eventually(p.t, "the log has "+text, func() bool {
		ended := p.ended()
		found := strings.Contains(p.stderr.String(), text)
		if ended && !found {
			p.t.Fatalf("the program ended without logging %q:\n%s", text, &p.stderr)
		}
		return found
	})
}
