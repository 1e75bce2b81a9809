package kafka

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"evsnow/config"
	"evsnow/engine/internal/event/jsonenc"
	"evsnow/engine/internal/source"
)

// maxValue leaves room for a batch's header within the megabyte that brokers allow by default.
const maxValue = 999_000

type producer struct {
	*cluster
	client     *kgo.Client
	partitions []topicPartition

	waiting      []*kgo.Record
	waitingBytes int
	sent         int
}

func (c *cluster) Producer(ctx context.Context, r config.Route, partition string) (source.Producer, error) {
	extents, err := c.Extents(ctx, r)
	if err != nil {
		return nil, err
	}
	p := &producer{cluster: c}
	for _, extent := range extents {
		if partition == "" || partition == extent.Partition {
			p.partitions = append(p.partitions, parsePartition(extent.Partition))
		}
	}
	if p.partitions == nil {
		return nil, fmt.Errorf("%s has been deleted", r.Facts().Name)
	}
	p.client, err = c.Client(
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.RecordDeliveryTimeout(2*callTimeout),
		kgo.AllowIdempotentProduceCancellation(),
	)
	return p, err
}

func (p *producer) Add(ctx context.Context, m source.Message) error {
	if len(m.Body) > maxValue {
		return fmt.Errorf("a record of %d bytes is %w", len(m.Body), source.ErrTooLarge)
	}
	to := p.partitions[(p.sent+len(p.waiting))%len(p.partitions)]
	p.waiting = append(p.waiting, recordOf(m, to))
	p.waitingBytes += len(m.Body)
	if p.waitingBytes < maxValue {
		return nil
	}
	return p.Flush(ctx)
}

func recordOf(m source.Message, to topicPartition) *kgo.Record {
	record := &kgo.Record{Topic: to.topic, Partition: to.number, Value: bytes.Clone(m.Body)}
	for name, value := range m.Properties {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: bytesOf(value)})
	}
	// Kafka has no content type. Azure's producers put one that names a schema in a header.
	if strings.HasPrefix(m.ContentType, "avro/binary+") {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: "content-type", Value: []byte(m.ContentType)})
	}
	return record
}

func bytesOf(value any) []byte {
	switch value := value.(type) {
	case nil:
		return nil
	case []byte:
		return value
	case map[string]any, []any:
		return jsonenc.AppendPython(nil, value)
	}
	return fmt.Append([]byte{}, value)
}

func (p *producer) Flush(ctx context.Context) error {
	results := p.client.ProduceSync(ctx, p.waiting...)
	p.waiting, p.waitingBytes = nil, 0
	for _, result := range results {
		if result.Err == nil {
			p.sent++
		}
	}
	return p.Explain(results.FirstErr())
}

func (p *producer) Sent() int { return p.sent }
func (p *producer) Close()    { p.client.Close() }
