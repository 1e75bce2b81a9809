package importer

import (
	"regexp"
	"slices"
	"strings"

	"evsnow/config"
)

var (
	// reference matches a value that is taken from elsewhere, or SQLLoad's way to write ${ itself.
	reference = regexp.MustCompile(`\$\$\{|\$\{[^}]*\}`)
	// toVariable matches SQLLoad's and Kafka's ${ENV:NAME}, and Spring's ${NAME} and ${NAME:default}.
	toVariable = regexp.MustCompile(`^\$\{(?:(?:ENV|env):([A-Za-z_]\w*)|([A-Z_][A-Z0-9_]*)(?::([^}$"\\]*))?)\}$`)
	// toFile matches Kafka's reference to the whole of a file.
	toFile = regexp.MustCompile(`^\$\{dir(?:ectory)?:([^:}]+):([^:}]+)\}$`)

	// requiredVariable matches a reference in .env that has no default.
	requiredVariable = regexp.MustCompile(`[^\\]\$\{(\w+)\}`)

	inDoubleQuotes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "${", `\${`)
)

func hasReference(text string) bool {
	return reference.MatchString(strings.ReplaceAll(text, "$${", ""))
}

// envValue writes a value for .env, where a reference to a variable keeps its meaning. It fails for any other reference.
func envValue(text string) (_ string, ok bool) {
	value, at := `"`, 0
	for _, found := range reference.FindAllStringIndex(text, -1) {
		value += inDoubleQuotes.Replace(text[at:found[0]])
		at = found[1]
		switch parts := toVariable.FindStringSubmatch(text[found[0]:at]); {
		case text[found[0]:at] == "$${":
			value += `\${`
		case parts == nil:
			return "", false
		case parts[3] != "":
			value += "${" + parts[2] + ":-" + parts[3] + "}"
		default:
			value += "${" + parts[1] + parts[2] + "}"
		}
	}
	return value + inDoubleQuotes.Replace(text[at:]) + `"`, true
}

func (b *builder) addVariable(key string, field config.Field, text string) {
	name := field.Variable
	if file := toFile.FindStringSubmatch(text); file != nil && field.Secret {
		name, text = name+"_FILE", file[1]+"/"+file[2]
	}
	b.hasLoginVariable = b.hasLoginVariable || (strings.HasPrefix(field.Path, connection) && !field.Secret)
	value, ok := envValue(text)
	switch {
	case field.Variable == "":
		b.toDo(key, "set %s; the value comes from outside the file", field.Path)
	case !ok:
		b.toDo(key, "set the variable %s; the value comes from outside the file", name)
	case value == `"${`+name+`}"`:
		b.note(key, Carried, "the variable "+name+", which it has already")
	default:
		b.note(key, Carried, "the variable "+name)
		for _, needed := range requiredVariable.FindAllStringSubmatch(value, -1) {
			b.toDo(key, "it needs the variable %s, as before; without it, that part is empty", needed[1])
		}
		b.variables = append(b.variables, Variable{Name: name, From: b.key(key), line: func() string { return name + "=" + value + "\n" }})
	}
}

// keepLoginWhole moves all of the Snowflake login into variables if a part is there: its table must be complete, or absent.
func (b *builder) keepLoginWhole() {
	if !b.hasLoginVariable {
		return
	}
	b.document.tables = slices.DeleteFunc(b.document.tables, func(t *table) bool { return t.path+"." == connection })
	for _, each := range b.login {
		delete(b.outcomes, each[0])
		b.addVariable(each[0], fieldAt(each[1]), each[2])
	}
}
