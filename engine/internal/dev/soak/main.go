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
	"regexp"
	"sync"
	"time"

	"evsnow/engine/internal/dev/standin/minio"
	"evsnow/engine/internal/dev/standin/postgres"
	"evsnow/engine/internal/dev/standin/rabbitmq"
)

var (
	program  = flag.String("program", "bin/evsnow", "the program to soak")
	seed     = flag.Uint64("seed", 1, "decides the faults, their order and their lengths")
	only     = flag.String("only", "", "run the testbeds whose names match this")
	duration = flag.Duration("duration", 2*time.Minute, "how long the faults go on")
)

func main() {
	log.SetFlags(log.Ltime)
	flag.Parse()
	if err := soakAll(); err != nil {
		log.Fatalf("FAIL with seed %d (make soak SEED=%[1]d DURATION=%s)\n%v", *seed, *duration, err)
	}
	log.Printf("PASS with seed %d", *seed)
}

// A starter returns a testbed and its clean-up function. If a program is missing, the testbed is skipped, except in CI.
type starter func(seed uint64) (*testbed, func() error, error)

var starters = []struct {
	name  string
	start starter
}{
	{"sqlite", func(seed uint64) (*testbed, func() error, error) {
		return hubTestbed(nil, seed), func() error { return nil }, nil
	}},
	{"postgres", func(seed uint64) (*testbed, func() error, error) {
		database, err := postgres.Start()
		if err != nil {
			return nil, nil, err
		}
		return hubTestbed(database, seed), database.Close, nil
	}},
	{"kafka", kafkaTestbed},
	{"queue", standInQueueTestbed},
	{"rabbitmq", rabbitTestbed},
	{"export", exportTestbed},
	{"shaped", shapedTestbed},
	{"avro", avroTestbed},
}

// soakAll runs the testbeds side by side.
func soakAll() error {
	errs := make([]error, len(starters))
	var soaks sync.WaitGroup
	for i, s := range starters {
		if !must(regexp.MatchString(*only, s.name)) {
			continue
		}
		t, done, err := s.start(*seed<<3 | uint64(i))
		switch {
		case isNotInstalled(err) && os.Getenv("CI") == "":
			log.Printf("skipping %s: %v", s.name, err)
		case err != nil:
			errs[i] = err
		default:
			soaks.Go(func() {
				if err := errors.Join(t.soak(), done()); err != nil {
					errs[i] = fmt.Errorf("on %s, with logs in %s: %w", t.name, t.dir, err)
					log.Printf("failed %v", errs[i]) // The others may go on for hours.
				}
			})
		}
	}
	soaks.Wait()
	return errors.Join(errs...)
}

func isNotInstalled(err error) bool {
	return errors.Is(err, postgres.ErrNotInstalled) || errors.Is(err, minio.ErrNotInstalled) || errors.Is(err, rabbitmq.ErrNotInstalled)
}

// must panics on an error. It is for set-up, where there is nothing to recover.
func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}
