package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

const connectionTable, accountsTable = "snowflake_connection", "snowflake_accounts"

// ErrNoConnection is the error for using Snowflake with settings that do not say how to log in.
var ErrNoConnection = errors.New("no Snowflake login is set; " +
	"set SNOWFLAKE_ACCOUNT, SNOWFLAKE_USER and SNOWFLAKE_PRIVATE_KEY_FILE in .env, or run evsnow-tui --wizard")

func (l *loader) checkAccountKey(path string, key *string) {
	if _, known := l.Accounts[*key]; !known && *key != "" {
		l.fail(path, "there is no [snowflake_accounts.%s]; give the key of one, or leave this out for the main connection", keyFor(*key))
		*key = ""
	}
}

func (l *loader) connectionOf(account string) (c *Connection, path string) {
	if account == "" {
		return &l.Snowflake, connectionTable
	}
	return l.accounts[account], accountsTable + "." + account
}

func (c *Connection) isKeyless() bool {
	return c.Token != "" || c.TokenFile != "" || c.WorkloadIdentity != ""
}

// ReadToken returns the connection's token as it is now, or nothing if it has none.
//
// Deprecated: This is for evsnow's own use; to try a login, call ops.ProbeSnowflake.
func (c *Connection) ReadToken() (string, error) {
	if c.Token != "" || c.TokenFile == "" {
		return string(c.Token), nil
	}
	file, err := readText(c.TokenFile)
	token := strings.TrimSpace(file.text)
	if err == nil && token == "" {
		err = errors.New("is empty")
	}
	if err != nil {
		return "", fmt.Errorf("%s %w", c.TokenFile, err)
	}
	return token, nil
}

func (c *Config) routesOn(connection *Connection) []Route {
	return slices.DeleteFunc(slices.Clone(c.Routes), func(r Route) bool { return r.Connection != connection })
}

// keepsCheckpoints reports whether the control tables are in the connection's account.
func (c *Config) keepsCheckpoints(connection *Connection) bool {
	return connection == &c.Snowflake && c.Control.Backend == "snowflake" && (c.UsesControl() || len(c.Routes) == 0)
}

// NeedsWarehouse says what a run needs a connection's warehouse for, or is empty.
//
// Deprecated: This is for evsnow's own use; [Load] reports a warehouse that is needed and not set.
func (c *Config) NeedsWarehouse(connection *Connection) string {
	if c.keepsCheckpoints(connection) {
		return "for checkpoints on Snowflake"
	}
	return needsWarehouse(c.routesOn(connection))
}

func (l *loader) checkConnections() {
	for _, key := range sortedKeys(l.accounts) {
		path := accountsTable + "." + key
		l.checkConnection(path+".", l.accounts[key])
		l.Accounts[key] = *l.accounts[key]
		if len(l.routesOn(l.accounts[key])) == 0 {
			l.warn(path, "no mapping uses it; add account = %q to a target or an event table", key)
		}
	}

	const at = connectionTable + "."
	c := &l.Snowflake
	loginKeys := append([]string{"connection_name", "account", "user"}, credentials...)
	if l.document.Line(connectionTable) > 0 {
		needed, _ := l.needed(at, c)
		lacking := slices.DeleteFunc(needed, func(key string) bool { return l.document.Line(at+key) > 0 || c.Name != "" })
		if len(lacking) > 0 {
			l.fail(connectionTable, "must be complete by itself, and lacks %s; "+
				"add them, or remove the table and set the SNOWFLAKE_ variables in .env", strings.Join(lacking, ", "))
		}
		for _, key := range lacking {
			l.invalid[at+key] = true
		}
	} else if !slices.ContainsFunc(loginKeys, func(key string) bool { return l.isSet(at + key) }) {
		// Sending events and printing a plan need no login.
		if len(l.routesOn(c)) > 0 || (len(l.Routes) > 0 && l.keepsCheckpoints(c)) {
			l.warn(connectionTable, "%v", ErrNoConnection)
		}
		return
	}
	l.checkConnection(at, c)
}

// needed returns the keys that a connection must have, and for some of them why.
func (l *loader) needed(at string, c *Connection) (keys []string, because map[string]string) {
	keys, because = []string{"account", "user"}, map[string]string{}
	switch {
	case !c.isKeyless() && c.PrivateKeyText == "":
		keys, because["private_key_file"] = append(keys, "private_key_file"), " unless "+variablesOf(at + "token")[0]+" is set"
	case c.WorkloadIdentity != "":
		// The identity says who the user is.
		keys = keys[:1]
	}
	if why := l.NeedsWarehouse(c); why != "" {
		keys, because["warehouse"] = append(keys, "warehouse"), " "+why
	}
	return keys, because
}

func (l *loader) checkConnection(at string, c *Connection) {
	if l.invalid[at+"connection_name"] {
		return
	}
	needed, because := l.needed(at, c)
	for _, key := range needed {
		l.require(at+key, because[key])
	}
	c.PrivateKeyFile, c.passwordFile = localPath(l.dir, c.PrivateKeyFile), l.Values[at+"private_key_password"].From.SecretFile
	if c.isKeyless() {
		l.checkKeyless(at, c)
	}
	path := at + "private_key"
	if c.isKeyless() || c.PrivateKeyFile != "" {
		l.warnIfUnused(c.PrivateKeyText == "", "no other way to log in", at, "private_key")
		path, c.PrivateKeyText = at+"private_key_file", ""
	}
	if _, err := c.PrivateKey(); err != nil {
		if _, ok := errors.AsType[errKeyPassword](err); ok && c.PrivateKeyPassword != "" {
			path = at + "private_key_password"
		}
		l.fail(path, "%s", strings.ReplaceAll(err.Error(), "SNOWFLAKE_PRIVATE_KEY_PASSWORD", variablesOf(at + "private_key_password")[0]))
	}
	routes := slices.DeleteFunc(l.routesOn(c), func(r Route) bool { return r.Target == nil })
	l.inferSession(routes, at+"database", &c.Database, func(t *Target) Identifier { return t.Database })
	l.inferSession(routes, at+"schema_name", &c.Schema, func(t *Target) Identifier { return t.Schema })
}

func (l *loader) checkKeyless(at string, c *Connection) {
	c.Token, c.TokenFile = Secret(strings.TrimSpace(string(c.Token))), localPath(l.dir, c.TokenFile)
	if c.PrivateKeyFile != "" {
		other := credentials[slices.IndexFunc(credentials, func(key string) bool { return key != "private_key_file" && l.has(at+key) })]
		l.warn(at+"private_key_file", "is not used, because %s is set; remove one of them", variablesOf(at + other)[0])
		c.PrivateKeyFile = ""
	}
	if c.WorkloadIdentity == "SPCS" {
		l.inferContainer(at, c)
	}
	takesToken := c.WorkloadIdentity == "" || c.WorkloadIdentity == "OIDC" || c.WorkloadIdentity == "SPCS"
	l.warnIfUnused(takesToken, "the provider OIDC", at, "token")
	l.warnIfUnused(takesToken && c.Token == "", "no token, and the provider OIDC or none", at, "token_file")
	if !takesToken {
		c.Token, c.TokenFile = "", ""
	} else if _, err := c.ReadToken(); err != nil {
		l.fail(at+"token_file", "%v", withoutSecret(err, fmt.Sprint(l.Values[at+"token_file"].Value), c.TokenFile))
	} else if c.Token == "" {
		l.require(at+"token_file", " for OIDC, unless "+variablesOf(at + "token")[0]+" is set")
	}
	if c.WorkloadIdentity != "" && slices.ContainsFunc(l.routesOn(c), Route.Streaming) {
		l.fail(at+"workload_identity_provider",
			`Snowpipe Streaming takes only a key pair or a token; log in with one, or write route = "stage"`)
	}
}

// inferContainer takes what Snowpark Container Services gives each container. Its token is good only at that host.
func (l *loader) inferContainer(at string, c *Connection) {
	if c.Token == "" && c.TokenFile == "" {
		c.TokenFile = "/snowflake/session/token"
		l.infer(at+"token_file", c.TokenFile, "workload_identity_provider")
	}
	switch host := l.variables["SNOWFLAKE_HOST"].value; {
	case c.URL != "":
	case host == "":
		l.fail(at+"workload_identity_provider", "SPCS works only in Snowpark Container Services, which sets SNOWFLAKE_HOST")
	default:
		c.URL = "https://" + host
		l.infer(at+"url", c.URL, "SNOWFLAKE_HOST")
	}
}

// inferSession gives the session the database or schema that all its targets share.
func (l *loader) inferSession(routes []Route, path string, name *Identifier, of func(*Target) Identifier) {
	if *name != "" || len(routes) == 0 || slices.ContainsFunc(routes, func(r Route) bool { return of(r.Target) == "" }) {
		return
	}
	first := routes[0].Target
	several := slices.ContainsFunc(routes, func(r Route) bool {
		return r.Target.Database.Stored() != first.Database.Stored() || r.Target.Schema.Stored() != first.Schema.Stored()
	})
	switch {
	case !several:
		*name = of(first)
		l.infer(path, string(*name), "the targets")
	case l.UsesControl() && parent(path) == connectionTable:
		// As in Python EvSnow. Every statement names its objects in full, so nothing else needs it.
		l.require(path, fmt.Sprintf(" because the targets are in several schemas (%s will do)", of(first)))
	}
}
