package config

import "strings"

// applyRules checks what spans several settings, and works out the defaults that depend on others.
func (l *loader) applyRules() {
	l.StateDir, l.CaptureDir, l.CAFile = localPath(l.dir, l.StateDir), localPath(l.dir, l.CaptureDir), localPath(l.dir, l.CAFile)
	if _, err := rootsIn(l.CAFile); err != nil {
		l.fail("ca_file", "%v", err)
	}
	l.checkControl()
	if !l.offline {
		l.borrowConnections()
	}
	l.makeRoutes()
	if !l.offline {
		l.checkConnections()
	}

	if l.Logfire.Enabled && l.Logfire.Send && !l.offline {
		l.require("logfire.token", " to send to Logfire")
	}
	if l.Smart {
		l.checkSmart()
	}
}

func (l *loader) checkSmart() {
	const at = "smart_retry."
	l.require(at+"llm_api_key", " with --smart")
	if strings.TrimSpace(string(l.SmartRetry.APIKey)) == "" {
		l.fail(at+"llm_api_key", "is blank, and --smart needs a key")
	}
	if l.SmartRetry.Provider == "azure" {
		l.require(at+"llm_endpoint", " for azure")
	}
	if provider := l.SmartRetry.Provider; provider != "openai" && provider != "azure" && !l.isSet(at+"llm_model") {
		l.warn(at+"llm_provider", "has no model %s, which is the default; set %s", l.SmartRetry.Model, variablesOf(at + "llm_model")[0])
	}
}

func (l *loader) checkControl() {
	c := &l.Control
	names := map[string]Identifier{"control.target_db": c.Database, "control.target_schema": c.Schema, "control.target_table": c.Table}
	for path, name := range names {
		if name == "" {
			l.fail(path, "must not be empty; leave it out for the default")
		}
	}
	if c.Backend != "postgres" {
		return
	}
	const because = " for the postgres backend"
	if !l.offline {
		l.require("control.postgres.host", because)
		l.require("control.postgres.user", because)
	}
	if !l.offline && c.Postgres.AuthMode == "password" {
		l.require("control.postgres.password", ` unless auth_mode is "azure_token"`)
	}
	if c.OwnershipMode != "durable" {
		l.fail("control.ownership_mode", `Postgres always keeps ownership; write "durable", or use the sqlite backend`)
	}
}

func (l *loader) defaultCheckpointInterval(at string, pacing *Pacing, checkpointInterval Seconds) {
	if path := at + "checkpoint_interval_seconds"; !l.isSet(path) {
		pacing.CheckpointInterval, l.Values[path] = checkpointInterval, Value{Value: float64(checkpointInterval)}
	}
}
