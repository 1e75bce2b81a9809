//go:build unix

package main

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"evsnow/engine/internal/dev/standin/kafka"
	"evsnow/engine/internal/dev/standin/minio"
	"evsnow/engine/internal/dev/standin/snow"
)

// recreatedTopic is the topic that is deleted and made again. Its stream must fail, and no other.
const recreatedTopic = "remade"

// recreatedStream has the rows of both topics in its table, at the same offsets.
const recreatedStream = "named/named_" + recreatedTopic

// A kafkaWorkload is a mapping on each route. Each reads the topics that begin with its name into tables of one schema.
type kafkaWorkload struct {
	*testbed
	kafka *kafka.Cluster

	// producing is held while records are produced, so that each is in the ledger once its offset can be seen.
	producing sync.Mutex
	topics    []string
	// records has each partition's by offset.
	records map[string]map[int64]record
	made    int
	remakes sync.Once
}

type record struct {
	value string
	// A record that compaction may remove is optional, and one of an aborted transaction must not land.
	optional, aborted bool
}

func kafkaTestbed(seed uint64) (*testbed, func() error, error) {
	objects, err := minio.Start()
	if err != nil {
		return nil, nil, err
	}
	s := &kafkaWorkload{kafka: must(kafka.Start()), records: map[string]map[int64]record{}}
	t := newTestbed("kafka", s, seed, snow.Options{ReadS3: objects.Reader()})
	s.testbed = t
	t.shared, t.mappings = true, []string{"named", "copy", "snowpipe"}
	var settings string
	for n, route := range t.mappings {
		settings += fmt.Sprintf(`[[mappings]]
source = %[1]q
target = "SNOWFLAKE_%[2]d"
[snowflake_configs.SNOWFLAKE_%[2]d]
database = "DB"
schema_name = "KAFKA"
[kafka_sources.%[1]s]
brokers = %[3]q
security_protocol = "PLAINTEXT"
include = ["%[4]s_*"]
session_timeout_seconds = 4
discovery_interval_seconds = 1
batch_timeout_seconds = 0.3
checkpoint_interval_seconds = 0.2
`, strings.ToUpper(route), n, s.kafka.Brokers(), route)
		s.addTopic(route)
	}
	t.write("evsnow.toml", settings)
	t.env["SNOWFLAKE_1_ROUTE"], t.env["SNOWFLAKE_1_LOAD"] = "stage", "copy"
	maps.Copy(t.env, objects.Variables("SNOWFLAKE_2", must(objects.NewBucket())))
	return t, func() error { s.kafka.Close(); return objects.Close() }, nil
}

func (w *kafkaWorkload) deliveries() []snow.Op {
	return []snow.Op{snow.Append, snow.Query, snow.InsertFiles}
}

func (w *kafkaWorkload) partitions() (n int) {
	// A stream has a client of its own, which costs about as much as a few partitions.
	for _, topic := range w.allTopics() {
		n += len(w.kafka.PartitionInfos(topic)) + 2
	}
	return n
}

func (w *kafkaWorkload) allTopics() []string {
	w.producing.Lock()
	defer w.producing.Unlock()
	return slices.Clone(w.topics)
}

func (w *kafkaWorkload) anyTopic() string {
	topics := w.allTopics()
	return topics[w.intN(len(topics))]
}

func (w *kafkaWorkload) addTopic(route string) bool {
	const most = 7
	w.producing.Lock()
	defer w.producing.Unlock()
	if len(w.topics) == most {
		return false
	}
	topic := fmt.Sprint(route, "_", len(w.topics))
	w.topics = append(w.topics, topic)
	return must(true, w.kafka.CreateTopic(topic, 3, map[string]string{"cleanup.policy": "compact"}))
}

// produce gives optional records one key, and the others one each. An empty value is a tombstone.
func (w *kafkaWorkload) produce(client *kgo.Client, topic string, count int, like record) {
	w.producing.Lock()
	defer w.producing.Unlock()
	partition := int32(w.intN(len(w.kafka.PartitionInfos(topic))))
	if client != w.kafka.Producer {
		// Another client may not know the newest partition yet.
		partition = 0
	}
	records := make([]*kgo.Record, count)
	for i := range records {
		w.made++
		key := w.made
		if like.optional {
			key = 0
		}
		records[i] = &kgo.Record{Topic: topic, Partition: partition, Key: fmt.Append(nil, key)}
		if like.value != "" {
			records[i].Value = fmt.Append(nil, like.value, w.made)
		}
	}
	must(0, client.ProduceSync(context.Background(), records...).FirstErr())
	name := fmt.Sprint(topic, "/", partition)
	if w.records[name] == nil {
		w.records[name] = map[int64]record{}
	}
	for _, r := range records {
		like.value = string(r.Value)
		w.records[name][r.Offset] = like
	}
}

func (w *kafkaWorkload) produceTraffic() {
	for range 2 {
		w.produce(w.kafka.Producer, w.anyTopic(), w.intN(6), record{value: "plain-", optional: w.intN(4) == 0})
	}
}

func (w *kafkaWorkload) faults() map[string]fault {
	return map[string]fault{
		"topic added":               func() bool { return w.addTopic(w.mappings[w.intN(len(w.mappings))]) },
		"topic made again":          w.recreateTopic,
		"partitions added":          w.addPartition,
		"compaction":                func() bool { w.kafka.Compact(); return true },
		"transactions":              w.transact,
		"tombstones":                func() bool { w.produce(w.kafka.Producer, w.anyTopic(), 2, record{}); return true },
		"highly compressed records": bulky(w.produceCompressed),
		"leaders moved":             func() bool { w.kafka.ShufflePartitionLeaders(); return true },
		"coordinator outage": func() bool {
			outage := w.kafka.Fault(kfake.Fault{
				Keys: []kmsg.Key{kmsg.OffsetCommit, kmsg.OffsetFetch, kmsg.Heartbeat}, Err: kerr.CoordinatorNotAvailable, Count: -1,
			})
			defer outage.Remove()
			return w.pause(2, 7) && outage.Hits() > 0
		},
		"report outage": func() bool { return w.injectBriefly(snow.Rule{Status: http.StatusInternalServerError}, snow.Report) },
	}
}

func (w *kafkaWorkload) addPartition() bool {
	const most = 5
	topic := w.anyTopic()
	w.producing.Lock()
	defer w.producing.Unlock()
	if len(w.kafka.PartitionInfos(topic)) == most {
		return false
	}
	must(kadm.NewClient(w.kafka.Producer).CreatePartitions(context.Background(), 1, topic))
	w.kafka.Producer.PurgeTopicsFromClient(topic)
	return true
}

// produceCompressed sends a batch of 1 MB that takes a fiftieth of that, or less, in a fetch.
func (w *kafkaWorkload) produceCompressed() bool {
	var written kafka.Compression
	client := must(w.kafka.Client(
		kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerLinger(100*time.Millisecond), kgo.WithHooks(&written)))
	w.produce(client, w.anyTopic(), 190, record{value: strings.Repeat("compressed", 500)})
	client.Close()
	return written.Ratio() >= 50
}

func (w *kafkaWorkload) transact() bool {
	client := must(w.kafka.Client(kgo.TransactionalID("soak")))
	defer client.Close()
	topic := w.anyTopic()
	for _, commit := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		must(0, client.BeginTransaction())
		w.produce(client, topic, 5, record{value: "transactional-", aborted: commit == kgo.TryAbort})
		w.pause(0, 2)
		must(0, client.EndTransaction(context.Background(), commit))
	}
	return true
}

// recreateTopic happens once. The old topic's records then need not land.
func (w *kafkaWorkload) recreateTopic() (hit bool) {
	const topic = "named_" + recreatedTopic
	w.remakes.Do(func() {
		must(0, w.kafka.CreateTopic(topic, 1, nil))
		w.produce(w.kafka.Producer, topic, 3, record{value: "before-"})
		w.await("the topic to be made again has landed", func() bool { return len(w.landed(topic, 0)) == 3 })
		must(0, w.kafka.DeleteTopic(topic))
		must(0, w.kafka.CreateTopic(topic, 1, nil))
		w.kafka.Producer.PurgeTopicsFromClient(topic)
		w.produce(w.kafka.Producer, topic, 10, record{value: "after-"})
		hit = true
	})
	return hit
}
