//go:build linux

package main

import (
	_ "embed"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/Azure/go-amqp"

	"evsnow/engine/internal/dev/standin/postgres"
	"evsnow/engine/internal/dev/standin/snow"
)

const kib = 1024

func measureCPU() {
	s := newSetup(setupOptions{partitions: 8, events: 200_000, eventBytes: kib})
	defer s.close()
	r := interleave(s.floorCPU, s.productCPU(), s.productCPU("-c", "lean.toml"))
	reportCPU(r, 1.35, "the evsnow row")
	reportFloors("the lean row", r[2], r[0], 1.15)
}

// reportCPU compares the sides with the floor, which comes first in r.
func reportCPU(r []samples, most float64, sides ...string) {
	show("floor, µs for each 1 KiB event", r[0])
	for i, side := range sides {
		reportFloors(side, r[i+1], r[0], most)
	}
}

func reportFloors(side string, micros, floor samples, most float64) {
	show(side+", µs", micros)
	ratio := micros.dividedBy(floor)
	showWithGoal(side+", in floors", ratio, ratio.median() <= most, fmt.Sprint("at most ", most))
}

func measureVariants() {
	for name, o := range map[string]setupOptions{
		"100-byte events": {partitions: 8, events: 200_000, eventBytes: 100},
		"over TLS":        {partitions: 8, events: 100_000, eventBytes: kib, tls: true},
	} {
		s := newSetup(o)
		r := interleave(s.floorCPU, s.productCPU())
		show(name+", µs", r[1])
		show(name+", in floors", r[1].dividedBy(r[0]))
		s.close()
	}
}

func measurePartitions() {
	few, many := newSetup(setupOptions{partitions: 32, events: 400_000, eventBytes: kib}), newSetup(setupOptions{
		partitions: 320, events: 400_000, eventBytes: kib,
	})
	defer few.close()
	defer many.close()
	r := interleave(few.productCPU(), many.productCPU(), few.floorCPU, many.floorCPU)
	ours, floors := r[1].dividedBy(r[0]), r[3].dividedBy(r[2])
	show("CPU for each event, 320 partitions against 32", ours)
	show("the same for the floor", floors)
	ratio := ours.dividedBy(floors)
	showWithGoal("our growth against the floor's", ratio, ratio.median() <= 1.1, "at most 1.1")
}

func measureDelay() {
	// Long enough for several rounds of commits.
	s := newSetup(setupOptions{partitions: 32, events: 600_000, eventBytes: kib})
	defer s.close()
	delayed := func(op snow.Op, reply, commit time.Duration, env ...string) func() float64 {
		return func() float64 {
			s.Snow.SetCommitDelay(commit)
			defer s.Snow.Inject(snow.Rule{Op: op, Delay: reply}).Remove()
			return s.throughput(env...)
		}
	}
	const elastic = "SNOWFLAKE_CHANNEL_MODE=elastic"
	r := interleave(delayed(snow.Append, 0, 0), delayed(snow.Append, 20*time.Millisecond, 5*time.Second),
		delayed(snow.Elastic, 0, 0, elastic), delayed(snow.Elastic, 200*time.Millisecond, 0, elastic))
	for i, name := range []string{"Named, 20 ms appends and 5 s commits", "Elastic, 200 ms acknowledgements"} {
		show(name+": events a second", r[2*i+1])
		ratio := r[2*i+1].dividedBy(r[2*i])
		showWithGoal("against no delay", ratio, ratio.median() >= 0.85, "at least 0.85")
	}
}

var enqueuedTime = regexp.MustCompile(`"enqueued_time":"([^"]+)"`)

func measureLatency() {
	s := newSetup(setupOptions{partitions: 32})
	defer s.close()
	const events = 400
	waits := make(chan float64, events)
	s.Snow.Inject(snow.Rule{Op: snow.Append, When: func(q snow.Request) bool {
		for _, match := range enqueuedTime.FindAllSubmatch(q.Rows, -1) {
			waits <- float64(time.Since(must(time.Parse(time.RFC3339, string(match[1])))).Milliseconds())
		}
		return false
	}})
	defer s.start(nil).kill()
	s.awaitReceivers()
	var all samples
	for n := range events {
		// No partition gets a second event before its first has left, so each waits the whole timeout.
		must(s.hub.Publish(strconv.Itoa(n%32), amqp.NewMessage([]byte("{}"))))
		time.Sleep(40 * time.Millisecond)
	}
	for range events {
		all = append(all, <-waits)
	}
	p99 := slices.Sorted(slices.Values(all))[events*99/100]
	showWithGoal("p99 ms from enqueue to append, batch timeout 1 s", p99, p99 <= 1100, "at most 1100")
}

func measureIdle() {
	s := newSetup(setupOptions{partitions: 32, events: 32, eventBytes: kib})
	defer s.close()
	for _, side := range []struct {
		name  string
		start func() *child
		most  float64
	}{{"evsnow run", func() *child { return s.start(nil) }, 1}, {"the console", s.startConsole, 2}} {
		c := side.start()
		s.awaitReceivers()
		time.Sleep(5 * time.Second)
		const span = 20 * time.Second
		before := c.cpu()
		time.Sleep(span)
		percent := 100 * float64(c.cpu()-before) / float64(span)
		c.kill()
		showWithGoal("% of a core, 32 idle partitions, "+side.name, fmt.Sprintf("%.2f", percent),
			percent < side.most, fmt.Sprint("under ", side.most))
	}
}

//go:embed receive.py
var pythonReceiver string

func measurePython() {
	const python = "/usr/bin/python3"
	if exec.Command(python, "-c", "import azure.eventhub").Run() != nil {
		show("skipped", "it needs Debian's python3-azure")
		return
	}
	s := newSetup(setupOptions{partitions: 8, events: 60_000, eventBytes: kib, tls: true})
	defer s.close()
	r := interleave(s.productCPU(), func() float64 {
		c := s.command(nil, python, "-c", pythonReceiver, fmt.Sprint(s.hub.Produced()))
		check(c.Start())
		return s.microsPerEvent(c)
	})
	show("Python's azure-eventhub, only receiving, over TLS, µs", r[1])
	ratio := r[0].dividedBy(r[1])
	showWithGoal("the whole pipeline against that", ratio, ratio.median() < 1, "under 1")
}

func measurePostgres() {
	database, err := postgres.Start()
	if errors.Is(err, postgres.ErrNotInstalled) {
		show("skipped", err)
		return
	}
	check(err)
	defer func() { check(database.Close()) }()
	s := newSetup(setupOptions{partitions: 32, events: 400_000, eventBytes: kib})
	defer s.close()
	r := interleave(func() float64 { return s.throughput() }, func() float64 {
		var env []string
		for name, value := range must(database.NewDatabase()) {
			env = append(env, name+"="+value)
		}
		return s.throughput(env...)
	})
	show("events a second, 32 partitions, on SQLite", r[0])
	show("on Postgres", r[1])
	ratio := r[1].dividedBy(r[0])
	showWithGoal("Postgres against SQLite", ratio, ratio.median() >= 0.95, "at least 0.95")
}
