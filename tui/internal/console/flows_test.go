package console

import (
	"path/filepath"
	"strings"
	"testing"

	"evsnow/config"
	"evsnow/engine/ops"
)

func TestASmokeRunPassesAndThenFailsThoughTheCountMatches(t *testing.T) {
	bothWays(t, func(t *testing.T, b testSandbox, open func(config.Options) *user) {
		u := open(b.settings())
		u.see("orders .* running")
		u.press("s")
		u.see("sandbox.servicebus.windows.net/orders", "INGESTION.SALES.ORDERS")
		u.press("n", "s", "y")
		u.see("✓ sent", "✓ checkpointed .* 100 of 100", "✓ visible", "PASS")
		u.press("w")
		u.see("Saved as")
		saved := must(filepath.Glob(filepath.Join(b.config.StateDir, "smoke-*.json")))
		if len(saved) != 1 || !strings.Contains(read(saved[0]), `"result": "PASS"`) {
			t.Errorf("saved %v", saved)
		}

		b.inject("swapped-row")
		u.press("esc", "s", "y")
		u.see("✗ visible .* 99 of 100", "FAIL", "1 missing: smoke-", "1 duplicated: smoke-")
		if c := b.Counts()[0]; c.Produced != 200 || c.Landed != 200 {
			t.Errorf("%+v", c)
		}
	})
}

func TestPausingAndResuming(t *testing.T) {
	b := newTestSandbox(t)
	b.send("", 30)
	u := open(t, Options{Settings: b.settings(), Paused: true})
	u.see(`orders .* paused .* 30 `, `payments .* paused .* 30 `, `▸ 0 +24 +– `, "p resume")
	u.press("s", "y")
	u.see("FAIL", "is paused")
	u.press("esc", "p")
	u.see(`orders .* running`, `payments .* paused`, `▸ 0 +24 +24 +24 +24 +24 `)
	if c := b.Counts(); c[0].Landed == 0 || c[1].Landed != 0 {
		t.Errorf("%+v", c)
	}
	u.see("1 of 2 paused for .*: payments")
	u.press("P")
	u.see(`orders .* paused`, `payments .* paused`, "2 of 2 paused")
	u.press("P")
	u.see(`orders .* running`, `payments .* running`)
}

func TestAMissingTableIsMadeAndTheMappingRestartedWithoutLeaving(t *testing.T) {
	b := newTestSandbox(t)
	b.send("orders", 10)
	u := open(t, Options{Settings: b.settings("SNOWFLAKE_1_TABLE=NEW", "SNOWFLAKE_1_PIPE_NAME=")})
	u.see("orders .* failed", "r restart")
	u.press("L")
	u.see("ERROR.*INGESTION.SALES.NEW does not exist")
	u.press("esc", "d")
	u.see("1 failed", "failed +table INGESTION.SALES.NEW", "→ Run evsnow apply")
	u.press("esc", "a")
	u.see("missing +table INGESTION.SALES.NEW", "CREATE TABLE IF NOT EXISTS")
	u.press("a")
	u.see("Create 1 missing object")
	u.press("y")
	u.see("created +table INGESTION.SALES.NEW")
	u.press("esc", "r")
	u.see("orders .* running", `▸ 0 +9 +9 +9 +9 +9 `, "Errors: 0 active")
	u.press("q")
	if _, err := u.finish(); err != nil {
		t.Error(err)
	}
}

func TestDrillingDown(t *testing.T) {
	bothWays(t, func(t *testing.T, b testSandbox, open func(config.Options) *user) {
		must(ops.Send(t.Context(), b.config, ops.SendOptions{
			Mapping: "orders", Lines: strings.NewReader("{\"a\":[1]}\n\x1b]0;title\a\x1b[2J\n\xff\xfebinary"),
		}))
		must(ops.Send(t.Context(), b.config, ops.SendOptions{Mapping: "payments", Count: 1}))
		u := open(b.settings())
		u.see(`▸ 0 +2 +2 +2 +2 +2 `)
		u.press("enter")
		u.see("Mapping orders", "caught up", "Buffer +0 B of", "3 min of lag, now 0", "0 dead letters, 0 rejected rows")
		u.press("y")
		page := <-u.copied
		if !strings.Contains(page, "0.02  ← environment (EVENTHUB_BATCH_TIMEOUT_SECONDS)") || strings.Contains(page, "SharedAccessKey") {
			t.Errorf("copied:\n%s", page)
		}
		u.press("esc", "2", "enter")
		u.see("Token +0_2", "Channel +ORDERS-", `ff fe 62 69`, `\\x1b\]0;title\\a\\x1b\[2J`, `┃   "a": \[`)

		b.inject("bad-row")
		u.press("esc", "4")
		u.see("rejected +Failed to cast")
		u.press("enter", "e")
		u.see("of orders: 1 rejected row", "Column: CONTENT_TYPE", `"eventhub_name"`)
		u.press("esc")
		u.see("Count +1 ", "First +20", "Payload")
		u.press("esc", "1", "j")
		u.see("not checked")
		u.press("e")
		u.see("of payments: 0 rejected rows", "There are none")
		u.press("esc")
		u.see(`payments .* 0 +0 `)
		u.neverSee("not checked")
	})
}

func TestADeadLetterStaysUntilItsReplayIsDurable(t *testing.T) {
	bothWays(t, func(t *testing.T, b testSandbox, open func(config.Options) *user) {
		b.inject("huge-event")
		settings := b.settings()
		u := open(settings)
		u.see("dead letter +an event cannot be sent")
		u.press("4", "enter")
		u.see("Payload")
		u.press("G")
		u.see("00000000  ", "the first 192 of 3,145,728 bytes")
		u.press("D")
		u.see("▸ dead letter +orders +0/0 ")
		u.press("r", "y")
		u.see("kept: its row is still")
		u.press("enter")
		u.see("Event +0/0", "columns that send the body once")

		write(t, settings.File, strings.Replace(read(settings.File), `pipe_name = "EVENTS_PIPE"`, leanColumns, 1))
		u.press("esc", "A", "y")
		u.see("0/0 .* ✓ landed")
		u.press("esc", "D")
		u.see("There are none")
		u.press("esc", "esc")
		for b.Counts()[0].Landed != 1 {
			u.see("Mappings")
		}
	})
}

func TestAReloadSaysWhatChangesAndWhatNeedsARestart(t *testing.T) {
	bothWays(t, func(t *testing.T, b testSandbox, open func(config.Options) *user) {
		settings := b.settings()
		good := read(settings.File)
		u := open(settings)
		u.see("orders .* running")
		write(t, settings.File, strings.Replace(good, "region", "regoin", 1))
		u.press("u")
		u.see("goes on as it was", "regoin: unknown key")
		write(t, settings.File, "max_buffer_mb = 64\n"+good)
		u.press("enter")
		u.see("max_buffer_mb needs a restart", "enter restart")
		write(t, settings.File, "ingestion_timeout_seconds = 77\n"+good)
		u.press("esc", "u")
		u.see(`orders: drains and restarts \(ingestion_timeout_seconds\)`)
		u.press("enter")
		u.see("Reloaded")
		u.press("enter", "enter")
		for range 30 {
			if u.press("pgdown"); strings.Contains(u.screen(), "ingestion_timeout_seconds") {
				break
			}
		}
		u.see("ingestion_timeout_seconds +77")
	})
}
