//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"evsnow/config"
	"evsnow/engine"
	"evsnow/engine/internal/dev/standin"
	"evsnow/engine/internal/dev/standin/hubs"
	"evsnow/engine/internal/dev/standin/kafka"
	"evsnow/engine/internal/dev/standin/snow"
)

// A reloadRig has the rig's own mapping, which no reload touches, and a second hub and some topics, which come and go.
type reloadRig struct {
	*rig
	payments *rig
	shop     *kafkaRig
}

func newReloadRig(t *testing.T) *reloadRig {
	r := &reloadRig{rig: newRig(t, setup{hub: hubs.HubOptions{Partitions: 2}})}
	beside := func() *rig { return &rig{t: t, Cloud: r.Cloud, produced: map[string][]string{}} }
	r.payments, r.shop = beside(), &kafkaRig{rig: beside(), kafka: must(kafka.Start()), route: "named"}
	t.Cleanup(r.shop.kafka.Close)
	r.payments.hub = r.Hubs.CreateHub("payments", hubs.HubOptions{Partitions: 2})
	r.payments.table = r.Snow.CreateTable("DB", "PUBLIC", "PAYMENTS", standin.WideColumns...)
	r.env["SHOP_BROKERS"], r.env["SNOWFLAKE_DATABASE"], r.env["SNOWFLAKE_SCHEMA"] = r.shop.kafka.Brokers(), "DB", "PUBLIC"
	return r
}

func paymentsSettings(batch int) string {
	return fmt.Sprintf(`
[event_hubs.PAY]
name = "payments"
consumer_group = "$Default"
[snowflake_configs.PAID]
database = "DB"
schema_name = "PUBLIC"
table_name = "PAYMENTS"
batch_size = %d
[[mappings]]
source = "PAY"
target = "PAID"
`, batch)
}

func shopSettings(batch int) string {
	return strings.Replace(kafkaSettings, "\n\n", fmt.Sprintf("\nbatch_size = %d\n", batch), 1) +
		"batch_timeout_seconds = 0.02\nsession_timeout_seconds = 2\n"
}

// reload writes the TOML first.
func (r *rig) reload(e *run, toml string) (actions map[string]string, _ error) {
	r.write("config/evsnow.toml", toml)
	changes, err := e.Reload(engine.ReloadOptions{Load: func() (*config.Config, error) {
		return config.Load(config.Options{Dir: r.dir, Environ: r.environ()})
	}})
	actions = map[string]string{}
	for _, c := range changes {
		actions[c.Mapping] = c.Action
	}
	return actions, err
}

func isRunning(m engine.Mapping) bool { return m.State == engine.Running }

// Goroutines that are left over fail the whole suite, at its end.
func TestFiftyReloadsUnderLoadLoseNothingAndLeaveTheRestAlone(t *testing.T) {
	r := newReloadRig(t)
	r.env["SNOWFLAKE_CLOSE_TIMEOUT_SECONDS"] = "0.5"
	stops := []func(){r.keepProducing(), r.payments.keepProducing(), r.shop.keepProducing("shop.a", "shop.b")}
	producers := r.shop.kafka.Connections()
	e := r.start()
	e.awaitStream("orders", "it runs", func(m engine.Mapping) bool { return isRunning(m) && m.Durable > 0 })
	ordersOpens := r.Snow.Inject(snow.Rule{Op: snow.Open, When: func(q snow.Request) bool { return strings.Contains(q.Pipe, "ORDERS") }})

	// Each has its batch_size, or 0 while it is not in the settings.
	sizes, random := map[string]int{}, rand.New(rand.NewPCG(1, 2))
	var outage *snow.Fault
	var received int64
	for i := range 50 {
		switch i % 10 {
		case 5:
			outage = r.Snow.Inject(snow.Rule{Op: snow.Append, Status: http.StatusServiceUnavailable})
			awaitFired(t, outage, 1)
		case 8:
			outage.Remove()
			outage = nil
		}
		next := map[string]int{"payments": random.IntN(3) * 100, "shop": random.IntN(3) * 100}
		toml, want := "", map[string]string{"orders": "keep"}
		for name, settings := range map[string]func(int) string{"payments": paymentsSettings, "shop": shopSettings} {
			switch was, is := sizes[name], next[name]; {
			case was == 0 && is == 0:
			case was == 0:
				want[name] = "start"
			case is == 0:
				want[name] = "stop"
			case was == is:
				want[name] = "keep"
			default:
				want[name] = "restart"
			}
			if next[name] > 0 {
				toml += settings(next[name])
			}
		}
		mistake := map[int]string{2: "region = west\n", 4: "max_buffer_mb = 7\n", 6: "regoin = 'west'\n"}[i%7]
		got, err := r.reload(e, mistake+toml)
		if refused := e.Snapshot().ReloadRefused; (err != nil) != (mistake != "") || refused != (err != nil) {
			t.Fatalf("reload %d with %q: %v; shown as refused: %v", i, mistake, err, refused)
		}
		if err == nil {
			if sizes = next; !cmp.Equal(want, got) {
				t.Fatalf("reload %d did %v, want %v", i, got, want)
			}
		}
		m := e.awaitStream("orders", "it goes on", func(m engine.Mapping) bool { return outage != nil || m.Received > received })
		received = m.Received
		if sizes["payments"] > 0 && outage == nil {
			e.awaitStream("payments", "it delivers", func(m engine.Mapping) bool { return m.Durable > 0 })
		}
	}

	must(r.reload(e, paymentsSettings(7)+shopSettings(7)))
	for _, stop := range stops {
		stop()
	}
	r.awaitRows(int(r.hub.Produced()))
	r.payments.awaitRows(int(r.payments.hub.Produced()))
	eventually(t, "the topics have landed", func() bool { return cmp.Equal(r.shop.produced, r.shop.landed()) })
	if m := e.awaitStream("orders", "it is there", isRunning); ordersOpens.Fired() > 0 || m.Received != r.hub.Produced() {
		t.Errorf("orders opened its channels %d times more, and read %d of %d events", ordersOpens.Fired(), m.Received, r.hub.Produced())
	}
	must(r.reload(e, ""))
	eventually(t, "what was removed has no connection", func() bool {
		return r.shop.kafka.Connections() <= producers && r.payments.hub.Receivers() == 0
	})
	e.stop()
	r.wantOnceInOrder()
	r.payments.wantOnceInOrder()
	r.shop.wantDelivered()
}

func TestAMappingThatAReloadCannotStartStopsNoOther(t *testing.T) {
	r := newReloadRig(t)
	e := r.start()
	settings := strings.Replace(paymentsSettings(1), `"payments"`, `"refunds"`, 1)
	must(r.reload(e, settings))
	e.awaitStream("refunds", "it fails", func(m engine.Mapping) bool { return m.State == engine.Failed })
	r.produce(1)
	r.awaitRows(2)

	r.payments.hub = r.Hubs.CreateHub("refunds", hubs.HubOptions{})
	r.payments.produce(1)
	if got := must(r.reload(e, settings)); got["refunds"] != "restart" {
		t.Errorf("the next reload did %v", got)
	}
	e.awaitStream("refunds", "it delivers", func(m engine.Mapping) bool { return m.Durable == 1 })
	// From now on it is a mapping like any other.
	r.Hubs.DeleteHub("refunds")
	wantText(t, e.wait(), "refunds does not exist")
}

func TestAReloadKeepsAPauseAndMayReplaceTheOnlyMapping(t *testing.T) {
	r := newRig(t, setup{})
	r.produce(1)
	e := r.start()
	e.awaitDurable(1)
	must(0, e.Pause("orders", true))
	if got := must(r.reload(e, "[eventhub_defaults]\nprefetch_count = 7")); got["orders"] != "restart" {
		t.Fatalf("it did %v", got)
	}
	e.await("it is paused", func(m engine.Mapping) bool { return m.State == engine.Paused })
	r.produce(1)
	must(0, e.Pause("orders", false))
	r.awaitRows(2)
	// To write down a default changes nothing.
	if got := must(r.reload(e, "ingestion_timeout_seconds = 300\n[eventhub_defaults]\nprefetch_count = 7")); got["orders"] != "keep" {
		t.Errorf("it did %v", got)
	}
	if _, err := r.reload(e, "state_dir = 'other'"); !errors.Is(err, engine.ErrNeedsRestart) {
		t.Errorf("another state_dir gives %v", err)
	}
	e.stop()
	r.wantOnceInOrder()
}

func TestAStopDuringAReloadStartsNothing(t *testing.T) {
	r := newRig(t, setup{})
	held := r.Snow.Inject(snow.Rule{Op: snow.Append, Hold: true})
	r.produce(1)
	e := r.start()
	awaitFired(t, held, 1)
	refused := make(chan error)
	go func() { _, err := r.reload(e, "ingestion_timeout_seconds = 99"); refused <- err }()
	e.await("it drains", func(m engine.Mapping) bool { return m.State == engine.Draining })
	e.cancel()
	held.Remove()
	wantText(t, <-refused, "stopped during the reload")
	e.stop()
	r.wantCheckpoint("0", 0)
}

func TestTheCommandAndTheSignalReload(t *testing.T) {
	r := newReloadRig(t)
	r.write("config/evsnow.toml", "# Nothing yet.\n")
	wantText(t, &r.evsnow(1, "reload").stderr, "no run")
	p := r.spawn("run", "--metrics-listen", "127.0.0.1:0")
	r.awaitSocket(p)
	scrape := func() string { _, text := get(p.metricsAddress(), "/metrics"); return text }

	r.payments.produce(1)
	r.write("config/evsnow.toml", paymentsSettings(5))
	wantText(t, &r.evsnow(0, "reload", "--dry-run").stdout, "payments: is new", "orders: is unchanged", "Nothing was changed")
	if r.payments.hub.Receivers() > 0 {
		t.Error("a dry run has started a mapping")
	}
	wantText(t, &r.evsnow(0, "reload").stdout, "payments: is new", "It has read "+r.dir, "Reloaded.")
	r.payments.awaitRows(2)

	r.write("config/evsnow.toml", paymentsSettings(0))
	p.signal(syscall.SIGHUP)
	p.awaitLog("the reload is refused")
	wantText(t, &r.evsnow(1, "reload").stdout, "Not reloaded", "evsnow.toml:9", "batch_size")
	r.write("config/evsnow.toml", "max_buffer_mb = 9\n"+paymentsSettings(5))
	wantText(t, &r.evsnow(1, "reload", "--json").stdout, `"needs_restart": true`, "max_buffer_mb needs a restart")
	wantText(t, r.evsnow(0, "status").stderr.String()+scrape(), "the new settings are refused", "evsnow_reload_refused 1\n")

	r.write("config/evsnow.toml", strings.Replace(paymentsSettings(6), `"$Default"`, `"nobody"`, 1))
	r.write(".env", "NO_PROXY=example.com\n")
	wantText(t, &r.evsnow(1, "reload").stdout,
		"source.consumer_group, target.batch_size", "payments: failed", "nobody", "NO_PROXY has changed, which needs a restart")
	wantText(t, scrape(), "evsnow_reload_refused 0")

	// Other channels have no token, so where it starts is said again.
	r.write("config/evsnow.toml", paymentsSettings(6)+"channel_name_pattern = 'other-{event_hub}'\n")
	logged := len(p.stderr.String())
	wantText(t, &r.evsnow(0, "reload").stdout, "its channels' names", "it has failed")
	wantText(t, p.stderr.String()[logged:], "mapping=payments", "checkpoint")
	r.payments.produce(1)
	r.payments.awaitRows(4)
	p.signal(os.Interrupt)
	p.wantStatus(0)
	r.payments.wantOnceInOrder()
}
