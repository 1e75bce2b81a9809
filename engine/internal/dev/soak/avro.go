//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"math/big"
	"sync"

	"github.com/twmb/avro"

	"evsnow/engine/internal/dev/sample"
	"evsnow/engine/internal/dev/standin/registry"
)

const (
	// Each version of the schema differs only in its doc, so the rows stay those of a JSON basket.
	basketSchema = `{"type":"record","name":"Basket","doc":"version %d","fields":[{"name":"id","type":"long"},
	{"name":"lines","type":{"type":"array","items":{"type":"record","name":"Line","fields":[
		{"name":"sku","type":"string"},{"name":"void","type":"boolean"},{"name":"price","type":"double"},
		{"name":"serial","type":{"type":"bytes","logicalType":"decimal","precision":38,"scale":0}},{"name":"added_ms","type":"long"},
		{"name":"wrap","default":null,"type":["null",{"type":"record","name":"Wrap","fields":[{"name":"gift","type":"boolean"}]}]}]}}}]}`
	// basketsInVersion is how many IDs share one version.
	basketsInVersion = 6000
)

// An avroWriter writes baskets with Confluent's prefix, and registers each version of their schema when it is first needed.
type avroWriter struct {
	registry *registry.Confluent
	schema   *avro.Schema

	mu  sync.Mutex
	ids map[int]int
}

func avroTestbed(seed uint64) (*testbed, func() error, error) {
	a := &avroWriter{
		registry: must(registry.StartConfluent(registry.Options{})), schema: avro.MustParse(fmt.Sprintf(basketSchema, 0)), ids: map[int]int{},
	}
	w := newShapedWorkload("avro", seed, a.body, fmt.Sprintf("format = 'avro'\nregistry.url = %q\n", a.registry.URL()))
	w.moreFaults = map[string]fault{"registry outage": func() bool {
		before := a.registry.Requests()
		defer a.registry.Fail([]registry.Fault{registry.ServerError, registry.Throttle, registry.Hang}[w.intN(3)])()
		// The partition that is furthest on reaches a version that nobody has fetched.
		w.produce(w.longestPartition(), basketsInVersion/basketPartitions, sample.Basket{})
		return w.pause(2, 8) && a.registry.Requests() > before
	}}
	return w.testbed, func() error { w.kafka.Close(); a.registry.Close(); return nil }, nil
}

func (a *avroWriter) schemaID(version int) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ids[version] == 0 {
		a.ids[version] = a.registry.Register(basketTopic+"-value", "avro", fmt.Sprintf(basketSchema, version)).ID
	}
	return a.ids[version]
}

// body gives the basket's JSON the types of the schema.
func (a *avroWriter) body(b sample.Basket) []byte {
	var basket struct {
		Lines []struct {
			SKU     string
			Void    bool
			Price   float64
			Serial  big.Int
			AddedMS int64 `json:"added_ms"`
			Wrap    any
		}
	}
	must(0, json.Unmarshal(b.Body(), &basket))
	lines := make([]any, len(basket.Lines))
	for i, l := range basket.Lines {
		lines[i] = map[string]any{
			"sku": l.SKU, "void": l.Void, "price": l.Price, "serial": new(big.Rat).SetInt(&l.Serial), "added_ms": l.AddedMS, "wrap": l.Wrap,
		}
	}
	return must(a.schema.AppendEncode(sample.ConfluentPrefix(a.schemaID(b.ID/basketsInVersion)), map[string]any{"id": b.ID, "lines": lines}))
}
