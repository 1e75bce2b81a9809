//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"evsnow/config"
	"evsnow/engine/internal/dev/standin/kafka"
	"evsnow/engine/internal/dev/standin/queues"
	"evsnow/engine/internal/dev/standin/snow"
)

// secretMarker looks like a plain word, so no filter redacts it for its shape alone.
const secretMarker = "swordfish"

// everyLogin has a mapping for each way of logging in. Only the hub's login, which the rig adds, succeeds.
const everyLogin = `
[snowflake_configs.RAW]
database = "RAW"
schema_name = "KAFKA"
[snowflake_configs.BUCKET]
database = "DB"
schema_name = "PUBLIC"
table_name = "FILES"
route = "s3"
load = "copy"
s3 = { bucket = "files", region = "local", endpoint = "ECHO" }
[snowflake_configs.ELSEWHERE]
account = "BY_TOKEN"
database = "DB"
schema_name = "PUBLIC"
table_name = "MESSAGES"

[snowflake_accounts]
BY_TOKEN = { account = "sandbox-other", user = "U", warehouse = "W", url = "ECHO" }
BY_KEY = { account = "sandbox-third", user = "U", warehouse = "W", url = "SNOW", private_key_file = "locked.p8" }
BY_TEXT = { account = "sandbox-fourth", user = "U", warehouse = "W", url = "SNOW" }

[kafka_sources]
K1 = { brokers = ["KAFKA"], include = ["a"], security_protocol = "SASL_PLAINTEXT", sasl_username = "u", REGISTRY1 }
K2 = { brokers = ["KAFKA"], include = ["b"], security_protocol = "SASL_PLAINTEXT", sasl_mechanism = "OAUTHBEARER", REGISTRY2 }
K3 = { brokers = ["KAFKA"], include = ["c"], security_protocol = "SASL_PLAINTEXT", sasl_mechanism = "OAUTHBEARER", oauth_token_url = "ECHO", oauth_client_id = "c", REGISTRY3 }

[otlp_targets]
O1 = { brokers = ["KAFKA"], security_protocol = "SASL_PLAINTEXT", sasl_username = "u" }
O2 = { brokers = ["KAFKA"], security_protocol = "SASL_PLAINTEXT", sasl_mechanism = "OAUTHBEARER" }
O3 = { brokers = ["KAFKA"], security_protocol = "SASL_PLAINTEXT", sasl_mechanism = "OAUTHBEARER", oauth_token_url = "ECHO", oauth_client_id = "c" }

[amqp_sources]
Q1 = { url = "QUEUES", queue = "a", username = "u", REGISTRY1 }
Q2 = { url = "QUEUES", queue = "b", username = "u", REGISTRY2 }
Q3 = { url = "QUEUES", queue = "c", username = "u", oauth_token_url = "ECHO", oauth_client_id = "c", REGISTRY3 }

[event_hubs]
H1 = { name = "hub-a", consumer_group = "g", REGISTRY1 }
H2 = { name = "hub-b", consumer_group = "g", REGISTRY2 }
H3 = { name = "hub-c", consumer_group = "g", REGISTRY3 }

[event_table_sources]
E1 = { event_table = "a.b.c", stream = "a.b.s1", account = "BY_TEXT" }
E2 = { event_table = "a.b.c", stream = "a.b.s2", account = "BY_TOKEN" }
E3 = { event_table = "a.b.c", stream = "a.b.s3", account = "BY_KEY" }
`

// echoCredentials refuses a request by repeating its credentials, as a careless server would.
func echoCredentials(w http.ResponseWriter, r *http.Request) {
	_, password, _ := r.BasicAuth()
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusUnauthorized)
	message := "not known: " + password + r.Header.Get("Authorization")
	must(0, json.NewEncoder(w).Encode(map[string]any{"message": message, "error": map[string]string{"message": message}}))
}

func newGuardedRig(t *testing.T, server *recordingServer) (r *rig, secrets []string) {
	r = newRig(t, setup{})
	cluster, broker := must(kafka.Start(kfake.EnableSASL(), kfake.Superuser("PLAIN", "u", "other"))), must(queues.Start(queues.Options{}))
	t.Cleanup(cluster.Close)
	t.Cleanup(broker.Close)
	registry := fmt.Sprintf(`format = "avro", registry.url = %q`, server.URL)
	toml := strings.NewReplacer(
		"REGISTRY1", registry+`, registry.username = "u"`, "REGISTRY2", registry,
		"REGISTRY3", registry+fmt.Sprintf(`, registry.oauth_token_url = %q, registry.oauth_client_id = "c"`, server.URL),
		"ECHO", server.URL, `"SNOW"`, `"`+r.Snow.URL()+`"`, `["KAFKA"]`, `["`+cluster.ListenAddrs()[0]+`"]`, "QUEUES", broker.URL(),
	).Replace(everyLogin)
	for _, pair := range strings.Fields("K1>RAW K2>RAW K3>RAW Q1>BUCKET Q2>ELSEWHERE Q3>ELSEWHERE E1>O1 E2>O2 E3>O3") {
		source, target, _ := strings.Cut(pair, ">")
		toml += fmt.Sprintf("[[mappings]]\nsource = %q\ntarget = %q\n", source, target)
	}
	r.write("config/evsnow.toml", toml)
	must(0, config.NewKey(filepath.Join(r.dir, "locked.p8"), secretMarker))

	hub, token := r.Hubs.ConnectionString(), r.Snow.IssuePAT()
	delete(r.env, "SNOWFLAKE_PRIVATE_KEY_FILE")
	maps.Copy(r.env, map[string]string{
		"EVENTHUBNAME_1_CONNECTION_STRING": hub, "SNOWFLAKE_TOKEN": token, "SNOWFLAKE_DATABASE": "DB", "SNOWFLAKE_SCHEMA": "PUBLIC",
		"LOGFIRE_ENABLED": "true", "LOGFIRE_BASE_URL": server.URL, "LOGFIRE_LOG_LEVEL": "debug", "SMART_RETRY_LLM_ENDPOINT": server.URL,
		"OTEL_BSP_SCHEDULE_DELAY": "50", "OTEL_BLRP_SCHEDULE_DELAY": "50",
	})
	var planted string
	for _, name := range strings.Fields(`CONTROL_PG_PASSWORD SNOWFLAKE_PRIVATE_KEY_PASSWORD BY_TOKEN_TOKEN BY_KEY_PRIVATE_KEY_PASSWORD
		K1_SASL_PASSWORD K2_OAUTH_TOKEN K3_OAUTH_CLIENT_SECRET
		O1_SASL_PASSWORD O2_OAUTH_TOKEN O3_OAUTH_CLIENT_SECRET Q1_PASSWORD Q2_OAUTH_TOKEN Q3_OAUTH_CLIENT_SECRET
		BUCKET_S3_ACCESS_KEY_ID BUCKET_S3_SECRET_ACCESS_KEY LOGFIRE_TOKEN SMART_RETRY_LLM_API_KEY`) {
		planted += name + "=" + secretMarker + "\n"
	}
	for _, kind := range "HKQ" {
		planted += fmt.Sprintf("%c1_REGISTRY_PASSWORD=%s\n%[1]c2_REGISTRY_OAUTH_TOKEN=%[2]s\n%[1]c3_REGISTRY_OAUTH_CLIENT_SECRET=%[2]s\n", kind, secretMarker)
	}
	// The lines of a key's text are secret one by one.
	pem := string(must(os.ReadFile(filepath.Join(r.dir, "locked.p8"))))
	r.env["BY_TEXT_PRIVATE_KEY"], r.env["BY_TEXT_PRIVATE_KEY_PASSWORD"] = pem, secretMarker
	r.write(".env", planted)
	_, key, _ := strings.Cut(hub, "SharedAccessKey=")
	key, _, _ = strings.Cut(key, ";")
	return r, []string{secretMarker, token, key, strings.Split(pem, "\n")[3]}
}

func TestNoSecretIsShownOrSent(t *testing.T) {
	server := startRecordingServer(t, echoCredentials)
	r, secrets := newGuardedRig(t, server)
	values := must(config.Load(config.Options{Dir: r.dir, Environ: r.environ(), Smart: true})).Values
	eachSetting(func(pattern string, s *setting) {
		// The first account logs in by its token, and so can have no key. BY_TEXT has one.
		if s.Secret && pattern != "snowflake_connection.private_key" && !slices.ContainsFunc(slices.Collect(maps.Keys(values)), func(key string) bool {
			secret, _ := values[key].Value.(config.Secret)
			return must(path.Match(pattern, key)) && slices.ContainsFunc(secrets, func(s string) bool {
				return strings.Contains(string(secret), s)
			})
		}) {
			t.Errorf("%s has no marker", pattern)
		}
	})

	seen := map[string]string{}
	r.produce(1)
	commands := map[string]*process{}
	for _, command := range []string{
		"validate-config", "run --dry-run", "doctor", "check-credentials", "plan", "status", "tables", "events", "verify", "rejected",
		"smoke --mapping q2 --yes --report report.json",
	} {
		for _, form := range []string{"", " --json"} {
			commands[command+form] = r.spawn(strings.Fields(command + form)...)
		}
	}
	for command, p := range commands {
		eventually(t, command+" ends", p.ended)
		seen[command] = p.stdout.String() + p.stderr.String()
	}
	seen["run"] = r.evsnow(1, "run", "--smart", "--log-format", "json").stderr.String()
	wantText(t, seen["doctor"], "refused the login", "refused the client", "schema registry")

	// The console outlasts every failure, and so is what serves the metrics and asks the model.
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	must(0, free.Close())
	p, terminal := r.console("--smart", "--capture", "--metrics-listen", free.Addr().String())
	go func() { _, _ = io.Copy(&p.stdout, terminal) }()
	r.produce(1)
	r.awaitRows(2)
	r.Snow.Inject(snow.Rule{Op: snow.Append, Status: http.StatusBadRequest, Code: "ERR_NEW"})
	r.produce(1)
	eventually(t, "every mapping has failed", func() bool {
		_, seen["/readyz"] = get(free.Addr(), "/readyz")
		return strings.Count(seen["/readyz"], "failed") == 10
	})
	_, seen["/metrics"] = get(free.Addr(), "/metrics")
	listening := r.awaitSocket(p)
	for _, method := range []string{"about", "look", "log", "doctor", "plan", "verify", "rejected", "dead-letters"} {
		seen["the socket's "+method] = must(ask(listening, method, "{}"))
	}
	wantText(t, seen["the socket's look"]+seen["the socket's about"], "refused the login", "sasl_password")
	for _, screen := range [][2]string{{"4z", "refused the login"}, {"w", "Saved as"}, {"c", "Review"}} {
		before := len(p.stdout.String())
		must(terminal.WriteString(screen[0]))
		eventually(t, "the console shows "+screen[1], func() bool { return strings.Contains(p.stdout.String()[before:], screen[1]) })
	}
	p.signal(os.Interrupt)
	eventually(t, "the console ends", p.ended)
	seen["the console"] = p.stdout.String()

	for _, to := range []string{"/v1/traces", "/v1/logs", "/v1/chat"} {
		seen[to] = server.bodies(to)
		if seen[to] == "" {
			t.Errorf("nothing was sent to %s", to)
		}
	}
	ticket := must(filepath.Glob(filepath.Join(r.dir, ".evsnow", "report-*.txt")))[0]
	for _, file := range append(r.captured(), ticket, filepath.Join(r.dir, ".evsnow", "console.log"), filepath.Join(r.dir, "report.json")) {
		seen[file] = string(must(os.ReadFile(file)))
	}
	for where, text := range seen {
		for _, secret := range secrets {
			if i := strings.Index(text, secret); i >= 0 {
				t.Errorf("%s has a secret, after %q", where, text[max(i-200, 0):i])
			}
		}
	}
}
