package console

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"evsnow/config"
	"evsnow/engine/ops"
)

func (b testSandbox) sendLines(lines string) {
	must(ops.Send(b.t.Context(), b.config, ops.SendOptions{Mapping: "orders", Lines: strings.NewReader(lines)}))
}

func numbered(count int) string {
	var lines strings.Builder
	for n := range count {
		fmt.Fprintf(&lines, `{"order":"A-%d","total":%[1]d}`+"\n", n)
	}
	return lines.String()
}

func TestFindingAnEventAHoleAndRepairingIt(t *testing.T) {
	bothWays(t, func(t *testing.T, b testSandbox, open func(config.Options) *user) {
		b.sendLines(numbered(120))
		u := open(b.settings())
		u.see("2 mappings keep up", `▸ 0 +69 +69 +69 +69 +69 `, ` 1 +49 +49 +49 +49 +49 `)
		u.press("v")
		u.see("1 of 120")
		u.press("/", ".total >", "enter")
		u.see("unexpected EOF")
		u.press(" 117", "enter")
		u.see("where .total > 117", "A-118", "A-119")
		u.neverSee("A-117")
		u.press("/", "ctrl+u", `"total": 77,`, "enter")
		u.see(`▸ .*"A-77"`)
		u.press("/", "ctrl+u", `"A-42"`, "enter")
		u.see(`▸ \d +\d+ .* durable +\{"order":"A-42"`, `"total": 42`, "sequence_number +NUMBER")
		u.press("c")
		u.see("In the table: landed")
		u.press("y")
		if body := <-u.copied; body != `{"order":"A-42","total":42}` {
			t.Errorf("copied %q", body)
		}
		u.press("/", "ctrl+u", "enter", "t", "0/9999999", "enter")
		u.see("partition 0, from 9999999", `\b0 to \d+`)
		u.press("t", "7", "enter")
		u.see(`▸ 0 +7 `)
		u.press("t", "enter", "f")
		u.see("Following")
		b.sendLines(`{"order":"the newest"}`)
		u.see(`▸ .* durable +\{"order":"the newest"`)

		b.inject("deleted-rows")
		b.inject("doubled-rows")
		u.press("esc", "V")
		u.see("It wakes a warehouse")
		u.choose("Start")
		u.see("FAILED: r sends 3 events", "121 checked: 118 landed, 3 missing, 3 duplicated", "■M+■", "■D+■")
		u.press("Y")
		if sql := <-u.copied; !strings.HasPrefix(sql, "CREATE") || !strings.Contains(sql, "DELETE FROM") {
			t.Errorf("copied %q", sql)
		}
		u.press("r", "n")
		if c := b.Counts()[0]; c.Landed != 121 {
			t.Errorf("a repair that was declined has changed the table: %+v", c)
		}
		u.press("r", "y")
		u.see("Sent 3 events again", "121 checked: 121 landed, 3 duplicated")
		u.press("r")
		u.see("Nothing is missing or rejected")
	})
}

func TestTheBrowserShowsBinaryAndLargeBodiesAsText(t *testing.T) {
	bothWays(t, func(t *testing.T, b testSandbox, open func(config.Options) *user) {
		large := `{"a":"` + strings.Repeat("x", 1_000_000) + `"}`
		b.sendLines(large + "\n\x1b]0;title\a\x1b[2J\n\xff\xfebinary")
		u := open(b.settings())
		u.see(`▸ 0 +2 +2 `)
		u.press("v")
		u.see(`▸ 0 +2 .*\(8 bytes\)`, "ff fe 62 69")
		u.press("j")
		if screen := u.see(`│ \\x1b\]0;title\\a\\x1b\[2J`); strings.ContainsRune(screen, '\a') {
			t.Error(screen)
		}
		u.press("j", "tab", "G")
		u.see("of 1,000,008 bytes")
		u.press("y")
		if body := <-u.copied; body != large {
			t.Errorf("copied %d bytes", len(body))
		}
	})
}

func TestWhatHasNotLandedIsListedAfterARestartAndSentAgain(t *testing.T) {
	bothWays(t, func(t *testing.T, b testSandbox, open func(config.Options) *user) {
		b.inject("huge-event")
		b.inject("bad-row")
		settings := b.settings()
		u := open(settings)
		u.see(`2 not landed \(n\)`, "Errors: .*(2 active|1 active, 1|2 resolved)")
		u.press("w")
		u.see("Saved as")
		report := read(must(filepath.Glob(filepath.Join(b.config.StateDir, "report-*.txt")))[0])
		if !strings.Contains(report, "Failed to cast") || !strings.Contains(report, "1 dead letter, 1 rejected row") ||
			strings.Contains(report, "x-x-") || strings.Contains(report, "SharedAccessKey") {
			t.Errorf("the report is:\n%s", report)
		}

		write(t, settings.File, strings.Replace(read(settings.File), `pipe_name = "EVENTS_PIPE"`, leanColumns, 1))
		u.press("P")
		u.see("2 of 2 paused")
		u.press("R")
		u.see("is then resumed")
		u.press("y")
		u.see("Errors: none", "orders .* running", `2 not landed \(n\)`)
		u.press("n")
		u.see("1 dead letter, 1 rejected row", "dead letter +orders", "rejected row +orders .* Failed to cast")
		u.press("A")
		u.see("Send 1 dead letter and 1 rejected row")
		u.press("y")
		u.see("0 dead letters, 0 rejected rows", "dead letter .* ✓ landed", "rejected row .* ✓ landed")
		u.press("r")
		u.see("no longer waits")
		u.press("esc")
		u.see(`orders .* running .* – +0 +0 `, `keep up\. *\n`)
	})
}

func TestAnOutageIsOneIncidentWithAVerdictAndThePaletteActs(t *testing.T) {
	bothWays(t, func(_ *testing.T, b testSandbox, open func(config.Options) *user) {
		u := open(b.settings())
		u.see("2 mappings keep up")
		u.press("r")
		u.see("orders has not failed")
		u.press(":", "gtpay")
		u.see("▸ +go to payments")
		u.press("enter", ":", "pause", "enter")
		u.see("1 of 2 paused for .*: payments", "▸ payments .* paused")
		u.press("p")
		u.see("2 mappings keep up")

		stop := b.keepInjecting("outage")
		b.send("", 10)
		u.see(`2 mappings have waited [1-9]\d*s for Snowflake. Nothing is lost`, "Errors: 1 active", "● active .* 2 mappings", "→ ")
		u.press("4", "enter")
		u.see("Mappings +orders, payments", "active for")
		stop()
		u.see("over; it lasted", "2 mappings keep up")
		u.press("esc", "1", "t")
		u.see("▲ incident  15 min", "─▲")
	})
}
