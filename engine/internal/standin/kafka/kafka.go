// Package kafka runs franz-go's in-process brokers, with a producer of their own.
package kafka

import (
	"context"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A Cluster listens on loopback ports.
type Cluster struct {
	*kfake.Cluster
	// Producer sends each record to the partition that it names. It does not log in.
	Producer *kgo.Client
}

// Start allows sessions of a second, so that a test need not wait long for a member that it has killed.
func Start(options ...kfake.Opt) (*Cluster, error) {
	brokers, err := kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(2), kfake.GroupMinSessionTimeout(time.Second)}, options...)...)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Cluster: brokers}
	if c.Producer, err = c.Client(); err != nil {
		brokers.Close()
		return nil, err
	}
	return c, nil
}

// Client returns another producer like the cluster's own.
func (c *Cluster) Client(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(c.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.MetadataMinAge(10 * time.Millisecond),
	}, options...)...)
}

// Brokers is the value of a source's BROKERS variable.
func (c *Cluster) Brokers() string { return strings.Join(c.ListenAddrs(), ",") }

// Produce returns once the brokers have all the records, each of which then has its offset.
func (c *Cluster) Produce(ctx context.Context, records ...*kgo.Record) error {
	return c.Producer.ProduceSync(ctx, records...).FirstErr()
}

// Close stops the brokers.
func (c *Cluster) Close() {
	c.Producer.Close()
	c.Cluster.Close()
}
