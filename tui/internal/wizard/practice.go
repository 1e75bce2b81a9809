package wizard

import (
	"fmt"
	"strings"

	"evsnow/config"
)

// practiceTargets are new objects in the sandbox's database, so that the last step has something to make.
var practiceTargets = map[string]string{"database": "INGESTION", "schema_name": "PUBLIC", "table_name": "MY_EVENTS"}

// practiceValue is what the sandbox has for a row. It is empty unless the user practises, and for a row that needs nothing.
func (g *guide) practiceValue(r *row) string {
	if g.host.Sandbox == nil || r.press != nil || r.isOptional || r.Choices != nil {
		return ""
	}
	path := strings.Replace(r.Path, g.source, g.sources+"."+g.example, 1)
	switch {
	case strings.HasPrefix(path, "snowflake_configs."):
		return practiceTargets[r.Key]
	case r.Key == "include":
		return "shop.returns"
	case strings.HasPrefix(path, "otlp_targets."):
		path = "otlp_targets.COLLECTOR." + r.Key
	}
	switch value := g.host.Sandbox.Values[path].Value.(type) {
	case nil:
		return ""
	case config.Secret:
		return string(value)
	default:
		return fmt.Sprint(value)
	}
}
