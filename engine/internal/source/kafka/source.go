package kafka

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"evsnow/config"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/source"
)

// maxIdle is the client's default for keeping an unused connection.
const maxIdle = 30 * time.Second

// A member is one stream's membership of its consumer group. It is the stream's [flow.Source] and its [flow.Checkpoints].
type member struct {
	*cluster
	route func() config.Route
	// share counts what has been fetched for the stream, until it has become rows.
	share *flow.Share
	// streamSlot lets the stream open one [largeBatch] at a time.
	streamSlot *semaphore.Weighted

	// group is created by the first Assign, and stays open after the last, since the final commit comes later.
	group      *kgo.Client
	leave      context.CancelFunc
	subscribed []string
	failures   chan error
	// refreshed is when refreshIfUnassigned last asked for metadata.
	refreshed time.Time

	// notifying is held while listener is called, so that the loop sees assignments in order.
	notifying sync.Mutex
	listener  func(flow.Assignment)

	mu sync.Mutex
	// session is the member's ID as of the last rebalance, and empty while it is out of the group.
	session string
	// owned has the partitions of this member. owners names the member that has each partition.
	owned  map[string]*ownership
	owners map[string]string
	// ownersFoundAt is zero after a rebalance, which is the only time that owners change.
	ownersFoundAt time.Time
}

func (c *cluster) OpenSource(_ context.Context, options source.OpenOptions) (flow.Source, flow.Checkpoints, error) {
	m := &member{
		cluster: c, route: options.Route, share: c.readAhead(), streamSlot: semaphore.NewWeighted(1),
		failures: make(chan error, 1), owned: map[string]*ownership{},
	}
	return m, m, nil
}

func (m *member) Extents(ctx context.Context, partitions ...string) ([]flow.Extent, error) {
	if len(partitions) == 0 {
		return m.cluster.Extents(ctx, m.route())
	}
	extents := make([]flow.Extent, len(partitions))
	for i, partition := range partitions {
		var err error
		if extents[i], err = m.extent(ctx, parsePartition(partition)); err != nil {
			return nil, err
		}
	}
	return extents, nil
}

func (*member) Locate(_ context.Context, _ flow.Extent, sequence int64) (flow.Position, error) {
	return flow.Position{Sequence: sequence}, nil
}

func (m *member) Assign(ctx context.Context, own func(flow.Assignment)) error {
	m.setListener(own)
	defer m.setListener(nil)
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
			m.refreshOwners(ctx)
			m.refreshIfUnassigned()
		}
	}
}

func (m *member) setListener(listener func(flow.Assignment)) {
	m.notifying.Lock()
	defer m.notifying.Unlock()
	m.listener = listener
}

func (m *member) join() (err error) {
	r := m.route()
	session := r.Kafka.SessionTimeout.Duration()
	heartbeat := session / 5
	m.subscribed = r.Stream.Topics
	// Cancelling this context interrupts a join. Closing the client would wait for the join instead.
	ctx, leave := context.WithCancel(context.Background())
	m.leave = leave
	// An assignment may come before the client is stored, and must wait for that.
	m.mu.Lock()
	defer m.mu.Unlock()
	m.group, err = m.Client(
		kgo.WithContext(ctx),
		kgo.ClientID(m.instance), kgo.ConsumerGroup(r.Stream.Group), kgo.ConsumeTopics(m.subscribed...), kgo.DisableAutoCommit(),
		kgo.SessionTimeout(session), kgo.HeartbeatInterval(heartbeat),
		// Each stream has such a client, so it keeps only the connection that its heartbeats use. See refreshIfUnassigned too.
		kgo.ConnIdleTimeout(min(heartbeat*3/2, maxIdle)), kgo.MetadataMaxAge(time.Hour),
		kgo.OnPartitionsAssigned(m.assigned), kgo.OnPartitionsRevoked(m.revoked), kgo.OnPartitionsLost(m.lost), kgo.WithHooks(m),
		// With no offsets to start from, this client fetches no records.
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

// ownersTTL is how long the owners are cached if they cover every partition. Hosted services charge for requests, and limit their rate.
const ownersTTL = time.Minute

// refreshOwners asks which member has each partition. It ignores errors, since a lasting one also fails the reads and commits.
func (m *member) refreshOwners(ctx context.Context) {
	m.mu.Lock()
	joined, alone := m.session != "", len(m.owned) >= m.partitionCount()
	known := len(m.owners) >= m.partitionCount() && time.Since(m.ownersFoundAt) < ownersTTL
	if !known {
		m.ownersFoundAt = time.Now()
	}
	m.mu.Unlock()
	var owners map[string]string
	if joined && !alone {
		if known {
			return
		}
		owners, _ = m.Owners(ctx, m.route())
	}
	m.update(0, func() { m.owners = owners })
}

// refreshIfUnassigned refreshes the group client's metadata if the topics have partitions that the group has not
// assigned. Regular refreshes would keep a connection open from each stream to each broker.
func (m *member) refreshIfUnassigned() {
	m.mu.Lock()
	assigned := max(len(m.owned), len(m.owners))
	m.mu.Unlock()
	if assigned != m.partitionCount() && time.Since(m.refreshed) >= m.route().Kafka.DiscoveryInterval.Duration() {
		m.refreshed = time.Now()
		m.group.ForceMetadataRefresh()
	}
}

// partitionCount is how many partitions the stream had when last seen.
func (m *member) partitionCount() (partitions int) {
	for _, topic := range m.route().Stream.Topics {
		if n, seen := m.partitionCounts.Load(topic); seen {
			partitions += n.(int)
		}
	}
	return partitions
}

// OnGroupManageError implements [kgo.HookGroupManageError]. The client joins again by itself.
func (m *member) OnGroupManageError(err error) {
	select {
	case m.failures <- err:
	default:
	}
}

// Close ignores a failure to leave the group: the group removes the member after the session timeout.
func (m *member) Close(ctx context.Context) error {
	m.share.Close()
	if m.group != nil {
		ctx, cancel := context.WithTimeout(ctx, callTimeout/3)
		defer cancel()
		_ = m.group.LeaveGroupContext(ctx)
		m.leave()
		m.group.Close()
	}
	return nil
}
