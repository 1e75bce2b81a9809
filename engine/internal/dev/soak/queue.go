//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"evsnow/engine/internal/dev/sample"
	"evsnow/engine/internal/dev/standin/queues"
	"evsnow/engine/internal/dev/standin/snow"
)

const queueName = "orders"

// A broker has the one queue of a queueStory.
type broker interface {
	// publish returns once the queue has the message.
	publish(encoded []byte)
	// settled is a number of messages that have certainly left the queue.
	settled() int
	// empty is asked when no process reads the queue.
	empty() bool
	faults(*queueWorkload) map[string]fault
}

// A queueWorkload is a mapping that reads a queue on two links, in each instance.
type queueWorkload struct {
	*testbed
	broker broker
	table  *snow.Table

	// publishing is held while a message is published. A body follows from its id, which is its index in kinds, and its kind.
	publishing sync.Mutex
	kinds      []eventKind

	acknowledging sync.Mutex
	acknowledged  map[int]bool
}

func queueTestbed(name, url string, b broker, seed uint64) *testbed {
	s := &queueWorkload{broker: b, acknowledged: map[int]bool{}}
	t := newTestbed(name, s, seed, snow.Options{OnElastic: s.acknowledge})
	s.testbed, t.shared, t.mappings = t, true, []string{"east"}
	s.table = t.Snow.CreateTable("DB", "PUBLIC", "MESSAGES",
		snow.Column{Name: "RECORD_CONTENT", Type: "VARIANT"}, snow.Column{Name: "RECORD_METADATA", Type: "VARIANT"})
	t.write("evsnow.toml", fmt.Sprintf(`mappings = [{ source = "EAST", target = "RAW" }]
snowflake_configs.RAW = { database = "DB", schema_name = "PUBLIC", table_name = "MESSAGES" }
[amqp_sources.EAST]
url = %q
queue = %q
links = 2
batch_timeout_seconds = 0.3
headers = { price = "price", currency = "currency" }
`, url, queueName))
	maps.Copy(t.env, map[string]string{"EAST_USERNAME": queues.User, "EAST_PASSWORD": queues.Password})
	return t
}

func (w *queueWorkload) deliveries() []snow.Op { return []snow.Op{snow.Elastic} }
func (w *queueWorkload) partitions() int       { return 2 }
func (w *queueWorkload) produceTraffic()       { w.produce(w.intN(4), plain) }

func (w *queueWorkload) faults() map[string]fault {
	faults := w.broker.faults(w)
	faults["900 KB bodies"] = bulky(func() bool { return w.produce(1, large) })
	return faults
}

func messageBody(id int, kind eventKind) []byte {
	size := 100
	if kind == large {
		size = largeBytes
	}
	return sample.Order(rand.New(rand.NewPCG(uint64(id), 0)), strconv.Itoa(id), size)
}

func messageID(body []byte) int {
	var order struct {
		ID int `json:"id,string"`
	}
	must(0, json.Unmarshal(body, &order))
	return order.ID
}

// produce always hits, since the last check looks for each message.
func (w *queueWorkload) produce(count int, kind eventKind) bool {
	w.publishing.Lock()
	defer w.publishing.Unlock()
	for range count {
		id := len(w.kinds)
		w.broker.publish(encode(id, messageBody(id, kind), kind))
		w.kinds = append(w.kinds, kind)
	}
	return true
}

func (w *queueWorkload) acknowledge(rows []byte) {
	w.acknowledging.Lock()
	defer w.acknowledging.Unlock()
	for line := range bytes.Lines(rows) {
		var row struct {
			Content json.RawMessage `json:"RECORD_CONTENT"`
		}
		must(0, json.Unmarshal(line, &row))
		w.acknowledged[messageID(row.Content)] = true
	}
}

func (w *queueWorkload) durable() int {
	w.acknowledging.Lock()
	defer w.acknowledging.Unlock()
	return len(w.acknowledged)
}

// watch counts what has left the queue first, and only then what is durable.
func (w *queueWorkload) watch(ctx context.Context) {
	for sleep(ctx, 100*time.Millisecond) {
		settled := w.broker.settled()
		if durable := w.durable(); settled > durable {
			w.fail(fmt.Errorf("%d messages have left the queue, but only %d are durable", settled, durable))
		}
	}
}

func (w *queueWorkload) caughtUp() bool { return w.durable() >= len(w.kinds) }

func (w *queueWorkload) check() {
	// A process that was killed near the end has given back messages that had landed.
	w.runToEnd("run", "--until-caught-up", "--max-duration", "2m")
	// By then the rows show, and the broker has taken back whatever that run held.
	sleep(w.ctx, commitDelay+time.Second)
	if !w.broker.empty() {
		w.fail(errors.New("the queue is not empty after the last run"))
	}

	rows, copies := w.table.Rows(), make([]int, len(w.kinds))
	for _, row := range rows {
		body := row.Values["RECORD_CONTENT"]
		id := messageID(body)
		if id >= len(w.kinds) || !bytes.Equal(body, messageBody(id, w.kinds[id])) {
			w.fail(fmt.Errorf("%d was never produced as it landed: %.200s", id, body))
			return
		}
		copies[id]++
	}
	if id := slices.Index(copies, 0); id >= 0 {
		w.fail(fmt.Errorf("%d is lost", id))
	}
	if w.ctx.Err() == nil {
		log.Printf("%s: %d produced, and each landed; %d rows came twice", w.name, len(w.kinds), len(rows)-len(w.kinds))
	}
}
