package checkpoint

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"modernc.org/sqlite"
	sqlitecodes "modernc.org/sqlite/lib"
)

// sqliteVersion is kept in the file's user_version. A change to the table needs a new one, and a migration.
const sqliteVersion = 1

const sqliteSchema = `
CREATE TABLE IF NOT EXISTS ingestion_status (
	ts_inserted        TEXT NOT NULL,
	eventhub_namespace TEXT NOT NULL,
	eventhub           TEXT NOT NULL,
	target_db          TEXT NOT NULL,
	target_schema      TEXT NOT NULL,
	target_table       TEXT NOT NULL,
	waterlevel         INTEGER NOT NULL,
	partition_id       TEXT NOT NULL,
	metadata           TEXT NOT NULL,
	PRIMARY KEY (eventhub_namespace, eventhub, target_db, target_schema, target_table, partition_id)
)`

// OpenSQLite opens, or makes, the store in a state folder, and keeps any other
// writer out of that folder until it is closed or the process ends.
func OpenSQLite(ctx context.Context, dir string) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("the state folder %s is %w", dir, ErrInUse)
	}

	s := sqliteStore{path: filepath.Join(dir, "checkpoints.db")}
	// WAL lets others read meanwhile. A power cut may then lose the last commits but
	// not the file, so FULL is needed: "latest", once saved, must stay saved.
	address := url.URL{
		Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(s.path), "/"),
		RawQuery: "_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)",
	}
	if s.db, err = sql.Open("sqlite", address.String()); err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	s.db.SetMaxOpenConns(1)
	store := &Store{positions: s, leases: &localLeases{}, close: func() error { return errors.Join(s.db.Close(), lock.Unlock()) }}
	if err := s.prepare(ctx); err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return store, nil
}

type sqliteStore struct {
	db   *sql.DB
	path string
}

func (s sqliteStore) prepare(ctx context.Context) error {
	var version int
	if err := s.db.QueryRowContext(ctx, "PRAGMA user_version").Scan(&version); err != nil {
		return s.explain(err)
	}
	if version > sqliteVersion {
		return fmt.Errorf("%s has format %d, from a newer evsnow; this one reads up to %d", s.path, version, sqliteVersion)
	}
	_, err := s.db.ExecContext(ctx, fmt.Sprintf("%s; PRAGMA user_version = %d", sqliteSchema, sqliteVersion))
	return s.explain(err)
}

func (s sqliteStore) load(ctx context.Context, key Key) ([]row, error) {
	result, err := s.db.QueryContext(ctx, `
		SELECT partition_id, metadata FROM ingestion_status
		WHERE eventhub_namespace = ? AND eventhub = ? AND target_db = ? AND target_schema = ? AND target_table = ?`,
		key.Namespace, key.Hub, key.Database, key.Schema, key.Table)
	if err != nil {
		return nil, s.explain(err)
	}
	defer func() { _ = result.Close() }()
	var rows []row
	for result.Next() {
		var r row
		if err := result.Scan(&r.Partition, &r.Metadata); err != nil {
			return nil, s.explain(err)
		}
		rows = append(rows, r)
	}
	return rows, s.explain(result.Err())
}

func (s sqliteStore) write(ctx context.Context, key Key, rows []row, replace bool) error {
	list, err := json.Marshal(rows)
	if err != nil {
		return err
	}
	// Without a WHERE, SQLite would take ON CONFLICT for part of a join.
	_, err = s.db.ExecContext(ctx, `
		INSERT INTO ingestion_status
		SELECT strftime('%Y-%m-%dT%H:%M:%fZ'), ?, ?, ?, ?, ?, value->>'waterlevel', value->>'partition', value->>'metadata'
		FROM json_each(?) WHERE true
		ON CONFLICT DO UPDATE SET ts_inserted = excluded.ts_inserted, waterlevel = excluded.waterlevel, metadata = excluded.metadata
		WHERE ? AND excluded.waterlevel >= waterlevel`,
		key.Namespace, key.Hub, key.Database, key.Schema, key.Table, string(list), replace)
	return s.explain(err)
}

// explain adds the file's name, and marks the errors that will not pass.
func (s sqliteStore) explain(err error) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		switch e.Code() & 0xff {
		case sqlitecodes.SQLITE_CORRUPT, sqlitecodes.SQLITE_NOTADB, sqlitecodes.SQLITE_ERROR:
			return fmt.Errorf("%s is %w: %w", s.path, ErrDamaged, err)
		}
	}
	return fmt.Errorf("%s: %w", s.path, err)
}
