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

// references are a mapping's keys, each with the end that it names, and its other name.
var references = map[string]struct{ end, alias string }{
	"source": {"source", "event_hub_key"}, "event_hub_key": {"source", "source"},
	"target": {"target", "snowflake_key"}, "snowflake_key": {"target", "target"},
}

// collectionsOf returns where a mapping's source, or its target, may be.
func collectionsOf(end string) (collections []string) {
	for _, k := range kinds() {
		if end == "source" {
			collections = append(collections, k.sources)
		} else {
			collections = append(collections, k.targets)
		}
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
