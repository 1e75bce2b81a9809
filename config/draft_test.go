package config

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func contentOf(options Options, name string) string {
	content, _ := os.ReadFile(filepath.Join(options.Dir, name))
	return string(content)
}

// edit sets paths and values, given in turn.
func edit(t *testing.T, options Options, settings ...string) *Draft {
	t.Helper()
	draft := must(Edit(options))
	for pair := range slices.Chunk(settings, 2) {
		if err := draft.Set(pair[0], pair[1]); err != nil {
			t.Fatal(pair[0], err)
		}
	}
	return draft
}

func TestAValueIsChangedWhereItIsAndASecretMovesToDotEnv(t *testing.T) {
	options := folder(t,
		tomlPath, "# mine\nregion = 'a' # kept\n[logfire]\nmine = 'OLDSECRET'\ntoken = 'OLDSECRET'\n",
		".env", "OTHER=OLDSECRET\nENVIRONMENT=a # kept\nSNOWFLAKE_TOKEN=OLDSECRET\nEVENTHUBNAME_1=orders\n")
	draft := edit(t, options, "region", "b", "environment", "b", "logfire.token", "NEW$SECRET", "snowflake_connection.token", "NEWSECRET",
		"snowflake_connection.user", "u", "event_hubs.EVENTHUBNAME_1.consumer_group", "$Default", "max_buffer_mb", " 64")
	var lines []string
	for _, change := range draft.Changes() {
		lines = append(lines, change.Lines...)
	}
	wantLines(t, strings.Join(lines, "\n"), options,
		"@line 2", "-ENVIRONMENT=a", "-SNOWFLAKE_TOKEN=********", "+ENVIRONMENT=b", "+SNOWFLAKE_TOKEN=******** (changed)",
		"@line 5", "+LOGFIRE_TOKEN=********", "+SNOWFLAKE_USER=u", "+EVENTHUBNAME_1_CONSUMER_GROUP='$Default'",
		"@line 2", "-region = 'a'", `+region = "b"`, "+max_buffer_mb = 64", "@line 5, in logfire", "-token = ********")

	if err := draft.Save(); err != nil || draft.Changed() {
		t.Fatal(err)
	}
	if got, want := contentOf(options, tomlPath), "# mine\nregion = \"b\" # kept\nmax_buffer_mb = 64\n[logfire]\nmine = 'OLDSECRET'\n"; got != want {
		t.Errorf("got:\n%s", got)
	}
	mode := func(name string) fs.FileMode { return must(os.Stat(filepath.Join(options.Dir, name))).Mode() }
	if got := must(Edit(options)).Text("logfire.token"); got != "NEW$SECRET" || mode(".env") != 0o600 || mode(tomlPath)&0o600 != 0o600 {
		t.Errorf("%q, in a file of mode %s", got, mode(".env"))
	}
}

func TestWhatPeoplePaste(t *testing.T) {
	const at = "event_hubs.EVENTHUBNAME_1."
	for text, want := range map[string]string{
		"myspace": "myspace.servicebus.windows.net  ", "sb://myspace.servicebus.chinacloudapi.cn/": "myspace.servicebus.chinacloudapi.cn  ",
		"myspace.servicebus.windows.net:9093": "myspace.servicebus.windows.net  ",
		"Endpoint=sb://myspace.servicebus.windows.net/;SharedAccessKeyName=k;SharedAccessKey=v=;EntityPath=orders\n": "myspace.servicebus.windows.net orders ********",
	} {
		cfg, _ := edit(t, folder(t), at+"namespace", text).Load()
		if h := cfg.EventHubs["EVENTHUBNAME_1"]; fmt.Sprintf("%s %s %s", h.Namespace, h.Name, h.ConnectionString) != want {
			t.Errorf("%s: %+v", text, h)
		}
	}
}

func TestASaveThatCannotBeWholeChangesNothing(t *testing.T) {
	for want, spoil := range map[string]func(path string){
		"has changed since it was read": func(path string) { _ = os.WriteFile(path, []byte("region = 'theirs'"), 0o644) },
		"is read-only":                  func(path string) { _ = os.Chmod(path, 0o444) },
		"is a folder":                   func(path string) { _, _ = os.Remove(path), os.Mkdir(path, 0o700) },
	} {
		options := folder(t, tomlPath, "region = 'a'", ".env", "A=1")
		draft := edit(t, options, "region", "b", "logfire.token", "secret")
		spoil(filepath.Join(options.Dir, tomlPath))
		before := contentOf(options, tomlPath)
		wantLines(t, draft.Save(), options, "evsnow.toml "+want+"…Nothing was saved")
		if entries := must(os.ReadDir(options.Dir)); contentOf(options, tomlPath) != before || contentOf(options, ".env") != "A=1" || len(entries) != 2 {
			t.Errorf("%s: left %v", want, entries)
		}
	}
}

func TestALinkStaysALink(t *testing.T) {
	options := folder(t, "real.toml", "")
	options.File = "link.toml"
	if err := os.Symlink("real.toml", filepath.Join(options.Dir, "link.toml")); err != nil {
		t.Skip(err)
	}
	if err := edit(t, options, "region", "b").Save(); err != nil || contentOf(options, "real.toml") != "region = \"b\"\n" {
		t.Errorf("%v: %q", err, contentOf(options, "real.toml"))
	}
}
