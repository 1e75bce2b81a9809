// Package schemas holds the JSON Schema of evsnow.toml, which is generated from the types in package config.
package schemas

import _ "embed"

//go:generate go run -C .. ./config/internal/schemagen

//go:embed evsnow.schema.json
var schema string

// JSON returns the schema.
func JSON() []byte { return []byte(schema) }
