//go:build unix

package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"evsnow/engine/internal/dev/standin/snow"
	"evsnow/engine/ops"
)

func TestASmokeRunWithAPersonsOwnEvents(t *testing.T) {
	l := newLinesRig(t, "hub", "named", false)
	l.write("mine.jsonl", "\ufeff"+`{"lines":[{"sku":"a","price":1},{"sku":"a","price":1}]}`+"\r\n\r\n"+`{"lines":[]}`+"\n"+`{"lines":[{"sku":"b"}]}`)
	for range 2 {
		wantText(t, &l.evsnow(0, "smoke", "--file", "mine.jsonl", "--yes", "--junit", "smoke.xml").stdout,
			"visible       3 of 3", "1 of the events are filtered", "PASS")
	}
	wantText(t, string(must(os.ReadFile(filepath.Join(l.dir, "smoke.xml")))), `<testcase classname="evsnow.smoke" name="orders"`, `failures="0"`)

	l.Snow.Inject(snow.Rule{Op: snow.Append, Rewrite: func(rows []byte) []byte {
		return bytes.ReplaceAll(rows, []byte(`"SKU":"b"`), []byte(`"SKU":"c"`))
	}})
	l.write("harmed.jsonl", `{"lines":[{"sku":"b"}]}`+"\n"+`{"lines":[{"price":2}]}`)
	wantText(t, &l.evsnow(1, "smoke", "--file", "harmed.jsonl", "--yes", "--junit", "smoke.xml").stdout, "1 altered: line 1", "1 rejected: line 2")
	wantText(t, string(must(os.ReadFile(filepath.Join(l.dir, "smoke.xml")))), `<failure message="1 altered: line 1"`)

	produced := l.hub.Produced()
	l.write("bad.jsonl", `{"lines":[{"sku":"a"}]}`+"\n"+`{"lines":[{"price":"none"}]}`)
	wantText(t, &l.evsnow(1, "smoke", "--file", "bad.jsonl", "--yes").stdout, "nothing was sent: line 2 would be a dead letter")
	if l.hub.Produced() != produced {
		t.Error("it sent some")
	}
}

func TestOwnEventsAreFoundByTheirValuesWhereRowsHaveNoPosition(t *testing.T) {
	onBasketRigs(t, []string{"queue elastic", "kafka named"}, func(t *testing.T, b *basketRig) {
		b.shape("columns = [{name = 'BODY', field = 'raw_body', type = 'VARIANT'}]\n", "")
		b.table = b.Snow.CreateTable("DB", "PUBLIC", "LINES", snow.Column{Name: "BODY", Type: "VARIANT"})
		b.write("mine.jsonl", `{"z": "<é>", "id": "x1"}`+"\n"+`{"z": "<é>", "id": "x1"}`+"\n"+`{"id": "x2"}`)
		for range 2 {
			wantText(t, &b.evsnow(0, "smoke", "--file", "mine.jsonl", "--yes").stdout, "visible       3 of 3", "PASS")
		}
		if b.route == "named" {
			// The rows of the earlier runs must not stand in for this one's.
			b.Snow.Inject(snow.Rule{Op: snow.Append, Rewrite: func(rows []byte) []byte { return bytes.ReplaceAll(rows, []byte("x2"), []byte("x1")) }})
			wantText(t, &b.evsnow(1, "smoke", "--file", "mine.jsonl", "--yes").stdout, "1 missing: line 3", "by their values")
		}
	})
}

func TestASmokeRunOfAKafkaMappingTriesEveryStream(t *testing.T) {
	k := newKafkaRig(t, "named", snow.Options{})
	k.fill("shop.a", 0)
	k.fill("shop.b", 0)
	k.Snow.Inject(snow.Rule{Op: snow.Append, Rewrite: func(rows []byte) []byte {
		if !bytes.Contains(rows, []byte(`"shop.b"`)) {
			return rows
		}
		return bytes.ReplaceAll(rows, []byte("9007199254740993"), []byte("0"))
	}})
	report := must(ops.Smoke(t.Context(), k.config(), ops.SmokeOptions{Mapping: "shop", Count: 2}))
	if report.Result != "FAIL" || report.Events != 4 || len(report.Altered) != 2 || !strings.Contains(report.Target, "RAW.KAFKA.B") {
		t.Errorf("%+v", report)
	}
}

func TestASmokeRunThatAnotherReaderBlocksSaysSo(t *testing.T) {
	k := newKafkaRig(t, "named", snow.Options{})
	k.fill("shop.a", 1)
	other := must(k.kafka.Client(kgo.ConsumerGroup("evsnow-a"), kgo.ConsumeTopics("shop.a"), kgo.DisableAutoCommit()))
	defer other.Close()
	must(0, other.PollFetches(t.Context()).Err())
	wantText(t, &k.evsnow(1, "smoke", "--yes", "--timeout", "5s").stdout, "not over after 5s: another reader", "evsnow-a", "group of its own")
}
