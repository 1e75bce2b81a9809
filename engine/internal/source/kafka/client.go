package kafka

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"evsnow/engine/internal/client"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/semaphore"

	"evsnow/config"
	"evsnow/engine/internal/client/coalesce"
	kafkaclient "evsnow/engine/internal/client/kafka"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/source"
)

// callTimeout bounds one request, with the connecting that it may need.
const callTimeout = 15 * time.Second

// maxLargeBatches is how many [largeBatch] values may be open at once, over all streams.
const maxLargeBatches = 4

// A cluster is a [source.Client], a [source.TopicLister], a [source.Seekable] and a [source.Browser].
type cluster struct {
	*kafkaclient.Cluster
	client *kgo.Client
	// instance is this process's name in the groups.
	instance string
	topics   coalesce.Batcher[string, topic]
	fetcher  *fetcher
	// lastOffsets holds the last offset of each [topicPartition], as last seen.
	lastOffsets sync.Map
	// partitionCounts holds the number of partitions of each topic, as last seen.
	partitionCounts sync.Map
	// lastCommits holds the last checkpoint that was seen for each [groupPartition].
	lastCommits sync.Map

	readAhead    func() *flow.Share
	clusterSlots *semaphore.Weighted
}

func newClient(env source.Env, r config.Route) (source.Client, error) {
	brokers, err := kafkaclient.ClusterOf(env.Secrets(r.SourcePath), r.Kafka.KafkaCluster)
	if err != nil {
		return nil, err
	}
	c := &cluster{
		Cluster: brokers, instance: source.InstanceName(),
		readAhead: env.ReadAhead, clusterSlots: semaphore.NewWeighted(maxLargeBatches),
	}
	share := env.ReadAhead()
	d, err := newDecompressor(brokers, share)
	if err == nil {
		c.client, err = brokers.Client(fetchOptions(d)...)
	}
	if err != nil {
		share.Close()
		return nil, err
	}
	c.topics = coalesce.Batcher[string, topic]{Delay: 10 * time.Millisecond, MaxKeys: 1000, Call: c.describe}
	c.fetcher = startFetcher(c.client, d)
	return c, nil
}

func (c *cluster) Close() {
	c.fetcher.stop()
	c.client.Close()
	c.fetcher.decompressor.share.Close()
}

func (c *cluster) Check(ctx context.Context, r config.Route) iter.Seq[client.Finding] {
	return func(yield func(client.Finding) bool) {
		extents, err := c.Extents(ctx, r)
		if err == nil {
			err = c.checkReadAccess(ctx, r.Stream.Topics)
		}
		if !yield(client.Finding{Name: "topics", Detail: fmt.Sprintf("%d partitions of %s", len(extents), r.Facts().Name), Err: err}) {
			return
		}
		detail := r.Stream.Group + " has no members"
		err = c.Idle(ctx, r)
		if errors.Is(err, source.ErrRunning) {
			detail, err = r.Stream.Group+" is being read now; if not by this pipeline, give it a group of its own", nil
		}
		yield(client.Finding{Name: "consumer group", Detail: detail, Err: err})
	}
}

// checkReadAccess asks for the user's rights, since a user may see a topic without the right to read it.
func (c *cluster) checkReadAccess(ctx context.Context, names []string) error {
	topics, err := c.metadata(ctx, names, true)
	for _, t := range topics {
		// A broker that does not report rights gives a negative number.
		if t.AuthorizedOperations > 0 && t.AuthorizedOperations&(1<<kmsg.ACLOperationRead) == 0 {
			return c.Explain(fmt.Errorf("%s: %w", *t.Topic, kerr.TopicAuthorizationFailed))
		}
	}
	return err
}
