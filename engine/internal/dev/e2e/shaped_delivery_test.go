//go:build unix

package e2e

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"evsnow/engine"
	"evsnow/engine/internal/dev/sample"
	"evsnow/engine/internal/dev/standin/snow"
)

var (
	// A queue has no Named channels.
	everySourceAndRoute = []string{
		"hub named", "hub elastic", "hub copy", "kafka named", "kafka elastic", "kafka snowpipe", "queue elastic", "queue copy",
	}
	streamedSources = []string{"hub named", "kafka elastic", "queue elastic"}

	fiveRows   = sample.Basket{Lines: 7}
	voidBasket = sample.Basket{Lines: 2, Void: true}
	// mixedBaskets are two with rows, and then two that are filtered.
	mixedBaskets = []sample.Basket{{Lines: 1}, fiveRows, voidBasket, {}}
)

func TestSplitAndFilteredEventsLandAsTypedRows(t *testing.T) {
	onBasketRigs(t, everySourceAndRoute, func(t *testing.T, b *basketRig) {
		// Nothing waits for the timeout, though the last events have no row.
		if b.prefix != "EAST_" {
			b.env[b.prefix+"BATCH_TIMEOUT_SECONDS"] = "3600"
		}
		b.add(1, voidBasket, sample.Basket{Lines: 4, Misfit: true})
		b.add(10, mixedBaskets...)
		m := b.caughtUp()
		b.wantRows(true)
		if m.Received != 42 || m.Durable != 20 || m.DeadLetters != 1 || m.Lag > 0 {
			t.Errorf("%+v", m)
		}
	})
}

func TestAWhollyFilteredPartitionMovesOnWithNoAppend(t *testing.T) {
	onBasketRigs(t, []string{"hub named", "kafka named", "kafka copy", "queue elastic"}, func(t *testing.T, b *basketRig) {
		b.env["EAST_MAX_UNSETTLED"] = "40"
		b.add(300, voidBasket)
		e := b.start()
		// The position is saved while it runs, and not only by the stop.
		eventually(t, "it has read", func() bool {
			return slices.ContainsFunc(e.Snapshot().Mappings, func(m engine.Mapping) bool { return m.Received == 300 })
		})
		eventually(t, "the position has passed them", func() bool { return b.passed() == 300 })
		e.stop()
		if sent := b.Snow.Requests(snow.Append) + b.Snow.Requests(snow.Elastic) + len(b.Snow.StagedFiles()); sent > 0 {
			t.Errorf("%d requests or files", sent)
		}
		b.add(1, fiveRows)
		if m := b.caughtUp(); m.Received != 1 {
			t.Errorf("a restart has %+v", m)
		}
		b.wantRows(true)
	})
}

func TestARowDoesNotHoldAQueuesCreditBehindFilteredMessages(t *testing.T) {
	b := newBasketRig(t, "queue", "elastic")
	b.env["EAST_MAX_UNSETTLED"], b.env["EAST_BATCH_TIMEOUT_SECONDS"] = "40", "3600"
	b.add(1, fiveRows)
	b.add(200, voidBasket)
	e := b.start()
	eventually(t, "all are accepted", func() bool { return b.passed() == b.events })
	e.stop()
	b.wantRows(true)
}

func TestATokenThatRetentionHasPassedLosesNothingBehindACheckpoint(t *testing.T) {
	b := newBasketRig(t, "hub", "named")
	b.add(1, fiveRows)
	e := b.start()
	e.awaitDurable(1)
	b.add(100, voidBasket)
	eventually(t, "the checkpoint has passed them", func() bool { return b.passed() == b.events })
	b.hub.Expire("0", 80)
	b.Snow.Invalidate("")
	b.add(1, fiveRows)
	b.add(100, voidBasket)
	reopened := e.await("all are read", func(m engine.Mapping) bool { return m.Durable == 2 && m.Received == 202 })
	b.add(100, voidBasket)
	eventually(t, "the checkpoint has passed those too", func() bool { return b.passed() == b.events })
	e.stop()
	b.hub.Expire("0", 280)
	b.add(1, fiveRows)
	if m := b.caughtUp(); m.Received != 1 || m.Expired != 0 || reopened.Expired != 0 {
		t.Errorf("%+v, and then %+v", reopened, m)
	}
	b.wantRows(true)
}

func TestA413PartsEventsAndNeverTheirRows(t *testing.T) {
	onBasketRigs(t, streamedSources, func(t *testing.T, b *basketRig) {
		b.add(30, sample.Basket{Lines: 60}, voidBasket)
		// Each of its rows would fit.
		b.send(sample.Basket{ID: 999, Lines: 3000}.Body())
		b.add(1, fiveRows)
		refused := b.Snow.Inject(snow.Rule{Op: b.appendOp(), Status: http.StatusRequestEntityTooLarge, When: func(q snow.Request) bool {
			b.wantWhole(q.Rows)
			return len(q.Rows) > 30<<10
		}})
		m := b.caughtUp()
		b.wantRows(b.route == "named")
		letters := b.letters()
		if len(letters) != 1 || refused.Fired() <= 4 || m.Received != 62 || m.Durable != 31 || m.DeadLetters != 1 {
			t.Fatalf("%+v, with %v", m, letters)
		}
		wantText(t, letters[0].Reason, "its 2000 rows are")
	})
}

func TestAReopenSendsWholeEventsAgainFromTheToken(t *testing.T) {
	b := newBasketRig(t, "hub", "named")
	commit := b.Snow.HoldCommits()
	e := b.start()
	var firstToken string
	b.Snow.Inject(snow.Rule{Op: snow.Append, Times: 1, When: func(q snow.Request) bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		firstToken = cmp.Or(firstToken, q.EndToken)
		return false
	}})
	for range 3 {
		b.add(5, mixedBaskets...)
		eventually(t, "the rows are accepted", func() bool { return b.channel(0).Uncommitted == len(b.wantedRows()) })
	}
	b.mu.Lock()
	b.Snow.CommitThrough(b.channel(0).Name, firstToken)
	b.mu.Unlock()
	b.awaitRows(1)
	b.Snow.Invalidate("")
	commit()
	e.await("all is durable", func(m engine.Mapping) bool { return m.Partitions[0].Durable == 59 })
	e.stop()
	b.wantRows(true)
	if m := e.mapping(); m.Received != 60 || m.Durable != 30 || b.channel(0).Opens != 2 {
		t.Errorf("%+v, on %+v", m, b.channel(0))
	}
}

func TestAKillLeavesNoEventInPart(t *testing.T) {
	ways := []string{"hub named", "hub copy", "kafka named", "kafka snowpipe", "queue elastic"}
	onBasketRigs(t, ways, func(t *testing.T, b *basketRig) {
		for round := range 2 {
			p := b.spawn("run")
			// A long filtered run lies between two requests or files.
			for range 2 {
				b.add(3, mixedBaskets...)
				b.add(50, voidBasket)
				b.awaitRows(len(b.wantedRows()))
			}
			if round == 0 {
				eventually(t, "the position has passed the last row", func() bool { return b.passed() == b.events })
			}
			before := b.rows()
			b.add(100, sample.Basket{Lines: 30}, voidBasket)
			b.awaitRows(before + 1)
			p.kill()
			// The next run saves no position of its own, so the last one has only tokens and files to go by.
			if b.prefix != "EAST_" {
				b.env[b.prefix+"CHECKPOINT_INTERVAL_SECONDS"] = "3600"
			}
		}
		b.add(1, fiveRows, voidBasket)
		b.caughtUp()
		b.wantRows(b.route != "elastic")
		if files := b.Snow.StagedFiles(); len(files) > 0 {
			t.Errorf("left %v", files)
		}
	})
}

// A file's name begins after the file before it, so the filtered events between them take the checkpoint into its range.
func TestALoadedFileIsFoundThoughTheCheckpointIsInsideItsRange(t *testing.T) {
	onBasketRigs(t, []string{"hub copy", "kafka copy"}, func(t *testing.T, b *basketRig) {
		b.add(1, fiveRows)
		p := b.spawn("run")
		b.awaitRows(5)
		b.add(100, voidBasket)
		eventually(t, "the position has passed them", func() bool { return b.passed() == 101 })
		lost := b.Snow.Inject(snow.Rule{Op: snow.Query, When: isStatement("COPY"), LoseReply: true})
		b.add(1, fiveRows)
		b.awaitRows(10)
		p.kill()
		lost.Remove()
		wantText(t, b.Snow.StagedFiles(), "/1-101.ndjson.gz")
		if b.passed() != 101 {
			t.Errorf("the position has passed %d", b.passed())
		}
		b.add(1, fiveRows)
		b.caughtUp()
		b.wantRows(true)
	})
}

func TestAFailedFileOfSplitEventsCountsEventsAndReplaysItsRows(t *testing.T) {
	b := newBasketRig(t, "hub", "copy")
	b.env["RAW_ON_LOAD_ERROR"], b.env["EVENTHUB_BATCH_TIMEOUT_SECONDS"] = "dead_letter", "3600"
	b.shape(sample.BasketShaping, "")
	columns := slices.Clone(basketColumns)
	// Snowflake alone knows that this column takes no NULL.
	columns[len(columns)-1].NotNull = true
	b.Snow.CreateTable("DB", "PUBLIC", "LINES", columns...)
	b.add(3, fiveRows, voidBasket)
	if m := b.caughtUp(); m.Received != 6 || m.DeadLetters != 3 || m.Durable != 0 || len(b.letters()) != 1 {
		t.Fatalf("%+v, with %v", m, b.letters())
	}
	b.table = b.Snow.CreateTable("DB", "PUBLIC", "LINES", basketColumns...)
	b.evsnow(0, "dead-letters", "replay")
	b.wantRows(true)
}

func gzipped(text string) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must(w.Write([]byte(text)))
	must(0, w.Close())
	return packed.Bytes()
}

func TestEachBadInputIsOneDeadLetterBetweenRowsThatLand(t *testing.T) {
	// The first line of each is good, and must not land.
	second := func(line string) []byte { return []byte(`{"id":0,"lines":[{"sku":"a"},` + line + `]}`) }
	const hostile = `confidential'); DROP TABLE LINES; --\u001b[2J`
	bad := []struct {
		body   []byte
		reason string
	}{
		{[]byte("confidential\x1b[2J"), "decode: it is not JSON"},
		{[]byte(`{"id":0,"lines":[{"sku":"a"}]} {"id"`), "decode: it is not JSON"},
		{[]byte(`{"id":0,"lines":"` + hostile + `"}`), "split: the expression failed"},
		{second(`{"sku":"` + hostile + `"}`), "item 1, column SKU: it has 40 characters, and the column takes 20"},
		{second(`{"sku":"b","price":1.005}`), "item 1, column PRICE: it has 3 digits after the point"},
		{second(`{"sku":"b","added_ms":"` + hostile + `"}`), "item 1, column ADDED_AT: it is not a time"},
		{second(`{"sku":["` + hostile + `"]}`), "item 1, column SKU: the expression failed"},
		{second(`{"spin":true}`), "item 1, where: the expression takes too long"},
		{gzipped(`{"id":0,"lines":[]}` + strings.Repeat(" ", 2<<20)), "decode: it inflates to over 1 MiB"},
		{second(strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000)), "max depth"},
	}
	onBasketRigs(t, []string{"hub named", "kafka copy", "queue elastic"}, func(t *testing.T, b *basketRig) {
		spinning := strings.Replace(sample.BasketShaping, ".void | not", "if .spin then until(false; .) else .void | not end", 1)
		b.shape(spinning, "max_inflated_mb = 1\n")
		for _, input := range bad {
			b.add(1, fiveRows)
			b.send(input.body)
		}
		b.add(1, fiveRows)
		var log output
		if err := b.startWith(engine.Options{UntilCaughtUp: true, Log: slog.New(slog.NewTextHandler(&log, nil))}).wait(); err != nil {
			t.Fatal(err)
		}
		b.wantRows(true)
		letters := b.letters()
		if len(letters) != len(bad) {
			t.Fatalf("the letters are %v", letters)
		}
		for i, letter := range letters {
			wantText(t, fmt.Sprintf("#%d# %s", letter.Sequence, letter.Reason), fmt.Sprintf("#%d#", 2*i+1), bad[i].reason)
		}
		if !strings.Contains(log.String(), "kept as a dead letter") || strings.Contains(log.String(), "confidential") {
			t.Errorf("it logs %s", &log)
		}
	})
}

func TestAThousandFailuresOverAllPartitionsFailTheMapping(t *testing.T) {
	k := newKafkaRig(t, "named", snow.Options{})
	k.writeSettings(strings.Replace(kafkaSettings, "\n[[mappings]]", sample.BasketShaping+"\n[[mappings]]", 1))
	must(0, k.kafka.CreateTopic("shop.a", 2, nil))
	var records []*kgo.Record
	for i := range 1200 {
		records = append(records, &kgo.Record{Topic: "shop.a", Partition: int32(i % 2), Value: sample.Basket{Misfit: true}.Body()})
	}
	must(0, k.kafka.Produce(t.Context(), records...))
	err := k.startWith(engine.Options{UntilCaughtUp: true}).wait()
	wantText(t, err, "1000 events in a row could not be shaped", "column PRICE", "evsnow preview")
	// The commits have passed just the events that are letters, so fixed settings and a replay send each event once.
	letters, passed := len((&basketRig{rig: k.rig}).letters()), k.committed("a", "shop.a", 0)+k.committed("a", "shop.a", 1)
	if letters < 1000 || int64(letters) != passed {
		t.Errorf("%d letters, and the commits have passed %d events", letters, passed)
	}
}
