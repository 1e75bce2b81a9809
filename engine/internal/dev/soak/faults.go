//go:build unix

package main

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"evsnow/engine/internal/dev/standin/snow"
)

// longSoak is the shortest soak that has time for a silence longer than ingestionTimeout.
const longSoak = 10 * time.Minute

// A fault returns once it is over, and reports whether it had an effect (a hit).
type fault func() bool

// commonFaults are the faults that every workload gets.
func (t *testbed) commonFaults() map[string]fault {
	appends := func(rule snow.Rule) fault {
		return func() bool { return t.injectBriefly(rule, t.workload.deliveries()...) }
	}
	faults := map[string]fault{
		"kill -9": func() bool { return t.endInstance(syscall.SIGKILL) },
		"SIGTERM": func() bool { return t.endInstance(syscall.SIGTERM) },
		"reloads": t.reload,
		"frozen process": func() bool {
			i := t.pick(false)
			return i != nil && i.signal(syscall.SIGSTOP) && t.pause(2, 9) && i.signal(syscall.SIGCONT)
		},
		"lost replies":     appends(snow.Rule{LoseReply: true, Chance: 0.4}),
		"slow replies":     appends(snow.Rule{Delay: 2500 * time.Millisecond, Chance: 0.3}),
		"429 storm":        appends(snow.Rule{Status: http.StatusTooManyRequests, Chance: 0.9}),
		"503 storm":        appends(snow.Rule{Status: http.StatusServiceUnavailable}),
		"Snowflake silent": func() bool { return t.silence(t.seconds(5, 15)) },
	}
	if t.shared {
		faults["instance joining"] = t.changeInstanceCount
	}
	if *duration >= longSoak {
		faults["Snowflake silent past the timeout"] = atMostEvery(longSoak, func() bool { return t.silence(ingestionTimeout * 5 / 4) })
	}
	// The other faults follow from how the rows travel.
	if slices.Contains(t.workload.deliveries(), snow.Append) {
		faults["status outage"] = func() bool { return t.injectBriefly(snow.Rule{Status: http.StatusInternalServerError}, snow.Status) }
		faults["invalidated channels"] = func() bool { return t.Snow.Invalidate("") > 0 }
	}
	for _, op := range t.workload.deliveries() {
		if op == snow.Append || op == snow.Elastic {
			faults["expired tokens"] = t.expireTokens
			faults["one 413 to a small "+string(op)+" request"] = func() bool { return t.refuseSmallRequest(op) }
		}
	}
	return faults
}

// atMostEvery is for a fault that takes much time or CPU. A try that hits nothing does not count.
func atMostEvery(interval time.Duration, f fault) fault {
	var lastHit time.Time
	return func() bool {
		if time.Since(lastHit) < interval || !f() {
			return false
		}
		lastHit = time.Now()
		return true
	}
}

// bulky is for a fault that produces megabytes. The stand-ins keep every event and row, so a longer soak must not have more of these.
func bulky(f fault) fault { return atMostEvery(*duration/25, f) }

func (t *testbed) expireTokens() bool {
	logins := t.Snow.Requests(snow.Exchange)
	t.Snow.ExpireTokens()
	return t.pause(2, 3) && t.Snow.Requests(snow.Exchange) > logins
}

// refuseSmallRequest does what a faulty proxy might. The rows fit, so they must land, and so must the large ones after them.
func (t *testbed) refuseSmallRequest(op snow.Op) bool {
	small := func(q snow.Request) bool { return len(q.Rows) < 4<<10 }
	return t.injectBriefly(snow.Rule{Status: http.StatusRequestEntityTooLarge, When: small, Times: 1}, op)
}

var everyOp = []snow.Op{
	snow.Hostname, snow.Exchange, snow.Open, snow.Append, snow.Elastic, snow.Status, snow.Drop,
	snow.InsertFiles, snow.Report, snow.History, snow.Login, snow.Query, snow.Chunk, snow.Logout,
}

// silence keeps the connections open, and answers no request until it ends.
func (t *testbed) silence(length time.Duration) bool {
	var held []*snow.Fault
	for _, op := range everyOp {
		held = append(held, t.Snow.Inject(snow.Rule{Op: op, Hold: true}))
	}
	sleep(t.ctx, length)
	for _, f := range held {
		f.Remove()
	}
	return slices.ContainsFunc(held, func(f *snow.Fault) bool { return f.Fired() > 0 })
}

// injectFaults runs the faults in a new order each round, until the time is up and each has had an effect.
func (t *testbed) injectFaults() {
	faults := t.commonFaults()
	maps.Copy(faults, t.workload.faults())
	names := slices.Sorted(maps.Keys(faults))
	const overtime = 3 * time.Minute
	for end := time.Now().Add(*duration); t.ctx.Err() == nil; {
		order := slices.Clone(names)
		t.mu.Lock()
		if time.Now().After(end) {
			order = slices.DeleteFunc(order, func(name string) bool { return t.fired[name] > 0 })
		}
		t.random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		t.mu.Unlock()
		if len(order) == 0 {
			return
		}
		if time.Since(end) > overtime {
			t.fail(fmt.Errorf("these faults never hit anything: %v", order))
		}
		// Within a round faults overlap, but none with itself.
		var round sync.WaitGroup
		for _, name := range order {
			round.Go(func() {
				if faults[name]() {
					t.mu.Lock()
					defer t.mu.Unlock()
					t.fired[name]++
				}
			})
			t.pause(0, 3)
		}
		round.Wait()
	}
}

// pause waits some seconds. It is always true, so that it can stand between a fault's start and its end.
func (t *testbed) pause(least, most int) bool {
	sleep(t.ctx, t.seconds(least, most))
	return true
}

func (t *testbed) injectBriefly(rule snow.Rule, ops ...snow.Op) (hit bool) {
	var injected []*snow.Fault
	for _, rule.Op = range ops {
		injected = append(injected, t.Snow.Inject(rule))
	}
	t.pause(2, 6)
	for _, f := range injected {
		f.Remove()
	}
	return !slices.ContainsFunc(injected, func(f *snow.Fault) bool { return f.Fired() == 0 })
}

func (t *testbed) endInstance(signal syscall.Signal) bool {
	i := t.pick(true)
	if i == nil && t.shared {
		// The first instance is never ended, so the next try needs a second one.
		t.lock.Lock()
		t.wanted = max(t.wanted, 2)
		t.lock.Unlock()
	}
	return i != nil && !i.stopping.Swap(true) && i.signal(signal)
}

// reload has an instance refuse some settings, and then take some for which each of its mappings restarts.
func (t *testbed) reload() bool {
	i := t.pick(false)
	if i == nil {
		return false
	}
	// No soak is as long as this interval, so it changes nothing else.
	settings := fmt.Sprintln("ERROR_POLL_SECONDS =", 1_000_000+t.intN(1_000_000))
	reloadWith := func(variables, answer string) bool {
		before := strings.Count(i.log(), answer)
		isAnswered := func() bool { return strings.Count(i.log(), answer) > before }
		must(0, os.Rename(t.write("next.env", variables), filepath.Join(t.dir, ".env")))
		i.signal(syscall.SIGHUP)
		t.await("a reload is answered", func() bool { return isAnswered() || i.stopping.Load() || i.ended() })
		return isAnswered()
	}
	wasRefused := reloadWith(settings+"MAX_CAPTURE_MB = soon\n", "the reload is refused")
	return reloadWith(settings, "msg=reloaded") && wasRefused
}

// changeInstanceCount goes from two instances to three, or from three to one and back to two.
func (t *testbed) changeInstanceCount() bool {
	t.lock.Lock()
	defer t.lock.Unlock()
	t.wanted = t.wanted%3 + 1
	if t.wanted == 1 {
		for _, i := range t.instances[min(len(t.instances), 1):] {
			i.stopping.Store(true)
			i.signal(syscall.SIGTERM)
		}
	}
	return t.wanted > 1
}
