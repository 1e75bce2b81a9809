package config

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// These tests are about what people copy from portals, and from the files of other tools.

const oneHub = `
[event_hubs.EVENTHUBNAME_1]
name = "orders"
consumer_group = "$Default"
[snowflake_configs.SNOWFLAKE_1]
database = "D"
schema_name = "S"
table_name = "T"
[control]
backend = "sqlite"
`

const portalString = "Endpoint=sb://ns.servicebus.windows.net/;SharedAccessKeyName=k;SharedAccessKey=MARKER="

func withLogin(t *testing.T, files ...string) Options {
	options := folder(t, files...)
	options.Environ = []string{"SNOWFLAKE_ACCOUNT=a-b", "SNOWFLAKE_USER=u", "SNOWFLAKE_TOKEN=t"}
	return options
}

func TestAKeyLoadsAsOneLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key.p8")
	must(0, NewKey(path, "right"))
	text := string(must(os.ReadFile(path)))
	encrypted, _ := pem.Decode([]byte(text))
	want := must((&Connection{PrivateKeyFile: path, PrivateKeyPassword: "right"}).PrivateKey())
	for _, line := range []string{
		base64.StdEncoding.EncodeToString(encrypted.Bytes), base64.StdEncoding.EncodeToString(must(x509.MarshalPKCS8PrivateKey(want))),
		strings.ReplaceAll(text, "\n", " "), strings.ReplaceAll(text, "\n", `\n`),
	} {
		for _, variable := range []string{"SNOWFLAKE_PRIVATE_KEY_FILE=key", "SNOWFLAKE_PRIVATE_KEY=" + line} {
			options := folder(t, "key", line+"\n")
			options.Environ = []string{"SNOWFLAKE_ACCOUNT=a", "SNOWFLAKE_USER=u", "SNOWFLAKE_WAREHOUSE=w", "SNOWFLAKE_PRIVATE_KEY_PASSWORD=right", variable}
			if got := must(valid(t, options).Snowflake.PrivateKey()); !got.Equal(want) {
				t.Errorf("%.40s gave another key", variable)
			}
		}
	}
}

func TestEachKeyThatOpenSSLMakesLoadsOrGetsACommandThatWorks(t *testing.T) {
	if _, err := exec.LookPath("openssl"); testing.Short() || (err != nil && os.Getenv("CI") == "") {
		t.Skip("it needs openssl")
	}
	dir := t.TempDir()
	openssl := func(args string) {
		c := exec.Command("openssl", strings.Fields(args)...)
		c.Dir = dir
		if out, err := c.CombinedOutput(); err != nil {
			t.Fatalf("openssl %s: %v\n%s", args, err, out)
		}
	}
	load := func(name string) error {
		_, err := (&Connection{PrivateKeyFile: filepath.Join(dir, name), PrivateKeyPassword: "right"}).PrivateKey()
		return err
	}
	openssl("genrsa -out plain 2048")
	advice := regexp.MustCompile(`with: openssl (.*)`)
	for _, making := range []string{
		"pkcs8 -topk8 -nocrypt", "pkcs8 -topk8 -v2 des3", "pkcs8 -topk8 -v2 aes-256-cbc", "pkcs8 -topk8 -scrypt", "pkcs8 -topk8 -v1 PBE-SHA1-3DES",
		"pkcs8 -topk8 -v2 aes-128-cbc -v2prf hmacWithSHA512", "pkcs8 -topk8 -nocrypt -outform DER", "pkcs8 -topk8 -outform DER",
		"pkcs8 -topk8 -v1 PBE-SHA1-3DES -outform DER", "rsa -traditional", "rsa -traditional -aes256", "rsa -traditional -outform DER", "rsa -text",
		"pkcs12 -export -nocerts",
	} {
		openssl(making + " -in plain -out made -passout pass:right")
		err := load("made")
		if command := advice.FindStringSubmatch(fmt.Sprint(err)); command != nil {
			openssl(command[1] + " -passin pass:right -passout pass:right")
			err = load("rsa_key.p8")
		}
		if err != nil {
			t.Errorf("%s: %v", making, err)
		}
	}
	openssl("ecparam -genkey -name prime256v1 -out made")
	wantLines(t, load("made"), Options{Dir: dir}, "made is not an RSA key")
}

func TestConnectionStringsAsThePortalsGiveThem(t *testing.T) {
	for text, want := range map[string]string{
		"HostName=plant.azure-devices.net;SharedAccessKeyName=service;SharedAccessKey=MARKER=": "Built-in endpoints, and copy the Event Hub-compatible",
		"Endpoint=sb://ns.servicebus.windows.net/;Authentication=Managed Identity":             "managed_identity_client_id",
		portalString + ";TransportType=NetMessaging":                                           "write Amqp or AmqpWebSockets",
	} {
		options := withLogin(t, tomlPath, oneHub, ".env", "AZURE_EVENTHUB_CONNECTION_STRING="+text)
		_, err := Load(options)
		wantLines(t, err, options, want)
		if strings.Contains(err.Error(), "MARKER") {
			t.Error(err)
		}
	}
	cfg := valid(t, withLogin(t, tomlPath, oneHub, ".env", "AZURE_EVENTHUB_CONNECTION_STRING="+portalString+";TransportType=AmqpWebSockets"))
	if got := cfg.Routes[0].Hub.Transport; got != "websockets" {
		t.Errorf("the transport is %q", got)
	}
}

func TestASecretMayBeInAFile(t *testing.T) {
	const variable = "AZURE_EVENTHUB_CONNECTION_STRING"
	cfg := valid(t, withLogin(t, tomlPath, oneHub, ".env", variable+"_FILE=secret", "secret", "\ufeff"+portalString+"\r\n"))
	if hub := cfg.Routes[0].Hub; hub.ConnectionString != portalString || hub.Namespace != "ns.servicebus.windows.net" {
		t.Errorf("%+v", hub)
	}
	for env, want := range map[string]string{
		variable + "_FILE=secrets/none":                             variable + "_FILE: secrets/none does not exist",
		variable + "_FILE=MARKER":                                   "names no file",
		variable + "_FILE=empty":                                    "empty is empty",
		variable + "_FILE=" + portalString:                          "names no file",
		variable + "_FILE=secret\n" + variable + "=" + portalString: variable + " is set too",
	} {
		options := withLogin(t, tomlPath, oneHub, ".env", env, "secret", portalString, "empty", "\n")
		_, err := Load(options)
		wantLines(t, err, options, want)
		if strings.Contains(err.Error(), "MARKER") {
			t.Error(err)
		}
	}
}

func TestTheCaseOfANameInDotEnvDoesNotMatter(t *testing.T) {
	options := withLogin(t, ".env", "SNOWFLAKE_WAREHOUSE=upper\nsnowflake_warehouse=lower\nsnowflake_role=loader\nevsnow_test_other=1\n")
	cfg := valid(t, options)
	if c := cfg.Snowflake; c.Role != "loader" || c.Warehouse != "upper" {
		t.Errorf("%+v", c)
	}
	for _, name := range []string{"SNOWFLAKE_WAREHOUSE", "snowflake_warehouse", "snowflake_role", "evsnow_test_other"} {
		t.Setenv(name, "")
	}
	if must(0, cfg.Export()); os.Getenv("EVSNOW_TEST_OTHER") != "" || os.Getenv("evsnow_test_other") != "1" {
		t.Error("a variable is exported under another name than its own")
	}
	draft := must(Edit(options))
	must(0, draft.Set("snowflake_connection.role", "other"))
	wantLines(t, strings.Join(draft.Changes()[0].Lines, "\n"), options, "@line 3", "-snowflake_role=loader", "+snowflake_role=other")
}

func TestWhatActsDifferentlyThanInPythonIsNamedOnce(t *testing.T) {
	options := withLogin(t, tomlPath, `eventhub_namespace = "ns.servicebus.windows.net"
ingestion_timeout_seconds = 300
max_concurrent_channels = 50
[eventhub_defaults]
starting_position_on_no_checkpoint = "@latest"
checkpoint_interval_seconds = 300
[event_hubs.EVENTHUBNAME_2]
name = "payments"
consumer_group = "$Default"
[snowflake_configs.SNOWFLAKE_2]
database = "D"
schema_name = "S"
table_name = "U"`+oneHub)
	wantLines(t, valid(t, options).Warnings, options,
		":2: ingestion_timeout_seconds: did nothing in Python", ":5: …skips all that it holds", ":6: …the least time between checkpoints")
}

func TestKafkaDefaultsSuitEventHubs(t *testing.T) {
	options := withLogin(t, ".env", "SHOP_SASL_PASSWORD=p", tomlPath, `
[kafka_sources.SHOP]
brokers = ["ns.servicebus.windows.net:9093"]
sasl_username = "$ConnectionString"
include = ["*"]
[snowflake_configs.RAW]
database = "D"
schema_name = "S"
[[mappings]]
source = "SHOP"
target = "RAW"`)
	if k := valid(t, options).Routes[0].Kafka; k.Compression != "none" || k.SessionTimeout != 30 {
		t.Errorf("%+v", k)
	}
}

func TestASecretThatIsPastedInTheWrongPlaceIsNotShown(t *testing.T) {
	for _, variable := range []string{
		"SNOWFLAKE_ACCOUNT=jdbc:snowflake://org-acc.snowflakecomputing.com/?user=a&password=MARKER", "SNOWFLAKE_ACCOUNT=jdbc:other://a?password=MARKER",
		"SNOWFLAKE_TOKEN_FILE=eyJMARKER.eyJwIjoi.c2lnbmF0dXJl",
	} {
		options := withLogin(t, tomlPath, oneHub)
		options.Environ = append(options.Environ, variable)
		if cfg, err := Load(options); strings.Contains(fmt.Sprint(err, cfg.Values["snowflake_connection.account"]), "MARKER") {
			t.Errorf("%s is shown: %v", variable, err)
		}
	}
}
