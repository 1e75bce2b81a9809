//go:build unix

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"evsnow/engine/internal/dev/standin/snow"
	"evsnow/engine/ops"
)

const linesTable = "DB.PUBLIC.LINES"

// A linesRig splits, filters and casts events of one partition into rows that have their positions.
type linesRig struct {
	*basketRig
	// sequence is the name of the column that has the sequence number.
	sequence string
	// lines is the number of rows that each event should have, or -1 for a dead letter.
	lines []int
}

func newLinesRig(t testing.TB, source, route string, withItem bool) *linesRig {
	l := &linesRig{basketRig: newBasketRig(t, source, route), sequence: "SEQUENCE_NUMBER"}
	position := [][2]string{{"PARTITION_ID", "partition_id"}, {l.sequence, "sequence_number"}}
	if source == "kafka" {
		l.sequence = "KAFKA_OFFSET"
		position = [][2]string{{"KAFKA_PARTITION", "partition"}, {l.sequence, "offset"}}
	}
	if withItem {
		position = append(position, [2]string{"ITEM", "item"})
	}
	settings := "split = '.lines[]'\ncolumns = [{name = 'SKU', from = '.sku', type = 'VARCHAR'}, {name = 'PRICE', from = '.price', type = 'NUMBER(8,2)'}"
	columns := []snow.Column{{Name: "SKU", Type: "VARCHAR", NotNull: true}, {Name: "PRICE", Type: "NUMBER(8,2)"}}
	for _, c := range position {
		settings += fmt.Sprintf(", {name = %q, field = %q, type = 'NUMBER'}", c[0], c[1])
		columns = append(columns, snow.Column{Name: c[0], Type: "NUMBER"})
	}
	l.shape(settings+"]\n", "")
	l.table = l.Snow.CreateTable("DB", "PUBLIC", "LINES", columns...)
	return l
}

// produce sends an event for each count of rows.
func (l *linesRig) produce(counts ...int) {
	var bodies [][]byte
	for _, count := range counts {
		lines := []string{}
		for item := range count {
			lines = append(lines, fmt.Sprintf(`{"sku":"%d-%d","price":1.5}`, len(l.lines), item))
		}
		if count < 0 {
			lines = append(lines, `{"sku":"bad","price":"none"}`)
		}
		bodies = append(bodies, fmt.Appendf(nil, `{"id":%d,"lines":[%s]}`, len(l.lines), strings.Join(lines, ",")))
		l.lines = append(l.lines, count)
	}
	l.send(bodies...)
}

// wantEachRowOnce reads the table itself.
func (l *linesRig) wantEachRowOnce() {
	l.t.Helper()
	var want, got []string
	for sequence, count := range l.lines {
		for item := range count {
			want = append(want, fmt.Sprint(sequence, "-", item))
		}
	}
	for _, row := range l.table.Rows() {
		got = append(got, text(row.Values["SKU"]))
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		l.t.Errorf("the table differs (-want +landed):\n%.2000s", diff)
	}
}

// verify returns the only mapping's result.
func (r *rig) verify(options ops.VerifyOptions) ops.Verification {
	r.t.Helper()
	report, err := ops.Verify(r.t.Context(), r.config(), options)
	if err != nil || len(report.Mappings) != 1 || report.Mappings[0].Error != "" || report.OK != report.Mappings[0].OK {
		r.t.Fatalf("%v: %+v", err, report)
	}
	return report.Mappings[0]
}

var repairing = ops.VerifyOptions{Repair: func(ops.VerifyReport) bool { return true }}

func wantTally(t testing.TB, got ops.Verification, ok bool, want ops.Tally) {
	t.Helper()
	if got.Tally != want || got.OK != ok {
		t.Errorf("got OK %v and %+v\nwant OK %v and %+v\n%.1000s", got.OK, got.Tally, ok, want, fmt.Sprint(got.Findings, got.Notes))
	}
}

func sequencesOf(v ops.Verification, kind string) (sequences []int) {
	for _, f := range v.Findings {
		for sequence := f.First; f.Kind == kind && sequence <= f.Last; sequence++ {
			sequences = append(sequences, int(sequence))
		}
	}
	return sequences
}

func (r *rig) deleteOrders(first, last int) {
	r.Snow.Exec(fmt.Sprintf("DELETE FROM DB.PUBLIC.ORDERS WHERE PARTITION_ID = '0' AND SEQUENCE_NUMBER BETWEEN %d AND %d", first, last))
}

func (r *rig) findEvents(options ops.EventsOptions) (events []ops.Event) {
	r.t.Helper()
	if err := ops.Events(r.t.Context(), r.config(), options, func(e ops.Event) error {
		events = append(events, e)
		return nil
	}); err != nil {
		r.t.Fatal(err)
	}
	return events
}

// withBrowseGroup is for a hub that is looked at while it runs.
func withBrowseGroup(s setup) setup {
	s.hub.Groups, s.env = []string{"looking"}, map[string]string{"EVENTHUBNAME_1_BROWSE_CONSUMER_GROUP": "looking"}
	return s
}

// noteVerifyStatements adds those of verify and rejected, with the ones that they only print.
func noteVerifyStatements(t testing.TB, statements *sync.Map) {
	note := snow.Rule{Op: snow.Query, When: func(q snow.Request) bool { statements.Store(q.SQL, true); return false }}
	l := newLinesRig(alreadyParallel{t}, "hub", "named", true)
	l.produce(2, 2, 2)
	l.send([]byte(`{"lines":[{"price":1}]}`))
	l.caughtUp()
	k := newKafkaRig(alreadyParallel{t}, "named", snow.Options{})
	k.env["RAW_ROW_FORMAT"] = "record"
	k.writeSettings(kafkaSettings)
	k.fill("shop.a", 2)
	k.catchUp()
	l.Snow.Exec("DELETE FROM " + linesTable + " WHERE SKU = '0-0'")
	for table, r := range map[string]*rig{linesTable: l.rig, "RAW.KAFKA.A": k.rig} {
		r.Snow.Exec("INSERT INTO " + table + " SELECT * FROM " + table)
		r.Snow.Inject(note)
		r.rejectedRows(false)
		for _, deep := range []bool{false, true} {
			for _, statement := range r.verify(ops.VerifyOptions{Deep: deep}).RemoveDuplicates {
				statements.Store(statement, true)
			}
		}
	}
}
