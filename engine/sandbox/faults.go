package sandbox

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"evsnow/engine/internal/dev/sample"
	"evsnow/engine/internal/dev/standin/registry"
	"evsnow/engine/internal/dev/standin/snow"
)

// A Fault is a kind of trouble that the sandbox can make. [Faults] lists them.
type Fault string

// faultDuration is the length of each fault that lasts a while.
const faultDuration = 6 * time.Second

type faultKind struct {
	fault  Fault
	about  string
	inject func(*Sandbox)
}

var faultKinds = []faultKind{
	{"slow-ack", "one Elastic acknowledgement takes up to 5 s", func(s *Sandbox) {
		s.cloud.Snow.Inject(snow.Rule{Op: snow.Elastic, Times: 1, Delay: s.between(3500*time.Millisecond, 5*time.Second)})
	}},
	{"throttle", "Snowflake answers every append with 429 for 6 s", func(s *Sandbox) { s.refuseAppends(http.StatusTooManyRequests) }},
	{"outage", "Snowflake answers every append with 503 for 6 s", func(s *Sandbox) { s.refuseAppends(http.StatusServiceUnavailable) }},
	{"invalid-channel", "the Named channels lose their uncommitted rows", func(s *Sandbox) { s.cloud.Snow.Invalidate("") }},
	{"lost-reply", "one append of each kind is stored, but its reply is lost", func(s *Sandbox) {
		s.cloud.Snow.Inject(snow.Rule{Op: snow.Append, Times: 1, LoseReply: true})
		s.cloud.Snow.Inject(snow.Rule{Op: snow.Elastic, Times: 1, LoseReply: true})
	}},
	{"expired-token", "every Snowflake token expires", func(s *Sandbox) { s.cloud.Snow.ExpireTokens() }},
	{"bad-row", "an order arrives that its table rejects", func(s *Sandbox) {
		s.produce(&s.orders, 1, "application/"+strings.Repeat("x-", 150))
	}},
	{"huge-event", "an order arrives that no request can hold", (*Sandbox).produceHuge},
	{"odd-events", "orders with an int key, a decimal, a char, and 900 KB", (*Sandbox).produceOdd},
	{"early-link", "the links that read orders restart 50 events too early", func(s *Sandbox) {
		s.orders.hub.StartEarly(50)
		s.orders.hub.DetachLinks()
		time.AfterFunc(faultDuration, func() { s.orders.hub.StartEarly(0) })
	}},
	{"swapped-row", "one smoke event is lost, and another is stored twice", func(s *Sandbox) {
		smoke := func(q snow.Request) bool { return len(smokeLines(q.Rows)) > 1 }
		s.cloud.Snow.Inject(snow.Rule{Op: snow.Append, When: smoke, Times: 1, Rewrite: func(rows []byte) []byte {
			return bytes.Replace(rows, smokeLines(rows)[0], smokeLines(rows)[1], 1)
		}})
	}},
	{"deleted-rows", "someone deletes 3 of the newest orders from their table", func(s *Sandbox) {
		s.tamper(20, "DELETE FROM "+ordersTable)
	}},
	{"doubled-rows", "someone inserts 3 of the newest orders again", func(s *Sandbox) {
		s.tamper(40, "INSERT INTO "+ordersTable+" SELECT * FROM "+ordersTable)
	}},
	{"altered-rows", "someone changes the bodies of 3 of the newest orders", func(s *Sandbox) {
		s.tamper(60, "UPDATE "+ordersTable+" SET BODY = '{}'")
	}},
	{"dropped-link", "Event Hubs drops every connection", func(s *Sandbox) { s.cloud.Hubs.DropConnections() }},
	{"stalled-link", "the links that read orders go silent", func(s *Sandbox) { s.orders.hub.StallLinks() }},
	{"burst", "20,000 orders arrive at once", func(s *Sandbox) { s.produce(&s.orders, 20_000, "application/json") }},
	{"telemetry-burst", "the event table gets 1,000 rows at once", func(s *Sandbox) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.telemetry.produce(s.random, 1000/sample.CallRows)
	}},
	{"false-positive", "the event table's stream says that it has rows", func(s *Sandbox) { s.telemetry.stream.Mislead() }},
	{"new-field", "the customers' Avro schema gains a field", (*Sandbox).addField},
	{"registry-down", "a new schema, while the registries are down for 6 s", failRegistries(registry.Down)},
	{"registry-slow", "a new schema, while the registries hang for 6 s", failRegistries(registry.Hang)},
	{"registry-login", "a new schema, while the registries refuse logins for 6 s", failRegistries(registry.Unauthorized)},
}

const ordersTable = "INGESTION.SALES.ORDERS"

// tamper runs a statement on up to three consecutive rows of one partition. percent says how far back they are among its newest 100.
func (s *Sandbox) tamper(percent int, statement string) {
	newest := s.cloud.Snow.Exec("SELECT PARTITION_ID, SEQUENCE_NUMBER FROM " + ordersTable + " ORDER BY 1, 2 DESC LIMIT 100")
	if len(newest) > 0 {
		row := newest[len(newest)*percent/100]
		s.cloud.Snow.Exec(fmt.Sprintf("%s WHERE PARTITION_ID = '%s' AND SEQUENCE_NUMBER BETWEEN %[3]s - 2 AND %[3]s",
			statement, row[0], row[1]))
	}
}

func smokeLines(rows []byte) [][]byte {
	return slices.DeleteFunc(slices.Collect(bytes.Lines(rows)), func(line []byte) bool {
		return !bytes.Contains(line, []byte("evsnow_smoke"))
	})
}

// Faults lists every kind.
func Faults() []Fault {
	faults := make([]Fault, len(faultKinds))
	for i, k := range faultKinds {
		faults[i] = k.fault
	}
	return faults
}

func (f Fault) kind() (faultKind, error) {
	if i := slices.IndexFunc(faultKinds, func(k faultKind) bool { return k.fault == f }); i >= 0 {
		return faultKinds[i], nil
	}
	return faultKind{}, fmt.Errorf("there is no fault %q; the faults are %v", f, Faults())
}

// About says in a line what the fault does. It is empty for an unknown one.
func (f Fault) About() string {
	k, _ := f.kind()
	return k.about
}

// Inject starts a fault now. One that lasts a while ends by itself.
func (s *Sandbox) Inject(f Fault) error {
	k, err := f.kind()
	if err == nil {
		k.inject(s)
	}
	return err
}

func (s *Sandbox) refuseAppends(status int) {
	for _, op := range []snow.Op{snow.Append, snow.Elastic} {
		time.AfterFunc(faultDuration, s.cloud.Snow.Inject(snow.Rule{Op: op, Status: status}).Remove)
	}
}

// injectInTurn injects the faults again and again. The first round is faster, so that a short demo shows every kind.
func (s *Sandbox) injectInTurn(faults []Fault) {
	for i, pause := 0, 2*time.Second; s.sleep(pause); i++ {
		_ = s.Inject(faults[i%len(faults)]) // Start has checked them.
		pause = s.between(8*time.Second, 16*time.Second)
		if i+1 < len(faults) {
			pause /= 4
		}
	}
}
