package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"evsnow/engine/internal/flow"
)

// handOverGrace is how long a revoked partition may take to drain. It is well within the minute that a group waits
// for its members, so a slow Snowflake does not get this member removed from the group.
const handOverGrace = 20 * time.Second

// An ownership lasts from the assignment of a partition until it has been handed over. If the partition comes back, it gets a new one.
type ownership struct {
	phase phase
	// minCommit is the group's last commit, or nil until the one from the time of the assignment has been read.
	// A checkpoint below it, such as one left over from an earlier ownership, must not be committed.
	minCommit *int64
}

// A phase is the state of an ownership. It only moves down this list.
type phase int

const (
	// active: the partition is read, and may commit.
	active phase = iota
	// revoking: the group has asked for the partition back, and waits for its last commit.
	revoking
	// expired: the session has ended, so another member may have had the partition since. It must not commit.
	expired
)

// ownsUpTo reports whether the partition is owned, and is not beyond a phase. The caller holds m.mu.
func (m *member) ownsUpTo(partition string, latest phase) bool {
	return m.owned[partition] != nil && m.owned[partition].phase <= latest
}

// expireAll marks every partition as expired. The caller holds m.mu.
func (m *member) expireAll() {
	for _, o := range m.owned {
		o.phase = expired
	}
}

// noteSession expires the partitions if the member's ID has changed. After a refused commit the client joins as a new member, but keeps its
// partitions and reports none as lost. Only the ID shows that it has been out of the group. The caller holds m.mu.
func (m *member) noteSession(client *kgo.Client) {
	if id, _ := client.GroupMetadata(); id != m.session {
		m.expireAll()
		m.session = id
	}
}

// update calls change under m.mu, and then tells the loop which partitions are active.
func (m *member) update(grace time.Duration, change func()) {
	m.notifying.Lock()
	defer m.notifying.Unlock()
	m.mu.Lock()
	wasJoined := m.session != ""
	change()
	notify := wasJoined || m.session != ""
	a := flow.Assignment{Owners: m.owners, Grace: grace}
	for partition, o := range m.owned {
		if o.phase == active {
			a.Mine = append(a.Mine, partition)
		}
	}
	m.mu.Unlock()
	if notify && m.listener != nil {
		m.listener(a)
	}
}

func eachPartition(partitions map[string][]int32, do func(partition string)) {
	for topic, numbers := range partitions {
		for _, number := range numbers {
			do(topicPartition{topic, number}.String())
		}
	}
}

// assigned is called at the end of every rebalance, after revoked.
func (m *member) assigned(_ context.Context, client *kgo.Client, added map[string][]int32) {
	m.mu.Lock()
	m.noteSession(client)
	m.ownersFoundAt = time.Time{}
	var regained []string
	for partition, o := range m.owned {
		if o.phase == expired {
			regained = append(regained, partition)
		}
	}
	m.mu.Unlock()
	if len(regained) > 0 {
		// The loop must stop these first, so that they start again from the group's commits.
		m.update(0, func() {})
	}
	m.update(0, func() {
		for _, partition := range regained {
			m.owned[partition] = &ownership{}
		}
		eachPartition(added, func(partition string) { m.owned[partition] = &ownership{} })
	})
}

func (m *member) revoked(_ context.Context, client *kgo.Client, taken map[string][]int32) {
	if len(taken) == 0 {
		return
	}
	// An expired partition may already be another member's, so it gets no time to drain.
	m.update(0, func() { m.noteSession(client) })
	m.update(handOverGrace, func() {
		eachPartition(taken, func(partition string) {
			if m.ownsUpTo(partition, active) {
				m.owned[partition].phase = revoking
			}
		})
	})
	m.update(0, func() { eachPartition(taken, func(partition string) { delete(m.owned, partition) }) })
}

func (m *member) lost(context.Context, *kgo.Client, map[string][]int32) {
	m.update(0, func() {
		m.session = ""
		m.owners = nil
		m.owned = map[string]*ownership{}
	})
}

// Owns asks the group with a heartbeat, since a process that was frozen does not yet know that it has been removed.
func (m *member) Owns(ctx context.Context, partition string) (bool, error) {
	m.mu.Lock()
	owned, session := m.ownsUpTo(partition, active), m.session
	m.mu.Unlock()
	if !owned {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	beat := kmsg.NewPtrHeartbeatRequest()
	// If the client has joined again since, the group no longer knows this ID.
	beat.Group, beat.MemberID = m.route().Stream.Group, session
	for {
		_, beat.Generation = m.group.GroupMetadata()
		reply, err := beat.RequestWith(ctx, m.group)
		if err == nil {
			err = kerr.ErrorForCode(reply.ErrorCode)
		}
		switch _, generation := m.group.GroupMetadata(); {
		case err == nil || errors.Is(err, kerr.RebalanceInProgress):
			return true, nil
		case errors.Is(err, kerr.UnknownMemberID):
			m.noteExpired(session)
			return false, nil
		case generation == beat.Generation:
			return false, m.Explain(err)
		}
	}
}

// noteExpired records that the group has dropped a session. It must not notify the loop, which may be waiting for the caller.
func (m *member) noteExpired(session string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.session == session {
		m.expireAll()
	}
}
