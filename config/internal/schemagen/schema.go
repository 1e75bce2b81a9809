package main

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/invopop/jsonschema"

	"evsnow/config"
)

func reflectSchema() (*jsonschema.Schema, error) {
	reflector := jsonschema.Reflector{Anonymous: true, DoNotReference: true, RequiredFromJSONSchemaTags: true}
	if err := reflector.AddGoComments("evsnow", "config"); err != nil {
		return nil, err
	}
	schema := reflector.Reflect(config.Settings{})
	schema.Title, schema.Description = "evsnow.toml", "The settings of evsnow. The variables in x-env override the file."
	annotate(schema, reflect.TypeFor[config.Settings](), scope{})
	return schema, nil
}

// A scope is what a table's tags say about the settings in it.
type scope struct {
	prefix, inherits string
	// shared is true within the table that others inherit from.
	shared bool
}

// annotate adds what the reflector has no tags for.
func annotate(table *jsonschema.Schema, t reflect.Type, in scope) {
	var order []string
	for _, field := range reflect.VisibleFields(t) {
		if field.Anonymous || !field.IsExported() {
			continue
		}
		key := field.Tag.Get("json")
		order = append(order, key)
		s := table.Properties.Value(key)
		s.Title, s.Extras = cmp.Or(field.Tag.Get("label"), inWords(key)), map[string]any{}
		if help, where, found := strings.Cut(s.Description, "\nWhere: "); found {
			s.Description, s.Extras["x-where"] = help, where
		}
		inner := scope{
			prefix: field.Tag.Get("prefix"), inherits: field.Tag.Get("inherits"), shared: field.Type == reflect.TypeFor[config.HubOptions](),
		}

		members, memberType := s, field.Type
		switch field.Type.Kind() {
		case reflect.Map:
			members, memberType = s.AdditionalProperties, field.Type.Elem()
			if memberType.Kind() == reflect.Struct {
				s.PropertyNames = &jsonschema.Schema{Pattern: "^[A-Z0-9_]+$"}
			}
			if numbered := field.Tag.Get("numbered"); numbered != "" {
				s.Extras["x-numbered"] = numbered
			}
		case reflect.Slice:
			members, memberType = s.Items, field.Type.Elem()
		}
		if memberType.Kind() != reflect.Struct {
			annotateSetting(s, field, in)
			continue
		}
		annotate(members, memberType, inner)
		if field.Tag.Get("unknown") == "warn" {
			members.AdditionalProperties = nil
		}
	}
	if table.Extras == nil {
		table.Extras = map[string]any{}
	}
	table.Extras["x-order"] = order
}

func annotateSetting(s *jsonschema.Schema, field reflect.StructField, in scope) {
	key := field.Tag.Get("json")
	switch field.Type {
	case reflect.TypeFor[config.Secret]():
		s.WriteOnly, s.Extras["x-secret"] = true, true
	case reflect.TypeFor[config.Identifier]():
		s.Format = "snowflake-identifier"
	}
	if why := field.Tag.Get("inert"); why != "" {
		s.Deprecated, s.Description = true, "Has no effect: "+why+"."
	}
	if inherits := field.Tag.Get("inherits"); inherits != "" {
		s.Extras["x-inherits"] = inherits
	} else if in.inherits != "" && isSharedByHubs(field.Name) {
		s.Extras["x-inherits"] = in.inherits + "." + key
	}

	names, prefix := cmp.Or(field.Tag.Get("env"), strings.ToUpper(key)), in.prefix
	if shared := field.Tag.Get("shared"); in.shared && shared != "" {
		names, prefix = shared, ""
	}
	if names == "-" || prefix == "-" {
		return
	}
	var variables []string
	for name := range strings.SplitSeq(names, ",") {
		if name != "{KEY}" {
			name = prefix + name
		}
		variables = append(variables, name)
	}
	s.Extras["x-env"] = variables
}

func isSharedByHubs(field string) bool {
	_, found := reflect.TypeFor[config.HubOptions]().FieldByName(field)
	return found
}

// spellings are of the words in keys that are not in lower case.
var spellings = strings.Fields("AMQP API CA Hubs ID JSON LLM MB OAuth OTLP S3 SASL TLS URL")

func inWords(key string) string {
	words := strings.Split(key, "_")
	for i, word := range words {
		if at := slices.IndexFunc(spellings, func(s string) bool { return strings.EqualFold(s, word) }); at >= 0 {
			words[i] = spellings[at]
		}
	}
	text := strings.Join(words, " ")
	return strings.ToUpper(text[:1]) + text[1:]
}
