//go:build unix

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"evsnow/engine/internal/dev/standin/hubs"
	"evsnow/engine/internal/dev/standin/snow"
)

var slowCommits = setup{hub: hubs.HubOptions{Partitions: 3}, snow: snow.Options{CommitDelay: 200 * time.Millisecond}}

// crash kills a run once it has got some rows in, with more on their way.
func (r *rig) crash() {
	before := r.rows()
	p := r.spawn("run")
	r.awaitRows(before + 200)
	p.kill()
}

func TestKillInMidStream(t *testing.T) {
	inBothModes(t, slowCommits, func(_ *testing.T, r *rig) {
		stop := r.keepProducing()
		for range 4 {
			r.crash()
		}
		stop()
		r.evsnow(0, "run", "--until-caught-up")
		r.wantDelivered()
	})
}

func TestSwitchingModesOnOneCheckpoint(t *testing.T) {
	r := newRig(t, slowCommits)
	stop := r.keepProducing()
	for _, r.env["SNOWFLAKE_CHANNEL_MODE"] = range []string{"named", "elastic", "named"} {
		r.crash()
	}
	stop()
	r.evsnow(0, "run", "--until-caught-up")
	r.wantAll()
}

func TestLeavingAChannelTakesItsTokenAlong(t *testing.T) {
	r := newRig(t, setup{env: map[string]string{"EVENTHUB_CHECKPOINT_INTERVAL_SECONDS": "3600"}})
	r.produce(300)
	p := r.spawn("run")
	r.awaitRows(300)
	p.kill()
	r.wantCheckpoint("0", -1)
	r.env["EVSNOW_CLIENT_ID"] = "renamed"
	r.produce(10)
	r.evsnow(0, "run", "--until-caught-up")
	r.wantOnceInOrder()
}

func TestOnlyAnUnbrokenRunOfAcknowledgementsSurvivesAKill(t *testing.T) {
	r := newRig(t, setup{mode: "elastic"})
	has := func(q snow.Request, n int) bool {
		return bytes.Contains(q.Rows, fmt.Appendf(nil, `"sequence_number":%d,`, n))
	}
	held := r.Snow.Inject(snow.Rule{Op: snow.Elastic, Hold: true, When: func(q snow.Request) bool { return has(q, 2) || has(q, 4) }})
	p := r.spawn("run")
	for n := range 5 {
		r.produce(1)
		eventually(t, "the batch is sent", func() bool { return r.Snow.Requests(snow.Elastic) > n })
	}
	r.awaitRows(3)
	awaitFired(t, held, 2)
	eventually(t, "the first two are checkpointed", func() bool { at, _ := r.checkpoint("0"); return at >= 1 })
	p.kill()
	held.Remove()
	r.wantCheckpoint("0", 1)

	var again output
	r.Snow.Inject(snow.Rule{Op: snow.Elastic, When: func(q snow.Request) bool { _, _ = again.Write(q.Rows); return false }})
	r.evsnow(0, "run", "--until-caught-up")
	r.wantAll()
	if rows := again.String(); strings.Count(rows, "\n") != 3 {
		t.Errorf("sent again:\n%s", rows)
	}
	wantText(t, &again, `"sequence_number":2,`, `"sequence_number":3,`, `"sequence_number":4,`)
}

func TestTheFirstSignalDrains(t *testing.T) {
	inBothModes(t, setup{}, func(t *testing.T, r *rig) {
		held := r.Snow.Inject(snow.Rule{Op: r.appendOp(), Hold: true})
		r.produce(1)
		p := r.spawn("run", "--json", "--log-format", "json")
		awaitFired(t, held, 1)
		p.signal(syscall.SIGTERM)
		p.awaitLog("draining")
		held.Remove()
		p.wantStatus(0)
		r.wantCheckpoint("0", 0)
		rejected := `"rejected": 0`
		if r.elastic() {
			rejected = `"rejected": null`
		}
		wantText(t, &p.stdout, `"durable": 1`, rejected)
		for line := range strings.Lines(p.stderr.String()) {
			if !json.Valid([]byte(line)) {
				t.Errorf("not JSON: %s", line)
			}
		}
	})
}

func TestTheSecondSignalExits(t *testing.T) {
	r := newRig(t, setup{})
	held := r.Snow.Inject(snow.Rule{Op: snow.Append, Hold: true})
	r.produce(5)
	p := r.spawn("run")
	awaitFired(t, held, 1)
	p.signal(os.Interrupt)
	p.awaitLog("draining")
	p.signal(os.Interrupt)
	p.wantStatus(1)
	held.Remove()
	r.catchUp()
	r.wantOnceInOrder()
}

func TestMaxDurationIsACleanStop(t *testing.T) {
	wantText(t, &newRig(t, setup{}).evsnow(0, "run", "--max-duration", "1s").stdout, "orders", "stopped")
}

func TestADrainThatDoesNotFinishIsAFailure(t *testing.T) {
	inBothModes(t, setup{env: map[string]string{"SNOWFLAKE_CLOSE_TIMEOUT_SECONDS": "0.5"}}, func(t *testing.T, r *rig) {
		held := r.Snow.Inject(snow.Rule{Op: r.appendOp(), Hold: true})
		r.produce(5)
		p := r.spawn("run")
		awaitFired(t, held, 1)
		p.signal(syscall.SIGTERM)
		p.wantStatus(1)
		wantText(t, &p.stderr, "not durable 500ms after the stop")
		r.wantCheckpoint("0", -1)
	})
}

func TestALateAcknowledgementIsCheckpointedButTheRunHasFailed(t *testing.T) {
	r := newRig(t, setup{mode: "elastic", env: map[string]string{"INGESTION_TIMEOUT_SECONDS": "0.1"}})
	held := r.Snow.Inject(snow.Rule{Op: snow.Elastic, Hold: true})
	r.produce(1)
	e := r.start()
	e.awaitProblem("not durable after 100ms")
	held.Remove()
	wantText(t, e.wait(), "not durable after 100ms")
	r.wantCheckpoint("0", 0)
}

func TestAFatalAnswerDrainsEveryMapping(t *testing.T) {
	r := newRig(t, setup{})
	payments, _ := r.addPayments()
	commit := r.Snow.HoldCommits()
	r.produce(5)
	p := r.spawn("run")
	eventually(t, "the orders are accepted", func() bool { return r.channel(0).Uncommitted == 5 })
	refused := r.Snow.Inject(snow.Rule{Op: snow.Elastic, Status: http.StatusBadRequest})
	must(payments.Publish("0", dataMessage("x")))
	awaitFired(t, refused, 1)
	commit()
	p.wantStatus(1)
	wantText(t, &p.stderr, "payments: Snowflake refused")
	r.wantOnceInOrder()
}

// closedPort returns a loopback address that refuses connections. A connected
// socket holds the port, so no other test can start to listen there.
func closedPort(t testing.TB) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	conn := must(net.Dial("tcp", listener.Addr().String()))
	t.Cleanup(func() { _, _ = conn.Close(), listener.Close() })
	return conn.LocalAddr().String()
}

func TestBadInputGivesOneMessage(t *testing.T) {
	t.Parallel()
	const connection = "AZURE_EVENTHUB_CONNECTION_STRING"
	set := func(name, value string) func(*rig) { return func(r *rig) { r.env[name] = value } }
	for name, test := range map[string]struct {
		spoil func(*rig)
		want  []string
	}{
		"a wrong hub key": {func(r *rig) {
			r.env[connection] = strings.Replace(r.env[connection], "SharedAccessKey=", "SharedAccessKey=MARKER", 1)
		}, []string{"Event Hubs refused the login", "Check the key"}},
		"an unreachable namespace": {func(r *rig) {
			r.env[connection] = strings.Replace(r.env[connection], r.Hubs.Addr(), closedPort(r.t), 1)
		}, []string{"no connection to Event Hubs at 127.0.0.1", "evsnow sandbox"}},
		"an unreachable account": {
			func(r *rig) { r.env["SNOWFLAKE_URL"] = "http://" + closedPort(r.t) }, []string{"no answer from Snowflake", "SNOWFLAKE_URL"},
		},
		"a missing hub":   {set("EVENTHUBNAME_1", "ordres"), []string{"the hub ordres does not exist", "Correct"}},
		"a missing pipe":  {set("SNOWFLAKE_PIPE_NAME", "nope"), []string{"pipe DB.PUBLIC.NOPE does not exist", "evsnow apply"}},
		"a refused login": {set("SNOWFLAKE_USER", "someone"), []string{"Snowflake refused the login", "RSA_PUBLIC_KEY"}},
		"a wrong token": {func(r *rig) {
			delete(r.env, "SNOWFLAKE_PRIVATE_KEY_FILE")
			r.env["SNOWFLAKE_TOKEN"] = "MARKER"
		}, []string{"Snowflake refused the login"}},
		"not a key": {
			func(r *rig) { r.write("key.p8", "MARKER") }, []string{"SNOWFLAKE_PRIVATE_KEY_FILE", "is not a PEM file"},
		},
		"a state folder in use":  {func(r *rig) { r.start(); r.awaitReceivers(1) }, []string{"in use by another run", "state_dir"}},
		"a file as state folder": {func(r *rig) { r.write(".evsnow", "") }, []string{"the state folder cannot be used", "state_dir"}},
		"a damaged store": {
			func(r *rig) { r.write(".evsnow/checkpoints.db", strings.Repeat("x", 5000)) }, []string{"is damaged", "Restore"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, setup{}, func(t *testing.T, r *rig) {
				test.spoil(r)
				p := r.evsnow(1, "run")
				wantText(t, &p.stderr, test.want...)
				if said := p.stdout.String() + p.stderr.String(); strings.Count(said, "\n") != 1 || strings.Contains(said, "MARKER") {
					t.Errorf("want one line, without the secret:\n%s", said)
				}
			})
		})
	}
}

func TestAMissingTableOrGroupIsNamed(t *testing.T) {
	inBothModes(t, setup{}, func(t *testing.T, r *rig) {
		r.produce(1)
		r.env["SNOWFLAKE_1_TABLE"] = "nope"
		wantText(t, r.start().wait(), "table DB.PUBLIC.NOPE does not exist")
		r.env["SNOWFLAKE_1_TABLE"], r.env["EVENTHUBNAME_1_CONSUMER_GROUP"] = "orders", "nope"
		wantText(t, r.start().wait(), "has no consumer group nope")
	})
}

func TestARunWithNoMappingsFails(t *testing.T) {
	r := newRig(t, setup{})
	clear(r.env)
	wantText(t, &r.evsnow(1, "run", "-c", r.write("empty.toml", "")).stderr, "no mappings", "--wizard")
}

func TestABadCommandLineIsStatusTwo(t *testing.T) {
	r := newRig(t, setup{})
	for _, line := range []string{
		"fly", "run --fast", "run now", "run --max-duration 5", "run --log-format xml",
		"send --count 0", "send --count 1 --file x", "sandbox", "sandbox --dir d --fault nope",
	} {
		wantText(t, &r.evsnow(2, strings.Fields(line)...).stderr, "--help")
	}
}

func TestSendTakesAFileHoweverItWasSaved(t *testing.T) {
	r := newRig(t, setup{})
	for _, content := range []string{"é\n\n b\n", "\xef\xbb\xbfé\r\n \r\n b", "\xff\xfe\xe9\x00\r\x00\n\x00 \x00b\x00"} {
		wantText(t, &r.evsnow(0, "send", "--file", r.write("events", content)).stdout, "sent 2 events to orders")
		r.produced["0"] = append(r.produced["0"], "é", " b")
	}
	wantText(t, &r.evsnow(1, "send", "--file", r.write("events", "[\n1\n]")).stderr, "one event on each line")
	wantText(t, &r.evsnow(1, "send", "--file", r.write("events", "a\rb\r")).stderr, "carriage return")
	p := r.spawnWith("c\n"+strings.Repeat("x", 2<<20)+"\nd\n", "send", "--file", "-")
	p.wantStatus(1)
	wantText(t, p.stdout.String()+p.stderr.String(), "sent 1 event to", "line 2", "larger than the source allows")
	r.produced["0"] = append(r.produced["0"], "c")
	r.catchUp()
	r.wantOnceInOrder()
}

func TestTheSandboxCommandServesTheOthers(t *testing.T) {
	r := newRig(t, setup{})
	clear(r.env)
	for _, flags := range [][]string{{"--tls"}, {"--fault", "lost-reply@0s"}} {
		sandbox := r.spawn(append([]string{"sandbox", "--dir", "box", "--json", "--commit-delay", "1ms"}, flags...)...)
		sandbox.awaitLog("ready")
		with := func(args ...string) []string { return append(args, "-c", "box/evsnow.toml", "-e", "box/.env") }
		wantText(t, &r.evsnow(0, with("run", "--dry-run")...).stdout,
			"EVENTHUBNAME_1 -> SNOWFLAKE_1", "INGESTION.BILLING.PAYMENTS", "elastic")
		r.evsnow(0, with("send", "--mapping", "orders")...)
		r.evsnow(0, with("run", "--until-caught-up")...)
		sandbox.signal(os.Interrupt)
		sandbox.wantStatus(0)
		wantText(t, strings.Join(strings.Fields(sandbox.stdout.String()), ""),
			`"orders","produced":100,"landed":100`, `"payments","produced":0`)
	}

	mine := r.write("mine/.env", "KEY=precious")
	wantText(t, &r.evsnow(1, "sandbox", "--dir", filepath.Dir(mine)).stderr, "choose another folder")
	wantText(t, string(must(os.ReadFile(mine))), "precious")
}
