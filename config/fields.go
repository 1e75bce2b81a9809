package config

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Field is what the schema says of one key, which is enough to build a form from.
type Field struct {
	Path, Key, Help string
	// Label is its name in words. Where, if it is not empty, says where to find its value.
	Label, Where string
	// Variable also sets it. A few settings have none.
	Variable string
	// Table has fields of its own. Collection holds tables, by key or by index.
	Table, Collection bool
	// Choices lists the values, if there are only a few.
	Choices                      []string
	Required, Secret, Deprecated bool
}

// Fields describes the keys of the table at a dotted path, in order. The path of the top level is "".
func Fields(path string) []Field {
	table, _ := schema().find(path)
	if table == nil || table.Properties == nil {
		return nil
	}
	fields := make([]Field, len(table.Order))
	for i, key := range table.Order {
		n := table.Properties[key]
		fields[i] = Field{
			Path: join(path, key), Key: key, Help: n.Description, Label: n.Title, Where: n.Where,
			Table: n.Properties != nil, Collection: n.Entries != nil || n.Items != nil,
			Choices: slices.Clone(n.Enum), Required: slices.Contains(table.Required, key), Secret: n.Secret, Deprecated: n.Deprecated,
		}
		if names := variablesOf(fields[i].Path); len(names) > 0 && n.isSetting() {
			fields[i].Variable = names[0]
		}
		if n.Type == "boolean" {
			fields[i].Choices = []string{"true", "false"}
		}
	}
	return fields
}

// Check says what is wrong with text as the value at path, as [Draft.Set] would. It cannot know of rules that span settings.
func Check(path, text string) error {
	_, err := parseInput(path, text)
	return err
}

// An assignment is a value for a path. Nil unsets it.
type assignment struct {
	path  string
	value any
}

func parent(path string) string { return path[:max(strings.LastIndex(path, "."), 0)] }

// parseInput turns what someone typed or pasted into the values that they meant.
func parseInput(path, text string) ([]assignment, error) {
	n, _ := schema().find(path)
	switch {
	case n == nil || !n.isSetting():
		return nil, errors.New("there is no such setting")
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return nil, errors.New("this is not text")
	case text == "" || (!n.Secret && strings.TrimSpace(text) == ""):
		return []assignment{{path, nil}}, nil
	case n.Format == "eventhub-namespace" && strings.Contains(text, "="):
		return parsePastedConnectionString(path, strings.TrimSpace(text))
	case n.Format == "eventhub-namespace" && hostIn.MatchString(strings.TrimSpace(text)):
		text = namespaceIn(strings.TrimSpace(text))
	case n.Format == "snowflake-account":
		text = strings.TrimSpace(text)
		if account, err := parseAccount(text); err == nil && !accountSyntax.MatchString(strings.ToLower(text)) {
			text = accountName(text, account)
		}
	}
	value, err := n.accept(text)
	return []assignment{{path, value}}, err
}

// accountName is a pasted URL as an account, if that still leads to the same place.
func accountName(url string, account Account) string {
	name := strings.TrimSuffix(account.URL.Host, ".snowflakecomputing.com")
	if again, err := parseAccount(name); err == nil && again.ID == account.ID {
		return name
	}
	return url
}

func parsePastedConnectionString(path, text string) ([]assignment, error) {
	parsed, err := parseConnectionString(text)
	if err != nil {
		return nil, err
	}
	var namespace any
	if checkNamespace(parsed.host) == nil {
		namespace = parsed.host
	}
	hub := parent(path)
	if hub == "" {
		return []assignment{{path, namespace}, {"eventhub_defaults.connection_string", text}}, nil
	}
	assignments := []assignment{{path, namespace}, {hub + ".connection_string", text}}
	if parsed.hub != "" {
		assignments = append(assignments, assignment{hub + ".name", parsed.hub})
	}
	return assignments, nil
}
