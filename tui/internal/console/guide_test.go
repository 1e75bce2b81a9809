package console

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"evsnow/config"
	"evsnow/engine/ops"
)

// newcomer opens the console in an empty folder. The stand-in's address is in the environment, as that of a private link would be.
func (b testSandbox) newcomer() (*user, config.Options) {
	dir := b.t.TempDir()
	settings := config.Options{Dir: dir, Environ: []string{"SNOWFLAKE_URL=" + b.config.Snowflake.URL, "SNOWFLAKE_HOME=" + dir}}
	return open(b.t, Options{Settings: settings}), settings
}

// logIn fills in the Snowflake login, and then takes the one warehouse from its list.
func (u *user) logIn(login config.Connection) {
	u.t.Helper()
	u.see("● Snowflake", "▸ Account")
	u.paste("https://app.snowflake.com/sandbox/local/#/homepage")
	u.press("enter", login.User, "enter", login.PrivateKeyFile, "enter")
	u.see("▸ Warehouse", "· COMPUTE_WH")
	u.press("down", "enter")
}

// finishSetUp goes from the review to the console, and agrees to each question.
func (u *user) finishSetUp(questions ...string) {
	u.t.Helper()
	for _, question := range append([]string{"● Review.*\n.*\n.* The schema and its rules accept"}, questions...) {
		u.see(question)
		u.press("enter")
	}
}

const smokeQuestion, startQuestion = "Prove the whole way", `(?s)✓ Smoke run +PASS.*Start the pipeline`

func TestFromAnEmptyFolderToTypedRowsInTwentyKeys(t *testing.T) {
	b := newTestSandbox(t)
	b.sendLines(strings.Repeat(`{"order":{"id":"A-1","total":18.5},"at":"2026-01-31T08:00:00Z"}`+"\n", 40))
	u, settings := b.newcomer()
	hasGit := exec.Command("git", "init", "--quiet", settings.Dir).Run() == nil
	secret := string(b.config.Routes[0].Hub.ConnectionString)
	_, key, _ := strings.Cut(strings.Split(secret, ";")[2], "=")

	u.press("enter", "enter")
	u.see("● Source ─ ○ Snowflake ─ ○ Rows ─ ○ Review ─ ○ Run", "▸ Connection string .* connection_string", "Where: Azure portal")
	u.paste(secret + ";EntityPath=orders")
	u.see("Event hub +orders")
	u.neverSee(key)
	u.press("enter")
	u.logIn(b.config.Snowflake)
	u.see("▸ Database", "· INGESTION")
	u.press("ing", "down", "enter")
	u.see("· BILLING", "· SALES")
	u.press("sal")
	u.neverSee("BILLING")
	u.press("down", "enter")
	u.see("▸ Table", "· ORDERS")
	u.press("ORD", "enter")

	u.see("● Rows", "40 events → 40 rows", `\[ \] total +ORDER_TOTAL +NUMBER\(38,9\)`)
	u.press("a")
	u.see(`\[x\] order`, `ORDER_TOTAL +NUMBER\(38,9\) +18.5`, "SEQUENCE_NUMBER")
	u.press("enter")
	u.see(`\+ table_name = "ORD"`, `\+   \{ name = "AT", from = ".at", type = "TIMESTAMP_LTZ" \},`)
	if hasGit {
		u.see("git would commit")
	}
	if read(settings.Dir, ".env") != "" {
		t.Error("something was saved before the review")
	}
	u.finishSetUp(`(?s)Make the table INGESTION.SALES.ORD\?.*"ORDER_TOTAL" NUMBER\(38,9\)`, smokeQuestion, startQuestion)
	u.see("orders keeps up", "▸ orders")
	t.Logf("%d keys", u.keys)
	if u.keys > 20 {
		t.Errorf("it took %d keys", u.keys)
	}

	cfg := must(config.Load(settings))
	u.press("q")
	must(u.finish())
	if v := must(ops.Verify(t.Context(), cfg, ops.VerifyOptions{Deep: true})).Mappings[0]; !v.OK || v.Landed != 140 {
		t.Errorf("%+v", v)
	}
	info := must(os.Stat(filepath.Join(settings.Dir, ".env")))
	if info.Mode() != 0o600 || strings.Contains(read(settings.Dir, "config", "evsnow.toml"), key) {
		t.Errorf(".env has mode %s", info.Mode())
	}
}

func TestMistakesAreMarkedAndGoingBackLosesNothing(t *testing.T) {
	b := newTestSandbox(t)
	u, settings := b.newcomer()
	write(t, filepath.Join(settings.Dir, "keys", "the-key.p8"), read(b.config.Snowflake.PrivateKeyFile))
	u.press("enter", "enter")
	u.choose("Next")
	u.see("▸ Namespace +!", "This is required")
	u.goTo("Connection string")
	u.paste(string(b.config.Routes[0].Hub.ConnectionString))
	u.press("enter", "x", "enter")
	u.see("▸ Event hub +! x", "two or more letters")
	u.press("ctrl+u", "orders")
	u.fill("Consumer group", "nobody")
	u.press("enter")
	u.see("● Source", "failed: .*nobody")
	u.fill("Consumer group", "evsnow")
	u.press("enter")

	u.see("▸ Account")
	u.press("sandbox-local", "enter", "EVSNOW", "enter")
	u.paste("ver:1-hint:123-swordfish")
	u.see("this looks like a token")
	u.neverSee("swordfish")
	u.press("ctrl+u")
	u.choose("Make a key pair")
	u.see("● Snowflake", "The public key")
	u.press("y", "esc")
	if statement := <-u.copied; !strings.HasPrefix(statement, `ALTER USER "EVSNOW" SET RSA_PUBLIC_KEY = 'MII`) {
		t.Errorf("copied %q", statement)
	}
	u.choose("Log in")
	u.see("Private key file +snowflake_key.p8", "failed: Snowflake refused the login")
	u.choose("Go on without the test")
	u.see("▸ Warehouse", "No list, so type the name: Snowflake refused")
	u.press("COMPUTE_WH", "enter", "INGESTION", "enter", "SALES", "enter", "orders;", "enter")
	u.see("Table +! orders;")
	u.press("backspace", "esc", "esc")
	u.see("● Source", "Consumer group +evsnow")
	u.press("ctrl+c")
	u.see("changes that are not saved")
	u.press("n")
	u.choose("Next")
	u.see("● Snowflake")
	u.choose("Go on without the test")
	u.see("Schema +SALES", "Table +orders")
	u.press("enter")
	u.see("There is no sample event")
	u.press("b", "n", "ctrl+u", "PAYLOAD", "enter", "enter")
	u.finishSetUp()

	u.see("✗ Log in to Snowflake", "An administrator may have to run this", "ALTER USER")
	u.press("w")
	u.see("Saved as")
	if saved := read(must(filepath.Glob(filepath.Join(settings.Dir, "evsnow-admin-*.sql")))[0]); !strings.HasPrefix(saved, "ALTER USER") {
		t.Errorf("saved %q", saved)
	}
	u.press("e")
	u.fill("Private key file", "k")
	u.press("tab", "tab")
	u.see("keys/the-key.p8▏")
	u.press("enter")
	u.see("Table +orders")
	u.press("enter")
	u.see(`\[x\] the whole body`)
	u.press("enter")
	u.finishSetUp()
	// The table that is there has other columns.
	u.see("✓ Log in", "✗ Make the table", "Press e to name a new table")
	u.press("e")
	u.fill("Table", "BODIES")
	u.press("enter", "enter")
	u.finishSetUp(`(?s)"PAYLOAD" VARIANT.*"SEQUENCE_NUMBER" NUMBER`, smokeQuestion, startQuestion)
	u.see("orders keeps up")
}

func TestAKafkaTopicIsPickedAndShapedWithFailuresInView(t *testing.T) {
	b := newTestSandbox(t)
	all := must(config.Load(b.AllSettings()))
	must(ops.Send(t.Context(), all, ops.SendOptions{Mapping: "shop/returns", Lines: strings.NewReader(
		`{"id":"r1","at":1769846400000,"items":[{"n":1},{"n":2.5}]}` + "\n" + `{"id":"skip","at":1769846400001,"items":[{"n":3}]}`)}))
	u, settings := b.newcomer()
	u.press("enter", "down", "enter", "kafka://nowhere")
	u.see("with no scheme", "sasl_password")
	u.press("ctrl+u", all.KafkaSources["SHOP"].Brokers.String(), "enter", " ", " ", " ", "enter")
	u.see("· shop.carts_v1.events", "· shop.returns")
	u.press("ret", "down", "enter")
	u.logIn(b.config.Snowflake)
	u.press("RAW", "enter", "PUBLIC", "enter")
	u.see("without it, one for each topic")
	u.press("enter")

	u.see("2 events → 2 rows")
	u.press("down", " ")
	u.see(`\[x\] id`, "press t and write TIMESTAMP_LTZ ms")
	u.press("t", "ctrl+u", "timestamp_ltz ms", "enter", "n", "ctrl+u", "ID", "enter")
	u.see("Column name", "ID.* (twice|already|two)")
	u.press("ctrl+u", "RETURNED_AT", "enter")
	u.see(`RETURNED_AT +TIMESTAMP_LTZ +2026-01-31T08:00`)
	u.press("down", "s")
	u.see(`\.items\[\]▏`)
	u.press("enter")
	u.see("2 events → 3 rows", `\[ \] n `, `\[x\] \$root.id`)
	u.press("g", "down", "t", "ctrl+u", "NUMBER(5,0)")
	u.see("1 failing")
	u.press("enter", "!")
	u.see("It would be a dead letter: .*column N")
	u.press("enter")
	u.see("1 sample event would not land")
	u.press("n", "t", "ctrl+u", "NUMBER(5,1)", "enter", "w", `$root.id != "skip"`)
	u.see("2 events → 2 rows, 1 filtered")
	u.press("enter", "enter")
	u.see("● Review")
	u.press("y")
	if changes := <-u.copied; !strings.Contains(changes, `+ split = ".items[]"`) || !strings.Contains(changes, `field = "item"`) {
		t.Error(changes)
	}
	u.finishSetUp("CREATE TABLE", smokeQuestion, startQuestion)
	u.see(`/shop__returns .* running`)
	if v := must(ops.Verify(t.Context(), must(config.Load(settings)), ops.VerifyOptions{Deep: true})).Mappings[0]; !v.OK || v.Filtered != 1 {
		t.Errorf("%+v", v)
	}
}

func TestAQueueIsAddedToARunningPipelineWithASampleFromAFile(t *testing.T) {
	bothWays(t, func(t *testing.T, b testSandbox, open func(config.Options) *user) {
		east, settings := must(config.Load(b.AllSettings())).AMQPSources["EAST"], b.settings()
		before := read(settings.File)
		write(t, filepath.Join(settings.Dir, "messages.ndjson"), `{"id":"m1"}`)
		u := open(settings)
		u.see("2 mappings keep up")
		u.press("c")
		u.choose("Add a pipeline")
		u.choose("Solace")
		u.press("tcp://solace:55555")
		u.see("amqp://solace:5672")
		u.press("ctrl+u", east.URL, "enter", east.Username, "enter", string(east.Password), "enter", "orders", "enter")
		u.see(`▸ \[ Log in`)
		u.press("enter")
		u.see("▸ Database")
		u.press("INGESTION", "enter", "PUBLIC", "enter", "MESSAGES", "enter")
		u.see("a queue cannot be looked at")
		u.press("f", "nope", "enter")
		u.see("no such file")
		u.press("ctrl+u", "mes", "tab", "enter")
		u.see("1 event → 1 row")
		u.press("a", "enter")
		u.finishSetUp("CREATE TABLE", "Reload the running pipeline", smokeQuestion, `(?s)✓ Smoke run +PASS.*runs with the new mapping`)
		u.see(`▸ amqp_3 .* elastic +running`, "orders .* running", "Links: amqp_3")
		for line := range strings.Lines(before) {
			if after := read(settings.File); !strings.Contains(after, line) || strings.Contains(after, string(east.Password)) {
				t.Fatalf("saved:\n%s", after)
			}
		}
	})
}

func TestAnEventTableIsSetUpWithANamedConnection(t *testing.T) {
	b := newTestSandbox(t)
	all := must(config.Load(b.AllSettings()))
	c, dir := all.Snowflake, t.TempDir()
	host, port, _ := strings.Cut(strings.TrimPrefix(c.URL, "http://"), ":")
	write(t, filepath.Join(dir, "connections.toml"),
		fmt.Sprintf("[dev]\naccount = %q\nuser = %q\nprivate_key_file = %q\nwarehouse = %q\nhost = %q\nport = %s\nprotocol = 'http'\n",
			c.Account, c.User, c.PrivateKeyFile, c.Warehouse, host, port))
	u := open(t, Options{Settings: config.Options{Dir: dir, Environ: []string{"SNOWFLAKE_HOME=" + dir}}, Wizard: true})
	u.choose("Event table")
	u.press(" ")
	u.see("● Snowflake ─ ○ Source ─ ○ Kafka ─ ○ Review ─ ○ Run", "‹ dev ›", c.Account)
	u.press("enter")
	u.see("Warehouse +COMPUTE_WH")
	u.press("enter", "EVENTS")
	u.see("all three parts")
	u.press("ctrl+u", "observability.public.events", "enter", "observability.public.my_stream", "enter")
	u.see("● Kafka")
	u.press(all.OTLPTargets["COLLECTOR"].Brokers.String(), "enter", " ", " ", " ", "enter")
	u.finishSetUp("CREATE STREAM", smokeQuestion, startQuestion)
	b.inject("telemetry-burst")
	u.press("R")
	u.see(`LOGS +SPANS +METRICS`, ` 500 +300 +200 .*next poll \d\d:\d\d:\d\d`)
}

func TestEachKindCanBePractisedWithOnlyEnter(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"Event Hubs", "Kafka", "Solace", "Event table"} {
		t.Run(kind, func(t *testing.T) {
			if testing.Short() && kind != "Event Hubs" {
				t.Skip("one kind is enough for -short")
			}
			t.Parallel()
			dir := t.TempDir()
			u := open(t, Options{Settings: config.Options{Dir: dir}})
			u.choose("Practise the set-up")
			u.choose(kind)
			const waitsForEnter = `enter (go on|choose|next|save|make it|send them|start)`
			for screen := u.screen(); !strings.Contains(screen, "Start the pipeline"); screen = u.see(waitsForEnter) {
				if strings.Contains(screen, "failed: ") || u.keys > 200 {
					t.Fatal(screen)
				}
				if strings.Contains(screen, "Connecting…") || strings.Contains(screen, "Shaping the sample") {
					continue
				}
				u.press("enter")
			}
			u.see("✓ Smoke run +PASS")
			u.press("enter")
			u.see("evsnow  practice", "1 Mappings", "running")
			if left := must(os.ReadDir(dir)); len(left) > 0 {
				t.Errorf("practice has left %v", left)
			}
		})
	}
}

func TestASilentServiceFreezesNothingAndEscCancelsTheCall(t *testing.T) {
	t.Parallel()
	called, cancelled := make(chan struct{}, 100), make(chan struct{}, 100)
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		called <- struct{}{}
		<-r.Context().Done()
		cancelled <- struct{}{}
	}))
	t.Cleanup(silent.Close)
	dir := t.TempDir()
	environ := []string{"SNOWFLAKE_URL=" + silent.URL, "SNOWFLAKE_HOME=" + dir}
	u := open(t, Options{Settings: config.Options{Dir: dir, Environ: environ}, Wizard: true})
	u.choose("Event table")
	u.press("sandbox-local", "enter", "EVSNOW", "enter", "enter", "a-token", "enter")
	<-called
	u.see("Connecting… esc cancels")
	u.press("esc")
	<-cancelled
	u.see("● Snowflake", "User +EVSNOW")
	u.neverSee("Connecting")
}
