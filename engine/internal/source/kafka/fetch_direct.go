package kafka

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// fetchDirect asks a partition's leader for batches from an offset on, without the fetcher. It does not wait for new ones.
func (c *cluster) fetchDirect(
	ctx context.Context, p topicPartition, topicID string, offset int64, maxBytes int32,
) (none kmsg.FetchResponseTopicPartition, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	topics, err := c.metadata(ctx, []string{p.topic}, false)
	if err != nil {
		return none, err
	}
	if len(topics) == 0 || topicIDText(topics[0].TopicID) != topicID {
		return none, errTopicRecreated
	}
	known := topics[0].Partitions
	i := slices.IndexFunc(known, func(each kmsg.MetadataResponseTopicPartition) bool { return each.Partition == p.number })
	if i < 0 {
		return none, c.Explain(cmp.Or[error](kerr.ErrorForCode(topics[0].ErrorCode), kerr.UnknownTopicOrPartition))
	}
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = p.number, offset, maxBytes
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel = readCommitted
	request.Topics = []kmsg.FetchRequestTopic{
		{Topic: p.topic, TopicID: topics[0].TopicID, Partitions: []kmsg.FetchRequestTopicPartition{partition}},
	}
	reply, err := request.RequestWith(ctx, c.client.Broker(int(known[i].Leader)))
	if err != nil {
		return none, c.Explain(err)
	}
	if len(reply.Topics) == 0 || len(reply.Topics[0].Partitions) == 0 {
		return none, c.Explain(cmp.Or[error](kerr.ErrorForCode(reply.ErrorCode), kerr.UnknownTopicOrPartition))
	}
	found := reply.Topics[0].Partitions[0]
	return found, c.Explain(kerr.ErrorForCode(found.ErrorCode))
}

// parseOptions are those with which the fetcher's client parses a partition.
func parseOptions(p topicPartition, from int64) kgo.ProcessFetchPartitionOpts {
	return kgo.ProcessFetchPartitionOpts{
		KeepControlRecords: true, IsolationLevel: kgo.ReadCommitted(), Topic: p.topic, Partition: p.number, Offset: from,
	}
}
