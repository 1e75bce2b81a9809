//go:build unix

package console

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/config"
	"evsnow/engine"
)

func TestAnAttachedConsoleOutlastsItsRunAndLeavesTheNextRunning(t *testing.T) {
	b := newTestSandbox(t)
	first := runHeadless(t, b.settings())
	// It has none of the run's secrets.
	bare := config.Options{Dir: t.TempDir(), Environ: []string{"EVSNOW_STATE_DIR=" + b.config.StateDir}}
	u := open(t, Options{Settings: bare, Attach: true})
	u.see(`attached, \ds old`, "2 mappings keep up", "q leave")
	u.press("c")
	u.see("The run has other settings")

	must(0, first.Process.Signal(syscall.SIGSTOP))
	u.press("v")
	u.see("Searching", "No news for .* does not answer")
	u.press("esc", "p")
	u.see("Not now: the run .* does not answer")
	must(0, first.Process.Signal(syscall.SIGCONT))
	u.see("2 mappings keep up")

	first.kill()
	u.see("The run ended .* ago", "orders .* unknown")
	second := runHeadless(t, b.settings())
	u.see("2 mappings keep up")
	u.press("v", "f")
	u.see("Following")
	second.kill()
	u.see("has ended")
	second = runHeadless(t, b.settings())
	b.send("orders", 10)
	u.see("2 mappings keep up", `▸ 0 +9 .* durable`)
	u.press("q")
	if summary, err := u.finish(); err != nil || fmt.Sprint(summary) != "[The run "+second.name+" goes on.]" {
		t.Errorf("%q, %v", summary, err)
	}
	b.send("orders", 10)
	open(t, Options{Settings: b.settings(), Monitor: true}).see("orders .* running", ` 1 +9 +9 +9 +9 +9 `)
}

func TestWithNothingToAttachToItSaysWhereItLooked(t *testing.T) {
	b := newTestSandbox(t)
	runHeadless(t, b.settings()).kill()
	_, err := New(Options{Settings: b.settings(), Attach: true})
	if text := fmt.Sprint(err); !strings.Contains(text, filepath.Join(b.config.StateDir, "sockets")) || !strings.Contains(text, "evsnow run") {
		t.Errorf("got %v", err)
	}
}

func TestOneOfSeveralRunsIsChosenAndNoOtherTakesItsPlace(t *testing.T) {
	b := newTestSandbox(t)
	shared := b.settings("CONTROL_TABLE_BACKEND=snowflake", "CONTROL_OWNERSHIP_MODE=durable")
	first, second := runHeadless(t, shared), runHeadless(t, shared)
	u := open(t, Options{Settings: shared, Attach: true})
	u.program.Send(tea.WindowSizeMsg{Width: 200, Height: 40})
	u.see("▸ "+first.name+" +shown now", second.name)
	u.choose(second.name)
	u.see("attached.* " + second.name)
	second.kill()
	u.see("The run ended [3-9]s ago")
	u.press("i")
	u.see("▸ " + first.name)
	u.neverSee(second.name + "   up")
	u.press("enter")
	u.see("attached.* "+first.name, "orders .* running")
}

func TestAMonitorShowsTheRealStateThroughTheSocketAndChangesNothing(t *testing.T) {
	b := newTestSandbox(t)
	run := runHeadless(t, b.settings())
	u := open(t, Options{Settings: b.settings(), Monitor: true})
	u.see("read-only", "2 mappings keep up")
	for _, key := range strings.Fields("s p P c a d D e n R V") {
		u.press(key)
		u.see("┏━ 1 Mappings", "This console only watches")
	}
	b.keepInjecting("outage")
	b.send("orders", 10)
	u.see("orders has waited .* for Snowflake", "payments .* running")
	u.press("v")
	u.see("in flight")
	u.press("c")
	u.see("This console only watches")
	u.press("esc", ":", "browse")
	run.kill()
	u.see("State unknown")
	u.press("enter")
	u.see("That needs a run", "orders .* unknown .* 10 ")
}

func TestAMonitorWithNoSocketClaimsOnlyWhatItSees(t *testing.T) {
	b := newTestSandbox(t)
	settings := b.AllSettings()
	settings.Environ = b.settings().Environ
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error)
	elsewhere := engine.New(must(config.Load(settings)), engine.Options{})
	go func() { done <- elsewhere.Run(ctx) }()
	b.send("orders", 10)
	u := open(t, Options{Settings: settings, Monitor: true})
	u.see("read-only", "State unknown", "orders .* unknown", "east .* unknown", `▸ 0 +9 +– +– +9 +9 +0 .*local`, "not visible from here",
		"Errors: none")
	u.press("v")
	u.see("That needs a run with this state_dir")
	stop()
	if <-done != nil || elsewhere.Snapshot().Mappings[0].ProblemCount != 0 {
		t.Error("the pipeline was disturbed")
	}
}
