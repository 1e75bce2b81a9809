package checkpoint

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"maps"
	"slices"
	"sync"
	"time"
)

// localLeases live in memory, for a store with one writer. They go when the
// process does, so a restart after a crash need not wait for any to lapse.
type localLeases struct {
	mu     sync.Mutex
	leases map[Key]map[string]Lease
}

func (l *localLeases) list(_ context.Context, key Key) ([]Lease, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Values(l.leases[key])), nil
}

func (l *localLeases) claim(_ context.Context, key Key, claims []Lease) ([]Lease, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.leases == nil {
		l.leases = map[Key]map[string]Lease{}
	}
	if l.leases[key] == nil {
		l.leases[key] = map[string]Lease{}
	}
	var won []Lease
	for _, claim := range claims {
		if l.leases[key][claim.Partition].ETag == claim.ETag {
			claim.ETag, claim.Renewed = newETag(), time.Now()
			l.leases[key][claim.Partition] = claim
			won = append(won, claim)
		}
	}
	return won, nil
}

func newETag() string {
	var random [16]byte
	_, _ = rand.Read(random[:]) // It never fails.
	return hex.EncodeToString(random[:])
}
