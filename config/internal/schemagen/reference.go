package main

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/invopop/jsonschema"
)

const introduction = `# Settings

<!-- Generated from config/settings.go by "go generate ./schemas". Edit that file, not this one. -->

Every key of ` + "`evsnow.toml`" + `, with its variable. [Configuration](configuration.md) says how they combine.
In a variable, ` + "`{KEY}`" + ` is the table's key, such as ` + "`EVENTHUBNAME_1` or `SNOWFLAKE_1`" + `.
`

// reference writes a table of settings for each table of the schema, and then those that have no effect.
func reference(schema *jsonschema.Schema) []byte {
	var page, inert bytes.Buffer
	page.WriteString(introduction)
	writeTable(&page, &inert, "", "Top level", "", schema)
	page.WriteString("\n## Settings that have no effect\n\n" +
		"These load, so that Python EvSnow's files do. `evsnow validate-config` lists the ones that you set.\n\n")
	page.WriteString("| Key | Variable | Why |\n|---|---|---|\n" + inert.String())
	return page.Bytes()
}

func writeTable(page, inert *bytes.Buffer, path, title, about string, table *jsonschema.Schema) {
	fmt.Fprintf(page, "\n## %s\n\n", title)
	if about != "" {
		fmt.Fprintf(page, "%s\n\n", about)
	}
	page.WriteString("| Key | Variable | Default | Meaning |\n|---|---|---|---|\n")
	var nested []func()
	var inherited bool
	for key, s := range table.Properties.FromOldest() {
		full := strings.TrimPrefix(path+"."+key, ".")
		from, _ := s.Extras["x-inherits"].(string)
		switch {
		case s.Type == "array" && s.Items.Type == "object":
			nested = append(nested, func() { writeTable(page, inert, full, "`[["+full+"]]`", s.Description, s.Items) })
		case s.Type == "object" && s.PropertyNames != nil:
			nested = append(nested, func() {
				writeTable(page, inert, full+".KEY", "`["+full+".KEY]`", s.Description, s.AdditionalProperties)
			})
		case s.Type == "object" && s.Properties != nil:
			nested = append(nested, func() { writeTable(page, inert, full, "`["+full+"]`", s.Description, s) })
		case strings.HasSuffix(from, "."+key):
			inherited = true
		case s.Deprecated:
			fmt.Fprintf(inert, "| `%s` | %s | %s |\n", full, variables(s), strings.TrimPrefix(s.Description, "Has no effect: "))
		default:
			fmt.Fprintf(page, "| `%s` | %s | %s | %s |\n", key, variables(s), defaultOf(table, key, s), meaning(s))
		}
	}
	if inherited {
		page.WriteString("\nIt also takes every key of `[eventhub_defaults]`, whose variable here is `{KEY}_` and the key in upper case.\n")
	}
	for _, write := range nested {
		write()
	}
}

func variables(s *jsonschema.Schema) string {
	names, _ := s.Extras["x-env"].([]string)
	if names == nil {
		return ""
	}
	return "`" + strings.Join(names, "`, `") + "`"
}

func defaultOf(table *jsonschema.Schema, key string, s *jsonschema.Schema) string {
	for _, required := range table.Required {
		if required == key {
			return "required"
		}
	}
	if s.Default == nil {
		return ""
	}
	return fmt.Sprintf("`%v`", s.Default)
}

func meaning(s *jsonschema.Schema) string {
	text := s.Description
	if s.WriteOnly {
		text += " **Secret.**"
	}
	if len(s.Enum) > 0 {
		choices := make([]string, len(s.Enum))
		for i, choice := range s.Enum {
			choices[i] = fmt.Sprintf("`%v`", choice)
		}
		text += " Choices: " + strings.Join(choices, ", ") + "."
	}
	switch {
	case s.Minimum != "" && s.Maximum != "":
		text += fmt.Sprintf(" From %s to %s.", s.Minimum, s.Maximum)
	case s.Minimum != "":
		text += fmt.Sprintf(" %s or more.", s.Minimum)
	case s.ExclusiveMinimum != "":
		text += fmt.Sprintf(" Above %s.", s.ExclusiveMinimum)
	}
	return text
}
