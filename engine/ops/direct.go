package ops

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"evsnow/config"
	"evsnow/engine/internal/event"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/sink"
	"evsnow/engine/internal/wire"
)

const (
	// maxChannels is how many parts wait for their commits at once, since each commit takes seconds.
	// It leaves most of a pipe's channels to the mappings that run.
	maxChannels = 500
	// maxCalls is how many of those channels are being opened, written to or removed at once.
	maxCalls = 32
	// replayChannelPrefix begins the name of each part's channel.
	replayChannelPrefix = "EVSNOW-REPLAY-"
	// dropTimeout bounds the removal of a channel, which is tried even after Ctrl+C.
	dropTimeout = 5 * time.Second
)

// A part is some rows that travel in one request.
type part struct {
	rows, request []byte
	// progress counts the rows that were rejected. It means nothing after an err.
	progress flow.Progress
	err      error
}

// rowsOf makes rows as a run would, from events that are all of one partition.
func rowsOf(ctx context.Context, services *wire.Services, r config.Route, events ...*event.Event) (rows []byte, _ error) {
	transform, err := services.Transform(ctx, r, events[0].Partition)
	for i := 0; err == nil && i < len(events); i++ {
		rows, _, err = transform.AppendRows(rows, events[i])
	}
	return rows, err
}

// sendDirect returns once rows are durable, and moves no position. It is for a target that rejects no single rows.
func sendDirect(ctx context.Context, services *wire.Services, r config.Route, rows []byte) error {
	to, err := services.Sink(r).OpenDirect(ctx)
	if err != nil {
		return err
	}
	parts, err := partsOf(to, rows, countRows(rows))
	newPartSender(services.Config).send(ctx, to, parts)
	for _, p := range parts {
		err = cmp.Or(err, p.err)
	}
	return err
}

// partsOf packs all the rows before any is sent, so that one which is too large leaves them all unsent.
func partsOf(to flow.Sink, rows []byte, maxRows int) (parts []*part, err error) {
	if !bytes.HasSuffix(rows, []byte("\n")) {
		return nil, errors.New("it is damaged: its last row is cut short")
	}
	limit := to.Limits().RequestBytes
	for len(rows) > 0 {
		// Take whole rows up to half the limit, but at least one row.
		var end, n int
		for row := range bytes.Lines(rows) {
			if n == maxRows || (n > 0 && end+len(row) > limit/2) {
				break
			}
			end += len(row)
			n++
		}
		p, err := partOf(to, rows[:end])
		if err != nil {
			return nil, err
		}
		parts = append(parts, p)
		rows = rows[end:]
	}
	return parts, nil
}

// partOf packs rows that must travel in one request.
func partOf(to flow.Sink, rows []byte) (*part, error) {
	request, limit := to.Pack([][]byte{rows}), to.Limits().RequestBytes
	switch n := countRows(rows); {
	case len(request) <= limit:
		return &part{rows: rows, request: request}, nil
	case n > 1:
		return nil, fmt.Errorf("its %d rows are still %d bytes as sent, and must fit in one request, which may have %d; "+
			"give the table fewer or smaller columns, or filter some items with where", n, len(request), limit)
	}
	return nil, fmt.Errorf("its row is still %d bytes as sent, and a request may have %d; "+
		"give the table columns that send the body once, or Kafka a higher limit", len(request), limit)
}

func countRows(rows []byte) int { return bytes.Count(rows, []byte("\n")) }

// A partSender sends parts outside any mapping. It is safe for concurrent use.
type partSender struct {
	timeout time.Duration
	calls   *semaphore.Weighted
}

func newPartSender(cfg *config.Config) partSender {
	return partSender{cfg.IngestionTimeout.Duration(), semaphore.NewWeighted(maxCalls)}
}

// acquire waits until a call may be made. Once ctx has ended it does not wait.
func (s partSender) acquire(ctx context.Context) (done func()) {
	if s.calls.Acquire(ctx, 1) != nil {
		return func() {}
	}
	return func() { s.calls.Release(1) }
}

// send sends parts in order until one fails, waits for their commits together, and gives each its outcome.
//
// Each has a new Named channel, whose count of rejected rows is then that part's alone. The Elastic channel would
// not do: it acknowledges rows that Snowflake then rejects, and a table that logs no errors keeps no trace of them.
func (s partSender) send(ctx context.Context, to flow.Sink, parts []*part) {
	var committing errgroup.Group
	committing.SetLimit(maxChannels)
	var failure error
	for _, p := range parts {
		if failure != nil {
			p.err = failure
			continue
		}
		name := replayChannelPrefix + rand.Text()
		done := s.acquire(ctx)
		channel, err := openChannel(ctx, to, name)
		if err != nil {
			done()
			failure = forCommand(ctx, err)
			p.err = failure
			continue
		}
		late := &flow.Error{What: fmt.Sprintf("its rows are not durable after %s", s.timeout), Next: "Try again; they may then repeat"}
		sending, cancel := context.WithTimeoutCause(ctx, s.timeout, late)
		receipt, err := sendBatch(sending, channel, flow.Batch{ID: uuid.NewString(), After: flow.Nowhere, Body: p.request})
		done()
		failure = forCommand(sending, err)
		p.err = failure
		committing.Go(func() error {
			defer s.drop(ctx, to, name)
			defer cancel()
			if p.err == nil && !receipt.Durable {
				p.progress, p.err = awaitCommit(sending, channel, 0)
			}
			return nil
		})
	}
	_ = committing.Wait() // Each part has its own error.
}

// openChannel retries only if it is throttled, as many letters may be. After any other failure nothing has been sent.
func openChannel(ctx context.Context, to flow.Sink, name string) (flow.Channel, error) {
	return retryBriefly(ctx, func() (flow.Channel, error) {
		channel, _, err := to.Open(ctx, flow.Checkpoint{Partition: "0", Channel: name})
		if e, ok := errors.AsType[*flow.Error](err); ok && !e.Throttled {
			err = backoff.Permanent(err)
		}
		return channel, err
	})
}

func sendBatch(ctx context.Context, channel flow.Channel, batch flow.Batch) (flow.Receipt, error) {
	return retryBriefly(ctx, func() (flow.Receipt, error) {
		receipt, err := channel.Send(ctx, batch)
		batch.Attempt++
		return receipt, err
	})
}

// awaitCommit returns once a channel's token has reached a batch.
func awaitCommit(ctx context.Context, channel flow.Channel, last int64) (flow.Progress, error) {
	for {
		progress, err := retryBriefly(ctx, func() (flow.Progress, error) { return channel.Progress(ctx) })
		if err != nil || progress.Through >= last {
			return progress, forCommand(ctx, err)
		}
	}
}

func (s partSender) drop(ctx context.Context, to flow.Sink, channel string) {
	if dropper, ok := to.(sink.Dropper); ok {
		defer s.acquire(ctx)()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), dropTimeout)
		defer cancel()
		// Snowflake removes a channel that is left behind, once it has been idle for long enough.
		_ = dropper.Drop(ctx, channel)
	}
}
