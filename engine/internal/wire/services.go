package wire

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"evsnow/checkpoint"
	"evsnow/config"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/setup"
	"evsnow/engine/internal/snowflake"
	"evsnow/engine/internal/source/eventhubs"
)

// Services are what the routes of one configuration share. Each is opened when
// it is first needed, and tried again after a failure. It is safe for concurrent use.
type Services struct {
	Config *config.Config

	client    lazy[*snowflake.Client]
	warehouse lazy[*sql.DB]
	postgres  lazy[*sql.DB]
	writer    lazy[*checkpoint.Store]
	reader    lazy[*checkpoint.Store]
}

// A lazy value is made by the first call that succeeds.
type lazy[T comparable] struct {
	mu    sync.Mutex
	value T
}

func (l *lazy[T]) get(open func() (T, error)) (value T, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.value == value {
		if value, err = open(); err == nil {
			l.value = value
		}
	}
	return l.value, err
}

func (l *lazy[T]) close(closer func(T) error) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var none T
	if l.value != none {
		err, l.value = closer(l.value), none
	}
	return err
}

// Client returns the streaming client.
func (s *Services) Client() (*snowflake.Client, error) {
	return s.client.get(func() (*snowflake.Client, error) {
		login, err := Login(s.Config, &s.Config.Snowflake)
		return snowflake.NewClient(login), err
	})
}

// SQL returns Snowflake's SQL connection. Until a statement is run on it, nothing is contacted.
func (s *Services) SQL() (*sql.DB, error) {
	return s.warehouse.get(func() (*sql.DB, error) {
		c := &s.Config.Snowflake
		login, err := Login(s.Config, c)
		if err != nil {
			return nil, err
		}
		return snowflake.OpenSQL(login, snowflake.Session{Role: string(c.Role), Warehouse: string(c.Warehouse), Database: string(c.Database), Schema: string(c.Schema)}), nil
	})
}

// Database returns the connection to "snowflake" or "postgres".
func (s *Services) Database(on string) (*sql.DB, error) {
	if on == "snowflake" {
		return s.SQL()
	}
	return s.postgres.get(func() (db *sql.DB, err error) {
		var credential azcore.TokenCredential
		if s.Config.Control.Postgres.AuthMode == "azure_token" {
			if credential, err = eventhubs.DefaultCredential(""); err != nil {
				return nil, err
			}
		}
		return OpenPostgres(s.Config, credential)
	})
}

// Store returns the checkpoints for writing, and makes their tables if they are missing.
func (s *Services) Store(ctx context.Context) (*checkpoint.Store, error) {
	return s.writer.get(func() (*checkpoint.Store, error) {
		if s.Config.Control.Backend == "sqlite" {
			return explainSQLite(checkpoint.OpenSQLite(ctx, s.Config.StateDir))
		}
		db, err := s.Database(s.Config.Control.Backend)
		if err != nil {
			return nil, err
		}
		store, objects := Control(s.Config, db)
		return store, setup.Ensure(ctx, db, objects)
	})
}

// Reader returns the checkpoints for reading beside a run. It makes nothing; it is nil if there is no SQLite store yet.
func (s *Services) Reader(ctx context.Context) (*checkpoint.Store, error) {
	return s.reader.get(func() (*checkpoint.Store, error) {
		if s.Config.Control.Backend == "sqlite" {
			store, err := checkpoint.ReadSQLite(ctx, s.Config.StateDir)
			if errors.Is(err, fs.ErrNotExist) {
				return nil, nil
			}
			return explainSQLite(store, err)
		}
		db, err := s.Database(s.Config.Control.Backend)
		store, _ := Control(s.Config, db)
		return store, err
	})
}

func explainSQLite(store *checkpoint.Store, err error) (*checkpoint.Store, error) {
	switch {
	case errors.Is(err, checkpoint.ErrInUse):
		err = &flow.Error{What: err.Error(), Next: "Stop that run, or give this one its own state_dir"}
	case errors.Is(err, checkpoint.ErrDamaged):
		err = &flow.Error{What: err.Error(), Next: "Restore it from a backup; or remove it, and choose each mapping's position with evsnow reset"}
	case err != nil:
		err = &flow.Error{What: "the state folder cannot be used", Next: "Set state_dir to a folder that you may write to", Err: err}
	}
	return store, err
}

// Close closes whatever was opened. Only the store's error is worth knowing of: the rest are connections.
func (s *Services) Close() error {
	err := s.writer.close((*checkpoint.Store).Close)
	_ = errors.Join(
		s.reader.close((*checkpoint.Store).Close), s.warehouse.close((*sql.DB).Close), s.postgres.close((*sql.DB).Close),
		s.client.close(func(c *snowflake.Client) error { c.Close(); return nil }),
	)
	return err
}
