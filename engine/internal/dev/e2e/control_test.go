//go:build unix

package e2e

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/google/go-cmp/cmp"

	"evsnow/checkpoint"
	"evsnow/engine"
	"evsnow/engine/internal/client/control"
	"evsnow/engine/internal/dev/standin/hubs"
	"evsnow/engine/internal/dev/standin/postgres"
	"evsnow/engine/internal/dev/standin/snow"
	"evsnow/engine/internal/wire"
	"evsnow/engine/ops"
)

var (
	// database is nil until a test has needed it.
	database      *postgres.Server
	startDatabase = sync.OnceValue(func() (err error) {
		database, err = postgres.Start()
		return err
	})
)

// skipMissing skips a test because a program is missing. In CI it fails the test.
func skipMissing(t testing.TB, what any) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(what)
	}
	t.Skip(what)
}

// keepCheckpoints moves the rig's checkpoints to "postgres" or "snowflake", with leases that turn over quickly.
func (r *rig) keepCheckpoints(on string) *rig {
	r.env["CONTROL_TABLE_BACKEND"], r.env["EVENTHUB_LOAD_BALANCING_INTERVAL"] = on, "0.3"
	if on == "postgres" {
		needsProcess(r.t)
		if err := startDatabase(); errors.Is(err, postgres.ErrNotInstalled) {
			skipMissing(r.t, err)
		} else if err != nil {
			r.t.Fatal(err)
		}
		maps.Copy(r.env, must(database.NewDatabase()))
	}
	return r
}

func onSharedBackends(t *testing.T, s setup, test func(t *testing.T, r *rig)) {
	t.Parallel()
	for _, on := range []string{"postgres", "snowflake"} {
		t.Run(on, func(t *testing.T) { test(t, newRig(t, s).keepCheckpoints(on)) })
	}
}

func (r *rig) onPostgres() bool { return r.env["CONTROL_TABLE_BACKEND"] == "postgres" }

// controlSQL runs SQL on the checkpoint store, and returns the first column of its rows. STATUS stands for the checkpoint table.
func (r *rig) controlSQL(statement string) []string {
	table := "control.public.ingestion_status"
	if r.onPostgres() {
		table = "public.ingestion_status"
	}
	return r.execute(strings.ReplaceAll(statement, "STATUS", table))
}

func (r *rig) execute(statement string) (column []string) {
	if !r.onPostgres() {
		for _, row := range r.Snow.Exec(statement) {
			column = append(column, row[0])
		}
		return column
	}
	db := must(database.Open(r.env["TARGET_DB"]))
	defer func() { _ = db.Close() }()
	rows := must(db.Query(statement))
	for rows.Next() {
		var value string
		must(0, rows.Scan(&value))
		column = append(column, value)
	}
	return must(column, rows.Err())
}

func (r *rig) store() *checkpoint.Store {
	services := wire.New(r.config())
	r.t.Cleanup(func() { _ = services.Close() })
	return must(services.Store(r.t.Context()))
}

func TestEveryBackendMeetsTheContract(t *testing.T) {
	t.Parallel()
	for _, on := range []string{"sqlite", "postgres", "snowflake"} {
		t.Run(on, func(t *testing.T) {
			r := newRig(t, setup{env: map[string]string{
				"EVSNOW_STATE_DIR": "a b?#%", "TARGET_SCHEMA": `"Our ""?; schema"`, "TARGET_TABLE": "order", "USE_HYBRID_TABLE": "true",
			}})
			checkStoreContract(t, r.keepCheckpoints(on).store())
		})
	}
}

// checkStoreContract checks what every checkpoint backend must do.
func checkStoreContract(t *testing.T, store *checkpoint.Store) {
	keyFor := func() checkpoint.Key {
		return checkpoint.Key{Namespace: "ns", Hub: rand.Text(), Group: "$Default", Database: "db", Schema: `it's; -- \`, Table: `"T"`}
	}
	at := func(partition string, sequence int64) checkpoint.Position {
		return checkpoint.Position{
			Partition: partition, Sequence: sequence, Offset: `1:'x"\`,
			HubCreated: time.UnixMilli(1e12 + 1).UTC(), Account: "A", Channel: "C", Pipe: "P",
		}
	}
	want := func(t *testing.T, key checkpoint.Key, err error, positions ...checkpoint.Position) {
		t.Helper()
		got := must(store.Load(t.Context(), key))
		slices.SortFunc(got, func(a, b checkpoint.Position) int { return strings.Compare(a.Partition, b.Partition) })
		if diff := cmp.Diff(append([]checkpoint.Position{}, positions...), got); diff != "" || err != nil {
			t.Fatalf("%v\n%s", err, diff)
		}
	}

	t.Run("positions read back whole, under their own key", func(t *testing.T) {
		key := keyFor()
		want(t, key, nil)
		want(t, key, store.Save(t.Context(), key, []checkpoint.Position{at("0", -1), at("1", 1<<53+1)}), at("0", -1), at("1", 1<<53+1))
		key.Table = "other"
		want(t, key, nil)
	})
	t.Run("none moves back", func(t *testing.T) {
		key := keyFor()
		want(t, key, store.Save(t.Context(), key, []checkpoint.Position{at("0", 10), at("1", 10)}), at("0", 10), at("1", 10))
		want(t, key, store.Save(t.Context(), key, []checkpoint.Position{at("0", 9), at("1", 11)}), at("0", 10), at("1", 11))
		moved := at("0", 10)
		moved.Channel = "D"
		want(t, key, store.Save(t.Context(), key, []checkpoint.Position{moved}), moved, at("1", 11))
	})
	t.Run("a seed replaces nothing", func(t *testing.T) {
		key := keyFor()
		want(t, key, store.Seed(t.Context(), key, []checkpoint.Position{at("0", 5)}), at("0", 5))
		want(t, key, store.Seed(t.Context(), key, []checkpoint.Position{at("0", 9), at("1", 9)}), at("0", 5), at("1", 9))
	})
	t.Run("a reset moves back, and forgets other partitions", func(t *testing.T) {
		key := keyFor()
		want(t, key, store.Save(t.Context(), key, []checkpoint.Position{at("0", 10), at("1", 10)}), at("0", 10), at("1", 10))
		want(t, key, store.Reset(t.Context(), key, []checkpoint.Position{at("0", 2)}), at("0", 2))
	})
	t.Run("another spelling of a name is the same table", func(t *testing.T) {
		key := keyFor()
		err := store.Save(t.Context(), key, []checkpoint.Position{at("0", 10)})
		key.Hub, key.Database, key.Table = strings.ToLower(key.Hub), "DB", "t"
		want(t, key, err, at("0", 10))
		key.Table = `"t"`
		want(t, key, nil)
	})
	t.Run("of rival claims one wins", func(t *testing.T) {
		key, etag := keyFor(), ""
		for range 2 {
			var wins atomic.Int32
			var rivals sync.WaitGroup
			for _, owner := range []string{"a", "b", "c", "d"} {
				rivals.Go(func() {
					wins.Add(int32(len(must(store.Claim(t.Context(), key, []checkpoint.Lease{
						{Partition: "0", Owner: owner, ETag: etag},
					})))))
				})
			}
			rivals.Wait()
			leases := must(store.Leases(t.Context(), key))
			if wins.Load() != 1 || len(leases) != 1 || leases[0].ETag == etag || time.Since(leases[0].Renewed).Abs() > time.Hour {
				t.Fatalf("%d claims won, leaving %+v", wins.Load(), leases)
			}
			etag = leases[0].ETag
		}
		must(store.Claim(t.Context(), key, []checkpoint.Lease{{Partition: "0", ETag: etag}}))
		if leases := must(store.Leases(t.Context(), key)); leases[0].Owner != "" {
			t.Errorf("%+v was not given up", leases)
		}
	})
}

// pythonRow inserts a checkpoint as Python EvSnow would.
func (r *rig) pythonRow(waterlevel any, metadata string) {
	json := "PARSE_JSON('" + metadata + "')"
	if r.onPostgres() {
		json = "'" + metadata + "'::JSONB"
	}
	if metadata == "" {
		json = "NULL"
	}
	r.controlSQL("INSERT INTO STATUS (eventhub_namespace, eventhub, target_db, " +
		"target_schema, target_table, waterlevel, partition_id, metadata) " +
		fmt.Sprintf("SELECT 'test.servicebus.windows.net', 'orders', 'db', 'public', 'orders', %v, '0', %s", waterlevel, json))
}

func TestPythonsRowsResumeAtTheRightEventAndOursAreItsKind(t *testing.T) {
	onSharedBackends(t, setup{mode: "elastic"}, func(t *testing.T, r *rig) {
		r.store()
		const rest = `"fully_qualified_namespace": "test.servicebus.windows.net", "eventhub_name": "orders", "consumer_group": "$Default"}`
		for kind, row := range map[string]func(sequence int64, offset string){
			"current": func(n int64, o string) {
				r.pythonRow(n, fmt.Sprintf(`{"sequence_number": %d, "offset_string": %q, `+rest, n, o))
			},
			"a byte waterlevel": func(n int64, o string) {
				r.pythonRow(o, fmt.Sprintf(`{"sequence_number": %d, "offset": %s, `+rest, n, o))
			},
			"no metadata": func(n int64, _ string) { r.pythonRow(n, "") },
		} {
			stored := must(r.hub.Publish("0", dataMessage("old"), dataMessage("old"),
				dataMessage("new"), dataMessage("new"), dataMessage("new")))
			r.controlSQL("DELETE FROM STATUS")
			row(stored[1].Sequence, stored[1].Offset)
			if m := r.catchUp(); m.Durable != 3 {
				t.Errorf("%s: %d events were read, want 3", kind, m.Durable)
			}
			// Python resumes by offset_string, and takes the waterlevel for a sequence number.
			query := fmt.Sprint("SELECT metadata FROM STATUS WHERE waterlevel = ", stored[4].Sequence)
			metadata := strings.ReplaceAll(r.controlSQL(query)[0], " ", "")
			wantText(t, metadata, fmt.Sprintf(`"offset_string":%q`, stored[4].Offset), fmt.Sprint(`"sequence_number":`, stored[4].Sequence),
				`"consumer_group":"$Default"`, `"eventhub_name":"orders"`, `"fully_qualified_namespace":"test.servicebus.windows.net"`)
		}
		owners := r.controlSQL("SELECT owner_id FROM STATUS_ownership " +
			"WHERE last_modified_time > 1700000000 AND last_modified_time < 17000000000")
		if !slices.Equal(owners, []string{""}) {
			t.Errorf("a clean stop left the owners %q", owners)
		}
	})
}

func TestADamagedRowNeverMeansNoCheckpoint(t *testing.T) {
	onSharedBackends(t, setup{}, func(t *testing.T, r *rig) {
		r.store()
		r.produce(5)
		unreadable := map[string]string{"NULL": "", "3": `{"sequence_number": "x"}`, "2": `[]`, "640": `{"offset": 640}`}
		for waterlevel, metadata := range unreadable {
			r.controlSQL("DELETE FROM STATUS")
			r.pythonRow(waterlevel, metadata)
			wantText(t, r.start().wait(), "orders partition 0 is damaged", "evsnow reset")
		}
		if r.rows() != 0 {
			t.Error("reading started afresh")
		}
		r.evsnow(0, "reset", "--to", "earliest", "--yes")
		r.catchUp()
		r.wantOnceInOrder()
	})
}

func TestATableOfTheWrongShapeIsNamedColumnByColumn(t *testing.T) {
	onSharedBackends(t, setup{}, func(t *testing.T, r *rig) {
		if !r.onPostgres() {
			r.Snow.Exec("CREATE DATABASE IF NOT EXISTS control")
		}
		r.controlSQL("CREATE TABLE IF NOT EXISTS STATUS (eventhub VARCHAR, waterlevel VARCHAR, extra VARCHAR NOT NULL)")
		wantText(t, strings.ToLower(fmt.Sprint(r.start().wait())),
			"wrong shape", "column metadata (", "column waterlevel is", "column extra is not null", "evsnow plan")
	})
}

func TestPostgresTroubleIsNamedWithItsFix(t *testing.T) {
	r := newRig(t, setup{}).keepCheckpoints("postgres")
	r.store()
	name := r.env["TARGET_DB"]
	r.controlSQL("CREATE ROLE " + name + " LOGIN PASSWORD 'MARKER'")
	for want, env := range map[string]map[string]string{
		"Postgres refused the login|CONTROL_PG_PASSWORD": {"CONTROL_PG_PASSWORD": "MARKER"},
		"does not exist in Postgres|control.target_db":   {"TARGET_DB": "nope"},
		`lacks a privilege|GRANT SELECT, INSERT, UPDATE, DELETE ON "public"."ingestion_status" TO`: {
			"CONTROL_PG_USER": name, "CONTROL_PG_PASSWORD": "MARKER",
		},
		"refused TLS|CONTROL_PG_SSLMODE": {"CONTROL_PG_SSLMODE": "require"},
	} {
		good := maps.Clone(r.env)
		maps.Copy(r.env, env)
		err := r.start().wait()
		wantText(t, err, strings.Split(want, "|")...)
		if strings.Contains(fmt.Sprint(err), "MARKER") {
			t.Error(err)
		}
		r.env = good
	}
}

type tokenFunc func(scope string) string

func (f tokenFunc) GetToken(_ context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: f(options.Scopes[0]), ExpiresOn: time.Now().Add(time.Hour)}, nil
}

func TestAnAzureTokenIsEachPostgresConnectionsPassword(t *testing.T) {
	r := newRig(t, setup{}).keepCheckpoints("postgres")
	r.env["CONTROL_PG_PASSWORD"] = "unused"
	var scopes []string
	db := must(control.OpenPostgres(r.config(), tokenFunc(func(scope string) string {
		scopes = append(scopes, scope)
		return database.Password
	})))
	defer func() { _ = db.Close() }()
	db.SetMaxIdleConns(0)
	err := errors.Join(db.Ping(), db.Ping())
	if err != nil || len(scopes) != 2 || scopes[0] != "https://ossrdbms-aad.database.windows.net/.default" {
		t.Errorf("%v, after asking for %v", err, scopes)
	}
}

func TestWithoutHybridTablesOnlyLocalOwnershipWorks(t *testing.T) {
	r := newRig(t, setup{snow: snow.Options{NoHybridTables: true}}).keepCheckpoints("snowflake")
	wantText(t, r.start().wait(), "no hybrid tables", `"postgres"`, `"sqlite"`, "local_single_consumer_smoke")
	r.env["CONTROL_OWNERSHIP_MODE"] = "local_single_consumer_smoke"
	r.produce(5)
	r.catchUp()
	r.wantOnceInOrder()

	restore := r.Snow.Withhold("ALL", "CONTROL.PUBLIC.INGESTION_STATUS")
	wantText(t, r.start().wait(), `GRANT SELECT, INSERT, UPDATE, DELETE ON TABLE "CONTROL"."PUBLIC"."INGESTION_STATUS"`)
	restore()
	r.Snow.Withhold("USAGE", snow.Warehouse)
	wantText(t, r.start().wait(), "needs a warehouse", "SNOWFLAKE_WAREHOUSE")
}

func TestAnOutageOfTheControlStoreIsShownAndRiddenOut(t *testing.T) {
	onSharedBackends(t, setup{}, func(t *testing.T, r *rig) {
		e := r.start()
		r.awaitReceivers(1)
		var end func()
		if r.onPostgres() {
			allow := must(database.Outage(r.env["TARGET_DB"]))
			end = func() { must(0, allow()) }
		} else {
			end = r.Snow.Inject(snow.Rule{Op: snow.Query, Status: 503}).Remove
		}
		r.produce(10)
		e.await("it delivers, and waits", func(m engine.Mapping) bool {
			return m.Durable == 10 && m.State == engine.Waiting && m.Partitions[0].Checkpoint == -1
		})
		end()
		r.Snow.EndSessions()
		e.await("it has caught up", func(m engine.Mapping) bool { return m.State == engine.Running && m.Partitions[0].Checkpoint == 9 })
		e.stop()
		r.wantOnceInOrder()
		if r.controlSQL("SELECT waterlevel FROM STATUS")[0] != "9" {
			t.Error("the checkpoint was not saved")
		}
	})
}

func TestNoWarehouseIsWokenWithoutNeed(t *testing.T) {
	t.Parallel()
	for _, on := range []string{"sqlite", "postgres", "snowflake"} {
		t.Run(on, func(t *testing.T) {
			r := newRig(t, setup{}).keepCheckpoints(on)
			if on == "snowflake" {
				r.env["CONTROL_OWNERSHIP_MODE"] = "local_single_consumer_smoke"
			}
			r.produce(5)
			waking := r.Snow.Inject(snow.Rule{Op: snow.Query, When: needsWarehouse})
			e := r.start()
			e.awaitPartition("all is checkpointed", func(p engine.Partition) bool { return p.Checkpoint == 4 })
			before, samples := r.Snow.Requests(snow.Query), len(e.mapping().History)
			e.await("two more samples of the rate are taken", func(m engine.Mapping) bool { return len(m.History) >= samples+2 })
			e.stop()
			if r.Snow.Requests(snow.Query) != before || (waking.Fired() > 0) != (on == "snowflake") {
				t.Errorf("%d need a warehouse; %d statements became %d", waking.Fired(), before, r.Snow.Requests(snow.Query))
			}
		})
	}
}

func TestCheckpointsGoThroughPgBouncer(t *testing.T) {
	r := newRig(t, setup{mode: "elastic", hub: hubs.HubOptions{Partitions: 2}}).keepCheckpoints("postgres")
	port, stop, err := database.StartPgBouncer()
	if errors.Is(err, postgres.ErrNoPgBouncer) {
		skipMissing(t, err)
	}
	t.Cleanup(must(stop, err))
	r.env["CONTROL_PG_PORT"] = port
	for range 2 {
		r.produce(5)
		if m := r.catchUp(); m.Received != 10 {
			t.Fatalf("a run read %d events, of which 10 were new", m.Received)
		}
	}
	r.wantAll()
	r.hub = r.Hubs.CreateHub("orders", hubs.HubOptions{})
	r.evsnow(0, "reset", "--to", "earliest", "--yes")
}

func TestThePrintedPostgresGrantsAllowAReset(t *testing.T) {
	r := newRig(t, setup{hub: hubs.HubOptions{Partitions: 2}}).keepCheckpoints("postgres")
	r.store()
	r.env["CONTROL_PG_USER"], r.env["CONTROL_PG_PASSWORD"] = r.env["TARGET_DB"], "p"
	r.controlSQL("CREATE ROLE " + r.env["TARGET_DB"] + " LOGIN PASSWORD 'p'")
	for _, grant := range must(ops.PlanOffline(r.config())).Grants["postgres"] {
		r.execute(grant)
	}
	r.produce(1)
	r.catchUp()
	r.hub = r.Hubs.CreateHub("orders", hubs.HubOptions{})
	r.evsnow(0, "reset", "--to", "earliest", "--yes")
}
