package kafka

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"evsnow/config"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/row"
	"evsnow/engine/internal/source"
)

// handOverGrace is well within the minute that a group waits for its members, so waiting for Snowflake never costs membership.
const handOverGrace = 20 * time.Second

// A member is one stream's place in its group. It is the stream's [flow.Source] and its [flow.Checkpoints].
type member struct {
	*cluster
	route   func() config.Route
	columns []row.Column
	// group is made by the first Assign, and outlasts the last: the final commit comes after it.
	group      *kgo.Client
	leave      context.CancelFunc
	subscribed []string
	failures   chan error

	// telling is held while own is called.
	telling sync.Mutex
	own     func(flow.Assignment)

	mu     sync.Mutex
	joined bool
	held   map[string]*holding
	owners map[string]string
	// size is how many partitions the stream had when last seen.
	size int
}

// A holding is a partition from its assignment until it has been handed over.
type holding struct {
	leaving bool
	// floor is the commit that came with it, once that has been read. What is below it is left over from an earlier holding.
	floor *int64
}

func (c *cluster) Join(_ context.Context, j source.Joining) (flow.Ends, error) {
	m := &member{cluster: c, route: j.Route, columns: j.Columns, failures: make(chan error, 1), held: map[string]*holding{}}
	return flow.Ends{Source: m, Checkpoints: m}, nil
}

func (m *member) Extents(ctx context.Context, partitions ...string) ([]flow.Extent, error) {
	if len(partitions) == 0 {
		extents, err := m.cluster.Extents(ctx, m.route())
		m.mu.Lock()
		defer m.mu.Unlock()
		m.size = len(extents)
		return extents, err
	}
	extents := make([]flow.Extent, len(partitions))
	for i, partition := range partitions {
		var err error
		if extents[i], err = m.extent(ctx, placeOf(partition)); err != nil {
			return nil, err
		}
	}
	return extents, nil
}

func (*member) Locate(_ context.Context, _ flow.Extent, sequence int64) (flow.Position, error) {
	return flow.Position{Sequence: sequence}, nil
}

func (m *member) Assign(ctx context.Context, own func(flow.Assignment)) error {
	m.listen(own)
	defer m.listen(nil)
	if m.group == nil {
		if err := m.join(); err != nil {
			return err
		}
	}
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return nil
		case err := <-m.failures:
			return m.Explain(err)
		case <-ticks:
			m.subscribe()
			m.findOwners(ctx)
		}
	}
}

func (m *member) listen(own func(flow.Assignment)) {
	m.telling.Lock()
	defer m.telling.Unlock()
	m.own = own
}

func (m *member) join() (err error) {
	r := m.route()
	session := r.Kafka.SessionTimeout.Duration()
	m.subscribed = r.Stream.Topics
	// Ending this cuts short a join, which closing the client would wait for.
	ctx, leave := context.WithCancel(context.Background())
	m.leave = leave
	// An assignment may come before the client is stored, and must wait for that.
	m.mu.Lock()
	defer m.mu.Unlock()
	m.group, err = m.Client(
		kgo.WithContext(ctx),
		kgo.ClientID(m.instance), kgo.ConsumerGroup(r.Stream.Group), kgo.ConsumeTopics(m.subscribed...), kgo.DisableAutoCommit(),
		kgo.SessionTimeout(session), kgo.HeartbeatInterval(session/5), kgo.MetadataMaxAge(r.Kafka.DiscoveryInterval.Duration()),
		kgo.OnPartitionsAssigned(m.assigned), kgo.OnPartitionsRevoked(m.revoked), kgo.OnPartitionsLost(m.lost), kgo.WithHooks(m),
		kgo.AdjustFetchOffsetsFn(func(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			return map[string]map[int32]kgo.Offset{}, nil
		}),
	)
	return err
}

// subscribe adds the topics that the stream has gained.
func (m *member) subscribe() {
	if topics := m.route().Stream.Topics; !slices.Equal(topics, m.subscribed) {
		m.subscribed = topics
		m.group.AddConsumeTopics(topics...)
	}
}

// findOwners is only for show, so it leaves trouble to the calls that matter.
func (m *member) findOwners(ctx context.Context) {
	m.mu.Lock()
	joined, alone := m.joined, len(m.held) >= m.size
	m.mu.Unlock()
	var owners map[string]string
	if joined && !alone {
		owners, _ = m.Owners(ctx, m.route())
	}
	m.change(0, func() { m.owners = owners })
}

// change makes a change to what the member has, and tells the core.
func (m *member) change(grace time.Duration, change func()) {
	m.telling.Lock()
	defer m.telling.Unlock()
	m.mu.Lock()
	wasJoined := m.joined
	change()
	a, tell := flow.Assignment{Owners: m.owners, Grace: grace}, wasJoined || m.joined
	for partition, h := range m.held {
		if !h.leaving {
			a.Mine = append(a.Mine, partition)
		}
	}
	m.mu.Unlock()
	if tell && m.own != nil {
		m.own(a)
	}
}

func each(partitions map[string][]int32, do func(partition string)) {
	for topic, numbers := range partitions {
		for _, number := range numbers {
			do(place{topic, number}.String())
		}
	}
}

func (m *member) assigned(_ context.Context, _ *kgo.Client, added map[string][]int32) {
	m.change(0, func() {
		m.joined = true
		each(added, func(partition string) { m.held[partition] = &holding{} })
	})
}

func (m *member) revoked(_ context.Context, _ *kgo.Client, taken map[string][]int32) {
	if len(taken) > 0 {
		m.change(handOverGrace, func() {
			each(taken, func(partition string) { cmp.Or(m.held[partition], &holding{}).leaving = true })
		})
		m.change(0, func() { each(taken, func(partition string) { delete(m.held, partition) }) })
	}
}

func (m *member) lost(context.Context, *kgo.Client, map[string][]int32) {
	m.change(0, func() { m.joined, m.owners, m.held = false, nil, map[string]*holding{} })
}

// OnGroupManageError implements [kgo.HookGroupManageError]. The client joins again by itself.
func (m *member) OnGroupManageError(err error) {
	select {
	case m.failures <- err:
	default:
	}
}

// Owns asks the group, since a process that was frozen has yet to hear that it is out.
func (m *member) Owns(ctx context.Context, partition string) (bool, error) {
	m.mu.Lock()
	held := m.held[partition] != nil && !m.held[partition].leaving
	m.mu.Unlock()
	if !held {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	beat := kmsg.NewPtrHeartbeatRequest()
	beat.Group = m.route().Stream.Group
	for {
		beat.MemberID, beat.Generation = m.group.GroupMetadata()
		reply, err := beat.RequestWith(ctx, m.group)
		if err == nil {
			err = kerr.ErrorForCode(reply.ErrorCode)
		}
		switch _, generation := m.group.GroupMetadata(); {
		case err == nil || errors.Is(err, kerr.RebalanceInProgress):
			return true, nil
		case errors.Is(err, kerr.UnknownMemberID):
			return false, nil
		case generation == beat.Generation:
			return false, m.Explain(err)
		}
	}
}

// Close is not troubled by a group that cannot be left: it lets the member go after the session's timeout.
func (m *member) Close(ctx context.Context) error {
	if m.group != nil {
		ctx, cancel := context.WithTimeout(ctx, callTimeout/3)
		defer cancel()
		_ = m.group.LeaveGroupContext(ctx)
		m.leave()
		m.group.Close()
	}
	return nil
}
