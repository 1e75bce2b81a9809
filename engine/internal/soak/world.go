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
	"evsnow/engine/internal/standin"
	"evsnow/engine/internal/standin/postgres"
	"evsnow/engine/internal/standin/snow"
)

// commitDelay is within what the real service takes.
const commitDelay = 2 * time.Second

// A world is the stand-ins, a Named and an Elastic mapping, and the processes that run them.
type world struct {
	*standin.Cloud
	backend, dir   string
	database       *postgres.Server
	env            map[string]string
	named, elastic *ledger
	fleet

	// ctx ends at the first failure, which is its cause.
	ctx  context.Context
	fail context.CancelCauseFunc

	mu    sync.Mutex
	dice  *rand.Rand
	fired map[string]int
}

func newWorld(database *postgres.Server, seed uint64) *world {
	w := &world{backend: "sqlite", dir: must(os.MkdirTemp("", "evsnow-soak-")), database: database, dice: rand.New(rand.NewPCG(seed, 0)), fired: map[string]int{}}
	w.ctx, w.fail = context.WithCancelCause(context.Background())
	w.Cloud = must(standin.Start(false, snow.Options{
		CommitDelay: commitDelay, Seed: seed, EchoReusedToken: seed&2 != 0, DocumentedReplies: seed&4 != 0,
		OnElastic: func(rows []byte) { w.elastic.acknowledge(rows) },
	}))
	w.named, w.elastic = newLedger(w.Cloud, "named"), newLedger(w.Cloud, "elastic")

	write := func(name, content string) string {
		return must(filepath.Join(w.dir, name), os.WriteFile(filepath.Join(w.dir, name), []byte(content), 0o600))
	}
	var settings string
	for n, mode := range []string{"named", "elastic"} {
		settings += fmt.Sprintf("[event_hubs.EVENTHUBNAME_%[1]d]\nname = %[2]q\nconsumer_group = '$Default'\n"+
			"[snowflake_configs.SNOWFLAKE_%[1]d]\ndatabase = 'DB'\nschema_name = 'PUBLIC'\ntable_name = %[2]q\nchannel_mode = %[2]q\n", n, mode) + standin.LeanRow
	}
	write("evsnow.toml", settings)
	w.env = w.Variables(write("key.p8", string(w.KeyPEM)))
	maps.Copy(w.env, map[string]string{
		"CONTROL_TABLE_BACKEND": "sqlite", "EVENTHUB_LOAD_BALANCING_INTERVAL": "1", "EVENTHUB_BATCH_TIMEOUT_SECONDS": "0.3", "EVENTHUB_CHECKPOINT_INTERVAL_SECONDS": "0.2",
		"INGESTION_TIMEOUT_SECONDS": "80", "SNOWFLAKE_ACK_TIMEOUT_SECONDS": "1", "SNOWFLAKE_CLOSE_TIMEOUT_SECONDS": "20",
	})
	if w.wanted = 1; database != nil {
		w.backend, w.wanted = "postgres", 2
		maps.Copy(w.env, must(database.NewDatabase()))
	}
	return w
}

func (w *world) environ() (environ []string) {
	for name, value := range w.env {
		environ = append(environ, name+"="+value)
	}
	return environ
}

func (w *world) config() *config.Config {
	return must(config.Load(config.Options{Dir: w.dir, File: "evsnow.toml", Environ: w.environ()}))
}

func (w *world) ledgers() []*ledger { return []*ledger{w.named, w.elastic} }

func (w *world) intN(n int) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.dice.IntN(n)
}

func (w *world) seconds(least, most int) time.Duration {
	return time.Duration(least*1000+w.intN((most-least)*1000)) * time.Millisecond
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
func (w *world) await(what string, condition func() bool) {
	const patience = 3 * time.Minute
	for deadline := time.Now().Add(patience); !condition() && sleep(w.ctx, 200*time.Millisecond); {
		if time.Now().After(deadline) {
			w.fail(errors.New("gave up waiting until " + what))
		}
	}
}

func (w *world) soak() error {
	var watching, trading sync.WaitGroup
	watch, endWatch := context.WithCancel(w.ctx)
	storm, endStorm := context.WithCancel(w.ctx)
	watching.Go(func() { w.watchCheckpoints(watch) })
	watching.Go(func() { w.supervise(watch) })
	trading.Go(func() {
		for sleep(storm, 50*time.Millisecond) {
			for _, l := range w.ledgers() {
				l.produce(w.intN(1<<20), w.intN(12), map[bool]eventKind{false: plain, true: bad}[w.intN(200) == 0])
			}
		}
	})

	w.misbehave()
	endStorm()
	trading.Wait()
	w.await("every event is checkpointed", w.caughtUp)
	endWatch()
	watching.Wait()
	w.disband()
	w.checkCounters()
	for _, l := range w.ledgers() {
		if w.ctx.Err() == nil {
			w.check(l)
		}
	}
	log.Printf("%s: faults that fired: %v", w.backend, w.fired)
	if err := errors.Join(context.Cause(w.ctx), w.Close()); err != nil {
		return err
	}
	return os.RemoveAll(w.dir)
}
