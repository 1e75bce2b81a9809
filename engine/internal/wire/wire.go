// Package wire makes the engine's parts from settings. The engine and the
// operations both go through it, so they always mean the same hub, pipe and checkpoints.
package wire

import (
	"cmp"
	"crypto/tls"
	"runtime/debug"
	"strings"

	"evsnow/checkpoint"
	"evsnow/config"
	"evsnow/engine/internal/row"
	"evsnow/engine/internal/setup"
	"evsnow/engine/internal/snowflake"
	"evsnow/engine/internal/source/eventhubs"
)

// stamp is set by the linker in a release build.
var stamp string

// Version is the release, or what Go knows of the checkout.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		return cmp.Or(stamp, info.Main.Version, "dev")
	}
	return cmp.Or(stamp, "dev")
}

func tlsOf(cfg *config.Config) (*tls.Config, error) {
	roots, err := cfg.RootCAs()
	if roots == nil {
		return nil, err
	}
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, err
}

// Hub does no I/O but to read files. The caller closes it.
func Hub(cfg *config.Config, settings *config.EventHub) (hub *eventhubs.Hub, err error) {
	hub = &eventhubs.Hub{
		Namespace: settings.Namespace, Name: settings.Name, Group: settings.ConsumerGroup,
		ConnectionString: string(settings.ConnectionString), ApplicationID: "evsnow",
	}
	if hub.TLS, err = tlsOf(cfg); err != nil {
		return nil, err
	}
	switch {
	case hub.ConnectionString != "":
	case settings.CredentialMode == "azure_cli":
		hub.Credential, err = eventhubs.CLICredential()
	default:
		hub.Credential, err = eventhubs.DefaultCredential(settings.ManagedIdentityClientID)
	}
	return hub, err
}

// Login reads a connection's key, and returns all that is needed to log in with it.
func Login(cfg *config.Config, c *config.Connection) (snowflake.Options, error) {
	if c.Account == "" {
		return snowflake.Options{}, config.ErrNoConnection
	}
	account, err := c.Address()
	if err != nil {
		return snowflake.Options{}, err
	}
	login := snowflake.Options{
		URL: account.URL, Account: account.ID, User: strings.ToUpper(c.User), Role: c.Role.Stored(),
		Token: string(c.Token), UserAgent: "evsnow/" + Version(),
	}
	if login.Key, err = c.PrivateKey(); err != nil {
		return login, err
	}
	login.TLS, err = tlsOf(cfg)
	return login, err
}

// Pipe is the route's way into its table.
func Pipe(r config.Route) snowflake.Pipe {
	t := r.Target
	return snowflake.Pipe{Database: t.Database.Stored(), Schema: t.Schema.Stored(), Table: t.Table.Stored(), Custom: t.PipeName.Stored()}
}

// Key names the route's checkpoints.
func Key(r config.Route) checkpoint.Key {
	return checkpoint.Key{
		Namespace: r.Hub.Namespace, Hub: r.Hub.Name, Group: r.Hub.ConsumerGroup,
		Database: string(r.Target.Database), Schema: string(r.Target.Schema), Table: string(r.Target.Table),
	}
}

// Columns is the route's row.
func Columns(r config.Route) []row.Column {
	if r.Target.Columns == nil {
		return eventhubs.Preset
	}
	columns := make([]row.Column, len(r.Target.Columns))
	for i, c := range r.Target.Columns {
		columns[i] = row.Column{Name: c.Name.Bare(), Field: c.Field, Type: strings.ToUpper(c.Type)}
	}
	return columns
}

// SchemaOf is where the route's table is.
func SchemaOf(r config.Route) setup.Schema {
	return setup.Schema{Database: r.Target.Database, Schema: r.Target.Schema, Role: r.Connection.Role}
}

// Objects are what the route needs in Snowflake: a database, a schema, a table and perhaps a pipe.
func Objects(r config.Route) []setup.Object {
	return append(SchemaOf(r).Containers(), SchemaOf(r).Target(r.Target, Columns(r))...)
}
