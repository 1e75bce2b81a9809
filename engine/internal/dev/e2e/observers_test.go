//go:build unix

package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"evsnow/config"
	"evsnow/engine"
	"evsnow/engine/internal/dev/standin/hubs"
	"evsnow/engine/internal/dev/standin/snow"
)

func get(address any, path string) (status int, body string) {
	reply, err := http.Get(fmt.Sprint("http://", address, path))
	must(0, err)
	defer func() { _ = reply.Body.Close() }()
	return reply.StatusCode, string(must(io.ReadAll(reply.Body)))
}

func (p *process) metricsAddress() string {
	p.awaitLog("serving metrics")
	return regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(p.stderr.String())[1]
}

func TestMetricsAndReadinessFollowTheSnapshot(t *testing.T) {
	r := newRig(t, setup{env: map[string]string{"INGESTION_TIMEOUT_SECONDS": "20"}})
	r.produce(5)
	outage := r.Snow.Inject(snow.Rule{Op: snow.Open, Status: http.StatusServiceUnavailable})
	e := r.startWith(engine.Options{KeepGoing: true})
	address := must(engine.ServeMetrics(t.Context(), "127.0.0.1:0", e.Snapshot))
	want := func(path string, status int, parts ...string) {
		t.Helper()
		got, body := get(address, path)
		wantText(t, body, parts...)
		if got != status {
			t.Errorf("%s answered %d", path, got)
		}
	}
	awaitFired(t, outage, 1)
	if _, metrics := get(address, "/metrics"); strings.Contains(metrics, "lag_events{") {
		t.Error("there is a lag, though no channel has said how far it is")
	}
	outage.Remove()
	e.awaitDurable(5)
	want("/readyz", 200)

	release := r.Snow.HoldCommits()
	r.produce(2)
	e.await("it has stalled", func(m engine.Mapping) bool { return m.State == engine.Stalled })
	want("/readyz", 503, "orders: stalled")
	want("/healthz", 200)
	want("/metrics", 200,
		`evsnow_events_durable_total{mapping="orders"} 5`, `evsnow_lag_events{mapping="orders"} 2`,
		`evsnow_pending_acks{mapping="orders"} 1`,
		`evsnow_partition_lag_events{mapping="orders",partition="0"} 2`, `evsnow_mapping_state{mapping="orders",state="stalled"} 1`,
		`evsnow_rows_rejected_total{mapping="orders"} 0`)
	release()
	e.awaitDurable(7)

	r.Snow.Inject(snow.Rule{Op: snow.Append, Status: http.StatusForbidden})
	r.produce(1)
	e.await("it has failed", func(m engine.Mapping) bool { return m.State == engine.Failed })
	want("/readyz", 503, "orders: failed")
}

func TestWhatCannotWorkIsRefusedAtTheStartByName(t *testing.T) {
	r := newRig(t, setup{})
	r.produce(1)
	taken := must(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { _ = taken.Close() }()
	wantText(t, &r.evsnow(1, "run", "--metrics-listen", taken.Addr().String()).stderr, "--metrics-listen "+taken.Addr().String(), "in use")
	wantText(t, &r.evsnow(1, "run", "--smart").stderr, "SMART_RETRY_LLM_API_KEY")
	r.env["LOGFIRE_ENABLED"] = "true"
	wantText(t, &r.evsnow(1, "run").stderr, "LOGFIRE_TOKEN")
	if r.rows() > 0 {
		t.Error("an event was moved all the same")
	}
}

// A recordingServer is a loopback server that keeps each request: its line, its headers and its body.
type recordingServer struct {
	*httptest.Server
	mu       sync.Mutex
	requests []request
}

type request struct {
	*http.Request
	body []byte
}

func startRecordingServer(t testing.TB, answer http.HandlerFunc) *recordingServer {
	s := &recordingServer{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := io.Reader(r.Body)
		if r.Header.Get("Content-Encoding") == "gzip" {
			body = must(gzip.NewReader(body))
		}
		content, _ := io.ReadAll(body)
		s.mu.Lock()
		s.requests = append(s.requests, request{r, content})
		s.mu.Unlock()
		answer(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func acceptAll(http.ResponseWriter, *http.Request) {}

func (s *recordingServer) requestsTo(path string) []request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r request) bool { return !strings.HasPrefix(r.URL.Path, path) })
}

func (s *recordingServer) bodies(path string) (all string) {
	for _, r := range s.requestsTo(path) {
		all += string(r.body)
	}
	return all
}

// spans returns each one's attributes and its resource's, by its name.
func (s *recordingServer) spans() map[string][]map[string]any {
	all := map[string][]map[string]any{}
	for _, r := range s.requestsTo("/v1/traces") {
		for _, resource := range must(new(ptrace.ProtoUnmarshaler).UnmarshalTraces(r.body)).ResourceSpans().All() {
			for _, span := range resource.ScopeSpans().At(0).Spans().All() {
				attributes := span.Attributes().AsRaw()
				maps.Copy(attributes, resource.Resource().Attributes().AsRaw())
				all[span.Name()] = append(all[span.Name()], attributes)
			}
		}
	}
	return all
}

func TestSpansAreOfBatchesAndGoToLogfireAndToACollector(t *testing.T) {
	logfire, collector := startRecordingServer(t, acceptAll), startRecordingServer(t, acceptAll)
	r := newRig(t, setup{env: map[string]string{
		"LOGFIRE_ENABLED": "true", "LOGFIRE_TOKEN": "write-token", "LOGFIRE_BASE_URL": logfire.URL,
		"LOGFIRE_SERVICE_NAME": "loader", "LOGFIRE_ENVIRONMENT": "staging",
	}})
	r.write(".env", "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL+"\nOTEL_EXPORTER_OTLP_HEADERS=x-team=data\n"+
		"OTEL_RESOURCE_ATTRIBUTES=host.name=h1")
	r.produce(3000)
	wantText(t, &r.evsnow(0, "run", "--until-caught-up").stderr, "msg=span name=evsnow.batch")
	for s, headers := range map[*recordingServer][2]string{logfire: {"write-token", ""}, collector: {"", "data"}} {
		spans := s.spans()
		var rows int64
		for _, batch := range spans["evsnow.batch"] {
			rows += batch["evsnow.rows"].(int64)
			wantText(t, batch, "evsnow.mapping:orders", "service.name:loader", "deployment.environment.name:staging", "host.name:h1")
		}
		if rows != 3000 || len(spans["evsnow.batch"]) > 100 || len(spans["evsnow.checkpoint"]) == 0 {
			t.Errorf("%d rows in %v", rows, spans)
		}
		for _, sent := range s.requestsTo("/") {
			got := [2]string{sent.Header.Get("Authorization"), sent.Header.Get("X-Team")}
			if got != headers || bytes.Contains(sent.body, []byte(`"n":`)) {
				t.Errorf("%s had the headers %q, or a payload", sent.URL, got)
			}
		}
		wantText(t, s.bodies("/v1/logs"), "caught up")
	}

	// With less asked for, less is sent.
	quiet := startRecordingServer(t, acceptAll)
	maps.Copy(r.env, map[string]string{
		"LOGFIRE_BASE_URL": quiet.URL, "LOGFIRE_LOG_LEVEL": "error", "LOGFIRE_CONSOLE_LOGGING": "false", "OTEL_TRACES_EXPORTER": "none",
	})
	r.Snow.Inject(snow.Rule{Op: snow.Append, Status: http.StatusForbidden})
	r.produce(1)
	log, sent := r.evsnow(1, "run").stderr.String(), quiet.bodies("/v1/logs")
	if strings.Contains(log, "msg=span") || strings.Contains(sent, "connected") || len(quiet.spans()) > 0 {
		t.Errorf("the log has %s, and Logfire %q", log, sent)
	}
	wantText(t, quiet.bodies("/v1/logs"), "may not write")
}

func TestTheConsoleExportersWriteToTheLogAndLeaveStandardOutputAlone(t *testing.T) {
	r := newRig(t, setup{env: map[string]string{"OTEL_TRACES_EXPORTER": "console", "OTEL_LOGS_EXPORTER": "console"}})
	r.produce(10)
	p := r.evsnow(0, "run", "--until-caught-up")
	wantText(t, &p.stderr, "msg=span name=evsnow.batch", "caught up")
	if out := p.stdout.String(); strings.Contains(out, "service.name") {
		t.Errorf("standard output has telemetry: %s", out)
	}
}

func TestACollectorThatNeverAnswersHoldsUpNothing(t *testing.T) {
	collector := startRecordingServer(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	r := newRig(t, setup{hub: hubs.HubOptions{Partitions: 4}, env: map[string]string{
		"OTEL_EXPORTER_OTLP_ENDPOINT": collector.URL, "OTEL_EXPORTER_OTLP_TIMEOUT": "3600000",
		"OTEL_BSP_EXPORT_TIMEOUT": "3600000", "OTEL_BSP_MAX_QUEUE_SIZE": "2", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "1",
	}})
	p := r.spawn("run")
	for round := 1; round <= 5; round++ {
		r.produce(10)
		r.awaitRows(40 * round)
		eventually(t, "an export hangs", func() bool { return len(collector.requestsTo("/v1/traces")) > 0 })
	}
	p.signal(os.Interrupt)
	p.wantStatus(0)
	r.wantOnceInOrder()
}

func modelHandler(content *atomic.Value) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		must(0, json.NewEncoder(w).Encode(map[string]any{
			"choices": []any{map[string]any{"message": map[string]any{"role": "assistant", "content": content.Load()}}},
		}))
	}
}

const adviceToRetry = "```json\n" + `{"should_retry": true, "reasoning": "It looks brief.", "suggested_wait_seconds": 0.1}` + "\n```"

func TestTheModelIsAskedOnlyAboutTheUnforeseenAndCanOnlyHaveItRepeated(t *testing.T) {
	t.Parallel()
	unknown := func(times int) snow.Rule {
		return snow.Rule{Status: http.StatusBadRequest, Code: "ERR_SOMETHING_NEW", Times: times}
	}
	for name, c := range map[string]struct {
		rule          snow.Rule
		answer, shown string
		env           map[string]string
		asked, tries  int
		fails         bool
	}{
		"it passes": {
			rule: unknown(2), answer: adviceToRetry, shown: "advises trying again: It looks brief.", asked: 1, tries: 2,
		},
		"it lasts": {rule: unknown(0), answer: adviceToRetry, shown: "advises trying again", asked: 1, tries: 3, fails: true},
		"with no cache": {
			rule: unknown(0), answer: adviceToRetry,
			env: map[string]string{"SMART_RETRY_ENABLE_CACHING": "0", "SMART_RETRY_MAX_ATTEMPTS": "2"}, asked: 2, tries: 2, fails: true,
		},
		"it advises stopping": {
			rule: unknown(1), answer: `{"should_retry": false, "reasoning": "Skip the event.", "skip": true}`,
			shown: "advises stopping", asked: 1, tries: 1, fails: true,
		},
		"it talks nonsense": {rule: unknown(1), answer: "Yes!", shown: "gave no advice", asked: 1, tries: 1, fails: true},
		"on Azure": {
			rule: unknown(1), answer: adviceToRetry,
			env: map[string]string{"SMART_RETRY_LLM_PROVIDER": "azure", "SNOWFLAKE_CHANNEL_MODE": "elastic"}, asked: 1, tries: 1,
		},
		"a known refusal": {rule: snow.Rule{Status: http.StatusForbidden}, answer: adviceToRetry, tries: 1, fails: true},
		"a known outage":  {rule: snow.Rule{Status: http.StatusServiceUnavailable, Times: 2}, tries: 2},
	} {
		t.Run(name, func(t *testing.T) {
			var answer atomic.Value
			answer.Store(c.answer)
			model := startRecordingServer(t, modelHandler(&answer))
			r := newRig(t, setup{env: c.env})
			r.env["SMART_RETRY_LLM_API_KEY"], r.env["SMART_RETRY_LLM_ENDPOINT"], c.rule.Op = "model-key", model.URL, r.appendOp()
			r.produce(1)
			fault := r.Snow.Inject(c.rule)
			cfg := must(config.Load(config.Options{Dir: r.dir, Environ: r.environ(), Smart: true}))
			e := engine.New(cfg, engine.Options{UntilCaughtUp: true})
			err, asked := e.Run(t.Context()), model.requestsTo("/")
			wantText(t, e.Snapshot().Mappings[0].Problems, c.shown)
			if (err != nil) != c.fails || len(asked) != c.asked || fault.Fired() != c.tries {
				t.Fatalf("asked %d times, %d tries refused, and then: %v", len(asked), fault.Fired(), err)
			}
			want := "/v1/chat/completions Bearer model-key"
			if name == "on Azure" {
				want = "/openai/deployments/gpt-4o-mini/chat/completions?api-version=2024-12-01-preview model-key"
			}
			for _, q := range asked {
				wantText(t, string(q.body), "HTTP 400 ERR_SOMETHING_NEW")
				if got := q.URL.String() + " " + q.Header.Get("Authorization") + q.Header.Get("Api-Key"); got != want {
					t.Errorf("it was asked at %s", got)
				}
			}
			if c.fails {
				r.wantCheckpoint("0", -1)
			} else {
				r.wantDelivered()
			}
		})
	}
}

func (r *rig) captured() []string { return must(filepath.Glob(filepath.Join(r.dir, "messages", "*"))) }

func TestACaptureIsInPythonsFormatAndPlaysBack(t *testing.T) {
	r := newRig(t, setup{})
	properties := map[string]any{"big": int64(1<<53 + 1), "ratio": 0.5, "ok": true, "who": "é"}
	must(r.hub.Publish("0",
		&amqp.Message{
			Data:                  [][]byte{[]byte("{\n\"a\": \"é<\"}")},
			ApplicationProperties: properties,
			Properties:            &amqp.MessageProperties{ContentType: new("application/json")},
		},
		amqp.NewMessage([]byte{'x', 0xff}),
	))
	r.evsnow(0, "run", "--until-caught-up", "--capture")
	files := r.captured()
	if len(files) != 2 || !regexp.MustCompile(`/f_\d{19}\.json$`).MatchString(files[0]) {
		t.Fatalf("the files are %v", files)
	}
	first := regexp.MustCompile(`^\{"timestamp_ns":\d{19},"eventhub_namespace":"test.servicebus.windows.net",` +
		`"eventhub_name":"orders","consumer_group":"\$Default",` +
		`"partition_id":"0","offset":"\d+","sequence_number":0,"enqueued_time":"[-\dT:.]+\+00:00",` +
		`"content_type":"application/json","body":"\{\\n\\"a\\": \\"é<\\"\}",` +
		`"properties":\{"big":9007199254740993,"ok":true,"ratio":0.5,"who":".+"\},` +
		`"system_properties":\{.*"x-opt-sequence-number":0,.*\}\}\n$`)
	if content := must(os.ReadFile(files[0])); !first.Match(content) {
		t.Errorf("the first is %s", content)
	}
	wantText(t, string(must(os.ReadFile(files[1]))), `"content_type":null,"body":"x�"`, `"properties":{}`)

	r.evsnow(0, "send", "--file", "messages")
	r.catchUp()
	var rows [][3]string
	for _, row := range r.table.Rows() {
		rows = append(rows, [3]string{text(row.Values["BODY"]), text(row.Values["PROPERTIES"]), text(row.Values["CONTENT_TYPE"])})
	}
	if diff := cmp.Diff(rows[:2], rows[2:]); diff != "" {
		t.Errorf("(-captured +played back):\n%s", diff)
	}
	r.write("messages/f_9.json", `{"body": 7}`)
	wantText(t, &r.evsnow(1, "send", "--file", "messages/f_9.json").stderr, "f_9.json is not a captured event")
}

func TestAPythonCapturePlaysBackUnchanged(t *testing.T) {
	r := newRig(t, setup{})
	r.write("messages/f_1.json", `{"eventhub_name": "orders", "body": "NaN", "properties": `+
		`{"far": -Infinity, "nested": {"list": [1, NaN, "Infinity"], "n": 2.5}}}`)
	r.evsnow(0, "send", "--file", "messages")
	r.catchUp()
	row := r.table.Rows()[0].Values
	wantText(t, text(row["BODY"])+text(row["PROPERTIES"]), `NaN{"far": "-Infinity", "nested": {"list": [1, "NaN", "Infinity"], "n": 2.5}}`)

	for content, want := range map[string]string{"\x1f\x8b\x08\x00x": "compressed with gzip", "{\x00}\x00\n\x00": "line 1 holds NUL bytes"} {
		wantText(t, &r.evsnow(1, "send", "--file", r.write("events", content)).stderr, want)
	}
	if r.hub.Produced() != 1 {
		t.Errorf("%d events were sent", r.hub.Produced())
	}
}

func TestEachCapturedEventGoesBackToItsOwnSource(t *testing.T) {
	t.Parallel()
	r, _ := sandboxed(t, "")
	send := func(status int, args ...string) *process {
		return r.evsnow(status, append([]string{"send", "-c", "all.toml"}, args...)...)
	}
	send(0, "--count", "2")
	send(0, "--count", "1", "--mapping", "east")
	r.evsnow(0, "run", "-c", "all.toml", "--until-caught-up", "--capture")
	for _, file := range r.captured() {
		if strings.Contains(string(must(os.ReadFile(file))), `"eventhub_name":"payments"`) {
			must(0, os.Remove(file))
		}
	}
	r.write("messages/f_9.json", `{"body": "b", "eventhub_name": "elsewhere"}`)
	p := send(1, "--file", "messages")
	if p.stdout.String() != "" || !strings.Contains(p.stderr.String(), `"elsewhere", which no mapping reads`) {
		t.Errorf("%s%s", &p.stdout, &p.stderr)
	}
	wantText(t, &send(0, "--file", "messages/f_9.json", "--mapping", "payments").stdout, "sent 1 event to payments")
	must(0, os.Remove(filepath.Join(r.dir, "messages", "f_9.json")))
	wantText(t, &send(0, "--file", "messages").stdout,
		"2 events to orders\n", "0 events to payments\n", "2 events to shop.returns (",
		"3 events to orders (east)", "2 events to orders (west)")
}

func TestACaptureThatCannotGoOnStopsAlone(t *testing.T) {
	r := newRig(t, setup{env: map[string]string{"MAX_CAPTURE_MB": "1"}})
	// The second run finds the cap spent.
	for range 2 {
		r.produce(300)
		wantText(t, &r.evsnow(0, "run", "--until-caught-up", "--capture").stderr, "the capture has stopped", "max_capture_mb")
		if len(r.captured()) != 256 {
			t.Errorf("%d files of 4 KiB are in 1 MiB", len(r.captured()))
		}
	}

	// A limit on a file's size fails a write half way, as a full disk does.
	r.env["MAX_CAPTURE_MB"] = "100"
	r.produced["0"] = append(r.produced["0"], strings.Repeat("x", 900_000))
	must(r.hub.Publish("0", amqp.NewMessage([]byte(r.produced["0"][600]))))
	r.produce(1)
	full := exec.Command("sh", "-c", `ulimit -f 800; exec "$0" run --until-caught-up --capture`, r.program("evsnow"))
	full.Dir, full.Env = r.dir, r.environ()
	out, err := full.CombinedOutput()
	wantText(t, string(out), "the capture has stopped", "file too large")
	if err != nil || len(r.captured()) != 256 {
		t.Errorf("%d files, and %v", len(r.captured()), err)
	}
	r.wantOnceInOrder()
}
