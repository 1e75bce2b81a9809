package client

import (
	"context"
	"crypto/rsa"
	"database/sql"
	"strings"

	"evsnow/config"
	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/client/snowflake"
	"evsnow/engine/internal/flow"
)

const sessionConnections, loadingConnections = 4, 16

// A snowflakeKey names one of the clients of a login.
type snowflakeKey struct {
	connection *config.Connection
	use        string
}

// REST returns a login's client for Snowpipe Streaming and Snowpipe.
func (p *Pool) REST(c *config.Connection) (*snowflake.Client, error) {
	return Shared(p.Common(), snowflakeKey{c, "rest"}, func() (*snowflake.Client, error) {
		login, err := p.login(c)
		return snowflake.NewClient(login), err
	})
}

// SQL returns a login's connections. Until a statement is run on them, nothing is contacted.
func (p *Pool) SQL(c *config.Connection) (*sql.DB, error) {
	return Shared(p.Common(), snowflakeKey{c, "sql"}, func() (*sql.DB, error) { return p.openBounded(c, sessionConnections) })
}

// LoadingSQL returns separate connections for uploads and COPY, so that those never hold up a checkpoint or a lease.
func (p *Pool) LoadingSQL(c *config.Connection) (*sql.DB, error) {
	return Shared(p.Common(), snowflakeKey{c, "loading"}, func() (*sql.DB, error) { return p.openBounded(c, loadingConnections) })
}

// Catalog returns the connections for the look-ups at the start of a run.
func (p *Pool) Catalog(c *config.Connection) (*catalog.Reader, error) {
	return Shared(p.Common(), snowflakeKey{c, "catalog"}, func() (*catalog.Reader, error) {
		db, err := p.openBounded(c, catalog.ReaderConnections)
		if err != nil {
			return nil, err
		}
		return catalog.NewReader(db), nil
	})
}

func (p *Pool) openBounded(c *config.Connection, connections int) (*sql.DB, error) {
	db, err := p.OpenSQL(c, nil)
	if err == nil {
		db.SetMaxOpenConns(connections)
		// Keep them all open, since each new connection needs a login.
		db.SetMaxIdleConns(connections)
	}
	return db, err
}

// OpenSQL returns connections that are not shared, with some session parameters. The caller closes
// them. It contacts nothing.
func (p *Pool) OpenSQL(c *config.Connection, parameters map[string]string) (*sql.DB, error) {
	login, err := p.login(c)
	if err != nil {
		return nil, err
	}
	return snowflake.OpenSQL(login, snowflake.Session{
		Role: string(c.Role), Warehouse: string(c.Warehouse), Database: string(c.Database), Schema: string(c.Schema),
		Parameters: parameters,
	}), nil
}

// CheckLogin logs in to Snowpipe Streaming. It logs in to SQL instead if streaming is false, or with a
// workload identity, which only SQL accepts. It wakes no warehouse.
func (p *Pool) CheckLogin(ctx context.Context, c *config.Connection, streaming bool) error {
	if !streaming || c.WorkloadIdentity != "" {
		db, err := p.SQL(c)
		if err != nil {
			return err
		}
		return snowflake.ExplainSQL(db.PingContext(ctx), "")
	}
	rest, err := p.REST(c)
	if err != nil {
		return err
	}
	if err := rest.Login(ctx); err != nil {
		// Every refusal of a login has the same meaning, so no call has to explain its own.
		return snowflake.ExplainREST(err, nil)
	}
	return nil
}

// CheckIngest returns the host that a login's rows are streamed to, and an error unless it answers.
func (p *Pool) CheckIngest(ctx context.Context, c *config.Connection) (host string, _ error) {
	rest, err := p.REST(c)
	if err != nil {
		return "", err
	}
	if host, err = rest.ReachIngest(ctx); err != nil {
		return host, snowflake.ExplainREST(err, nil)
	}
	return host, nil
}

// login returns all that is needed to log in. The key or the token is read anew for each login.
func (p *Pool) login(c *config.Connection) (snowflake.Options, error) {
	if c.Account == "" {
		return snowflake.Options{}, config.ErrNoConnection
	}
	account, err := c.Address()
	if err != nil {
		return snowflake.Options{}, err
	}
	login := snowflake.Options{
		URL: account.URL, Account: account.ID, User: strings.ToUpper(c.User), Role: c.Role.Stored(),
		WorkloadIdentity: c.WorkloadIdentity, UserAgent: p.UserAgent,
		Token: func() (string, error) {
			token, err := c.ReadToken()
			if err != nil {
				// The program that renews the file may be about to write it.
				return "", &flow.Error{Reaction: flow.Retry, What: "the token cannot be read", Next: "Check token_file", Err: err}
			}
			return token, nil
		},
	}
	if c.PrivateKeyFile != "" || c.PrivateKeyText != "" {
		login.Key = func() (*rsa.PrivateKey, error) {
			key, err := c.PrivateKey()
			if err != nil {
				// The same goes for a key that is being rotated.
				return nil, &flow.Error{Reaction: flow.Retry, What: "the private key cannot be read", Next: "Check private_key_file", Err: err}
			}
			return key, nil
		}
	}
	login.TLS, err = p.Config.ClientTLS(config.TLS{})
	return login, err
}
