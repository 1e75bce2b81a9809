package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/google/uuid"

	"evsnow/config"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/source/eventhubs"
	"evsnow/engine/internal/wire"
)

// A DeadLetter is an event that could not be sent.
type DeadLetter struct {
	Mapping   string    `json:"mapping"`
	ID        string    `json:"id"`
	Path      string    `json:"path"`
	Partition string    `json:"partition"`
	Sequence  int64     `json:"sequence_number"`
	Written   time.Time `json:"time"`
	Reason    string    `json:"reason"`
	// Body is the start of a body of Size bytes.
	Size int    `json:"size"`
	Body []byte `json:"body_start"`
	// Replayed says that its row is durable and its file is gone. Error says why it cannot be read, or was not replayed.
	Replayed bool   `json:"replayed"`
	Error    string `json:"error,omitempty"`
}

// DeadLetters lists the dead letters of one mapping, or with no name of all. With ids it lists only those.
func DeadLetters(ctx context.Context, cfg *config.Config, mapping string, ids ...string) ([]DeadLetter, error) {
	return eachLetter(ctx, cfg, mapping, ids, func(config.Route, flow.Records, *DeadLetter) error { return nil })
}

// Replay sends those letters in the columns that are configured now, and removes each once it is durable.
// It uses the Elastic channel, so it touches no offset token and can run beside the pipeline.
func Replay(ctx context.Context, cfg *config.Config, mapping string, ids ...string) ([]DeadLetter, error) {
	services, done := open(cfg)
	defer done()
	return eachLetter(ctx, cfg, mapping, ids, func(r config.Route, event flow.Records, letter *DeadLetter) error {
		sink, err := services.Sink(r)
		if err != nil {
			return err
		}
		sink.Elastic = true
		row, err := event.AppendRow(nil, 0)
		if err != nil {
			return err
		}
		body := sink.Pack([][]byte{row})
		if limit := sink.Limits().RequestBytes; len(body) > limit {
			return fmt.Errorf("its row is still %d bytes after compression, and a request may have %d; columns that send the body once, or not at all, make it smaller", len(body), limit)
		}
		channel, _, err := sink.Open(ctx, letter.Partition, "")
		if err != nil {
			return err
		}
		if _, err := channel.Send(ctx, flow.Batch{ID: uuid.NewString(), Body: body}); err != nil {
			return err
		}
		err = os.Remove(letter.Path)
		letter.Replayed = err == nil
		return err
	})
}

// eachLetter holds one letter in memory at a time.
func eachLetter(ctx context.Context, cfg *config.Config, mapping string, ids []string, do func(config.Route, flow.Records, *DeadLetter) error) ([]DeadLetter, error) {
	routes, err := selected(cfg, mapping)
	if err != nil {
		return nil, err
	}
	letters := []DeadLetter{}
	for _, r := range routes {
		folder := wire.DeadLetters(cfg, r)
		all, err := folder.IDs()
		if err != nil {
			return letters, err
		}
		for _, id := range all {
			if (ids != nil && !slices.Contains(ids, id)) || ctx.Err() != nil {
				continue
			}
			letter := DeadLetter{Mapping: r.Name, ID: id, Path: folder.Path(id)}
			stored, err := folder.Read(id)
			var event flow.Records
			if err == nil {
				event, err = eventhubs.Revive(&eventhubs.Hub{Namespace: r.Hub.Namespace, Name: r.Hub.Name, Group: r.Hub.ConsumerGroup}, wire.Columns(r), stored.DeadLetter)
			}
			if err == nil {
				body := event.Body(0)
				letter.Partition, letter.Sequence, letter.Written, letter.Reason = stored.Partition, stored.Sequence, stored.Written, stored.Reason
				letter.Size, letter.Body = len(body), slices.Clone(body[:min(len(body), flow.ShownBytes)])
				err = do(r, event, &letter)
			}
			if err != nil {
				letter.Error = err.Error()
			}
			letters = append(letters, letter)
		}
	}
	slices.SortStableFunc(letters, func(a, b DeadLetter) int {
		return cmp.Or(cmp.Compare(a.Mapping, b.Mapping), a.Written.Compare(b.Written))
	})
	for _, id := range ids {
		if !slices.ContainsFunc(letters, func(l DeadLetter) bool { return l.ID == id }) {
			err = errors.Join(err, fmt.Errorf("there is no dead letter %q", id))
		}
	}
	return letters, cmp.Or(ctx.Err(), err)
}
