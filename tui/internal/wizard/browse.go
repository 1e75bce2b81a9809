package wizard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/config"
	"evsnow/tui/internal/ui"
)

// An overview is the way into every setting.
type overview struct {
	*ui.Menu
	w *wizard
}

func (o *overview) Unsaved() bool { return o.w.unsaved() }

func pushing(screen func() ui.Screen) func() tea.Cmd {
	return func() tea.Cmd { return ui.Push(screen()) }
}

func (w *wizard) overview() ui.Screen {
	o := &overview{w: w, Menu: &ui.Menu{Title: "Settings"}}
	o.Actions = func() []ui.Key {
		return []ui.Key{ui.On("back", "leave the wizard", func() tea.Cmd { return w.leave(o) }, "esc")}
	}
	o.Items = func() []ui.Item {
		state := ui.Item{
			Label: "Review and save", Detail: "Nothing has changed.", Do: pushing(func() ui.Screen { return w.review(w.host.Saved) }),
		}
		if w.draft.Changed() {
			state.Detail, state.Tone = "There are changes to save.", ui.Warn
		}
		items := []ui.Item{
			state,
			{Label: "Add a pipeline", Detail: "A source, a target and their mapping, step by step.", Do: pushing(w.kindMenu)},
		}
		for _, f := range config.Fields("") {
			if f.Table || f.Collection {
				help, _, _ := strings.Cut(f.Help, ". ")
				items = append(items, ui.Item{Label: f.Label, Detail: help, Do: pushing(func() ui.Screen { return w.open(f) })})
			}
		}
		items = append(items, ui.Item{
			Label: "General", Detail: "Labels, the state folder and limits.", Do: pushing(func() ui.Screen { return w.table("") }),
		})
		for _, p := range w.errors {
			items = append(items, ui.Item{
				Label: "Error", Detail: cmp.Or(p.Variable, p.Key) + ": " + p.Message, Tone: ui.Bad,
				Do: pushing(func() ui.Screen { return w.fix(p) }),
			})
		}
		return items
	}
	return o
}

func (w *wizard) open(f config.Field) ui.Screen {
	if f.Table {
		return w.table(f.Path)
	}
	return w.collection(f)
}

// fix returns the screen on which a problem can be corrected.
func (w *wizard) fix(p config.Problem) ui.Screen {
	field, known := describe(p.Key)
	table, _ := split(p.Key)
	switch {
	case p.WrongShape || (!known && config.Fields(p.Key) == nil):
		to := strings.TrimPrefix(table+"."+p.Nearest, ".")
		if p.Nearest != "" && w.draft.Text(to) == "" && config.Check(to, w.draft.Text(p.Key)) == nil {
			return ui.Ask("Error", p.String(), "rename it to "+p.Nearest, func() tea.Cmd {
				_ = w.set(to, w.draft.Text(p.Key)) // It has just been checked.
				return w.remove(p.Key)
			})
		}
		return ui.Ask("Error", p.String(), "remove "+keyOf(p.Key), func() tea.Cmd { return w.remove(p.Key) })
	case field.Collection:
		return w.collection(field)
	case config.Fields(p.Key) != nil:
		f := w.table(p.Key)
		f.intro = "This " + p.Message
		return f
	}
	f := w.table(table)
	f.strict = true
	if i := slices.IndexFunc(f.rows, func(r *row) bool { return r.Path == p.Key }); i >= 0 {
		f.selected, f.rows[i].shown = f.rows[i], nil
	}
	return f
}

// table builds the form of any table from the schema.
func (w *wizard) table(path string) *form {
	about, named := describe(path)
	collection, _ := split(path)
	if !named {
		about, _ = describe(collection)
	}
	f := w.form(cmp.Or(path, "General"), cmp.Or(about.Help, "Settings for the whole pipeline."))
	for _, field := range config.Fields(path) {
		switch {
		case (field.Table || field.Collection) && path == "":
		case field.Table || field.Collection:
			f.add(button(field.Label+"…", field.Help, pushing(func() ui.Screen { return w.open(field) })))
		case !field.Deprecated || w.draft.Text(field.Path) != "":
			f.add(w.offerConnections(w.offerKeys(setting(field.Path))))
		}
	}
	switch {
	case path == connection:
		f.add(f.keyButtons()...).add(f.testConnection(path))
	case collection == "snowflake_accounts":
		f.add(f.testConnection(path))
	case slices.Contains(collectionsOf("source"), collection):
		f.add(f.testSource(path))
	case collection == "otlp_targets":
		f.add(f.testTarget(path))
	}
	f.add(f.done())
	f.back = func() tea.Cmd {
		if slices.ContainsFunc(f.rows, func(r *row) bool { return r.wrong != nil }) {
			return tea.Batch(ui.Pop(f), ui.Flash(ui.Warn, "What was not valid has been left as it was."))
		}
		return ui.Pop(f)
	}
	return f
}

// references are a mapping's keys, each with the end that it names, and its other name.
var references = map[string]struct{ end, alias string }{
	"source": {"source", "event_hub_key"}, "event_hub_key": {"source", "source"},
	"target": {"target", "snowflake_key"}, "snowflake_key": {"target", "target"},
}

// collectionsOf returns where a mapping's source, or its target, may be.
func collectionsOf(end string) (collections []string) {
	for _, k := range kinds() {
		collections = append(collections, map[string]string{"source": k.sources, "target": k.targets}[end])
	}
	return slices.Compact(collections)
}

// offerKeys makes a mapping's source and target a choice, under whichever of their two names the file uses.
func (w *wizard) offerKeys(r *row) *row {
	table, key := split(r.Path)
	reference, ok := references[key]
	if !ok || !strings.HasPrefix(table, "mappings.") {
		return r
	}
	for _, collection := range collectionsOf(reference.end) {
		paths, _ := w.draft.Entries(collection)
		for _, path := range paths {
			r.Choices = append(r.Choices, keyOf(path))
		}
	}
	used := w.draft.Text(r.Path) != "" || (w.draft.Text(table+"."+reference.alias) == "" && !strings.HasSuffix(key, "_key"))
	return r.when(func() bool { return used })
}

func (w *wizard) collection(f config.Field) ui.Screen {
	var paths []string
	var next string
	var listed *config.Config
	menu := &ui.Menu{Title: f.Path, Intro: func(width int) []string { return ui.Wrap(ui.Plain, f.Help, width) }}
	menu.Items = func() (items []ui.Item) {
		if listed != w.config {
			listed = w.config
			paths, next = w.draft.Entries(f.Path)
		}
		for _, path := range paths {
			items = append(items, ui.Item{
				Label: keyOf(path), Detail: w.summary(path), Do: pushing(func() ui.Screen { return w.table(path) }),
			})
		}
		return append(items, ui.Item{Label: "Add one", Do: pushing(func() ui.Screen { return w.table(next) })})
	}
	menu.Actions = func() []ui.Key {
		if menu.Cursor >= len(menu.Items())-1 {
			return nil
		}
		path := paths[menu.Cursor]
		return []ui.Key{ui.On("remove", "remove the entry", pushing(func() ui.Screen { return w.askToRemove(path) }), "x")}
	}
	return menu
}

func (w *wizard) askToRemove(path string) ui.Screen {
	question := fmt.Sprintf("Remove %s (%s)?", path, w.summary(path))
	source := cmp.Or(w.draft.Text(path+".source"), w.draft.Text(path+".event_hub_key"))
	_, paired := w.config.Targets[strings.Replace(source, "EVENTHUBNAME_", "SNOWFLAKE_", 1)]
	switch collection, _ := split(path); {
	case collection == "mappings" && paired:
		question += " The hub " + source + " goes too, or it would feed the target of its own number."
		path = "event_hubs." + source
	case slices.Contains(append(collectionsOf("source"), collectionsOf("target")...), collection):
		question += " Any mapping that names it goes too."
	}
	return ui.Ask("Remove", question+" Checkpoints and rows stay.", "remove it", func() tea.Cmd { return w.remove(path) })
}

// summary is an entry's first few values.
func (w *wizard) summary(path string) string {
	var values []string
	for _, f := range config.Fields(path) {
		text, _ := w.config.Values[f.Path].Value.(string)
		if list, ok := w.config.Values[f.Path].Value.(config.List); ok {
			text = list.String()
		}
		if text != "" && len(values) < 3 && f.Key != "channel_name_pattern" {
			values = append(values, text)
		}
	}
	return strings.Join(values, ", ")
}

func (w *wizard) remove(path string) tea.Cmd {
	collection, key := split(path)
	toRemove := []string{path}
	mappings, _ := w.draft.Entries("mappings")
	// From the last, since each removal renumbers those after it.
	for _, mapping := range slices.Backward(mappings) {
		for name, reference := range references {
			namesIt := slices.Contains(collectionsOf(reference.end), collection) && w.draft.Text(mapping+"."+name) == key
			if namesIt && !slices.Contains(toRemove, mapping) {
				toRemove = append(toRemove, mapping)
			}
		}
	}
	w.edits++
	for _, path := range toRemove {
		if err := w.change(func(d *config.Draft) error { return d.Remove(path) }); err != nil {
			return ui.Flash(ui.Bad, err.Error())
		}
	}
	return nil
}

// offerConnections makes a connection_name a choice among those in Snowflake's connections.toml.
func (w *wizard) offerConnections(r *row) *row {
	if r.Key == "connection_name" {
		r.Choices = w.config.ConnectionNames()
	}
	return r
}
