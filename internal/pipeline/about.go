package pipeline

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"evsnow/config"
	"evsnow/engine"
	"evsnow/engine/ops"
)

// About is what a console shows of a run's settings. It has no secret.
type About struct {
	Version string
	// Started and Reloaded are those of the engine's snapshots.
	Started, Reloaded time.Time
	// Ends names the first source's server and the account, so that nobody takes production for a test.
	Environment, Ends string
	Files             []string
	// Paths are those of Files, in full.
	Paths    []string
	StateDir string
	Warnings []string
	CanRerun bool
	// Mappings are by name. A Kafka mapping stands for its streams.
	Mappings map[string]AboutMapping
}

// AboutMapping is the part for one mapping.
type AboutMapping struct {
	Target string
	// Settings has each that applies, with its value and where that was set.
	Settings [][2]string
	// SmokeNotice says what a smoke run does. It has {source} and {target}, since those depend on the stream.
	SmokeNotice string
}

// SmokeEvents is how many a console's smoke run sends.
const SmokeEvents = 100

// Mapping takes a mapping's name, or a stream's.
func (a About) Mapping(name string) AboutMapping {
	if m, ok := a.Mappings[name]; ok {
		return m
	}
	mapping, _, _ := strings.Cut(name, "/")
	return a.Mappings[mapping]
}

// Describe gives a run's [About].
var Describe = plain("about", func(_ context.Context, l *Local, _ None) (About, error) {
	now := l.current.Load()
	if now == nil {
		return About{}, errNotRunning
	}
	about := AboutSettings(now.config)
	about.CanRerun = l.Rerun != nil
	if now.engine != nil {
		about.Started, about.Reloaded = now.engine.Snapshot().Started, now.reloaded
	}
	return about, nil
})

// AboutSettings is the part that needs no run.
func AboutSettings(cfg *config.Config) About {
	about := About{
		Version: engine.Version(), Environment: cfg.Environment, StateDir: cfg.StateDir, Mappings: map[string]AboutMapping{},
		// -e may name the .env that is read anyway.
		Files: slices.Compact(slices.Clone(cfg.Files)), Paths: pathsOf(cfg),
	}
	for _, warning := range cfg.Warnings {
		about.Warnings = append(about.Warnings, warning.String())
	}
	for _, r := range cfg.Routes {
		leaves, also := ops.Describe(r).SmokeNotice(SmokeEvents, r.Facts().Server+"/{source}", "{target}")
		about.Mappings[r.Name] = AboutMapping{r.TargetName(), settingsOf(cfg, r), leaves + " " + also}
		if about.Ends == "" {
			about.Ends = endsOf(r)
		}
	}
	return about
}

func pathsOf(cfg *config.Config) (paths []string) {
	for _, file := range cfg.Files {
		if path, err := filepath.Abs(file); err == nil && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func endsOf(r config.Route) string {
	namespace, _, _ := strings.Cut(r.Facts().Server, ".servicebus.")
	if r.Connection == nil {
		return namespace + " → " + r.TargetName()
	}
	account, _ := r.Connection.Address()
	return namespace + " → " + strings.ToLower(account.ID)
}

// settingsOf has the values as validate-config shows them, with secrets hidden.
func settingsOf(cfg *config.Config, r config.Route) (settings [][2]string) {
	tables := []string{
		r.SourcePath, r.SourcePath + ".naming", r.SourcePath + ".registry", r.TargetPath, r.TargetPath + ".s3", r.ConnectionPath, "control", "",
	}
	shorten := strings.NewReplacer(r.SourcePath, "source", r.TargetPath, "target", r.ConnectionPath, "snowflake")
	for _, table := range tables {
		for _, field := range config.Fields(table) {
			if v := cfg.Values[field.Path]; v.Value != nil && !field.Deprecated {
				settings = append(settings, [2]string{shorten.Replace(field.Path), fmt.Sprint(v.Value, "  ← ", v.From)})
			}
		}
	}
	return settings
}
