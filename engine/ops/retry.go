package ops

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"

	"evsnow/engine/internal/flow"
)

// retryBriefly retries through a short failure. To give up at once would leave it unknown whether the rows have landed.
func retryBriefly[T any](ctx context.Context, call func() (T, error)) (T, error) {
	const tries = 5
	return backoff.Retry(ctx, func() (T, error) {
		result, err := call()
		if e, ok := errors.AsType[*flow.Error](err); err != nil && (!ok || e.Reaction != flow.Retry) {
			err = backoff.Permanent(err)
		}
		return result, err
	}, backoff.WithMaxTries(tries))
}

// forCommand replaces advice about retries, since a command does not retry as a running mapping does.
// If ctx has ended, it returns the cause of that.
func forCommand(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if e, ok := errors.AsType[*flow.Error](err); ok && e.Reaction != flow.Fail {
		return &flow.Error{What: e.What, Err: e.Err, Next: "Try again"}
	}
	return err
}

// wait reports ctx's error if that ends before d has passed.
func wait(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
