// Package config loads, checks and edits evsnow's settings. It reads the TOML
// and the .env of Python EvSnow as they are.
package config

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// formatVersion is the newest that can be read. A change to what a setting means needs a new one.
const formatVersion = 1

// Options say where the settings are. From lowest to highest, the layers are:
// defaults, the TOML file, .env, Environ, and EnvFile.
type Options struct {
	// Dir is where relative paths start. By default it is the working folder.
	Dir string
	// File must exist if it is given. By default config/evsnow.toml is read, if it is there.
	File string
	// EnvFile must exist if it is given. The .env in Dir is read either way.
	EnvFile string
	// Environ is the process's environment, as from [os.Environ]. Nil is an empty one.
	Environ []string
	// Smart says that smart retry is wanted, and so that its variables are read.
	Smart bool
	// Offline says that nothing will be connected to, so no login and no broker's address is needed.
	Offline bool
	// Shard, if not nil, overrides the setting.
	Shard *int
}

// A Config is the settings as resolved, with what follows from them.
type Config struct {
	Settings
	// Smart is as in the options.
	Smart bool
	// Files are those that were read.
	Files []string
	// Routes has the route of each mapping to run, in order.
	Routes []Route
	// Values holds every setting by its dotted path, such as event_hubs.EVENTHUBNAME_1.name or mappings.0.source.
	Values map[string]Value
	// Warnings do not stop a run. Ignored lists the settings that are set but have no effect.
	Warnings, Ignored Problems

	// exports returns every variable. They are behind a function so that printing a Config cannot show them.
	exports func() map[string]variable
}

// Load never connects to anything. Its error is [Problems], with all that is
// wrong; the Config then holds whatever could be resolved, and must not be run.
func Load(options Options) (*Config, error) {
	files, problems := readFiles(options, false)
	if len(problems) > 0 {
		return &Config{Values: map[string]Value{}, exports: func() map[string]variable { return nil }}, problems
	}
	return files.resolve()
}

// IsEmpty reports whether there is no source and no target.
func (c *Config) IsEmpty() bool {
	return !hasEntries(&c.Settings, sourceKinds) && !hasEntries(&c.Settings, targetKinds)
}

// UsesControl reports whether any mapping keeps its checkpoints where [Control] says. Only hubs do.
//
// Deprecated: This is for evsnow's own use, and has no replacement.
func (c *Config) UsesControl() bool {
	return slices.ContainsFunc(c.Routes, func(r Route) bool {
		kind := r.sourceKind()
		return kind != nil && kind.usesControl()
	})
}

// Export puts the variables from .env files into the process's environment,
// where libraries look for such things as AZURE_CLIENT_ID and HTTPS_PROXY.
func (c *Config) Export() error {
	for name, v := range c.exports() {
		if v.from.File != "" && !v.alias {
			if err := os.Setenv(name, v.value); err != nil {
				return err
			}
		}
	}
	return nil
}

// files are the layers that are on disk. Those that do not exist are empty.
type files struct {
	options               Options
	toml, dotEnv, envFile textFile
}

// readFiles reads each layer. With toWrite, a named file that does not exist counts as empty, since it is about to be written.
func readFiles(options Options, toWrite bool) (files, Problems) {
	var problems Problems
	read := func(path string, optional bool) textFile {
		file, err := readText(localPath(options.Dir, path))
		if isAllowed := (optional || toWrite) && errors.Is(err, fs.ErrNotExist); err != nil && !isAllowed {
			problems = append(problems, Problem{File: file.path, Message: err.Error()})
		}
		return file
	}
	f := files{options: options, toml: read(cmp.Or(options.File, filepath.Join("config", "evsnow.toml")), options.File == "")}
	// Python users often keep a virtual environment under this name.
	if info, err := os.Stat(localPath(options.Dir, ".env")); err == nil && info.IsDir() {
		f.dotEnv.path = localPath(options.Dir, ".env")
	} else {
		f.dotEnv = read(".env", true)
	}
	if options.EnvFile != "" {
		f.envFile = read(options.EnvFile, false)
	}
	return f, problems
}
