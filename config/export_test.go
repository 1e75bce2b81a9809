package config

import (
	"path/filepath"
	"strings"
	"testing"
)

const export = `
[[mappings]]
source = "T"
target = "C"
[otlp_targets.C]
brokers = ["localhost:9092"]
security_protocol = "PLAINTEXT"
[event_table_sources.T]
event_table = "obs.public.events"
stream = 'obs."My.schema"."a""b"'
`

func TestAnExportsNames(t *testing.T) {
	e := valid(t, folder(t, tomlPath, export)).Routes[0].EventTable
	if got := e.Stream.SQL() + " " + e.ScratchTable.SQL(); got != `"OBS"."My.schema"."a""b" "a""b_EVSNOW_SCRATCH"` {
		t.Errorf("got %s", got)
	}
}

func TestAnExportsMistakes(t *testing.T) {
	const login = "SNOWFLAKE_ACCOUNT=a-b\nSNOWFLAKE_WAREHOUSE=w\n"
	for _, c := range []struct{ toml, env, want string }{
		{export, "T_EVENT_TABLE=events", "T_EVENT_TABLE: give all three parts"},
		{export, "T_STREAM=a.b.c;drop", "T_STREAM: a name has letters"},
		{export, "T_STREAM=snowflake.telemetry.s", "T_STREAM: nothing can be made in the database SNOWFLAKE"},
		{export, "C_SPANS_TOPIC=otlp_logs", "C_SPANS_TOPIC: each signal needs a topic of its own"},
		{export, "SNOWFLAKE_ACCOUNT=a-b\nSNOWFLAKE_USER=u\nSNOWFLAKE_TOKEN=t", "is required to read an event table"},
		{export, login + "SNOWFLAKE_WORKLOAD_IDENTITY_PROVIDER=oidc", "token_file: is required for OIDC"},
		{export, login + "SNOWFLAKE_USER=u\nSNOWFLAKE_TOKEN_FILE=gone.txt", "gone.txt does not exist"},
		{shop, login + "SNOWFLAKE_WORKLOAD_IDENTITY_PROVIDER=aws", "Snowpipe Streaming takes only a key pair or a token"},
		{strings.Replace(shop+export, `target = "C"`, `target = "RAW"`, 1), "", "[event_table_sources.T] cannot feed [snowflake_configs.RAW]; give it a target under [otlp_targets]"},
		{strings.Replace(shop+export, `target = "RAW"`, `target = "C"`, 1), "", "[kafka_sources.SHOP] cannot feed [otlp_targets.C]"},
		{export + "[[mappings]]\nsource = 'U'\ntarget = 'C'\n[event_table_sources.U]\nevent_table = 'a.b.c'\nstream = 'OBS.\"My.schema\".\"a\"\"b\"'", "", "reads the same source as T → C"},
	} {
		if _, err := Load(folder(t, tomlPath, c.toml, ".env", c.env)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %s, want %q in: %v", c.env, c.want, err)
		}
	}
}

func TestANamedConnectionFillsOnlyWhatIsUnset(t *testing.T) {
	load := func(env string) (*Config, error) {
		options := folder(t, tomlPath, shop, ".env", env, "connections.toml", "\ufeff"+`
[pat]
account = "org-one"
user = "me"
role = "THEIRS"
host = "org-one.privatelink.snowflakecomputing.com"
authenticator = "programmatic_access_token"
password = "their token"
[browser]
account = "org-two"
user = "me"
authenticator = "externalbrowser"
`)
		options.Environ = []string{"SNOWFLAKE_HOME=" + options.Dir}
		return Load(options)
	}
	cfg, err := load("SNOWFLAKE_CONNECTION_NAME=pat\nSNOWFLAKE_ROLE=mine")
	c, token := cfg.Snowflake, cfg.Values["snowflake_connection.token"]
	if err != nil || c.Role != "mine" || c.Token != "their token" || c.URL != "https://org-one.privatelink.snowflakecomputing.com" ||
		token.Value != Secret("their token") || filepath.Base(token.From.String()) != "connections.toml:8" {
		t.Errorf("%+v, %+v, %v", c, token, err)
	}
	if cfg, err = load("SNOWFLAKE_CONNECTION_NAME=pat\nSNOWFLAKE_ACCOUNT=org-other\nSNOWFLAKE_TOKEN=mine"); err != nil || cfg.Snowflake.Token != "mine" || cfg.Snowflake.URL != "" {
		t.Errorf("%+v, %v", cfg.Snowflake, err)
	}
	for name, want := range map[string]string{"browser": "logs in by externalbrowser, which evsnow cannot", "prod": `has no connection "prod"; it has: browser, pat`} {
		if _, err := load("SNOWFLAKE_CONNECTION_NAME=" + name); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("want only %q, got %v", want, err)
		}
	}
}
