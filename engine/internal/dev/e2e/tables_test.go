//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"evsnow/engine/internal/dev/standin/queues"
	"evsnow/engine/internal/dev/standin/snow"
)

func needsWarehouse(q snow.Request) bool {
	return !strings.HasPrefix(q.SQL, "SHOW ") && !strings.HasPrefix(q.SQL, "DESCRIBE ")
}

// columnsLike reads "NAME TYPE" or "NAME TYPE NOT NULL".
func columnsLike(declarations ...string) (columns []snow.Column) {
	for _, declaration := range declarations {
		words := strings.Fields(declaration)
		columns = append(columns, snow.Column{Name: words[0], Type: words[1], NotNull: len(words) > 2})
	}
	return columns
}

func (r *rig) replaceTable(declarations ...string) {
	r.table = r.Snow.CreateTable("DB", "PUBLIC", "ORDERS", columnsLike(declarations...)...)
}

func (r *rig) wantNothingSent() {
	r.t.Helper()
	if sent := r.Snow.Requests(snow.Append) + r.Snow.Requests(snow.Elastic); sent > 0 {
		r.t.Errorf("%d requests with rows were sent", sent)
	}
}

func TestATableThatWouldLoseEveryEventFailsItsMapping(t *testing.T) {
	t.Parallel()
	for want, columns := range map[string][]string{
		"rows of NULLs in ID, PAYLOAD":              {"ID NUMBER", "PAYLOAD VARIANT"},
		"no column for BODY, EVENT_BODY":            {"PARTITION_ID VARCHAR", "PAYLOAD VARIANT"},
		"column TENANT is NOT NULL":                 {"BODY VARCHAR", "TENANT VARCHAR NOT NULL"},
		"column ENQUEUED_TIME is NUMBER(38,0), not": {"BODY VARCHAR", "ENQUEUED_TIME NUMBER"},
		"column TIMESTAMP_NS is NUMBER(10,0), not":  {"BODY VARCHAR", "TIMESTAMP_NS NUMBER(10,0)"},
		"column BODY is FLOAT, not":                 {"BODY FLOAT"},
	} {
		t.Run(want, func(t *testing.T) {
			inBothModes(t, setup{}, func(t *testing.T, r *rig) {
				r.replaceTable(columns...)
				r.produce(3)
				wantText(t, &r.evsnow(1, "run", "--until-caught-up").stderr, "DB.PUBLIC.ORDERS has the wrong shape", want)
				r.wantNothingSent()
			})
		})
	}
}

func TestAPipeThatMatchesCaseWouldTakeNULLs(t *testing.T) {
	r := newRig(t, setup{env: map[string]string{"SNOWFLAKE_PIPE_NAME": "p"}})
	r.replaceTable("BODY VARCHAR", "PARTITION_ID VARCHAR")
	r.Snow.CreateCaseSensitivePipe("P", r.table)
	r.produce(3)
	wantText(t, &r.evsnow(1, "run", "--until-caught-up").stderr, "exact case", "rows of NULLs in BODY, PARTITION_ID")
	r.wantNothingSent()
}

func TestTheConnectorsTableFailsAKafkaStreamAndNamesTheSetting(t *testing.T) {
	onRoutes(t, []string{"named", "elastic", "copy"}, snow.Options{}, func(t *testing.T, k *kafkaRig) {
		k.Snow.CreateTable("RAW", "KAFKA", "A", columnsLike("RECORD_METADATA VARIANT", "RECORD_CONTENT VARIANT")...)
		k.fill("shop.a", 3)
		wantText(t, &k.evsnow(1, "run", "--until-caught-up").stderr, "VALUE", "RECORD_CONTENT", `row_format = "record"`)
		if k.rows() > 0 || k.committed("a", "shop.a", 0) >= 0 {
			t.Errorf("%d rows, and a commit at %d", k.rows(), k.committed("a", "shop.a", 0))
		}
	})
}

func TestAQueuesTableIsCheckedToo(t *testing.T) {
	q := newQueueRig(t, "named", queues.Options{})
	q.Snow.CreateTable("DB", "PUBLIC", "MESSAGES", columnsLike("RECORD_METADATA VARIANT", "PAYLOAD VARIANT")...)
	q.fill(3)
	wantText(t, &q.evsnow(1, "run", "--until-caught-up").stderr, "no column for RECORD_CONTENT")
	q.wantNothingSent()
}

func TestAHarmlessDifferenceOnlyWarns(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		change  func(*rig)
		warning string
	}{
		"part of the row":      {func(r *rig) { r.replaceTable("EVENT_BODY VARCHAR", "NOTE VARCHAR") }, "so Snowflake drops those"},
		"a type that converts": {func(r *rig) { r.replaceTable("BODY VARCHAR", "PARTITION_ID NUMBER") }, "column PARTITION_ID is NUMBER"},
		"schema evolution": {func(r *rig) {
			r.replaceTable("RECORD_METADATA VARIANT")
			r.table.EnableSchemaEvolution()
		}, "schema evolution adds those"},
		"a role that may not describe": {func(r *rig) { r.Snow.Withhold("DESCRIBE", "DB.PUBLIC.ORDERS") }, "the role may not describe it"},
		"a pipe with its own SELECT": {func(r *rig) {
			r.replaceTable("PAYLOAD VARCHAR NOT NULL")
			r.Snow.CreatePipe("P", r.table, map[string]string{"PAYLOAD": "body"})
			r.env["SNOWFLAKE_PIPE_NAME"] = "p"
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, setup{})
			test.change(r)
			waking := r.Snow.Inject(snow.Rule{Op: snow.Query, When: needsWarehouse})
			r.produce(3)
			wantText(t, r.runToEnd(), test.warning)
			if r.rows() != 3 || waking.Fired() > 0 {
				t.Errorf("%d rows, and %d statements that need a warehouse", r.rows(), waking.Fired())
			}
		})
	}
}

// manyStreams has more streams than the check has connections, each with its table.
func manyStreams(t *testing.T) (k *kafkaRig, streams int) {
	k, streams = newKafkaRig(t, "named", snow.Options{}), 24
	for i := range streams {
		k.fill(fmt.Sprint("shop.t", i), 1)
	}
	k.evsnow(0, "apply")
	return k, streams
}

func TestEachStreamsCheckIsOneStatement(t *testing.T) {
	k, streams := manyStreams(t)
	statements, logins := k.Snow.Requests(snow.Query), k.Snow.Requests(snow.Login)
	k.runToEnd()
	k.wantDelivered()
	statements, logins = k.Snow.Requests(snow.Query)-statements, k.Snow.Requests(snow.Login)-logins
	if statements != streams || logins > 8 {
		t.Errorf("%d statements and %d logins for %d streams", statements, logins, streams)
	}
}

func TestWithoutSQLARunWarnsOnceAndStreamsOn(t *testing.T) {
	t.Parallel()
	for name, rule := range map[string]snow.Rule{
		"a refused login":   {Op: snow.Login, Status: http.StatusForbidden},
		"a silent login":    {Op: snow.Login, Hold: true},
		"a silent DESCRIBE": {Op: snow.Query, Hold: true},
	} {
		t.Run(name, func(t *testing.T) {
			k, streams := manyStreams(t)
			fault := k.Snow.Inject(rule)
			log := k.runToEnd()
			k.wantDelivered()
			if strings.Count(log, "SQL cannot be had") != 1 || fault.Fired() >= streams {
				t.Errorf("want one warning, and not a try for each stream; %d tries:\n%s", fault.Fired(), log)
			}
		})
	}
}

// SHOW has found the table by then, so only the error tells this from a table that has no columns.
func TestATableThatCannotBeDescribedForAMomentIsNotCalledAMisfit(t *testing.T) {
	onRoutes(t, []string{"copy", "snowpipe"}, snow.Options{}, func(_ *testing.T, k *kafkaRig) {
		k.fill("shop.a", 1)
		k.catchUp()
		k.fill("shop.a", 1)
		outage := k.Snow.Inject(snow.Rule{Op: snow.Query, When: isStatement("DESCRIBE"), Status: http.StatusServiceUnavailable})
		e := k.start()
		e.awaitStream("shop/a", "it waits for SQL", hasProblem("does not answer SQL"))
		outage.Remove()
		k.awaitRows(4)
		e.stop()
		k.wantDelivered()
	})
}

func TestThrottledSQLIsRetriedEvenAtTheFirstConnection(t *testing.T) {
	if testing.Short() {
		t.Skip("the driver waits a second or more between its tries")
	}
	k := newKafkaRig(t, "copy", snow.Options{})
	k.fill("shop.a", 1)
	// The driver sends each statement twice, and any other failure is given five tries.
	k.Snow.Inject(snow.Rule{Op: snow.Query, When: isStatement("SHOW"), Status: http.StatusTooManyRequests, Times: 2 * 5})
	k.catchUp()
	k.wantDelivered()
}

func TestAnUnwrappedMemberMayGoIntoAColumnOfAnyType(t *testing.T) {
	k := newKafkaRig(t, "named", snow.Options{})
	k.writeSettings(kafkaSettings + `unwrap = { VALUE = "n" }`)
	k.fill("shop.a", 1)
	k.Snow.CreateTable("RAW", "KAFKA", "A", snow.Column{Name: "VALUE", Type: "NUMBER"})
	k.catchUp()
	if k.rows() != 2 {
		t.Errorf("%d rows", k.rows())
	}
}
