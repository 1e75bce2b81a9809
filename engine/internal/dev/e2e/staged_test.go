//go:build unix

package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"evsnow/engine"
	"evsnow/engine/internal/dev/standin/snow"
)

// beforeTheLoad matches the request that has an uploaded file loaded.
func (k *kafkaRig) beforeTheLoad() snow.Rule {
	if strings.HasSuffix(k.route, "copy") {
		return snow.Rule{Op: snow.Query, When: isStatement("COPY")}
	}
	return snow.Rule{Op: snow.InsertFiles}
}

func TestACrashBetweenUploadAndLoad(t *testing.T) {
	onRoutes(t, stagedRoutes, snow.Options{}, func(t *testing.T, k *kafkaRig) {
		rule := k.beforeTheLoad()
		rule.Hold = true
		held := k.Snow.Inject(rule)
		k.fill("shop.a", 5)
		p := k.spawn("run")
		eventually(t, "both files are uploaded", func() bool { return len(k.files()) == 2 && held.Fired() > 0 })
		p.kill()
		fileName := regexp.MustCompile(`evsnow/[\w-]+shop-a-\w+-0/\w+/0-4.ndjson.gz$`)
		if k.rows() != 0 || k.committed("a", "shop.a", 0) != 0 || !fileName.MatchString(k.files()[0]) {
			t.Errorf("%d rows, committed %d, files %v", k.rows(), k.committed("a", "shop.a", 0), k.files())
		}
		held.Remove()
		// The next file would be of another range, and so have another name.
		k.fill("shop.a", 2)
		k.catchUp()
		k.wantDelivered()
	})
}

func TestACrashBetweenLoadAndCommit(t *testing.T) {
	t.Parallel()
	for _, documented := range []bool{false, true} {
		t.Run(fmt.Sprint("documented=", documented), func(t *testing.T) {
			onRoutes(t, stagedRoutes, snow.Options{DocumentedReplies: documented}, func(t *testing.T, k *kafkaRig) {
				k.env["SHOP_CHECKPOINT_INTERVAL_SECONDS"] = "3600"
				k.fill("shop.a", 5)
				p := k.spawn("run")
				k.awaitRows(10)
				k.fill("shop.a", 5)
				k.awaitRows(20)
				p.kill()
				if k.committed("a", "shop.a", 0) != 0 {
					t.Error("it had committed")
				}
				k.fill("shop.a", 2)
				k.catchUp()
				k.wantDelivered()
				if len(k.files()) > 0 {
					t.Errorf("left %v", k.files())
				}
			})
		})
	}
}

func TestLostRepliesAndOutagesLoadNothingTwice(t *testing.T) {
	onRoutes(t, stagedRoutes, snow.Options{DocumentedReplies: true}, func(t *testing.T, k *kafkaRig) {
		k.fill("shop.a", 1)
		e := k.start()
		k.awaitRows(2)
		lost, down := k.beforeTheLoad(), k.beforeTheLoad()
		lost.LoseReply, lost.Times, down.Status, down.Times = true, 2, http.StatusServiceUnavailable, 2
		faults := []*snow.Fault{k.Snow.Inject(lost), k.Snow.Inject(down)}
		stop := k.keepProducing("shop.a")
		for _, fault := range faults {
			awaitFired(t, fault, 2)
		}
		stop()
		k.awaitRows(2 * len(k.produced["shop.a/0"]))
		e.stop()
		k.wantDelivered()
	})
}

func TestAMissedReportIsFoundInTheHistory(t *testing.T) {
	t.Parallel()
	for _, admitted := range []bool{false, true} {
		t.Run(fmt.Sprint("admitted=", admitted), func(t *testing.T) {
			k := newKafkaRig(t, "snowpipe", snow.Options{DocumentedReplies: admitted, CommitDelay: time.Second})
			if !admitted {
				k.env["INGESTION_TIMEOUT_SECONDS"] = "3"
			}
			k.Snow.LoseReports()
			k.fill("shop.a", 5)
			k.catchUp()
			k.wantDelivered()
			if k.Snow.Requests(snow.History) == 0 {
				t.Error("the history was not read")
			}
		})
	}
}

func TestALoadThatTheReportHasForgottenIsFoundAfterALongStop(t *testing.T) {
	k := newKafkaRig(t, "snowpipe", snow.Options{})
	k.env["SHOP_CHECKPOINT_INTERVAL_SECONDS"] = "3600"
	k.fill("shop.a", 5)
	p := k.spawn("run")
	k.awaitRows(10)
	p.kill()
	k.Snow.AgeLoads(time.Hour)
	for _, file := range k.files() {
		k.Snow.EditStaged(file, time.Hour)
	}
	k.fill("shop.a", 2)
	k.catchUp()
	k.wantDelivered()
	if scans := k.Snow.Requests(snow.History); scans == 0 || len(k.files()) > 0 {
		t.Errorf("%d scans of the history, leaving %v", scans, k.files())
	}
}

func TestAQueuedLoadIsShownAndBoundedButNeverTimesOut(t *testing.T) {
	k := newKafkaRig(t, "snowpipe", snow.Options{})
	k.env["INGESTION_TIMEOUT_SECONDS"], k.env["RAW_MAX_PENDING_FILES"] = "2", "3"
	k.writeSettings(kafkaSettings)
	release := k.Snow.HoldCommits()
	stop := k.keepProducing("shop.a")
	e := k.start()
	m := e.awaitStream("shop/a", "it says so twice", func(m engine.Mapping) bool {
		return hasProblem("Snowpipe has not loaded a file")(m) && m.ProblemCount > 2
	})
	p := m.Partitions[0]
	if m.State == engine.Failed || p.PendingCount != 3 || len(k.files()) != 6 ||
		!slices.Contains(k.files(), p.Pending[0].File) || p.Durable != -1 {
		t.Errorf("%+v, with %v", m, k.files())
	}
	release()
	stop()
	k.awaitRows(2 * len(k.produced["shop.a/0"]))
	e.stop()
	k.wantDelivered()
}

func TestFilesAreBoundedInSize(t *testing.T) {
	k := newKafkaRig(t, "copy", snow.Options{})
	k.env["RAW_MAX_FILE_MB"], k.env["SHOP_BATCH_TIMEOUT_SECONDS"] = "1", "3600"
	k.writeSettings(kafkaSettings)
	must(0, k.kafka.CreateTopic("shop.a", 1, nil))
	for range 10 {
		must(0, k.kafka.Produce(t.Context(), &kgo.Record{Topic: "shop.a", Value: []byte(strings.Repeat("x", 300<<10))}))
	}
	k.catchUp()
	sizes := map[string]int{}
	for _, row := range k.tableRows("A") {
		sizes[row.Channel]++
	}
	if got := slices.Sorted(maps.Values(sizes)); !slices.Equal(got, []int{1, 3, 3, 3}) {
		t.Errorf("rows in each file: %v", got)
	}
}

// createNarrowTable makes the table A, whose KEY takes only short text.
func (k *kafkaRig) createNarrowTable(key string) {
	columns := []snow.Column{
		{Name: "KEY", Type: key}, {Name: "EXPORTED_AT", Type: "TIMESTAMP_TZ"},
		{Name: "DATE", Type: "DATE"}, {Name: "TOPIC", Type: "VARCHAR"}, {Name: "VALUE", Type: "VARCHAR"},
	}
	for _, name := range []string{"KAFKA_TIMESTAMP", "KAFKA_TIMESTAMP_TYPE", "KAFKA_OFFSET", "KAFKA_PARTITION"} {
		columns = append(columns, snow.Column{Name: name, Type: "NUMBER"})
	}
	k.Snow.CreateTable("RAW", "KAFKA", "A", columns...)
}

func (k *kafkaRig) produceLongKey() {
	must(0, k.kafka.Produce(k.t.Context(), &kgo.Record{Topic: "shop.a", Key: []byte("confidential"), Value: []byte("misfit")}))
	k.produced["shop.a/0"] = append(k.produced["shop.a/0"], "misfit")
}

func TestAFileThatFailsHaltsItsStreamUntilTheTableIsMended(t *testing.T) {
	onRoutes(t, stagedRoutes, snow.Options{}, func(t *testing.T, k *kafkaRig) {
		k.createNarrowTable("VARCHAR(3)")
		must(0, k.kafka.CreateTopic("shop.a", 1, nil))
		k.fill("shop.a", 2)
		k.produceLongKey()
		k.fill("shop.b", 2)
		for range 2 {
			out := k.evsnow(1, "run", "--until-caught-up").stderr.String()
			wantText(t, out, "a file failed to load", "0-2.ndjson.gz", "on_load_error")
			if strings.Contains(out, "confidential") || k.committed("a", "shop.a", 0) != 0 {
				t.Errorf("committed %d, and said %s", k.committed("a", "shop.a", 0), out)
			}
		}
		k.createNarrowTable("VARCHAR")
		k.evsnow(0, "run", "--until-caught-up")
		k.wantDelivered()
		if len(k.files()) > 0 {
			t.Errorf("left %v", k.files())
		}
	})
}

func TestAFileThatFailsCanBecomeADeadLetter(t *testing.T) {
	onRoutes(t, []string{"copy", "snowpipe"}, snow.Options{}, func(t *testing.T, k *kafkaRig) {
		k.env["RAW_ON_LOAD_ERROR"] = "dead_letter"
		k.writeSettings(kafkaSettings)
		k.createNarrowTable("VARCHAR(3)")
		must(0, k.kafka.CreateTopic("shop.a", 1, nil))
		k.fill("shop.a", 2)
		k.produceLongKey()
		obstacle := k.write(".evsnow/dead-letters", "")
		e := k.start()
		if m := e.awaitStream("shop/a", "it waits", hasProblem("a dead letter cannot be written")); m.Partitions[0].Durable != -1 {
			t.Errorf("%+v", m)
		}
		must(0, os.Remove(obstacle))
		e.awaitStream("shop/a", "it goes on", func(m engine.Mapping) bool { return m.DeadLetters == 3 && m.Durable == 0 && m.Lag == 0 })
		e.stop()
		k.createNarrowTable("VARCHAR")
		wantText(t, &k.evsnow(0, "dead-letters", "replay").stdout, "replayed")
		k.awaitRows(3)
		k.wantDelivered()
	})
}

func TestAFileRemovedByHandIsSentAgainAndAnAbandonedOneIsRemoved(t *testing.T) {
	k := newKafkaRig(t, "copy", snow.Options{})
	held := k.Snow.Inject(snow.Rule{Op: snow.Query, When: isStatement("COPY"), Hold: true})
	must(0, k.kafka.CreateTopic("shop.a", 1, nil))
	abandon := func() {
		p, before := k.spawn("run"), len(k.files())
		for n := range 2 {
			k.fill("shop.a", 2)
			eventually(t, "a file is uploaded", func() bool { return len(k.files()) > before+n })
		}
		p.kill()
	}
	abandon()
	k.Snow.EditStaged(k.files()[0], 0)
	held.Remove()
	k.catchUp()
	k.wantDelivered()

	held = k.Snow.Inject(snow.Rule{Op: snow.Query, When: isStatement("COPY"), Hold: true})
	abandon()
	held.Remove()
	old, young := k.files()[0], k.files()[1]
	k.Snow.EditStaged(old, 8*24*time.Hour)
	eventually(t, "the group is empty", func() bool { return len(k.kafka.GroupInfo("evsnow-a").Members) == 0 })
	k.evsnow(0, "reset", "--to", "latest", "--yes")
	k.catchUp()
	if !slices.Equal(k.files(), []string{young}) {
		t.Errorf("left %v", k.files())
	}
}

func TestAHubThroughAStage(t *testing.T) {
	r := newRig(t, slowCommits)
	r.env["SNOWFLAKE_1_ROUTE"], r.env["SNOWFLAKE_1_STAGE_NAME"], r.env["SNOWFLAKE_PIPE_NAME"] = "stage", `"It's; mine"`, "STREAMING_ONLY"
	wantText(t, r.start().wait(), "the stage DB.PUBLIC.It's; mine does not exist", "evsnow apply")
	r.evsnow(0, "apply")
	stop := r.keepProducing()
	r.crash()
	stop()
	r.catchUp()
	r.wantAll()
	if r.rows() != 3*len(r.produced["0"]) {
		t.Errorf("%d rows for %d events", r.rows(), 3*len(r.produced["0"]))
	}
	r.evsnow(0, "smoke", "--yes")
}

func TestS3TroubleIsNamed(t *testing.T) {
	k := newKafkaRig(t, "s3 copy", snow.Options{})
	k.fill("shop.a", 1)
	for _, c := range [][3]string{
		{"RAW_S3_STORAGE_INTEGRATION", "", "Set s3.storage_integration"},
		{"RAW_S3_SECRET_ACCESS_KEY", "wrong", "S3 refuses access to the bucket"},
		{"RAW_S3_PREFIX", "elsewhere", "its files are in s3://" + k.bucket + "/landing/, and not in"},
	} {
		right := k.env[c[0]]
		k.env[c[0]] = c[1]
		k.writeSettings(kafkaSettings)
		wantText(t, k.start().wait(), c[2])
		k.env[c[0]] = right
	}
}
