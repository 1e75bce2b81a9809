package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const shop = `
[[mappings]]
source = "SHOP"
target = "RAW"
[snowflake_configs.RAW]
database = "RAW"
schema_name = "KAFKA"
[kafka_sources.SHOP]
brokers = ["localhost:9092"]
security_protocol = "PLAINTEXT"
include = ["shop.*", "__*"]
exclude = ["shop.*.dlq"]
`

func placed(t *testing.T, naming string, topics ...string) (lines []string) {
	t.Helper()
	for _, topic := range valid(t, folder(t, tomlPath, shop+"[kafka_sources.SHOP.naming]\n"+naming)).Routes[0].Place(topics) {
		problem, _, _ := strings.Cut(topic.Error, ";")
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprint(topic.Name, " ", topic.Table, " ", topic.Group, " ", problem)), " "))
	}
	return lines
}

func TestTopicsBecomeTables(t *testing.T) {
	const naming = `strip_prefix = "shop."
map = { "shop.old-sales" = "SALES_V1" }
rules = [{ match = "shop.tmp*", skip = true }, { match = "shop.{service}_{variant}.{kind}", table = "{service}__{kind}" }, { match = "shop.deep.{rest*}", table = "d-{rest}" }]
`
	for _, c := range []struct {
		naming       string
		topics, want []string
	}{
		{naming, []string{"shop.old-sales", "shop.sales.dlq", "other", "__consumer_offsets"}, []string{"shop.old-sales SALES_V1 evsnow-sales_v1"}},
		{naming, []string{"shop.sales_v3.log", "shop.sales_v2.log"}, []string{"shop.sales_v2.log SALES__LOG evsnow-sales__log", "shop.sales_v3.log SALES__LOG evsnow-sales__log"}},
		{naming, []string{"shop.pay_plan_v2.log", "shop.x-y_v1.log"}, []string{"shop.pay_plan_v2.log PAY__LOG evsnow-pay__log", "shop.x-y_v1.log X_Y__LOG evsnow-x_y__log"}},
		{naming, []string{"shop.p_q.r.s", "shop.deep.a.b", "shop.tmp"}, []string{"shop.deep.a.b D_A__B evsnow-d_a__b", "shop.p_q.r.s P_Q__R__S evsnow-p_q__r__s", "shop.tmp"}},
		{naming, []string{"shop.sales.log", "shop.sales_v2.log"}, []string{
			"shop.sales.log SALES__LOG evsnow-sales__log it collides with shop.sales_v2.log, as both would go to SALES__LOG",
			"shop.sales_v2.log SALES__LOG evsnow-sales__log it collides with shop.sales.log, as both would go to SALES__LOG",
		}},
		{naming, []string{"shop.1st", "shop.group"}, []string{
			"shop.1st its table would be 1ST, which is not upper-case letters, digits and _, with no digit first", "shop.group its table would be GROUP, which is a reserved word",
		}},
		{naming + `fallback = "MISC"`, []string{"shop.1st", "shop.group"}, []string{"shop.1st MISC evsnow-misc", "shop.group MISC evsnow-misc"}},
		{naming + `table_prefix = "K_"`, []string{"shop.1st", "shop.old-sales"}, []string{"shop.1st K_1ST evsnow-1st", "shop.old-sales K_SALES_V1 evsnow-sales_v1"}},
		{`unmatched = "fail"`, []string{"shop.a"}, []string{`shop.a no rule names its table, and naming.unmatched is "fail"`}},
	} {
		if diff := cmp.Diff(c.want, placed(t, c.naming, c.topics...)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestShardsAreThoseOfSQLLoad(t *testing.T) {
	for table, want := range map[string][4]int{"ORDERS_V1": {0, 0, 0, 5}, "ORDERS__EVENTS": {0, 2, 2, 4}, "PAYMENTS__EVENTS": {1, 2, 2, 7}} {
		if got := [4]int{shardOf(table, 2), shardOf(table, 3), shardOf(table, 4), shardOf(table, 8)}; got != want {
			t.Errorf("%s: %v, want %v", table, got, want)
		}
	}
}

func TestTopicsThatLookAlikeHaveChannelsOfTheirOwn(t *testing.T) {
	r := valid(t, folder(t, tomlPath, strings.Replace(shop, "[kafka", "table_name = 'ALL_OF_IT'\n[kafka", 1))).Routes[0]
	streams := r.Streams(r.Place([]string{"shop.a.b", "shop.a-b", "shop.A.B"}))
	channels := map[string]bool{}
	for _, topic := range streams[0].Stream.Topics {
		channels[streams[0].Channel(topic+"/0")] = true
	}
	if len(streams) != 1 || len(channels) != 3 {
		t.Errorf("%d streams, with %v", len(streams), channels)
	}
}

func TestLaterOverridesWinAndFilesWaitLonger(t *testing.T) {
	r := valid(t, folder(t, tomlPath, strings.Replace(shop, "[kafka", "route = 'stage'\n[kafka", 1)+`topics = [
  { match = "shop.*b", batch_size = 5, start_from = "latest" }, { match = "shop.b", batch_size = 7, batch_timeout_seconds = 0, max_file_mb = 2 },
]`)).Routes[0]
	var got []string
	for _, s := range r.Streams(r.Place([]string{"shop.a", "shop.b"})) {
		got = append(got, fmt.Sprintln(s.Target.BatchSize, s.Pacing.BatchTimeout, s.Target.MaxFileMB, s.Stream.StartFrom, s.Target.Stage().Stored()))
	}
	if diff := cmp.Diff([]string{"100000 60 32 earliest SHOP__A_EVSNOW_STAGE\n", "7 0 2 latest SHOP__B_EVSNOW_STAGE\n"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestKafkaMistakesAreNamed(t *testing.T) {
	for change, want := range map[string]string{
		"SHOP_BROKERS=kafka://u:secret@host:9092":                   "SHOP_BROKERS: each broker is a host and a port",
		`SHOP_INCLUDE=shop\..*`:                                     "is not a glob",
		"SHOP_INCLUDE=":                                             "must not be empty",
		"SHOP_CONSUMER_GROUP=mine":                                  `write "mine-{stream}"`,
		"SHOP_NAMING_MAP=shop.a=lower":                              `write a name such as "T_LOWER"`,
		"EVSNOW_SHARD=1":                                            "1 must be below kafka_sources.SHOP.shards",
		"SHOP_UNWRAP=RECORD_CONTENT=a":                              "RECORD_CONTENT is not a column that takes the key or the value",
		"SHOP_UNWRAP=TOPIC=a":                                       "TOPIC is not a column that takes the key or the value",
		"naming.rules = [{ match = 'a.{b}', table = '{c}' }]":       "{c} is not in the rule's match",
		"naming.rules = [{ match = 'a.(.*)', table = 'T' }]":        "no regular expression",
		"naming.rules = [{ match = 'a' }]":                          "either a table or skip",
		"naming.map = { shop.a = 'A' }":                             "a name that has a dot goes in quotes",
		"[[mappings]]\nsource = 'SHOP'\ntarget = 'RAW'":             "reads the same source as SHOP",
		"SHOP_SECURITY_PROTOCOL=SSL SHOP_TLS_CERT_FILE=client.pem":  "tls_key_file: is required with tls_cert_file",
		"SHOP_SECURITY_PROTOCOL=SASL_SSL SHOP_SASL_USERNAME=ingest": "set SHOP_SASL_PASSWORD in .env",
	} {
		options := folder(t, tomlPath, shop+change)
		if !strings.Contains(change, " = ") {
			options = folder(t, tomlPath, shop)
			options.Environ = strings.Fields(change)
		}
		_, err := Load(options)
		if wantLines(t, err, options, want); strings.Contains(fmt.Sprint(err), "secret") {
			t.Error(err)
		}
	}
}

func TestListsAndPairsAreEditedInPlace(t *testing.T) {
	options := folder(t, tomlPath, shop)
	const at = "kafka_sources.SHOP."
	draft := edit(t, options, at+"include", "a.*, b", at+"naming.map", "a.x=X, b=Y")
	if must(0, draft.Save()); draft.Text(at+"include") != "a.*, b" || draft.Text(at+"naming.map") != "a.x=X, b=Y" {
		t.Errorf("%q and %q", draft.Text(at+"include"), draft.Text(at+"naming.map"))
	}
	if got := valid(t, options).Routes[0].Place([]string{"a.x"}); got[0].Table != "X" {
		t.Errorf("%v from\n%s", got, contentOf(options, tomlPath))
	}
}

func TestTheRecordRowHasItsOwnColumns(t *testing.T) {
	record := strings.Replace(shop, "[kafka_sources", "row_format = \"record\"\n[kafka_sources", 1)
	valid(t, folder(t, tomlPath, record+`unwrap = { RECORD_CONTENT = "after" }`))
}

func TestTablesAreNamedAsSnowflakesConnectorNamesThem(t *testing.T) {
	for topic, want := range map[string]string{
		"clicks": "CLICKS", "my-topic.data": "MY_TOPIC_DATA_679517130", "12345": "_12345_46792755", "a": "A_97", "-a": "__A_1492",
	} {
		if got := connectorName(topic); got != want {
			t.Errorf("%s gives %s, want %s", topic, got, want)
		}
	}
}
