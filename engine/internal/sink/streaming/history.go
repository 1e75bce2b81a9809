package streaming

import (
	"context"
	"slices"

	"evsnow/engine/internal/client/snowflake"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/sink/table"
)

// HasChannels implements [flow.TokenKeeper].
func (s *Sink) HasChannels(ctx context.Context, partitions []string) (bool, error) {
	if s.Elastic {
		return false, s.checkReachable(ctx)
	}
	var names []string
	for _, partition := range partitions {
		names = append(names, s.ChannelName(partition))
		if former := s.FormerName(partition); former != "" {
			names = append(names, former)
		}
	}
	for names := range slices.Chunk(names, namesPerCall) {
		statuses, err := s.Client.Statuses(ctx, s.Pipe, names)
		if s.isPipeNotCreated(err) {
			// A role that lacks a grant gets the same answer, though the channels may be there. An open tells the two apart.
			return false, s.tryPipe(ctx)
		}
		if err != nil {
			return false, s.explain(err, opening)
		}
		if len(statuses) > 0 {
			return true, nil
		}
	}
	return false, nil
}

// SetToken implements [flow.TokenKeeper].
func (s *Sink) SetToken(ctx context.Context, at flow.Checkpoint) (flow.Channel, error) {
	channel, _, err := s.openNamed(ctx, at.Partition, at.Channel, offsetToken(at.Partition, at.Sequence, at.SourceID))
	return channel, err
}

// KeepsTokens implements [flow.TokenKeeper].
func (s *Sink) KeepsTokens() bool { return !s.Elastic }

// Earlier implements [flow.History].
func (s *Sink) Earlier(ctx context.Context, last, next flow.Checkpoint) (flow.Earlier, error) {
	switch {
	case last.Channel == "":
		return s.underFormerName(ctx, next)
	case last.Channel == snowflake.ElasticChannel, last.Channel == next.Channel && last.Pipe == next.Pipe:
		return flow.Earlier{}, nil
	case table.TypeOf(last.Channel) == table.Folder:
		return UnreachableFiles(), nil
	case last.Pipe == "":
		return s.onUnknownPipe(ctx, last, next)
	case last.Pipe == next.Pipe:
		return s.takeToken(ctx, last)
	}
	earlier, err := s.onOtherPipes(ctx, last, []string{last.Pipe})
	if err == nil && earlier.Tokens == nil {
		earlier = unreachableTokens("the pipe " + last.Pipe + ", which the last run used, is gone or cannot be used")
	}
	return earlier, err
}

func (s *Sink) underFormerName(ctx context.Context, next flow.Checkpoint) (flow.Earlier, error) {
	former := flow.Checkpoint{Partition: next.Partition, Channel: s.FormerName(next.Partition)}
	if former.Channel == "" || table.TypeOf(next.Channel) != table.Named {
		return flow.Earlier{}, nil
	}
	if exists, err := s.exists(ctx, former.Channel); !exists {
		return flow.Earlier{}, err
	}
	return s.takeToken(ctx, former)
}

// onUnknownPipe is for a checkpoint of the first release, which names a channel but no pipe. That release opened a channel
// before it saved the name, so if this pipe has the channel, it is that one. Other pipes may then have tokens from before a reset.
func (s *Sink) onUnknownPipe(ctx context.Context, last, next flow.Checkpoint) (flow.Earlier, error) {
	if s.Pipe.Name() == next.Pipe {
		switch exists, err := s.exists(ctx, last.Channel); {
		case err != nil, exists && last.Channel == next.Channel:
			return flow.Earlier{}, err
		case exists:
			return s.takeToken(ctx, last)
		}
	}
	pipes := append([]string{snowflake.Pipe{Table: s.Pipe.Table}.Name()}, s.otherPipes(ctx)...)
	slices.Sort(pipes)
	pipes = slices.DeleteFunc(slices.Compact(pipes), func(pipe string) bool { return pipe == next.Pipe })
	earlier, err := s.onOtherPipes(ctx, last, pipes)
	if err == nil && earlier.Tokens == nil {
		earlier = unreachableTokens("the channels of the last run are on no pipe that can be found for this table")
	}
	return earlier, err
}

// otherPipes lists the pipes into the table. It asks Snowflake only once for all the partitions.
func (s *Sink) otherPipes(ctx context.Context) []string {
	s.listing.Do(func() { s.listed = s.Table.Pipes(ctx) })
	return s.listed
}

// onOtherPipes skips a pipe that cannot be used. The mapping no longer writes to it, so it must not keep the mapping from running.
func (s *Sink) onOtherPipes(ctx context.Context, last flow.Checkpoint, pipes []string) (all flow.Earlier, _ error) {
	for _, pipe := range pipes {
		var found flow.Earlier
		other := s.onPipe(pipe)
		exists, err := other.exists(ctx, last.Channel)
		if exists {
			found, err = other.takeToken(ctx, last)
		}
		if isTemporary(ctx, err) {
			return flow.Earlier{}, err
		}
		all.Tokens = append(all.Tokens, found.Tokens...)
	}
	return all, nil
}

// onPipe returns a sink for another pipe in the same schema. Partitions share it, and so share its status calls.
func (s *Sink) onPipe(pipe string) *Sink {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.others[pipe] == nil {
		options := Options{Client: s.Client, Pipe: s.Pipe}
		options.Pipe.Custom = pipe
		s.others[pipe] = New(options)
	}
	return s.others[pipe]
}

// exists does not open the channel, which would make it.
func (s *Sink) exists(ctx context.Context, channel string) (bool, error) {
	statuses, err := s.statuses.Do(ctx, channel)
	if err != nil && !s.isPipeNotCreated(err) {
		return false, s.explain(err, opening)
	}
	_, exists := statuses[channel]
	return exists, nil
}

// takeToken opens the channel, since rows that an earlier writer left in it could otherwise be committed after its token was read.
func (s *Sink) takeToken(ctx context.Context, of flow.Checkpoint) (flow.Earlier, error) {
	_, token, err := s.openNamed(ctx, of.Partition, of.Channel, "")
	if err != nil {
		return flow.Earlier{}, err
	}
	return flow.Earlier{Tokens: []flow.Progress{token}}, nil
}

// UnreachableFiles returns the warning for a checkpoint whose staged files were loaded in another way than the mapping now uses.
func UnreachableFiles() flow.Earlier {
	return unreachableTokens("the last run loaded staged files by another route, stage or pipe")
}

func unreachableTokens(why string) flow.Earlier {
	return flow.Earlier{Warnings: []flow.Warning{{
		What: why + ", so reading goes on from the checkpoints",
		Next: "If that run did not stop cleanly, the events that it loaded after its last checkpoint land again. None is skipped",
	}}}
}
