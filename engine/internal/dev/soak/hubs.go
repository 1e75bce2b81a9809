//go:build unix

package main

import (
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"evsnow/engine/internal/dev/standin"
	"evsnow/engine/internal/dev/standin/postgres"
	"evsnow/engine/internal/dev/standin/snow"
)

// hubRow is the lean row, with the fields that an odd event makes hard to write.
var hubRow = strings.TrimSuffix(standin.LeanRow, "]\n") + `  { name = "PARTITION_KEY", field = "partition_key", type = "VARCHAR" },
  { name = "PROPERTIES", field = "properties", type = "VARCHAR" },
]
`

// A hubWorkload is a Named and an Elastic mapping from Event Hubs, with checkpoints on SQLite or on Postgres.
type hubWorkload struct {
	*testbed
	database       *postgres.Server
	named, elastic *ledger
}

func hubTestbed(database *postgres.Server, seed uint64) *testbed {
	s := &hubWorkload{database: database}
	t := newTestbed("sqlite", s, seed, snow.Options{OnElastic: func(rows []byte) { s.elastic.acknowledge(rows) }})
	s.testbed, s.named, s.elastic = t, newLedger(t.Cloud, "named"), newLedger(t.Cloud, "elastic")
	var settings string
	for n, mode := range []string{"named", "elastic"} {
		settings += fmt.Sprintf("[event_hubs.EVENTHUBNAME_%[1]d]\nname = %[2]q\nconsumer_group = '$Default'\n"+
			"[snowflake_configs.SNOWFLAKE_%[1]d]\ndatabase = 'DB'\nschema_name = 'PUBLIC'\n"+
			"table_name = %[2]q\nchannel_mode = %[2]q\n", n, mode) + hubRow
	}
	t.write("evsnow.toml", settings)
	t.mappings = []string{"named", "elastic"}
	maps.Copy(t.env, map[string]string{
		"CONTROL_TABLE_BACKEND":                "sqlite",
		"EVENTHUB_LOAD_BALANCING_INTERVAL":     "1",
		"EVENTHUB_BATCH_TIMEOUT_SECONDS":       "0.3",
		"EVENTHUB_CHECKPOINT_INTERVAL_SECONDS": "0.2",
	})
	if database != nil {
		t.name, t.shared = "postgres", true
		maps.Copy(t.env, must(database.NewDatabase()))
	}
	return t
}

func (w *hubWorkload) ledgers() []*ledger    { return []*ledger{w.named, w.elastic} }
func (w *hubWorkload) deliveries() []snow.Op { return []snow.Op{snow.Append, snow.Elastic} }
func (w *hubWorkload) partitions() int {
	return len(w.named.hub.Partitions()) + len(w.elastic.hub.Partitions())
}

func (w *hubWorkload) produceTraffic() {
	for _, l := range w.ledgers() {
		kind := plain
		if w.intN(200) == 0 {
			kind = bad
		}
		l.produce(w.intN(1<<20), w.intN(12), kind)
	}
}

func (w *hubWorkload) faults() map[string]fault {
	return map[string]fault{
		"dropped links":          func() bool { return w.Hubs.DropConnections() > 0 },
		"stalled links":          func() bool { return w.ledgers()[w.intN(2)].hub.StallLinks() > 0 },
		"control-store outage":   w.cutStore,
		"partitions added":       w.addPartitions,
		"state folder unusable":  bulky(w.blockStateFolder),
		"links that start early": w.startEarly,
		"odd keys and types":     func() bool { return w.produceOnEach(oddKinds, odd) },
		"900 KB bodies":          bulky(func() bool { return w.produceOnEach(1, large) }),
	}
}

// produceOnEach always hits, since the last check looks for each event.
func (w *hubWorkload) produceOnEach(count int, kind eventKind) bool {
	for _, l := range w.ledgers() {
		l.produce(w.intN(1<<20), count, kind)
	}
	return true
}

// startEarly cuts the links, and the new ones repeat events that evsnow already has.
func (w *hubWorkload) startEarly() bool {
	named, elastic := w.named.hub.EarlyStarts(), w.elastic.hub.EarlyStarts()
	for _, l := range w.ledgers() {
		l.hub.StartEarly(1 + w.intN(20))
		defer l.hub.StartEarly(0)
	}
	w.Hubs.DropConnections()
	return w.pause(4, 9) && w.named.hub.EarlyStarts() > named && w.elastic.hub.EarlyStarts() > elastic
}

func (w *hubWorkload) addPartitions() bool {
	const most = 6
	l := w.ledgers()[w.intN(2)]
	if len(l.hub.Partitions()) == most {
		return false
	}
	l.hub.AddPartitions(1)
	return true
}

func (w *hubWorkload) cutStore() bool {
	if w.database != nil {
		end := must(w.database.Outage(w.env["TARGET_DB"]))
		return w.pause(2, 9) && must(true, end())
	}
	// Longer than a writer waits for SQLite's lock.
	db := must(sql.Open("sqlite", filepath.Join(w.dir, ".evsnow", "checkpoints.db")+"?_txlock=immediate&_pragma=busy_timeout(10000)"))
	lock, err := db.Begin()
	if err == nil && w.pause(6, 8) {
		err = lock.Rollback()
	}
	return errors.Join(err, db.Close()) == nil
}

// blockStateFolder puts a file where the dead letters go, since permissions would not stop root, and makes one.
func (w *hubWorkload) blockStateFolder() bool {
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
	return w.pause(4, 7) && must(complaints() > before, os.Remove(letters))
}
