package streaming

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"evsnow/engine/internal/client/snowflake"
	"evsnow/engine/internal/flow"
)

// tryPipe proves that the pipe takes a channel from this role, with one that no mapping uses and that gets no rows.
func (s *Sink) tryPipe(ctx context.Context) error {
	const name = "EVSNOW-DOCTOR"
	if _, _, err := s.openNamed(ctx, "", name, ""); err != nil {
		return err
	}
	return s.Drop(ctx, name)
}

// dropOnPipe is Drop for the channel of a checkpoint, which may be on a pipe that has since been dropped or closed to the role.
func (s *Sink) dropOnPipe(ctx context.Context, name, pipe string) error {
	if pipe == "" || pipe == s.Pipe.Name() {
		return s.Drop(ctx, name)
	}
	err := s.onPipe(pipe).Drop(ctx, name)
	if isTemporary(ctx, err) {
		return err
	}
	return nil
}

// Drop removes a Named channel. One that is not there is no error.
func (s *Sink) Drop(ctx context.Context, name string) error {
	err := s.Client.Drop(ctx, s.Pipe, name)
	if err == nil {
		return nil
	}
	r, refused := errors.AsType[*snowflake.Refusal](err)
	if refused && (r.Code == "ERR_CHANNEL_DOES_NOT_EXIST_OR_IS_NOT_AUTHORIZED" || s.isPipeNotCreated(err)) {
		return nil
	}
	if snowflake.HasStatus(err, http.StatusNotFound) {
		// Snowflake does not document its answer for a channel that is not there, and also gives a bare 404 in brief trouble.
		statuses, failed := s.Client.Statuses(ctx, s.Pipe, []string{name})
		if _, exists := statuses[strings.ToUpper(name)]; failed == nil && !exists {
			return nil
		}
	}
	return s.explain(err, opening)
}

// isPipeNotCreated reports whether an error means only that the pipe does not exist yet, since no channel was ever opened on it.
func (s *Sink) isPipeNotCreated(err error) bool {
	r, refused := errors.AsType[*snowflake.Refusal](err)
	if !refused {
		return false
	}
	return (s.Pipe.Custom == "" && r.Code == "ERR_PIPE_DOES_NOT_EXIST_OR_NOT_AUTHORIZED") || (s.MakeTable != nil && isMissing(r.Code))
}

// peek returns the progress of the partitions whose channels exist. It opens none, so it fences no writer.
func (s *Sink) peek(ctx context.Context, partitions []string) (map[string]flow.Progress, error) {
	progress := map[string]flow.Progress{}
	for partitions := range slices.Chunk(partitions, namesPerCall) {
		names := make([]string, len(partitions))
		for i, partition := range partitions {
			names[i] = s.ChannelName(partition)
		}
		statuses, err := s.Client.Statuses(ctx, s.Pipe, names)
		if err != nil && !s.isPipeNotCreated(err) {
			return nil, s.explain(err, opening)
		}
		for i, partition := range partitions {
			if status, ok := statuses[names[i]]; ok {
				channel := named{partition: partition, name: names[i]}
				if progress[partition], err = channel.progressOf(status); err != nil {
					return nil, err
				}
			}
		}
	}
	return progress, nil
}
