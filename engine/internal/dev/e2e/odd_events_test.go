//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"evsnow/engine"
	"evsnow/engine/internal/dev/standin/oddamqp"
	"evsnow/engine/internal/dev/standin/queues"
	"evsnow/engine/internal/dev/standin/snow"
	"evsnow/engine/sandbox"
)

// produceEncoded adds an event to partition 0, with some sections before its body.
func (r *rig) produceEncoded(sections string) {
	body := fmt.Sprint("event ", len(r.produced["0"]))
	r.produced["0"] = append(r.produced["0"], body)
	must(r.hub.PublishEncoded("0", []byte(sections+oddamqp.Body(body))))
}

func TestValuesOfAnyAMQPTypeBecomeRows(t *testing.T) {
	const properties, system = "PROPERTIES", "SYSTEM_PROPERTIES"
	name := oddamqp.Text("p")
	cases := []struct{ sections, column, want string }{
		// The first event of a read fails in another way than the later ones.
		{oddamqp.Key(oddamqp.Int5), system, `"x-opt-partition-key": "5"`},
		{oddamqp.Properties(name, oddamqp.Price), properties, `{"p": "19.99"}`},
		{"", properties, `{}`},
		{oddamqp.Key(oddamqp.Int5), system, `"x-opt-partition-key": "5"`},
		{oddamqp.Key(oddamqp.Binary("k")), system, `"x-opt-partition-key": "k"`},
		{oddamqp.Properties(name, oddamqp.Euro), properties, `{"p": "\u20ac"}`},
		{oddamqp.Properties(oddamqp.Int5, name), properties, `{"5": "p"}`},
		{oddamqp.Properties(name, oddamqp.List(oddamqp.Map(oddamqp.Binary("k"), oddamqp.Price))), properties, `{"p": [{"k": "19.99"}]}`},
	}
	inBothModes(t, setup{}, func(t *testing.T, r *rig) {
		for _, c := range cases {
			r.produceEncoded(c.sections)
		}
		m := r.catchUp()
		r.wantDelivered()
		for _, row := range r.table.Rows() {
			var sequence int
			must(0, json.Unmarshal(row.Values["SEQUENCE_NUMBER"], &sequence))
			wantText(t, text(row.Values[cases[sequence].column]), cases[sequence].want)
		}
		if len(m.Problems) > 0 || m.Received != int64(len(cases)) {
			t.Errorf("%d received; %+v", m.Received, m.Problems)
		}
	})
}

// unknownType is a list that holds a type which AMQP does not have.
var unknownType = oddamqp.Properties(oddamqp.Text("p"), oddamqp.List("\x7f\x00\x00\x00\x00"))

func TestAnEventThatIsNotAMQPBecomesADeadLetterAsItCame(t *testing.T) {
	r := newRig(t, setup{})
	r.produce(2)
	must(r.hub.PublishEncoded("0", []byte(unknownType+oddamqp.Body("unreadable"))))
	r.produce(2)
	m := r.catchUp()
	r.wantOnceInOrder()
	var letter struct {
		Sequence int64 `json:"sequence_number"`
		Reason   string
		Record   []byte
	}
	must(0, json.Unmarshal(must(os.ReadFile(r.deadLetters()[0])), &letter))
	if m.DeadLetters != 1 || letter.Sequence != 2 || !strings.HasSuffix(string(letter.Record), unknownType+oddamqp.Body("unreadable")) {
		t.Errorf("%d counted; %+v", m.DeadLetters, letter)
	}
	wantText(t, letter.Reason, "0x7f")
	wantText(t, &r.evsnow(0, "dead-letters", "list").stdout, "0x7f")
}

func TestEventsFromBeforeThePositionAreNotSentAgain(t *testing.T) {
	inBothModes(t, setup{}, func(t *testing.T, r *rig) {
		r.produce(10)
		r.catchUp()
		r.hub.StartEarly(4)
		e := r.start()
		// On a quiet partition, a read holds nothing else.
		eventually(t, "the early events have come", func() bool { return r.hub.Delivered() >= 14 })
		r.produce(5)
		e.awaitDurable(5)
		r.Hubs.DropConnections()
		r.produce(5)
		e.awaitPartition("all is durable", func(p engine.Partition) bool { return p.Durable == 19 })
		e.stop()
		r.wantDelivered()
		if m := e.mapping(); r.rows() != 20 || m.Received != 10 || m.Durable != 10 || r.hub.EarlyStarts() < 2 {
			t.Errorf("%d rows, %d received and %d durable, after %d early starts", r.rows(), m.Received, m.Durable, r.hub.EarlyStarts())
		}
	})
}

func TestATokenGetsItsOwnOffsetFromALinkThatStartsEarly(t *testing.T) {
	r := newRig(t, setup{})
	r.produce(10)
	r.catchUp()
	_, want := r.checkpoint("0")
	// A token does not say where the mapping began.
	want = strings.Replace(want, `,"first_sequence_number":0`, "", 1)
	r.produce(10)
	must(0, os.RemoveAll(r.dir+"/.evsnow"))
	r.hub.StartEarly(4)
	e := r.startWith(engine.Options{Paused: true})
	e.awaitPartition("the token is saved", func(p engine.Partition) bool { return p.Checkpoint == 9 })
	if _, got := r.checkpoint("0"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAQueueTakesValuesOfAnyAMQPType(t *testing.T) {
	q := newQueueRig(t, "elastic", queues.Options{})
	q.writeSettings(queueSettings + `headers = { price = "price" }`)
	q.fill(1)
	for n := range 4 {
		q.sent = append(q.sent, fmt.Sprint("odd ", n))
		q.queue.Put(oddamqp.Message(n, []byte(q.sent[len(q.sent)-1])))
	}
	q.sent = append(q.sent, "€")
	q.queue.Put([]byte(oddamqp.Value(oddamqp.Euro)))
	q.queue.Put([]byte(unknownType + oddamqp.Body("unreadable")))
	q.fill(1)
	m := q.catchUp()
	q.awaitEveryID()
	var metadata string
	for _, row := range q.table.Rows() {
		metadata += string(row.Values["RECORD_METADATA"])
	}
	wantText(t, metadata, `"19.99"`)
	if counts := q.queue.Counts(); counts.Accepted != 8 || counts.Redelivered != 0 || q.rows() != 7 || m.DeadLetters != 1 {
		t.Errorf("%+v; %d rows and %d dead letters", counts, q.rows(), m.DeadLetters)
	}
}

func TestASingleRefusalForSizeMakesNoDeadLetter(t *testing.T) {
	inBothModes(t, setup{}, func(t *testing.T, r *rig) {
		e := r.start()
		for _, body := range []string{"small", fmt.Sprintf("%x", randomBytes(20<<10))} {
			fault := r.Snow.Inject(snow.Rule{Op: r.appendOp(), Times: 1, Status: 413})
			r.produced["0"] = append(r.produced["0"], body, body+".")
			must(r.hub.Publish("0", dataMessage(body)))
			awaitFired(t, fault, 1)
			must(r.hub.Publish("0", dataMessage(body+".")))
			e.await("both have left", func(m engine.Mapping) bool { return int(m.Durable+m.DeadLetters) >= len(r.produced["0"]) })
		}
		e.stop()
		if m := e.mapping(); m.DeadLetters != 0 || m.Received != 4 {
			t.Fatalf("%d received, and %d dead letters", m.Received, m.DeadLetters)
		}
		r.wantDelivered()
	})
}

func TestCountsAreOfEventsWhateverIsSentAgain(t *testing.T) {
	inBothModes(t, setup{lean: true}, func(t *testing.T, r *rig) {
		r.Snow.SetBodyLimit(3000)
		r.produce(500)
		for range 20 {
			must(r.hub.Publish("0", amqp.NewMessage(randomBytes(5000))))
		}
		r.produce(500)
		m := r.catchUp()
		r.wantDelivered()
		if m.Received != 1020 || m.Durable != 1000 || m.DeadLetters != 20 || len(r.deadLetters()) != 20 {
			t.Errorf("%d received, %d durable, %d dead letters in %d files", m.Received, m.Durable, m.DeadLetters, len(r.deadLetters()))
		}
	})
}

// A rewriter changes bytes on their way out, so that go-amqp can send a type that it does not know.
type rewriter struct {
	net.Conn
	*strings.Replacer
}

func (w rewriter) Write(b []byte) (int, error) { return w.Conn.Write([]byte(w.Replace(string(b)))) }

func TestAQuorumQueueTakesDecimalsAndChars(t *testing.T) {
	q := newQueueRig(t, "elastic", queues.Options{})
	err := startRabbit()
	q.useRabbitMQ(rabbit, err).writeSettings(queueSettings + `headers = { price = "price", currency = "currency" }`)
	q.fill(1)

	uuid := amqp.UUID([]byte(oddamqp.Price[1:]))
	socket := rewriter{
		must(net.Dial("tcp", strings.TrimPrefix(rabbit.URL, "amqp://"))),
		strings.NewReplacer("\x98"+oddamqp.Price[1:], oddamqp.Price, "\x70"+oddamqp.Euro[1:], oddamqp.Euro),
	}
	conn := must(amqp.NewConn(t.Context(), socket, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(queues.User, queues.Password)}))
	defer func() { _ = conn.Close() }()
	sender := must(must(conn.NewSession(t.Context(), nil)).NewSender(t.Context(), q.env["EAST_QUEUE"], nil))
	q.sent = append(q.sent, "odd")
	must(0, sender.Send(t.Context(), &amqp.Message{
		Data: [][]byte{[]byte("odd")}, ApplicationProperties: map[string]any{"price": uuid, "currency": uint32('€')},
	}, nil))

	q.fill(1)
	q.catchUp()
	q.awaitEveryID()
	q.wantEmpty()
	var metadata string
	for _, row := range q.table.Rows() {
		metadata += string(row.Values["RECORD_METADATA"])
	}
	wantText(t, metadata, `"19.99"`)
	if q.rows() != 3 || !strings.Contains(metadata, "€") && !strings.Contains(metadata, `\u20ac`) {
		t.Errorf("%d rows: %s", q.rows(), metadata)
	}
}

func TestTheSandboxsOddAndEarlyEventsLandOnce(t *testing.T) {
	r := newRig(t, setup{})
	box := must(sandbox.Start(sandbox.Options{Dir: filepath.Join(r.dir, "box"), CommitDelay: time.Millisecond}))
	defer func() { _ = box.Close() }()
	r.dir, r.env = box.Settings().Dir, nil
	p := r.spawn("run", "-c", box.Settings().File)
	for round := range int64(2) {
		must(0, box.Inject("odd-events"))
		eventually(t, "they have landed", func() bool { return box.Counts()[0].Landed >= 5*(round+1) })
		must(0, box.Inject("early-link"))
	}
	p.signal(os.Interrupt)
	p.wantStatus(0)
	if got := box.Counts()[0]; got.Produced != 10 || got.Landed != 10 {
		t.Errorf("%+v", got)
	}
}

func TestAGapThatOnlyOneLinkHasIsNotPassed(t *testing.T) {
	r := newRig(t, setup{})
	// The first is where a link begins.
	for _, skipped := range []int64{0, 15} {
		r.hub.SkipOnce("0", skipped)
		r.produce(10)
		r.catchUp()
	}
	r.wantOnceInOrder()
}
