package otlp

import (
	"bytes"
	"context"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"evsnow/config"
	"evsnow/engine/internal/client/credential"
	"evsnow/engine/internal/client/kafka"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/transform/otlpjson"
)

const (
	callTimeout = 30 * time.Second
	// framingBytes is more than Kafka adds to a message that is alone in its batch.
	framingBytes = 512
)

// A Sink implements [flow.Sink], for one mapping.
type Sink struct {
	*kafka.Cluster
	topics       config.List
	client       *kgo.Client
	messageBytes int
}

// Dial finds the topics, and the largest message that all of them take. With create, a broker that makes topics on demand may do so.
func Dial(ctx context.Context, secrets credential.Secrets, t *config.OTLPTarget, create bool) (*Sink, error) {
	cluster, err := kafka.ClusterOf(secrets, t.KafkaCluster)
	if err != nil {
		return nil, err
	}
	s := &Sink{Cluster: cluster, topics: t.Topics(), messageBytes: t.MaxMessageBytes}
	if err := s.checkTopics(ctx, create); err != nil {
		return nil, err
	}
	s.client, err = cluster.Client(
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProducerLinger(0), kgo.ProducerBatchMaxBytes(int32(s.messageBytes)),
		// An idempotent producer cannot give a message up, and a transaction that is rolled back repeats its messages anyway.
		kgo.DisableIdempotentWrite(), kgo.RecordRetries(2), kgo.RecordDeliveryTimeout(callTimeout),
	)
	return s, err
}

// checkTopics checks that the topics exist and may be written, and lowers messageBytes to their limit.
func (s *Sink) checkTopics(ctx context.Context, create bool) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	client, err := s.Client()
	if err != nil {
		return err
	}
	defer client.Close()
	request := kmsg.NewPtrMetadataRequest()
	request.AllowAutoTopicCreation, request.IncludeTopicAuthorizedOperations = create, true
	for _, topic := range s.topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	reply, err := request.RequestWith(ctx, client)
	if err != nil {
		return s.Explain(err)
	}
	for _, t := range reply.Topics {
		err := kerr.ErrorForCode(t.ErrorCode)
		// A broker that does not report rights gives a negative number.
		if t.AuthorizedOperations > 0 && t.AuthorizedOperations&(1<<kmsg.ACLOperationWrite) == 0 {
			err = kerr.TopicAuthorizationFailed
		}
		if err != nil {
			return s.explain(*t.Topic, err)
		}
	}
	// A user who may not see the limits learns them from the first message that is refused.
	described, _ := kadm.NewClient(client).DescribeTopicConfigs(ctx, s.topics...)
	for _, topic := range described {
		for _, c := range topic.Configs {
			if limit, err := strconv.Atoi(c.MaybeValue()); c.Key == "max.message.bytes" && err == nil {
				s.messageBytes = min(s.messageBytes, max(limit, 2*framingBytes))
			}
		}
	}
	return nil
}

// Close gives up whatever has not been acknowledged.
func (s *Sink) Close() { s.client.Close() }

// Limits keep a whole batch within one message, so no document of it needs splitting.
func (s *Sink) Limits() flow.Limits {
	room := s.messageBytes - framingBytes
	// A document has keys where a line has tabs, which never doubles its size. Only one request is in flight,
	// since the client fails all of a partition's messages when one is too large.
	return flow.Limits{RequestBytes: room, BatchBytes: room / 2, InFlight: 1}
}

// Pack implements [flow.Sink].
func (*Sink) Pack(rows [][]byte) []byte { return otlpjson.Pack(bytes.Join(rows, nil)) }

// Channel implements [flow.Sink]. Kafka has none, and the name is only shown.
func (s *Sink) Channel(flow.Checkpoint) string { return s.topics.String() }

// Open implements [flow.Sink].
func (s *Sink) Open(context.Context, flow.Checkpoint) (flow.Channel, flow.Progress, error) {
	return &channel{Sink: s}, flow.Progress{Channel: s.topics.String(), Through: flow.Nowhere}, nil
}
