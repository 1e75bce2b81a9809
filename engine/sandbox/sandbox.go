// Package sandbox runs local stand-ins for Event Hubs, Kafka, Solace, schema registries and Snowflake, event tables included.
// They speak the real protocols on loopback ports, so the engine runs against them unchanged.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"evsnow/config"
	"evsnow/engine/internal/dev/standin"
	"evsnow/engine/internal/dev/standin/hubs"
	"evsnow/engine/internal/dev/standin/snow"
)

const (
	// A sandbox may run for hours, so sources and tables keep only their newest. Counts stay exact. A table keeps more than
	// its source, or verify would find the rest missing. With no traffic of its own it keeps more, since someone may fill a hub.
	busyHubBytes, quietHubBytes   = 32 << 20, 2 << 30
	busyTableRows, quietTableRows = 80_000, 4_000_000
)

// Options describe a sandbox. Only Dir is required.
type Options struct {
	// Dir is where evsnow.toml, .env and the key are written.
	Dir string
	// Partitions is how many each hub and topic has; the default is 4.
	Partitions int
	// CommitDelay is how long Snowflake takes to commit an append; the default is half a second.
	CommitDelay time.Duration
	TLS         bool
	// Rate is the mean number of events a second that arrive by themselves.
	Rate int
	// Faults are injected in turn, some seconds apart, for as long as the sandbox runs.
	Faults []Fault
	// Seed decides the traffic and the faults' timing.
	Seed uint64
	// S3Endpoint, with its key, is a store that you run, such as MinIO. External stages read from it.
	S3Endpoint, S3KeyID, S3Secret string
}

// A Sandbox has two hubs and two tables: orders is mapped on Named channels, and payments on the Elastic one.
// Other sources, and the hubs whose events are shaped, have settings files of their own.
// Its methods are safe for concurrent use.
type Sandbox struct {
	cloud            *standin.Cloud
	settings         config.Options
	orders, payments hubAndTable
	kafka            *kafkaCluster
	brokers          *brokers
	registries       *registries
	telemetry        *telemetry
	shaped           *shaped

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	random *rand.Rand
}

// A hubAndTable is a hub and the table that it should end up in.
type hubAndTable struct {
	name  string
	hub   *hubs.Hub
	table *snow.Table
	made  atomic.Int64
}

// Start starts the stand-ins, and writes the files that point at them.
func Start(options Options) (*Sandbox, error) {
	for _, f := range options.Faults {
		if _, err := f.kind(); err != nil {
			return nil, err
		}
	}
	partitions, hubBytes, tableRows := cmp.Or(options.Partitions, 4), int64(quietHubBytes), quietTableRows
	if options.Rate > 0 {
		hubBytes, tableRows = busyHubBytes, busyTableRows
	}
	account := snow.Options{
		CommitDelay:     cmp.Or(options.CommitDelay, 500*time.Millisecond),
		KeepRows:        tableRows,
		Seed:            options.Seed,
		IdleTransaction: 15 * time.Second,
	}
	if options.S3Endpoint != "" {
		account.ReadS3 = standin.S3{Endpoint: options.S3Endpoint, KeyID: options.S3KeyID, Secret: options.S3Secret}.Reader()
	}
	cloud, err := standin.Start(options.TLS, account)
	if err != nil {
		return nil, err
	}
	s := &Sandbox{cloud: cloud, telemetry: startTelemetry(cloud.Snow), random: rand.New(rand.NewPCG(options.Seed, 0))}
	s.ctx, s.stop = context.WithCancel(context.Background())
	createHub := func(name string) *hubs.Hub {
		return cloud.Hubs.CreateHub(name, hubs.HubOptions{
			Partitions: partitions, Groups: []string{"evsnow", "browse"}, RetainBytes: int(hubBytes / int64(partitions)),
		})
	}
	create := func(h *hubAndTable, hub, schema, table string, columns []snow.Column) {
		h.name, h.hub = hub, createHub(hub)
		h.table = cloud.Snow.CreateTable("INGESTION", schema, table, columns...)
		cloud.Snow.CreatePipe("EVENTS_PIPE", h.table, nil)
	}
	create(&s.orders, "orders", "SALES", "ORDERS", standin.WideColumns)
	create(&s.payments, "payments", "BILLING", "PAYMENTS", standin.LeanColumns)
	s.shaped = startShaped(cloud.Snow, createHub)
	createHub("readings")
	if s.kafka, err = startKafka(partitions, hubBytes/8); err != nil {
		return nil, errors.Join(err, cloud.Close())
	}
	if s.brokers, err = startBrokers(cloud.Snow); err != nil {
		s.kafka.close()
		return nil, errors.Join(err, cloud.Close())
	}
	if s.registries, err = startRegistries(cloud.TLS, cloud.Snow); err != nil {
		s.kafka.close()
		s.brokers.close()
		return nil, errors.Join(err, cloud.Close())
	}
	if s.settings, err = s.writeFiles(options.Dir); err != nil {
		return nil, errors.Join(err, s.Close())
	}

	if options.Rate > 0 {
		s.running.Go(func() { s.produceTraffic(float64(options.Rate)) })
	}
	if len(options.Faults) > 0 {
		s.running.Go(func() { s.injectInTurn(options.Faults) })
	}
	return s, nil
}

// Settings loads the sandbox's configuration, and nothing from this process's environment.
func (s *Sandbox) Settings() config.Options { return s.settings }

// AllSettings is like Settings, with the mappings of every kind of source.
func (s *Sandbox) AllSettings() config.Options {
	return config.Options{Dir: s.settings.Dir, File: filepath.Join(s.settings.Dir, allFile)}
}

// A Count is the sandbox's own record of one source and where it goes.
type Count struct {
	Source   string `json:"source"`
	Produced int64  `json:"produced"`
	Landed   int64  `json:"landed"`
	Rejected int64  `json:"rejected"`
}

// Counts returns what has gone into each source, and what has reached its tables.
func (s *Sandbox) Counts() []Count {
	var counts []Count
	for _, h := range []*hubAndTable{&s.orders, &s.payments} {
		landed, rejected := h.table.Counts()
		counts = append(counts, Count{Source: h.name, Produced: h.hub.Produced(), Landed: landed, Rejected: rejected})
	}
	return append(counts, s.kafka.count(s.cloud.Snow), s.brokers.count(), s.telemetry.count(), s.shaped.count(),
		s.registries.count(s.kafka, s.cloud.Snow))
}

// Close stops the stand-ins, and leaves the files.
func (s *Sandbox) Close() error {
	s.stop()
	s.running.Wait()
	s.kafka.close()
	s.brokers.close()
	s.registries.close()
	return s.cloud.Close()
}

// sleep reports whether d passed before the sandbox was closed.
func (s *Sandbox) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-s.ctx.Done():
		return false
	}
}

func (s *Sandbox) between(least, most time.Duration) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return least + time.Duration(s.random.Int64N(int64(most-least)))
}
