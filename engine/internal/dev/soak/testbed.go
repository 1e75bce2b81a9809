//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"time"

	"evsnow/config"
	"evsnow/engine/internal/dev/standin"
	"evsnow/engine/internal/dev/standin/snow"
)

const (
	// commitDelay is within what the real service takes.
	commitDelay = 2 * time.Second
	// ingestionTimeout is how long evsnow lets a batch wait, outages aside.
	ingestionTimeout = 80 * time.Second
	// largeBytes is near the most that Event Hubs takes.
	largeBytes = 900_000
)

// A workload is some sources, their traffic and their faults, and the checks that nothing was lost.
type workload interface {
	// produceTraffic produces a little. It is called again and again while the faults last.
	produceTraffic()
	// faults are those besides the common ones.
	faults() map[string]fault
	// deliveries are the requests that carry its rows.
	deliveries() []snow.Op
	partitions() int
	// watch fails the soak if a checkpoint is ever ahead of what is durable.
	watch(context.Context)
	caughtUp() bool
	// check comes when every process has stopped.
	check()
}

// A testbed is the stand-ins, a workload, and the evsnow processes that run it.
type testbed struct {
	*standin.Cloud
	name, dir string
	workload  workload
	env       map[string]string
	// mappings are how the names in the log begin. shared says that several instances may run.
	mappings []string
	shared   bool
	instanceSet

	// ctx ends at the first failure, which is its cause.
	ctx  context.Context
	fail context.CancelCauseFunc

	mu     sync.Mutex
	random *rand.Rand
	fired  map[string]int
}

func newTestbed(name string, s workload, seed uint64, options snow.Options) *testbed {
	t := &testbed{
		name: name, workload: s, dir: must(os.MkdirTemp("", "evsnow-soak-")),
		random: rand.New(rand.NewPCG(seed, 0)), fired: map[string]int{},
	}
	t.ctx, t.fail = context.WithCancelCause(context.Background())
	options.CommitDelay, options.Seed, options.EchoReusedToken, options.DocumentedReplies = commitDelay, seed, seed&8 != 0, seed&16 != 0
	t.Cloud = must(standin.Start(false, options))
	t.env = t.Variables(t.write("key.p8", string(t.KeyPEM)))
	maps.Copy(t.env, map[string]string{
		"INGESTION_TIMEOUT_SECONDS":       fmt.Sprint(ingestionTimeout.Seconds()),
		"SNOWFLAKE_ACK_TIMEOUT_SECONDS":   "1",
		"SNOWFLAKE_CLOSE_TIMEOUT_SECONDS": "20",
	})
	return t
}

func (t *testbed) write(name, content string) string {
	return must(filepath.Join(t.dir, name), os.WriteFile(filepath.Join(t.dir, name), []byte(content), 0o600))
}

func (t *testbed) environ() (environ []string) {
	for name, value := range t.env {
		environ = append(environ, name+"="+value)
	}
	return environ
}

func (t *testbed) config() *config.Config {
	// This overrides the mistake that .env has while a reload is being refused.
	return must(config.Load(config.Options{Dir: t.dir, File: "evsnow.toml", Environ: append(t.environ(), "MAX_CAPTURE_MB=1")}))
}

func (t *testbed) intN(n int) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.random.IntN(n)
}

func (t *testbed) seconds(least, most int) time.Duration {
	return time.Duration(least*1000+t.intN((most-least)*1000)) * time.Millisecond
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// await gives up, and fails the soak, after long enough for any recovery.
func (t *testbed) await(what string, condition func() bool) {
	const timeout = 3 * time.Minute
	for deadline := time.Now().Add(timeout); !condition() && sleep(t.ctx, 200*time.Millisecond); {
		if time.Now().After(deadline) {
			t.fail(errors.New("gave up waiting until " + what))
		}
	}
}

// runToEnd runs a command that must succeed, once the other processes have stopped.
func (t *testbed) runToEnd(args ...string) {
	if out, err := t.command(args...).CombinedOutput(); err != nil {
		t.fail(fmt.Errorf("%v: %w\n%s", args, err, out))
	}
}

func (t *testbed) soak() error {
	t.wanted = 1
	var watching, producing sync.WaitGroup
	watch, endWatch := context.WithCancel(t.ctx)
	traffic, endTraffic := context.WithCancel(t.ctx)
	watching.Go(func() { t.workload.watch(watch) })
	watching.Go(func() { t.supervise(watch) })
	producing.Go(func() {
		// Past an hour the traffic is slower, so that the stand-ins can keep all of it.
		for sleep(traffic, max(50*time.Millisecond, *duration/72_000)) {
			t.workload.produceTraffic()
		}
	})

	t.await("an instance is at work", func() bool { return t.pick(false) != nil })
	leaveConsole := t.attachConsole(traffic)
	if t.shared {
		t.lock.Lock()
		t.wanted = 2
		t.lock.Unlock()
		watching.Go(func() { t.sampleDescriptors(watch) })
	}
	t.injectFaults()
	endTraffic()
	producing.Wait()
	t.await("every event is checkpointed", t.workload.caughtUp)
	leaveConsole()
	endWatch()
	watching.Wait()
	t.stopInstances()
	if t.ctx.Err() == nil {
		t.workload.check()
	}
	log.Printf("%s: faults that fired: %v", t.name, t.fired)
	if err := errors.Join(context.Cause(t.ctx), t.Close()); err != nil {
		return err
	}
	return os.RemoveAll(t.dir)
}
