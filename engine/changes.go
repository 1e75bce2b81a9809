package engine

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"evsnow/config"
)

// A Change is what a reload does to one mapping.
type Change struct {
	Mapping string `json:"mapping"`
	// Action is start, stop, restart or keep. A mapping drains before it stops or restarts.
	Action string `json:"action"`
	// Reasons says why it restarts: the settings that differ, or that it has failed. It has no values, so it has no secret.
	Reasons []string `json:"reasons,omitempty"`
	// Error says that its drain was not complete. What was not durable is read again by whatever runs it next.
	Error string `json:"error,omitempty"`
}

const actionStart, actionStop, actionRestart, actionKeep = "start", "stop", "restart", "keep"

// String is one line, for people.
func (c Change) String() string {
	var text string
	switch c.Action {
	case actionStart:
		text = "is new, and starts"
	case actionStop:
		text = "is removed; it drains and stops"
	case actionKeep:
		text = "is unchanged, and goes on"
	case actionRestart:
		text = "drains and restarts (" + strings.Join(c.Reasons, ", ") + ")"
	}
	return c.Mapping + ": " + text
}

// processSettings, and those in them, belong to what all mappings share. They are read only at the start.
var processSettings = []string{
	"state_dir", "max_buffer_mb", "max_dead_letters_mb", "capture_dir", "max_capture_mb", "ca_file", "logfire", "smart_retry",
}

// mappingSettings has each value in a form that can be compared. Its names leave out the keys of tables, so that one can be renamed.
type mappingSettings map[string]string

func comparableForm(v config.Value) string {
	if v.From.SecretFile != "" {
		// The next login reads the file, so what it holds is no reason for a restart.
		return "in " + v.From.SecretFile
	}
	if secret, isSecret := v.Value.(config.Secret); isSecret {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(secret)))
	}
	encoded, _ := json.Marshal(v.Value) // It has been JSON before.
	return string(encoded)
}

// add copies the settings at or under path, with name in place of that prefix.
func (m mappingSettings) add(cfg *config.Config, path, name string) {
	for each, v := range cfg.Values {
		if rest, ok := strings.CutPrefix(each, path); ok && v.Value != nil && (rest == "" || rest[0] == '.') {
			m[name+rest] = comparableForm(v)
		}
	}
}

// differences returns the names of the settings that are not the same in both.
func (m mappingSettings) differences(other mappingSettings) []string {
	names := slices.Concat(slices.Collect(maps.Keys(m)), slices.Collect(maps.Keys(other)))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return m[name] == other[name] })
}

// settingsOf returns all that decides how a mapping runs.
func settingsOf(cfg *config.Config, r config.Route) mappingSettings {
	m := mappingSettings{}
	m.add(cfg, r.SourcePath, "source")
	m.add(cfg, r.TargetPath, "target")
	m.add(cfg, r.ConnectionPath, "snowflake")
	shared := []string{"ingestion_timeout_seconds", "error_poll_seconds"}
	if r.Kafka != nil {
		shared = append(shared, "shard")
	}
	if r.Hub != nil {
		shared = append(shared, "control")
		if cfg.Control.Backend == "snowflake" && r.ConnectionPath != "snowflake_connection" {
			m.add(cfg, "snowflake_connection", "control.snowflake")
		}
	}
	for _, path := range shared {
		m.add(cfg, path, path)
	}
	// The session's database follows the other mappings' targets, and does not matter: every statement names its objects in full.
	maps.DeleteFunc(m, func(name, _ string) bool {
		return strings.HasSuffix(name, "snowflake.database") || strings.HasSuffix(name, "snowflake.schema_name")
	})
	if r.Target != nil && r.Mode() == "named" {
		m["its channels' names"] = r.Channel("")
	}
	for _, path := range filesOf(r) {
		if content, err := os.ReadFile(path); err == nil {
			m["the file "+path] = fmt.Sprintf("%x", sha256.Sum256(content))
		}
	}
	return m
}

// filesOf returns the files that a mapping reads only once. A path is empty if its setting is.
func filesOf(r config.Route) []string {
	switch {
	case r.Hub != nil:
		return []string{r.Hub.SchemaFile, r.Hub.Registry.TLSCAFile}
	case r.Kafka != nil:
		return []string{r.Kafka.SchemaFile, r.Kafka.Registry.TLSCAFile, r.Kafka.TLSCAFile}
	case r.Queue != nil:
		return []string{r.Queue.SchemaFile, r.Queue.Registry.TLSCAFile, r.Queue.TLSCAFile}
	}
	return []string{r.OTLP.TLSCAFile}
}

// needRestart returns the settings that differ, and that a reload cannot change.
func needRestart(running, next *config.Config) []string {
	before, after := mappingSettings{}, mappingSettings{}
	for _, path := range processSettings {
		before.add(running, path, path)
		after.add(next, path, path)
	}
	return before.differences(after)
}
