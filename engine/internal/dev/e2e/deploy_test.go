//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"evsnow/config"
)

const deploy = checkout + "/docs/deploy/"

// dashboardAsRules makes a recording rule of each query, so that promtool can parse it.
func dashboardAsRules(text []byte) (rules string) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must(0, json.Unmarshal(text, &dashboard))
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			rules += fmt.Sprintf("  - {record: panel_%d_%d, expr: %q}\n", i, j, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	return "groups:\n- name: dashboard\n  rules:\n" + rules
}

func TestPromtoolTakesTheMetricsTheAlertsAndTheDashboard(t *testing.T) {
	if _, err := exec.LookPath("promtool"); err != nil {
		skipMissing(t, "promtool is not installed")
	}
	r := newRig(t, setup{})
	r.produce(1)
	address := r.spawn("run", "--metrics-listen", "127.0.0.1:0").metricsAddress()
	r.awaitRows(1)
	_, metrics := get(address, "/metrics")
	alerts, dashboard := must(os.ReadFile(deploy+"alerts.yml")), must(os.ReadFile(deploy+"dashboard.json"))
	for _, args := range [][]string{
		{"check", "metrics"}, {"test", "rules", "testdata/alerts_test.yml"},
		{"check", "rules", deploy + "alerts.yml", r.write("dashboard.yml", dashboardAsRules(dashboard))},
	} {
		check := exec.Command("promtool", args...)
		check.Stdin = strings.NewReader(metrics)
		if out, err := check.CombinedOutput(); err != nil {
			t.Errorf("promtool %v: %v\n%s", args, err, out)
		}
	}
	for _, name := range regexp.MustCompile(`\b(evsnow|process|go)_\w+`).FindAllString(string(alerts)+string(dashboard), -1) {
		if !regexp.MustCompile("\n" + name + "[{ ]").MatchString(metrics) {
			t.Errorf("a scrape has no %s", name)
		}
	}
}

// The module in ./manifests checks them against Kubernetes' own types.
func TestTheManifestsHaveValidSettingsAndTimeToDrain(t *testing.T) {
	r := newRig(t, setup{})
	text := strings.ReplaceAll(string(must(os.ReadFile(deploy+"kubernetes.yml"))), "/secrets/", r.dir+"/")
	var objects []struct {
		Data map[string]string
		Spec struct {
			Template struct {
				Spec struct {
					Grace      config.Seconds `yaml:"terminationGracePeriodSeconds"`
					Containers []struct {
						Env []struct{ Name, Value string }
					}
				}
			}
		}
	}
	must(0, yaml.Load([]byte(text), &objects, yaml.WithAllDocuments()))
	pod := objects[1].Spec.Template.Spec
	r.write("config/evsnow.toml", objects[0].Data["evsnow.toml"])
	r.write("snowflake-key.p8", string(r.KeyPEM))
	r.write("hub-connection-string", r.Hubs.ConnectionString())
	r.write("postgres-password", "any")
	r.env = map[string]string{}
	for _, variable := range pod.Containers[0].Env {
		r.env[variable.Name] = variable.Value
	}
	if cfg := r.config(); len(cfg.Warnings) > 0 || len(cfg.Routes) != 1 || pod.Grace <= 2*cfg.Snowflake.CloseTimeout {
		t.Errorf("%d mappings, a grace period of %v, and the warnings %v", len(cfg.Routes), pod.Grace, cfg.Warnings)
	}
}
