package sandbox

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/Azure/go-amqp"

	"evsnow/engine/internal/dev/sample"
	"evsnow/engine/internal/dev/standin/hubs"
	"evsnow/engine/internal/dev/standin/snow"
)

const shapingFile = "shaping.toml"

const checkoutSettings = `
# Heartbeats are filtered. Each order becomes typed columns, with a hash in place of its address.
[event_hubs.CHECKOUTS]
name = "checkouts"
consumer_group = "$Default"
browse_consumer_group = "browse"

[snowflake_configs.TYPED]
database = "INGESTION"
schema_name = "SALES"
table_name = "CHECKOUTS"
where = '.type != "heartbeat"'
columns = [
  { name = "ORDER_ID", from = ".order.id", type = "VARCHAR" },
  { name = "TOTAL", from = ".order.total", type = "NUMBER(12,2)" },
  { name = "ITEMS", from = ".order.items | length", type = "NUMBER" },
  { name = "CITY", from = ".customer.city", type = "VARCHAR" },
  { name = "CUSTOMER", from = ".customer.email | values | ascii_downcase | sha256", type = "VARCHAR" },
  { name = "PAID_AT", from = ".paid_ms", type = "TIMESTAMP_LTZ", unit = "ms" },
  { name = "PARTITION_ID", field = "partition_id", type = "VARCHAR" },
  { name = "SEQUENCE_NUMBER", field = "sequence_number", type = "NUMBER" },
]

[[mappings]]
source = "CHECKOUTS"
target = "TYPED"
`

// logSettings are not in all.toml, since what evsnow send makes up is no log.
const logSettings = `
# Azure puts many records in one event, and some of them are not quite JSON. An event with no records is filtered.
[event_hubs.INSIGHTS]
name = "insights-logs"
consumer_group = "$Default"
browse_consumer_group = "browse"
repair_json = true

[snowflake_configs.LOGS]
database = "INGESTION"
schema_name = "PUBLIC"
table_name = "RESOURCE_LOGS"
split = ".records[]?"
columns = [
  { name = "LOGGED_AT", from = ".time", type = "TIMESTAMP_LTZ" },
  { name = "OPERATION", from = ".operationName", type = "VARCHAR" },
  { name = "PROPERTIES", from = ".properties", type = "OBJECT" },
  { name = "PARTITION_ID", field = "partition_id", type = "VARCHAR" },
  { name = "SEQUENCE_NUMBER", field = "sequence_number", type = "NUMBER" },
  { name = "ITEM", field = "item", type = "NUMBER" },
]

[[mappings]]
source = "INSIGHTS"
target = "LOGS"
`

// shaped has the hubs whose events are meant to be filtered or split.
type shaped struct {
	checkouts, logs *hubs.Hub
	table           *snow.Table
	made            int
	heartbeats      atomic.Int64
}

func startShaped(account *snow.Server, createHub func(name string) *hubs.Hub) *shaped {
	account.CreateTable("INGESTION", "PUBLIC", "RESOURCE_LOGS", []snow.Column{
		{Name: "LOGGED_AT", Type: "TIMESTAMP_LTZ"}, {Name: "OPERATION", Type: "VARCHAR"},
		{Name: "PROPERTIES", Type: "OBJECT"}, {Name: "ITEM", Type: "NUMBER"},
		{Name: "PARTITION_ID", Type: "VARCHAR"}, {Name: "SEQUENCE_NUMBER", Type: "NUMBER"},
	}...)
	table := account.CreateTable("INGESTION", "SALES", "CHECKOUTS", []snow.Column{
		{Name: "ORDER_ID", Type: "VARCHAR"}, {Name: "TOTAL", Type: "NUMBER(12,2)"}, {Name: "ITEMS", Type: "NUMBER"},
		{Name: "CITY", Type: "VARCHAR"}, {Name: "CUSTOMER", Type: "VARCHAR"}, {Name: "PAID_AT", Type: "TIMESTAMP_LTZ"},
		{Name: "PARTITION_ID", Type: "VARCHAR"}, {Name: "SEQUENCE_NUMBER", Type: "NUMBER"},
	}...)
	return &shaped{checkouts: createHub("checkouts"), logs: createHub("insights-logs"), table: table}
}

// produce needs the sandbox's lock. One in five of the checkouts is a heartbeat.
func (s *shaped) produce(random *rand.Rand, count int) {
	publish := func(hub *hubs.Hub, body []byte) {
		partitions := hub.Partitions()
		_, _ = hub.Publish(partitions[random.IntN(len(partitions))], amqp.NewMessage(body)) // The partition exists.
	}
	for range count {
		s.made++
		if s.made%5 != 0 {
			publish(s.checkouts, sample.Checkout(random, fmt.Sprint("checkout-", s.made), time.Now(), 200+random.IntN(400)))
			continue
		}
		publish(s.checkouts, sample.Heartbeat(random, time.Now()))
		s.heartbeats.Add(1)
		publish(s.logs, sample.ResourceLogs(random, time.Now()))
	}
}

// count leaves out the heartbeats, so that here too all that is produced should land.
func (s *shaped) count() Count {
	heartbeats := s.heartbeats.Load()
	c := Count{Source: "checkouts", Produced: s.checkouts.Produced() - heartbeats}
	c.Landed, c.Rejected = s.table.Counts()
	return c
}
