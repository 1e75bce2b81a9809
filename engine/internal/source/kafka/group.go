package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"evsnow/config"
	"evsnow/engine/internal/source"
)

func (c *cluster) members(ctx context.Context, group string) ([]kadm.DescribedGroupMember, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	groups, err := kadm.NewClient(c.client).DescribeGroups(ctx, group)
	err = cmp.Or(err, groups[group].Err)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil, nil
	}
	return groups[group].Members, c.Explain(err)
}

func (c *cluster) Owners(ctx context.Context, r config.Route) (map[string]string, error) {
	return c.ownersIn(ctx, r.Stream.Group)
}

func (c *cluster) ownersIn(ctx context.Context, group string) (map[string]string, error) {
	members, err := c.members(ctx, group)
	owners := map[string]string{}
	for _, member := range members {
		assigned, _ := member.Assigned.AsConsumer()
		for _, t := range cmp.Or(assigned, &kmsg.ConsumerMemberAssignment{}).Topics {
			for _, number := range t.Partitions {
				owners[topicPartition{t.Topic, number}.String()] = member.ClientID
			}
		}
	}
	return owners, err
}

func (c *cluster) Idle(ctx context.Context, r config.Route) error {
	members, err := c.members(ctx, r.Stream.Group)
	names := map[string]bool{}
	for _, member := range members {
		names[member.ClientID] = true
	}
	if len(names) > 0 {
		return fmt.Errorf("%s %w, as %v in the group %s (after a crash, the group lets it go within %s)",
			r.Name, source.ErrRunning, slices.Sorted(maps.Keys(names)), r.Stream.Group, r.Kafka.SessionTimeout.Duration())
	}
	return err
}
