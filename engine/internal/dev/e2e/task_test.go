//go:build unix

package e2e

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"evsnow/engine/internal/dev/standin"
	"evsnow/engine/internal/dev/standin/snow"
	"evsnow/internal/task"
)

// The test does what Snowpark Container Services would with the specification, in a folder.
func TestTheJobOfATaskExportsWithTheContainersToken(t *testing.T) {
	x := newExportRig(t, snow.Options{})
	x.env["COLLECTOR_SECURITY_PROTOCOL"], x.env["COLLECTOR_SASL_USERNAME"] = "SASL_PLAINTEXT", `o'$$\`
	x.env["COLLECTOR_SASL_PASSWORD"] = secretMarker
	x.kafka.AcceptLogins("PLAIN", func(login []byte) bool { return string(login) == "\x00o'$$\\\x00"+secretMarker })
	script := x.evsnow(0, "plan", "--task").stdout.String()
	wantText(t, script, "never run in Snowflake", `WHEN SYSTEM$STREAM_HAS_DATA('"OBS"."PUBLIC"."EVENTS_STREAM"')`,
		"VALUE_LIST = ('"+x.kafka.ListenAddrs()[0]+"'", `sasl_username = "o''$$\\\\"`, "the value of COLLECTOR_SASL_PASSWORD")
	if strings.Contains(script, secretMarker) || x.Snow.Requests(snow.Login) > 0 {
		t.Error("it has shown a secret, or has connected")
	}

	var planned struct{ Tasks []task.Plan }
	must(0, json.Unmarshal([]byte(x.evsnow(0, "plan", "--task", "--json").stdout.String()), &planned))
	var job struct {
		Spec struct {
			Containers []struct {
				Args    []string
				Env     map[string]string
				Secrets []struct {
					Folder string `yaml:"directoryPath"`
				}
			}
		}
	}
	must(0, yaml.Load([]byte(planned.Tasks[0].Specification), &job))
	container, inRoot := job.Spec.Containers[0], strings.NewReplacer("/secrets/", x.dir+"/secrets/").Replace
	for i, text := range []string{planned.Tasks[0].Settings, secretMarker} {
		x.write(filepath.Join(container.Secrets[i].Folder, "secret_string"), text)
	}
	x.env = map[string]string{"SNOWFLAKE_ACCOUNT": standin.Account}
	for name, value := range container.Env {
		x.env[name] = inRoot(value)
	}
	args := strings.Split(inRoot(strings.Join(container.Args, "\n")), "\n")
	wantText(t, &x.evsnow(1, args...).stderr, "sets SNOWFLAKE_HOST", "/snowflake/session/token does not exist")

	x.env["SNOWFLAKE_URL"], x.env["SNOWFLAKE_TOKEN_FILE"] = x.Snow.URL(), x.write("token", x.Snow.RenewContainerToken())
	x.emitCalls(3)
	x.evsnow(0, args...)
	x.wantExported(1)

	// A job that is long outlives its token.
	x.write("config/evsnow.toml", planned.Tasks[0].Settings)
	x.emitCalls(1)
	e := x.start()
	x.awaitConsumed()
	x.write("token", x.Snow.RenewContainerToken())
	x.Snow.EndSessions()
	x.emitCalls(1)
	x.awaitConsumed()
	e.stop()
	x.wantExported(2)
}
