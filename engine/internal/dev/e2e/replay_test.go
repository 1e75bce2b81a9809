//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"evsnow/engine/internal/dev/standin"
	"evsnow/engine/internal/dev/standin/snow"
	"evsnow/engine/ops"
)

func (r *rig) wantDeadLetters(n int) {
	r.t.Helper()
	if letters := must(filepath.Glob(filepath.Join(r.dir, ".evsnow", "dead-letters", "*", "*"))); len(letters) != n {
		r.t.Fatalf("want %d dead letters, and there are %v", n, letters)
	}
}

// failFile leaves one dead letter: a file with a row that is too wide for the table, and n good rows on each side of it.
func failFile(t *testing.T, n int) *kafkaRig {
	k := newKafkaRig(t, "copy", snow.Options{})
	k.env["RAW_ON_LOAD_ERROR"], k.env["SHOP_BATCH_TIMEOUT_SECONDS"] = "dead_letter", "3600"
	k.writeSettings(kafkaSettings)
	k.createNarrowTable("VARCHAR(3)")
	must(0, k.kafka.CreateTopic("shop.a", 1, nil))
	k.fill("shop.a", n)
	k.produceLongKey()
	k.fill("shop.a", n)
	k.catchUp()
	k.wantDeadLetters(1)
	return k
}

func TestAReplayedFileKeepsTheRowsThatAreRejected(t *testing.T) {
	k := failFile(t, 3)
	for range 2 {
		out := k.evsnow(1, "dead-letters", "replay").stdout.String()
		wantText(t, out, "kept: Snowflake rejected 1 of")
		k.wantDeadLetters(1)
		if k.rows() != 6 || strings.Contains(out, "confidential") {
			t.Fatalf("%d rows have landed, and it said %s", k.rows(), out)
		}
	}
	k.createNarrowTable("VARCHAR")
	k.evsnow(0, "dead-letters", "replay")
	k.wantDeadLetters(0)
	if rows := k.tableRows("A"); len(rows) != 1 || text(rows[0].Values["VALUE"]) != "misfit" || len(k.Snow.Channels()) > 0 {
		t.Errorf("the new table has %v, and the channels are %v", rows, k.Snow.Channels())
	}
}

func TestALargeFileSaysHowManyRowsTheNextReplayRepeats(t *testing.T) {
	k := failFile(t, 100)
	out := k.evsnow(1, "dead-letters", "replay").stdout.String()
	if k.rows() != 200 {
		t.Fatalf("%d rows have landed", k.rows())
	}
	k.evsnow(1, "dead-letters", "replay")
	wantText(t, out, "rejected 1 of 201 rows", fmt.Sprintf("%d of them have landed", k.rows()-200))
}

func TestAnEventsLetterStaysUntilItsRowIsInTheTable(t *testing.T) {
	inBothModes(t, setup{}, func(t *testing.T, r *rig) {
		r.restoreFirstLetters()
		replay := func(status int) string {
			return r.evsnow(status, "dead-letters", "replay").stdout.String()
		}
		r.Snow.CreateTable("DB", "PUBLIC", "ORDERS", snow.Column{Name: "EVENT_BODY", Type: "VARCHAR(3)"})
		wantText(t, replay(1), "kept: Snowflake rejected 1 of 1 row")

		r.table = r.Snow.CreateTable("DB", "PUBLIC", "ORDERS", standin.WideColumns...)
		commit := r.Snow.HoldCommits()
		r.env["INGESTION_TIMEOUT_SECONDS"] = "1"
		wantText(t, replay(1), "kept: its rows are not durable after 1s")
		delete(r.env, "INGESTION_TIMEOUT_SECONDS")
		commit()

		lost := r.Snow.Inject(snow.Rule{Op: snow.Append, LoseReply: true, Times: 1})
		down := r.Snow.Inject(snow.Rule{Op: snow.Status, Status: http.StatusServiceUnavailable, Times: 1})
		wantText(t, replay(0), "replayed")
		if r.rows() != 1 || lost.Fired() != 1 || down.Fired() != 1 {
			t.Errorf("%d rows, after %d lost replies and %d refusals", r.rows(), lost.Fired(), down.Fired())
		}
		wantText(t, replay(0), "no dead letters")
	})
}

func TestAFloodOfOlderLettersListsAndReplaysOnceEach(t *testing.T) {
	r := newRig(t, setup{snow: snow.Options{CommitDelay: 100 * time.Millisecond}})
	r.restoreFirstLetters()
	stored := must(filepath.Glob(filepath.Join(r.dir, ".evsnow", "dead-letters", "orders-*", "*")))[0]
	for n := range 99 {
		must(0, os.Link(stored, filepath.Join(filepath.Dir(stored), fmt.Sprint("copy", n, ".json"))))
	}
	letters := must(ops.DeadLetters(t.Context(), r.config(), ""))
	for _, letter := range letters {
		if !strings.Contains(string(letter.Body), `{"from":"a hub"}`) || letter.Size < len(letter.Body) || letter.Error != "" {
			t.Fatalf("%+v", letter)
		}
	}
	must(ops.Replay(t.Context(), r.config(), ""))
	left := must(ops.DeadLetters(t.Context(), r.config(), ""))
	if len(letters) != 100 || r.rows() != 100 || len(left) > 0 || len(r.Snow.Channels()) > 0 {
		t.Errorf("%d letters gave %d rows, and left %d letters and %d channels", len(letters), r.rows(), len(left), len(r.Snow.Channels()))
	}
}

func TestAFilesLetterStaysIfTheTableWouldLoseItsValuesOrCannotBeChecked(t *testing.T) {
	k := failFile(t, 1)
	k.Snow.CreateTable("RAW", "KAFKA", "A", snow.Column{Name: "TOPIC", Type: "VARCHAR"})
	wantText(t, &k.evsnow(1, "dead-letters", "replay").stdout, "every body would be lost")
	k.Snow.Inject(snow.Rule{Op: snow.Login, Status: 403})
	wantText(t, &k.evsnow(1, "dead-letters", "replay").stdout, "cannot be checked")
	k.wantDeadLetters(1)
}
