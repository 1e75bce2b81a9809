package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const tomlPath = "config/evsnow.toml"

// folder writes files, given as name and content in turn.
func folder(t testing.TB, files ...string) Options {
	dir := t.TempDir()
	for pair := range slices.Chunk(files, 2) {
		path := filepath.Join(dir, pair[0])
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(pair[1]), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return Options{Dir: dir}
}

func valid(t testing.TB, options Options) *Config {
	t.Helper()
	cfg, err := Load(options)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

// wantLines expects one line for each pattern, in order, whose parts are separated by "…".
func wantLines(t testing.TB, got any, options Options, patterns ...string) {
	t.Helper()
	text := strings.ReplaceAll(fmt.Sprint(got), options.Dir+string(filepath.Separator), "")
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
	ok := len(lines) == len(patterns)
	for i := 0; ok && i < len(lines); i++ {
		for part := range strings.SplitSeq(patterns[i], "…") {
			ok = ok && strings.Contains(lines[i], part)
		}
	}
	if !ok {
		t.Errorf("got:\n%s\nwant:\n%s", text, strings.Join(patterns, "\n"))
	}
}

func hub(key, name, group string) string {
	return fmt.Sprintf("[event_hubs.%s]\nname = %q\nconsumer_group = %q\n", key, name, group)
}

func target(key, table string) string {
	return fmt.Sprintf("[snowflake_configs.%s]\ndatabase = \"DB\"\nschema_name = \"PUBLIC\"\ntable_name = %q\n", key, table)
}

func mapping(source, target string) string {
	return fmt.Sprintf("[[mappings]]\nevent_hub_key = %q\nsnowflake_key = %q\n", source, target)
}

const (
	namespace = "eventhub_namespace = \"ns.servicebus.windows.net\"\n"
	login     = "SNOWFLAKE_ACCOUNT=org-acct\nSNOWFLAKE_USER=u\nSNOWFLAKE_TOKEN=t\nSNOWFLAKE_WAREHOUSE=w\n"
)

var pipeline = namespace + hub("EVENTHUBNAME_1", "orders", "$Default") + target("SNOWFLAKE_1", "ORDERS")

func TestEachLayerOverridesThoseBelow(t *testing.T) {
	layers := []struct{ value, from string }{
		{"default", "default"}, {"toml", "evsnow.toml:1"}, {"dotenv", ".env:1 (REGION)"}, {"process", "environment (REGION)"}, {"envfile", "other.env:1 (REGION)"},
	}
	for present := range 1 << 4 {
		has := func(layer int, text string) string {
			if present&(1<<(layer-1)) == 0 {
				return ""
			}
			return text
		}
		options := folder(t, tomlPath, has(1, `region = "toml"`), ".env", has(2, "REGION=dotenv"), "other.env", has(4, "REGION=envfile"))
		options.Environ, options.EnvFile = strings.Fields(has(3, "REGION=process")), "other.env"
		want := layers[len(strings.TrimLeft(fmt.Sprintf("%b", present), "0"))]
		if cfg := valid(t, options); cfg.Region != want.value || !strings.HasSuffix(cfg.Values["region"].From.String(), want.from) {
			t.Errorf("layers %04b: %+v, want %+v", present, cfg.Values["region"], want)
		}
	}
}

func TestAHubsOwnSettingsOutrankSharedOnes(t *testing.T) {
	for layers, want := range []int{300, 1, 2, 3, 4} {
		has := func(layer int, text string) string {
			if layer > layers {
				return ""
			}
			return text
		}
		options := folder(t,
			tomlPath, namespace+has(1, "[eventhub_defaults]\nprefetch_count = 1\n")+hub("EVENTHUBNAME_1", "orders", "g")+has(3, "prefetch_count = 3"),
			".env", has(2, "EVENTHUB_PREFETCH_COUNT=2\n")+has(4, "EVENTHUBNAME_1_PREFETCH_COUNT=4"))
		if got := valid(t, options).EventHubs["EVENTHUBNAME_1"].PrefetchCount; got != want {
			t.Errorf("with %d layers: %d, want %d", layers, got, want)
		}
	}
}

func TestAPythonSetUpLoadsUnchanged(t *testing.T) {
	options := folder(t, tomlPath, `
eventhub_namespace = "ns.servicebus.windows.net"
region = "West Europe!"
client_id = "my.host"
max_concurrent_mappings = "10"
[control]
backend = " Snowflake "
ownership_mode = "local_single_consumer_smoke"
use_hybrid_table = "off"
[eventhub_defaults]
starting_position_on_no_checkpoint = "@latest"
retry_backoff_max = 120
[event_hubs.EVENTHUBNAME_1]
name = "topic1"
namespace = "own.servicebus.usgovcloudapi.net"
consumer_group = "$Default"
load_balancing_interval = 0.1
partition_ownership_expiration_interval = 0.6
[snowflake_configs.SNOWFLAKE_1]
database = "ingestion"
schema_name = "PUBLIC"
table_name = "events-1"
batch_size = 100.0
`+mapping("EVENTHUBNAME_1", "SNOWFLAKE_1"),
		".env", login+"SNOWFLAKE_PIPE_NAME=events_pipe\nSNOWFLAKE_CHANNEL_MODE=ELASTIC\nSMART_RETRY_MAX_ATTEMPTS=99\nEVENTHUBNAME_1_UNKNOWN=1")
	cfg := valid(t, options)
	r := cfg.Routes[0]
	got := fmt.Sprintln(r.Channel("0"), r.Hub.Namespace, r.Hub.StartingPosition, r.Hub.CheckpointInterval, r.Hub.BatchTimeout,
		r.Target.FullName(), r.Target.Pipe().Stored(), r.Target.ChannelMode, r.Target.BatchSize, cfg.Snowflake.Database, cfg.Values["snowflake_connection.schema_name"].From)
	if want := "TOPIC1-DEVELOPMENT-WEST-EUROPE-MY-HOST-P-0 own.servicebus.usgovcloudapi.net @latest 60 1 INGESTION.PUBLIC.EVENTS-1 EVENTS_PIPE elastic 100 ingestion inferred from the targets\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
	wantLines(t, cfg.Warnings, options, ":11: …which then started at the oldest event", ":15: event_hubs.EVENTHUBNAME_1.namespace: …at ns.servicebus.windows.net, and keeps its checkpoints")
	wantLines(t, cfg.Ignored, options, ":5: max_concurrent_mappings: has no effect", ":12: eventhub_defaults.retry_backoff_max")
}

func TestVariablesAloneMakeHubsTargetsAndPairs(t *testing.T) {
	text := login + "EVENTHUB_NAMESPACE=ns.servicebus.windows.net\nSNOWFLAKE_SCHEMA=S\nEVENTHUBNAME_7_CONSUMER_GROUP=g\nSNOWFLAKE_8_DATABASE=D\n"
	for _, n := range []string{"10", "2", "01"} {
		text += fmt.Sprintf("EVENTHUBNAME_%[1]s=hub%[1]s\nEVENTHUBNAME_%[1]s_CONSUMER_GROUP=$Default\n", n)
	}
	for _, n := range []string{"10", "2", "1"} {
		text += fmt.Sprintf("SNOWFLAKE_%[1]s_DATABASE=D\nSNOWFLAKE_%[1]s_SCHEMA=S\nSNOWFLAKE_%[1]s_TABLE=T%[1]s\nSNOWFLAKE_%[1]s_BATCH=%[1]s\n", n)
	}
	options := folder(t, ".env", text)
	cfg := valid(t, options)
	if r := cfg.Routes; len(r) != 2 || r[0].Name != "hub2" || r[1].Target.BatchSize != 10 || r[1].Hub.ConsumerGroup != "$Default" {
		t.Errorf("routes: %+v", r)
	}
	wantLines(t, cfg.Warnings, options, "EVENTHUBNAME_7_CONSUMER_GROUP: is ignored without EVENTHUBNAME_7", "ignored without SNOWFLAKE_8_SCHEMA and SNOWFLAKE_8_TABLE",
		"the hub EVENTHUBNAME_01 feeds no table", "nothing feeds the target SNOWFLAKE_1")
}

func TestAMappingTakesThePlaceOfAPair(t *testing.T) {
	cfg := valid(t, folder(t, tomlPath, pipeline+target("SNOWFLAKE_2", "OTHER")+mapping("EVENTHUBNAME_1", "SNOWFLAKE_2")))
	if len(cfg.Routes) != 1 || cfg.Routes[0].TargetKey != "SNOWFLAKE_2" {
		t.Errorf("routes: %+v", cfg.Routes)
	}
}

func TestAKeyOfTheUsersOwnTakesOnlyItsSecretFromAVariable(t *testing.T) {
	const secret = ".servicebus.windows.net/;SharedAccessKeyName=k;SharedAccessKey=v\n"
	cfg := valid(t, folder(t,
		tomlPath, namespace+hub("ORDERS", "orders", "g")+hub("FAR", "far", "g")+"namespace = 'far.servicebus.windows.net'\n"+target("RAW", "T"),
		".env", "RAW_DATABASE=postgres://other\nORDERS_CONNECTION_STRING=Endpoint=sb://ns"+secret+"AZURE_EVENTHUB_CONNECTION_STRING=Endpoint=sb://shared"+secret))
	if cfg.Targets["RAW"].Database != "DB" || !strings.Contains(string(cfg.EventHubs["ORDERS"].ConnectionString), "//ns") || cfg.EventHubs["FAR"].ConnectionString != "" {
		t.Errorf("%+v", cfg.Values)
	}
}

func TestEveryErrorComesAtOnceWithItsPlaceAndItsCure(t *testing.T) {
	options := folder(t, tomlPath, `eventhub_namespace = "sb://myspace.servicebus.windows.net/"
environmnt = "test"
[control]
backend = "sqllite"
region = "eu"
[event_hubs.A]
name = "orders"
namespace = "myspace"
starting_position_on_no_checkpoint = -1
prefetch = 5
connection_string = "MARKER"
[snowflake_configs.B]
database = "a.b"
schema_name = "s"
table_name = "t; drop"
batch_size = 0
columns = [{ name = "x", field = "bdy", type = "BINARY" }]
[[mappings]]
source = "AA"
target = "B"
channel_name_pattern = "{host}"
`, ".env", "SNOWFLAKE_ACCOUNT=org.acct\nMAX_BUFFER_MB=\n")
	options.Environ = []string{"SNOWFLAKE_ACK_TIMEOUT_SECONDS=soon"}
	cfg, err := Load(options)
	wantLines(t, err, options,
		`evsnow.toml:1: eventhub_namespace: …write "myspace.servicebus.windows.net"`,
		`:2: environmnt: unknown key; the nearest known key is environment`,
		`:4: control.backend: …write "sqlite" or "postgres" or "snowflake"`,
		`:5: control.region: …at the top of the file`,
		`:6: event_hubs.A.consumer_group: is required; add consumer_group`,
		`:8: event_hubs.A.namespace: …write "myspace.servicebus.windows.net"`,
		`:9: …write "-1", with the quotes`,
		`:11: event_hubs.A.connection_string: …copy the whole`,
		`:13: …has a dot`, `:15: …double quotes`, `:16: …of 1 or more`,
		`:17: snowflake_configs.B.columns.0.type: …VARCHAR`, `:17: …the nearest is "body"`,
		`:19: mappings.0.source: no table has the key "AA"; the nearest is "A"`, `:21: …the only placeholders`,
		`.env:1: SNOWFLAKE_ACCOUNT: …write "org-acct"`, `.env:2: MAX_BUFFER_MB: "" is not a whole number`,
		`SNOWFLAKE_ACK_TIMEOUT_SECONDS: "soon" is not a number above 0`,
		`set SNOWFLAKE_USER in .env`, `unless SNOWFLAKE_TOKEN is set`, `warehouse: is required for checkpoints on Snowflake`,
	)
	wantLines(t, cfg.Warnings, options, ":7: …feeds no table", ":10: …the nearest known key is prefetch_count", ":11: …move it to .env as A_CONNECTION_STRING", "nothing feeds")
	if strings.Contains(fmt.Sprint(err, cfg.Warnings), "MARKER") {
		t.Error("a secret is shown")
	}
}

func TestRulesThatSpanSettings(t *testing.T) {
	twoHubs := func(second string) string {
		return pipeline + hub("EVENTHUBNAME_2", "orders", second)
	}
	for want, files := range map[string][2]string{
		"steal from each other":              {twoHubs("$default") + target("SNOWFLAKE_2", "OTHER")},
		"land twice":                         {twoHubs("other") + target("SNOWFLAKE_2", "orders")},
		"the same channels":                  {twoHubs("g") + "namespace = 'b.servicebus.windows.net'\n" + target("SNOWFLAKE_2", "ORDERS"), "EVSNOW_CLIENT_ID=x"},
		"lacks user, warehouse; …in .env":    {pipeline + "[snowflake_connection]\naccount = 'a'", login},
		"eventhub_namespace: is required":    {hub("A", "orders", "g")},
		"write 180 or more":                  {pipeline, "EVENTHUB_PARTITION_OWNERSHIP_EXPIRATION_INTERVAL=179"},
		"set CONTROL_PG_PASSWORD":            {"", "CONTROL_TABLE_BACKEND=postgres\nCONTROL_PG_HOST=h\nCONTROL_PG_USER=u"},
		"set LOGFIRE_TOKEN":                  {"[logfire]\nenabled = 1"},
		"is only for the hub other":          {pipeline, "AZURE_EVENTHUB_CONNECTION_STRING=Endpoint=sb://ns.servicebus.windows.net;SharedAccessSignature=s;EntityPath=other"},
		"only for this machine":              {pipeline, login + "SNOWFLAKE_URL=http://example.com"},
		"several schemas…SNOWFLAKE_DATABASE": {twoHubs("g") + target("SNOWFLAKE_2", "B"), login + "SNOWFLAKE_2_SCHEMA=S\nSNOWFLAKE_SCHEMA_NAME=S"},
		"toml:1: region: must be text":       {"region = 1", "REGION=fine"},
		"write [[mappings]]":                 {"[mappings]\nsource = 'A'"},
		"is no BOOLEAN":                      {pipeline + "columns = [{name = 'a', field = 'enqueued_time', type = 'BOOLEAN'}]"},
		"SNOWFLAKE_1_TABLE: is empty":        {pipeline, "SNOWFLAKE_1_TABLE=${UNSET}"},
		"this is the key itself":             {pipeline, login + "SNOWFLAKE_PRIVATE_KEY_FILE='-----BEGIN PRIVATE KEY-----'"},
		"write [control]":                    {"control = 'sqlite'"},
	} {
		options := folder(t, tomlPath, files[0], ".env", files[1])
		_, err := Load(options)
		wantLines(t, err, options, want)
	}
}

func TestRoutesThatShareAHubOrATableHaveTheirOwnNames(t *testing.T) {
	cfg := valid(t, folder(t, tomlPath, pipeline+
		hub("EVENTHUBNAME_2", "orders", "second")+target("SNOWFLAKE_2", "OTHER")+
		hub("EVENTHUBNAME_3", "orders", "$Default")+"namespace = 'b.servicebus.windows.net'\n"+target("SNOWFLAKE_3", "ORDERS")))
	names := map[string]bool{}
	for _, r := range cfg.Routes {
		names[r.Name], names[r.ID], names[r.Channel("0")] = true, true, true
	}
	// Stored channels and dead letters depend on these two.
	if len(names) != 9 || !names["ORDERS-DEVELOPMENT-DEFAULT-E608F27ACE-P-0"] || !names["orders-bc94dac6bd"] {
		t.Errorf("names: %v", names)
	}
}

func TestFilesAsWindowsSavesThem(t *testing.T) {
	const env = login + "ENVIRONMENT=é\n"
	want := valid(t, folder(t, tomlPath, pipeline, ".env", env))
	for name, save := range map[string]func(string) (string, error){
		"BOM":       unicode.UTF8BOM.NewEncoder().String,
		"UTF-16 LE": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String,
		"UTF-16 BE": unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String,
	} {
		saved := func(text string) string { return must(save(strings.ReplaceAll(text, "\n", "\r\n"))) }
		options := folder(t, tomlPath, saved(pipeline), ".env", saved(env))
		for path, got := range valid(t, options).Values {
			if got.Value != want.Values[path].Value || got.From.Line != want.Values[path].From.Line {
				t.Errorf("%s: %s is %+v", name, path, got)
			}
		}

		draft := must(Edit(options))
		if err := errors.Join(draft.Set("snowflake_configs.SNOWFLAKE_1.batch_size", "5"), draft.Save()); err != nil {
			t.Fatal(err)
		}
		if got := contentOf(options, tomlPath); got != saved(pipeline+"batch_size = 5\n") {
			t.Errorf("%s: saved as %q", name, got)
		}
	}
}

func TestFilesThatCannotBeRead(t *testing.T) {
	options := folder(t, "big.toml", strings.Repeat("#", maxFileBytes+1), "binary", "\x00\x01", ".env/bin/python", "")
	for file, want := range map[string]string{"big.toml": "limit of 4 MiB", ".env": "is a folder", "none": "does not exist", "binary": "is not text"} {
		_, err := Load(Options{Dir: options.Dir, File: file, EnvFile: file})
		wantLines(t, err, options, file+": …"+want, file+": …"+want)
	}
	valid(t, options)
}

func TestNoSecretIsPrinted(t *testing.T) {
	options := folder(t, tomlPath, pipeline+"[logfire]\ntoken = 'MARKER'", ".env", login+"SNOWFLAKE_TOKEN=MARKER\nCONTROL_PG_PASSWORD=MARKER\n"+
		"SMART_RETRY_LLM_API_KEY=MARKER\nSNOWFLAKE_PRIVATE_KEY_PASSWORD=MARKER\nAZURE_EVENTHUB_CONNECTION_STRING=Endpoint=sb://h;SharedAccessSignature=MARKER")
	options.Smart = true
	cfg := valid(t, options)
	if text := fmt.Sprintf("%+v %#v %s", cfg, cfg, must(json.Marshal(cfg))); strings.Contains(text, "MARKER") || cfg.Snowflake.Token != "MARKER" {
		t.Error(text)
	}
}

func TestTheExamplesLoadAndMeetTheWholeSchema(t *testing.T) {
	example := string(must(os.ReadFile("evsnow.example.toml")))
	options := folder(t, tomlPath, example, ".env", string(must(os.ReadFile("example.env"))))
	must(0, NewKey(filepath.Join(options.Dir, "snowflake_key.p8"), ""))
	cfg := valid(t, options)
	if diff := cmp.Diff([]int{2, 0, 0}, []int{len(cfg.Routes), len(cfg.Warnings), len(cfg.Ignored)}); diff != "" {
		t.Error(diff, cfg.Warnings)
	}

	check := func(text string) error {
		var tables, document any
		must(toml.Decode(text, &tables))
		_ = json.Unmarshal(must(json.Marshal(tables)), &document)
		return schema().rules.Validate(document)
	}
	if good, bad := check(example), check("unknown = 1\n"+example); good != nil || bad == nil {
		t.Errorf("the example: %v; with an unknown key: %v", good, bad)
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, mappings := range []int{200, 2000} {
		text := namespace
		for n := range mappings {
			source, table := fmt.Sprint("EVENTHUBNAME_", n), fmt.Sprint("SNOWFLAKE_", n)
			text += hub(source, fmt.Sprint("hub", n), "$Default") + target(table, table) + mapping(source, table)
		}
		options := folder(b, tomlPath, text, ".env", login)
		b.Run(fmt.Sprint(mappings, " mappings"), func(b *testing.B) {
			for b.Loop() {
				valid(b, options)
			}
		})
	}
}

func TestAHubThatRepeatsTheFilesNamespaceFollowsTheVariable(t *testing.T) {
	const repeated, variable = "namespace = 'NS.servicebus.windows.net'\n", "EVENTHUB_NAMESPACE=prod.servicebus.windows.net\n"
	file := namespace + hub("EVENTHUBNAME_1", "orders", "g") + repeated + target("SNOWFLAKE_1", "ORDERS") +
		hub("OWN", "own", "g") + repeated + target("RAW", "T") + mapping("OWN", "RAW")
	before := valid(t, folder(t, tomlPath, file, ".env", login))
	options := folder(t, tomlPath, file, ".env", login+variable)
	cfg := valid(t, options)
	wantLines(t, cfg.Warnings, options)
	own, numbered := cfg.Routes[0], cfg.Routes[1]
	if numbered.Hub.Namespace != "prod.servicebus.windows.net" || !strings.EqualFold(own.Hub.Namespace, "ns.servicebus.windows.net") {
		t.Errorf("the numbered hub is at %s, and the other at %s", numbered.Hub.Namespace, own.Hub.Namespace)
	}
	if numbered.ID != before.Routes[1].ID || numbered.Channel("0") == before.Routes[1].Channel("0") {
		t.Error("it must keep its dead letters, and must not take the tokens of the other namespace's hub")
	}
}
