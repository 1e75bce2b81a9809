package importer

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"evsnow/config"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func sample(name string) string { return string(must(os.ReadFile(filepath.Join("testdata", name)))) }

func importText(t testing.TB, name, text string) (*Result, error) {
	file := filepath.Join(t.TempDir(), name)
	must(0, os.WriteFile(file, []byte(text), 0o600))
	return Read(file)
}

var samples = []string{"sqlload.toml", "connector.json", "connector.properties", "application.yml"}

func TestEveryKeyIsListedAndNoSecretIsShown(t *testing.T) {
	for _, name := range samples {
		file := filepath.Join("testdata", name)
		result := must(Read(file))
		for key := range must(readSettings(file)).values {
			if !slices.ContainsFunc(result.Settings, func(e Entry) bool { return e.Key == key && !strings.Contains(e.Detail, "not know") }) {
				t.Errorf("%s: nothing is said of %s", name, key)
			}
		}
		if shown := fmt.Sprintf("%+v %#v", result, result); strings.Contains(shown, "MARKER") {
			t.Errorf("%s: a secret is in %s", name, shown)
		}
		// Without its extension, a file is known by what it holds.
		if again := must(importText(t, "settings", "\ufeff"+strings.ReplaceAll(sample(name), "\n", "\r\n"))); again.TOML != result.TOML {
			t.Errorf("%s, saved on Windows, gives:\n%s", name, again.TOML)
		}
	}
}

// Each case replaces some text in a sample. What it wants is in the TOML or the report.
func TestWhatBecomesOfASetting(t *testing.T) {
	const staged = `kind = "s3"` + "\non_load_error = 'skip'\nformat = 'parquet'\n[staging.s3]\nbucket = 'files'\nregion = 'eu-west-1'\n"
	const lastOfJSON, header = `"behavior.on.null.values": "IGNORE"`, "source['headers']['solace_correlationId']"
	for _, c := range [][]string{
		{"sqlload.toml", `kind = "none"`, staged + "stage = 'raw.kafka.FILES'\nauto_ingest = true",
			"route = 's3'", "stage_name = 'FILES'", "on_load_error = 'dead_letter'", "max_file_mb = 8", "to_do pause SQLLoad's pipes"},
		{"sqlload.toml", `kind = "none"`, staged + "stage = 'OTHER.KAFKA.FILES'", "to_do set snowflake_configs.SNOWFLAKE_1.stage_name"},
		{"sqlload.toml", `"20ms"`, `"soon"`, "batching.max_age to_do"},
		{"sqlload.toml", `"20ms"`, `"${ENV:AGE}"`, "batching.max_age to_do"},
		{"sqlload.toml", `"20ms"`, `"1d"`, "batch_timeout_seconds = 86400"},
		{"sqlload.toml", "[metrics]", "[envelope]\ncolumns = [{ name = 'V', field = 'value', type = 'VARIANT' }]\n[future]",
			"[[snowflake_configs.SNOWFLAKE_1.columns]]\nname = 'V'\nfield = 'value'", "future.listen left_out the import does not know"},
		{"sqlload.toml", `"session.timeout.ms" = "6000"`, `"security.protocol" = "sasl_ssl"` + "\n'ssl.keystore.location' = 'a.p12'",
			"security_protocol = 'SASL_SSL'", "Kerberos", "ssl.keystore.location to_do"},
		{"sqlload.toml", `"EVSNOW"`, `"${ENV:WHO}"`, "destination.account carried the variable SNOWFLAKE_ACCOUNT", "96\n\n[kafka_sources"},
		{"sqlload.toml", "[source]", "[source]\nconsumer_group = 'one'", "start_from_group = 'one'", "needs the variable OLD_BROKERS"},
		{"sqlload.toml", "${ENV:OLD_BROKERS}", "SASL_SSL://a:9093,b:9093", "brokers = ['a:9093', 'b:9093']"},
		{"connector.json", "sandbox-local.snowflakecomputing.com:443", "jdbc:snowflake://a-b.snowflakecomputing.com/?password=MARKER", "a-b"},
		{"connector.json", "IGNORE", "SKIP", "null.values to_do"},
		{"application.yml", "enabled: false", "enabled: yes", "queue = 'spare'"},
		{"application.yml", "MARKER-password", "0123", "clientPassword to_do"},
		{"application.yml", "orders, binder", "orders, consumer.selector: a, binder", "selector to_do"},
		{"application.yml", "key.p8", "classpath:key.p8", "private-key-path to_do"},
		{"sqlload.toml", `"pat"`, `"oauth"`, "destination.auth.method to_do"},
		{"connector.json", `enable": "false"`, `enable": "true"`, "unwrap = {RECORD_CONTENT = 'payload'}"},
		{"connector.json", lastOfJSON, `"transforms": "a", "transforms.a.type": "Flatten"`, "config.transforms.a.type to_do"},
		{"connector.json", `"org.apache.kafka.connect.json.JsonConverter"`, `"io.confluent.connect.avro.AvroConverter",
			"value.converter.schema.registry.url": "https://a.example,https://b.example",
			"value.converter.basic.auth.user.info": "${env:WHO}:MARKER:x"`,
			"format = 'avro'", "url = 'https://a.example'", "KAFKA_REGISTRY_USERNAME", "KAFKA_REGISTRY_PASSWORD"},
		{"connector.json", "MARKER-key", "${file:/secrets/MARKER:key}", "to_do set the variable SNOWFLAKE_PRIVATE_KEY;"},
		{"connector.json", "MARKER-key", "${directory:/secrets:key}", "the variable SNOWFLAKE_PRIVATE_KEY_FILE"},
		{"connector.json", "shop.old-carts:carts", `shop.old-carts:\"Carts\"`, "topic2table.map to_do"},
		{"connector.json", "com.snowflake.kafka.connector.SnowflakeSinkConnector", "SnowflakeSink", "connect-lcc-ID", "lands again, unless"},
		{"connector.properties", `shop\\.(carts|gift-.*)`, `shop[0-9]+`, "topics.regex to_do"},
		{"connector.properties", "${env:OLD_KEY}", "MIIE\nMARKERab+/cd\nMARKER==", "(not shown) to_do"},
		{"application.yml", header, "#upperCase(" + header + ")", "expressions.0.transform to_do"},
		{"application.yml", "['id']", "['scst_targetDestination']", "to_do a mapping has one table"},
		{"application.yml", "tcp://localhost:55555", "tcps://a:55443, tcps://b", "url = 'amqps://a:5671'", "['amqps://b:5671']"},
		{"application.yml", "logging.level.root: INFO", "---\nspring.config.activate.on-profile: prod\nsnowflake.username: OTHER",
			"user = 'EVSNOW'", "snowflake.username to_do"},
		{"application.yml", "logging.level.root: INFO", "---\nsnowflake.username: OTHER", "user = 'OTHER'"},
		{"application.yml", "RETURNS, binder: snowflake }", "RETURNS, binder: east }", "output-1.destination to_do"},
		{"application.yml", "RETURNS, binder: snowflake }", "RETURNS, binder: far }\n      binders.far:\n        type: snowflake\n" +
			"        environment.snowflake: { url: other-one, username: U, private-key-password: MARKER }\n      spare:",
			"[snowflake_accounts.ACCOUNT_2]\naccount = 'other-one'", "account = 'ACCOUNT_2'", "ACCOUNT_2_PRIVATE_KEY_PASSWORD"},
	} {
		if !strings.Contains(sample(c[0]), c[1]) {
			t.Fatalf("%s has no %s", c[0], c[1])
		}
		result := must(importText(t, c[0], strings.Replace(sample(c[0]), c[1], c[2], 1)))
		got := fmt.Sprint(*result)
		for _, want := range c[3:] {
			if !strings.Contains(got, want) || strings.Contains(got, "MARKER") {
				t.Errorf("%s: want %q, and no secret, in:\n%s", c[2], want, got)
			}
		}
	}
}

func TestABadFileIsNamedAndNotQuoted(t *testing.T) {
	for _, c := range [][3]string{
		{"a.toml", "[server]\nport = 1", "of no tool"}, {"a.json", "", "not valid JSON"}, {"a", "", "of no tool"},
		{"a.toml", "\ntoken = MARKER", "not valid TOML, or sets a key twice; see line 2"},
		{"a.json", "{\n\"key\": MARKER}", "see line 2"}, {"a.json", "{} {}", "not valid JSON"},
		{"a.yml", "a: 1\nb: [MARKER\nc: 1", "not valid YAML"}, {"a.yml", "a.b: MARKER\na: {b: 2}", "sets a.b twice"},
		{"a.yml", strings.Replace(sample("application.yml"), "msgVpn:", "msg-vpn: a\n              msgVpn:", 1), "also as"},
		{"a.yml", strings.ReplaceAll(sample("application.yml"), "enabled: true", "enabled: false"), "enables no workflow"},
		{"a.toml", strings.Replace(sample("sqlload.toml"), `"snowflake"`, `"bigquery"`, 1), "not for an export from Kafka to Snowflake"},
		{"a.yml", sample("connector.json") + "---\nname: other", "several YAML documents"},
		{"a.yml", "\x00\x01", "is not text"}, {"a.yml", strings.Repeat("#", maxFileBytes+1), "limit of 1 MiB"},
		{"a.json", `{"a":[` + strings.Repeat("1,", maxSettings) + `1]}`, "limit of 2000"},
	} {
		_, err := importText(t, c[0], c[1])
		if got := fmt.Sprint(err); !strings.Contains(got, c[0]+" ") || !strings.Contains(got, c[2]) || strings.Contains(got, "MARKER") {
			t.Errorf("want %q, got %v", c[2], err)
		}
	}
}

func TestSaveReplacesNothing(t *testing.T) {
	dir, result := t.TempDir(), must(Read("testdata/connector.properties"))
	options := config.Options{Dir: dir, Environ: []string{"HOME=elsewhere", "OLD_KEY=key"}}
	file, variables := filepath.Join(dir, "config", "evsnow.toml"), filepath.Join(dir, ".env")
	must(0, os.WriteFile(variables, []byte("export kafka_sasl_password = other"), 0o600))
	if err := result.Save(file, variables); !strings.Contains(fmt.Sprint(err), "gives KAFKA_SASL_PASSWORD another value") {
		t.Errorf("got %v", err)
	}
	must(0, os.WriteFile(variables, []byte("# KAFKA_SASL_PASSWORD=old\nKAFKA_BROKERS=a:1"), 0o600))
	must(0, result.Save(file, variables))
	cfg, _ := config.Load(options) // The key is none.
	if k := cfg.KafkaSources["KAFKA"]; k.SASLPassword != `MARKER $HOME "x" #1` || k.Brokers[0] != "a:1" || cfg.Snowflake.PrivateKeyText != "key" {
		t.Errorf("the variables are read as %q, %v and %q", string(k.SASLPassword), k.Brokers, string(cfg.Snowflake.PrivateKeyText))
	}
	if err := result.Save(file, variables); !strings.Contains(fmt.Sprint(err), "is there already") {
		t.Errorf("got %v", err)
	}
}

func TestGlobsMatchWhatTheirExpressionDoes(t *testing.T) {
	topics := strings.Fields("a ab a.b a-b a.b.c abb b shop.a shop.b shopXa shop. v1 v2 v7 v12 A")
	for _, expression := range strings.Fields(`a a.b a\.b a.* a.+ ^(a|b)$ shop\.(a|b)? shop.[ab] v[1-5] v\d{1,2} [^a] (?:a|shop)\..*`) {
		globs := must(globsOf(expression))
		for _, topic := range topics {
			got := slices.ContainsFunc(globs, func(glob string) bool { return must(path.Match(glob, topic)) })
			if got != regexp.MustCompile("^(?:"+expression+")$").MatchString(topic) {
				t.Errorf("%s gives %q, which for %s is %v", expression, globs, topic, got)
			}
		}
	}
	for _, expression := range []string{`a+`, `(?i)a`, `(?!a).*`, `\w\w\w`} {
		if globs, err := globsOf(expression); err == nil {
			t.Errorf("%s gives %q", expression, globs)
		}
	}
}

func FuzzImport(f *testing.F) {
	for _, name := range samples {
		f.Add(sample(name))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if result, err := importText(t, "settings", text); err == nil {
			if _, line, err := parseTOML(result.TOML); err != nil {
				t.Errorf("line %d: %v\n%s", line, err, result.TOML)
			}
		}
	})
}
