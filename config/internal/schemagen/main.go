// Schemagen writes the JSON Schema and the reference page from the declarations
// in package config. Run it with `go generate ./schemas`.
package main

import (
	"bytes"
	"encoding/json"
	"log"
	"os"
)

func main() {
	files, err := generate()
	if err != nil {
		log.Fatal(err)
	}
	for path, content := range files {
		if err := os.WriteFile(path, content, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// generate must run in the module's root. It returns each file by its path from there.
func generate() (map[string][]byte, error) {
	schema, err := reflectSchema()
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(schema); err != nil {
		return nil, err
	}
	return map[string][]byte{"schemas/evsnow.schema.json": text.Bytes(), "docs/settings.md": reference(schema)}, nil
}
