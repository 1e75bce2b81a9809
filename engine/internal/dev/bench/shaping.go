//go:build linux

package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/Azure/go-amqp"

	"evsnow/engine/internal/dev/sample"
	"evsnow/engine/internal/dev/standin/snow"
)

// picked are eight columns from a sample order. Two are in its last part, and all of a body is checked in any case.
var picked = []struct{ name, from, columnType string }{
	{"ID", ".id", "VARCHAR"}, {"CUSTOMER", ".customer", "VARCHAR"}, {"STATUS", ".status", "VARCHAR"}, {"CITY", ".city", "VARCHAR(40)"},
	{"SKU", ".items[0].sku", "VARCHAR"}, {"QUANTITY", ".items[0].quantity", "NUMBER"},
	{"PRODUCT", ".items[9].product", "VARCHAR"}, {"PRICE", ".items[9].price", "NUMBER(12,2)"},
}

// filter has three comparisons, and every sample order passes it, so that it saves no work.
const filter = `where = '.status != "heartbeat" and .city != null and .items[0].quantity > 0'` + "\n"

// pickedColumns makes a table for the picked columns, and returns the settings for both.
func (s *setup) pickedColumns(table string) string {
	var columns []snow.Column
	setting := "table_name = '" + table + "'\ncolumns = [\n"
	for _, c := range picked {
		columns = append(columns, snow.Column{Name: c.name, Type: c.columnType})
		setting += fmt.Sprintf("{ name = %q, from = %q, type = %q },\n", c.name, c.from, c.columnType)
	}
	s.Snow.CreateTable("DB", "PUBLIC", table, columns...)
	return setting + "]\n"
}

// newShapedSetup has the files picked.toml and filtered.toml, and a table for both.
func newShapedSetup(events, eventBytes int) *setup {
	s := newSetup(setupOptions{partitions: 8, events: events, eventBytes: eventBytes})
	settings := target + s.pickedColumns("PICKED")
	s.write("picked.toml", []byte(settings))
	s.write("filtered.toml", []byte(settings+filter))
	return s
}

func measureShaping() {
	s := newShapedSetup(200_000, kib)
	defer s.close()
	r := interleave(s.floorCPU, s.productCPU("-c", "picked.toml"), s.productCPU("-c", "filtered.toml"))
	reportCPU(r, 1.2, "eight columns")
	reportFloors("eight columns and a filter", r[2], r[0], 1.75)
}

func measureKafkaShaping() {
	s := newKafkaSetup(1, 8, 400_000)
	defer s.close()
	path := s.write("shaped.toml", []byte(kafkaSettings+s.pickedColumns("PICKED")+filter))
	r := interleave(s.productCPU(), s.cpuOf(nil, "-c", path))
	show("the envelope, µs", r[0])
	show("eight columns and a filter, µs", r[1])
	ratio := r[1].dividedBy(r[0])
	showWithGoal("against the envelope", ratio, ratio.median() <= 1.6, "at most 1.6")
}

// measureShapingSizes gives both sides the same bytes in all, so the ratio is 10 if the cost is in line with the size.
func measureShapingSizes() {
	usual, large := newShapedSetup(200_000, kib), newShapedSetup(20_000, 10*kib)
	defer usual.close()
	defer large.close()
	peak := func(s *setup) func() float64 {
		return func() float64 {
			goal := s.landed() + s.hub.Produced()
			return s.start(nil, "-c", "filtered.toml").peakUntilLanded(s.landed, goal)
		}
	}
	r := interleave(usual.productCPU("-c", "filtered.toml"), large.productCPU("-c", "filtered.toml"), peak(usual), peak(large))
	ratio := r[1].dividedBy(r[0])
	showWithGoal("CPU for each event, 10 KiB against 1 KiB", ratio, ratio.median() <= 10, "at most 10")
	show("peak MB, 1 KiB", r[2])
	reportPeak("10 KiB", r[3].median(), anyEventsMB)
}

// measureInflating gives each partition bodies that inflate to 512 MiB, between ordinary ones.
func measureInflating() {
	const bombs = 32
	s := newShapedSetup(0, 0)
	defer s.close()
	var part bytes.Buffer
	w := gzip.NewWriter(&part)
	must(w.Write(bytes.Repeat([]byte(" "), 1<<20)))
	check(w.Close())
	bomb, random := slices.Repeat(part.Bytes(), 512), rand.New(rand.NewPCG(1, 0))
	for n := range bombs {
		partition := strconv.Itoa(n % 8)
		must(s.hub.Publish(partition, amqp.NewMessage(bomb)))
		must(s.hub.Publish(partition, amqp.NewMessage(sample.Order(random, strconv.Itoa(n), kib))))
	}
	peak := s.start(nil, "-c", "picked.toml").peakUntilLanded(s.landed, bombs)
	reportPeak("bodies that inflate to 512 MiB, on 8 partitions", peak, anyEventsMB)
}
