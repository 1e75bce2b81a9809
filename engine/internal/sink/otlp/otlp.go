// Package otlp is the sink that sends OTLP/JSON to Kafka, one topic for each signal.
package otlp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"evsnow/config"
	"evsnow/engine/internal/broker"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/otlpjson"
)

const (
	callTimeout = 30 * time.Second
	// framing is more than Kafka adds to a message that has a batch to itself.
	framing = 512
)

// A Sink implements [flow.Sink].
type Sink struct {
	*broker.Kafka
	topics       config.List
	client       *kgo.Client
	messageBytes int
}

// Dial finds the topics, and the largest message that all of them take.
func Dial(ctx context.Context, cfg *config.Config, t *config.OTLPTarget) (*Sink, error) {
	way, err := broker.KafkaOf(cfg, t.KafkaCluster)
	if err != nil {
		return nil, err
	}
	s := &Sink{Kafka: way, topics: t.Topics(), messageBytes: t.MaxMessageBytes}
	if err := s.survey(ctx); err != nil {
		return nil, err
	}
	s.client, err = way.Client(
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProducerLinger(0), kgo.ProducerBatchMaxBytes(int32(s.messageBytes)),
		// An idempotent producer cannot give a message up, and a transaction that is rolled back repeats its messages anyway.
		kgo.DisableIdempotentWrite(), kgo.MaxProduceRequestsInflightPerBroker(4), kgo.RecordRetries(2), kgo.RecordDeliveryTimeout(callTimeout),
	)
	return s, err
}

func (s *Sink) survey(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	client, err := s.Client()
	if err != nil {
		return err
	}
	defer client.Close()
	request := kmsg.NewPtrMetadataRequest()
	request.AllowAutoTopicCreation, request.IncludeTopicAuthorizedOperations = true, true
	for _, topic := range s.topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	reply, err := request.RequestWith(ctx, client)
	if err != nil {
		return s.Explain(err)
	}
	for _, t := range reply.Topics {
		// A broker that does not say gives a negative number.
		if err = kerr.ErrorForCode(t.ErrorCode); t.AuthorizedOperations > 0 && t.AuthorizedOperations&(1<<kmsg.ACLOperationWrite) == 0 {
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
				s.messageBytes = min(s.messageBytes, max(limit, 2*framing))
			}
		}
	}
	return nil
}

func (s *Sink) explain(topic string, err error) error {
	switch err = fmt.Errorf("%s: %w", topic, err); {
	case errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.UnknownTopicID):
		s.forget(topic)
		return &flow.Error{Reaction: flow.Retry, What: "Kafka has no topic " + topic, Next: "Create it, or name another in the target's settings", Err: err}
	case errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge):
		return &flow.Error{
			Reaction: flow.Shrink, What: "Kafka refused a message as too large", Err: err,
			Next: "The transaction is read again, into smaller ones. To avoid that, set max_message_bytes to the broker's limit",
		}
	}
	return s.Explain(err)
}

// forget lets the client send to a topic that is made again.
func (s *Sink) forget(topic string) {
	if s.client != nil {
		s.client.PurgeTopicsFromProducing(topic)
	}
}

// Close gives up whatever has not been acknowledged.
func (s *Sink) Close() { s.client.Close() }

// Limits keep a whole batch within one message, so no document of it needs splitting.
func (s *Sink) Limits() flow.Limits {
	room := s.messageBytes - framing
	// Keys take the place of a line's tabs, and never double its size.
	return flow.Limits{RequestBytes: room, BatchBytes: room / 2, InFlight: 4}
}

// Pack implements [flow.Sink].
func (*Sink) Pack(rows [][]byte) []byte { return otlpjson.Pack(bytes.Join(rows, nil)) }

// Channel implements [flow.Sink]. Kafka has none, and the name is only shown.
func (s *Sink) Channel(flow.Checkpoint) string { return s.topics.String() }

// Open implements [flow.Sink].
func (s *Sink) Open(context.Context, flow.Checkpoint) (flow.Channel, flow.Progress, error) {
	return &channel{Sink: s}, flow.Progress{Channel: s.topics.String(), Through: flow.Nowhere}, nil
}

type channel struct {
	*Sink
	// acknowledged has the documents that got through, of the batches that are sent again.
	acknowledged sync.Map
}

type document struct {
	batch  string
	signal otlpjson.Signal
}

func (c *channel) Send(ctx context.Context, b flow.Batch) (flow.Receipt, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	type outcome struct {
		document
		err error
	}
	outcomes, sent := make(chan outcome, otlpjson.Signals), 0
	for signal, value := range otlpjson.Documents(b.Body) {
		d := document{b.ID, signal}
		if _, done := c.acknowledged.Load(d); !done {
			sent++
			c.client.Produce(ctx, &kgo.Record{Topic: c.topics[signal], Value: value}, func(_ *kgo.Record, err error) { outcomes <- outcome{d, err} })
		}
	}
	var err error
	for range sent {
		select {
		case o := <-outcomes:
			if o.err == nil {
				c.acknowledged.Store(o.document, true)
			} else {
				err = cmp.Or(err, c.explain(c.topics[o.signal], o.err))
			}
		case <-ctx.Done():
			// The client holds on to a message whose request is under way.
			return flow.Receipt{}, c.Explain(ctx.Err())
		}
	}
	for signal := otlpjson.Logs; err == nil && signal < otlpjson.Signals; signal++ {
		c.acknowledged.Delete(document{b.ID, signal})
	}
	return flow.Receipt{Durable: err == nil}, err
}

// Progress is never asked for, since a batch that has been taken is durable.
func (c *channel) Progress(context.Context) (flow.Progress, error) {
	return flow.Progress{Channel: c.topics.String(), Through: flow.Nowhere}, nil
}
