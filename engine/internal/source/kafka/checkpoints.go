package kafka

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"evsnow/config"
	"evsnow/engine/internal/flow"
)

// metadataVersion is stored in each commit's metadata. Raise it when the meaning of the metadata changes.
const metadataVersion = 1

// A commitMetadata is stored as JSON with each commit. The commit itself is the next offset to read, as for any Kafka consumer.
type commitMetadata struct {
	Version int    `json:"evsnow"`
	TopicID string `json:"topic_id"`
	Account string `json:"account"`
	Table   string `json:"table"`
	Channel string `json:"channel"`
	Pipe    string `json:"pipe,omitempty"`
	First   *int64 `json:"first,omitempty"`
}

func encodeMetadata(c flow.Checkpoint) string {
	meta := commitMetadata{
		Version: metadataVersion, TopicID: c.SourceID, Account: c.Account, Table: c.Table, Channel: c.Channel, Pipe: c.Pipe, First: c.First,
	}
	text, _ := json.Marshal(meta) // These types always encode.
	return string(text)
}

type commit = kmsg.OffsetFetchResponseGroupTopicPartition

// A groupPartition is the key of a commit.
type groupPartition struct{ group, partition string }

// remember keeps a checkpoint for as long as the process runs, since Kafka drops a deleted topic's commits.
func (c *cluster) remember(group string, checkpoint flow.Checkpoint) {
	if checkpoint.SourceID != "" {
		c.lastCommits.Store(groupPartition{group, checkpoint.Partition}, checkpoint)
	}
}

// Checkpoints reads the group's commits. For a topic that was deleted and created again, it returns the old topic's
// checkpoints if this process has seen them, so that the loop notices the change and refuses to go on.
func (c *cluster) Checkpoints(ctx context.Context, r config.Route) (saved []flow.Checkpoint, err error) {
	extents, _, err := c.partitions(ctx, r)
	if err != nil || len(extents) == 0 {
		return nil, err
	}
	group := r.Stream.Group
	commits, err := c.commits(ctx, group, extents)
	if err != nil {
		return nil, c.Explain(err)
	}
	if err := c.addFormerCommits(ctx, r, extents, commits); err != nil {
		return nil, err
	}
	for _, extent := range extents {
		commit, committed := commits[parsePartition(extent.Partition)]
		if !committed {
			last, known := c.lastCommits.Load(groupPartition{group, extent.Partition})
			if known && last.(flow.Checkpoint).SourceID != extent.SourceID {
				saved = append(saved, last.(flow.Checkpoint))
			}
			continue
		}
		var meta commitMetadata
		if commit.Metadata == nil || json.Unmarshal([]byte(*commit.Metadata), &meta) != nil || meta.Version == 0 {
			// Another consumer made this commit. Its offset is used without further checks.
			meta = commitMetadata{}
		}
		if meta.Version > metadataVersion {
			return nil, &flow.Error{
				What: "the commits of group " + group + " are from a newer evsnow", Next: "Run that one",
				Err: fmt.Errorf("they have format %d, and this one reads up to %d", meta.Version, metadataVersion),
			}
		}
		checkpoint := flow.Checkpoint{
			Partition: extent.Partition, Position: flow.Position{Sequence: commit.Offset - 1},
			SourceID: meta.TopicID, Account: meta.Account, Table: meta.Table, Channel: meta.Channel, Pipe: meta.Pipe, First: meta.First,
		}
		c.remember(group, checkpoint)
		saved = append(saved, checkpoint)
	}
	return saved, nil
}

// addFormerCommits gives the partitions that have no commit those of start_from_group.
func (c *cluster) addFormerCommits(ctx context.Context, r config.Route, extents []flow.Extent, commits map[topicPartition]commit) error {
	group := r.Stream.StartFromGroup
	lacking := slices.DeleteFunc(slices.Clone(extents), func(e flow.Extent) bool {
		_, has := commits[parsePartition(e.Partition)]
		return has
	})
	if group == "" || len(lacking) == 0 {
		return nil
	}
	former, err := c.commits(ctx, group, lacking)
	if err != nil {
		return c.Explain(err)
	}
	// Only these partitions must be idle: the other program may still read other topics.
	owners, err := c.ownersIn(ctx, group)
	if slices.ContainsFunc(lacking, func(e flow.Extent) bool { _, isRead := owners[e.Partition]; return isRead }) {
		return &flow.Error{
			Reaction: flow.Retry, What: "the program that reads as the group " + group + " still runs, so its events would land twice",
			Next: "Stop it cleanly. To read beside it, remove start_from_group",
		}
	}
	for partition, each := range former {
		// Even if evsnow wrote the metadata, it is about another mapping.
		each.Metadata = nil
		commits[partition] = each
	}
	return err
}

// commits fetches the commits of some partitions. It names each one: when asked for all of them, Event
// Hubs returns none while the group has no members.
func (c *cluster) commits(ctx context.Context, group string, of []flow.Extent) (map[topicPartition]commit, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	names := map[[16]byte]string{}
	asked := kmsg.NewOffsetFetchRequestGroup()
	asked.Group = group
	for _, extent := range of {
		p := parsePartition(extent.Partition)
		if n := len(asked.Topics); n == 0 || asked.Topics[n-1].Topic != p.topic {
			// Without an ID from here, the client may send that of a deleted topic with the same name.
			var id [16]byte
			_, _ = hex.Decode(id[:], []byte(extent.SourceID)) // It comes from topicIDText.
			asked.Topics = append(asked.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: p.topic, TopicID: id})
			names[id] = p.topic
		}
		last := &asked.Topics[len(asked.Topics)-1]
		last.Partitions = append(last.Partitions, p.number)
	}
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Groups = append(request.Groups, asked)
	reply, err := request.RequestWith(ctx, c.client)
	if err != nil {
		return nil, err
	}
	if len(reply.Groups) != 1 {
		return nil, cmp.Or[error](kerr.ErrorForCode(reply.ErrorCode), kerr.UnknownServerError)
	}
	if code := reply.Groups[0].ErrorCode; code != kerr.GroupIDNotFound.Code {
		err = kerr.ErrorForCode(code)
	}
	commits := map[topicPartition]commit{}
	for _, t := range reply.Groups[0].Topics {
		for _, p := range t.Partitions {
			// An error must not be mistaken for "no commit", which would change where reading starts.
			err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
			if p.Offset >= 0 {
				commits[topicPartition{cmp.Or(t.Topic, names[t.TopicID]), p.Partition}] = p
			}
		}
	}
	return commits, err
}

// commitFromOutside commits without joining the group. Kafka allows that only while the group has no members.
func (c *cluster) commitFromOutside(ctx context.Context, group string, checkpoints []flow.Checkpoint) error {
	if len(checkpoints) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var offsets kadm.Offsets
	for _, each := range checkpoints {
		p := parsePartition(each.Partition)
		offsets.Add(kadm.Offset{
			Topic: p.topic, Partition: p.number, At: each.Sequence + 1, LeaderEpoch: -1, Metadata: encodeMetadata(each),
		})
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
