package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"evsnow/config"
	"evsnow/engine/internal/dev/standin"
)

// signature begins each file, and is what allows the next sandbox to replace it.
const signature = "# Written by evsnow sandbox, which replaces this file each time it starts.\n"

// allFile has the mappings of all the others, but for [logSettings] and [azureSettings].
const allFile = "all.toml"

const commonSettings = `eventhub_namespace = "sandbox.servicebus.windows.net"
environment = "sandbox"
region = "local"
# The hubs are new each time, so earlier checkpoints do not apply.
state_dir = %q

[control]
backend = "sqlite"
`

const hubSettings = `
[event_hubs.EVENTHUBNAME_1]
name = "orders"
consumer_group = "$Default"
browse_consumer_group = "browse"

[event_hubs.EVENTHUBNAME_2]
name = "payments"
consumer_group = "$Default"
browse_consumer_group = "browse"

[snowflake_configs.SNOWFLAKE_1]
database = "INGESTION"
schema_name = "SALES"
table_name = "ORDERS"
channel_mode = "named"
pipe_name = "EVENTS_PIPE"

[snowflake_configs.SNOWFLAKE_2]
database = "INGESTION"
schema_name = "BILLING"
table_name = "PAYMENTS"
channel_mode = "elastic"
` + standin.LeanRow + `
[[mappings]]
event_hub_key = "EVENTHUBNAME_1"
snowflake_key = "SNOWFLAKE_1"

[[mappings]]
event_hub_key = "EVENTHUBNAME_2"
snowflake_key = "SNOWFLAKE_2"
`

// otherSettings are the settings of the other kinds of source, by file.
var otherSettings = [][2]string{{"kafka.toml", kafkaSettings}, {"solace.toml", queueSettings}, {"event-table.toml", eventTableSettings}}

func (s *Sandbox) writeFiles(dir string) (config.Options, error) {
	cloud := s.cloud
	dir, err := filepath.Abs(dir)
	if err != nil {
		return config.Options{}, err
	}
	toml, env := filepath.Join(dir, "evsnow.toml"), filepath.Join(dir, ".env")
	key, certificate := filepath.Join(dir, "sandbox-key.p8"), filepath.Join(dir, "sandbox-ca.pem")
	mappings := map[string]string{filepath.Join(dir, allFile): hubSettings}
	for _, other := range otherSettings {
		mappings[filepath.Join(dir, other[0])] = other[1]
		mappings[filepath.Join(dir, allFile)] += other[1]
	}
	mappings[filepath.Join(dir, shapingFile)] = checkoutSettings + logSettings
	mappings[filepath.Join(dir, allFile)] += checkoutSettings + changeSettings
	mappings[filepath.Join(dir, "registry.toml")] = changeSettings
	mappings[filepath.Join(dir, "azure-registry.toml")] = fmt.Sprintf(azureSettings, s.registries.azure.URL())
	for _, path := range slices.AppendSeq([]string{toml, env, key, certificate}, maps.Keys(mappings)) {
		if old, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) && !bytes.HasPrefix(old, []byte(signature)) {
			return config.Options{}, errors.Join(err, fmt.Errorf("%s is not the sandbox's to replace; choose another folder", path))
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return config.Options{}, err
	}
	state, err := os.MkdirTemp(dir, "state-")
	if err != nil {
		return config.Options{}, err
	}

	variables := cloud.Variables(filepath.ToSlash(key))
	variables["SNOWFLAKE_DATABASE"], variables["SNOWFLAKE_SCHEMA_NAME"] = "INGESTION", "SALES"
	variables["SNOWFLAKE_ACK_TIMEOUT_SECONDS"] = "2"
	variables["SHOP_BROKERS"], variables["COLLECTOR_BROKERS"] = s.kafka.Brokers(), s.kafka.Brokers()
	variables["CDC_BROKERS"] = s.kafka.Brokers()
	maps.Copy(variables, s.registries.variables())
	maps.Copy(variables, s.brokers.variables())
	if cloud.CertificatePEM != nil {
		variables["EVSNOW_CA_FILE"] = filepath.ToSlash(certificate)
		err = write(certificate, string(cloud.CertificatePEM))
	}
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		fmt.Fprintf(&lines, "%s=%q\n", name, variables[name])
	}
	common := fmt.Sprintf(commonSettings, filepath.ToSlash(state))
	for path, settings := range mappings {
		err = errors.Join(err, write(path, common+settings))
	}
	// The TOML last: a script may be waiting for it to appear.
	err = errors.Join(err, write(key, string(cloud.KeyPEM)), write(env, lines.String()), write(toml, common+hubSettings))
	return config.Options{Dir: dir, File: toml}, err
}

// write makes the file appear whole.
func write(path, content string) error {
	if err := os.WriteFile(path+".new", []byte(signature+content), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
