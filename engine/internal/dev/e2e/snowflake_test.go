//go:build unix

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"evsnow/config"
	"evsnow/engine"
	"evsnow/engine/internal/client/snowflake"
	"evsnow/engine/internal/dev/standin"
	"evsnow/engine/internal/dev/standin/snow"
	"evsnow/engine/internal/wire"
	"evsnow/engine/ops"
)

// doctor returns each check as one line.
func (r *rig) doctor() string { return doctorOf(r.config()) }

func doctorOf(cfg *config.Config) (lines string) {
	must(0, ops.Doctor(context.Background(), cfg, func(c ops.Check) { lines += fmt.Sprintln(c.Verdict, c.Name+":", c.Detail, c.Fix) }))
	return lines
}

func (r *rig) apply() {
	r.t.Helper()
	if plan := must(ops.Apply(r.t.Context(), r.config())); !plan.OK() {
		r.t.Fatalf("%+v", plan.Steps)
	}
}

func (r *rig) plan() string { return fmt.Sprintf("%+v", must(ops.MakePlan(r.t.Context(), r.config()))) }

func TestQuotedNamesKeepTheirCaseOnEveryRoute(t *testing.T) {
	onRoutes(t, []string{"named", "elastic", "copy", "snowpipe"}, snow.Options{}, func(_ *testing.T, k *kafkaRig) {
		k.writeSettings(strings.Replace(kafkaSettings, "database = \"RAW\"\nschema_name = \"KAFKA\"",
			`database = '"Raw"'`+"\n"+`schema_name = '"my.schema"'`+"\n"+`table_name = '"Or""ders/1"'`, 1))
		k.fill("shop.a", 2)
		k.catchUp()
		k.table = k.Snow.Tables("Raw", "my.schema")[`Or"ders/1`]
		k.rig.awaitRows(4)
	})
}

func TestRowsDoNotGoToTheUpperCaseTableOfAQuotedName(t *testing.T) {
	inBothModes(t, setup{env: map[string]string{"SNOWFLAKE_1_TABLE": `"Orders"`}}, func(_ *testing.T, r *rig) {
		r.apply()
		r.table = r.Snow.Tables("DB", "PUBLIC")["Orders"]
		r.produce(3)
		r.catchUp()
		r.wantDelivered()
	})
}

func TestPlanNamesAColumnThatIsTooSmall(t *testing.T) {
	r := newRig(t, setup{})
	r.Snow.CreateTable("DB", "PUBLIC", "ORDERS",
		snow.Column{Name: "TIMESTAMP_NS", Type: "NUMBER(10,0)"}, snow.Column{Name: "BODY", Type: "VARCHAR(100)"},
		snow.Column{Name: "SEQUENCE_NUMBER", Type: "NUMBER(9,0)"}, snow.Column{Name: "PARTITION_ID", Type: "VARCHAR(50)"})
	wantText(t, r.plan(), "State:misfit", "TIMESTAMP_NS is NUMBER(10,0), so every row would be rejected",
		"BODY is VARCHAR(100), so a row with a larger value", "SEQUENCE_NUMBER is NUMBER(9,0), so a row with a larger value")

	r.write("config/evsnow.toml", "[snowflake_configs.SNOWFLAKE_1]\n"+standin.LeanRow)
	r.Snow.CreateTable("DB", "PUBLIC", "ORDERS", append([]snow.Column{{Name: "EVENT", Type: "OBJECT"}}, standin.LeanColumns[1:]...)...)
	wantText(t, r.plan(), "EVENT is OBJECT, so a row with another kind of value")
}

func TestADefaultFillsANotNullColumnOnlyWhenStreaming(t *testing.T) {
	onRoutes(t, []string{"named", "copy"}, snow.Options{}, func(t *testing.T, k *kafkaRig) {
		k.fill("shop.a", 1)
		steps := must(ops.MakePlan(t.Context(), k.config())).Steps
		k.Snow.Exec(steps[0].SQL, steps[1].SQL,
			strings.Replace(steps[2].SQL, "(", "(LOADED TIMESTAMP_LTZ NOT NULL DEFAULT CURRENT_TIMESTAMP(),", 1))
		if k.route == "copy" {
			wantText(t, k.plan(), "LOADED is NOT NULL, and a load of files gives it NULL in place of its default")
			return
		}
		k.catchUp()
		k.wantDelivered()
	})
}

func TestATableWithSchemaEvolutionNeedsItsOwnGrant(t *testing.T) {
	r := newRig(t, setup{})
	r.table = r.Snow.CreateTable("DB", "PUBLIC", "ORDERS", snow.Column{Name: "BODY", Type: "VARCHAR"})
	r.table.EnableSchemaEvolution()
	r.produce(2)
	const grant = `GRANT EVOLVE SCHEMA ON TABLE "DB"."PUBLIC"."ORDERS"`
	wantText(t, r.plan(), grant)
	restore := r.Snow.Withhold("EVOLVE SCHEMA", "DB.PUBLIC.ORDERS")
	wantText(t, r.start().wait(), grant)
	restore()
	r.catchUp()
	r.wantOnceInOrder()
}

func TestAResourceMonitorHoldsCopyBackAndFailsNothing(t *testing.T) {
	k := newKafkaRig(t, "copy", snow.Options{})
	k.fill("shop.a", 2)
	end := k.Snow.ExceedQuota()
	e := k.start()
	e.awaitStream("shop/a", "it names the quota", hasProblem("resource monitor"))
	end()
	k.awaitRows(4)
	e.stop()
	k.wantDelivered()
}

func TestEachRefusedLoginNamesItsCause(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*rig){
		"network policy refuses this address": func(r *rig) { r.Snow.BlockAddress() },
		"GRANT ROLE":                          func(r *rig) { r.env["SNOWFLAKE_ROLE"] = "other" },
		"RSA_PUBLIC_KEY":                      func(r *rig) { r.env["SNOWFLAKE_USER"] = "other" },
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t, setup{snow: snow.Options{Roles: []string{"LOADER"}}})
			spoil(r)
			wantText(t, r.doctor(), want)
			wantText(t, r.plan(), want)
		})
	}
}

func TestATableCalledHybridIsNotMistakenForTheFeature(t *testing.T) {
	r := newRig(t, setup{env: map[string]string{"SNOWFLAKE_1_TABLE": "hybrid_cars"}})
	r.apply()
	services := wire.New(r.config())
	defer func() { _ = services.Close() }()
	_, err := must(services.SQL(&services.Config.Snowflake)).Exec("SELECT hybrid_column FROM db.public.hybrid_cars")
	wantText(t, snowflake.ExplainSQL(err, ""), "Snowflake refused a statement")
}

func TestSQLGoesOnThroughRenewalsPollsAndNewLogins(t *testing.T) {
	k := newKafkaRig(t, "copy", snow.Options{SlowStatements: true})
	k.fill("shop.a", 1)
	e := k.start()
	k.awaitRows(2)
	// The first token expires while the driver polls.
	k.Snow.Inject(snow.Rule{Op: snow.Poll, Times: 1, When: func(snow.Request) bool {
		if k.Snow.Requests(snow.Renew) == 0 {
			k.Snow.ExpireTokens()
		}
		return false
	}})
	for _, code := range []string{"", "390110", "390115", "390400"} {
		if code != "" {
			k.Snow.RefuseRenewals(code)
		}
		rows := k.rows()
		k.fill("shop.a", 1)
		e.awaitStream("shop/a", "more rows land", func(engine.Mapping) bool { return k.rows() == rows+2 })
	}
	e.stop()
	k.wantDelivered()
	if k.Snow.Requests(snow.Renew) < 4 {
		t.Errorf("%d renewals", k.Snow.Requests(snow.Renew))
	}
}

// startStageStore serves MinIO by HTTPS, which is all that the driver speaks to a stage. It shows each upload to seen.
func startStageStore(t *testing.T, seen func(body []byte)) (address string, certificate []byte) {
	if err := startObjectStore(); err != nil {
		skipMissing(t, err)
	}
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(objectStore.Endpoint)))
	proxy.Transport = &http.Transport{DisableKeepAlives: true}
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut {
			body := must(io.ReadAll(r.Body))
			r.Body = io.NopCloser(bytes.NewReader(body))
			seen(body)
		}
		proxy.ServeHTTP(w, r)
	}))
	front.TLS, certificate = must2(standin.SelfSigned())
	front.StartTLS()
	t.Cleanup(front.Close)
	return front.Listener.Addr().String(), certificate
}

func TestPutEncryptsEachFileIntoAStageOnS3(t *testing.T) {
	needsProcess(t)
	t.Parallel()
	var inClear, uploads atomic.Int64
	address, certificate := startStageStore(t, func(body []byte) {
		uploads.Add(1)
		inClear.Add(int64(bytes.Count(body, []byte("\x1f\x8b\x08\x00"))))
	})
	for _, route := range []string{"copy", "snowpipe"} {
		bucket := must(objectStore.NewBucket())
		k := newKafkaRig(alreadyParallel{t}, route, snow.Options{StageStore: objectStore.StageStore(address, bucket)})
		k.env["EVSNOW_CA_FILE"] = k.write("ca.pem", string(certificate))
		k.fill("shop.a", 50)
		k.catchUp()
		k.wantDelivered()
		if left := must(objectStore.Keys(bucket)); left != nil {
			t.Errorf("left %v", left)
		}
	}
	if uploads.Load() < 4 || inClear.Load() > 0 {
		t.Errorf("%d of %d uploads were plain gzip", inClear.Load(), uploads.Load())
	}
}

func TestTheKeyCanBeRotatedUnderARun(t *testing.T) {
	onRoutes(t, []string{"named", "copy", "snowpipe"}, snow.Options{}, func(_ *testing.T, k *kafkaRig) {
		k.fill("shop.a", 1)
		e := k.start()
		k.awaitRows(2)

		next := config.Connection{PrivateKeyFile: filepath.Join(k.dir, "next.p8")}
		must(0, config.NewKey(next.PrivateKeyFile, ""))
		public := &must(next.PrivateKey()).PublicKey
		// While a program writes the file, there is no key. That must not fail the run.
		k.write("key.p8", "")
		k.Snow.ExpireTokens()
		k.Snow.EndSessions()
		k.fill("shop.a", 1)
		e.awaitStream("shop/a", "it waits for the key", hasProblem("key cannot be read"))
		must(0, k.Snow.SetPublicKey(public))
		must(0, os.Rename(next.PrivateKeyFile, filepath.Join(k.dir, "key.p8")))
		e.awaitStream("shop/a", "more rows land", func(engine.Mapping) bool { return k.rows() == 4 })
		e.stop()
		k.wantDelivered()
	})
}

func TestIcebergTakesAVersionAndTheDefaultVolume(t *testing.T) {
	r := newRig(t, setup{snow: snow.Options{DefaultVolume: "LAKE"}, env: map[string]string{
		"SNOWFLAKE_1_TABLE": "ice", "SNOWFLAKE_1_TABLE_FORMAT": "iceberg", "SNOWFLAKE_1_ICEBERG_VERSION": "2",
	}})
	wantText(t, must(ops.Apply(t.Context(), r.config())), "use_default_volume")
	r.env["SNOWFLAKE_1_USE_DEFAULT_VOLUME"] = "true"
	wantText(t, r.plan(), "CATALOG = 'SNOWFLAKE' ICEBERG_VERSION = 2")
	r.apply()
	r.table = r.Snow.Tables("DB", "PUBLIC")["ICE"]
	r.produce(2)
	r.catchUp()
	r.wantOnceInOrder()

	r.env["SNOWFLAKE_1_TABLE"] = "lean"
	r.write("config/evsnow.toml", "[snowflake_configs.SNOWFLAKE_1]\n"+standin.LeanRow)
	const advice = "the column EVENT is VARIANT, which Iceberg 2 does not have"
	wantText(t, r.plan(), advice)
	wantText(t, must(ops.Apply(t.Context(), r.config())), advice, "iceberg_version")
}

func TestClusterByReachesTheTableAndItsPipe(t *testing.T) {
	r := newRig(t, setup{env: map[string]string{"SNOWFLAKE_1_CLUSTER_BY": "to_date(enqueued_time), partition_id"}})
	const key = `CLUSTER BY (TO_DATE("ENQUEUED_TIME"), "PARTITION_ID")`
	wantText(t, r.plan(), "it has no clustering key", `ALTER TABLE "DB"."PUBLIC"."ORDERS" `+key)

	r.env["SNOWFLAKE_1_TABLE"], r.env["SNOWFLAKE_PIPE_NAME"] = "sorted", "p"
	wantText(t, r.plan(), ") "+key, "CLUSTER_AT_INGEST_TIME = TRUE")
	r.apply()
	if plan := r.plan(); strings.Contains(plan, "clustering key") {
		t.Error(plan)
	}
	r.env["SNOWFLAKE_PIPE_NAME"] = "unsorted"
	r.Snow.CreatePipe("UNSORTED", r.Snow.Tables("DB", "PUBLIC")["SORTED"], nil)
	wantText(t, r.plan(), "it does not sort rows by the table's clustering key")

	r.env["SNOWFLAKE_1_TABLE"], r.env["SNOWFLAKE_1_CLUSTER_BY"] = "other", "nope"
	wantText(t, must(ops.Apply(t.Context(), r.config())), "cluster_by names NOPE, which is not a column")
}

func TestDoctorTriesTheIngestHost(t *testing.T) {
	// No resolver sends a query for a name with so long a label.
	host := strings.Repeat("x", 64) + ".ingest.invalid"
	r := newRig(t, setup{tls: true, snow: snow.Options{IngestHost: host}})
	wantText(t, r.doctor(), "ok Snowflake login", "failed ingest host: the name "+host, "private link", "DNS record of its own")
	wantText(t, newRig(alreadyParallel{t}, setup{}).doctor(), "ok ingest host: 127.0.0.1:")
}

func TestSnowpipeIsToldTheSizeOfEachFile(t *testing.T) {
	k := newKafkaRig(t, "snowpipe", snow.Options{})
	unsized := k.Snow.Inject(snow.Rule{Op: snow.InsertFiles, When: func(q snow.Request) bool { return q.FileBytes == 0 }})
	k.fill("shop.a", 1)
	k.catchUp()
	if unsized.Fired() > 0 {
		t.Error("a file had no size")
	}
}

func TestChannelsThatExpireLoseAndRepeatNothing(t *testing.T) {
	r := newRig(t, setup{})
	e := r.start()
	r.produce(3)
	e.awaitDurable(3)
	r.Snow.ExpireChannels()
	r.produce(3)
	e.awaitDurable(6)
	e.stop()
	r.Snow.ExpireChannels()
	r.produce(3)
	r.catchUp()
	r.wantOnceInOrder()
}

func TestResetBelievesABareNotFoundOnlyOfAChannelThatIsGone(t *testing.T) {
	r := newRig(t, setup{})
	r.produce(1)
	r.catchUp()
	r.Snow.Inject(snow.Rule{Op: snow.Drop, Status: http.StatusNotFound})
	wantText(t, &r.evsnow(1, "reset", "--to", "earliest", "--yes").stderr, "404")
	r.Snow.ExpireChannels()
	r.evsnow(0, "reset", "--to", "earliest", "--yes")
}

func TestAPollThatOutlivesItsTransactionOrItsChunksLosesNoRow(t *testing.T) {
	t.Parallel()
	for _, age := range []time.Duration{5 * time.Hour, 7 * time.Hour} {
		t.Run(age.String(), func(t *testing.T) {
			x := newExportRig(t, snow.Options{})
			x.emitCalls(20)
			held := x.Snow.Inject(snow.Rule{Op: snow.Chunk, Hold: true})
			e := x.start()
			awaitFired(t, held, 1)
			x.Snow.AgeSessions(age)
			held.Remove()
			x.awaitConsumed()
			e.stop()
			x.wantExported(2)
		})
	}
}

// Python EvSnow's set-up makes such a pipe.
func TestAPipeWithItsOwnSelectList(t *testing.T) {
	r := newRig(t, setup{env: map[string]string{"SNOWFLAKE_1_TABLE": "events", "SNOWFLAKE_PIPE_NAME": "events_pipe"}})
	r.Snow.Exec("USE DB.PUBLIC",
		"create iceberg table if not exists events (event_body string, n decimal(1,0), ingested timestamp_ltz(6)) "+
			"catalog = snowflake external_volume = snowflake_managed iceberg_version = 3 error_logging = true",
		"create pipe if not exists events_pipe as copy into events (event_body, n, ingested) from (select to_varchar($1:event_body), "+
			"$1:sequence_number::number(38,0), current_timestamp() from table(data_source(type => 'STREAMING')));")
	r.produce(11)
	r.catchUp()
	wantText(t, r.Snow.Exec("select count(*), max(n), max(parse_json(event_body):n::int), count(ingested) from db.public.events"), "[[10 9 9 10]]")
	wantText(t, r.Snow.Exec("select error_metadata:details.pipe_name::string from error_table(db.public.events)"), "[[EVENTS_PIPE]]")
}
