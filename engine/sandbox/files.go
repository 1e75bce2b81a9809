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
	"evsnow/engine/internal/standin"
)

// signature begins each file, and is what allows the next sandbox to replace it.
const signature = "# Written by evsnow sandbox, which replaces this file each time it starts.\n"

const settings = `eventhub_namespace = "sandbox.servicebus.windows.net"
environment = "sandbox"
region = "local"
# The hubs are new each time, so earlier checkpoints do not apply.
state_dir = %q

[control]
backend = "sqlite"

[event_hubs.EVENTHUBNAME_1]
name = "orders"
consumer_group = "$Default"

[event_hubs.EVENTHUBNAME_2]
name = "payments"
consumer_group = "$Default"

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

func writeFiles(dir string, cloud *standin.Cloud) (config.Options, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return config.Options{}, err
	}
	toml, env := filepath.Join(dir, "evsnow.toml"), filepath.Join(dir, ".env")
	key, certificate := filepath.Join(dir, "sandbox-key.p8"), filepath.Join(dir, "sandbox-ca.pem")
	for _, path := range []string{toml, env, key, certificate} {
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
	if cloud.CertificatePEM != nil {
		variables["EVSNOW_CA_FILE"] = filepath.ToSlash(certificate)
		err = write(certificate, string(cloud.CertificatePEM))
	}
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		fmt.Fprintf(&lines, "%s=%q\n", name, variables[name])
	}
	// The TOML last: a script may be waiting for it to appear.
	err = errors.Join(err, write(key, string(cloud.KeyPEM)), write(env, lines.String()), write(toml, fmt.Sprintf(settings, filepath.ToSlash(state))))
	return config.Options{Dir: dir, File: toml}, err
}

// write makes the file appear whole.
func write(path, content string) error {
	if err := os.WriteFile(path+".new", []byte(signature+content), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
