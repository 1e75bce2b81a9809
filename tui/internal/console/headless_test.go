package console

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"evsnow/config"
	"evsnow/internal/pipeline"
)

var binDir string

func TestMain(m *testing.M) {
	binDir = must(os.MkdirTemp("", "evsnow-console-"))
	status := m.Run()
	_ = os.RemoveAll(binDir)
	os.Exit(status)
}

var build = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", "-ldflags=-w", "-o", binDir+string(filepath.Separator), "evsnow/cmd/evsnow").CombinedOutput()
})

// A headless is a real `evsnow run`.
type headless struct {
	*exec.Cmd
	// name is that of its socket.
	name string
}

// runHeadless returns once the run listens.
func runHeadless(t *testing.T, settings config.Options) headless {
	if testing.Short() {
		t.Skip("-short starts no other process")
	}
	if out, err := build(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	h := headless{Cmd: exec.Command(filepath.Join(binDir, "evsnow"), "run", "-c", settings.File)}
	h.Dir, h.Env = settings.Dir, append(slices.Clip(settings.Environ), "HOME="+settings.Dir)
	must(0, h.Start())
	t.Cleanup(h.kill)
	cfg := must(config.Load(settings))
	for deadline := time.Now().Add(waitTimeout); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		runs, _ := pipeline.Find(context.Background(), cfg)
		for _, r := range runs {
			if must(filepath.Match(fmt.Sprintf("*-%d-????", h.Process.Pid), r.Name)) {
				h.name = r.Name
				return h
			}
		}
	}
	t.Fatal("the run never listened")
	return h
}

func (h headless) kill() {
	_ = h.Process.Kill()
	_ = h.Wait()
}

// bothWays runs one script on a console that runs the engine, and on one that is attached to a run in another process.
func bothWays(t *testing.T, script func(t *testing.T, b testSandbox, open func(config.Options) *user)) {
	t.Parallel()
	t.Run("in-process", func(t *testing.T) {
		script(t, newTestSandbox(t), func(settings config.Options) *user { return open(t, Options{Settings: settings}) })
	})
	t.Run("attached", func(t *testing.T) {
		script(t, newTestSandbox(t), func(settings config.Options) *user {
			runHeadless(t, settings)
			return open(t, Options{Settings: settings, Attach: true})
		})
	})
}
