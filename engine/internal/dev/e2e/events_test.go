//go:build unix

package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/creack/pty"

	"evsnow/engine"
	"evsnow/engine/internal/dev/standin/snow"
	"evsnow/engine/ops"
)

func fatesOf(events []ops.Event) (fates []string) {
	for _, e := range events {
		fates = append(fates, strings.TrimSuffix(fmt.Sprint(e.Sequence, " ", e.Fate, " ", e.Table), " "))
	}
	return fates
}

func wantFates(t testing.TB, events []ops.Event, want ...string) {
	t.Helper()
	if got := fatesOf(events); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestEachEventHasItsFateAndLookingMovesNothing(t *testing.T) {
	t.Parallel()
	for _, source := range []string{"hub", "kafka"} {
		t.Run(source, func(t *testing.T) {
			l := newLinesRig(t, source, "named", true)
			l.produce(2, 0, -1, 1, 1, 1)
			l.send([]byte(`{"lines":[{"price":1}]}`))
			l.caughtUp()
			l.produce(1)
			l.Snow.Exec("DELETE FROM "+linesTable+" WHERE SKU = '3-0'", "UPDATE "+linesTable+" SET PRICE = 2 WHERE SKU = '4-0'",
				"INSERT INTO "+linesTable+" SELECT * FROM "+linesTable+" WHERE SKU = '5-0'")
			queries := l.Snow.Requests(snow.Query)
			all := l.findEvents(ops.EventsOptions{})
			wantFates(t, all, "0 durable", "1 filtered", "2 dead_letter", "3 durable", "4 durable", "5 durable", "6 durable", "7 unread")
			wantText(t, fmt.Sprintf("%s %s %s", all[0].Body, all[0].Rows, all[2].Reason), `{"id":0,`, `"SKU":"0-1"`, "column PRICE")
			if l.Snow.Requests(snow.Query) != queries {
				t.Error("it ran SQL unasked")
			}
			wantFates(t, l.findEvents(ops.EventsOptions{Check: true}), "0 durable landed", "1 filtered absent", "2 dead_letter absent",
				"3 durable missing", "4 durable altered", "5 durable duplicated", "6 durable rejected", "7 unread absent")

			wantFates(t, l.findEvents(ops.EventsOptions{Count: 2}), "6 durable", "7 unread")
			wantFates(t, l.findEvents(ops.EventsOptions{Range: ops.Range{Partition: "0", From: "1"}, Count: 2}), "1 filtered", "2 dead_letter")
			wantFates(t, l.findEvents(ops.EventsOptions{Range: ops.Range{Partition: "0", From: "-1h", To: "0"}}), "0 durable")
			wantFates(t, l.findEvents(ops.EventsOptions{Where: `.lines[].sku == "0-1" # any of them`, Count: 1}), "0 durable")
			wantFates(t, l.findEvents(ops.EventsOptions{Contains: `"4-0"`}), "4 durable")
			if l.passed() != 7 {
				t.Errorf("the position has moved to %d", l.passed())
			}
		})
	}
}

func TestEventsFromTheCommandLine(t *testing.T) {
	r := newRig(t, setup{})
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	must(packer.Write([]byte(`{"order":"in-gzip"}`)))
	must(0, packer.Close())
	for _, body := range [][]byte{[]byte("\x1b]0;title\a plain"), {0xff, 0xfe}, packed.Bytes(), []byte("{\n \"order\": 12345678901234567890}"), {}} {
		must(r.hub.Publish("0", amqp.NewMessage(body)))
	}
	r.produce(30)
	newest := r.evsnow(0, "events")
	wantText(t, &newest.stdout, "34  20", `{"partition":0,"n":29}`)
	wantText(t, &newest.stderr, "the newest 20")
	first := r.evsnow(0, "events", "--from", "earliest", "--count", "5", "--json").stdout.String()
	wantText(t, first, `"partition":"0","sequence":0,"time":"20`, `"fate":"unread"`, `"body":"\u001b]0;title\u0007 plain"`,
		`"body":{"$base64":"//4="}`, `"body":{"order":"in-gzip"}`, `"body":{"order":12345678901234567890}`, `"body":""`)
	if strings.Count(first, "\n") != 5 {
		t.Errorf("not a line for each event:\n%s", first)
	}
	shown := r.evsnow(0, "events", "--contains", "plain", "--rows").stdout.String()
	if wantText(t, shown, "  row   {"); strings.Contains(shown, "\x1b") {
		t.Errorf("%q", shown)
	}
	wantText(t, &r.evsnow(0, "events", "--contains", "in-gzip").stdout, "in-gzip")
	found := r.evsnow(0, "events", "--where", ".order == 12345678901234567890")
	wantText(t, &found.stdout, " 3  20")
	wantText(t, &found.stderr, "the expression failed on 2 events")
	wantText(t, &r.evsnow(0, "events", "--where", `.n? == 99`).stderr, "No event was found")
	wantText(t, &r.evsnow(2, "events", "--where", `.order == ) 1`).stderr, ".order == <HERE>) 1")

	following := r.spawn("events", "--follow", "--json", "--count", "1")
	eventually(t, "the newest is shown", func() bool { return strings.Contains(following.stdout.String(), `"sequence":34`) })
	r.produce(3)
	eventually(t, "the new ones are", func() bool { return strings.Contains(following.stdout.String(), `"sequence":37`) })
	following.signal(os.Interrupt)
	if following.wantStatus(0); strings.Count(following.stdout.String(), "\n") != 4 {
		t.Errorf("followed:\n%s", &following.stdout)
	}
}

func TestEventsBesideARun(t *testing.T) {
	r := newRig(t, withBrowseGroup(setup{}))
	r.produce(7)
	e := r.start()
	e.awaitDurable(7)
	defer r.Snow.HoldCommits()()
	r.produce(1)
	e.awaitPartition("it is sent", func(p engine.Partition) bool { return p.Sent == 7 })
	must(0, e.Pause("orders", true))
	wantFates(t, r.findEvents(ops.EventsOptions{Count: 2, Live: e}), "6 durable", "7 in_flight")

	delete(r.env, "EVENTHUBNAME_1_BROWSE_CONSUMER_GROUP")
	var notes []string
	remembered := r.findEvents(ops.EventsOptions{Count: 3, Live: e, Note: func(text string) { notes = append(notes, text) }})
	wantFates(t, remembered, "5 durable", "6 durable", "7 in_flight")
	wantText(t, notes, "the run remembers", "browse_consumer_group")
	err := ops.Events(t.Context(), r.config(), ops.EventsOptions{Where: ".n == 0", Live: e}, func(ops.Event) error { return nil })
	wantText(t, err, "only the last few", "browse_consumer_group")
	if m := e.mapping(); m.ProblemCount != 0 {
		t.Errorf("the run was disturbed: %v", m.Problems)
	}
}

func TestALongCommandShowsItsProgressOnATerminalAndStopsCleanly(t *testing.T) {
	r := newRig(t, setup{})
	r.produce(5)
	r.catchUp()
	r.Snow.Inject(snow.Rule{Op: snow.Query, Hold: true, When: isStatement("SELECT")})
	screen, terminal, err := pty.Open()
	must(0, err)
	defer func() { _, _ = screen.Close(), terminal.Close() }()
	var shown output
	go func() { _, _ = io.Copy(&shown, screen) }()
	p := r.spawnAs(func(cmd *exec.Cmd) { cmd.Stderr = terminal }, "verify")
	eventually(t, "the progress shows", func() bool { return strings.Contains(shown.String(), "orders: counting in the table (") })
	p.signal(os.Interrupt)
	p.wantStatus(1)
	eventually(t, "the line is erased", func() bool { return strings.Contains(shown.String(), "\r\x1b[Kevsnow: stopped.") })
}
