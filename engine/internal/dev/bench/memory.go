//go:build linux

package main

import (
	"bytes"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/twmb/franz-go/pkg/kgo"

	"evsnow/engine/internal/dev/sample"
	"evsnow/engine/internal/dev/standin/kafka"
	"evsnow/engine/internal/dev/standin/queues"
	"evsnow/engine/internal/dev/standin/snow"
)

const (
	// The goals for peak resident memory, at default settings. The first is 300 MB with a tenth to spare.
	smallEventsMB, anyEventsMB = 270, 400

	// A backlog of large events is over 1 GB, so a run that reads all of it is far from the goal.
	largeEvents, largeBytes = 1200, 900_000

	// commitDelay is the slow end of what Snowflake takes. Rows are held for that long, so a run that catches up fills its buffer.
	commitDelay = 5 * time.Second
)

func reportPeak(what string, peak, most float64) {
	showWithGoal("peak MB, "+what, math.Round(peak), peak <= most, fmt.Sprint("at most ", most))
}

// await ends the benchmark, with the child's log, if the child gets stuck.
func (c *child) await(what string, condition func() bool) {
	for deadline := time.Now().Add(3 * time.Minute); !condition(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.kill()
			log.Panicf("gave up waiting until %s:\n%s", what, &c.output)
		}
	}
}

// refuse answers 429 to each request of a kind, or to those that match.
func (s *setup) refuse(op snow.Op, when func(snow.Request) bool) *snow.Fault {
	return s.Snow.Inject(snow.Rule{Op: op, When: when, Status: http.StatusTooManyRequests})
}

// peakWhileRefused ends the child once it has been refused, and its memory has stopped growing.
func (c *child) peakWhileRefused(refusal *snow.Fault) (peak float64) {
	defer refusal.Remove()
	c.await("Snowflake has refused a request", func() bool { return refusal.Fired() > 0 })
	for before := -1.0; peak >= before+1; {
		time.Sleep(4 * time.Second)
		before, peak = peak, c.peakMB()
	}
	c.kill()
	return peak
}

// peakUntilLanded stops the child once all the rows have landed, and makes sure that no more did.
func (c *child) peakUntilLanded(landed func() int64, rows int64) float64 {
	c.await("every event has landed", func() bool { return landed() >= rows })
	peak := c.peakMB()
	check(c.Process.Signal(syscall.SIGTERM))
	c.wait()
	if got := landed(); got != rows {
		log.Panicf("%d rows landed for %d events", got, rows)
	}
	return peak
}

func measureRefused() {
	for _, events := range []int{200_000, 2_000_000} {
		s := newSetup(setupOptions{partitions: 32, events: events, eventBytes: kib})
		refusal := s.refuse(snow.Append, nil)
		reportPeak(fmt.Sprint("32 partitions refused, a backlog of ", events), s.start(nil).peakWhileRefused(refusal), smallEventsMB)
		s.close()
	}
}

func measureCatchingUp() {
	s := newSetup(setupOptions{partitions: 32, events: 600_000, eventBytes: kib})
	defer s.close()
	s.Snow.SetCommitDelay(commitDelay)
	reportPeak("32 partitions catching up on 1 KiB events", s.start(nil).peakUntilLanded(s.landed, s.hub.Produced()), smallEventsMB)
}

func measureLargeEvents() {
	s := newSetup(setupOptions{partitions: 8, events: largeEvents, eventBytes: largeBytes})
	defer s.close()
	refusal := s.refuse(snow.Append, nil)
	reportPeak("900 KB events, 8 partitions refused", s.start(nil).peakWhileRefused(refusal), anyEventsMB)
}

// measureGrowingEvents lets the small events through, so the run has asked for many more when the large ones begin.
func measureGrowingEvents() {
	s := newSetup(setupOptions{partitions: 8, events: 80_000, eventBytes: kib})
	defer s.close()
	s.fill(largeEvents, largeBytes)
	refusal := s.refuse(snow.Append, func(q snow.Request) bool {
		for row := range bytes.Lines(q.Rows) {
			if len(row) >= largeBytes {
				return true
			}
		}
		return false
	})
	reportPeak("1 KiB events, then 900 KB ones that are refused", s.start(nil).peakWhileRefused(refusal), anyEventsMB)
}

func measureLargeMessages() {
	broker := must(queues.Start(queues.Options{}))
	defer broker.Close()
	queue, random := broker.Create(queueName, ""), rand.New(rand.NewPCG(1, 0))
	for n := range largeEvents {
		check(queue.Publish(amqp.NewMessage(sample.Order(random, strconv.Itoa(n), 1_000_000))))
	}
	s := newQueueSetup(broker.URL())
	defer s.close()
	refusal := s.refuse(snow.Elastic, nil)
	reportPeak("a queue of 1 MB messages, refused", s.start(nil).peakWhileRefused(refusal), anyEventsMB)
}

func measureCompressedRecords() {
	const records, recordBytes = 250_000, 5000
	random := rand.New(rand.NewPCG(1, 0))
	padded := func(id string) []byte {
		order := sample.Order(random, id, 330)
		return fmt.Appendf(nil, `{"order":%s,"padding":"%s"}`, order, strings.Repeat("x", recordBytes-len(order)))
	}
	var written kafka.Compression
	s := newKafkaSetupOf(1, 8, records, padded, kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.WithHooks(&written))
	defer s.close()
	show("5 KB Kafka records, compressed to one part in", math.Round(written.Ratio()))
	refusal := s.refuse(snow.Append, nil)
	reportPeak("8 partitions refused", s.run(nil).peakWhileRefused(refusal), anyEventsMB)
	s.Snow.SetCommitDelay(commitDelay)
	reportPeak("8 partitions catching up", s.run(nil).peakUntilLanded(s.landed, records), anyEventsMB)
}

func measureUnderLimit() {
	s := newSetup(setupOptions{partitions: 8, events: 100_000, eventBytes: kib})
	defer s.close()
	s.fill(largeEvents/3, largeBytes)
	s.fill(100_000, kib)
	s.Snow.SetCommitDelay(time.Second)
	peak := s.start([]string{"GOMEMLIMIT=256MiB"}).peakUntilLanded(s.landed, s.hub.Produced())
	show("events of 1 KiB and 900 KB, each of which landed", s.hub.Produced())
	reportPeak("a full run under GOMEMLIMIT=256MiB", peak, 256)
}
