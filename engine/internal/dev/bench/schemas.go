//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/Azure/go-amqp"

	"evsnow/engine/internal/dev/sample"
	"evsnow/engine/internal/dev/standin/registry"
	"evsnow/engine/internal/dev/standin/snow"
	"evsnow/engine/internal/event/schema"
	"evsnow/engine/internal/transform/decode"
	"evsnow/engine/internal/transform/encode"
)

// These are the schemas of a [sample.Order].
const (
	orderAvro = `{"type":"record","name":"Order","fields":[{"name":"id","type":"string"},{"name":"customer","type":"string"},
		{"name":"status","type":"string"},{"name":"city","type":["null","string"]},
		{"name":"items","type":{"type":"array","items":{"type":"record","name":"Item","fields":[
			{"name":"sku","type":"string"},{"name":"product","type":"string"},{"name":"quantity","type":"int"},
			{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":12,"scale":2}}]}}}]}`
	orderProto = `syntax = "proto3";
		message Order { string id = 1; string customer = 2; string status = 3; string city = 4; repeated Item items = 5; }
		message Item { string sku = 1; string product = 2; int32 quantity = 3; double price = 4; }`
)

func measureAvro()     { measureFormat(schema.Avro, orderAvro) }
func measureProtobuf() { measureFormat(schema.Protobuf, orderProto) }

// measureFormat has events that are 1 KiB as they are sent, and so much larger as JSON.
func measureFormat(format, text string) {
	const events, distinct = 200_000, 5000
	s := newShapedSetup(0, 0)
	defer s.close()
	schemas := must(registry.StartConfluent(registry.Options{}))
	defer schemas.Close()
	id := schema.ID{Number: uint32(schemas.Register("orders-value", format, text).ID)}
	encoder := must(encode.Registered("orders", id, must(decode.Parse(schema.Definition{Format: format, Text: text})), false))

	random, jsonBytes := rand.New(rand.NewPCG(1, 0)), kib
	order := func(n int) []byte { return must(encoder.Body(sample.Order(random, strconv.Itoa(n), jsonBytes))) }
	for len(order(0)) < kib {
		jsonBytes += 20
	}
	// A batch of the floor has 1,000 events, so it never compresses one twice.
	bodies := make([][]byte, distinct)
	for n := range events {
		if n < distinct {
			bodies[n] = order(n)
		}
		must(s.hub.Publish(strconv.Itoa(n/distinct%8), amqp.NewMessage(bodies[n%distinct])))
	}
	s.env = append(s.env, "EVENTHUBNAME_1_FORMAT="+format, "EVENTHUBNAME_1_REGISTRY_URL="+schemas.URL())
	show("bytes of an event as JSON", fmt.Sprint(jsonBytes))
	reportCPU(interleave(s.floorCPU, s.productCPU("-c", "picked.toml")), 1.75, "eight columns")
}

// measureManySchemas gives each event a schema of its own, with a field that no other has, and a table with auto_columns.
func measureManySchemas() {
	const count = 10_000
	s := newShapedSetup(0, 0)
	defer s.close()
	schemas := must(registry.StartConfluent(registry.Options{}))
	defer schemas.Close()
	for n := range count {
		text := strings.Replace(orderProto, "string id = 1;", fmt.Sprintf("int32 field_%d = 1;", n), 1)
		// The zero is for the file's first message.
		body := append(sample.ConfluentPrefix(schemas.Register(strconv.Itoa(n), schema.Protobuf, text).ID), 0, 8, 1)
		must(s.hub.Publish(strconv.Itoa(n%8), amqp.NewMessage(body)))
	}
	s.Snow.CreateTable("DB", "PUBLIC", "PICKED", snow.Column{Name: "_EXTRA", Type: "VARIANT"})
	settings := s.write("auto.toml", []byte(target+"table_name = 'PICKED'\nauto_columns = true\n"))
	env := []string{"EVENTHUBNAME_1_FORMAT=protobuf", "EVENTHUBNAME_1_REGISTRY_URL=" + schemas.URL()}
	reportPeak("10,000 schemas and keys", s.start(env, "-c", settings).peakUntilLanded(s.landed, count), anyEventsMB)
	columns := len(s.Snow.Exec("DESCRIBE TABLE DB.PUBLIC.PICKED"))
	showWithGoal("the table's columns", columns, columns <= 500, "at most 500")
}
