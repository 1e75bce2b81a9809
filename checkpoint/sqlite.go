package checkpoint

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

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
	l, err := lock(ctx, dir)
	if err != nil {
		return nil, err
	}
	// WAL lets others read meanwhile. A power cut may then lose the last commits but
	// not the file, so FULL is needed: "latest", once saved, must stay saved.
	store, err := openSQLite(ctx, dir, "_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)", l)
	if err != nil {
		return nil, errors.Join(err, l.Unlock())
	}
	return store, nil
}

// ReadSQLite opens the store in a state folder beside any writer, and cannot change it.
// If there is no store yet, its error wraps [fs.ErrNotExist].
func ReadSQLite(ctx context.Context, dir string) (*Store, error) {
	return openSQLite(ctx, dir, "_pragma=query_only(1)", nil)
}

const sqliteFile = "checkpoints.db"

// openSQLite opens for writing if it is given the folder's lock.
func openSQLite(ctx context.Context, dir, pragmas string, lock *flock.Flock) (*Store, error) {
	path, err := filepath.Abs(filepath.Join(dir, sqliteFile))
	if err != nil {
		return nil, err
	}
	opened, err := statStore(path)
	if errors.Is(err, fs.ErrNotExist) && lock != nil {
		if err = createFile(ctx, path); err == nil {
			opened, err = statStore(path)
		}
	}
	if err != nil {
		return nil, err
	}
	// Without mode=rw, a new connection would make an empty file in place of one that has gone.
	db, err := sql.Open("sqlite", sqliteAddress(path, "mode=rw&_pragma=busy_timeout(5000)&"+pragmas))
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	file := &storeFile{db: db, path: path, opened: opened, lock: lock}
	s := sqliteStore{checkpointTable{database{db, unchanged}, "ingestion_status"}, file}
	if err := s.checkVersion(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &Store{positions: s, leases: &localLeases{}, file: file}, nil
}

type sqliteStore struct {
	checkpointTable
	file *storeFile
}

func (s sqliteStore) checkVersion(ctx context.Context) error {
	var version int
	switch err := s.QueryRowContext(ctx, "PRAGMA user_version").Scan(&version); {
	case err != nil:
		return s.explain(err)
	case version > sqliteVersion:
		return fmt.Errorf("%s has format %d, %w; this one reads up to %d", s.file.path, version, ErrNewer, sqliteVersion)
	case version == 0:
		return fmt.Errorf("%s is %w: it holds no checkpoint table, as when it is copied without its -wal file", s.file.path, ErrDamaged)
	}
	return nil
}

func (s sqliteStore) load(ctx context.Context, key Key) ([]row, error) {
	rows, err := s.checkpointTable.load(ctx, key)
	return rows, s.explain(err)
}

func (s sqliteStore) keys(ctx context.Context, hub string) ([]Key, error) {
	keys, err := s.checkpointTable.keys(ctx, hub)
	return keys, s.explain(err)
}

func (s sqliteStore) write(ctx context.Context, key Key, rows []row, mode writeMode) error {
	conflict := replaceRow
	switch mode {
	case seed:
		conflict = "DO NOTHING"
	case advance:
		conflict += " WHERE excluded.waterlevel >= waterlevel"
	case force:
	}
	// Without a WHERE, SQLite would take ON CONFLICT for part of a join.
	_, err := s.exec(ctx, "INSERT INTO ingestion_status SELECT strftime('%Y-%m-%dT%H:%M:%fZ'), ?, ?, ?, ?, ?, column2, column1, column3 "+
		"FROM (VALUES "+repeat("(?, ?, ?)", len(rows))+") WHERE true ON CONFLICT "+conflict, key.valuesWith(rows)...)
	return s.explain(err)
}

// explain adds the file's name, and wraps ErrDamaged around the errors that a retry cannot fix.
func (s sqliteStore) explain(err error) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		switch e.Code() & 0xff {
		case sqlitecodes.SQLITE_CORRUPT, sqlitecodes.SQLITE_NOTADB, sqlitecodes.SQLITE_ERROR:
			return fmt.Errorf("%s is %w: %w", s.file.path, ErrDamaged, err)
		}
	}
	return fmt.Errorf("%s: %w", s.file.path, err)
}
