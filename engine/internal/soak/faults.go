//go:build unix

package main

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"time"

	"evsnow/engine/internal/standin/snow"
)

// A fault returns once it is over, and reports whether it hit anything.
type fault func() bool

// commonFaults are those of every story.
func (w *world) commonFaults() map[string]fault {
	appends := func(rule snow.Rule) fault { return func() bool { return w.spell(rule, w.story.deliveries()...) } }
	faults := map[string]fault{
		"kill -9": func() bool { return w.end(syscall.SIGKILL) },
		"SIGTERM": func() bool { return w.end(syscall.SIGTERM) },
		"frozen process": func() bool {
			i := w.pick(false)
			return i != nil && i.signal(syscall.SIGSTOP) && w.last(2, 9) && i.signal(syscall.SIGCONT)
		},
		"lost replies":         appends(snow.Rule{LoseReply: true, Chance: 0.4}),
		"slow replies":         appends(snow.Rule{Delay: 2500 * time.Millisecond, Chance: 0.3}),
		"429 storm":            appends(snow.Rule{Status: http.StatusTooManyRequests, Chance: 0.9}),
		"503 storm":            appends(snow.Rule{Status: http.StatusServiceUnavailable}),
		"status outage":        func() bool { return w.spell(snow.Rule{Status: http.StatusInternalServerError}, snow.Status) },
		"invalidated channels": func() bool { return w.Snow.Invalidate("") > 0 },
		"expired tokens": func() bool {
			logins := w.Snow.Requests(snow.Exchange)
			w.Snow.ExpireTokens()
			return w.last(2, 3) && w.Snow.Requests(snow.Exchange) > logins
		},
	}
	if w.shared {
		faults["instance joining"] = w.join
	}
	return faults
}

// misbehave deals the faults in a new order each round, until the time is up and each has hit.
func (w *world) misbehave() {
	faults := w.commonFaults()
	maps.Copy(faults, w.story.faults())
	names := slices.Sorted(maps.Keys(faults))
	w.await("an instance is at work", func() bool { return w.pick(false) != nil })
	const overtime = 3 * time.Minute
	for end := time.Now().Add(*duration); w.ctx.Err() == nil; {
		deck := slices.Clone(names)
		w.mu.Lock()
		if time.Now().After(end) {
			deck = slices.DeleteFunc(deck, func(name string) bool { return w.fired[name] > 0 })
		}
		w.dice.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		w.mu.Unlock()
		if len(deck) == 0 {
			return
		}
		if time.Since(end) > overtime {
			w.fail(fmt.Errorf("these faults never hit anything: %v", deck))
		}
		// Within a round faults overlap, but none with itself.
		var round sync.WaitGroup
		for _, name := range deck {
			round.Go(func() {
				if faults[name]() {
					w.mu.Lock()
					defer w.mu.Unlock()
					w.fired[name]++
				}
			})
			w.last(0, 4)
		}
		round.Wait()
	}
}

// last waits some seconds. It is always true, so that it can stand between a fault's start and its end.
func (w *world) last(least, most int) bool {
	sleep(w.ctx, w.seconds(least, most))
	return true
}

func (w *world) spell(rule snow.Rule, ops ...snow.Op) (hit bool) {
	var injected []*snow.Fault
	for _, rule.Op = range ops {
		injected = append(injected, w.Snow.Inject(rule))
	}
	w.last(2, 6)
	for _, f := range injected {
		f.Remove()
	}
	return !slices.ContainsFunc(injected, func(f *snow.Fault) bool { return f.Fired() == 0 })
}

func (w *world) end(signal syscall.Signal) bool {
	i := w.pick(true)
	return i != nil && !i.doomed.Swap(true) && i.signal(signal)
}

// join goes from two instances to three, or from three to one and back to two.
func (w *world) join() bool {
	w.lock.Lock()
	defer w.lock.Unlock()
	if w.wanted = w.wanted%3 + 1; w.wanted == 1 {
		for _, i := range w.instances[min(len(w.instances), 1):] {
			i.doomed.Store(true)
			i.signal(syscall.SIGTERM)
		}
	}
	return w.wanted > 1
}
