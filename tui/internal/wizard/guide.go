package wizard

import (
	"fmt"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/tui/internal/ui"
)

const optional = "optional"

// guide returns the first of the steps that add a hub, a table and the mapping between them.
// If it is all that the wizard shows, leaving it leaves the wizard.
func (w *wizard) guide(alone bool) ui.Screen {
	before, edits := *w.draft, w.edits
	_, hub := w.draft.Entries("event_hubs")
	_, target := w.draft.Entries("snowflake_configs")
	_, mapping := w.draft.Entries("mappings")
	if alone {
		w.preset("control.backend", "sqlite")
	}
	w.preset(hub+".consumer_group", "$Default")
	w.preset(target+".schema_name", "PUBLIC")
	w.preset(mapping+".source", keyOf(hub))
	w.preset(mapping+".target", keyOf(target))

	steps := []*form{w.sourceStep(hub), w.connectionStep(), w.targetStep(target), w.checkpointStep()}
	for i, step := range steps {
		step.title = fmt.Sprintf("Step %d of %d: %s", i+1, len(steps)+1, step.title)
		step.add(button("Next", "", func() tea.Cmd {
			switch {
			case !step.valid():
				return nil
			case i+1 < len(steps):
				steps[i+1].sync()
				return ui.Push(steps[i+1])
			}
			return ui.Push(w.review(fmt.Sprintf("Step %[1]d of %[1]d: Review", len(steps)+1)))
		}))
	}

	first := steps[0]
	first.back = func() tea.Cmd {
		undo := func() tea.Cmd {
			*w.draft, w.edits = before, edits
			w.reload()
			return ui.Pop(first)
		}
		if w.edits == edits {
			return undo()
		}
		return ui.Push(ui.Ask("Leave the set-up", "What you have entered is not saved.", "discard it", undo))
	}
	return first
}

func (w *wizard) is(path string, value any) func() bool {
	return func() bool { return w.config.Values[path].Value == value }
}

func (w *wizard) unset(path string) func() bool {
	return func() bool { return w.config.Values[path].Value == nil }
}

func (w *wizard) sourceStep(hub string) *form {
	namespace := setting(hub + ".namespace").hinting("or paste a connection string")
	namespace.Help = "Paste a connection string from the Azure portal, or give the namespace: its name, its host name or its sb:// address."
	namespace.blames = "eventhub_namespace"
	f := w.form("Source", "Which event hub do the events come from?",
		namespace, setting(hub+".name").hinting("of the hub"), setting(hub+".consumer_group"), setting(hub+".connection_string").hinting(optional),
		setting(hub+".credential_mode").when(w.unset(hub+".connection_string")),
		setting(hub+".starting_position_on_no_checkpoint"),
	)
	return f.add(f.testSource(hub))
}

func (w *wizard) connectionStep() *form {
	const at = connection + "."
	noToken := w.unset(at + "token")
	f := w.form("Snowflake", "How does evsnow log in to Snowflake? It needs a key pair or a token.",
		setting(at+"account").hinting("or paste its URL"), setting(at+"user"),
		setting(at+"private_key_file").hinting("or make a key pair below").when(noToken),
		setting(at+"private_key_password").hinting(optional).when(noToken), setting(at+"token").hinting("in place of a key"),
		setting(at+"role").hinting(optional), setting(at+"warehouse").hinting("to create tables and to check rows"), setting(at+"url").hinting(optional),
	)
	// With nothing entered there is no connection to find fault with, so the form must ask by itself.
	f.rows[0].Required = true
	return f.add(f.keyButtons()...).add(f.testConnection())
}

func (w *wizard) targetStep(target string) *form {
	return w.form("Target", "Which table do they go to, and how?",
		setting(target+".database"), setting(target+".schema_name"), setting(target+".table_name"),
		setting(target+".channel_mode"), setting(target+".pipe_name").hinting(optional),
	)
}

func (w *wizard) checkpointStep() *form {
	f := w.form("Checkpoints", "Where does evsnow note how far it has come?",
		setting("control.backend"), setting("state_dir").when(w.is("control.backend", "sqlite")))
	for _, key := range []string{"host", "port", "user", "auth_mode", "password", "sslmode"} {
		f.add(setting("control.postgres." + key).when(w.is("control.backend", "postgres")))
	}
	onSnowflake := w.is("control.backend", "snowflake")
	f.add(setting("control.ownership_mode").when(onSnowflake), setting(connection+".warehouse").when(onSnowflake))
	for _, key := range []string{"target_db", "target_schema", "target_table"} {
		f.add(setting("control." + key).when(func() bool { return w.config.Control.Backend != "sqlite" }))
	}
	return f
}
