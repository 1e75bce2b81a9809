package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"evsnow/engine/internal/flow"
)

// silence is how long a read waits before it wonders whether the rest of the partition is empty.
const silence = 2 * time.Second

type reader struct {
	*member
	queue *queue
	rows  *rowWriter
	// next is the offset after the last that was read.
	next    int64
	topicID string
	// wonderAt is zero until a read has begun to wait.
	wonderAt time.Time
}

func (m *member) Open(ctx context.Context, partition string, after int64) (flow.Reader, error) {
	p := placeOf(partition)
	rows, err := newRowWriter(m.route(), m.columns, p.topic)
	if err != nil {
		return nil, err
	}
	extent, err := m.extent(ctx, p)
	if err != nil {
		return nil, err
	}
	return &reader{member: m, queue: m.fetcher.open(p, after+1), rows: rows, next: after + 1, topicID: extent.SourceID}, nil
}

func (r *reader) Close() { r.fetcher.close(r.queue) }

func (r *reader) Read(ctx context.Context) (flow.Records, error) {
	for {
		next, ok := r.fetcher.take(r.queue)
		_, truncated := errors.AsType[*kgo.ErrDataLoss](next.err)
		switch {
		case truncated:
			return nil, &flow.Error{
				What: "Kafka has lost records that were already read, and gives their offsets to others", Err: next.err,
				Next: "That follows an unclean leader election. To read the new records, use evsnow reset with a time before it",
			}
		case next.err != nil:
			return nil, r.Explain(next.err)
		case next.topicID != "" && r.topicID != "" && next.topicID != r.topicID:
			return nil, &flow.Error{Reaction: flow.Retry, What: "a topic has been made again"}
		case ok:
			r.next, r.wonderAt = next.records[len(next.records)-1].Offset+1, time.Time{}
			return r.rows.recordsOf(next.records...), nil
		case r.wonderAt.IsZero():
			r.wonderAt = time.Now().Add(silence)
		}

		select {
		case <-r.queue.ready:
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(time.Until(r.wonderAt)):
			if r.wonderAt = time.Now().Add(silence); r.skipEmptiness(ctx) {
				return emptiness(r.next - 1), nil
			}
		}
	}
}

// skipEmptiness moves over offsets at the partition's end that hold nothing to read, and reports whether there are any.
// The client passes them in silence: they are records of an aborted transaction, or a batch that compaction has emptied.
// Any trouble here is met by the calls that matter too.
func (r *reader) skipEmptiness(ctx context.Context) bool {
	p := r.queue.place
	if head, seen := r.heads.Load(p); !seen || head.(int64) < r.next {
		return false
	}
	topics, _ := r.metadata(ctx, []string{p.topic}, false)
	if len(topics) == 0 || idOf(topics[0].TopicID) != r.topicID {
		return false
	}
	partition, request := kmsg.NewFetchRequestTopicPartition(), kmsg.NewPtrFetchRequest()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = p.number, r.next, minPartitionBytes
	request.IsolationLevel, request.MaxBytes = 1, minPartitionBytes
	request.Topics = []kmsg.FetchRequestTopic{{Topic: p.topic, TopicID: topics[0].TopicID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	for _, known := range topics[0].Partitions {
		if known.Partition != p.number {
			continue
		}
		reply, err := request.RequestWith(ctx, r.client.Broker(int(known.Leader)))
		if err != nil || len(reply.Topics) == 0 || len(reply.Topics[0].Partitions) == 0 {
			return false
		}
		found, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{KeepControlRecords: true, Offset: r.next, IsolationLevel: kgo.ReadCommitted()},
			&reply.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
		if found.Err == nil && len(found.Records) == 0 && next > r.next {
			r.next = next
			return true
		}
	}
	return false
}

// emptiness is a position with no record, as [flow.Records].
type emptiness int64

func (emptiness) Len() int                                    { return 1 }
func (emptiness) AppendRow(dst []byte, _ int) ([]byte, error) { return dst, nil }
func (emptiness) Body(int) []byte                             { return nil }
func (emptiness) Original(int) ([]byte, error)                { return nil, errors.ErrUnsupported }

func (e emptiness) At(int) (flow.Position, time.Time) {
	return flow.Position{Sequence: int64(e)}, time.Now()
}
