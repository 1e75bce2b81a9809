package console

import (
	"path/filepath"
	"strings"
	"testing"

	"evsnow/config"
)

func TestChangingOneValueChangesOneLine(t *testing.T) {
	b := newTestSandbox(t)
	settings := b.settings("SNOWFLAKE_1_BATCH=7")
	before := strings.Replace(read(settings.File), `channel_mode = "named"`,
		"# Ours.\nowner  = 'data team'\nchannel_mode='named'   # for now", 1)
	write(t, settings.File, before)
	u := open(t, Options{Settings: settings})
	u.see("orders .* named +running")

	u.press("c")
	u.choose("Tables")
	u.choose("SNOWFLAKE_1")
	u.goTo("Batch size")
	u.see("SNOWFLAKE_1_BATCH in the environment sets this")
	u.goTo("Channel mode")
	u.press("right", "esc", "esc", "q")
	u.see("changes that are not saved")
	u.press("n")
	u.choose("Review and save")
	u.see("- channel_mode='named'", `\+ channel_mode="elastic"`)
	u.press("enter")
	u.choose("Reload")
	u.see(`orders: drains and restarts \(.*target.channel_mode`, "payments: is unchanged")
	u.press("enter")
	u.see("Reloaded")
	u.press("enter")
	u.see("orders .* elastic +running")
	if got := read(settings.File); got != strings.Replace(before, "'named'", `"elastic"`, 1) {
		t.Errorf("saved:\n%s", got)
	}
}

func TestAnInvalidFileOpensAtItsFirstError(t *testing.T) {
	b := newTestSandbox(t)
	settings := b.settings()
	good := read(settings.File)
	write(t, settings.File, strings.Replace(good, "region", "regoin", 1)+"[logfire]\nlog_level = \"LOUD\"\n")
	u := open(t, Options{Settings: settings, Wizard: true})
	u.see("regoin: unknown key", "rename it to region")
	u.press("y")
	u.choose("Error")
	u.see("▸ Log level +! ‹ LOUD ›", "is not a choice")
	u.press("right", "esc")
	u.choose("Review and save")
	u.see(`\+ region = "local"`)

	write(t, settings.File, good+"# Someone else was here.\n")
	u.press("enter")
	u.see("has changed since")
	if read(settings.File) != good+"# Someone else was here.\n" {
		t.Error("the other change was overwritten")
	}
	u.press("r")
	u.see("enter saves them", `\+ log_level`)
	u.press("enter")
	u.see("The settings are saved")
	if saved := read(settings.File); !strings.Contains(saved, "was here.\n") || !strings.Contains(saved, "log_level") {
		t.Errorf("saved:\n%s", saved)
	}
}

func TestRemovingAHubAndAddingAPipeline(t *testing.T) {
	b := newTestSandbox(t)
	u := open(t, Options{Settings: b.settings(), Wizard: true})
	u.choose("Mappings")
	u.goTo("1")
	u.press("x", "y", "esc")
	u.choose("Add a pipeline")
	u.choose("Event Hubs")
	u.fill("Event hub", "abandoned")
	u.press("esc", "y")
	u.choose("Event Hubs")
	u.fill("Event hub", "refunds")
	u.press("enter")
	u.see("failed: the hub refunds does not exist")
	u.choose("Go on without the test")
	u.choose("Log in")
	u.see("▸ Database")
	u.press("INGESTION", "enter", "PUBLIC", "enter", "REFUNDS", "enter")
	u.see("No sample: .*refunds does not exist")
	u.press("enter")
	u.see("enter saves them")
	u.press("enter")
	u.see("✓ Log in to Snowflake", "✗ Read the source", "the hub refunds does not exist")
	u.press("e")
	u.see("● Source", "Event hub +refunds")
	routes := must(config.Load(b.settings())).Routes
	if len(routes) != 2 || routes[1].Name != "refunds" || routes[1].Target.FullName() != "INGESTION.PUBLIC.REFUNDS" {
		t.Errorf("saved:\n%s", read(b.Settings().File))
	}
}

func TestBrokenTOMLIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "config", "evsnow.toml"), "# fine\nregion = west\n")
	open(t, Options{Settings: config.Options{Dir: dir}, Wizard: true}).see(`evsnow.toml:2:`, `quotes`, "changes nothing")
}

func TestTheTestOfASourceFailsForWhatIsMissing(t *testing.T) {
	b := newTestSandbox(t)
	for _, c := range [][5]string{
		{"Event Hubs", "EVENTHUBNAME_1", "Consumer group", "nobody", "nobody"},
		{"Kafka sources", "SHOP", "Topics", "none.*", "no topic matches"},
		{"Queues", "EAST", "Queue", "nowhere", "nowhere"},
	} {
		u := open(t, Options{Settings: b.AllSettings(), Wizard: true})
		u.choose(c[0])
		u.choose(c[1])
		u.press("pgdown", "pgdown", "pgdown", "pgdown", "pgdown")
		u.choose("Test the connection")
		u.see("ok: ")
		u.press("pgup", "pgup", "pgup", "pgup", "pgup")
		u.fill(c[2], c[3])
		u.press("pgdown", "pgdown", "pgdown", "pgdown", "pgdown")
		u.choose("Test the connection")
		u.see("failed: .*" + c[4])
	}
}

func TestAnotherToolsFileIsImportedAndWhatItLacksIsAskedFor(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "old.json"), read("..", "..", "..", "internal", "importer", "testdata", "connector.json"))
	u := open(t, Options{Settings: config.Options{Dir: dir}, Wizard: true})
	u.choose("Import")
	u.press("old.js", "enter")
	u.see("old.js does not exist")
	u.press("tab", "enter")
	u.see("Nothing is saved yet", "Where the connector stopped", "KAFKA_BROKERS")
	u.neverSee("MARKER")
	u.press("enter")
	u.see("Brokers")
	if !strings.Contains(read(dir, "config", "evsnow.toml"), "connect-loader") || !strings.Contains(read(dir, ".env"), "MARKER-key") {
		t.Error("the import is not saved")
	}
}
