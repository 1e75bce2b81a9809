// Package control knows the control store, where the checkpoints and leases of hubs are: its tables, and what its errors mean.
package control

import (
	"context"
	"database/sql"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"evsnow/checkpoint"
	"evsnow/config"
	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/client/credential"
	"evsnow/engine/internal/flow"
)

// Store returns a store in db, and the objects that it needs there. With a nil db only the objects are of use.
// For SQLite it returns nothing.
func Store(cfg *config.Config, db *sql.DB) (*checkpoint.Store, []catalog.Object) {
	switch c := cfg.Control; c.Backend {
	case "postgres":
		schema, table := postgresName(c.Schema), postgresName(c.Table)
		ownership := pgx.Identifier{schema, table + "_ownership"}.Sanitize()
		store := checkpoint.OnPostgres(db, pgx.Identifier{schema, table}.Sanitize(), ownership)
		return store, catalog.Postgres(postgresName(c.Database), schema, c.Postgres.User, store.Tables())
	case "snowflake":
		schema := catalog.Schema{Database: c.Database, Schema: c.Schema, Connection: &cfg.Snowflake}
		names := []config.Identifier{c.Table, c.Table.With("_OWNERSHIP")}
		var ownership string
		if c.OwnershipMode == "durable" {
			ownership = schema.Qualify(names[1])
		}
		store := checkpoint.OnSnowflake(db, schema.Qualify(c.Table), ownership, c.UseHybridTable)
		objects := schema.Containers()
		for i, table := range store.Tables() {
			objects = append(objects, schema.ControlTable(names[i], table, table.Name == ownership))
		}
		return store, objects
	}
	return nil, nil
}

// postgresName returns a name as Postgres stores it: in lower case unless it is quoted.
func postgresName(id config.Identifier) string {
	if id.Quoted() {
		return id.Bare()
	}
	return strings.ToLower(string(id))
}

// OpenPostgres returns a pool that connects on its first use. With a login, each new connection's password is a token from it.
func OpenPostgres(cfg *config.Config, login azcore.TokenCredential) (*sql.DB, error) {
	p := cfg.Control.Postgres
	query := url.Values{"sslmode": {p.SSLMode}, "connect_timeout": {"10"}, "application_name": {"evsnow"}}
	address := url.URL{Scheme: "postgres", Host: net.JoinHostPort(p.Host, strconv.Itoa(p.Port)), RawQuery: query.Encode()}
	settings, err := pgx.ParseConfig(address.String())
	if err != nil {
		return nil, &flow.Error{
			What: "the Postgres settings are not usable",
			Next: "Check CONTROL_PG_HOST and CONTROL_PG_SSLMODE", Err: err,
		}
	}
	settings.User, settings.Database = p.User, postgresName(cfg.Control.Database)
	// A named prepared statement belongs to one session, and PgBouncer may give each transaction another.
	settings.DefaultQueryExecMode = pgx.QueryExecModeExec
	if cfg.CAFile != "" && strings.HasPrefix(p.SSLMode, "verify") && settings.TLSConfig != nil {
		trust, err := cfg.ClientTLS(config.TLS{})
		if err != nil {
			return nil, err
		}
		settings.TLSConfig.RootCAs = trust.RootCAs
	}
	db := stdlib.OpenDB(*settings, stdlib.OptionBeforeConnect(func(ctx context.Context, c *pgx.ConnConfig) (err error) {
		if login == nil {
			c.Password, err = credential.Secrets{Config: cfg, Table: "control.postgres"}.Read("password", p.Password)
			return err
		}
		token, err := login.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{tokenScope(p.Host)}})
		c.Password = token.Token
		return err
	}))
	db.SetMaxOpenConns(4)
	return db, nil
}

// tokenScope is that of the Azure cloud in which a server is.
func tokenScope(host string) string {
	domain := "windows.net"
	for _, sovereign := range []string{"usgovcloudapi.net", "chinacloudapi.cn"} {
		if strings.HasSuffix(strings.ToLower(host), "."+sovereign) {
			domain = sovereign
		}
	}
	return "https://ossrdbms-aad.database." + domain + "/.default"
}
