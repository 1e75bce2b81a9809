// Package sample makes up events for the demo, for `evsnow send` and for the benchmarks.
package sample

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

var (
	statuses = strings.Fields("placed paid packed shipped delivered returned")
	cities   = strings.Fields("Lisbon Osaka Nairobi Quito Tallinn Perth Halifax Pune Malmö Kraków")
	products = strings.Fields("kettle lantern notebook scarf compass teapot blanket pencil whisk umbrella")
)

// Order returns a JSON order with the given id, of at least size bytes and not much more.
func Order(dice *rand.Rand, id string, size int) []byte {
	pick := func(words []string) string { return words[dice.IntN(len(words))] }
	b := fmt.Appendf(make([]byte, 0, size+128), `{"id":%q,"customer":"%016x","status":%q,"city":%q,"items":[`, id, dice.Uint64(), pick(statuses), pick(cities))
	for comma := ""; len(b) < size-len("]}"); comma = "," {
		b = fmt.Appendf(b, `%s{"sku":"%012x","product":%q,"quantity":%d,"price":%d.%02d}`,
			comma, dice.Uint64()>>16, pick(products), 1+dice.IntN(5), dice.IntN(200), dice.IntN(100))
	}
	return append(b, "]}"...)
}
