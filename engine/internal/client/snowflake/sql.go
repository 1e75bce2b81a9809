package snowflake

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/snowflakedb/gosnowflake/v2"

	"evsnow/engine/internal/client/transport"
)

// configureDriver must run before the first connection. By default, the driver probes the cloud
// providers' metadata addresses, loads a native library, and logs to the terminal.
var configureDriver = sync.OnceFunc(func() {
	// Setting a variable fails only for a malformed name.
	_ = os.Setenv("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "true")
	_ = os.Setenv("SF_DISABLE_MINICORE", "true")
	gosnowflake.GetLogger().SetOutput(io.Discard)
})

const cleanupTimeout = 5 * time.Second

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// A Session is the context of SQL statements. Its names are as they were configured, with any quotes.
type Session struct {
	Role, Warehouse, Database, Schema string
	Parameters                        map[string]string
}

// OpenSQL returns a pool that connects at its first statement.
func OpenSQL(options Options, session Session) *sql.DB {
	configureDriver()
	port, _ := strconv.Atoi(cmp.Or(options.URL.Port(), defaultPorts[options.URL.Scheme]))
	config := gosnowflake.Config{
		Protocol: options.URL.Scheme, Host: options.URL.Hostname(), Port: port,
		Account: options.Account, User: options.User, Authenticator: gosnowflake.AuthTypeJwt,
		Role: session.Role, Warehouse: session.Warehouse, Database: session.Database, Schema: session.Schema,
		// The session's database may be one that is about to be made.
		ValidateDefaultParameters: gosnowflake.ConfigBoolFalse,
		// Callers retry, and show that they do.
		MaxRetryCount: 1,
		LoginTimeout:  callTimeout, //nolint:staticcheck // It is deprecated with nothing in its place, and its default is 5 minutes.
		// When a statement is given up, the driver asks Snowflake to abort it, and would wait 15 minutes for the answer.
		CleanupTimeout:    cleanupTimeout,
		DisableOCSPChecks: true, Application: "evsnow",
		Params: map[string]*string{
			"CLIENT_TELEMETRY_ENABLED": new("false"),
			// A session inherits these from the user or the account. With the first off, a COPY or a checkpoint would
			// succeed and later be rolled back. The second would cut a result short with no error.
			"AUTOCOMMIT": new("true"), "ROWS_PER_RESULTSET": new("0"),
		},
	}
	for name, value := range session.Parameters {
		config.Params[name] = &value
	}
	switch {
	case options.WorkloadIdentity == "SPCS":
		config.Authenticator = gosnowflake.AuthTypeOAuth
	case options.WorkloadIdentity != "":
		config.Authenticator, config.WorkloadIdentityProvider = gosnowflake.AuthTypeWorkloadIdentityFederation, options.WorkloadIdentity
	case options.Key == nil:
		config.Authenticator = gosnowflake.AuthTypePat
	}
	return sql.OpenDB(connector{config, options})
}

// A connector makes connections that say when their session has ended, as Snowflake ends
// each after some hours. The driver's own would stay in the pool, and fail for ever.
type connector struct {
	config  gosnowflake.Config
	options Options
}

type driverConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ExecerContext
	driver.QueryerContext
}

type conn struct {
	driverConn
	transport *http.Transport
}

func (connector) Driver() driver.Driver { return gosnowflake.SnowflakeDriver{} }

// Connect gives each connection a transport of its own, since the driver writes to its TLS settings. To hide a shared
// one behind a wrapper would leak: net/http then starts a goroutine for each request, which ends only when the
// reply is closed, and the driver does not close a reply that comes as its statement is given up.
func (c connector) Connect(ctx context.Context) (_ driver.Conn, err error) {
	if c.options.Key != nil {
		c.config.PrivateKey, err = c.options.Key()
	} else {
		c.config.Token, err = c.options.Token()
	}
	if err != nil {
		return nil, err
	}
	own := transport.New(c.options.TLS)
	c.config.Transporter = own
	inner, err := gosnowflake.NewConnector(gosnowflake.SnowflakeDriver{}, c.config).Connect(ctx)
	if err != nil {
		own.CloseIdleConnections()
		return nil, err
	}
	return conn{inner.(driverConn), own}, nil
}

func (c conn) Close() error {
	defer c.transport.CloseIdleConnections()
	return c.driverConn.Close()
}

func (c conn) ExecContext(ctx context.Context, statement string, values []driver.NamedValue) (driver.Result, error) {
	return retryIfEnded(c.driverConn.ExecContext(ctx, statement, values))
}

func (c conn) QueryContext(ctx context.Context, statement string, values []driver.NamedValue) (driver.Rows, error) {
	return retryIfEnded(c.driverConn.QueryContext(ctx, statement, values))
}

// sessionEnded has the errors after which Snowflake's own Python connector logs in again.
var sessionEnded = []int{390110, 390111, 390112, 390113, 390114, 390115, 390400}

// retryIfEnded makes database/sql repeat the statement on a new connection if the session has ended. That may have happened while
// the driver polled for a result, so a statement outside a transaction must be safe to run twice.
func retryIfEnded[T any](result T, err error) (T, error) {
	if e, ok := errors.AsType[*gosnowflake.SnowflakeError](err); ok && slices.Contains(sessionEnded, e.Number) {
		err = driver.ErrBadConn
	}
	return result, err
}
