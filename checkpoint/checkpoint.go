// Package checkpoint stores how far each partition has been delivered, and who
// reads it. Rows have the columns and the metadata of Python EvSnow's control table.
package checkpoint

import (
	"context"
	"errors"
	"slices"
	"time"
)

// A Key names one mapping's rows: a hub, and the table that it feeds.
type Key struct {
	Namespace, Hub string
	// Group is stored with a checkpoint, but only ownership is keyed by it.
	Group string
	// The target's names are kept in the case in which they were configured.
	Database, Schema, Table string
}

// A Position is the last event of a partition that is durable in Snowflake, along with all before it.
type Position struct {
	Partition string
	// Sequence is -1, and Offset "-1", before the first event.
	Sequence int64
	Offset   string
	// HubCreated, Account and Channel say what the position is valid for.
	// They are zero in a row that Python EvSnow wrote.
	HubCreated time.Time
	Account    string
	Channel    string
	// Pipe is what Channel is on. It is also empty in a row of evsnow's first release.
	Pipe string
	// First is the sequence number at which the mapping began to read the partition. It is nil if that was not recorded.
	First *int64
}

// A Lease says who reads a partition.
type Lease struct {
	Partition string
	// Owner is empty once the partition has been given up.
	Owner string
	// ETag changes with each claim. It is empty in a claim on a partition that has no lease.
	ETag    string
	Renewed time.Time
}

// ErrInUse is wrapped by the error for a state folder that another run has open.
var ErrInUse = errors.New("in use by another run")

// ErrDamaged is wrapped by the error for stored data that cannot be understood.
// Trying again will not help, and it must never be taken for "no checkpoint".
var ErrDamaged = errors.New("damaged")

// ErrNewer is wrapped by the error for stored data in a format that only a later release knows.
var ErrNewer = errors.New("from a newer evsnow")

// ErrRestored is wrapped, once, by the error for a SQLite store that was deleted while it was open.
// It has been written again with all that it held, and the call can be repeated.
var ErrRestored = errors.New("deleted, and has been written again")

// A Store holds positions and leases. It is safe for concurrent use.
type Store struct {
	positions positions
	leases    leases
	tables    []Table
	// file is nil unless the backend is SQLite.
	file *storeFile
}

// positions and leases are what a backend provides.
type (
	positions interface {
		load(ctx context.Context, key Key) ([]row, error)
		keys(ctx context.Context, hub string) ([]Key, error)
		// write stores all rows in one statement.
		write(ctx context.Context, key Key, rows []row, mode writeMode) error
		// prune removes the rows of all other partitions.
		prune(ctx context.Context, key Key, keep []any) error
	}
	leases interface {
		list(ctx context.Context, key Key) ([]Lease, error)
		claim(ctx context.Context, key Key, claims []Lease) ([]Lease, error)
	}
)

// A writeMode says what becomes of a row that is already there.
type writeMode int

const (
	advance writeMode = iota // It is replaced, unless its sequence number is higher.
	seed                     // It stays.
	force                    // It is replaced.
)

// Load returns the position of each partition that has one.
func (s *Store) Load(ctx context.Context, key Key) ([]Position, error) {
	var rows []row
	err := s.use(ctx, func() (err error) {
		rows, err = s.positions.load(ctx, key)
		return err
	})
	if err != nil {
		return nil, err
	}
	loaded, seen := make([]Position, 0, len(rows)), map[string]bool{}
	for _, r := range slices.Backward(rows) {
		if seen[r.Partition] {
			continue
		}
		position, err := r.position(key)
		if err != nil {
			return nil, err
		}
		loaded, seen[r.Partition] = append(loaded, position), true
	}
	return loaded, nil
}

// Keys returns the keys, without their groups, under which hubs of a name have positions. The one last written is first.
func (s *Store) Keys(ctx context.Context, hub string) (keys []Key, err error) {
	err = s.use(ctx, func() error {
		keys, err = s.positions.keys(ctx, hub)
		return err
	})
	return keys, err
}

// Check notices a SQLite store that has been deleted or replaced, as each read and write does. It runs no statement on a server.
//
// Deprecated: This is for evsnow's own use; each read and write makes the same check.
func (s *Store) Check(ctx context.Context) error {
	return s.use(ctx, func() error { return nil })
}

// use runs statements. For SQLite it first checks that the store's file has not been deleted or replaced.
func (s *Store) use(ctx context.Context, statements func() error) error {
	if s.file != nil {
		s.file.mu.Lock()
		defer s.file.mu.Unlock()
		if err := s.file.check(ctx); err != nil {
			return err
		}
	}
	return statements()
}

// Save stores positions, all or none. One that is behind the stored position is ignored,
// so an owner that has been overtaken cannot move a partition back.
func (s *Store) Save(ctx context.Context, key Key, positions []Position) error {
	return s.write(ctx, key, positions, advance)
}

// Seed stores, all or none, the positions of those partitions that have none yet.
//
// Deprecated: This is for evsnow's own use; to choose where a mapping starts, call ops.ResetMapping.
func (s *Store) Seed(ctx context.Context, key Key, positions []Position) error {
	return s.write(ctx, key, positions, seed)
}

// Reset makes these the mapping's only positions, even if that moves some back. It may be repeated.
func (s *Store) Reset(ctx context.Context, key Key, positions []Position) error {
	if err := s.write(ctx, key, positions, force); err != nil || len(positions) == 0 {
		return err
	}
	rows, err := s.positions.load(ctx, key)
	keep := make([]any, len(positions))
	for i, p := range positions {
		keep[i] = p.Partition
	}
	// Removing needs a grant that nothing else does, so it is tried only if there is something to remove.
	if err != nil || !slices.ContainsFunc(rows, func(r row) bool { return !slices.Contains(keep, any(r.Partition)) }) {
		return err
	}
	return s.positions.prune(ctx, key, keep)
}

func (s *Store) write(ctx context.Context, key Key, positions []Position, mode writeMode) error {
	if len(positions) == 0 {
		return nil
	}
	rows := make([]row, len(positions))
	for i, p := range positions {
		var err error
		rows[i], err = rowOf(key, p)
		if err != nil {
			return err
		}
	}
	return s.use(ctx, func() error { return s.positions.write(ctx, key, rows, mode) })
}

// Leases returns every lease, including those that were given up or have lapsed.
func (s *Store) Leases(ctx context.Context, key Key) ([]Lease, error) {
	return s.leases.list(ctx, key)
}

// Claim sets the owner of each partition whose ETag is still the claim's, and
// returns those leases as they now are. Losing a claim is not an error.
//
// Deprecated: This is for evsnow's own use; a running engine claims its own partitions.
func (s *Store) Claim(ctx context.Context, key Key, claims []Lease) ([]Lease, error) {
	return s.leases.claim(ctx, key, claims)
}

// Shared reports whether other processes see the leases, and so can share a hub with this one.
//
// Deprecated: This is for evsnow's own use, and has no replacement.
func (s *Store) Shared() bool {
	_, local := s.leases.(*localLeases)
	return !local
}

// Close releases the store.
func (s *Store) Close() error {
	if s.file == nil {
		return nil
	}
	return s.file.close()
}
