package wizard

import (
	"cmp"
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
		if slices.ContainsFunc(f.rows, func(r *row) bool { return r.err != nil }) {
			return tea.Batch(ui.Pop(f), ui.Flash(ui.Warn, "What was not valid has been left as it was."))
		}
		return ui.Pop(f)
	}
	return f
}

// offerConnections makes a connection_name a choice among those in Snowflake's connections.toml.
func (w *wizard) offerConnections(r *row) *row {
	if r.Key == "connection_name" {
		r.Choices = w.config.ConnectionNames()
	}
	return r
}
