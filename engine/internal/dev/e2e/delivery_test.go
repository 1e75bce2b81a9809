//go:build unix

package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"evsnow/engine"
	"evsnow/engine/internal/dev/standin"
	"evsnow/engine/internal/dev/standin/hubs"
	"evsnow/engine/internal/dev/standin/snow"
)

func TestEventsLandAndARestartAddsOnlyNewOnes(t *testing.T) {
	s := setup{hub: hubs.HubOptions{Partitions: 4}, snow: snow.Options{CommitDelay: 100 * time.Millisecond}, tls: true}
	inBothModes(t, s, func(t *testing.T, r *rig) {
		r.produce(1500)
		if m := r.catchUp(); m.Durable != 6000 || m.Lag != 0 || m.RejectedChecked == r.elastic() || m.BufferedBytes != 0 {
			t.Errorf("status: %+v", m)
		}
		r.produce(10)
		r.catchUp()
		r.wantDelivered()
		if r.rows() != 6040 || r.Snow.Throttled() != 0 {
			t.Errorf("%d rows, %d requests over the rate limit", r.rows(), r.Snow.Throttled())
		}
		r.wantCheckpoint("3", 1509)
	})
}

func TestDocumentedRepliesATokenAndACustomPipeWorkToo(t *testing.T) {
	inBothModes(t, setup{snow: snow.Options{DocumentedReplies: true, Roles: []string{"LOADER"}}}, func(_ *testing.T, r *rig) {
		r.Snow.CreatePipe("MY_PIPE", r.table, map[string]string{
			"BODY": "event_body", "PARTITION_ID": "partition_id", "SEQUENCE_NUMBER": "sequence_number",
		})
		delete(r.env, "SNOWFLAKE_PRIVATE_KEY_FILE")
		r.env["SNOWFLAKE_TOKEN"], r.env["SNOWFLAKE_PIPE_NAME"], r.env["SNOWFLAKE_ROLE"] = r.Snow.IssuePAT(), "my_pipe", "loader"
		r.produce(20)
		r.catchUp()
		r.wantDelivered()
	})
}

func TestAnAcceptedAppendIsNotDurable(t *testing.T) {
	r := newRig(t, setup{})
	commit := r.Snow.HoldCommits()
	e := r.start()
	// Each append leaves although the one before has not committed.
	for n := 1; n <= 3; n++ {
		r.produce(10)
		eventually(t, "the rows are accepted", func() bool { return r.channel(0).Uncommitted == 10*n })
	}
	polls := r.Snow.Requests(snow.Status)
	eventually(t, "the status is read twice more", func() bool { return r.Snow.Requests(snow.Status) >= polls+2 })
	if p := e.mapping().Partitions[0]; p.Sent != 29 || p.Durable != -1 {
		t.Errorf("partition: %+v", p)
	}
	r.wantCheckpoint("0", -1)
	commit()
	e.stop()
	r.wantOnceInOrder()
	r.wantCheckpoint("0", 29)
}

func TestAnInvalidatedChannelReplaysFromItsToken(t *testing.T) {
	r := newRig(t, setup{})
	commit := r.Snow.HoldCommits()
	e := r.start()
	for n := 1; n <= 2; n++ {
		r.produce(50)
		eventually(t, "the rows are accepted", func() bool { return r.channel(0).Uncommitted == 50*n })
	}
	r.Snow.CommitThrough(r.channel(0).Name, "0_49")
	replayed := r.Snow.Inject(snow.Rule{Op: snow.Append, When: func(q snow.Request) bool { return q.StartToken == "0_50" }})
	r.Snow.Invalidate("")
	commit()
	e.awaitDurable(100)
	e.stop()
	r.wantOnceInOrder()
	if replayed.Fired() != 1 || r.channel(0).Opens != 2 {
		t.Errorf("%d replays from 50, on %+v", replayed.Fired(), r.channel(0))
	}
}

func TestAnAppendThatFailsDuringRecoveryDecidesNothing(t *testing.T) {
	r := newRig(t, setup{})
	commit := r.Snow.HoldCommits()
	e := r.start()
	r.produce(50)
	eventually(t, "the rows are accepted", func() bool { return r.channel(0).Uncommitted == 50 })
	late := r.Snow.Inject(snow.Rule{Op: snow.Append, Times: 1, Hold: true, Status: http.StatusBadRequest})
	r.produce(50)
	awaitFired(t, late, 1)

	reopening := r.Snow.Inject(snow.Rule{Op: snow.Open, Times: 1, Hold: true})
	r.Snow.Invalidate("")
	awaitFired(t, reopening, 1)
	late.Remove()
	reopening.Remove()
	commit()
	e.awaitDurable(100)
	e.stop()
	r.wantOnceInOrder()
}

func TestALostReply(t *testing.T) {
	t.Parallel()
	for name, s := range map[string]setup{
		"named":                         {},
		"named, the spent token echoed": {snow: snow.Options{EchoReusedToken: true}},
		"elastic":                       {mode: "elastic"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, s)
			lost := r.Snow.Inject(snow.Rule{Op: r.appendOp(), Times: 1, LoseReply: true})
			again := r.Snow.Inject(snow.Rule{Op: snow.Elastic, When: func(q snow.Request) bool { return q.RetryCount == 1 }})
			e := r.start()
			r.produce(20)
			awaitFired(t, lost, 1)
			r.produce(20)
			e.awaitDurable(40)
			e.stop()
			r.wantDelivered()
			if r.elastic() && again.Fired() != 1 {
				t.Errorf("the batch was sent again %d times", again.Fired())
			}
		})
	}
}

// Snowflake would drop its rows and answer 200, so they would wait until evsnow takes the channel for stalled.
func TestANewBatchNeverGoesWithASpentToken(t *testing.T) {
	r := newRig(t, setup{hub: hubs.HubOptions{Partitions: 1}, snow: snow.Options{EchoReusedToken: true}})
	r.Snow.Inject(snow.Rule{Op: snow.Append, Times: 1, LoseReply: true})
	e := r.start()
	r.produce(1)
	eventually(t, "the first batch is sent again", func() bool { return r.Snow.Requests(snow.Append) == 2 })
	e.awaitDurable(1)
	r.produce(1)
	e.awaitDurable(2)
	e.stop()
	r.wantOnceInOrder()
	if appends := r.Snow.Requests(snow.Append); appends != 3 {
		t.Errorf("there were %d appends, want two of the first batch and one of the second", appends)
	}
}

func TestARetainedAcknowledgementIsWaitedForAndNotSentAgain(t *testing.T) {
	r := newRig(t, setup{mode: "elastic", env: map[string]string{"SNOWFLAKE_ACK_TIMEOUT_SECONDS": "0.05"}})
	slow := r.Snow.Inject(snow.Rule{Op: snow.Elastic, Times: 1, Hold: true})
	e := r.start()
	r.produce(1)
	e.awaitProblem("no acknowledgement")
	r.produce(1)
	p := e.awaitPartition("the later batch is acknowledged", func(p engine.Partition) bool {
		return len(p.Pending) == 2 && p.Pending[1].State == engine.Acked
	})
	if p.Pending[0].State != engine.Retained || p.Durable != -1 || p.State != engine.Waiting || p.WaitingOn != "ack" {
		t.Errorf("partition: %+v", p)
	}
	r.wantCheckpoint("0", -1)

	slow.Remove()
	e.awaitPartition("the checkpoint moves", func(p engine.Partition) bool { return p.Checkpoint == 1 })
	e.stop()
	r.wantAll()
	if n := r.Snow.Requests(snow.Elastic); n != 2 {
		t.Errorf("%d requests for two batches", n)
	}
}

func TestAHubThatWasMadeAgainFailsTheMapping(t *testing.T) {
	t.Parallel()
	recreate := func(r *rig, events int) {
		r.hub = r.Hubs.CreateHub("orders", hubs.HubOptions{})
		r.produce(events)
	}
	for name, test := range map[string]struct {
		events int
		change func(*rig)
	}{
		"with fewer events":            {events: 5},
		"with more events":             {events: 50},
		"and the checkpoints are gone": {events: 50, change: func(r *rig) { _ = os.RemoveAll(filepath.Join(r.dir, ".evsnow")) }},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, setup{})
			r.produce(20)
			r.catchUp()
			recreate(r, test.events)
			if test.change != nil {
				test.change(r)
			}
			wantText(t, r.start().wait(), "made again", "is at 19", fmt.Sprint("ends at ", test.events-1), "evsnow reset --mapping orders")
			if r.rows() != 20 {
				t.Errorf("%d rows", r.rows())
			}
		})
	}
	t.Run("under a running mapping", func(t *testing.T) {
		r := newRig(t, setup{mode: "elastic"})
		r.produce(20)
		e := r.start()
		e.awaitDurable(20)
		recreate(r, 5)
		wantText(t, e.wait(), "made again", "is at 19", "ends at 4", "evsnow reset")
		r.wantCheckpoint("0", 19)
	})
	t.Run("and filled before the link notices", func(t *testing.T) {
		r := newRig(t, setup{})
		r.produce(20)
		e := r.start()
		e.awaitDurable(20)
		recreate(r, 50)
		wantText(t, e.wait(), "made again", "ends at 49", "evsnow reset")
		wantText(t, r.start().wait(), "made again", "ends at 49", "evsnow reset")
	})
}

func TestACheckpointThatDoesNotApplyFailsTheMapping(t *testing.T) {
	t.Parallel()
	for want, metadata := range map[string]string{
		"is at 99, beyond the end at 4": `{"sequence_number":99,"offset_string":"1"}`,
		"written for account OTHER":     `{"sequence_number":1,"offset_string":"1","snowflake_account":"OTHER"}`,
		"damaged":                       `{"sequence_number":"x"}`,
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t, setup{mode: "elastic"})
			r.produce(5)
			r.catchUp()
			db := r.sqlite()
			must(db.Exec("UPDATE ingestion_status SET metadata = ?", metadata))
			_ = db.Close()
			sent := r.Snow.Requests(snow.Elastic)
			wantText(t, r.start().wait(), want)
			if r.Snow.Requests(snow.Elastic) != sent {
				t.Error("reading started afresh")
			}
		})
	}
}

func TestExpiredEventsAreCountedAndReadingGoesOn(t *testing.T) {
	inBothModes(t, setup{}, func(t *testing.T, r *rig) {
		r.produce(10)
		r.catchUp()
		r.produce(90)
		r.hub.Expire("0", 39)
		r.produced["0"] = append(r.produced["0"][:10], r.produced["0"][40:]...)
		m := r.catchUp()
		r.wantDelivered()
		if m.Expired != 30 {
			t.Errorf("%d expired, want 30", m.Expired)
		}
		wantText(t, m.Problems, "30 events lost, sequence numbers 10 to 39")

		// With nothing left at all, the position still moves to the end, once.
		must(r.hub.Publish("0", amqp.NewMessage([]byte("x"))))
		r.hub.Expire("0", 100)
		if first, second := r.catchUp(), r.catchUp(); first.Expired != 1 || second.Expired != 0 || first.Lag != 0 {
			t.Errorf("then %d and %d expired, with lag %d", first.Expired, second.Expired, first.Lag)
		}
	})
}

func TestThrottlingPausesReadingAndKeepsTheChannel(t *testing.T) {
	s := setup{env: map[string]string{"MAX_BUFFER_MB": "1"}}
	inBothModes(t, s, func(t *testing.T, r *rig) {
		throttle := r.Snow.Inject(snow.Rule{Op: r.appendOp(), Status: http.StatusTooManyRequests})
		r.produce(10_000)
		e := r.start()
		m := e.await("a batch has been refused five times", func(m engine.Mapping) bool {
			if m.BufferedBytes > 1<<20+16<<10 {
				t.Fatalf("%d bytes are held", m.BufferedBytes)
			}
			return len(m.Partitions) > 0 && len(m.Partitions[0].Pending) > 0 && m.Partitions[0].Pending[0].Attempts > 5
		})
		if m.State != engine.Waiting || m.WaitingOn != "append" || r.hub.Delivered() == 10_000 || r.hub.Receivers() != 1 {
			t.Errorf("%s on %s, with %d events read by %d links", m.State, m.WaitingOn, r.hub.Delivered(), r.hub.Receivers())
		}
		throttle.Remove()
		e.awaitDurable(10_000)
		e.stop()
		r.wantDelivered()
		if r.channel(0).Opens > 1 {
			t.Errorf("the channel was opened %d times", r.channel(0).Opens)
		}
	})
}

func TestPassingTroubleIsRiddenOut(t *testing.T) {
	t.Parallel()
	refuse := func(op snow.Op, status int, code string) func(*rig) {
		return func(r *rig) {
			fault := r.Snow.Inject(snow.Rule{Op: op, Times: 2, Status: status, Code: code})
			r.produce(10)
			awaitFired(r.t, fault, 2)
		}
	}
	for name, trouble := range map[string]func(*rig){
		"408":                 refuse(snow.Append, 408, ""),
		"499":                 refuse(snow.Append, 499, ""),
		"503":                 refuse(snow.Append, 503, "ERR_GENERAL_EXCEPTION_RETRY_REQUEST"),
		"a bare 404":          refuse(snow.Append, 404, ""),
		"a stale token":       refuse(snow.Append, 400, "STALE_CONTINUATION_TOKEN_SEQUENCER"),
		"a missing channel":   refuse(snow.Append, 400, "ERR_CHANNEL_DOES_NOT_EXIST_OR_IS_NOT_AUTHORIZED"),
		"an unknown conflict": refuse(snow.Append, 409, "ERR_NEW"),
		"a status outage":     refuse(snow.Status, 500, ""),
		"an open in progress": func(r *rig) { r.Snow.Invalidate(""); refuse(snow.Open, 409, "ERR_OPEN_CHANNEL_IN_PROGRESS")(r) },
		"a login outage":      func(r *rig) { r.Snow.ExpireTokens(); refuse(snow.Exchange, 503, "")(r) },
		"a smaller limit":     func(r *rig) { r.Snow.SetBodyLimit(3000); r.produce(500) },
		"dropped connections": func(r *rig) { r.Hubs.DropConnections() },
		"detached links":      func(r *rig) { r.hub.DetachLinks() },
		"a new partition":     func(r *rig) { r.hub.AddPartitions(1) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, setup{})
			e := r.start()
			r.produce(10)
			e.awaitDurable(10)
			trouble(r)
			r.produce(10)
			r.wantAll()
			e.await("it runs again", func(m engine.Mapping) bool { return m.State == engine.Running })
			e.stop()
			r.wantOnceInOrder()
		})
	}
}

func TestAnEventHubsOutageIsShownAndRiddenOut(t *testing.T) {
	r := newRig(t, setup{})
	e := r.start()
	r.awaitReceivers(1)
	for n, trouble := range []func() (string, func()){
		func() (string, func()) { return "no connection to Event Hubs", r.Hubs.Outage() },
		func() (string, func()) { defer r.hub.DetachLinks(); return "throttling", r.Hubs.Busy() },
	} {
		shown, end := trouble()
		r.produce(10)
		e.awaitProblem(shown)
		e.await("it waits", func(m engine.Mapping) bool { return m.State == engine.Waiting })
		end()
		e.awaitDurable(10 * (n + 1))
	}
	e.stop()
	r.wantOnceInOrder()
}

func TestTokensThatExpireWhileIdleAreRenewed(t *testing.T) {
	inBothModes(t, setup{}, func(t *testing.T, r *rig) {
		e := r.start()
		r.produce(1)
		e.awaitDurable(1)
		r.Snow.ExpireTokens()
		if r.hub.ExpireTokens() != 1 {
			t.Fatal("no link had a token to expire")
		}
		r.produce(1)
		e.awaitDurable(2)
		e.stop()
		r.wantDelivered()
		if r.Snow.Requests(snow.Exchange) != 2 {
			t.Errorf("%d logins, want 2", r.Snow.Requests(snow.Exchange))
		}
	})
}

func TestAStallIsNamedAndEndsWithoutNewTraffic(t *testing.T) {
	t.Parallel()
	for waitingOn, stall := range map[string]func(*rig) int{
		"events": func(r *rig) int { return r.hub.StallLinks() },
		"commit": func(r *rig) int { return r.Snow.Wedge() },
	} {
		t.Run(waitingOn, func(t *testing.T) {
			r := newRig(t, setup{env: map[string]string{"INGESTION_TIMEOUT_SECONDS": "20"}})
			e := r.start()
			r.awaitReceivers(1)
			if stall(r) != 1 {
				t.Fatal("there was nothing to stall")
			}
			r.produce(10)
			e.await("it has stalled", func(m engine.Mapping) bool { return m.State == engine.Stalled && string(m.WaitingOn) == waitingOn })
			e.await("it has recovered", func(m engine.Mapping) bool { return m.State == engine.Running && m.Durable == 10 })
			e.stop()
			r.wantOnceInOrder()
		})
	}
}

func TestGapsAndOpaqueOffsets(t *testing.T) {
	inBothModes(t, setup{hub: hubs.HubOptions{SequenceStep: 7, OpaqueOffsets: true}}, func(t *testing.T, r *rig) {
		for range 2 {
			r.produce(30)
			if m := r.catchUp(); m.Lag != 0 || m.Expired != 0 {
				t.Errorf("lag %d, %d expired", m.Lag, m.Expired)
			}
		}
		r.wantDelivered()
		last := must(r.hub.Publish("0", amqp.NewMessage([]byte("x"))))[0]
		r.catchUp()
		_, metadata := r.checkpoint("0")
		wantText(t, metadata, fmt.Sprintf(`"sequence_number":%d,"offset_string":%q`, last.Sequence, last.Offset))
	})
}

func TestATokenAheadOfTheCheckpointWinsAndGetsItsOffset(t *testing.T) {
	r := newRig(t, setup{})
	r.produce(10)
	tokenAt := must(r.hub.Publish("0", amqp.NewMessage([]byte("x"))))[0]
	r.produced["0"] = append(r.produced["0"], "x")
	r.catchUp()
	_ = os.RemoveAll(filepath.Join(r.dir, ".evsnow"))
	r.produce(10)

	held := r.Snow.Inject(snow.Rule{Op: snow.Append, Hold: true})
	e := r.start()
	awaitFired(t, held, 1)
	_, metadata := r.checkpoint("0")
	wantText(t, metadata, fmt.Sprintf(`"sequence_number":10,"offset_string":%q`, tokenAt.Offset))
	held.Remove()
	e.awaitDurable(10)
	e.stop()
	r.wantOnceInOrder()
}

func TestLatestIsSavedBeforeTheFirstRead(t *testing.T) {
	s := setup{hub: hubs.HubOptions{Partitions: 2}, env: map[string]string{"EVENTHUBNAME_1_STARTING_POSITION_ON_NO_CHECKPOINT": "@latest"}}
	inBothModes(t, s, func(_ *testing.T, r *rig) {
		must(r.hub.Publish("0", amqp.NewMessage([]byte("too old"))))
		r.catchUp()
		r.hub.AddPartitions(1)
		r.produce(5)
		r.catchUp()
		r.wantDelivered()
	})
}

func TestARequestTakesAllThatHasGathered(t *testing.T) {
	r := newRig(t, setup{env: map[string]string{"SNOWFLAKE_1_BATCH": "5", "EVENTHUB_BATCH_TIMEOUT_SECONDS": "3600"}})
	e := r.start()
	r.produce(4)
	e.awaitPartition("four events wait", func(p engine.Partition) bool { return p.Received == 3 })
	first := r.Snow.Inject(snow.Rule{Op: snow.Append, Times: 1, Hold: true, When: func(q snow.Request) bool { return q.EndToken == "0_4" }})
	r.produce(1)
	awaitFired(t, first, 1)
	r.produce(995)
	e.awaitPartition("the rest wait", func(p engine.Partition) bool { return p.Received == 999 })
	first.Remove()
	e.awaitDurable(1000)
	if n := r.Snow.Requests(snow.Append); n != 2 {
		t.Errorf("%d requests, want 2", n)
	}
	r.wantOnceInOrder()
}

// addPayments adds a second mapping, on the Elastic channel.
func (r *rig) addPayments() (*hubs.Hub, *snow.Table) {
	for name, value := range map[string]string{
		"EVENTHUBNAME_2": "payments", "EVENTHUBNAME_2_CONSUMER_GROUP": "$Default", "SNOWFLAKE_2_CHANNEL_MODE": "elastic",
		"SNOWFLAKE_2_DATABASE": "db", "SNOWFLAKE_2_SCHEMA": "public", "SNOWFLAKE_2_TABLE": "payments",
	} {
		r.env[name] = value
	}
	return r.Hubs.CreateHub("payments", hubs.HubOptions{}), r.Snow.CreateTable("DB", "PUBLIC", "PAYMENTS", standin.WideColumns...)
}

func TestAStuckMappingStarvesNoOther(t *testing.T) {
	r := newRig(t, setup{env: map[string]string{"MAX_BUFFER_MB": "1"}})
	payments, _ := r.addPayments()
	stuck := r.Snow.Inject(snow.Rule{Op: snow.Elastic, Hold: true})
	defer stuck.Remove()
	for range 8000 {
		must(payments.Publish("0", amqp.NewMessage(bytes.Repeat([]byte("x"), 1000))))
	}
	e := r.start()
	eventually(t, "the stuck mapping has filled the buffer", func() bool { return e.Snapshot().Mappings[1].WaitingOn == "buffer" })
	r.produce(2000)
	e.awaitDurable(2000)
	r.wantOnceInOrder()
}

func TestOneFailureStopsTheOthersUnlessTheyAreToKeepGoing(t *testing.T) {
	r := newRig(t, setup{})
	payments, _ := r.addPayments()
	r.Snow.Inject(snow.Rule{Op: snow.Elastic, Status: http.StatusForbidden})
	must(payments.Publish("0", amqp.NewMessage([]byte("x"))))
	wantText(t, r.start().wait(), "payments: the role may not write")

	e := r.startWith(engine.Options{KeepGoing: true})
	eventually(t, "payments has failed", func() bool { return e.Snapshot().Mappings[1].State == engine.Failed })
	r.produce(10)
	e.awaitDurable(10)
	e.cancel()
	wantText(t, e.wait(), "payments: the role may not write")
	r.wantOnceInOrder()
}

func TestAReaderOutsideTheOwnershipTableIsGivenWayTo(t *testing.T) {
	r := newRig(t, setup{mode: "elastic"})
	first := r.start()
	r.awaitReceivers(1)
	r.env["EVSNOW_STATE_DIR"] = "elsewhere"
	second := r.start()
	wantText(t, first.wait(), "another program reads orders", "consumer group of its own")
	r.produce(5)
	second.awaitDurable(5)
}

func TestAnIdleMappingWritesNothing(t *testing.T) {
	r := newRig(t, setup{})
	r.produce(5)
	e := r.start()
	e.awaitPartition("all is checkpointed", func(p engine.Partition) bool { return p.Checkpoint == 4 })
	written := func() (at string) {
		db := r.sqlite()
		defer func() { _ = db.Close() }()
		_ = db.QueryRow("SELECT ts_inserted FROM ingestion_status").Scan(&at)
		return fmt.Sprint(at, r.Snow.Requests(snow.Status), r.Snow.Requests(snow.Append))
	}
	before, samples := written(), len(e.mapping().History)
	e.await("two more samples of the rate are taken", func(m engine.Mapping) bool { return len(m.History) >= samples+2 })
	if after := written(); after != before || !strings.Contains(before, "T") {
		t.Errorf("%q became %q", before, after)
	}
}
