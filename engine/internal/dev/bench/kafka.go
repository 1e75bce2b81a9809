//go:build linux

package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kgo"

	"evsnow/engine/internal/dev/sample"
	"evsnow/engine/internal/dev/standin/kafka"
	"evsnow/engine/internal/dev/standin/snow"
)

// A kafkaSetup is a setup whose events are in Kafka.
type kafkaSetup struct {
	*setup
	kafka   *kafka.Cluster
	records int
}

// producerBatch is a few times the 16 KiB that Kafka's own producer defaults to, as from a busy producer.
const producerBatch = 64 << 10

// kafkaSettings end in the target's, so that more can be added.
const kafkaSettings = `mappings = [{ source = "SHOP", target = "SNOWFLAKE_1" }]
kafka_sources.SHOP = { include = ["t*"], security_protocol = "PLAINTEXT" }
` + target

// newKafkaSetup has records of 1 KiB.
func newKafkaSetup(topics, partitions, records int) *kafkaSetup {
	random := rand.New(rand.NewPCG(1, 0))
	order := func(id string) []byte { return sample.Order(random, id, kib) }
	return newKafkaSetupOf(topics, partitions, records, order, kgo.ProducerBatchMaxBytes(producerBatch))
}

func newKafkaSetupOf(topics, partitions, records int, value func(id string) []byte, options ...kgo.Opt) *kafkaSetup {
	s := &kafkaSetup{setup: newSetup(setupOptions{partitions: 1}), kafka: must(kafka.Start()), records: records}
	s.env = slices.DeleteFunc(s.env, func(pair string) bool { return strings.HasPrefix(pair, "EVENTHUBNAME_") })
	s.env = append(s.env, "SHOP_BROKERS="+s.kafka.Brokers())
	s.write("config/evsnow.toml", []byte(kafkaSettings))
	producer := must(s.kafka.Client(append(options, kgo.ProducerLinger(time.Second))...))
	defer producer.Close()
	for topic := range topics {
		check(s.kafka.CreateTopic(fmt.Sprint("t", topic), int32(partitions), nil))
	}
	for n := range records {
		// Consecutive records share a partition, so that batches fill.
		id, turn := strconv.Itoa(n), n/50
		record := &kgo.Record{
			Topic: fmt.Sprint("t", turn%topics), Partition: int32(turn / topics % partitions), Key: []byte(id), Value: value(id),
		}
		producer.Produce(context.Background(), record, func(_ *kgo.Record, err error) { check(err) })
	}
	check(producer.Flush(context.Background()))
	return s
}

func (s *kafkaSetup) close() {
	s.kafka.Close()
	s.setup.close()
}

// run starts evsnow in a new consumer group, which also gives it new channels.
func (s *kafkaSetup) run(env []string, args ...string) *child {
	return s.start(append(env, fmt.Sprint("SHOP_CONSUMER_GROUP={stream}-", time.Now().UnixNano())), args...)
}

func (s *kafkaSetup) productCPU(env ...string) func() float64 { return s.cpuOf(env) }

func (s *kafkaSetup) cpuOf(env []string, args ...string) func() float64 {
	return func() float64 {
		before := s.landed()
		micros := s.run(env, append(args, "--until-caught-up")...).cpuMicros() / float64(s.records)
		if got := s.landed() - before; got != int64(s.records) {
			check(fmt.Errorf("%d of %d records landed", got, s.records))
		}
		return micros
	}
}

func (s *kafkaSetup) floorCPU() float64 {
	return s.startFloor("kafka", s.kafka.Brokers(), strconv.Itoa(s.records)).cpuMicros() / float64(s.records)
}

// kafkaFloor consumes every record with franz-go as it comes, and compresses the values.
func kafkaFloor(args []string) {
	client := must(kgo.NewClient(kgo.SeedBrokers(strings.Split(args[0], ",")...), kgo.ConsumeTopics("t0")))
	encoder := must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest)))
	var values, packed []byte
	for left := must(strconv.Atoi(args[1])); left > 0; {
		fetches := client.PollRecords(context.Background(), 1000)
		check(fetches.Err())
		values = values[:0]
		fetches.EachRecord(func(r *kgo.Record) { values = append(values, r.Value...) })
		packed, left = encoder.EncodeAll(values, packed[:0]), left-fetches.NumRecords()
	}
}

func measureKafka() {
	s := newKafkaSetup(1, 8, 400_000)
	defer s.close()
	r := interleave(s.floorCPU, s.productCPU(), s.productCPU("SNOWFLAKE_1_ROUTE=stage", "SNOWFLAKE_1_LOAD=copy"))
	reportCPU(r, 1.35, "streaming")
	reportFloors("through a stage", r[2], r[0], 1.5)
}

func measureTopics() {
	const topics, bufferMB, streamMB = 200, 128, 1.2
	s := newKafkaSetup(topics, 2, 1_000_000)
	defer s.close()
	bound := 60 + 2*bufferMB + topics*streamMB
	for name, refused := range map[string]bool{"Snowflake refusing every append": true, "catching up": false} {
		refusal := s.Snow.Inject(snow.Rule{
			Op: snow.Append, Status: http.StatusTooManyRequests, When: func(snow.Request) bool { return refused },
		})
		before, c := s.landed(), s.run(nil)
		for refusal.Fired() < 2*topics*8 && s.landed() < before+int64(s.records) {
			time.Sleep(100 * time.Millisecond)
		}
		peak := c.peakMB()
		c.kill()
		refusal.Remove()
		showWithGoal("peak MB, 200 topics with 1 GB waiting, "+name, math.Round(peak), peak <= bound, fmt.Sprint("at most ", bound))
	}
}
