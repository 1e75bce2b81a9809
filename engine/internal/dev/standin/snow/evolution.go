package snow

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// evolved returns the loader for an append. If the table has schema evolution, it first adds a column for each new key.
func (c *catalog) evolved(l *loader, rows []byte) *loader {
	if !l.table.evolves.Load() || !l.byName || l.selection != nil {
		return l
	}
	var additions []addition
	known := maps.Clone(l.targets)
	for line := range bytes.Lines(rows) {
		var members map[string]json.RawMessage
		_ = json.Unmarshal(line, &members) // The loader rejects what is no object.
		for _, key := range slices.Sorted(maps.Keys(members)) {
			if name := strings.ToUpper(key); known[name] == nil {
				known[name] = []int{}
				additions = append(additions, addition{Column{Name: name, Type: typeFor(members[key])}, true})
			}
		}
	}
	if additions == nil {
		return l
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	l.table.locked(func() { l.table.addColumns(additions) })
	c.refreshLoaders(l.table)
	wider, _ := newLoader(l.table, nil) // Only paths can be wrong.
	wider.streamed, wider.pipe = true, l.pipe
	return wider
}

func typeFor(value json.RawMessage) string {
	switch value[0] {
	case '"', 'n':
		return "VARCHAR"
	case 't', 'f':
		return "BOOLEAN"
	case '{', '[':
		return "VARIANT"
	}
	if bytes.ContainsAny(value, ".eE") {
		return "FLOAT"
	}
	return "NUMBER"
}
