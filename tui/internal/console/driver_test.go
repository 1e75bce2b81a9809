package console

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"evsnow/config"
	"evsnow/engine/ops"
	"evsnow/engine/sandbox"
	"evsnow/tui/internal/ui"
)

// waitTimeout only bounds how long a broken test hangs.
const waitTimeout = 90 * time.Second

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A user drives the console through a real bubbletea program.
type user struct {
	t       testing.TB
	model   *Model
	program *tea.Program
	ended   chan struct{}
	copied  chan string
	finish  func() ([]string, error)
	// keys counts the presses of those that have names, and so not the text that is typed.
	keys int
}

func open(t testing.TB, options Options) *user {
	u := &user{t: t, ended: make(chan struct{}), copied: make(chan string, 4)}
	options.Copy = func(text string) { u.copied <- text }
	u.model = must(New(options))
	u.program = tea.NewProgram(u.model, tea.WithInput(nil), tea.WithOutput(io.Discard), tea.WithoutSignalHandler())
	go func() {
		defer close(u.ended)
		_, _ = u.program.Run()
	}()
	u.finish = sync.OnceValues(func() ([]string, error) {
		<-u.ended
		return u.model.Finish()
	})
	t.Cleanup(func() {
		u.program.Quit()
		_, _ = u.finish()
	})
	u.program.Send(tea.WindowSizeMsg{Width: 100, Height: 30})
	return u
}

var keysByName = map[string]tea.KeyType{
	"enter": tea.KeyEnter, "esc": tea.KeyEsc, "tab": tea.KeyTab, "up": tea.KeyUp, "down": tea.KeyDown, "right": tea.KeyRight,
	"pgup": tea.KeyPgUp, "pgdown": tea.KeyPgDown, "backspace": tea.KeyBackspace, "ctrl+c": tea.KeyCtrlC, "ctrl+u": tea.KeyCtrlU,
}

// press takes keys by name; anything else is typed.
func (u *user) press(keys ...string) {
	for _, key := range keys {
		if kind, ok := keysByName[key]; ok {
			u.keys++
			u.program.Send(tea.KeyMsg{Type: kind})
		} else {
			u.program.Send(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(key)})
		}
	}
}

func (u *user) paste(text string) {
	u.program.Send(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(text), Paste: true})
}

// screen is what the keys so far have led to.
func (u *user) screen() string {
	u.t.Helper()
	view := make(chan string, 1)
	u.program.Send(ui.ApplyMsg(func() tea.Cmd { view <- u.model.View(); return nil }))
	select {
	case text := <-view:
		return ansi.Strip(text)
	case <-u.ended:
		u.t.Fatal("the console has ended")
		return ""
	}
}

var lineBreak = regexp.MustCompile(` *[│┃]\n[│┃] *`)

// see waits until the screen matches every pattern at once.
func (u *user) see(patterns ...string) string {
	u.t.Helper()
	for deadline := time.Now().Add(waitTimeout); ; {
		began := time.Now()
		screen, missing := u.screen(), ""
		// Where a sentence wraps depends on the length of the paths in it.
		unwrapped := lineBreak.ReplaceAllString(screen, " ")
		for _, pattern := range patterns {
			if re := regexp.MustCompile(pattern); !re.MatchString(screen) && !re.MatchString(unwrapped) {
				missing = pattern
			}
		}
		if missing == "" {
			return screen
		}
		if time.Now().After(deadline) {
			u.t.Fatalf("no %q on the screen:\n%s", missing, screen)
		}
		// Each look draws a frame. On a busy machine, the looks of many tests would take the CPU from the pipelines that they wait for.
		time.Sleep(min(20*time.Millisecond+5*time.Since(began), time.Second))
	}
}

func (u *user) neverSee(text string) {
	u.t.Helper()
	if screen := u.screen(); strings.Contains(screen, text) {
		u.t.Errorf("%q is on the screen:\n%s", text, screen)
	}
}

// goTo moves the cursor of a form or a menu to a row.
func (u *user) goTo(label string) {
	u.t.Helper()
	selected := regexp.MustCompile(`▸ (\[ )?` + regexp.QuoteMeta(label) + `(  | !| \]|…)`)
	for _, direction := range []string{"down", "up"} {
		for range 25 {
			if selected.MatchString(u.screen()) {
				return
			}
			u.press(direction)
		}
	}
	u.t.Fatalf("no row %q:\n%s", label, u.screen())
}

func (u *user) fill(label, text string) {
	u.t.Helper()
	u.goTo(label)
	u.press("ctrl+u", text)
}

func (u *user) choose(label string) {
	u.t.Helper()
	u.goTo(label)
	u.press("enter")
}

// A testSandbox is a sandbox with no traffic of its own.
type testSandbox struct {
	*sandbox.Sandbox
	t      testing.TB
	config *config.Config
}

func newTestSandbox(t *testing.T) testSandbox {
	t.Parallel()
	s := must(sandbox.Start(sandbox.Options{Dir: t.TempDir(), Partitions: 2, CommitDelay: time.Millisecond}))
	t.Cleanup(func() { _ = s.Close() })
	return testSandbox{s, t, must(config.Load(s.Settings()))}
}

// settings are the sandbox's, overridden by the given variables.
func (b testSandbox) settings(variables ...string) config.Options {
	options := b.Settings()
	options.Environ = append([]string{
		"EVENTHUB_BATCH_TIMEOUT_SECONDS=0.02", "EVENTHUB_CHECKPOINT_INTERVAL_SECONDS=0.02",
		// The sandbox's own is 2 s, which a busy machine can exceed. That would be shown as an error.
		"SNOWFLAKE_ACK_TIMEOUT_SECONDS=3600",
	}, variables...)
	return options
}

func (b testSandbox) send(mapping string, count int) {
	must(ops.Send(b.t.Context(), b.config, ops.SendOptions{Mapping: mapping, Count: count}))
}

func (b testSandbox) inject(fault sandbox.Fault) {
	if err := b.Inject(fault); err != nil {
		b.t.Fatal(err)
	}
}

func write(t testing.TB, path, content string) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func read(path ...string) string {
	content, _ := os.ReadFile(filepath.Join(path...))
	return string(content)
}

// leanColumns take the place of the line with the orders' pipe. They send the body once, and no content type.
const leanColumns = `pipe_name = "EVENTS_PIPE"
columns = [
{name = "body", field = "body", type = "VARCHAR"},
{name = "partition_id", field = "partition_id", type = "VARCHAR"},
{name = "sequence_number", field = "sequence_number", type = "NUMBER"},
]`

// keepInjecting makes a fault last until some seconds after stop is called.
func (b testSandbox) keepInjecting(fault sandbox.Fault) (stop func()) {
	b.inject(fault)
	ctx, stop := context.WithCancel(b.t.Context())
	go func() {
		for ticks := time.Tick(time.Second); ctx.Err() == nil; <-ticks {
			_ = b.Inject(fault) // It has been accepted once.
		}
	}()
	return stop
}
