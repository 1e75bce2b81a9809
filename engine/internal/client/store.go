package client

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"evsnow/checkpoint"
	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/client/control"
	"evsnow/engine/internal/client/credential"
)

// A storeKey names one of the ways to the control store.
type storeKey string

// A storeWriter is the one connection for which a failure to close is reported, since checkpoints may then be lost.
type storeWriter struct{ *checkpoint.Store }

// Database returns the connections to the database that holds an object.
func (p *Pool) Database(o catalog.Object) (*sql.DB, error) {
	if o.Connection != nil {
		return p.SQL(o.Connection)
	}
	return Shared(p.Common(), storeKey("postgres"), func() (_ *sql.DB, err error) {
		var login azcore.TokenCredential
		if p.Config.Control.Postgres.AuthMode == "azure_token" {
			if login, err = credential.AzureDefault(p.Config, ""); err != nil {
				return nil, err
			}
		}
		return control.OpenPostgres(p.Config, login)
	})
}

// Store returns the checkpoints for writing, and makes their tables if they are missing.
func (p *Pool) Store(ctx context.Context) (*checkpoint.Store, error) {
	holder := p.Common()
	if p.Config.Control.Backend == "sqlite" {
		// It locks the state folder, so a process has only one.
		holder = p.root()
	}
	writer, err := Shared(holder, storeKey("writer"), func() (storeWriter, error) {
		store, err := p.openStore(ctx)
		return storeWriter{store}, err
	})
	return writer.Store, err
}

func (p *Pool) openStore(ctx context.Context) (*checkpoint.Store, error) {
	if p.Config.Control.Backend == "sqlite" {
		return control.ExplainSQLite(checkpoint.OpenSQLite(ctx, p.Config.StateDir))
	}
	db, err := p.controlDatabase()
	if err != nil {
		return nil, err
	}
	store, objects := control.Store(p.Config, db)
	return store, catalog.Ensure(ctx, db, objects)
}

// StoreReader returns the checkpoints for reading, also while a mapping runs. It creates nothing, and
// returns nil if there is no SQLite store yet.
func (p *Pool) StoreReader(ctx context.Context) (*checkpoint.Store, error) {
	return Shared(p, storeKey("reader"), func() (*checkpoint.Store, error) {
		if p.Config.Control.Backend == "sqlite" {
			store, err := checkpoint.ReadSQLite(ctx, p.Config.StateDir)
			if errors.Is(err, fs.ErrNotExist) {
				return nil, nil
			}
			return control.ExplainSQLite(store, err)
		}
		db, err := p.controlDatabase()
		store, _ := control.Store(p.Config, db)
		return store, err
	})
}

func (p *Pool) controlDatabase() (*sql.DB, error) {
	_, objects := control.Store(p.Config, nil)
	return p.Database(objects[0])
}

// ExplainStore turns an error from either store into a [flow.Error]. It leaves nil as it is.
func (p *Pool) ExplainStore(err error) error { return control.Explain(p.Config, err) }
