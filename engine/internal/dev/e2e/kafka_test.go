//go:build unix

package e2e

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"evsnow/engine"
	"evsnow/engine/internal/dev/standin"
	"evsnow/engine/internal/dev/standin/snow"
)

var slowSnowflake = snow.Options{CommitDelay: 100 * time.Millisecond}

func TestKafkaKillInMidStream(t *testing.T) {
	onRoutes(t, everyRoute, slowSnowflake, func(t *testing.T, k *kafkaRig) {
		stop := k.keepProducing("shop.a", "shop.b.c")
		for range 2 {
			before := k.rows()
			p := k.spawn("run")
			k.awaitRows(before + 200)
			p.kill()
		}
		stop()
		k.evsnow(0, "run", "--until-caught-up")
		k.wantDelivered()
		tables := slices.Sorted(maps.Keys(k.Snow.Tables("RAW", "KAFKA")))
		if !slices.Equal(tables, []string{"A", "B__C"}) || len(k.files()) > 0 {
			t.Errorf("tables %v, and files %v", tables, k.files())
		}
		if got, want := k.committed("a", "shop.a", 1), len(k.produced["shop.a/1"]); got != int64(want) {
			t.Errorf("committed %d of %d", got, want)
		}
	})
}

func TestTwoMembersShareAStreamAndHandItOverWhole(t *testing.T) {
	onRoutes(t, []string{"named", "elastic", "copy", "snowpipe"}, slowSnowflake, func(_ *testing.T, k *kafkaRig) {
		k.env["SHOP_SESSION_TIMEOUT_SECONDS"], k.env["SHOP_CHECKPOINT_INTERVAL_SECONDS"] = "6", "3600"
		stop := k.keepProducing("shop.a")
		first := k.start()
		k.awaitRows(50)
		second := k.start()
		shares := func(m engine.Mapping) bool {
			return m.Durable > 20 && slices.ContainsFunc(m.Partitions, func(p engine.Partition) bool {
				return p.State == engine.Elsewhere && p.Owner != ""
			})
		}
		second.awaitStream("shop/a", "it has one partition", shares)
		first.awaitStream("shop/a", "it has the other", shares)
		first.stop()
		stop()
		second.awaitStream("shop/a", "it has caught up on both", func(m engine.Mapping) bool {
			return len(m.Partitions) == 2 && !slices.ContainsFunc(m.Partitions, func(p engine.Partition) bool {
				return p.Durable+1 != int64(len(k.produced[p.ID]))
			})
		})
		second.stop()
		// With no regular commit, only the hand-over's own can have kept rows from coming twice.
		k.wantLanded(true, false)
	})
}

func TestAFrozenMemberCannotDuplicateNamedRowsOrMoveACommitBack(t *testing.T) {
	k := newKafkaRig(t, "named", slowSnowflake)
	stop := k.keepProducing("shop.a")
	frozen := k.spawn("run")
	k.awaitRows(50)
	frozen.signal(syscall.SIGSTOP)
	other := k.start()
	other.awaitStream("shop/a", "it has taken over", func(m engine.Mapping) bool { return len(m.Partitions) == 2 && m.Durable > 100 })
	committed := k.committed("a", "shop.a", 0)
	frozen.signal(syscall.SIGCONT)
	must(k.kafka.WaitGroupInfo(t.Context(), "evsnow-a", func(g *kfake.GroupInfo) bool {
		if now := g.Commits["shop.a"][0].Offset; now < committed {
			t.Errorf("the commit went from %d to %d", committed, now)
		}
		return len(g.Members) == 2 && g.Members[0].NumAssigned() == 1 && g.Members[1].NumAssigned() == 1
	}))
	stop()
	other.stop()
	frozen.signal(syscall.SIGTERM)
	frozen.wantStatus(0)
	k.evsnow(0, "run", "--until-caught-up")
	k.wantDelivered()
}

func TestWaitingForSnowflakeKeepsMembershipAndHoldsUpNoOtherStream(t *testing.T) {
	k := newKafkaRig(t, "named", snow.Options{})
	throttle := k.Snow.Inject(snow.Rule{
		Op: snow.Append, Status: http.StatusTooManyRequests, When: func(q snow.Request) bool { return q.Pipe == "A-STREAMING" },
	})
	stop := k.keepProducing("shop.a", "shop.b")
	e := k.start()
	e.awaitStream("shop/a", "it waits", hasProblem("throttling"))
	before := k.kafka.GroupInfo("evsnow-a").Epoch
	// More heartbeats than fill two sessions.
	must(0, k.kafka.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Heartbeat}, Group: "evsnow-a", Observe: true, Count: -1}).Wait(t.Context(), 11))
	if after := k.kafka.GroupInfo("evsnow-a").Epoch; after != before || k.committed("a", "shop.a", 0) != 0 || len(k.tableRows("B")) < 100 {
		t.Errorf("generation %d, then %d; committed %d; %d other rows", before, after, k.committed("a", "shop.a", 0), len(k.tableRows("B")))
	}
	throttle.Remove()
	stop()
	k.awaitRows(4 * len(k.produced["shop.a/0"]))
	e.stop()
	k.wantDelivered()
}

func TestLatestSkipsOnlyWhatWasThereAtTheStart(t *testing.T) {
	onRoutes(t, []string{"named", "elastic", "copy"}, snow.Options{}, func(t *testing.T, k *kafkaRig) {
		k.env["SHOP_START_FROM"], k.env["SHOP_NAMING_MAP"] = "latest", "shop.a=A, shop.a2=A"
		k.fill("shop.a", 5)
		clear(k.produced)
		e := k.start()
		e.awaitStream("shop/a", "it runs", func(m engine.Mapping) bool { return len(m.Partitions) == 2 })
		k.fill("shop.new", 3)
		k.fill("shop.a2", 3)
		must(kadm.NewClient(k.kafka.Producer).CreatePartitions(t.Context(), 1, "shop.a"))
		k.kafka.Producer.PurgeTopicsFromClient("shop.a")
		k.fill("shop.a", 3)
		k.awaitRows(21)
		e.stop()
		k.wantDelivered()
	})
}

func TestStreamingOnlyLooksAtATableThatIsThere(t *testing.T) {
	onRoutes(t, []string{"named", "elastic"}, snow.Options{}, func(t *testing.T, k *kafkaRig) {
		k.fill("shop.a", 1)
		k.catchUp()
		k.fill("shop.a", 1)
		var looks atomic.Int64
		k.Snow.Inject(snow.Rule{Op: snow.Query, When: func(q snow.Request) bool {
			looks.Add(1)
			if !isStatement("SHOW")(q) && !isStatement("DESC")(q) {
				t.Errorf("the run sent %s", q.SQL)
			}
			return false
		}})
		k.catchUp()
		k.wantDelivered()
		if looks.Load() == 0 {
			t.Error("the table was not checked")
		}
	})
}

func (k *kafkaRig) recreateTopic(topic string, n int) {
	must(0, k.kafka.DeleteTopic(topic))
	k.kafka.Producer.PurgeTopicsFromClient(topic)
	k.fill(topic, n)
}

func TestATopicMadeAgainFailsOnlyItsStream(t *testing.T) {
	onRoutes(t, []string{"named", "copy"}, snow.Options{}, func(t *testing.T, k *kafkaRig) {
		k.fill("shop.a", 3)
		k.fill("shop.b", 3)
		p := k.spawn("run")
		k.awaitRows(12)
		eventually(t, "both partitions are committed", func() bool {
			return k.committed("a", "shop.a", 0)+k.committed("a", "shop.a", 1) == 6
		})
		// With more records than before, so that the old position is a plausible one.
		k.recreateTopic("shop.a", 10)
		p.awaitLog("was made again")
		k.fill("shop.b", 1)
		k.awaitRows(14)
		p.signal(syscall.SIGTERM)
		p.wantStatus(1)
		wantText(t, &p.stderr, "is at 2 from before that", "evsnow reset --mapping shop/a")
		if k.route == "named" {
			// Kafka has dropped the commits, so only the token can tell.
			wantText(t, &k.evsnow(1, "run", "--until-caught-up").stderr, "the token of channel", "the new one ends at 9")
			wantText(t, &k.evsnow(1, "status").stderr, "was made again")
		}
		k.evsnow(0, "reset", "--mapping", "shop/a", "--to", "earliest", "--yes")
		k.evsnow(0, "run", "--until-caught-up")
		k.wantDelivered()
	})
}

func TestExpiredOffsetsAreCounted(t *testing.T) {
	k := newKafkaRig(t, "named", snow.Options{})
	k.fill("shop.a", 3)
	k.catchUp()
	k.fill("shop.a", 10)
	must(0, k.kafka.DeleteRecords("shop.a", 0, 10))
	if m := k.catchUp(); m.Expired != 7 || m.Durable != 13 {
		t.Errorf("%+v", m)
	}
}

func (k *kafkaRig) transact(topic string, commit kgo.TransactionEndTry, values ...string) {
	client := must(k.kafka.Client(kgo.TransactionalID(rand.Text())))
	defer client.Close()
	k.begin(client, topic, values...)
	must(0, client.EndTransaction(context.Background(), commit))
}

func (k *kafkaRig) begin(client *kgo.Client, topic string, values ...string) {
	must(0, client.BeginTransaction())
	for _, value := range values {
		must(0, client.ProduceSync(context.Background(), &kgo.Record{Topic: topic, Value: []byte(value)}).FirstErr())
	}
}

func TestGapsMarkersAndTombstonesLeaveNoLag(t *testing.T) {
	onRoutes(t, []string{"named", "copy"}, snow.Options{}, func(t *testing.T, k *kafkaRig) {
		for _, topic := range []string{"marker", "aborted", "hidden", "compacted"} {
			policy := "delete"
			if topic == "compacted" {
				policy = "compact"
			}
			must(0, k.kafka.CreateTopic("shop."+topic, 1, map[string]string{"cleanup.policy": policy}))
		}
		k.transact("shop.marker", kgo.TryAbort, "never")
		k.transact("shop.marker", kgo.TryCommit, "kept")
		k.transact("shop.aborted", kgo.TryCommit, "kept")
		k.transact("shop.aborted", kgo.TryAbort, "never", "never")
		// An open transaction hides the marker of one that was aborted, so the last offset that can be seen holds nothing.
		aborted, open := must(k.kafka.Client(kgo.TransactionalID("aborted"))), must(k.kafka.Client(kgo.TransactionalID("open")))
		defer aborted.Close()
		defer open.Close()
		k.begin(aborted, "shop.hidden", "never")
		k.begin(open, "shop.hidden", "not yet")
		must(0, aborted.EndTransaction(t.Context(), kgo.TryAbort))
		for _, pair := range [][2]string{{"a", "old"}, {"b", "kept"}, {"a", "older"}, {"a", "kept"}, {"c", ""}} {
			record := &kgo.Record{Topic: "shop.compacted", Key: []byte(pair[0])}
			if pair[1] != "" {
				record.Value = []byte(pair[1])
			}
			must(0, k.kafka.Produce(t.Context(), record))
		}
		k.kafka.Compact()

		e := k.startWith(engine.Options{UntilCaughtUp: true})
		must(0, e.wait())
		for _, m := range e.Snapshot().Mappings {
			if m.Lag != 0 || m.Expired != 0 || m.ProblemCount != 0 {
				t.Errorf("%+v", m)
			}
		}
		k.produced = map[string][]string{"shop.marker/0": {"kept"}, "shop.aborted/0": {"kept"}, "shop.compacted/0": {"kept", "kept", ""}}
		k.wantDelivered()
		tombstone := k.tableRows("COMPACTED")[2].Values
		if tombstone["VALUE"] != nil || text(tombstone["KEY"]) != "c" || k.committed("aborted", "shop.aborted", 0) != 5 {
			t.Errorf("%s, committed %d", tombstone, k.committed("aborted", "shop.aborted", 0))
		}
	})
}

func jsonOf(row snow.Row, without ...string) string {
	for _, name := range without {
		delete(row.Values, name)
	}
	return string(must(json.Marshal(row.Values)))
}

func TestTheEnvelopeOfWhatKcatProduces(t *testing.T) {
	if _, err := exec.LookPath("kcat"); err != nil {
		skipMissing(t, "kcat is not installed")
	}
	k := newKafkaRig(t, "copy", snow.Options{})
	k.env["SHOP_INCLUDE_HEADERS"] = "true"
	must(0, k.kafka.CreateTopic("shop.a", 1, nil))
	kcat := exec.Command("kcat", "-P", "-b", k.kafka.Brokers(), "-t", "shop.a", "-K:", "-Z", "-z", "gzip",
		"-H", "a=1", "-H", "a=\xff", "-H", "none")
	kcat.Stdin = strings.NewReader("k:{\"n\":9007199254740993}\n\xfe:\x1f\x8b\xff\ngone:\nk:\\N\n")
	if out, err := kcat.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	k.catchUp()
	var got []string
	for _, row := range k.tableRows("A") {
		stamp := time.UnixMilli(must(json.Number(row.Values["KAFKA_TIMESTAMP"]).Int64()))
		if time.Since(stamp).Abs() > time.Hour || text(row.Values["DATE"]) != stamp.UTC().Format(time.DateOnly) {
			t.Errorf("%s", row.Values)
		}
		got = append(got, jsonOf(row, "KAFKA_TIMESTAMP", "DATE", "EXPORTED_AT"))
	}
	row := func(offset int, key, value string) string {
		return fmt.Sprintf(`{"HEADERS":{"a":["1",{"$base64":"/w=="}],"none":null},"KAFKA_OFFSET":%d,"KAFKA_PARTITION":0,`+
			`"KAFKA_TIMESTAMP_TYPE":0,"KEY":%s,"TOPIC":"shop.a"%s}`, offset, key, value)
	}
	if diff := cmp.Diff([]string{
		row(0, `"k"`, `,"VALUE":"{\"n\":9007199254740993}"`),
		row(1, `"{\"$base64\":\"/g==\"}"`, `,"VALUE":"{\"$base64\":\"H4v/\"}"`),
		row(2, `"gone"`, ""),
		row(3, `"k"`, `,"VALUE":"\\N"`),
	}, got); diff != "" {
		t.Error(diff)
	}
}

func TestColumnsUnwrapAndOverrides(t *testing.T) {
	k := newKafkaRig(t, "named", snow.Options{})
	k.env["SHOP_NAMING_MAP"] = "shop.wrapped=T, shop.plain=T"
	k.writeSettings(strings.Replace(kafkaSettings, "\n\n[[mappings]]", `
columns = [
  { name = "DOC", field = "value", type = "VARIANT" }, { name = "TXT", field = "value", type = "VARCHAR" },
  { name = "AT", field = "timestamp", type = "NUMBER" }, { name = "NOTHING", field = "null", type = "VARIANT" },
]
[[mappings]]`, 1) + `topics = [{ match = "*.wrapped", unwrap = { doc = "after", TXT = "after" } }]`)
	for _, topic := range []string{"shop.plain", "shop.wrapped"} {
		must(0, k.kafka.CreateTopic(topic, 1, nil))
	}
	produce := func(topic string, values ...string) {
		for _, value := range values {
			must(0, k.kafka.Produce(t.Context(), &kgo.Record{Topic: topic, Value: []byte(value), Timestamp: time.UnixMilli(5)}))
		}
		k.catchUp()
	}
	produce("shop.plain", `{"after": 1}`, "text")
	produce("shop.wrapped", `{"after": {"n": 123456789012345678901234567890123456789}}`, `{"after":"s"}`, `{"after":null}`, `{}`)
	var got []string
	for _, row := range k.tableRows("T") {
		got = append(got, strings.Replace(jsonOf(row), `"AT":5`, "", 1))
	}
	if diff := cmp.Diff([]string{
		`{,"DOC":{"after":1},"TXT":"{\"after\": 1}"}`, `{,"DOC":"text","TXT":"text"}`,
		`{,"DOC":{"n":123456789012345678901234567890123456789},"TXT":"{\"n\":123456789012345678901234567890123456789}"}`,
		`{,"DOC":"s","TXT":"\"s\""}`,
		"{}",
		"{}",
	}, got); diff != "" {
		t.Error(diff)
	}
}

func TestARecordTooLargeBecomesADeadLetterThatReplays(t *testing.T) {
	k := newKafkaRig(t, "named", snow.Options{}, kfake.BrokerConfigs(map[string]string{"message.max.bytes": "20000000"}))
	topic := "shop." + strings.Repeat("a.", 80) + "z"
	k.env["SHOP_NAMING_MAP"], k.env["SHOP_INCLUDE_HEADERS"] = topic+"=A", "true"
	k.fill(topic, 1)
	noise := make([]byte, 5<<20)
	must(rand.Read(noise))
	big := must(k.kafka.Client(kgo.ProducerBatchMaxBytes(10 << 20)))
	defer big.Close()
	must(0, big.ProduceSync(t.Context(), &kgo.Record{
		Topic: topic, Key: []byte("big"), Value: noise, Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("v")}},
	}).FirstErr())
	k.fill(topic, 1)
	if m := k.catchUp(); m.DeadLetters != 1 || m.Lag != 0 {
		t.Errorf("%+v", m)
	}
	k.wantDelivered()
	wantText(t, &k.evsnow(1, "dead-letters", "replay").stdout, "shop/a", "5242880", "kept: its row is still")
	k.writeSettings(strings.Replace(kafkaSettings, "\n\n[[mappings]]", `
columns = [{ name = "KEY", field = "key", type = "VARCHAR" }, { name = "HEADERS", field = "headers", type = "VARIANT" }, { name = "KAFKA_OFFSET", field = "offset", type = "NUMBER" }]
[[mappings]]`, 1))
	k.evsnow(0, "dead-letters", "replay", "--mapping", "shop/a")
	k.awaitRows(5)
	wantText(t, jsonOf(k.tableRows("A")[4]), `{"HEADERS":{"h":"v"},"KAFKA_OFFSET":1,"KEY":"big"}`)
}

func TestOneBadTopicDoesNotStopTheOthers(t *testing.T) {
	k := newKafkaRig(t, "copy", snow.Options{})
	k.Snow.CreateTable("RAW", "KAFKA", "MISFIT", snow.Column{Name: "VALUE", Type: "NUMBER"})
	for _, topic := range []string{"shop.x-y", "shop.x_y", "shop.order", "shop.misfit", "shop.secret"} {
		k.fill(topic, 1)
	}
	k.kafka.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: "shop.secret", Err: kerr.TopicAuthorizationFailed, Count: -1})
	clear(k.produced)
	k.fill("shop.good", 5)
	p := k.evsnow(1, "run", "--until-caught-up")
	wantText(t, &p.stderr, "shop.x-y is not read: it collides with shop.x_y", "naming.map", "ORDER, which is a reserved word",
		"column VALUE is NUMBER(38,0), not VARCHAR", "refuses access to a topic")
	k.wantDelivered()
	wantText(t, &k.evsnow(1, "plan").stdout, "RAW.KAFKA.MISFIT: misfit", "it collides with")
}

func TestATopicThatComesToCollideLeavesTheFirstRunning(t *testing.T) {
	k := newKafkaRig(t, "named", snow.Options{})
	k.fill("shop.x-y", 1)
	e := k.start()
	k.awaitRows(2)
	must(0, k.kafka.CreateTopic("shop.x_y", 1, nil))
	e.awaitStream("shop", "it names the collision", hasProblem("shop.x_y is not read"))
	k.fill("shop.x-y", 1)
	k.awaitRows(4)
	e.cancel()
	wantText(t, e.wait(), "shop.x_y is not read")
}

func TestShardsDivideTheStreams(t *testing.T) {
	k := newKafkaRig(t, "named", snow.Options{})
	k.env["SHOP_SHARDS"], k.env["EVSNOW_SHARD"] = "2", "0"
	k.fill("shop.orders.events", 1)
	k.fill("shop.payments.events", 1)
	k.evsnow(0, "run", "--until-caught-up", "--shard", "1")
	if k.tableRows("ORDERS__EVENTS") != nil || k.tableRows("PAYMENTS__EVENTS") == nil {
		t.Errorf("shard 1 filled %v", k.landed())
	}
	k.evsnow(0, "run", "--until-caught-up")
	k.wantDelivered()
	wantText(t, &k.evsnow(1, "run", "--shard", "2").stderr, "--shard: 2 must be below kafka_sources.SHOP.shards, which is 2")
}

func TestAGroupIsNotTakenForAnotherTable(t *testing.T) {
	k := newKafkaRig(t, "elastic", snow.Options{})
	k.fill("shop.a", 1)
	k.catchUp()
	k.env["SHOP_NAMING_TABLE_PREFIX"] = "NEW_"
	wantText(t, k.start().wait(), "written for the table RAW.KAFKA.A, and this is RAW.KAFKA.NEW_A", "consumer_group")
}

func TestKafkaOperations(t *testing.T) {
	onRoutes(t, []string{"named", "elastic", "copy", "s3 snowpipe"}, snow.Options{}, func(t *testing.T, k *kafkaRig) {
		wantText(t, &k.evsnow(1, "send").stderr, "no topic matches shop.*")
		wantText(t, &k.evsnow(0, "tables").stderr, "No topic matches")
		k.fill("shop.a", 3)
		wantText(t, &k.evsnow(0, "tables").stdout, "shop.a\tA\ta\tevsnow-a\n")
		wantText(t, &k.evsnow(0, "run", "--dry-run").stdout, "RAW.KAFKA.*", "evsnow-{stream}")
		wantText(t, &k.evsnow(0, "plan").stdout, `CREATE TABLE IF NOT EXISTS "RAW"."KAFKA"."A"`, "GRANT CREATE TABLE ON SCHEMA")
		wantText(t, &k.evsnow(0, "doctor").stdout, "warning  table RAW.KAFKA.A: does not exist yet")
		k.evsnow(0, "apply")
		if out := k.evsnow(0, "doctor").stdout.String(); strings.Contains(out, "warning") || len(k.files()) > 0 {
			t.Errorf("%s\nleft %v", out, k.files())
		}
		wantText(t, &k.evsnow(0, "status", "--json").stdout, `"lag": 6`, `"group": "evsnow-a"`, `"checkpoint": null`)

		e := k.start()
		k.awaitRows(6)
		wantText(t, &k.evsnow(1, "reset", "--to", "earliest", "--yes").stderr, "shop/a is running", "stop it first")
		k.evsnow(0, "smoke", "--yes", "--count", "4")
		e.stop()
		wantText(t, &k.evsnow(0, "status", "--json").stdout, `"lag": 0,`+"\n      \"partitions\"")
		wantText(t, &k.evsnow(0, "smoke", "--yes", "--count", "4").stdout, "shop/a: PASS")
		wantText(t, &k.evsnow(0, "send", "--count", "6").stdout, "sent 6 events to shop.a")
		wantText(t, &k.evsnow(0, "reset", "--to", "2999-01-01T00:00:00Z", "--yes").stdout, "6 events will never land")
		// The same ranges again, which a load history would skip under the same names.
		k.evsnow(0, "reset", "--to", "2020-01-01T00:00:00Z", "--yes")
		k.catchUp()
		k.evsnow(0, "reset", "--to", "earliest", "--yes")
		k.catchUp()
		k.awaitRows(14 + 2*20)
	})
}

func TestKafkaLogins(t *testing.T) {
	t.Parallel()
	server, serverPEM := must2(standin.SelfSigned())
	client, clientPEM := must2(standin.SelfSigned())
	mutual := server.Clone()
	mutual.ClientAuth, mutual.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	mutual.ClientCAs.AppendCertsFromPEM(clientPEM)
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(client.Certificates[0].PrivateKey))})
	const password = "p$ss w\"rd"

	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "certificate"} {
		t.Run(mechanism, func(t *testing.T) {
			options := []kfake.Opt{kfake.TLS(server), kfake.EnableSASL(), kfake.Superuser(mechanism, "ingest", password)}
			if mechanism == "certificate" {
				options = []kfake.Opt{kfake.TLS(mutual)}
			}
			k := newKafkaRig(t, "named", snow.Options{}, options...)
			must(0, k.kafka.CreateTopic("shop.a", 1, nil))
			right := map[string]string{
				"SHOP_SECURITY_PROTOCOL": "SASL_SSL",
				"SHOP_SASL_MECHANISM":    mechanism,
				"SHOP_SASL_USERNAME":     "ingest",
				"SHOP_SASL_PASSWORD":     password,
			}
			wrong := map[string]string{"SHOP_SASL_PASSWORD": password + "!"}
			if mechanism == "certificate" {
				right = map[string]string{
					"SHOP_SECURITY_PROTOCOL": "SSL",
					"SHOP_TLS_CERT_FILE":     k.write("me.pem", string(clientPEM)),
					"SHOP_TLS_KEY_FILE":      k.write("me.key", string(key)),
				}
				wrong = map[string]string{"SHOP_TLS_CERT_FILE": "", "SHOP_TLS_KEY_FILE": ""}
			}
			maps.Copy(k.env, right)
			wantText(t, &k.evsnow(1, "tables").stderr, "certificate is not trusted", "tls_ca_file")
			k.env["SHOP_TLS_CA_FILE"] = k.write("ca.pem", string(serverPEM))
			k.evsnow(0, "send", "--count", "3")
			if m := k.catchUp(); m.Durable != 3 {
				t.Errorf("%+v", m)
			}
			maps.Copy(k.env, wrong)
			if out := k.evsnow(1, "tables").stderr.String(); !strings.Contains(out, "login") || strings.Contains(out, password) {
				t.Error(out)
			}
		})
	}
}

func must2[A, B any](a A, b B, err error) (A, B) { return must(a, err), b }

// tokenServer gives the token "issued" to the client whose secret is "right".
func tokenServer(t testing.TB) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if _, secret, _ := r.BasicAuth(); secret != "right" || r.URL.Path != "/token" || r.FormValue("grant_type") != "client_credentials" {
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = w.Write([]byte(`{"error":"invalid_client"}`))
			return
		}
		_, _ = w.Write([]byte(`{"access_token":"issued","token_type":"Bearer","expires_in":3600}`))
	}))
	t.Cleanup(server.Close)
	return server.URL + "/token"
}

// kfake has no OAUTHBEARER, so this answers its two requests as RFC 7628 says.
func TestKafkaOAuth(t *testing.T) {
	k := newKafkaRig(t, "named", snow.Options{})
	k.fill("shop.a", 1)
	// Confluent Cloud needs the extensions.
	k.kafka.AcceptLogins("OAUTHBEARER", func(message []byte) bool {
		parts := slices.Sorted(strings.SplitSeq(string(message), "\x01"))
		return slices.Equal(parts, []string{"", "", "auth=Bearer issued", "identityPoolId=pool-1", "logicalCluster=lkc-1", "n,,"})
	})
	k.writeSettings(kafkaSettings + `oauth_extensions = { logicalCluster = "lkc-1", identityPoolId = "pool-1" }`)
	maps.Copy(k.env, map[string]string{
		"SHOP_SECURITY_PROTOCOL": "SASL_PLAINTEXT", "SHOP_SASL_MECHANISM": "OAUTHBEARER",
		"SHOP_OAUTH_TOKEN_URL": tokenServer(t), "SHOP_OAUTH_CLIENT_ID": "me", "SHOP_OAUTH_CLIENT_SECRET": "right",
	})
	k.catchUp()
	k.wantDelivered()
	k.env["SHOP_OAUTH_CLIENT_SECRET"] = "wrong"
	wantText(t, k.start().wait(), "oauth_token_url refused the client", "invalid_client")
	k.env["SHOP_OAUTH_TOKEN"] = "stale"
	wantText(t, k.start().wait(), "Kafka refused the login", "sasl_mechanism")
}
