package console

import (
	"fmt"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/config"
	"evsnow/tui/internal/ui"
)

func TestTheDemoHasSomethingTrueInEachPane(t *testing.T) {
	if testing.Short() {
		t.Skip("the demo's faults take about 15 s to come and go")
	}
	t.Parallel()
	u := open(t, Options{Settings: config.Options{Dir: t.TempDir()}})
	u.program.Send(tea.WindowSizeMsg{Width: 80, Height: 24})
	u.see("Set up a pipeline")
	u.choose("Try the demo")
	u.see(`orders +named +running +[1-9]`, `payments +elastic`, "Partitions: orders", `sandbox: [\d,]+ produced`)
	// The last column counts what has not landed.
	u.see(`▸ orders .* [1-9] +┃`)
	u.press("3")
	u.see("awaiting commit")
	u.press("4")
	u.see("orders +Failed to cast")
	u.press("1")
	u.see(`shop/carts +named +running +[1-9]`)
	u.press("f")
	u.choose("throttle")
	u.see("Injected: Snowflake answers|Snowflake is throttling")
	// On a busy machine, one fault can be over before a frame shows it.
	stop := testSandbox{Sandbox: u.model.demo, t: t}.keepInjecting("throttle")
	u.see("waited .* for Snowflake", "Snowflake is throttling")
	stop()
	u.see(`orders +named +running`, `payments +elastic +running`)
	u.press("q")
	if summary, err := u.finish(); err != nil || len(summary) < 4 || !strings.Contains(summary[0], " rejected") {
		t.Errorf("%q, %v", summary, err)
	}
}

func TestARetainedAppendShowsAndQuittingWaitsForIt(t *testing.T) {
	b := newTestSandbox(t)
	b.inject("slow-ack")
	u := open(t, Options{Settings: b.settings("SNOWFLAKE_ACK_TIMEOUT_SECONDS=0.05")})
	u.see(`payments .* running .* not checked`)
	b.send("payments", 1)
	u.see(`payments/0 .* timed out, retained`, "payments has waited", "no acknowledgement in 50ms")
	u.press("3", "enter")
	u.see("Range +0 to 0: 1 row", "Attempts +1", "Holds back +the checkpoint")
	u.press("q")
	u.see("Draining: waiting for 1 event in 1 append")
	if summary, err := u.finish(); err != nil || !strings.HasSuffix(summary[1], "1 event durable") {
		t.Errorf("%q, %v", summary, err)
	}
}

func TestAFailureIsInTheErrorsPaneAndTheOthersGoOn(t *testing.T) {
	b := newTestSandbox(t)
	u := open(t, Options{Settings: b.settings("EVENTHUBNAME_2=missing")})
	u.see(`missing .* failed`, "the hub missing does not exist", "Correct the hub's name")
	b.send("orders", 30)
	u.see(`▸ 0 +24 +24 +24 +24 +24 +0`)
	u.press("q")
	if _, err := u.finish(); !strings.Contains(fmt.Sprint(err), "does not exist") {
		t.Errorf("got %v", err)
	}
}

func TestBadSettingsAndABusyFolderLeaveTheConsoleUp(t *testing.T) {
	b := newTestSandbox(t)
	open(t, Options{Settings: b.settings("SNOWFLAKE_PRIVATE_KEY_FILE=evsnow.toml")}).see("not running", "settings have errors", "is not a PEM", "Press c")
	open(t, Options{Settings: b.settings()}).see("orders .* running")
	open(t, Options{Settings: b.settings()}).see("in use by another run", "its own state_dir")
}

func TestAPanicOnAScreenStillDrains(t *testing.T) {
	b := newTestSandbox(t)
	b.send("orders", 10)
	u := open(t, Options{Settings: b.settings("EVENTHUB_BATCH_TIMEOUT_SECONDS=3600")})
	u.see(`▸ 0 +9 +9 +–`)
	u.program.Send(ui.ApplyMsg(func() tea.Cmd { panic("this panic is part of a test") }))
	if _, err := u.finish(); err != nil || b.Counts()[0].Landed != 10 {
		t.Errorf("%v, %+v", err, b.Counts())
	}
}

func TestMovingAbout(t *testing.T) {
	bothWays(t, func(t *testing.T, b testSandbox, open func(config.Options) *user) {
		u := open(b.settings())
		u.see("┏━ 1 Mappings", "▸ orders .* running")
		u.press("j")
		u.see("▸ payments", "Partitions: payments", "\n│   1 ")
		u.press("tab", "G")
		u.see("┏━ 2 Partitions", "▸ 1 ")
		u.press("1", "o", "O")
		u.see("(?s)▸ payments.*orders", "by source, reversed")
		u.press("/", "quit")
		u.see("Nothing matches", "filter: quit")
		u.press("esc", "/", "ORD", "enter", "y")
		u.neverSee("payments  ") // Its row. The header may still name it, if it is slow to start.
		if row := <-u.copied; !strings.HasPrefix(row, "orders\tINGESTION.SALES.ORDERS\tnamed") {
			t.Errorf("copied %q", row)
		}
		u.press("esc", "4", "z")
		u.neverSee("Mappings")
		u.press("z", "?")
		u.see("(?s)The selected mapping.*browse its events.*In any pane")
		u.press("G")
		u.see("4 +go to the errors", "CHECKPOINT +saved")
		u.press("q", "L")
		u.see("connected.* mapping=orders")
		u.press("esc")
		u.see("┏━ 4 Errors")
		u.program.Send(tea.MouseMsg{X: 5, Y: 4, Button: tea.MouseButtonLeft})
		u.see("┏━ 1 Mappings", "▸ payments")
		u.program.Send(tea.MouseMsg{X: 5, Y: 4, Button: tea.MouseButtonWheelDown})
		u.see("▸ orders")
		if log := read(b.config.StateDir, "console.log"); !u.model.options.Attach && !strings.Contains(log, "msg=connected") {
			t.Errorf("the log file holds %q", log)
		}
	})
}
