package task

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"evsnow/config"
)

const repository, settingsSecret = "EVSNOW_IMAGES", "SETTINGS"

// A job is the container that runs one mapping.
type job struct {
	route         config.Route
	tag, settings string
	mounts        []mount
	// variables has each name with its value.
	variables [][2]string
}

// A mount is a Snowflake secret that the container has as a file. secret is the end of its name.
type mount struct{ secret, holds string }

func folderOf(secret string) string { return "/secrets/" + strings.ToLower(secret) }

// fileOf has the name that Snowflake gives the file of a secret's text.
func fileOf(secret string) string { return folderOf(secret) + "/secret_string" }

var notInTags = regexp.MustCompile(`[^\w.-]`)

func newJob(cfg *config.Config, r config.Route, version string) (*job, error) {
	if r.OTLP.SASLMechanism == "AWS_MSK_IAM" {
		return nil, errors.New("a job in Snowflake has no AWS credentials for AWS_MSK_IAM; log in to Kafka in another way")
	}
	j := &job{route: r, tag: notInTags.ReplaceAllString(version, "-")}
	j.variables = [][2]string{{"SNOWFLAKE_WORKLOAD_IDENTITY_PROVIDER", "SPCS"}, {"SNOWFLAKE_WAREHOUSE", string(r.Connection.Warehouse)}}
	source, target := j.table(cfg, r.SourcePath), j.table(cfg, r.TargetPath)
	// The job runs in the event table's own account.
	delete(source, "account")
	if ca := cfg.CAFile; ca != "" && target["tls_ca_file"] == nil && strings.HasSuffix(r.OTLP.SecurityProtocol, "SSL") {
		target["tls_ca_file"] = j.mount("tls_ca_file", "the text of "+ca)
	}
	settings, err := toml.Marshal(map[string]any{
		"event_table_sources": map[string]any{r.SourceKey: source}, "otlp_targets": map[string]any{r.TargetKey: target},
		"mappings": []map[string]string{{"source": r.SourceKey, "target": r.TargetKey}},
	})
	j.settings = string(settings)
	return j, err
}

// table returns the settings that someone has set at a path. Secrets and files become mounts.
func (j *job) table(cfg *config.Config, path string) map[string]any {
	table := map[string]any{}
	for _, field := range config.Fields(path) {
		switch v := cfg.Values[field.Path]; {
		case cmp.Or(v.From.File, v.From.Variable) == "" || fmt.Sprint(v.Value) == "":
		case field.Secret:
			j.variables = append(j.variables, [2]string{field.Variable + "_FILE", j.mount(field.Key, "the value of "+field.Variable)})
		case strings.HasSuffix(field.Key, "_file"):
			table[field.Key] = j.mount(field.Key, fmt.Sprint("the text of ", v.Value))
		default:
			table[field.Key] = v.Value
		}
	}
	return table
}

// mount returns the file's path in the container.
func (j *job) mount(key, holds string) string {
	j.mounts = append(j.mounts, mount{strings.ToUpper(key), holds})
	return fileOf(key)
}

// quoted is a YAML text with no $, two of which would end the specification within its statement.
func quoted(text string) string {
	encoded, _ := json.Marshal(text) // Any text encodes.
	return strings.ReplaceAll(string(encoded), "$", `\u0024`)
}

func (j *job) specification() string {
	database, schema, _ := j.route.EventTable.Stream.Parts()
	image := strings.ToLower("/"+database.Stored()+"/"+schema.Stored()+"/"+repository) + "/evsnow:" + j.tag
	// A task is ended after an hour, so the run drains before that.
	text := "spec:\n  containers:\n  - name: evsnow\n    image: " + quoted(image) + "\n" +
		`    args: ["run", "--until-caught-up", "--max-duration", "50m", "-c", ` + quoted(fileOf(settingsSecret)) + "]\n    env:\n"
	for _, v := range j.variables {
		text += "      " + v[0] + ": " + quoted(v[1]) + "\n"
	}
	text += "    secrets:\n"
	for _, m := range append([]mount{{secret: settingsSecret}}, j.mounts...) {
		text += "    - snowflakeSecret: {objectName: " + quoted(j.object(m.secret)) + "}\n" +
			"      directoryPath: " + quoted(folderOf(m.secret)) + "\n"
	}
	return text + "  # Its log would go to the account's event table, and so always give the next job something to export.\n" +
		"  logExporters: {eventTableConfig: {logLevel: NONE}}\n"
}
