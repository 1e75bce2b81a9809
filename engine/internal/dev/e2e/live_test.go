//go:build unix

package e2e

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"evsnow/engine/internal/client/snowflake"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/wire"
	"evsnow/engine/ops"
)

// The tests here look at the services only through their own protocols. So `make test` runs them against the
// stand-ins, and `make test-live` against the real ones; a difference between the two is a fault in a stand-in.

// liveRig has a new table of its own, in the schema that the environment names if this is a live run.
func liveRig(t *testing.T) (*rig, *wire.Services) {
	r := newRig(t, setup{snow: slowCommits.snow})
	if r.goLive() && os.Getenv("EVENTHUBNAME_1") == "" {
		t.Skip("EVENTHUBNAME_1 is not set")
	}
	r.env["CONTROL_TABLE_BACKEND"] = cmp.Or(r.env["CONTROL_TABLE_BACKEND"], "sqlite")
	r.env["SNOWFLAKE_1_TABLE"], r.env["SNOWFLAKE_1_PIPE_NAME"], r.env["SNOWFLAKE_1_CHANNEL_MODE"] = "EVSNOW_TEST_"+rand.Text(), "", "named"
	cfg := r.config()
	if len(cfg.Routes) != 1 || (cfg.Routes[0].Hub.ConnectionString == "" && cfg.Routes[0].Hub.CredentialMode != "azure_cli") {
		t.Fatal("the environment must define EVENTHUBNAME_1 and SNOWFLAKE_1, with a connection string or the azure_cli credential")
	}
	if plan := must(ops.Apply(t.Context(), cfg)); !plan.OK() {
		t.Fatalf("%+v", plan)
	}
	services := wire.New(cfg)
	t.Cleanup(func() { _ = services.Close() })
	return r, services
}

func bodiesIn(services *wire.Services) (bodies []string) {
	route := services.Config.Routes[0]
	table := streamingClient(services, route).Name()
	rows := must(must(services.SQL(route.Connection)).Query("SELECT body FROM " + table + " ORDER BY body"))
	for rows.Next() {
		var body string
		must(0, rows.Scan(&body))
		bodies = append(bodies, body)
	}
	return must(bodies, rows.Err())
}

func TestLiveEveryEventLandsOnceAcrossAKill(t *testing.T) {
	r, services := liveRig(t)
	r.evsnow(0, "doctor")
	r.evsnow(0, "reset", "--to", "latest", "--yes")
	var want []string
	send := func() {
		from := len(want)
		for n := range 500 {
			want = append(want, fmt.Sprintf(`{"n":"%05d"}`, from+n))
		}
		r.spawnWith(strings.Join(want[from:], "\n"), "send", "--file", "-").wantStatus(0)
	}
	p := r.spawn("run")
	send()
	eventually(t, "some rows have landed", func() bool { return len(bodiesIn(services)) > 0 })
	send()
	p.kill()
	r.evsnow(0, "run", "--until-caught-up")
	eventually(t, "the rows show", func() bool { return len(bodiesIn(services)) >= len(want) })
	if got := bodiesIn(services); !slices.Equal(got, want) {
		t.Errorf("%d rows for %d events", len(got), len(want))
	}
	r.evsnow(0, "smoke", "--yes")
}

func TestLiveChannelsBehaveAsTheClientAssumes(t *testing.T) {
	_, services := liveRig(t)
	ctx, client, route := t.Context(), must(services.REST(&services.Config.Snowflake)), services.Config.Routes[0]
	pipe, sink, name := streamingClient(services, route).Pipe(), must(streamingClient(services, route).Sink()), route.Channel("0")
	send := func(continuation, end, row string) (string, error) {
		return client.Append(ctx, pipe, name, continuation, end, end, snowflake.Rows{
			Body: sink.Pack([][]byte{[]byte(row + "\n")}), RequestID: uuid.NewString(),
		})
	}
	var progress flow.Progress
	awaitToken := func(through int64) {
		eventually(t, "the token is committed", func() bool {
			progress = must(streamingClient(services, route).Tokens(ctx, []string{"0"}))["0"]
			return progress.Through == through
		})
	}

	first, status, err := client.Open(ctx, pipe, name)
	if err != nil || status.Committed != "" || status.Created.IsZero() {
		t.Fatalf("a new channel: %+v, %v", status, err)
	}
	second := must(send(first, "0_1", `{"body":"once"}`))
	must(send(first, "0_1", `{"body":"once"}`))
	third := must(send(second, "0_2", `{"body":"rejected","sequence_number":"not a number"}`))
	awaitToken(2)
	if progress.Rejected != 1 {
		t.Errorf("%d rows were rejected, want 1", progress.Rejected)
	}
	_, status, _ = client.Open(ctx, pipe, name)
	if status.Committed != "0_2" {
		t.Errorf("reopened: %+v", status)
	}
	if _, err := send(third, "0_3", `{"body":"fenced"}`); !snowflake.HasStatus(err, http.StatusBadRequest) {
		t.Errorf("the earlier writer got %v", err)
	}
	eventually(t, "the row and the rejection show", func() bool {
		return len(bodiesIn(services)) > 0 && len(must(streamingClient(services, route).Rejections(ctx, status.Created, "rejected", 5))) == 1
	})
	if got := bodiesIn(services); !slices.Equal(got, []string{"once"}) {
		t.Errorf("rows: %v", got)
	}
	must(0, sink.Drop(ctx, name))
	if len(must(streamingClient(services, route).Tokens(ctx, []string{"0"}))) != 0 {
		t.Error("a dropped channel still has a status")
	}
}

func TestLiveCheckpointsMeetTheContract(t *testing.T) {
	r, _ := liveRig(t)
	r.env["CONTROL_TABLE_BACKEND"] = "snowflake"
	r.env["TARGET_DB"], r.env["TARGET_SCHEMA"] = r.env["SNOWFLAKE_1_DATABASE"], r.env["SNOWFLAKE_1_SCHEMA"]
	r.env["TARGET_TABLE"] = r.env["SNOWFLAKE_1_TABLE"] + "_STATUS"
	checkStoreContract(t, r.store())
}

// With EVSNOW_LIVE, the variables of SHOP name a real broker, and its topic evsnow-test must exist.
func TestLiveKafkaOnEachRoute(t *testing.T) {
	t.Parallel()
	for _, route := range []string{"named", "copy", "snowpipe"} {
		t.Run(route, func(t *testing.T) {
			k := newKafkaRig(alreadyParallel{t}, route, slowSnowflake)
			must(0, k.kafka.CreateTopic("evsnow-test", 2, nil))
			if k.goLive() && os.Getenv("SHOP_BROKERS") == "" {
				t.Skip("SHOP_BROKERS is not set")
			}
			k.env["SHOP_INCLUDE"], k.env["SHOP_START_FROM"] = "evsnow-test", "latest"
			k.env["SHOP_CONSUMER_GROUP"] = "evsnow-test-" + rand.Text()
			k.writeSettings(k.liveTarget(kafkaSettings))
			k.evsnow(0, "apply")
			k.evsnow(0, "doctor")
			k.evsnow(0, "smoke", "--yes", "--timeout", "80s")
		})
	}
}

// goLive gives the rig the variables of this process, if this is a live run.
func (r *rig) goLive() bool {
	if os.Getenv("EVSNOW_LIVE") == "" {
		return false
	}
	reportOutcome(r.t)
	maps.DeleteFunc(r.env, func(name, _ string) bool { return !strings.HasPrefix(name, "RAW_") })
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		r.env[name] = value
	}
	return true
}

// liveTarget moves the target RAW to a new table, in the schema of SNOWFLAKE_1, and leaves RAW's mapping the only one.
func (r *rig) liveTarget(settings string) string {
	place := fmt.Sprintf("database = %q\nschema_name = %q\ntable_name = %q\n",
		cmp.Or(r.env["SNOWFLAKE_1_DATABASE"], "DB"), cmp.Or(r.env["SNOWFLAKE_1_SCHEMA"], "PUBLIC"), "EVSNOW_TEST_"+rand.Text())
	maps.DeleteFunc(r.env, func(name, _ string) bool {
		return strings.HasPrefix(name, "EVENTHUBNAME_") || strings.HasPrefix(name, "SNOWFLAKE_1_")
	})
	return regexp.MustCompile(`database = .*\nschema_name = .*\n(table_name = .*\n)?`).ReplaceAllLiteralString(settings, place)
}
