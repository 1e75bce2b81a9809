//go:build unix

package e2e

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"evsnow/engine"
	"evsnow/engine/internal/dev/standin"
	"evsnow/engine/internal/dev/standin/snow"
)

// emitSample adds one row of each kind, and returns the document that each topic should then have.
func (x *exportRig) emitSample() []string {
	type columns = map[string]any
	at := func(after time.Duration) time.Time { return time.Unix(1772445600, 0).Add(after) }
	const (
		ms       = time.Millisecond
		resource = `{"snow.database.name":"SALES","snow.executable.name":"LOAD_ORDERS():VARCHAR","snow.query.id":"01b2c3d4-0000-1a2b-0000-00c500017e2a","snow.warehouse.id":7,"telemetry.sdk.language":"python"}`
		trace    = `{"trace_id":"7d3f0c5e9a1b4c62b8e4f1a09c2d6e57","span_id":"3fa1c9d27b6e0485"}`
	)
	rows := []columns{
		{
			"RECORD_TYPE": "LOG", "TIMESTAMP": at(123456789), "OBSERVED_TIMESTAMP": at(123456789), "RECORD": `{"severity_text":"WARN"}`,
			"SCOPE": `{"name":"orders.loader"}`, "RECORD_ATTRIBUTES": `{"code.lineno":42}`, "VALUE": `"3 rows skipped"`,
		},
		{
			"RECORD_TYPE": "SPAN", "START_TIMESTAMP": at(0), "TIMESTAMP": at(1500 * ms),
			"RECORD": `{"name":"load_orders","kind":"SPAN_KIND_INTERNAL","status":"STATUS_CODE_ERROR"}`, "TRACE": trace,
		},
		{
			"RECORD_TYPE": "SPAN_EVENT", "TIMESTAMP": at(250 * ms),
			"RECORD": `{"name":"batch_done"}`, "TRACE": trace, "RECORD_ATTRIBUTES": `{"rows":500}`,
		},
		{
			"RECORD_TYPE":     "METRIC",
			"START_TIMESTAMP": at(0),
			"TIMESTAMP":       at(1000 * ms),
			"RECORD":          `{"metric":{"name":"process.memory.usage","unit":"bytes"},"metric_type":"sum","value_type":"INT"}`,
			"VALUE":           "73400320",
		},
		{
			"RECORD_TYPE": "METRIC",
			"TIMESTAMP":   at(1000 * ms),
			"RECORD":      `{"metric":{"name":"process.cpu.utilization","unit":"1"},"metric_type":"gauge","value_type":"DOUBLE"}`,
			"VALUE":       "0.37",
		},
		{
			"RECORD_TYPE":       "EVENT",
			"TIMESTAMP":         at(5000 * ms),
			"RECORD":            `{"name":"iceberg_auto_refresh_snapshot_lifecycle","severity_text":"ERROR"}`,
			"RECORD_ATTRIBUTES": `{"snow.snapshot.id":null}`,
			"VALUE":             `{"snapshot_state":"errored"}`,
		},
		{
			"RECORD_TYPE":       "SPAN",
			"START_TIMESTAMP":   at(300 * ms),
			"TIMESTAMP":         at(900 * ms),
			"TRACE":             strings.Replace(trace, "3fa1c9d27b6e0485", "c81e55aa0d47f219", 1),
			"RECORD":            `{"name":"INSERT","kind":"SPAN_KIND_SERVER","parent_span_id":"3fa1c9d27b6e0485","status":{"code":"STATUS_CODE_UNSET"}}`,
			"RECORD_ATTRIBUTES": `{"db.query.table.names":"SALES.PUBLIC.ORDERS"}`,
		},
	}
	for _, row := range rows {
		row["RESOURCE_ATTRIBUTES"] = resource
	}
	rows[5]["RESOURCE_ATTRIBUTES"] = `{"snow.table.name":"CLICKS"}`
	x.events.Emit(rows...)
	// One message for each signal.
	x.env["TELEMETRY_BATCH_TIMEOUT_SECONDS"] = "0.5"

	const service = `{"key":"service.name","value":{"stringValue":"snowflake"}}`
	const sales = `"resource":{"attributes":[{"key":"snow.database.name","value":{"stringValue":"SALES"}},{"key":"snow.executable.name","value":{"stringValue":"LOAD_ORDERS():VARCHAR"}},
		{"key":"snow.query.id","value":{"stringValue":"01b2c3d4-0000-1a2b-0000-00c500017e2a"}},{"key":"snow.warehouse.id","value":{"intValue":"7"}},
		{"key":"telemetry.sdk.language","value":{"stringValue":"python"}},` + service + `]}`
	return []string{
		`{"resourceLogs":[{` + sales + `,"scopeLogs":[{"scope":{"name":"orders.loader"},"logRecords":[
			{"timeUnixNano":"1772445600123456789","observedTimeUnixNano":"1772445600123456789","severityNumber":13,"severityText":"WARN","body":{"stringValue":"3 rows skipped"},"attributes":[{"key":"code.lineno","value":{"intValue":"42"}}]}]}]},
		{"resource":{"attributes":[{"key":"snow.table.name","value":{"stringValue":"CLICKS"}},` + service + `]},"scopeLogs":[{"scope":{},"logRecords":[
			{"timeUnixNano":"1772445605000000000","observedTimeUnixNano":"1772445605000000000","severityNumber":17,"severityText":"ERROR","eventName":"iceberg_auto_refresh_snapshot_lifecycle",
			"body":{"kvlistValue":{"values":[{"key":"snapshot_state","value":{"stringValue":"errored"}}]}},"attributes":[{"key":"snow.snapshot.id","value":{}}]}]}]}]}`,
		`{"resourceSpans":[{` + sales + `,"scopeSpans":[{"scope":{},"spans":[
			{"traceId":"7d3f0c5e9a1b4c62b8e4f1a09c2d6e57","spanId":"3fa1c9d27b6e0485","name":"load_orders","kind":1,"startTimeUnixNano":"1772445600000000000","endTimeUnixNano":"1772445601500000000",
			"events":[{"timeUnixNano":"1772445600250000000","name":"batch_done","attributes":[{"key":"rows","value":{"intValue":"500"}}]}],"status":{"code":2}},
			{"traceId":"7d3f0c5e9a1b4c62b8e4f1a09c2d6e57","spanId":"c81e55aa0d47f219","parentSpanId":"3fa1c9d27b6e0485","name":"INSERT","kind":2,"startTimeUnixNano":"1772445600300000000","endTimeUnixNano":"1772445600900000000",
			"attributes":[{"key":"db.query.table.names","value":{"stringValue":"SALES.PUBLIC.ORDERS"}}],"status":{}}]}]}]}`,
		`{"resourceMetrics":[{` + sales + `,"scopeMetrics":[{"scope":{},"metrics":[
			{"name":"process.memory.usage","unit":"bytes","sum":{"dataPoints":[{"startTimeUnixNano":"1772445600000000000","timeUnixNano":"1772445601000000000","asInt":"73400320"}],"aggregationTemporality":2}},
			{"name":"process.cpu.utilization","unit":"1","gauge":{"dataPoints":[{"timeUnixNano":"1772445601000000000","asDouble":0.37}]}}]}]}]}`,
	}
}

// wantDocuments compares as JSON, in which only the order of attributes and events counts.
func wantDocuments(t testing.TB, got, want []string) {
	t.Helper()
	var canonical func(value any, ordered bool) any
	canonical = func(value any, ordered bool) any {
		switch value := value.(type) {
		case map[string]any:
			for key, member := range value {
				value[key] = canonical(member, key == "attributes" || key == "events")
			}
		case []any:
			for i := range value {
				value[i] = canonical(value[i], true)
			}
			if !ordered {
				slices.SortFunc(value, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
			}
		}
		return value
	}
	parse := func(documents []string) (all any) {
		must(0, json.Unmarshal([]byte("["+strings.Join(documents, ",")+"]"), &all))
		return canonical(all, false)
	}
	if diff := cmp.Diff(parse(want), parse(got)); diff != "" {
		t.Errorf("the documents differ (-want +got):\n%s", diff)
	}
}

func TestEachKindOfRowGivesItsJSON(t *testing.T) {
	x := newExportRig(t, snow.Options{})
	want := x.emitSample()
	m := x.catchUp()
	for i, topic := range otlpTopics {
		wantDocuments(t, x.messages(topic), want[i:i+1])
	}
	p := *m.Partitions[0].Poll
	if p.Logs != 2 || p.Spans != 3 || p.Metrics != 2 || p.Unknown != 0 || m.Durable != 7 || len(m.Problems) > 0 {
		t.Errorf("%+v, %+v", p, m)
	}
}

func TestTheCollectorReadsEveryRowWithTheDocsConfiguration(t *testing.T) {
	const program = "../../../../bin/tools/collector"
	if _, err := os.Stat(program); err != nil {
		skipMissing(t, "make collector has not been run")
	}
	x := newExportRig(t, snow.Options{})
	want := x.emitSample()
	x.catchUp()
	yaml := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(must(os.ReadFile("../../../../docs/event-tables.md")))[1]
	var received output
	settings := strings.Replace(string(yaml), "127.0.0.1:9092", x.kafka.ListenAddrs()[0], 1)
	collector := exec.CommandContext(t.Context(), program, x.write("collector.yaml", settings))
	collector.Stdout, collector.Stderr, collector.Env = &received, os.Stderr, []string{}
	must(0, collector.Start())
	t.Cleanup(func() { _ = collector.Wait() })
	eventually(t, "the receiver has passed on three documents", func() bool { return strings.Count(received.String(), "\n") == 3 })
	wantDocuments(t, slices.Collect(strings.Lines(received.String())), want)

	x.emitCalls(300)
	x.catchUp()
	eventually(t, "it has passed on every row", func() bool { return len(rowID.FindAllString(received.String(), -1)) == 3000 })
}

func TestAnEmptyPollRunsOneStatementAndAFalsePositiveIsConsumed(t *testing.T) {
	x := newExportRig(t, snow.Options{})
	polls := x.Snow.Inject(snow.Rule{Op: snow.Query, When: isStatement("SELECT SYSTEM$STREAM_HAS_DATA")})
	e := x.start()
	awaitFired(t, polls, 1)
	others := x.Snow.Inject(snow.Rule{Op: snow.Query})
	awaitFired(t, polls, 5)
	if p := e.mapping().Partitions[0].Poll; others.Fired() > 0 || !p.Opened.IsZero() || p.Next.IsZero() {
		t.Fatalf("%d other statements ran; %+v", others.Fired(), p)
	}
	others.Remove()
	commits := x.Snow.Inject(snow.Rule{Op: snow.Query, When: isStatement("COMMIT")})
	x.stream.Mislead()
	awaitFired(t, commits, 1)
	awaitFired(t, polls, polls.Fired()+3)
	e.stop()
	if commits.Fired() != 1 || x.allMessages() != "" {
		t.Errorf("%d commits, and the messages %q", commits.Fired(), x.allMessages())
	}
}

func TestAnExportSurvivesACrashOnEitherSideOfKafkasAcknowledgement(t *testing.T) {
	x := newExportRig(t, snow.Options{})
	x.emitCalls(30)
	outage := x.kafka.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.NotEnoughReplicas, Count: -1})
	before := x.spawn("run")
	eventually(t, "Kafka has refused a message", func() bool { return outage.Hits() > 0 })
	before.kill()
	outage.Remove()
	x.wantUnread(300)

	commit := x.Snow.Inject(snow.Rule{Op: snow.Query, When: isStatement("COMMIT"), Hold: true, Times: 1})
	after := x.spawn("run")
	awaitFired(t, commit, 1)
	after.kill()
	x.wantUnread(300)
	if len(rowID.FindAllString(x.allMessages(), -1)) < 300 {
		t.Error("the commit came before Kafka had every row")
	}
	x.evsnow(0, "run", "--until-caught-up")
	x.wantExported(3)
}

func TestAKafkaOutageHoldsTheCommitAndRepeatsNothing(t *testing.T) {
	x := newExportRig(t, snow.Options{IdleTransaction: time.Hour})
	var acks sync.Map
	x.kafka.ControlKey(int16(kmsg.Produce), func(r kmsg.Request) (kmsg.Response, error, bool) {
		acks.Store(r.(*kmsg.ProduceRequest).Acks, true)
		return nil, nil, false
	})
	x.emitCalls(20)
	outage := x.kafka.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: "otlp_spans", Err: kerr.NotEnoughReplicas, Count: -1})
	e := x.start()
	e.await("it has tried twice", func(m engine.Mapping) bool { return m.WaitingOn == "append" && m.ProblemCount > 1 })
	if p := e.mapping().Partitions[0].Poll; p.Opened.IsZero() || p.Rows != 200 {
		t.Errorf("the transaction shows as %+v", p)
	}
	// These come during the transaction, so they are for the next.
	x.emitCalls(5)
	x.wantUnread(250)
	outage.Remove()
	x.awaitConsumed()
	e.stop()
	x.wantExported(1)
	acks.Range(func(n, _ any) bool {
		if n != int16(-1) {
			t.Errorf("a request asked for %v acknowledgements", n)
		}
		return true
	})
}

func TestAStopOrAFailureRollsBack(t *testing.T) {
	x := newExportRig(t, snow.Options{IdleTransaction: time.Hour})
	x.emitCalls(100)
	chunk := x.Snow.Inject(snow.Rule{Op: snow.Chunk, Skip: 30, Hold: true})
	e := x.start()
	e.awaitDurable(1)
	e.stop()
	chunk.Remove()
	x.wantUnread(1000)

	refusal := x.kafka.Fault(kfake.Fault{
		Keys: []kmsg.Key{kmsg.Produce}, Topic: "otlp_metrics", Err: kerr.TopicAuthorizationFailed, Count: -1,
	})
	wantText(t, x.start().wait(), "Kafka refuses access to a topic", "otlp_metrics", "WRITE")
	refusal.Remove()
	x.wantUnread(1000)
	// The lock is free, or this would wait an hour.
	x.catchUp()
	x.wantExported(3)
}

func TestTroubleInSnowflakeLosesNoRow(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		rule snow.Rule
		most int
	}{
		// The driver repeats a request once by itself.
		"a lost COMMIT reply": {snow.Rule{Op: snow.Query, When: isStatement("COMMIT"), LoseReply: true, Times: 3}, 1},
		"a COMMIT never heard": {
			snow.Rule{Op: snow.Query, When: isStatement("COMMIT"), Status: http.StatusServiceUnavailable, Times: 2}, 1,
		},
		"a lost INSERT reply":  {snow.Rule{Op: snow.Query, When: isStatement("INSERT"), LoseReply: true, Times: 3}, 1},
		"chunks that are gone": {snow.Rule{Op: snow.Chunk, Skip: 25, Status: http.StatusForbidden, Times: 30}, math.MaxInt},
		"an ended session":     {snow.Rule{Op: snow.Query, When: isStatement("COMMIT"), Hold: true, Times: 1}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			x := newExportRig(t, snow.Options{})
			x.emitCalls(100)
			fault := x.Snow.Inject(c.rule)
			e := x.startWith(engine.Options{UntilCaughtUp: true})
			awaitFired(t, fault, 1)
			if c.rule.Hold {
				x.Snow.EndSessions()
				fault.Release()
			}
			must(0, e.wait())
			x.wantExported(c.most)
		})
	}
}

func TestTwoExportersTakeTurnsOnOneStream(t *testing.T) {
	x := newExportRig(t, snow.Options{IdleTransaction: time.Hour})
	locks := x.Snow.Inject(snow.Rule{Op: snow.Query, When: isStatement("INSERT")})
	commit := x.Snow.Inject(snow.Rule{Op: snow.Query, When: isStatement("COMMIT"), Hold: true, Times: 1})
	x.emitCalls(10)
	first, second := x.start(), x.start()
	awaitFired(t, locks, 2)
	awaitFired(t, commit, 1)
	commit.Release()
	for n := range 10 {
		x.emitCalls(3)
		awaitFired(t, locks, 3+n)
	}
	x.awaitConsumed()
	first.stop()
	second.stop()
	x.wantExported(1)
}

func TestAPollThatOutlastsTheIdleLimitKeepsItsLock(t *testing.T) {
	x := newExportRig(t, snow.Options{IdleTransaction: 2 * time.Second})
	// The last batch waits this long, with no statement to run.
	x.env["TELEMETRY_BATCH_TIMEOUT_SECONDS"] = "3"
	x.emitCalls(10)
	first, second := x.start(), x.start()
	x.awaitConsumed()
	first.stop()
	second.stop()
	x.wantExported(1)
}

func TestAnInsertThatArrivesAfterItsRollbackConsumesNothing(t *testing.T) {
	x := newExportRig(t, snow.Options{})
	x.emitCalls(10)
	onItsWay, arrive := make(chan struct{}), make(chan struct{})
	x.Snow.Inject(snow.Rule{Op: snow.Query, When: func(q snow.Request) bool {
		if strings.HasPrefix(q.SQL, "INSERT") {
			close(onItsWay)
			<-arrive
		}
		return false
	}})
	// Nor does Snowflake hear that the session is to end.
	x.Snow.Inject(snow.Rule{Op: snow.Logout, Status: http.StatusBadRequest})
	e := x.start()
	<-onItsWay
	e.stop()
	close(arrive)
	eventually(t, "the INSERT has run", func() bool { return x.stream.Locked() || x.stream.Unread() == 0 })
	x.wantUnread(100)
}

func TestABadRowFailsNoNeighbour(t *testing.T) {
	t.Parallel()
	for name, hidden := range map[string]bool{"the topic's limit is seen": false, "it is found by a refusal": true} {
		t.Run(name, func(t *testing.T) {
			x := newExportRig(t, snow.Options{})
			must(0, x.kafka.CreateTopic("small", 1, map[string]string{"max.message.bytes": "20000"}))
			x.env["COLLECTOR_LOGS_TOPIC"] = "small"
			if hidden {
				x.kafka.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DescribeConfigs}, Err: kerr.TopicAuthorizationFailed, Count: -1})
			}
			// It is larger than any request before it. A size that has once been taken is tried for almost a minute.
			var noise string
			for range 8000 {
				noise += rand.Text()
			}
			x.emitCalls(20)
			x.events.Emit(
				map[string]any{"RECORD_TYPE": "LOG", "VALUE": `"first"`},
				map[string]any{},
				map[string]any{
					"RECORD_TYPE": "SPAN",
					"TRACE":       `{"trace_id":"not hex"}`,
					"TIMESTAMP":   time.Date(1900, 1, 1, 0, 0, 0, 0, time.UTC),
					"TIER":        "hot",
				},
				map[string]any{"RECORD_TYPE": "LOG", "VALUE": `"` + noise + `"`},
			)
			m := x.catchUp()
			small := strings.Join(x.messages("small"), "")
			wantText(t, small, `"not hex"`, `"snow.column.TIER"`, "1900-01-01T00:00:00Z")
			ids := rowID.FindAllString(small+x.allMessages(), -1)
			if got := len(slices.Compact(slices.Sorted(slices.Values(ids)))); got != 200 || m.Partitions[0].Poll.Unknown < 2 {
				t.Errorf("%d rows of 200 came; %+v", got, m.Partitions[0].Poll)
			}
			x.wantUnread(0)
			if m.DeadLetters != 1 {
				t.Errorf("%d dead letters", m.DeadLetters)
			}

			wantText(t, &x.evsnow(1, "dead-letters", "replay").stdout, "telemetry")
			x.env["COLLECTOR_LOGS_TOPIC"] = "otlp_logs"
			x.evsnow(0, "dead-letters", "replay")
			if logs := x.messages("otlp_logs"); len(logs) != 1 || !strings.Contains(logs[0], noise) {
				t.Errorf("the replay sent %d messages", len(logs))
			}
		})
	}
}

func TestAnExportFromPlanToAStaleStream(t *testing.T) {
	x := newExportRigWithoutStream(t, snow.Options{})
	wantText(t, &x.evsnow(1, "run").stderr, "the stream OBS.PUBLIC.EVENTS_STREAM does not exist", "evsnow apply")
	wantText(t, &x.evsnow(0, "plan").stdout,
		`CREATE STREAM IF NOT EXISTS "OBS"."PUBLIC"."EVENTS_STREAM" ON EVENT TABLE "OBS"."PUBLIC"."EVENTS" APPEND_ONLY = TRUE;`,
		"GRANT SELECT ON STREAM", "GRANT INSERT ON TABLE")
	x.evsnow(0, "apply")
	x.stream = x.Snow.Stream("OBS", "PUBLIC", "EVENTS_STREAM")
	x.emitCalls(1)
	x.evsnow(0, "doctor")
	wantText(t, &x.evsnow(0, "status").stdout, "has rows to export")
	wantText(t, &x.evsnow(0, "smoke", "--yes").stdout, "acknowledged  100 of 100", "not proved", "PASS")
	wantText(t, x.messages("otlp_logs"), "evsnow_smoke", `"9007199254740993"`)
	wantText(t, &x.evsnow(1, "send").stderr, "only Snowflake can add rows")
	x.wantUnread(10)

	restore := x.Snow.Withhold("INSERT", "OBS.PUBLIC.EVENTS_STREAM_EVSNOW_SCRATCH")
	wantText(t, &x.evsnow(1, "doctor").stdout, "GRANT INSERT ON TABLE")
	wantText(t, &x.evsnow(1, "run").stderr, "GRANT INSERT ON TABLE")
	restore()
	x.env["COLLECTOR_SPANS_TOPIC"] = "nowhere"
	wantText(t, &x.evsnow(1, "doctor").stdout, "Kafka has no topic nowhere")
	delete(x.env, "COLLECTOR_SPANS_TOPIC")

	x.stream.Age(time.Hour)
	wantText(t, &x.evsnow(0, "status").stderr, "goes stale at")
	wantText(t, &x.evsnow(0, "run", "--until-caught-up").stderr, "goes stale at", "MAX_DATA_EXTENSION_TIME_IN_DAYS")
	x.wantExported(1)

	e := x.start()
	e.awaitPartition("it has polled", func(p engine.Partition) bool { return p.Poll != nil && !p.Poll.Next.IsZero() })
	x.stream.Age(0)
	const advice = `DROP STREAM "OBS"."PUBLIC"."EVENTS_STREAM"`
	wantText(t, e.wait(), "it is stale", advice)
	wantText(t, &x.evsnow(1, "status").stderr, advice)
	wantText(t, &x.evsnow(1, "plan").stdout, advice)
}

func TestEveryLoginExports(t *testing.T) {
	issuer := must(rsa.GenerateKey(rand.Reader, 2048))
	identity := func(subject string) string {
		return must(jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
			Issuer:    "test",
			Subject:   subject,
			Audience:  []string{"snowflakecomputing.com"},
			ExpiresAt: jwt.NewNumericDate(time.Now().Add(time.Hour)),
		}).SignedString(issuer))
	}
	x := newExportRig(t, snow.Options{IdentityKey: &issuer.PublicKey})
	export := func() {
		t.Helper()
		x.emitCalls(1)
		x.evsnow(0, "run", "--until-caught-up")
		x.evsnow(0, "doctor")
		x.wantExported(1)
	}
	key := x.env["SNOWFLAKE_PRIVATE_KEY_FILE"]
	delete(x.env, "SNOWFLAKE_PRIVATE_KEY_FILE")
	x.env["SNOWFLAKE_TOKEN"] = x.Snow.IssuePAT()
	export()

	delete(x.env, "SNOWFLAKE_TOKEN")
	delete(x.env, "SNOWFLAKE_USER")
	// The driver sends an identity only to Snowflake's own hosts, unless it is told of others.
	x.env["SNOWFLAKE_WORKLOAD_IDENTITY_PROVIDER"], x.env["SNOWFLAKE_WIF_ALLOWED_HOST_SUFFIXES"] = "oidc", "127.0.0.1"
	x.env["SNOWFLAKE_TOKEN_FILE"] = x.write("token", identity("someone else"))
	wantText(t, &x.evsnow(1, "run").stderr, "refused the login")
	x.write("token", identity(standin.User)+"\n")
	export()

	host, port, _ := strings.Cut(strings.TrimPrefix(x.Snow.URL(), "http://"), ":")
	x.write(".snowflake/connections.toml",
		fmt.Sprintf("[dev]\naccount = %q\nuser = %q\nprivate_key_file = %q\nwarehouse = %q\nhost = %q\nport = %s\nprotocol = 'http'\n",
			standin.Account, standin.User, key, snow.Warehouse, host, port))
	for name := range x.env {
		if strings.HasPrefix(name, "SNOWFLAKE_") {
			delete(x.env, name)
		}
	}
	x.env["SNOWFLAKE_CONNECTION_NAME"] = "dev"
	export()
}
