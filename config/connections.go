package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strings"

	"evsnow/config/internal/tomlfile"
)

// credentials are the ways to log in. With any of them set here, none is borrowed, or it might win over the one that was meant.
var credentials = []string{"private_key_file", "token", "token_file", "workload_identity_provider"}

// theirKeys are what Snowflake's own tools call our settings.
var theirKeys = map[string][]string{
	"account":                    {"account", "accountname"},
	"user":                       {"user", "username"},
	"role":                       {"role", "rolename"},
	"warehouse":                  {"warehouse", "warehousename"},
	"database":                   {"database", "dbname"},
	"schema_name":                {"schema", "schemaname"},
	"url":                        {"host"},
	"private_key_file":           {"private_key_file", "private_key_path"},
	"private_key_password":       {"private_key_file_pwd", "private_key_passphrase"},
	"token":                      {"token", "password"},
	"token_file":                 {"token_file_path"},
	"workload_identity_provider": {"workload_identity_provider"},
}

// theirLogins gives the credentials that each authenticator uses. With none named, only a key can be told from a password.
var theirLogins = map[string][]string{
	"": {"private_key_file"}, "SNOWFLAKE": {"private_key_file"}, "SNOWFLAKE_JWT": {"private_key_file"},
	"PROGRAMMATIC_ACCESS_TOKEN": {"token", "token_file"}, "WORKLOAD_IDENTITY": {"workload_identity_provider", "token", "token_file"},
}

// connectionsFile is Snowflake's connections.toml.
type connectionsFile struct {
	path string
	*tomlfile.Document
}

func (c *Config) readConnections() (f connectionsFile, err error) {
	f.path = localPath("", filepath.Join(cmp.Or(c.exports()["SNOWFLAKE_HOME"].value, "~/.snowflake"), "connections.toml"))
	file, err := readText(f.path)
	if err == nil {
		f.Document, err = tomlfile.Parse(file.text)
	}
	return f, err
}

func (f connectionsFile) names() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.Values)), func(name string) bool {
		_, isTable := f.Values[name].(map[string]any)
		return !isTable
	})
}

// ConnectionNames lists what connection_name may be. It is empty if Snowflake's connections.toml cannot be read.
func (c *Config) ConnectionNames() []string {
	f, err := c.readConnections()
	if err != nil {
		return nil
	}
	return f.names()
}

func (l *loader) borrowConnections() {
	l.borrow(connectionTable+".", &l.Snowflake)
	for key, account := range l.Accounts {
		l.borrow(accountsTable+"."+key+".", &account)
		l.Accounts[key] = account
	}
}

// borrow fills what a connection lacks from the one that it names.
func (l *loader) borrow(at string, c *Connection) {
	if c.Name == "" {
		return
	}
	f, err := l.readConnections()
	if err != nil {
		l.fail(at+"connection_name", "%s %v", f.path, err)
		return
	}
	theirs, found := f.Values[c.Name].(map[string]any)
	switch {
	case !found && f.Values["connections"] != nil:
		l.fail(at+"connection_name", "%s has [connections.NAME] headers, as config.toml does; there, write [%s]", f.path, c.Name)
		return
	case !found:
		l.fail(at+"connection_name", "%s has no connection %q; it has: %s", f.path, c.Name, cmp.Or(strings.Join(f.names(), ", "), "none"))
		return
	}

	var wanted []string
	authenticator, _ := theirs["authenticator"].(string)
	hasOwn := slices.ContainsFunc(credentials, func(key string) bool { return l.has(at + key) })
	if !hasOwn {
		wanted = theirLogins[strings.ToUpper(authenticator)]
	}
	hasAccount, borrowed := l.has(at+"account"), map[string]any{}
	for key, names := range theirKeys {
		i := slices.IndexFunc(names, func(name string) bool { return theirs[name] != nil })
		switch {
		case i < 0 || l.has(at+key) || (slices.Contains(credentials, key) && !slices.Contains(wanted, key)):
		case key == "url" && hasAccount, key == "private_key_password" && hasOwn:
			// These belong to their account, and to their key.
		case key == "url":
			borrowed[key] = l.take(at+key, urlOf(theirs), f, c.Name+"."+names[i])
		default:
			borrowed[key] = l.take(at+key, theirs[names[i]], f, c.Name+"."+names[i])
		}
	}
	encoded, _ := json.Marshal(borrowed) // They are all text, which is also what takes them.
	_ = json.Unmarshal(encoded, c)
	if !c.isKeyless() && c.PrivateKeyFile == "" && c.PrivateKeyText == "" {
		l.fail(at+"connection_name", "%q logs in by %s, which evsnow cannot; give it a private_key_file, or set %s in .env",
			c.Name, cmp.Or(authenticator, "password"), variablesOf(at + "token")[0])
	}
}

func urlOf(theirs map[string]any) string {
	host := fmt.Sprint(theirs["host"])
	if port := theirs["port"]; port != nil {
		host = net.JoinHostPort(host, fmt.Sprint(port))
	}
	protocol, _ := theirs["protocol"].(string)
	return cmp.Or(protocol, "https") + "://" + host
}

// take makes a value from their file a setting's, if it is valid.
func (l *loader) take(path string, raw any, f connectionsFile, theirPath string) any {
	n, _ := schema().find(path)
	from := Origin{File: f.path, Line: f.Line(theirPath)}
	value, err := n.accept(raw)
	if err != nil {
		l.refuse(from, path, err)
		return nil
	}
	l.Values[path] = Value{value, from}
	if n.Secret {
		l.Values[path] = Value{Secret(value.(string)), from}
	}
	return value
}
