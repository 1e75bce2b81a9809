package config

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"evsnow/config/internal/tomlfile"
)

// A loader walks the schema, and takes each setting from the highest layer that has it.
type loader struct {
	*Config
	dir, file string
	offline   bool
	variables map[string]variable
	document  *tomlfile.Document
	errors    Problems
	// accounts has one Connection for each account, which all its routes share.
	accounts map[string]*Connection
	// overridden has, by hub key, the TOML's namespace for each hub whose namespace EVENTHUB_NAMESPACE has replaced.
	overridden map[string]string
	// invalid holds the paths that have been reported, so that no rule reports them again.
	invalid map[string]bool
}

// newLoader parses the files, but resolves no setting yet.
func (f files) newLoader() *loader {
	l := &loader{
		Config: &Config{Values: map[string]Value{}}, variables: map[string]variable{},
		dir: f.options.Dir, file: f.toml.path, invalid: map[string]bool{}, overridden: map[string]string{},
	}
	for _, file := range []textFile{f.toml, f.dotEnv, f.envFile} {
		if file.stored != nil || file.text != "" {
			l.Files = append(l.Files, file.path)
		}
	}
	const dotEnvLayer, processLayer, envFileLayer, flagLayer = 0, 1, 2, 3
	for _, pair := range f.options.Environ {
		name, value, _ := strings.Cut(pair, "=")
		l.variables[name] = variable{value: value, from: Origin{Variable: name}, layer: processLayer}
	}
	l.readVariables(f.dotEnv, dotEnvLayer)
	l.readVariables(f.envFile, envFileLayer)
	if shard := f.options.Shard; shard != nil {
		l.variables["EVSNOW_SHARD"] = variable{value: strconv.Itoa(*shard), from: Origin{Variable: "--shard"}, layer: flagLayer}
	}
	variables := l.variables
	l.Smart, l.offline, l.exports = f.options.Smart, f.options.Offline, func() map[string]variable { return variables }

	var err error
	l.document, err = tomlfile.Parse(f.toml.text)
	if err != nil {
		syntax, _ := errors.AsType[*tomlfile.Error](err)
		l.errors = append(l.errors, Problem{File: l.file, Line: syntax.Line, Message: syntax.Message})
	} else if version, _ := l.document.Values["format_version"].(int64); version > formatVersion {
		l.fail("format_version", "%d is from a newer evsnow; this one reads up to %d, so run that one", version, formatVersion)
	}
	return l
}

func (f files) resolve() (*Config, error) {
	l := f.newLoader()
	// After a syntax error, other checks would report settings as missing that the broken file does have.
	if len(l.errors) == 0 {
		l.decode(l.table(schema(), place{numbered: true}, l.document.Values))
		l.applyRules()
	}
	l.Warnings, l.Ignored = l.Warnings.inOrder(), l.Ignored.inOrder()
	if len(l.errors) > 0 {
		return l.Config, l.errors.inOrder()
	}
	return l.Config, nil
}

// decode fills the settings from values that have the schema's types.
func (l *loader) decode(tree map[string]any) {
	encoded, err := json.Marshal(tree)
	if err == nil {
		err = json.Unmarshal(encoded, &l.Settings)
	}
	if err != nil {
		l.errors = append(l.errors, Problem{File: l.file, Message: err.Error()})
	}
}

// infer records a value that a rule has worked out.
func (l *loader) infer(path string, value any, from string) {
	l.Values[path] = Value{value, Origin{Inferred: from}}
}

// isSet reports whether the user has given a setting a value, even an invalid one.
func (l *loader) isSet(path string) bool { return l.Values[path].From.isSet() || l.invalid[path] }

// has reports whether a setting has a value that is not empty.
func (l *loader) has(path string) bool {
	value := l.Values[path].Value
	return value != nil && value != "" && value != Secret("")
}
