package ops

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"evsnow/config"
	"evsnow/engine/internal/deadletter"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/sink/staged"
	"evsnow/engine/internal/snowflake"
	"evsnow/engine/internal/wire"
)

// A DeadLetter is an event that could not be sent, or a file that failed to load.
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
	return eachLetter(ctx, cfg, mapping, ids, func(config.Route, []byte, *DeadLetter) error { return nil })
}

// Replay sends those letters in the columns that are configured now, and removes each once it is durable. A file's rows go as they are.
// Into a table it uses the Elastic channel, so it touches no offset token and can run beside the pipeline.
func Replay(ctx context.Context, cfg *config.Config, mapping string, ids ...string) ([]DeadLetter, error) {
	services, done := open(cfg)
	defer done()
	return eachLetter(ctx, cfg, mapping, ids, func(r config.Route, rows []byte, letter *DeadLetter) error {
		err := sendDirect(ctx, services, r, rows)
		if err == nil {
			err = os.Remove(letter.Path)
		}
		letter.Replayed = err == nil
		return err
	})
}

// sendDirect returns once rows are durable, and moves no position.
func sendDirect(ctx context.Context, services *wire.Services, r config.Route, rows []byte) error {
	sink, err := services.Direct(ctx, r)
	if err != nil {
		return err
	}
	requests, err := requestsOf(sink, rows)
	if err != nil {
		return err
	}
	channel, _, err := sink.Open(ctx, flow.Checkpoint{Channel: snowflake.ElasticChannel})
	for i := 0; err == nil && i < len(requests); i++ {
		_, err = channel.Send(ctx, flow.Batch{ID: uuid.NewString(), Body: requests[i]})
	}
	return err
}

// requestsOf packs all the rows before any is sent, so that one which is too large leaves the letter wholly unsent.
func requestsOf(sink flow.Sink, rows []byte) (requests [][]byte, err error) {
	limit := sink.Limits().RequestBytes
	for len(rows) > 0 {
		// Whole rows, up to half the limit; or else one row.
		end := max(bytes.LastIndexByte(rows[:min(len(rows), limit/2)], '\n'), bytes.IndexByte(rows, '\n')) + 1
		if end == 0 {
			return nil, errors.New("it is damaged: its last row is cut short")
		}
		body := sink.Pack([][]byte{rows[:end]})
		if len(body) > limit {
			return nil, fmt.Errorf("its row is still %d bytes as sent, and a request may have %d; give the table columns that send the body once, or Kafka a higher limit", len(body), limit)
		}
		requests, rows = append(requests, body), rows[end:]
	}
	return requests, nil
}

// eachLetter holds one letter in memory at a time.
func eachLetter(ctx context.Context, cfg *config.Config, mapping string, ids []string, do func(r config.Route, rows []byte, letter *DeadLetter) error) ([]DeadLetter, error) {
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
			own, rows, err := letter.read(r, folder)
			if strings.Contains(mapping, "/") && !strings.EqualFold(mapping, letter.Mapping) {
				continue
			}
			if err == nil {
				err = do(own, rows, &letter)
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

// read fills the letter in from its file, and returns the route or the stream that it belongs to, and its rows.
func (l *DeadLetter) read(r config.Route, folder deadletter.Folder) (_ config.Route, rows []byte, err error) {
	stored, err := folder.Read(l.ID)
	if err != nil {
		return r, nil, err
	}
	l.Partition, l.Sequence, l.Written, l.Reason = stored.Partition, stored.Sequence, stored.Written, stored.Reason
	if r.HasStreams() {
		topic, _, _ := strings.Cut(stored.Partition, "/")
		streams := r.Streams(r.Place([]string{topic}))
		if streams == nil {
			return r, nil, fmt.Errorf("the settings no longer give its topic %s a table", topic)
		}
		r, l.Mapping = streams[0], streams[0].Name
	}
	var body []byte
	if stored.Packed {
		rows, err = staged.Unpack(stored.Record)
		body = rows
	} else if event, failed := wire.KindOf(r).Revive(r, wire.Columns(r), stored.DeadLetter); failed != nil {
		err = failed
	} else {
		body = event.Body(0)
		rows, err = event.AppendRow(nil, 0)
	}
	l.Size, l.Body = len(body), slices.Clone(body[:min(len(body), flow.ShownBytes)])
	return r, rows, err
}
