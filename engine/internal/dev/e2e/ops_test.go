//go:build unix

package e2e

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"evsnow/config"
	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/client/control"
	"evsnow/engine/internal/dev/standin"
	"evsnow/engine/internal/dev/standin/hubs"
	"evsnow/engine/internal/dev/standin/snow"
	"evsnow/engine/internal/wire"
	"evsnow/engine/ops"
)

func TestFromAnEmptyAccountToAWorkingPipeline(t *testing.T) {
	s := setup{
		env: map[string]string{
			"SNOWFLAKE_1_DATABASE": "new-db",
			"SNOWFLAKE_1_SCHEMA":   "order",
			"SNOWFLAKE_1_TABLE":    `"It's; ""x"""`,
			"SNOWFLAKE_PIPE_NAME":  "p",
		},
	}
	onSharedBackends(t, s, func(t *testing.T, r *rig) {
		const table = `"NEW-DB"."ORDER"."It's; ""x"""`
		offline := r.evsnow(0, "plan", "--offline").stdout.String()
		wantText(t, offline, "CREATE TABLE IF NOT EXISTS "+table, "ERROR_LOGGING = TRUE;",
			"CREATE PIPE IF NOT EXISTS", "-- GRANT OPERATE ON PIPE")
		if r.Snow.Requests(snow.Login) != 0 || strings.Contains(offline, "REPLACE") {
			t.Error("an offline plan connected, or would replace something")
		}
		wantText(t, &r.evsnow(1, "doctor").stdout, "failed   database NEW-DB", "-> Run evsnow apply")
		wantText(t, &r.evsnow(0, "plan").stdout, "pipe NEW-DB.ORDER.P: missing", `CREATE DATABASE IF NOT EXISTS "NEW-DB";`)
		wantText(t, &r.evsnow(0, "apply", "--json").stdout, `"state": "created"`)
		again := r.evsnow(0, "apply").stdout.String() + r.evsnow(0, "plan").stdout.String()
		if strings.Contains(again, "created") || strings.Contains(again, "CREATE ") {
			t.Errorf("something was left to make:\n%s", again)
		}
		if report := r.evsnow(0, "doctor").stdout.String(); strings.Contains(report, "keep a warehouse awake") == r.onPostgres() {
			t.Errorf("doctor:\n%s", report)
		}
		r.produce(5)
		r.evsnow(0, "run", "--until-caught-up")
		rows := r.Snow.Exec("SELECT body FROM " + table + " ORDER BY sequence_number")
		if !slices.Equal(slices.Concat(rows...), r.produced["0"]) || len(r.Snow.Channels()) != 1 {
			t.Errorf("rows %v, on %v", rows, r.Snow.Channels())
		}
	})
}

func TestATableThatDoesNotFitIsReportedAndLeftAlone(t *testing.T) {
	r := newRig(t, setup{lean: true})
	r.Snow.CreateTable("DB", "PUBLIC", "ORDERS",
		snow.Column{Name: "EVENT", Type: "VARCHAR"}, snow.Column{Name: "SEQUENCE_NUMBER", Type: "DATE"},
		snow.Column{Name: "ENQUEUED_TIME", Type: "TIMESTAMP_NTZ"}, snow.Column{Name: "TENANT", Type: "VARCHAR", NotNull: true})
	wantText(t, &r.evsnow(1, "apply").stdout, "ORDERS: misfit",
		"column PARTITION_ID (VARCHAR) is missing", "column SEQUENCE_NUMBER is DATE, not NUMBER",
		"column TENANT is NOT NULL", "column EVENT is VARCHAR(16777216), not VARIANT")
}

func TestDoctorNamesEachFaultWithItsFix(t *testing.T) {
	t.Parallel()
	withhold := func(privilege, object string) func(*rig) { return func(r *rig) { r.Snow.Withhold(privilege, object) } }
	for want, spoil := range map[string]func(*rig){
		`failed orders: streaming|ERROR TABLE ON TABLE "DB"`:           withhold("INSERT", "DB.PUBLIC.ORDERS"),
		`warning orders: ERROR_TABLE|SELECT ERROR TABLE ON TABLE "DB"`: withhold("SELECT ERROR TABLE", "DB.PUBLIC.ORDERS"),
		`warning warehouse|GRANT USAGE ON WAREHOUSE "COMPUTE_WH"`:      withhold("USAGE", snow.Warehouse),
		"failed orders: consumer group|Create it":                      func(r *rig) { r.env["EVENTHUBNAME_1_CONSUMER_GROUP"] = "nope" },
		"failed Snowflake login|RSA_PUBLIC_KEY":                        func(r *rig) { r.env["SNOWFLAKE_USER"] = "nope" },
		"failed table CONTROL.PUBLIC.INGESTION_STATUS|GRANT SELECT, INSERT": func(r *rig) {
			r.keepCheckpoints("snowflake").store()
			withhold("UPDATE", "CONTROL.PUBLIC.INGESTION_STATUS")(r)
		},
		"warning pipe DB.PUBLIC.P|it writes to DB.PUBLIC.OTHER": func(r *rig) {
			r.env["SNOWFLAKE_PIPE_NAME"] = "p"
			r.Snow.CreatePipe("P", r.Snow.CreateTable("DB", "PUBLIC", "OTHER", standin.WideColumns...), nil)
		},
		"warning orders: ERROR_TABLE|SET ERROR_LOGGING = TRUE": func(r *rig) {
			r.env["SNOWFLAKE_1_TABLE"] = "plain"
			r.Snow.Exec("CREATE TABLE IF NOT EXISTS db.public.plain (body VARCHAR)")
		},
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t, setup{})
			r.produce(1)
			spoil(r)
			var lines []string
			must(0, ops.Doctor(t.Context(), r.config(), func(c ops.Check) {
				lines = append(lines, string(c.Verdict)+" "+c.Name+"|"+c.Detail+c.Fix)
			}))
			check, fix, _ := strings.Cut(want, "|")
			hasFix := func(line string) bool { return strings.HasPrefix(line, check+"|") && strings.Contains(line, fix) }
			if !slices.ContainsFunc(lines, hasFix) {
				t.Error(strings.Join(lines, "\n"))
			}
		})
	}
}

func TestApplyWithoutAGrantSaysWhichToGive(t *testing.T) {
	r := newRig(t, setup{env: map[string]string{"SNOWFLAKE_1_TABLE": "new", "SNOWFLAKE_ROLE": "loader"}})
	r.Snow.Withhold("CREATE TABLE", "DB.PUBLIC")
	wantText(t, &r.evsnow(1, "apply").stdout, `GRANT CREATE TABLE ON SCHEMA "DB"."PUBLIC" TO ROLE "LOADER"`)
}

func TestLookingDisturbsNoRunningConsumer(t *testing.T) {
	r := newRig(t, setup{})
	r.produce(10)
	wantText(t, strings.Fields(r.evsnow(0, "status").stdout.String()), "orders 0 9 - - 10 -")
	e := r.start()
	e.awaitDurable(10)
	monitor := r.spawn("monitor", "--json", "--interval", "20ms")
	eventually(t, "the monitor sees the checkpoint", func() bool {
		return strings.Contains(monitor.stdout.String(), `"checkpoint":9,`) &&
			strings.Contains(monitor.stdout.String(), `"lag":0,"owner":"local"`)
	})
	monitor.signal(syscall.SIGTERM)
	monitor.wantStatus(0)
	wantText(t, &r.evsnow(0, "doctor").stdout, "is being read now")
	wantText(t, &r.evsnow(0, "check-credentials", "--json").stdout, `"ok": true`, "1 partitions")
	if m := e.mapping(); m.ProblemCount != 0 || r.channel(0).Opens != 1 || r.hub.Delivered() != 10 {
		t.Errorf("%d opens, %d deliveries: %v", r.channel(0).Opens, r.hub.Delivered(), m.Problems)
	}
}

func TestResetMovesEitherWayAfterAsking(t *testing.T) {
	r := newRig(t, setup{})
	before := must(r.hub.Publish("0", dataMessage("a"), dataMessage("b")))[1].Enqueued
	eventually(t, "the hub's clock has moved", func() bool { return time.Since(before) > 2*time.Millisecond })
	later := must(r.hub.Publish("0", dataMessage("c"), dataMessage("d")))[0].Enqueued.Format(time.RFC3339Nano)
	r.catchUp()

	declined := r.spawnWith("n\n", "reset", "--mapping", "orders", "--to", later)
	declined.wantStatus(1)
	wantText(t, &declined.stdout, "2 events will land in DB.PUBLIC.ORDERS a second time")
	r.catchUp()
	r.spawnWith("y\n", "reset", "--mapping", "orders", "--to", later).wantStatus(0)
	r.catchUp()
	must(r.hub.Publish("0", dataMessage("skipped")))
	wantText(t, &r.evsnow(0, "reset", "--to", "latest", "--yes", "--json").stdout, `"skipped": 1`, `"done": true`)
	must(r.hub.Publish("0", dataMessage("e")))
	r.catchUp()
	if got := strings.Join(r.landed()["0"], ""); got != "abcdcde" {
		t.Errorf("landed %s", got)
	}
	r.evsnow(2, "reset", "--to", "2026-01-31 08:00")
}

func TestResetCountsFromTheTokensWhenTheCheckpointsAreGone(t *testing.T) {
	r := newRig(t, setup{})
	r.produce(7)
	r.catchUp()
	must(0, os.RemoveAll(filepath.Join(r.dir, ".evsnow")))
	wantText(t, &r.evsnow(1, "reset", "--to", "earliest").stdout, "7 events will land in DB.PUBLIC.ORDERS a second time")
}

func TestResetRefusesWhileTheMappingRuns(t *testing.T) {
	t.Parallel()
	refusals := map[string]string{
		"sqlite": "in use by another run", "postgres": "orders is running, as", "snowflake": "a consumer is reading",
	}
	for on, want := range refusals {
		t.Run(on, func(t *testing.T) {
			r := newRig(t, setup{}).keepCheckpoints(on)
			if on == "snowflake" {
				r.env["CONTROL_OWNERSHIP_MODE"] = "local_single_consumer_smoke"
			}
			r.start()
			r.awaitReceivers(1)
			wantText(t, &r.evsnow(1, "reset", "--to", "earliest", "--yes").stderr, want)
		})
	}
}

func TestAResetThatIsKilledHalfWayIsFinishedByAnother(t *testing.T) {
	r := newRig(t, setup{hub: hubs.HubOptions{Partitions: 3}})
	r.produce(20)
	r.catchUp()
	r.hub, r.produced = r.Hubs.CreateHub("orders", hubs.HubOptions{Partitions: 2}), map[string][]string{}
	r.produce(5)
	wantText(t, &r.evsnow(1, "status").stderr, "made again", "evsnow reset")

	second := r.Snow.Inject(snow.Rule{Op: snow.Drop, Skip: 1, Hold: true})
	p := r.spawn("reset", "--to", "earliest", "--yes")
	awaitFired(t, second, 1)
	p.kill()
	second.Remove()
	wantText(t, r.start().wait(), "made again")
	r.evsnow(0, "reset", "--to", "earliest", "--yes")
	if channels := r.Snow.Channels(); channels != nil {
		t.Errorf("left %v", channels)
	}
	r.catchUp()
	if r.rows() != 70 {
		t.Errorf("%d rows", r.rows())
	}
}

// sqlglot has no grammar for some statements, and for some words in others. Those words are taken out, so that the rest is checked.
var (
	unparsed = regexp.MustCompile(`^SHOW (PIPES|ROLES|STREAMS|EVENT TABLES)|^CREATE STREAM |^REMOVE |` +
		`^GRANT .* ON (PIPE|EXTERNAL VOLUME|INTEGRATION) `)
	unknownWords = regexp.MustCompile(`^(CREATE )HYBRID |^(ALTER )ICEBERG |^CREATE PIPE .* AS\n`)
)

func TestSqlglotParsesEveryStatement(t *testing.T) {
	python := os.Getenv("SQLGLOT_PYTHON")
	if python == "" {
		skipMissing(t, "SQLGLOT_PYTHON does not name a Python that has sqlglot")
	}
	r := newRig(t, setup{
		hub: hubs.HubOptions{Partitions: 2}, env: map[string]string{"SNOWFLAKE_1_TABLE": `"It's"`, "SNOWFLAKE_PIPE_NAME": "p"},
	}).keepCheckpoints("snowflake")
	var statements sync.Map
	r.Snow.Inject(snow.Rule{Op: snow.Query, When: func(q snow.Request) bool { statements.Store(q.SQL, true); return false }})
	r.env["EVENTHUBNAME_1_STARTING_POSITION_ON_NO_CHECKPOINT"] = "@latest"
	r.evsnow(0, "apply")
	r.catchUp()
	r.hub = r.Hubs.CreateHub("orders", hubs.HubOptions{})
	r.produce(1)
	r.evsnow(0, "reset", "--to", "earliest", "--yes")
	r.evsnow(0, "doctor")
	r.evsnow(0, "smoke", "--yes")
	services := wire.New(r.config())
	defer func() { _ = services.Close() }()
	must(streamingClient(services, r.config().Routes[0]).Rejections(t.Context(), time.Now(), "", 1))
	for kind, within := range map[string][]config.Identifier{"roles": nil, "warehouses": nil, "databases": nil, "schemas": {"db"}} {
		must(ops.ListObjects(t.Context(), r.config(), kind, within...))
	}
	wantText(t, must(ops.ListObjects(t.Context(), r.config(), "tables", "db", "public")), `"It's"`, " ORDERS")
	noteShapedStatements(t, &statements)
	noteVerifyStatements(t, &statements)
	export := newExportRigWithoutStream(alreadyParallel{t}, snow.Options{})
	export.Snow.Inject(snow.Rule{Op: snow.Query, When: func(q snow.Request) bool { statements.Store(q.SQL, true); return false }})
	export.evsnow(0, "apply")
	export.emitCalls(1)
	export.evsnow(0, "doctor")
	export.catchUp()
	staged := newKafkaRig(alreadyParallel{t}, "copy", snow.Options{DocumentedReplies: true})
	staged.Snow.Inject(snow.Rule{Op: snow.Query, When: func(q snow.Request) bool { statements.Store(q.SQL, true); return false }})
	staged.Snow.Inject(snow.Rule{Op: snow.Query, When: isStatement("COPY"), LoseReply: true, Times: 3})
	staged.fill("shop.a", 1)
	staged.evsnow(0, "run", "--until-caught-up")
	maps.Copy(staged.env, map[string]string{"RAW_ROUTE": "s3", "RAW_LOAD": "snowpipe", "RAW_S3_BUCKET": "b1", "RAW_S3_REGION": "r"})
	staged.writeSettings(kafkaSettings)
	for _, o := range wire.Objects(must(ops.Routes(t.Context(), staged.config(), ""))[0]) {
		for _, statement := range slices.Concat([]string{o.Create}, o.Grants, o.Making) {
			statements.Store(statement, true)
		}
	}
	for _, variables := range []string{"", "USE_HYBRID_TABLE=true", "SNOWFLAKE_1_TABLE_FORMAT=iceberg", "SNOWFLAKE_1_EXTERNAL_VOLUME=v"} {
		name, value, _ := strings.Cut(variables, "=")
		r.env[name] = value
		cfg := r.config()
		route := cfg.Routes[0]
		_, controlObjects := control.Store(cfg, nil)
		for _, o := range append(controlObjects, wire.Objects(route)...) {
			others := []string{o.Create, streamingClient(services, route).ErrorLogging(), catalog.WarehouseGrant(&config.Connection{Warehouse: "w"})}
			for _, statement := range slices.Concat(others, o.Grants, o.Making) {
				statements.Store(statement, true)
			}
		}
	}

	// A request that comes after its session has closed is refused unread.
	statements.Delete("")
	var all []string
	statements.Range(func(statement, _ any) bool {
		all = append(all, unknownWords.ReplaceAllString(statement.(string), "$1$2"))
		return true
	})
	check := exec.Command(python, filepath.Join("testdata", "parse.py"))
	check.Stdin = strings.NewReader(string(must(json.Marshal(all))))
	var refused []string
	if out, err := check.Output(); err != nil || json.Unmarshal(out, &refused) != nil || len(all) < 40 {
		t.Fatalf("%v, with %d statements: %s", err, len(all), out)
	}
	for _, statement := range refused {
		if !unparsed.MatchString(statement) {
			t.Errorf("sqlglot cannot parse: %s", statement)
		}
	}
}
