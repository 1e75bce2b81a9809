//go:build unix

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"evsnow/engine/internal/dev/standin/hubs"
	"evsnow/engine/internal/dev/standin/queues"
	"evsnow/engine/internal/dev/standin/snow"
	"evsnow/engine/ops"
)

func TestVerifyFindsExactlyWhatWasDoneToATableAndARepairFillsIt(t *testing.T) {
	t.Parallel()
	for seed, way := range []string{"hub named", "kafka named", "hub copy", "kafka copy", "hub named", "kafka named"} {
		t.Run(fmt.Sprint(way, " seed ", seed), func(t *testing.T) {
			source, route, _ := strings.Cut(way, " ")
			l, random := newLinesRig(t, source, route, seed%3 != 1), rand.New(rand.NewPCG(uint64(seed), 0))
			want := ops.Tally{Checked: 2500}
			var counts []int
			for range want.Checked {
				count := random.IntN(4)
				switch {
				case random.IntN(200) == 0:
					count = -1
					want.DeadLetters++
				case count == 0:
					want.Filtered++
				default:
					want.Landed++
				}
				counts = append(counts, count)
			}
			l.produce(counts...)
			l.caughtUp()
			wantTally(t, l.verify(ops.VerifyOptions{}), true, want)

			harmed := l.harm(random)
			want.Missing, want.Duplicated = int64(len(harmed["missing"])), int64(len(harmed["duplicated"]))
			want.Landed -= want.Missing
			wantTally(t, l.verify(ops.VerifyOptions{}), false, want)
			want.Altered = int64(len(harmed["altered"]))
			deep := l.verify(ops.VerifyOptions{Deep: true})
			wantTally(t, deep, false, want)
			for kind, sequences := range harmed {
				if diff := cmp.Diff(sequences, sequencesOf(deep, kind)); diff != "" {
					t.Errorf("%s (-done +found):\n%s", kind, diff)
				}
			}

			repaired := l.verify(repairing)
			wantTally(t, repaired, route != "named", ops.Tally{
				Checked: want.Checked, Landed: want.Landed + want.Missing, Filtered: want.Filtered, DeadLetters: want.DeadLetters, Duplicated: want.Duplicated,
			})
			if repaired.Repaired != want.Missing {
				t.Errorf("%d were sent, of %d", repaired.Repaired, want.Missing)
			}
			l.Snow.Exec(repaired.RemoveDuplicates...)
			l.wantEachRowOnce()
		})
	}
}

// harm deletes, doubles and alters rows, and returns the events that each was done to. It does so in clusters, where
// a count would let a duplicate hide a hole.
func (l *linesRig) harm(random *rand.Rand) map[string][]int {
	harmed := map[string][]int{}
	for sequence := 0; sequence < len(l.lines); sequence++ {
		if l.lines[sequence] > 0 {
			rows := fmt.Sprintf(" WHERE SKU = '%d-%d'", sequence, random.IntN(l.lines[sequence]))
			switch choice := random.IntN(4); choice {
			case 0, 1:
				if choice == 0 {
					rows = fmt.Sprintf(" WHERE %s = %d", l.sequence, sequence)
				}
				l.Snow.Exec("DELETE FROM " + linesTable + rows)
				harmed["missing"] = append(harmed["missing"], sequence)
			case 2:
				l.Snow.Exec("INSERT INTO " + linesTable + " SELECT * FROM " + linesTable + rows)
				harmed["duplicated"] = append(harmed["duplicated"], sequence)
			case 3:
				l.Snow.Exec("UPDATE " + linesTable + " SET PRICE = 1.51" + rows)
				harmed["altered"] = append(harmed["altered"], sequence)
			}
		}
		if random.IntN(6) == 0 {
			sequence += random.IntN(700)
		}
	}
	return harmed
}

func TestVerifyFromTheCommandLine(t *testing.T) {
	r := newRig(t, setup{hub: hubs.HubOptions{Partitions: 2}})
	r.produce(50)
	r.catchUp()
	whole := r.evsnow(0, "verify", "--deep", "--junit", "whole.xml")
	wantText(t, &whole.stdout, "OK: 100 events accounted for", "not compared", "ingestion_timestamp")
	wantText(t, &whole.stderr, "wakes a warehouse")
	wantText(t, string(must(os.ReadFile(filepath.Join(r.dir, "whole.xml")))), `tests="1" failures="0" errors="0"`, "100 landed")

	// The hole and the copies have the same count, and the same sum.
	r.Snow.Exec("INSERT INTO DB.PUBLIC.ORDERS SELECT * FROM DB.PUBLIC.ORDERS WHERE PARTITION_ID = '0' AND SEQUENCE_NUMBER IN (9, 12)")
	r.deleteOrders(10, 11)
	wantText(t, &r.evsnow(1, "verify", "--junit", "holed.xml").stdout,
		"missing: partition 0, sequence numbers 10 to 11", "duplicated: partition 0, sequence number 12", "DELETE FROM", "With --repair")
	wantText(t, string(must(os.ReadFile(filepath.Join(r.dir, "holed.xml")))), `failures="1"`, "<failure", "10 to 11")
	r.evsnow(0, "verify", "--partition", "1")
	r.evsnow(0, "verify", "--partition", "0", "--from", "13", "--to", "20")
	wantText(t, &r.evsnow(1, "verify", "--repair").stderr, "Send 2 events again", "nothing was done")
	if r.rows() != 100 {
		t.Errorf("%d rows have landed", r.rows())
	}
	wantText(t, &r.evsnow(0, "verify", "--repair", "--yes", "--partition", "0", "--from", "10", "--to", "11", "--json").stdout,
		`"ok": true`, `"repaired": 2`, `"missing": 0`, `"findings": []`)
	if c := r.channel(0); c.Opens != 1 || c.Token != "0_49" {
		t.Errorf("the mapping's channel was touched: %+v", c)
	}

	wantText(t, &r.evsnow(2, "verify", "--from", "5").stderr, "name that with --partition")
	wantText(t, &r.evsnow(2, "verify", "--from", "yesterday").stderr, "-90m")
	wantText(t, &r.evsnow(2, "verify", "--from", "-1h", "--to", "-2h").stderr, "is before")
	wantText(t, &r.evsnow(1, "verify", "--partition", "7").stderr, "there are 0, 1")
}

func TestVerifyBesideARunFindsNothingWrongAndDisturbsNothing(t *testing.T) {
	s := withBrowseGroup(setup{hub: hubs.HubOptions{Partitions: 3}, snow: snow.Options{CommitDelay: 700 * time.Millisecond}})
	inBothModes(t, s, func(t *testing.T, r *rig) {
		stop := r.keepProducing()
		e := r.start()
		r.awaitRows(50)
		for _, deep := range []bool{false, true, false} {
			if v := r.verify(ops.VerifyOptions{Deep: deep}); !v.OK || v.Checked == 0 || v.Landed != v.Checked {
				t.Errorf("%+v", v)
			}
		}
		if !r.elastic() {
			r.deleteOrders(0, 2)
			if v := r.verify(repairing); !v.OK || v.Repaired != 3 {
				t.Errorf("%+v", v)
			}
		}
		stop()
		if m := e.awaitDurable(int(r.hub.Produced())); m.ProblemCount != 0 || r.channel(0).Opens > 1 {
			t.Errorf("the run was disturbed: %v", m.Problems)
		}
		r.wantAll()
	})
}

func TestAHubThatRefusesASecondReaderIsVerifiedByItsPositions(t *testing.T) {
	r := newRig(t, setup{})
	r.produce(20)
	e := r.start()
	e.awaitDurable(20)
	r.deleteOrders(3, 3)
	v := r.verify(ops.VerifyOptions{})
	wantTally(t, v, false, ops.Tally{Checked: 20, Landed: 19, Missing: 1})
	wantText(t, v.Notes, "taken to hold one event", "browse_consumer_group")
	wantText(t, &r.evsnow(1, "verify", "--repair", "--yes").stdout, "Set event_hubs.EVENTHUBNAME_1.browse_consumer_group")
	if m := e.mapping(); m.ProblemCount != 0 {
		t.Errorf("the run was disturbed: %v", m.Problems)
	}
}

func TestARepairThatIsKilledAndRepeatedDoublesNothing(t *testing.T) {
	r := newRig(t, setup{})
	r.produce(30)
	r.catchUp()
	r.deleteOrders(5, 14)
	release := r.Snow.HoldCommits()
	isSent := func() bool {
		return slices.ContainsFunc(r.Snow.Channels(), func(c snow.ChannelInfo) bool { return c.Name == "EVSNOW-REPAIR" && c.Uncommitted > 0 })
	}
	killed := r.spawn("verify", "--repair", "--yes")
	eventually(t, "the first repair has sent its rows", isSent)
	killed.kill()
	appends := r.Snow.Requests(snow.Append)
	stopped := r.spawn("verify", "--repair", "--yes")
	eventually(t, "the second has too", func() bool { return r.Snow.Requests(snow.Append) > appends && isSent() })
	stopped.signal(os.Interrupt)
	stopped.wantStatus(1)
	wantText(t, &stopped.stderr, "stopped. Nothing is harmed")

	// The second one's rows commit after the third has found them missing, and before it sends them.
	wantTally(t, r.verify(ops.VerifyOptions{Repair: func(before ops.VerifyReport) bool {
		release()
		r.awaitRows(40)
		return before.Mappings[0].Missing == 10
	}}), true, ops.Tally{Checked: 30, Landed: 30})
	if got := len(r.table.Rows()); got != 30 {
		t.Errorf("the table has %d rows", got)
	}
}

func TestWhatPrecedesTheFirstPositionIsCheckedAndFilledOnlyOnRequest(t *testing.T) {
	r := newRig(t, setup{env: map[string]string{"EVENTHUBNAME_1_STARTING_POSITION_ON_NO_CHECKPOINT": "@latest"}})
	r.produce(9)
	must(r.hub.Publish("0", amqp.NewMessage(randomBytes(3<<20))))
	r.catchUp()
	r.produce(5)
	r.catchUp()
	r.deleteOrders(10, 10)
	v := r.verify(ops.VerifyOptions{})
	wantTally(t, v, false, ops.Tally{Checked: 5, Landed: 4, Missing: 1})
	wantText(t, v.Notes, "10 positions are not checked", "--from earliest")
	if fate := r.findEvents(ops.EventsOptions{Range: ops.Range{From: "earliest"}, Count: 1})[0].Fate; fate != "skipped" {
		t.Errorf("the first event is %s", fate)
	}

	// The first release did not record where it began.
	db := r.sqlite()
	must(db.Exec(`UPDATE ingestion_status SET metadata = json_remove(metadata, '$.first_sequence_number')`))
	must(0, db.Close())
	wantTally(t, r.verify(ops.VerifyOptions{}), true, ops.Tally{Checked: 4, Landed: 4})

	backfill := repairing
	backfill.From = "-1h"
	wantTally(t, r.verify(backfill), true, ops.Tally{Checked: 15, Landed: 14, DeadLetters: 1})
	if len(r.table.Rows()) != 14 || len(r.deadLetters()) != 1 {
		t.Errorf("%d rows, and the letters %v", len(r.table.Rows()), r.deadLetters())
	}
}

func TestVerifyTakesGapsAndExpiredEventsAsTheyAre(t *testing.T) {
	r := newRig(t, setup{hub: hubs.HubOptions{SequenceStep: 100}, lean: true})
	r.produce(40)
	r.catchUp()
	r.hub.Expire("0", 900)
	r.deleteOrders(0, 500)
	wantTally(t, r.verify(ops.VerifyOptions{Deep: true}), true, ops.Tally{Checked: 30, Landed: 30})
	v := r.verify(ops.VerifyOptions{Range: ops.Range{From: "-1d"}})
	wantTally(t, v, true, ops.Tally{Checked: 30, Landed: 30})
	wantText(t, v.Notes, "have expired", "keeps the sequence numbers 1000 to 3900, from 20")
	wantText(t, r.verify(ops.VerifyOptions{Range: ops.Range{From: "2999-01-01T00:00:00Z"}}).Notes, "no event is in that range", "1000 to 3900")
	wantText(t, &r.evsnow(1, "verify", "--partition", "0", "--to", "800").stdout, "does not have that range", "1000 to 3900")
	wantText(t, &r.evsnow(1, "events", "--partition", "0", "--from", "4,000").stderr, "does not have that range", "1000 to 3900")
}

func TestVerifyOnKafkaPassesOverMarkersAbortedRecordsAndCompaction(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"envelope", "record"} {
		t.Run(format, func(t *testing.T) {
			k := newKafkaRig(t, "named", snow.Options{})
			k.env["RAW_ROW_FORMAT"] = format
			k.writeSettings(kafkaSettings)
			must(0, k.kafka.CreateTopic("shop.a", 1, map[string]string{"cleanup.policy": "compact"}))
			client := must(k.kafka.Client(kgo.TransactionalID("test")))
			defer client.Close()
			for round, commit := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit, kgo.TryCommit} {
				must(0, client.BeginTransaction())
				for n := range 3 {
					record := &kgo.Record{Topic: "shop.a", Key: fmt.Append(nil, n+round/3*3), Value: fmt.Appendf(nil, `{"round":%d}`, round)}
					must(0, client.ProduceSync(t.Context(), record).FirstErr())
				}
				must(0, client.EndTransaction(t.Context(), commit))
			}
			k.catchUp()
			wantTally(t, k.verify(ops.VerifyOptions{Deep: true}), true, ops.Tally{Checked: 9, Landed: 9})
			k.kafka.Compact()
			wantTally(t, k.verify(ops.VerifyOptions{}), true, ops.Tally{Checked: 6, Landed: 6})

			offset := map[string]string{"envelope": "KAFKA_OFFSET", "record": `RECORD_METADATA:"offset"::NUMBER`}[format]
			k.Snow.Exec("DELETE FROM RAW.KAFKA.A WHERE " + offset + " IN (0, 9)")
			v := k.verify(ops.VerifyOptions{Range: ops.Range{Partition: "0"}})
			if got := sequencesOf(v, "missing"); !slices.Equal(got, []int{9}) {
				t.Errorf("missing: %v", got)
			}
			wantTally(t, k.verify(repairing), true, ops.Tally{Checked: 6, Landed: 6})
			if got := k.committed("a", "shop.a", 0); got != 16 {
				t.Errorf("the commit is at %d", got)
			}
		})
	}
}

func TestVerifyNamesWhatATableOrASourceLacks(t *testing.T) {
	b := newBasketRig(t, "hub", "named")
	wantText(t, &b.evsnow(1, "verify").stdout, "needs PARTITION_ID and SEQUENCE_NUMBER", `{ name = "SEQUENCE_NUMBER", field = "sequence_number"`)
	q := newQueueRig(alreadyParallel{t}, "elastic", queues.Options{})
	wantText(t, &q.evsnow(1, "verify").stderr, "nothing to compare", "queue")
	wantText(t, &q.evsnow(1, "events").stderr, "keeps no event")
}

func TestARepairDoesNotDoubleRowsThatHaveNoPosition(t *testing.T) {
	r := newRig(t, setup{lean: true})
	r.produce(10)
	r.catchUp()
	r.Snow.Exec("UPDATE DB.PUBLIC.ORDERS SET SEQUENCE_NUMBER = NULL WHERE SEQUENCE_NUMBER < 4")
	wantText(t, &r.evsnow(1, "verify", "--repair", "--yes").stdout, "4 rows with no position", "nothing was sent")
	if r.rows() != 10 {
		t.Errorf("%d rows", r.rows())
	}
}

func TestVerifyAddsNoColumnAndARepairDoes(t *testing.T) {
	b := newBasketRig(t, "kafka", "named")
	b.Snow.DropTable("DB", "PUBLIC", "LINES")
	b.shape("auto_columns = true\n", "start_from = 'latest'\n")
	b.send([]byte(`{"a":1}`), []byte(`{"b":"x"}`))
	b.caughtUp()
	b.send([]byte(`{"a":2.5} {"a":"no number"}`))
	b.caughtUp()
	everything := ops.VerifyOptions{Range: ops.Range{From: "earliest"}, Deep: true}
	wantTally(t, b.verify(everything), false, ops.Tally{Checked: 3, Landed: 1, Missing: 2})
	if columns := fmt.Sprint(b.Snow.Exec("DESCRIBE TABLE " + linesTable)); strings.Contains(columns, "[B ") {
		t.Errorf("a column was added: %s", columns)
	}
	everything.Repair = repairing.Repair
	wantTally(t, b.verify(everything), true, ops.Tally{Checked: 3, Landed: 3})
	wantText(t, b.Snow.Exec("SELECT B FROM "+linesTable), "x")
}

func TestOnePartitionIsReset(t *testing.T) {
	r := newRig(t, setup{hub: hubs.HubOptions{Partitions: 2}})
	r.produce(10)
	r.catchUp()
	r.produce(10)
	r.hub.Expire("0", 1)
	wantText(t, &r.evsnow(2, "reset", "--to", "7", "--yes").stderr, "--partition")
	wantText(t, &r.evsnow(1, "reset", "--partition", "0", "--to", "1", "--yes").stderr, "keeps the sequence numbers 2 to 19")
	wantText(t, &r.evsnow(1, "reset", "--partition", "2", "--to", "earliest", "--yes").stderr, "there are 0, 1")
	wantText(t, &r.evsnow(0, "reset", "--partition", "0", "--to", "15", "--yes").stdout, "5 events will never land")
	r.wantCheckpoint("1", 9)
	if r.channel(1).Token != "1_9" {
		t.Errorf("the other partition's channel is %+v", r.channel(1))
	}
	r.catchUp()
	wantTally(t, r.verify(ops.VerifyOptions{}), true, ops.Tally{Checked: 25, Landed: 25})
	r.evsnow(0, "reset", "--partition", "1", "--to", "17", "--yes")
	r.catchUp()
	wantTally(t, r.verify(ops.VerifyOptions{}), false, ops.Tally{Checked: 25, Landed: 25, Duplicated: 3})

	k := newKafkaRig(alreadyParallel{t}, "named", snow.Options{})
	k.fill("shop.a", 5)
	k.fill("shop.b", 5)
	k.catchUp()
	wantText(t, &k.evsnow(1, "reset", "--partition", "1", "--to", "2", "--yes").stderr, "--partition TOPIC/1")
	k.evsnow(0, "reset", "--partition", "shop.b/1", "--to", "2", "--yes")
	k.catchUp()
	if k.rows() != 23 {
		t.Errorf("%d rows", k.rows())
	}
}
