// Package wizard sets up a pipeline step by step, and edits existing settings. Its forms are built from the schema.
package wizard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/config"
	"evsnow/internal/pipeline"
	"evsnow/tui/internal/ui"
)

// A Host is the console that the wizard runs in.
type Host struct {
	Settings config.Options
	// Saved follows a save of edited settings, and closes the wizard.
	Saved func() tea.Cmd
	// Imported follows the save of an import, and opens the wizard again if those settings lack something.
	Imported func() tea.Cmd
	// HasPipeline is told that the guide has saved one.
	HasPipeline func()
	// Running returns the run that goes on with the earlier settings, or nil.
	Running func() pipeline.Pipeline
	// Restart runs the saved settings in place of any run, and leaves the wizard open. wait returns once they run.
	Restart func() (_ tea.Cmd, wait func(context.Context) error)
	// Finish closes the wizard, and shows a mapping.
	Finish func(mapping string) tea.Cmd
	// Practise opens the wizard again, on a sandbox. It is nil if that cannot be done. Sandbox is set once it has been.
	Practise func() tea.Cmd
	Sandbox  *config.Config
}

// A wizard is a draft, and what it now resolves to.
type wizard struct {
	host   Host
	draft  *config.Draft
	config *config.Config
	errors config.Problems
	// edits counts the user's changes, as opposed to the wizard's own presets.
	edits int
	// changes lead from base, which is what the files had, to the draft.
	base    config.Draft
	changes []func(*config.Draft) error
}

// Open returns the screens to show, the top one last.
func Open(host Host) []ui.Screen {
	draft, err := config.Edit(host.Settings)
	if err != nil {
		return []ui.Screen{&ui.Page{Title: "The settings cannot be read", Content: func(width int) []string {
			return slices.Concat(ui.Wrap(ui.Bad, err.Error(), width), []string{""},
				ui.Wrap(ui.Plain, "The wizard changes nothing in a file that it cannot read. "+
					"Fix this in an editor, then press esc and c.", width))
		}}}
	}
	w := &wizard{host: host, draft: draft, base: *draft}
	w.reload()
	if w.config.IsEmpty() {
		return []ui.Screen{w.kindMenu()}
	}
	screens := []ui.Screen{w.overview()}
	if len(w.errors) > 0 {
		screens = append(screens, w.fix(w.errors[0]))
	}
	return screens
}

func (w *wizard) reload() {
	var err error
	w.config, err = w.draft.Load()
	w.errors, _ = errors.AsType[config.Problems](err)
}

func (w *wizard) unsaved() bool { return w.edits > 0 && w.draft.Changed() }

// change is the one way to alter the draft. It keeps the change, so that it can be made again in a file that someone else has saved.
func (w *wizard) change(apply func(*config.Draft) error) error {
	defer w.reload()
	err := apply(w.draft)
	if err == nil {
		w.changes = append(w.changes, apply)
	}
	return err
}

// redo reads the files again, and makes the same changes in them. It refuses if entries have come or gone, since those have numbers.
func (w *wizard) redo() error {
	draft, err := config.Edit(w.host.Settings)
	if err != nil {
		return err
	}
	base := *draft
	for _, f := range config.Fields("") {
		if !f.Collection {
			continue
		}
		before, _ := w.base.Entries(f.Path)
		if now, _ := draft.Entries(f.Path); !slices.Equal(before, now) {
			return fmt.Errorf("%s has other entries now, so your changes could go to the wrong ones; y copies them", f.Path)
		}
	}
	for _, apply := range w.changes {
		if err := apply(draft); err != nil {
			return err
		}
	}
	*w.draft, w.base = *draft, base
	w.reload()
	return nil
}

// set is for what the user has entered.
func (w *wizard) set(path, text string) error {
	w.edits++
	return w.change(func(d *config.Draft) error { return d.Set(path, text) })
}

// preset fills in a value that no layer has. If the file cannot take it, validation says what is missing.
func (w *wizard) preset(path, text string) {
	if from := w.config.Values[path].From; from.File == "" && from.Variable == "" && w.draft.Text(path) == "" {
		_ = w.change(func(d *config.Draft) error { return d.Set(path, text) })
	}
}

// presetSession is for targets in several schemas. They need a session's database and schema, and any of theirs will do.
func (w *wizard) presetSession() {
	first := slices.IndexFunc(w.config.Routes, func(r config.Route) bool { return r.Target != nil })
	if first >= 0 && w.problem(connection+".database")+w.problem(connection+".schema_name") != "" {
		target := w.config.Routes[first].Target
		w.preset(connection+".database", string(target.Database))
		w.preset(connection+".schema_name", string(target.Schema))
	}
}

// text is a setting's value, from whichever layer. A secret's is masked.
func (w *wizard) text(path string) string {
	if value := w.config.Values[path].Value; value != nil {
		return fmt.Sprint(value)
	}
	return ""
}

// state changes whenever one of some settings does. It has their secrets, and must not be shown.
func (w *wizard) state(paths []string) string {
	var state strings.Builder
	for _, path := range paths {
		value := w.config.Values[path].Value
		if secret, ok := value.(config.Secret); ok {
			value = string(secret)
		}
		fmt.Fprintln(&state, value)
	}
	return state.String()
}

func (w *wizard) is(path string, value any) func() bool {
	return func() bool { return w.config.Values[path].Value == value }
}

func (w *wizard) unset(path string) func() bool {
	return func() bool { return w.text(path) == "" }
}

// has reports whether a setting's text has a part.
func (w *wizard) has(path, part string) func() bool {
	return func() bool { return strings.Contains(w.text(path), part) }
}

// problem returns what is wrong with a setting, given all the others.
func (w *wizard) problem(path string) string {
	i := slices.IndexFunc(w.errors, func(p config.Problem) bool { return p.Key == path })
	switch {
	case i < 0:
		return ""
	case w.errors[i].Missing != "":
		// The rest of its message is advice for someone with an editor.
		return "This " + w.errors[i].Missing + "."
	}
	return w.errors[i].Message
}

// leave closes a screen, after a question if that would lose changes.
func (w *wizard) leave(screen ui.Screen) tea.Cmd {
	if !w.unsaved() {
		return ui.Pop(screen)
	}
	discard := func() tea.Cmd { return ui.Pop(screen) }
	return ui.Push(ui.Ask("Leave the wizard", "The settings have changes that are not saved.", "discard them", discard))
}

func split(path string) (table, key string) {
	i := strings.LastIndex(path, ".")
	return path[:max(i, 0)], path[i+1:]
}

func keyOf(path string) string {
	_, key := split(path)
	return key
}

// describe returns what the schema says of a path, if it knows it.
func describe(path string) (config.Field, bool) {
	table, _ := split(path)
	fields := config.Fields(table)
	if i := slices.IndexFunc(fields, func(f config.Field) bool { return f.Path == path }); i >= 0 {
		return fields[i], true
	}
	return config.Field{}, false
}
