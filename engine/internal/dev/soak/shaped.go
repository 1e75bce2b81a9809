//go:build unix

package main

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"evsnow/engine/internal/dev/sample"
	"evsnow/engine/internal/dev/standin/kafka"
	"evsnow/engine/internal/dev/standin/snow"
)

const (
	basketTopic      = "baskets"
	basketPartitions = 3
	// quietPartition has almost only events that are filtered, so its tokens and files stay far behind its commits.
	quietPartition = 2
)

var basketsWithPositions = strings.Replace(sample.BasketShaping, "columns = [\n", `columns = [
  { name = "KAFKA_PARTITION", field = "partition", type = "NUMBER" },
  { name = "KAFKA_OFFSET", field = "offset", type = "NUMBER" },
`, 1)

// A shapedWorkload is one topic of baskets, which a Named, an Elastic and a staged mapping each split, filter and cast.
type shapedWorkload struct {
	*testbed
	kafka *kafka.Cluster
	// body always gives the same bytes for a basket.
	body       func(sample.Basket) []byte
	moreFaults map[string]fault

	// producing is held while records are produced, so that each is in the ledger once its offset can be seen.
	producing sync.Mutex
	// baskets has each partition's by offset. The partition and the offset follow from a basket's ID.
	baskets [basketPartitions][]sample.Basket

	// acknowledged has the rows of the Elastic appends, which are durable before they show.
	acknowledging sync.Mutex
	acknowledged  map[string]bool
}

func shapedTestbed(seed uint64) (*testbed, func() error, error) {
	w := newShapedWorkload("shaped", seed, sample.Basket.Body, "")
	return w.testbed, func() error { w.kafka.Close(); return nil }, nil
}

// newShapedWorkload adds some settings to each source.
func newShapedWorkload(name string, seed uint64, body func(sample.Basket) []byte, source string) *shapedWorkload {
	s := &shapedWorkload{kafka: must(kafka.Start()), body: body, acknowledged: map[string]bool{}}
	t := newTestbed(name, s, seed, snow.Options{OnElastic: s.acknowledge})
	s.testbed, t.shared, t.mappings = t, true, []string{"named", "elastic", "copy"}
	must(0, s.kafka.CreateTopic(basketTopic, basketPartitions, nil))
	var settings string
	for _, route := range t.mappings {
		how := fmt.Sprintf("channel_mode = %q", route)
		if route == "copy" {
			how = "route = 'stage'\nload = 'copy'"
		}
		settings += fmt.Sprintf(`[[mappings]]
source = %[1]q
target = "%[1]s_LINES"
[snowflake_configs.%[1]s_LINES]
database = "DB"
schema_name = "SHAPED"
table_name = %[1]q
%[2]s
%[3]s
[kafka_sources.%[1]s]
brokers = %[4]q
security_protocol = "PLAINTEXT"
include = [%[5]q]
session_timeout_seconds = 4
batch_timeout_seconds = 0.3
checkpoint_interval_seconds = 0.2
`, strings.ToUpper(route), how, basketsWithPositions, s.kafka.Brokers(), basketTopic) + source
	}
	t.write("evsnow.toml", settings)
	return s
}

func (w *shapedWorkload) deliveries() []snow.Op {
	return []snow.Op{snow.Append, snow.Elastic, snow.Query}
}

// partitions counts each stream's client as two more.
func (w *shapedWorkload) partitions() int { return len(w.mappings) * (basketPartitions + 2) }

// produce always hits, since the last check looks for each event.
func (w *shapedWorkload) produce(partition, count int, like sample.Basket) bool {
	w.producing.Lock()
	defer w.producing.Unlock()
	records := make([]*kgo.Record, count)
	for i := range records {
		like.ID = len(w.baskets[partition])*basketPartitions + partition
		w.baskets[partition] = append(w.baskets[partition], like)
		records[i] = &kgo.Record{Topic: basketTopic, Partition: int32(partition), Value: w.body(like)}
	}
	return must(true, w.kafka.Produce(context.Background(), records...))
}

func (w *shapedWorkload) produceTraffic() {
	w.produce(w.intN(quietPartition), 1+w.intN(3), sample.Basket{Lines: w.intN(8), Void: w.intN(4) == 0, Misfit: w.intN(60) == 0})
	w.produce(quietPartition, 1, sample.Basket{Lines: 2, Void: w.intN(400) > 0})
}

func (w *shapedWorkload) faults() map[string]fault {
	faults := map[string]fault{
		"an event of 2,000 rows": bulky(func() bool { return w.produce(w.intN(basketPartitions), 1, sample.Basket{Lines: 3000}) }),
		"a long filtered run":    bulky(func() bool { return w.produce(w.intN(basketPartitions), 3000, sample.Basket{}) }),
		"leaders moved":          func() bool { w.kafka.ShufflePartitionLeaders(); return true },
		"413 to several events": func() bool {
			several := func(q snow.Request) bool { return len(basketsIn(q.Rows)) > 1 }
			return w.injectBriefly(snow.Rule{Status: http.StatusRequestEntityTooLarge, When: several, Times: 2}, snow.Append, snow.Elastic)
		},
	}
	maps.Copy(faults, w.moreFaults)
	return faults
}

func (w *shapedWorkload) longestPartition() (longest int) {
	for partition := range basketPartitions {
		if len(w.produced(partition)) > len(w.produced(longest)) {
			longest = partition
		}
	}
	return longest
}
