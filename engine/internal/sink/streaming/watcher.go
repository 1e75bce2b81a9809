package streaming

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"evsnow/engine/internal/snowflake"
)

const (
	statusInterval = 250 * time.Millisecond
	// No limit on the names in one call is documented, so this keeps to a modest number.
	namesPerCall = 100
)

// A watcher answers every channel that waits for its status with one bulk call.
// It has no goroutine, and makes no call, while none waits.
type watcher struct {
	fetch func(ctx context.Context, channels []string) (map[string]snowflake.ChannelStatus, error)

	mu sync.Mutex
	// forming is the round that has not been sent yet, if there is one.
	forming *round
}

// A round is one call, shared by all who asked before it left.
type round struct {
	channels []string
	waiters  int
	cancel   context.CancelFunc

	done     chan struct{}
	statuses map[string]snowflake.ChannelStatus
	err      error
}

// next returns the channel's status as of some time after it was called.
func (w *watcher) next(ctx context.Context, channel string) (status snowflake.ChannelStatus, found bool, err error) {
	r := w.join(channel)
	defer w.leave(r)
	select {
	case <-r.done:
		status, found = r.statuses[channel]
		return status, found, r.err
	case <-ctx.Done():
		return status, false, ctx.Err()
	}
}

func (w *watcher) join(channel string) *round {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.forming == nil {
		ctx, cancel := context.WithCancel(context.Background())
		w.forming = &round{cancel: cancel, done: make(chan struct{}), statuses: map[string]snowflake.ChannelStatus{}}
		go w.run(ctx, w.forming)
	}
	if !slices.Contains(w.forming.channels, channel) {
		w.forming.channels = append(w.forming.channels, channel)
	}
	w.forming.waiters++
	return w.forming
}

// leave ends a round that nobody waits for any more.
func (w *watcher) leave(r *round) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if r.waiters--; r.waiters == 0 {
		r.cancel()
		if w.forming == r {
			w.forming = nil
		}
	}
}

func (w *watcher) run(ctx context.Context, r *round) {
	defer close(r.done)
	select {
	case <-time.After(statusInterval):
	case <-ctx.Done():
		return
	}
	w.mu.Lock()
	if w.forming == r {
		w.forming = nil
	}
	w.mu.Unlock()

	for names := range slices.Chunk(r.channels, namesPerCall) {
		statuses, err := w.fetch(ctx, names)
		if err != nil {
			r.err = err
			return
		}
		maps.Copy(r.statuses, statuses)
	}
}
