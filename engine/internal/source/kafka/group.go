package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"evsnow/config"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/source"
)

// noteVersion is in each commit's metadata. A change to its meaning needs a new one.
const noteVersion = 1

// A note is a commit's metadata. The commit itself is the next offset to read, as any consumer's is.
type note struct {
	Version int    `json:"evsnow"`
	TopicID string `json:"topic_id"`
	Account string `json:"account"`
	Table   string `json:"table"`
	Channel string `json:"channel"`
}

func noteOf(c flow.Checkpoint) string {
	text, _ := json.Marshal(note{noteVersion, c.SourceID, c.Account, c.Table, c.Channel}) // It is all text.
	return string(text)
}

func (c *cluster) Checkpoints(ctx context.Context, r config.Route) (saved []flow.Checkpoint, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	commits, err := kadm.NewClient(c.client).FetchOffsets(ctx, r.Stream.Group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, c.Explain(err)
	}
	for _, commit := range commits.Sorted() {
		var n note
		if json.Unmarshal([]byte(commit.Metadata), &n) != nil || n.Version == 0 {
			// Another consumer's, which is taken on trust.
			n = note{}
		}
		switch {
		case !slices.Contains(r.Stream.Topics, commit.Topic):
		case commit.Err != nil:
			return nil, c.Explain(commit.Err)
		case n.Version > noteVersion:
			return nil, &flow.Error{
				What: "the commits of group " + r.Stream.Group + " are from a newer evsnow", Next: "Run that one",
				Err: fmt.Errorf("they have format %d, and this one reads up to %d", n.Version, noteVersion),
			}
		case commit.At >= 0:
			saved = append(saved, flow.Checkpoint{
				Partition: place{commit.Topic, commit.Partition}.String(), Position: flow.Position{Sequence: commit.At - 1},
				SourceID: n.TopicID, Account: n.Account, Table: n.Table, Channel: n.Channel,
			})
		}
	}
	return saved, nil
}

// commitFromOutside works only while the group has no members.
func (c *cluster) commitFromOutside(ctx context.Context, group string, checkpoints []flow.Checkpoint) error {
	if len(checkpoints) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var offsets kadm.Offsets
	for _, each := range checkpoints {
		p := placeOf(each.Partition)
		offsets.Add(kadm.Offset{Topic: p.topic, Partition: p.number, At: each.Sequence + 1, LeaderEpoch: -1, Metadata: noteOf(each)})
	}
	replies, err := kadm.NewClient(c.client).CommitOffsets(ctx, group, offsets)
	return c.Explain(cmp.Or(err, replies.Error()))
}

func (c *cluster) Resetter(_ context.Context, r config.Route) (func(context.Context, []flow.Checkpoint) error, error) {
	return func(ctx context.Context, to []flow.Checkpoint) error {
		err := c.commitFromOutside(ctx, r.Stream.Group, to)
		if errors.Is(err, kerr.UnknownMemberID) {
			return fmt.Errorf("%s was started during the reset; stop it, and reset again", r.Name)
		}
		return err
	}, nil
}

func (c *cluster) members(ctx context.Context, group string) ([]kadm.DescribedGroupMember, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	groups, err := kadm.NewClient(c.client).DescribeGroups(ctx, group)
	if err = cmp.Or(err, groups[group].Err); errors.Is(err, kerr.GroupIDNotFound) {
		return nil, nil
	}
	return groups[group].Members, c.Explain(err)
}

func (c *cluster) Owners(ctx context.Context, r config.Route) (map[string]string, error) {
	members, err := c.members(ctx, r.Stream.Group)
	owners := map[string]string{}
	for _, member := range members {
		assigned, _ := member.Assigned.AsConsumer()
		for _, t := range cmp.Or(assigned, &kmsg.ConsumerMemberAssignment{}).Topics {
			for _, number := range t.Partitions {
				owners[place{t.Topic, number}.String()] = member.ClientID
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
		return fmt.Errorf("%s %w, as %v (after a crash, its group lets it go within %s)",
			r.Name, source.ErrRunning, slices.Sorted(maps.Keys(names)), r.Kafka.SessionTimeout.Duration())
	}
	return err
}

func (c *cluster) Check(ctx context.Context, r config.Route) iter.Seq[source.Finding] {
	return func(yield func(source.Finding) bool) {
		extents, err := c.Extents(ctx, r)
		if err == nil {
			err = c.tryReading(ctx, r.Stream.Topics)
		}
		if !yield(source.Finding{Name: "topics", Detail: fmt.Sprintf("%d partitions of %s", len(extents), r.Facts().Name), Err: err}) {
			return
		}
		detail := r.Stream.Group + " has no members"
		if err = c.Idle(ctx, r); errors.Is(err, source.ErrRunning) {
			detail, err = r.Stream.Group+" is being read now; if not by this pipeline, give it a group of its own", nil
		}
		yield(source.Finding{Name: "consumer group", Detail: detail, Err: err})
	}
}

// tryReading asks for the user's rights, since a topic can be seen without the right to read it.
func (c *cluster) tryReading(ctx context.Context, names []string) error {
	topics, err := c.metadata(ctx, names, true)
	for _, t := range topics {
		// A broker that does not say gives a negative number.
		if t.AuthorizedOperations > 0 && t.AuthorizedOperations&(1<<kmsg.ACLOperationRead) == 0 {
			return c.Explain(fmt.Errorf("%s: %w", *t.Topic, kerr.TopicAuthorizationFailed))
		}
	}
	return err
}
