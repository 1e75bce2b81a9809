package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

func lockOf(dir string) *flock.Flock { return flock.New(filepath.Join(dir, "lock")) }

// lock keeps other writers out of a state folder until it is unlocked, or the process ends.
func lock(ctx context.Context, dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// It waits a little, because InUse holds the lock for a moment.
	const lockTimeout = 300 * time.Millisecond
	waiting, cancel := context.WithTimeout(context.WithoutCancel(ctx), lockTimeout)
	defer cancel()
	l := lockOf(dir)
	_, err := l.TryLockContext(waiting, lockTimeout/20)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("the state folder %s is %w", dir, ErrInUse)
	}
	return l, err
}

// InUse reports whether a writer has the SQLite store in a state folder open.
func InUse(dir string) bool {
	l := lockOf(dir)
	free, err := l.TryRLock()
	_ = l.Unlock() // Closing the file would release it too.
	return err == nil && !free
}
