package kafka

import (
	"cmp"
	"context"
	"maps"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"evsnow/engine/internal/flow"
)

func (m *member) Load(ctx context.Context) ([]flow.Checkpoint, error) {
	return m.Checkpoints(ctx, m.route())
}

// Seed comes before joining. If another process has joined by then, it has seeded first, and the next try finds nothing to do.
func (m *member) Seed(ctx context.Context, seeds []flow.Checkpoint) error {
	saved, err := m.Load(ctx)
	if err != nil || len(saved) > 0 {
		return err
	}
	return m.commitFromOutside(ctx, m.route().Stream.Group, seeds)
}

// findFloors reads the commits of the partitions that have been assigned since it last did.
func (m *member) findFloors(ctx context.Context) error {
	m.mu.Lock()
	fresh := maps.Clone(m.held)
	maps.DeleteFunc(fresh, func(_ string, h *holding) bool { return h.floor != nil })
	m.mu.Unlock()
	if len(fresh) == 0 {
		return nil
	}
	saved, err := m.Load(ctx)
	if err != nil {
		return err
	}
	floors := map[string]*int64{}
	for _, c := range saved {
		floors[c.Partition] = &c.Sequence
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for partition, h := range fresh {
		h.floor = cmp.Or(floors[partition], new(flow.Nowhere))
	}
	return nil
}

// Save leaves out the partitions that have gone to another member, and moves none back. Kafka itself checks neither.
func (m *member) Save(ctx context.Context, moved []flow.Checkpoint) error {
	err := m.findFloors(ctx)
	if err != nil {
		return err
	}
	offsets, notes := map[string]map[int32]kgo.EpochOffset{}, map[place]string{}
	m.mu.Lock()
	for _, c := range moved {
		if h := m.held[c.Partition]; h != nil && h.floor != nil && c.Sequence >= *h.floor {
			p := placeOf(c.Partition)
			if offsets[p.topic] == nil {
				offsets[p.topic] = map[int32]kgo.EpochOffset{}
			}
			offsets[p.topic][p.number], notes[p] = kgo.EpochOffset{Epoch: -1, Offset: c.Sequence + 1}, noteOf(c)
		}
	}
	m.mu.Unlock()
	if len(offsets) == 0 {
		return nil
	}

	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	m.group.CommitOffsetsSync(kgo.PreCommitFnContext(ctx, func(request *kmsg.OffsetCommitRequest) error {
		for _, t := range request.Topics {
			for i, p := range t.Partitions {
				t.Partitions[i].Metadata = new(notes[place{t.Topic, p.Partition}])
			}
		}
		return nil
	}), offsets, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, reply *kmsg.OffsetCommitResponse, failed error) {
		err = failed
		for _, t := range cmp.Or(reply, &kmsg.OffsetCommitResponse{}).Topics {
			for _, p := range t.Partitions {
				// A deleted topic has no position to keep.
				if p.ErrorCode != kerr.UnknownTopicOrPartition.Code && p.ErrorCode != kerr.UnknownTopicID.Code {
					err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
				}
			}
		}
	})
	return m.Explain(err)
}
