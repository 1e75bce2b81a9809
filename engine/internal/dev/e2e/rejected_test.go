//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"evsnow/engine"
	"evsnow/engine/internal/dev/standin/snow"
	"evsnow/engine/ops"
)

func (r *rig) rejectedRows(all bool) []ops.RejectedRow {
	return must(ops.RejectedRows(r.t.Context(), r.config(), ops.RejectedOptions{All: all}))
}

func (r *rig) awaitRejections(n int) {
	eventually(r.t, "the rows are in ERROR_TABLE", func() bool { return len(r.table.Rejections()) >= n })
}

func TestRejectedRowsWaitAcrossRestartsUntilTheyAreSentAgain(t *testing.T) {
	inBothModes(t, setup{}, func(t *testing.T, r *rig) {
		must(r.hub.Publish("0", badRow("expires"), badRow("second"), badRow("third"), amqp.NewMessage(randomBytes(3<<20))))
		r.catchUp()
		r.awaitRejections(3)
		e := r.start()
		if r.elastic() {
			e.await("it knows only of the letter", func(m engine.Mapping) bool { return m.WaitingLetters == 1 && m.WaitingRejected == -1 })
			must(0, e.CheckRejected(t.Context(), "orders"))
		}
		e.await("it knows what waits", func(m engine.Mapping) bool { return m.WaitingLetters == 1 && m.WaitingRejected == 3 })
		e.stop()
		wantText(t, &r.evsnow(0, "rejected").stdout, "0_1", "CONTENT_TYPE", "Failed to cast", "rejected resend")
		wantText(t, &r.evsnow(0, "status").stdout, "1 dead letter waiting", "3 rejected rows waiting")
		wantText(t, &r.evsnow(0, "run", "--until-caught-up").stdout, "1 dead letter waiting", "3 rejected rows waiting")
		wantText(t, &r.evsnow(0, "rejected", "--from", "2099-01-01T00:00:00Z", "--json").stdout, `"rejected": []`)
		wantText(t, &r.evsnow(1, "rejected", "resend", "0_9").stderr, `called "0_9"`)
		wantText(t, &r.evsnow(1, "rejected", "resend", "0_1").stdout, "it has still not landed")
		if rows := r.rejectedRows(false); len(rows) != 3 {
			t.Errorf("a row that was rejected twice: %+v", rows)
		}

		r.Snow.Exec("ALTER TABLE DB.PUBLIC.ORDERS ALTER COLUMN CONTENT_TYPE SET DATA TYPE VARCHAR(1000)")
		r.hub.Expire("0", 0)
		wantText(t, &r.evsnow(0, "rejected", "resend").stdout, "landed")
		wantText(t, &r.evsnow(0, "rejected", "resend").stdout, "No rejected row is waiting")
		if got := slices.Sorted(slices.Values(r.landed()["0"])); !slices.Equal(got, []string{"expires", "second", "third"}) {
			t.Errorf("landed: %q", got)
		}
		if rows := r.rejectedRows(true); len(rows) != 3 || rows[0].State != "landed" {
			t.Errorf("%+v", rows)
		}
		e = r.start()
		if r.elastic() {
			must(0, e.CheckRejected(t.Context(), "orders"))
		}
		e.await("none waits", func(m engine.Mapping) bool { return m.WaitingRejected == 0 })
	})
}

func TestOnlyTheRejectedRowOfASplitEventIsSentAgainWithTodaysSettings(t *testing.T) {
	t.Parallel()
	for _, withItem := range []bool{true, false} {
		t.Run(fmt.Sprint("item ", withItem), func(t *testing.T) {
			l := newLinesRig(t, "kafka", "named", withItem)
			l.lines = []int{3, 1}
			l.send([]byte(`{"lines":[{"sku":"0-0"},{"code":"0-1"},{"sku":"0-2"}]}`), []byte(`{"lines":[{"code":"1-0"}]}`))
			l.caughtUp()
			wantTally(t, l.verify(ops.VerifyOptions{}), false, ops.Tally{Checked: 2, Rejected: 2})
			path := filepath.Join(l.dir, "config", "evsnow.toml")
			l.write("config/evsnow.toml", strings.Replace(string(must(os.ReadFile(path))), "'.sku'", "'.sku // .code'", 1))
			waiting := l.rejectedRows(false)
			i := slices.IndexFunc(waiting, func(r ops.RejectedRow) bool { return *r.Sequence == 0 })
			if len(waiting) != 2 || waiting[i].Partition != "shop.a/0" || waiting[i].Column != "SKU" {
				t.Fatalf("%+v", waiting)
			}
			l.evsnow(0, "rejected", "resend", waiting[i].ID)
			wantTally(t, l.verify(repairing), true, ops.Tally{Checked: 2, Landed: 2})
			l.evsnow(0, "rejected", "resend")
			l.wantEachRowOnce()
			if left := l.rejectedRows(false); len(left) != 0 {
				t.Errorf("%+v", left)
			}
		})
	}
}

func TestAQueuesRejectedRowsAreSentAsTheyWereStoredAndOnlyOnce(t *testing.T) {
	b := newBasketRig(t, "queue", "elastic")
	b.shape("columns = [{name = 'NOTE', field = 'content', type = 'VARCHAR'}]\n", "")
	b.table = b.Snow.CreateTable("DB", "PUBLIC", "LINES", snow.Column{Name: "NOTE", Type: "VARCHAR(4)"})
	b.send([]byte("the same"), []byte("the same"), []byte("longer than the others"))
	b.caughtUp()
	b.awaitRejections(3)
	if rows := b.rejectedRows(false); len(rows) != 3 || rows[0].Sequence != nil {
		t.Fatalf("%+v", rows)
	}
	b.Snow.Exec("ALTER TABLE " + linesTable + " ALTER COLUMN NOTE SET DATA TYPE VARCHAR(10)")
	for range 2 {
		wantText(t, &b.evsnow(1, "rejected", "resend").stdout, "it has still not landed")
	}
	if rows := b.rejectedRows(false); len(rows) != 1 || len(b.table.Rows()) != 2 {
		t.Errorf("%d have landed, and these wait: %+v", len(b.table.Rows()), rows)
	}
}
