//go:build unix

// Soak runs real evsnow processes under faults that overlap at random, and then
// accounts for every event. This process holds the stand-ins. Run it with `make soak`.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"sync"
	"time"

	"evsnow/engine/internal/standin/postgres"
)

var (
	program  = flag.String("program", "bin/evsnow", "the program to soak")
	seed     = flag.Uint64("seed", 1, "decides the faults, their order and their lengths")
	duration = flag.Duration("duration", 2*time.Minute, "how long the faults go on")
)

func main() {
	log.SetFlags(log.Ltime)
	flag.Parse()
	if err := soakBoth(); err != nil {
		log.Fatalf("FAIL with seed %d (make soak SEED=%[1]d DURATION=%s)\n%v", *seed, *duration, err)
	}
	log.Printf("PASS with seed %d", *seed)
}

// soakBoth runs one instance on SQLite and, beside it, up to three on Postgres.
func soakBoth() error {
	databases := []*postgres.Server{nil}
	switch database, err := postgres.Start(); {
	case errors.Is(err, postgres.ErrNotInstalled) && os.Getenv("CI") == "":
		log.Printf("skipping Postgres: %v", err)
	case err != nil:
		return err
	default:
		defer func() { _ = database.Close() }() // It holds nothing of worth by then.
		databases = append(databases, database)
	}
	errs := make([]error, len(databases))
	var soaks sync.WaitGroup
	for i, database := range databases {
		soaks.Go(func() {
			w := newWorld(database, *seed<<1|uint64(i))
			if errs[i] = w.soak(); errs[i] != nil {
				errs[i] = fmt.Errorf("on %s, with logs in %s: %w", w.backend, w.dir, errs[i])
			}
		})
	}
	soaks.Wait()
	return errors.Join(errs...)
}

// must is for setting the stage, where there is nothing to recover.
func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}
