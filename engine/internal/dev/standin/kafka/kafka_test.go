package kafka

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A member speaks the group protocol by hand, with none of evsnow's code.
type member struct {
	*testing.T
	client *kgo.Client
	id     string
}

func (m *member) join(sessionMillis int32) *kmsg.JoinGroupResponse {
	reply, err := m.tryJoin(m.Context(), sessionMillis)
	if err != nil {
		m.Error(err)
		return &kmsg.JoinGroupResponse{}
	}
	return reply
}

func (m *member) tryJoin(ctx context.Context, sessionMillis int32) (*kmsg.JoinGroupResponse, error) {
	for {
		request := kmsg.NewPtrJoinGroupRequest()
		request.Group, request.MemberID, request.SessionTimeoutMillis, request.RebalanceTimeoutMillis = "g", m.id, sessionMillis, 20_000
		request.ProtocolType, request.Protocols = "test", []kmsg.JoinGroupRequestProtocol{{Name: "any"}}
		reply, err := request.RequestWith(ctx, m.client)
		if err != nil {
			return nil, err
		}
		m.id = reply.MemberID
		if reply.ErrorCode != kerr.MemberIDRequired.Code {
			return reply, nil
		}
	}
}

func TestAFollowerThatOutwaitsItsSessionIsAnswered(t *testing.T) {
	c, err := Start()
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	second, err := c.Client(kgo.RequestRetries(0))
	if err != nil {
		t.Fatal(err)
	}
	defer second.Close()
	leader, follower := &member{T: t, client: c.Producer}, &member{T: t, client: second}

	leader.join(30_000)
	joined := make(chan *kmsg.JoinGroupResponse)
	go func() { joined <- follower.join(1000) }()
	for leader.join(30_000); len(c.GroupInfo("g").Members) < 2 || c.GroupInfo("g").State != "CompletingRebalance"; {
		leader.join(30_000)
	}
	// The leader never sends its assignment, as when its process is frozen.
	sync := kmsg.NewPtrSyncGroupRequest()
	sync.Generation = (<-joined).Generation
	sync.Group, sync.MemberID = "g", follower.id
	reply, err := sync.RequestWith(t.Context(), second)
	if err != nil || !errors.Is(kerr.ErrorForCode(reply.ErrorCode), kerr.UnknownMemberID) {
		t.Fatalf("the follower got %+v, %v", reply, err)
	}
}

func TestFrozenBrokersAnswerNothingAndHangUpOnNobody(t *testing.T) {
	c, err := Start()
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if err := c.Producer.Ping(t.Context()); err != nil {
		t.Fatal(err)
	}
	end := c.Freeze()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if err := c.Producer.Ping(ctx); !errors.Is(err, context.DeadlineExceeded) || c.Connections() == 0 {
		t.Errorf("a frozen broker gave %v, and has %d connections", err, c.Connections())
	}
	end()
	if err := c.Producer.Ping(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestMembersThatDieWhileTheyJoinAreDropped(t *testing.T) {
	c, err := Start()
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	awaitMembers := func(want int) {
		t.Helper()
		for deadline := time.Now().Add(15 * time.Second); len(c.GroupInfo("g").Members) != want; <-time.After(5 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("the group has %d members, want %d", len(c.GroupInfo("g").Members), want)
			}
		}
	}
	leader := &member{T: t, client: c.Producer}
	leader.join(30_000)

	// kfake by itself keeps each such member by a chance of one in two.
	const dying = 12
	var joins sync.WaitGroup
	ctx, kill := context.WithCancel(t.Context())
	for range dying {
		client, err := c.Client(kgo.RequestRetries(0))
		if err != nil {
			t.Fatal(err)
		}
		joins.Go(func() {
			defer client.Close()
			_, _ = (&member{client: client}).tryJoin(ctx, 1000) // It is killed before the answer.
		})
	}
	awaitMembers(1 + dying)
	kill()
	joins.Wait()

	leader.join(30_000)
	awaitMembers(1)
}
