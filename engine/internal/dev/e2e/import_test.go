//go:build unix

package e2e

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"evsnow/engine/internal/dev/standin/queues"
	"evsnow/engine/internal/dev/standin/snow"
)

// importSample imports one of the importer's samples, with some texts replaced. Of the rig's settings it keeps only Snowflake's URL.
func (r *rig) importSample(name string, replace ...string) *process {
	text := string(must(os.ReadFile(filepath.Join("..", "..", "..", "..", "internal", "importer", "testdata", name))))
	must(0, os.RemoveAll(filepath.Join(r.dir, "config")))
	r.env = map[string]string{"SNOWFLAKE_URL": r.Snow.URL()}
	file := r.write(name, strings.NewReplacer(replace...).Replace(text))
	p := r.evsnow(0, "import", file, "--out", "config/evsnow.toml", "--env-out", ".env")
	if info := must(os.Stat(filepath.Join(r.dir, ".env"))); info.Mode().Perm() != 0o600 {
		r.t.Errorf(".env has the mode %v", info.Mode())
	}
	return p
}

// commitAs commits an offset on each partition of a topic, as another program would.
func (k *kafkaRig) commitAs(group, topic string, next int64) {
	client := must(k.kafka.Client())
	defer client.Close()
	var offsets kadm.Offsets
	for _, p := range k.kafka.PartitionInfos(topic) {
		offsets.AddOffset(topic, p.Partition, next, -1)
	}
	must(0, kadm.NewClient(client).CommitAllOffsets(context.Background(), group, offsets))
}

// wantTables takes each table's count of rows, and the columns that all of them have.
func (k *kafkaRig) wantTables(want map[string]int, columns string) {
	k.t.Helper()
	got := map[string]int{}
	for name, table := range k.Snow.Tables("RAW", "KAFKA") {
		got[name] = len(table.Rows())
		var names []string
		for _, row := range k.Snow.Exec(`DESCRIBE TABLE RAW.KAFKA."` + name + `"`) {
			names = append(names, row[0])
		}
		if slices.Sort(names); strings.Join(names, " ") != columns {
			k.t.Errorf("%s has the columns %v", name, names)
		}
	}
	if !maps.Equal(got, want) {
		k.t.Errorf("the tables have %v rows, want %v", got, want)
	}
}

func (r *rig) keyAsOneLine() string {
	lines := strings.Split(strings.TrimSpace(string(r.KeyPEM)), "\n")
	return strings.Join(lines[1:len(lines)-1], "")
}

func TestSQLLoadsFileIsImportedAndGoesOnWhereItStopped(t *testing.T) {
	k := newKafkaRig(t, "named", snow.Options{})
	for _, topic := range strings.Fields("shop.orders_v2.events shop.old-carts shop.refunds shop.stock.levels shop.orders.dlq") {
		k.fill(topic, 5)
	}
	k.commitAs("sqlload-orders__events", "shop.orders_v2.events", 3)
	k.commitAs("sqlload-carts", "shop.old-carts", 4)
	wantText(t, &k.importSample("sqlload.toml", "MARKER-token", k.Snow.IssuePAT()).stderr, "Where SQLLoad stopped")
	k.env["OLD_BROKERS"] = k.kafka.Brokers()
	k.evsnow(0, "run", "--until-caught-up")
	// Without a commit SQLLoad starts at the end, unless the topic has a setting of its own.
	k.wantTables(map[string]int{"K_ORDERS__EVENTS": 4, "K_CARTS": 2, "K_REFUNDS": 10, "K_STOCK__LEVELS": 0},
		"DATE EXPORTED_AT KAFKA_OFFSET KAFKA_PARTITION KAFKA_TIMESTAMP KAFKA_TIMESTAMP_TYPE KEY TOPIC VALUE")
	if got := text(k.tableRows("K_REFUNDS")[0].Values["VALUE"]); got != "0" {
		t.Errorf("the unwrapped value is %s", got)
	}
}

func TestTheConnectorsJSONIsImportedAndGoesOnWhereItStopped(t *testing.T) {
	k := newKafkaRig(t, "named", snow.Options{})
	for topic, next := range map[string]int64{"clicks": 5, "shop.orders_v2.events": 3, "shop.old-carts": 4} {
		k.fill(topic, 5)
		k.commitAs("connect-loader", topic, next)
	}
	must(0, k.kafka.Produce(t.Context(), &kgo.Record{Topic: "clicks", Key: []byte("a tombstone")}))
	k.importSample("connector.json", "MARKER-key", k.keyAsOneLine())
	wantText(t, &k.evsnow(1, "validate-config").stdout, "brokers")
	k.env["KAFKA_BROKERS"], k.env["KAFKA_SECURITY_PROTOCOL"] = k.kafka.Brokers(), "PLAINTEXT"

	connector := must(k.kafka.Client(kgo.ConsumerGroup("connect-loader"), kgo.DisableAutoCommit(),
		kgo.ConsumeTopics("clicks", "shop.orders_v2.events", "shop.old-carts")))
	must(0, connector.PollFetches(t.Context()).Err())
	wantText(t, &k.evsnow(1, "run", "--until-caught-up").stderr, "connect-loader still runs")
	connector.Close()

	k.evsnow(0, "run", "--until-caught-up")
	k.wantTables(map[string]int{"CLICKS": 0, "SHOP_ORDERS_V2_EVENTS_1627180009": 4, "CARTS": 2}, "RECORD_CONTENT RECORD_METADATA")
	row := k.tableRows("CARTS")[0].Values
	wantText(t, string(row["RECORD_CONTENT"])+string(row["RECORD_METADATA"]), `"n":4`, `"topic":"shop.old-carts"`)
	// A partition with nothing new has a commit of its own too, since Kafka will expire the connector's.
	if got := k.committed("clicks", "clicks", 1); got != 5 {
		t.Errorf("an idle partition's commit is %d", got)
	}
}

func TestTheConnectorsPropertiesAreImportedWithAColumnForEachKey(t *testing.T) {
	k := newKafkaRig(t, "named", snow.Options{})
	for _, topic := range strings.Fields("shop.carts shop.gift-cards shop.gift-wraps shop.other") {
		k.fill(topic, 1)
	}
	k.kafka.AcceptLogins("PLAIN", func(login []byte) bool { return string(login) == "\x00loader\x00"+`MARKER $HOME "x" #1` })
	k.importSample("connector.properties")
	k.env["KAFKA_BROKERS"], k.env["OLD_KEY"] = k.kafka.Brokers(), k.keyAsOneLine()
	k.evsnow(0, "run", "--until-caught-up")
	k.wantTables(map[string]int{"shop.carts": 2, "GIFTS": 4},
		"N PARTITION RECORD_METADATA _EXTRA _ITEM _KAFKA_OFFSET _KAFKA_PARTITION _TOPIC")
}

func TestTheMicroIntegrationsFileIsImportedAndRuns(t *testing.T) {
	q := newQueueRig(t, "named", queues.Options{})
	for _, name := range []string{"orders", "returns"} {
		q.broker.Create(name, "")
		q.env["EAST_QUEUE"] = name
		q.publish(&amqp.Message{
			Data: [][]byte{[]byte(`{"lines":[{"price":9.50}]}`)}, ApplicationProperties: map[string]any{"tenant": "acme"},
			Properties: &amqp.MessageProperties{CorrelationID: "c-1"},
		})
	}
	q.importSample("application.yml", "MARKER-password", queues.Password, "ORDERS", "SALES")
	q.env["SOLACE_0_URL"], q.env["SOLACE_1_URL"] = q.broker.URL(), q.broker.URL()
	q.evsnow(0, "apply")
	q.evsnow(0, "run", "--until-caught-up")
	for name, want := range map[string]string{
		"SALES":   `{"order":{"total due":9.50},"origin":"east","tenant":"acme"} {"id": "c-1"}`,
		"RETURNS": `{"lines":[{"price":9.50}]} {}`,
	} {
		q.table = q.Snow.Tables("DB", "PUBLIC")[name]
		q.awaitRows(1)
		if row := q.table.Rows()[0].Values; len(row) != 2 || string(row["RECORD_CONTENT"])+" "+string(row["RECORD_METADATA"]) != want {
			t.Errorf("%s has %s", name, row)
		}
	}
}
