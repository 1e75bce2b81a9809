package ops

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"

	"evsnow/config"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/sink"
	"evsnow/engine/internal/wire"
)

const (
	// repairChannelName is the same for every repair of a table, so that each one fences the last. The channel is never
	// dropped, since that could hit the next one's. Snowflake removes it once it has been idle for long enough.
	repairChannelName = "EVSNOW-REPAIR"
	// These keep it within what Snowflake allows a channel in a second.
	repairBatchBytes, repairInterval = 2_000_000, 110 * time.Millisecond
)

// A repairChannel sends the rows of a repair in batches. Its token only counts those. It is safe for concurrent use.
type repairChannel struct {
	to      flow.Sink
	timeout time.Duration

	mu      sync.Mutex
	channel flow.Channel
	// waiting has whole events. last is the token of the last batch.
	waiting  []byte
	last     int64
	lastSent time.Time
	// rejected counts the rows that Snowflake has rejected since it was opened, as of the last commit, and reason is the latest cause.
	rejected, rejectedBefore int64
	reason                   string
}

// openRepairChannel returns once all that an earlier repair has sent can either be seen, or will never land.
func openRepairChannel(ctx context.Context, services *wire.Services, r config.Route) (*repairChannel, error) {
	to, err := services.Sink(r).OpenDirect(ctx)
	if err != nil {
		return nil, err
	}
	c := &repairChannel{to: to, timeout: services.Config.IngestionTimeout.Duration()}
	progress, err := c.open(ctx)
	c.last, c.rejectedBefore = progress.Through, progress.Rejected
	if err != nil || progress.Through == flow.Nowhere {
		return c, err
	}
	return c, wait(ctx, sink.CommitVisibleAfter)
}

func (c *repairChannel) open(ctx context.Context) (flow.Progress, error) {
	return retryBriefly(ctx, func() (progress flow.Progress, err error) {
		c.channel, progress, err = c.to.Open(ctx, flow.Checkpoint{Partition: "0", Channel: repairChannelName})
		return progress, err
	})
}

// add takes rows that must travel in one request.
func (c *repairChannel) add(ctx context.Context, rows []byte) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.waiting)+len(rows) > repairBatchBytes {
		err = c.flush(ctx)
	}
	c.waiting = append(c.waiting, rows...)
	return err
}

// finish returns once all the rows are durable.
func (c *repairChannel) finish(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.flush(ctx); err != nil {
		return err
	}
	return c.awaitCommits(ctx)
}

func (c *repairChannel) flush(ctx context.Context) error {
	if len(c.waiting) == 0 {
		return nil
	}
	p, err := partOf(c.to, c.waiting)
	if err != nil {
		return err
	}
	if channel, ok := c.channel.(flow.Renewable); ok && channel.Stale() {
		if err := c.renew(ctx); err != nil {
			return err
		}
	}
	if err := wait(ctx, time.Until(c.lastSent.Add(repairInterval))); err != nil {
		return err
	}
	batch := flow.Batch{ID: uuid.NewString(), After: c.last, First: c.last + 1, Last: c.last + 1, Body: p.request}
	_, err = sendBatch(ctx, c.channel, batch)
	c.waiting, c.last, c.lastSent = c.waiting[:0], batch.Last, time.Now()
	return explainRepair(err)
}

// renew opens the channel again, so that it sees a column which has been added.
func (c *repairChannel) renew(ctx context.Context) error {
	if err := c.awaitCommits(ctx); err != nil {
		return err
	}
	progress, err := c.open(ctx)
	if err == nil && progress.Through != c.last {
		return errOtherRepair
	}
	return err
}

func (c *repairChannel) awaitCommits(ctx context.Context) error {
	late := &flow.Error{What: fmt.Sprintf("the rows are not durable after %s", c.timeout), Next: repairAgain}
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout, late)
	defer cancel()
	progress, err := awaitCommit(ctx, c.channel, c.last)
	c.rejected, c.reason = progress.Rejected-c.rejectedBefore, progress.Reason
	return explainRepair(err)
}

const repairAgain = "Repair again; that sends only what is still missing"

var errOtherRepair = &flow.Error{What: "another repair of this table has taken over", Next: "Let that one finish"}

func explainRepair(err error) error {
	switch e, ok := errors.AsType[*flow.Error](err); {
	case !ok || e.Reaction == flow.Fail:
		return err
	case e.Evicted:
		return errOtherRepair
	default:
		return &flow.Error{What: e.What, Err: e.Err, Next: repairAgain}
	}
}
