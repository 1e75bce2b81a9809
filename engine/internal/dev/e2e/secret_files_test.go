//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"evsnow/config"
	"evsnow/engine"
	"evsnow/engine/internal/dev/standin/queues"
	"evsnow/engine/internal/dev/standin/snow"
)

// mount gives a variable's secret by a file, which it replaces at once, as Kubernetes does.
func (r *rig) mount(variable, secret string) {
	path := filepath.Join(r.dir, "secrets", variable)
	must(0, os.Rename(r.write("secrets/next", secret+"\n"), path))
	delete(r.env, variable)
	r.env[variable+"_FILE"] = path
}

func TestAHubsKeyIsRotatedUnderARun(t *testing.T) {
	const variable = "AZURE_EVENTHUB_CONNECTION_STRING"
	r := newRig(t, setup{})
	r.mount(variable, r.Hubs.ConnectionString())
	r.produce(1)
	e := r.start()
	e.awaitDurable(1)

	r.mount(variable, strings.Replace(r.Hubs.ConnectionString(), "127.0.0.1", "localhost", 1))
	r.hub.DetachLinks()
	e.awaitProblem("no longer has one for orders")
	must(0, os.Remove(r.env[variable+"_FILE"]))
	wantText(t, e.awaitProblem("cannot be read"), variable+"_FILE", r.env[variable+"_FILE"])

	for n := 2; n <= 3; n++ {
		r.Hubs.RegenerateKey()
		r.mount(variable, r.Hubs.ConnectionString())
		r.hub.ExpireTokens()
		r.produce(1)
		e.awaitDurable(n)
	}
	if got := must(r.reload(e, "")); got["orders"] != "keep" {
		t.Errorf("after that, a reload did %v", got)
	}
	e.stop()
	r.wantOnceInOrder()
}

func TestAKafkaLoginReadsItsFile(t *testing.T) {
	t.Parallel()
	for mechanism, variable := range map[string]string{"PLAIN": "SHOP_SASL_PASSWORD", "OAUTHBEARER": "SHOP_OAUTH_TOKEN"} {
		t.Run(mechanism, func(t *testing.T) {
			k := newKafkaRig(t, "named", snow.Options{})
			k.fill("shop.a", 1)
			var last atomic.Pointer[string]
			k.kafka.AcceptLogins(mechanism, func(message []byte) bool { last.Store(new(string(message))); return true })
			k.env["SHOP_SECURITY_PROTOCOL"], k.env["SHOP_SASL_MECHANISM"], k.env["SHOP_SASL_USERNAME"] = "SASL_PLAINTEXT", mechanism, "u"
			k.mount(variable, "first")
			k.start()
			k.awaitRows(2)
			wantText(t, *last.Load(), "first")
			k.mount(variable, "second")
			// A new stream has new connections.
			k.fill("shop.b", 1)
			k.awaitRows(4)
			wantText(t, *last.Load(), "second")
		})
	}
}

func TestAQueuesLoginReadsItsFile(t *testing.T) {
	q := newQueueRig(t, "named", queues.Options{})
	q.mount("EAST_PASSWORD", "not yet the right one")
	cfg := q.config()
	q.mount("EAST_PASSWORD", queues.Password)
	wantText(t, doctorOf(cfg), "ok east: broker")
}

func TestPostgresReadsItsPasswordFile(t *testing.T) {
	r := newRig(t, setup{}).keepCheckpoints("postgres")
	password := r.env["CONTROL_PG_PASSWORD"]
	r.mount("CONTROL_PG_PASSWORD", "not yet the right one")
	cfg := r.config()
	r.mount("CONTROL_PG_PASSWORD", password)
	r.produce(1)
	must(0, engine.New(cfg, engine.Options{UntilCaughtUp: true}).Run(t.Context()))
	r.wantOnceInOrder()
}

func TestABucketReadsItsKeyFile(t *testing.T) {
	k := newKafkaRig(t, "s3 copy", snow.Options{})
	secret := k.env["RAW_S3_SECRET_ACCESS_KEY"]
	k.mount("RAW_S3_SECRET_ACCESS_KEY", secret)
	k.fill("shop.a", 1)
	e := k.start()
	k.awaitRows(2)
	k.mount("RAW_S3_SECRET_ACCESS_KEY", "another")
	k.fill("shop.a", 1)
	e.awaitStream("shop/a", "the other key is refused", hasProblem("S3 refuses access"))
}

// The servers here refuse every login, and keep what they were sent.
func TestEveryLoginOverHTTPReadsItsFile(t *testing.T) {
	server := startRecordingServer(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	r, _ := newGuardedRig(t, server)
	variables := strings.Fields(`LOGFIRE_TOKEN SMART_RETRY_LLM_API_KEY Q3_OAUTH_CLIENT_SECRET
		K1_REGISTRY_PASSWORD K2_REGISTRY_OAUTH_TOKEN Q3_REGISTRY_OAUTH_CLIENT_SECRET`)
	for _, variable := range variables {
		r.mount(variable, "first")
	}
	cfg := must(config.Load(config.Options{Dir: r.dir, Environ: r.environ(), Smart: true}))
	for _, variable := range variables {
		r.mount(variable, "second-"+variable)
	}
	doctorOf(cfg)
	r.Snow.Inject(snow.Rule{Op: snow.Append, Status: http.StatusBadRequest, Code: "ERR_NEW"})
	r.produce(1)
	cfg.Routes = slices.DeleteFunc(cfg.Routes, func(route config.Route) bool { return route.Name != "orders" })
	wantText(t, engine.New(cfg, engine.Options{}).Run(t.Context()), "ERR_NEW")
	var sent string
	for _, request := range server.requestsTo("/") {
		_, password, _ := request.BasicAuth()
		sent += fmt.Sprintln(password, request.Header.Get("Authorization"))
	}
	for _, variable := range variables {
		if !strings.Contains(sent, "second-"+variable) {
			t.Errorf("%s was not read again", variable)
		}
	}
}

func TestAKeysPasswordIsReadFromItsFile(t *testing.T) {
	r := newRig(t, setup{})
	path := filepath.Join(r.dir, "locked.p8")
	r.env["SNOWFLAKE_PRIVATE_KEY_FILE"] = path
	must(0, config.NewKey(path, "first"))
	r.mount("SNOWFLAKE_PRIVATE_KEY_PASSWORD", "first")
	cfg := r.config()
	must(0, os.Remove(path))
	must(0, config.NewKey(path, "second"))
	r.mount("SNOWFLAKE_PRIVATE_KEY_PASSWORD", "second")
	// Snowflake knows neither key, but to be refused the new one must have been opened.
	wantText(t, doctorOf(cfg), "refused the login")
}
