package kafka

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"evsnow/config"
	"evsnow/engine/internal/flow"
)

// topicIDText returns an empty string for a broker older than 2.8, whose topics have no ID.
func topicIDText(id [16]byte) string {
	if id == [16]byte{} {
		return ""
	}
	return hex.EncodeToString(id[:])
}

// metadata describes the named topics, or all topics if none is named. It never creates a topic.
func (c *cluster) metadata(ctx context.Context, names []string, rights bool) ([]kmsg.MetadataResponseTopic, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	request.IncludeTopicAuthorizedOperations = rights
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	reply, err := request.RequestWith(ctx, c.client)
	if err != nil {
		return nil, c.Explain(err)
	}
	for _, t := range reply.Topics {
		if t.Topic != nil {
			c.partitionCounts.Store(*t.Topic, len(t.Partitions))
		}
	}
	return slices.DeleteFunc(reply.Topics, func(t kmsg.MetadataResponseTopic) bool {
		return t.Topic == nil || t.ErrorCode == kerr.UnknownTopicOrPartition.Code
	}), nil
}

func (c *cluster) Topics(ctx context.Context) (names []string, err error) {
	topics, err := c.metadata(ctx, nil, false)
	for _, t := range topics {
		if !t.IsInternal {
			names = append(names, *t.Topic)
		}
	}
	return names, err
}

// A topic is the description of one topic. It has its own error, so that a topic which cannot be read does not hold up the others.
type topic struct {
	extents []flow.Extent
	err     error
	// partitionErrs has one for each extent. A partition that has no leader must not hold up the others either.
	partitionErrs []error
}

// In a ListOffsets request, these timestamps ask for a partition's two ends.
const earliest, latest = -2, -1

// Of the isolation levels, readCommitted hides open and aborted transactions.
const readUncommitted, readCommitted = 0, 1

func (c *cluster) describe(ctx context.Context, names []string) (map[string]topic, error) {
	found, err := c.metadata(ctx, names, false)
	if err != nil {
		return nil, err
	}
	var partitions []topicPartition
	for _, t := range found {
		for _, p := range t.Partitions {
			partitions = append(partitions, topicPartition{*t.Topic, p.Partition})
		}
	}
	// Ask for the starts first. Otherwise retention could move a start past the end that was read before it.
	starts, ends := c.offsets(ctx, partitions, earliest, readCommitted), c.offsets(ctx, partitions, latest, readCommitted)
	written := c.offsets(ctx, partitions, latest, readUncommitted)
	topics := map[string]topic{}
	for _, t := range found {
		explain := func(err error) error {
			if err == nil {
				return nil
			}
			return c.Explain(fmt.Errorf("%s: %w", *t.Topic, err))
		}
		described := topic{err: explain(kerr.ErrorForCode(t.ErrorCode))}
		for number := range int32(len(t.Partitions)) {
			p := topicPartition{*t.Topic, number}
			described.partitionErrs = append(described.partitionErrs, explain(cmp.Or(starts[p].err, ends[p].err, written[p].err)))
			c.lastOffsets.Store(p, ends[p].offset-1)
			described.extents = append(described.extents, flow.Extent{
				Partition: p.String(), Oldest: starts[p].offset, Newest: flow.Position{Sequence: ends[p].offset - 1},
				Withheld: max(written[p].offset-ends[p].offset, 0), SourceID: topicIDText(t.TopicID),
			})
		}
		topics[*t.Topic] = described
	}
	return topics, nil
}

type listedOffset struct {
	offset int64
	err    error
}

// offsets returns each partition's first offset at or after a time.
// With readCommitted, the latest offset is where the first open transaction starts.
func (c *cluster) offsets(ctx context.Context, partitions []topicPartition, millis int64, isolation int8) map[topicPartition]listedOffset {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = isolation
	for _, p := range partitions {
		if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != p.topic {
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.topic})
		}
		partition := kmsg.NewListOffsetsRequestTopicPartition()
		partition.Partition, partition.Timestamp = p.number, millis
		last := &request.Topics[len(request.Topics)-1]
		last.Partitions = append(last.Partitions, partition)
	}
	// Even with an error, the reply has the partitions of the brokers that answered.
	reply, err := request.RequestWith(ctx, c.client)
	offsets := map[topicPartition]listedOffset{}
	for _, p := range partitions {
		offsets[p] = listedOffset{err: cmp.Or[error](err, kerr.UnknownTopicOrPartition)}
	}
	for _, t := range cmp.Or(reply, &kmsg.ListOffsetsResponse{}).Topics {
		for _, p := range t.Partitions {
			offsets[topicPartition{t.Topic, p.Partition}] = listedOffset{p.Offset, kerr.ErrorForCode(p.ErrorCode)}
		}
	}
	return offsets
}

// Extents leaves out a topic that has been deleted.
func (c *cluster) Extents(ctx context.Context, r config.Route) ([]flow.Extent, error) {
	extents, offsetsErr, err := c.partitions(ctx, r)
	return extents, cmp.Or(err, offsetsErr)
}

// partitions is Extents for a caller that needs only their names and IDs, and so can do without some partition's offsets.
func (c *cluster) partitions(ctx context.Context, r config.Route) (extents []flow.Extent, offsetsErr, err error) {
	topics, err := c.topics.Do(ctx, r.Stream.Topics...)
	for _, name := range r.Stream.Topics {
		extents = append(extents, topics[name].extents...)
		err, offsetsErr = cmp.Or(err, topics[name].err), cmp.Or(offsetsErr, cmp.Or(topics[name].partitionErrs...))
	}
	return extents, offsetsErr, err
}

func (c *cluster) extent(ctx context.Context, p topicPartition) (flow.Extent, error) {
	topics, err := c.topics.Do(ctx, p.topic)
	t := topics[p.topic]
	if err = cmp.Or(err, t.err); err != nil {
		return flow.Extent{}, err
	}
	if int(p.number) >= len(t.extents) {
		return flow.Extent{}, &flow.Error{
			Reaction: flow.Retry, What: "a topic has been deleted",
			Next: "Its partitions are given up", Err: fmt.Errorf("there is no %s", p),
		}
	}
	return t.extents[p.number], t.partitionErrs[p.number]
}

func (c *cluster) Before(ctx context.Context, in flow.Extent, t time.Time) (flow.Position, error) {
	if t.UnixMilli() <= 0 {
		return flow.Position{Sequence: in.Oldest - 1}, nil
	}
	p := parsePartition(in.Partition)
	first := c.offsets(ctx, []topicPartition{p}, t.UnixMilli(), readCommitted)[p]
	if first.offset < 0 {
		return in.Newest, c.Explain(first.err)
	}
	return flow.Position{Sequence: first.offset - 1}, c.Explain(first.err)
}

func (c *cluster) BeforeSequence(_ context.Context, _ flow.Extent, sequence int64) (flow.Position, error) {
	return flow.Position{Sequence: sequence - 1}, nil
}
