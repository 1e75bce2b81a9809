package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// applyRules checks what spans several settings, and works out the defaults that depend on others.
func (l *loader) applyRules() {
	l.StateDir, l.CAFile = localPath(l.dir, l.StateDir), localPath(l.dir, l.CAFile)
	if _, err := rootsIn(l.CAFile); err != nil {
		l.fail("ca_file", "%v", err)
	}
	l.checkControl()
	l.makeRoutes()
	if !l.offline {
		l.checkConnection()
	}

	if l.Logfire.Enabled && l.Logfire.Send {
		l.require("logfire.token", " to send to Logfire")
	}
	if l.Logfire.Enabled {
		l.warn("logfire.enabled", "this version of evsnow sends no traces or logs to Logfire")
	}
	if l.smart {
		l.require("smart_retry.llm_api_key", " with --smart")
	}
}

func sortedKeys[T any](tables map[string]T) []string {
	return slices.SortedFunc(maps.Keys(tables), compareKeys)
}

func (l *loader) checkControl() {
	c := &l.Control
	for path, name := range map[string]Identifier{"control.target_db": c.Database, "control.target_schema": c.Schema, "control.target_table": c.Table} {
		if name == "" {
			l.fail(path, "must not be empty; leave it out for the default")
		}
	}
	if c.Backend != "postgres" {
		return
	}
	const because = " for the postgres backend"
	l.require("control.postgres.host", because)
	l.require("control.postgres.user", because)
	if c.Postgres.AuthMode == "password" {
		l.require("control.postgres.password", ` unless auth_mode is "azure_token"`)
	}
	if c.OwnershipMode != "durable" {
		l.fail("control.ownership_mode", `Postgres always keeps ownership; write "durable", or use the sqlite backend`)
	}
}

func (l *loader) settlePacing(at string, pacing *Pacing, checkpointInterval Seconds) {
	if path := at + "checkpoint_interval_seconds"; !l.isSet(path) {
		pacing.CheckpointInterval, l.Values[path] = checkpointInterval, Value{Value: float64(checkpointInterval)}
	}
}

const connectionTable = "snowflake_connection"

func (l *loader) checkConnection() {
	const at = connectionTable + "."
	c := &l.Snowflake
	needed := []string{"account", "user"}
	if c.Token == "" {
		needed = append(needed, "private_key_file")
	}
	because := map[string]string{"private_key_file": " unless SNOWFLAKE_TOKEN is set"}
	if why := l.NeedsWarehouse(); why != "" {
		needed, because["warehouse"] = append(needed, "warehouse"), " "+why
	}

	if l.document.Line(connectionTable) > 0 {
		lacking := slices.DeleteFunc(slices.Clone(needed), func(key string) bool { return l.document.Line(at+key) > 0 })
		if len(lacking) > 0 {
			l.fail(connectionTable, "must be complete by itself, and lacks %s; add them, or remove the table and set the SNOWFLAKE_ variables in .env", strings.Join(lacking, ", "))
		}
		for _, key := range lacking {
			l.invalid[at+key] = true
		}
	} else if !slices.ContainsFunc([]string{"account", "user", "private_key_file", "token"}, func(key string) bool { return l.isSet(at + key) }) {
		// Sending events and printing a plan need no login.
		if len(l.Routes) > 0 {
			l.warn(connectionTable, "%v", ErrNoConnection)
		}
		return
	}

	for _, key := range needed {
		l.require(at+key, because[key])
	}
	c.Token, c.PrivateKeyFile = Secret(strings.TrimSpace(string(c.Token))), localPath(l.dir, c.PrivateKeyFile)
	if c.Token != "" && c.PrivateKeyFile != "" {
		l.warn(at+"private_key_file", "is not used, because SNOWFLAKE_TOKEN is set; remove one of them")
		c.PrivateKeyFile = ""
	}
	if _, err := c.PrivateKey(); err != nil {
		path := at + "private_key_file"
		if _, ok := errors.AsType[errKeyPassword](err); ok && c.PrivateKeyPassword != "" {
			path = at + "private_key_password"
		}
		l.fail(path, "%v", err)
	}
	l.inferSession(at+"database", &c.Database, func(t *Target) Identifier { return t.Database })
	l.inferSession(at+"schema_name", &c.Schema, func(t *Target) Identifier { return t.Schema })
}

// NeedsWarehouse says what a run needs one for, or is empty.
func (c *Config) NeedsWarehouse() string {
	switch {
	case c.Control.Backend == "snowflake" && (c.UsesControl() || len(c.Routes) == 0):
		return "for checkpoints on Snowflake"
	case slices.ContainsFunc(c.Routes, func(r Route) bool { return r.Target.Route != "streaming" && r.Target.Load == "copy" }):
		return "to load files by COPY"
	}
	return ""
}

// ErrNoConnection is the error for using Snowflake with settings that do not say how to log in.
var ErrNoConnection = errors.New("no Snowflake login is set; set SNOWFLAKE_ACCOUNT, SNOWFLAKE_USER and SNOWFLAKE_PRIVATE_KEY_FILE in .env, or run evsnow-tui --wizard")

// inferSession gives the session the database or schema that all the targets share.
func (l *loader) inferSession(path string, name *Identifier, of func(*Target) Identifier) {
	if *name != "" || len(l.Routes) == 0 || slices.ContainsFunc(l.Routes, func(r Route) bool { return of(r.Target) == "" }) {
		return
	}
	first := l.Routes[0].Target
	if slices.ContainsFunc(l.Routes, func(r Route) bool {
		return r.Target.Database.Stored() != first.Database.Stored() || r.Target.Schema.Stored() != first.Schema.Stored()
	}) {
		if l.UsesControl() {
			// As in Python EvSnow. Every statement names its objects in full, so nothing else needs it.
			l.require(path, fmt.Sprintf(" because the targets are in several schemas (%s will do)", of(first)))
		}
		return
	}
	*name = of(first)
	l.infer(path, string(*name), "the targets")
}
