//go:build unix

package main

import (
	"database/sql"
	"errors"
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

	"evsnow/engine/internal/standin/snow"
)

// A fault returns once it is over, and reports whether it hit anything.
type fault func(w *world) bool

var faults = map[string]fault{
	"kill -9": func(w *world) bool { return w.end(syscall.SIGKILL) },
	"SIGTERM": func(w *world) bool { return w.end(syscall.SIGTERM) },
	"frozen process": func(w *world) bool {
		i := w.pick(false)
		return i != nil && i.signal(syscall.SIGSTOP) && w.last(2, 9) && i.signal(syscall.SIGCONT)
	},
	"lost replies": appends(snow.Rule{LoseReply: true, Chance: 0.4}),
	"slow replies": appends(snow.Rule{Delay: 2500 * time.Millisecond, Chance: 0.3}),
	"429 storm":    appends(snow.Rule{Status: http.StatusTooManyRequests, Chance: 0.9}),
	"503 storm":    appends(snow.Rule{Status: http.StatusServiceUnavailable}),
	"status outage": func(w *world) bool {
		return w.spell(snow.Rule{Status: http.StatusInternalServerError}, snow.Status)
	},
	"invalidated channels": func(w *world) bool { return w.Snow.Invalidate("") > 0 },
	"expired tokens": func(w *world) bool {
		logins := w.Snow.Requests(snow.Exchange)
		w.Snow.ExpireTokens()
		return w.last(2, 3) && w.Snow.Requests(snow.Exchange) > logins
	},
	"dropped links":         func(w *world) bool { return w.Hubs.DropConnections() > 0 },
	"stalled links":         func(w *world) bool { return w.ledgers()[w.intN(2)].hub.StallLinks() > 0 },
	"control-store outage":  (*world).cutStore,
	"instance joining":      (*world).join,
	"partitions added":      (*world).addPartitions,
	"state folder unusable": (*world).blockStateFolder,
}

// misbehave deals the faults in a new order each round, until the time is up and each has hit.
func (w *world) misbehave() {
	names := slices.Sorted(maps.Keys(faults))
	if w.database == nil {
		names = slices.DeleteFunc(names, func(name string) bool { return name == "instance joining" })
	}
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
				if faults[name](w) {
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

func appends(rule snow.Rule) fault {
	return func(w *world) bool { return w.spell(rule, snow.Append, snow.Elastic) }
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

func (w *world) addPartitions() bool {
	const most = 6
	l := w.ledgers()[w.intN(2)]
	if len(l.hub.Partitions()) == most {
		return false
	}
	l.hub.AddPartitions(1)
	return true
}

func (w *world) cutStore() bool {
	if w.database != nil {
		end := must(w.database.Outage(w.env["TARGET_DB"]))
		return w.last(2, 9) && must(true, end())
	}
	// Longer than a writer waits for SQLite's lock.
	db := must(sql.Open("sqlite", filepath.Join(w.dir, ".evsnow", "checkpoints.db")+"?_txlock=immediate&_pragma=busy_timeout(10000)"))
	lock, err := db.Begin()
	if err == nil && w.last(6, 8) {
		err = lock.Rollback()
	}
	return errors.Join(err, db.Close()) == nil
}

// blockStateFolder puts a file where the dead letters go, since permissions would not stop root, and makes one.
func (w *world) blockStateFolder() bool {
	state := filepath.Join(w.dir, ".evsnow")
	letters := filepath.Join(state, "dead-letters")
	_ = os.MkdirAll(state, 0o700)
	_ = os.Rename(letters, filepath.Join(state, fmt.Sprint("earlier-", time.Now().UnixNano()))) // There may be none yet.
	if os.WriteFile(letters, nil, 0o600) != nil {
		return false
	}
	complaints := func() (n int) {
		for _, file := range must(filepath.Glob(filepath.Join(w.dir, "run-*.log"))) {
			n += strings.Count(string(must(os.ReadFile(file))), "a dead letter cannot be written")
		}
		return n
	}
	before := complaints()
	w.ledgers()[w.intN(2)].produce(w.intN(1<<20), 1, huge)
	return w.last(4, 7) && must(complaints() > before, os.Remove(letters))
}
