package wizard

import (
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/tui/internal/ui"
)

const optional = "optional"

// A kind is a kind of pipeline that the guide can add.
type kind struct {
	label, about string
	// sources and targets are its collections, and steps are for the entries at two paths in them.
	sources, targets string
	steps            func(w *wizard, source, target string) []*form
}

var kinds = []kind{
	{"Event Hubs", "An Azure event hub into a Snowflake table.", "event_hubs", "snowflake_configs", (*wizard).hubSteps},
	{"Kafka", "Kafka topics, each into a Snowflake table.", "kafka_sources", "snowflake_configs", (*wizard).kafkaSteps},
	{"Solace", "A queue, over AMQP 1.0, into a Snowflake table.", "amqp_sources", "snowflake_configs", (*wizard).queueSteps},
	{"Event table", "A Snowflake event table out to Kafka, as OTLP.", "event_table_sources", "otlp_targets", (*wizard).exportSteps},
}

// guide returns the way to add a source, a target and the mapping between them.
// If it is all that the wizard shows, leaving it leaves the wizard.
func (w *wizard) guide() ui.Screen {
	return &ui.Menu{
		Title: "A new pipeline",
		Intro: func(width int) []string { return ui.Wrap(ui.Plain, "Where do the events come from?", width) },
		Items: func() (items []ui.Item) {
			for _, k := range kinds {
				items = append(items, ui.Item{Label: k.label, Detail: k.about, Do: pushing(func() ui.Screen { return w.firstStep(k) })})
			}
			return items
		},
	}
}

func (w *wizard) firstStep(k kind) ui.Screen {
	before, edits := *w.draft, w.edits
	_, source := w.draft.Entries(k.sources)
	_, target := w.draft.Entries(k.targets)
	_, mapping := w.draft.Entries("mappings")
	if w.config.IsEmpty() {
		w.preset("control.backend", "sqlite")
	}
	steps := k.steps(w, source, target)
	w.preset(mapping+".source", keyOf(source))
	w.preset(mapping+".target", keyOf(target))
	steps[0].sync()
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

func (w *wizard) hubSteps(hub, target string) []*form {
	w.preset(hub+".consumer_group", "$Default")
	namespace := setting(hub + ".namespace").hinting("or paste a connection string")
	namespace.Help = "Paste a connection string from the Azure portal, or give the namespace: its name, its host name or its sb:// address."
	namespace.blames = "eventhub_namespace"
	f := w.form("Source", "Which event hub do the events come from?",
		namespace, setting(hub+".name").hinting("of the hub"), setting(hub+".consumer_group"), setting(hub+".connection_string").hinting(optional),
		setting(hub+".credential_mode").when(w.unset(hub+".connection_string")),
		setting(hub+".starting_position_on_no_checkpoint"),
	)
	return []*form{f.add(f.testSource(hub)), w.connectionStep(), w.targetStep(target, ""), w.checkpointStep()}
}

func (w *wizard) kafkaSteps(source, target string) []*form {
	f := w.form("Source", "Which topics do the records come from?", w.clusterRows(source)...)
	f.add(setting(source+".include").hinting("such as shop.*"), setting(source+".exclude").hinting(optional), setting(source+".start_from"))
	return []*form{f.add(f.testSource(source)), w.connectionStep(), w.targetStep(target, "without it, one for each topic")}
}

func (w *wizard) queueSteps(source, target string) []*form {
	f := w.form("Source", "Which queue do the messages come from?",
		setting(source+".url").hinting("amqps://host:5671"), setting(source+".queue"), setting(source+".username"), setting(source+".password"),
		setting(source+".headers").hinting("optional: id=solace_correlationId"))
	f.add(settings(source, w.has(source+".url", "amqps"), "tls_server_name", "tls_ca_file", "tls_cert_file", "tls_key_file")...)
	into := w.targetStep(target, "")
	into.rows = slices.DeleteFunc(into.rows, func(r *row) bool { return r.Key == "channel_mode" })
	return []*form{f.add(f.testSource(source)), w.connectionStep(), into}
}

// exportSteps begin with the login, which the source's test needs.
func (w *wizard) exportSteps(source, target string) []*form {
	from := w.form("Source", "Which event table do the rows come from? Plan and apply make its stream.",
		setting(source+".event_table").hinting("DATABASE.SCHEMA.TABLE"), setting(source+".stream").hinting("DATABASE.SCHEMA.STREAM"),
		setting(source+".poll_interval_seconds"), setting(source+".service_name"))
	to := w.form("Target", "Which Kafka does the Collector read?", w.clusterRows(target)...)
	to.add(settings(target, nil, "logs_topic", "spans_topic", "metrics_topic")...)
	login := w.connectionStep(setting(connection+".workload_identity_provider").hinting("in place of both"),
		setting(connection+".token_file").when(w.is(connection+".workload_identity_provider", "OIDC")))
	return []*form{login, from.add(from.testSource(source)), to.add(to.testTarget(target))}
}

// has reports whether a setting's text has a part.
func (w *wizard) has(path, part string) func() bool {
	return func() bool { return strings.Contains(fmt.Sprint(w.config.Values[path].Value), part) }
}

func (w *wizard) clusterRows(at string) []*row {
	w.preset(at+".security_protocol", "SASL_SSL")
	sasl, isOAuth := w.has(at+".security_protocol", "SASL"), w.is(at+".sasl_mechanism", "OAUTHBEARER")
	return slices.Concat(
		[]*row{setting(at + ".brokers").hinting("host:port, host:port"), setting(at + ".security_protocol")},
		settings(at, sasl, "sasl_mechanism"),
		settings(at, func() bool { return sasl() && !isOAuth() }, "sasl_username", "sasl_password"),
		settings(at, func() bool { return sasl() && isOAuth() }, "oauth_token_url", "oauth_client_id", "oauth_client_secret", "oauth_scopes"),
		settings(at, w.has(at+".security_protocol", "SSL"), "tls_ca_file", "tls_cert_file", "tls_key_file"),
	)
}

// settings returns rows for some of a table's keys, which are shown or hidden together.
func settings(table string, shown func() bool, keys ...string) (rows []*row) {
	for _, key := range keys {
		rows = append(rows, setting(table+"."+key).when(shown))
	}
	return rows
}

// connectionStep takes the rows of any further ways to log in.
func (w *wizard) connectionStep(logins ...*row) *form {
	const at = connection + "."
	noToken, named := w.unset(at+"token"), w.offerConnections(setting(at+"connection_name").hinting("none"))
	f := w.form("Snowflake", "How does evsnow log in to Snowflake? It needs a key pair or a token.",
		named.when(func() bool { return named.Choices != nil }),
		setting(at+"account").hinting("or paste its URL"), setting(at+"user"),
		setting(at+"private_key_file").hinting("or make a key pair below").when(noToken),
		setting(at+"private_key_password").hinting(optional).when(noToken), setting(at+"token").hinting("in place of a key"),
	).add(logins...).add(setting(at+"role").hinting(optional), setting(at+"warehouse").hinting("for all SQL; streaming needs none"), setting(at+"url").hinting(optional))
	// With nothing entered there is no connection to find fault with, so the form must ask by itself.
	f.rows[1].Required = true
	return f.add(f.keyButtons()...).add(f.testConnection(connection))
}

// offerConnections makes a connection_name a choice among those in Snowflake's connections.toml.
func (w *wizard) offerConnections(r *row) *row {
	if r.Key == "connection_name" {
		r.Choices = w.config.ConnectionNames()
	}
	return r
}

// targetStep requires a table unless there is a hint of what happens without one.
func (w *wizard) targetStep(target, noTable string) *form {
	w.preset(target+".schema_name", "PUBLIC")
	streaming, table := w.is(target+".route", "streaming"), setting(target+".table_name").hinting(noTable)
	table.Required = noTable == ""
	f := w.form("Target", "Which table do they go to, and how?", setting(target+".database"), setting(target+".schema_name"), table, setting(target+".route"))
	f.add(setting(target+".channel_mode").when(streaming), setting(target+".load").when(func() bool { return !streaming() }))
	f.add(setting(target + ".pipe_name").hinting(optional).when(func() bool { return streaming() && w.draft.Text(table.Path) != "" }))
	return f.add(settings(target+".s3", w.is(target+".route", "s3"), "bucket", "region", "prefix", "storage_integration")...)
}

func (w *wizard) checkpointStep() *form {
	f := w.form("Checkpoints", "Where does evsnow note how far it has come?",
		setting("control.backend"), setting("state_dir").when(w.is("control.backend", "sqlite")))
	f.add(settings("control.postgres", w.is("control.backend", "postgres"), "host", "port", "user", "auth_mode", "password", "sslmode")...)
	onSnowflake := w.is("control.backend", "snowflake")
	f.add(setting("control.ownership_mode").when(onSnowflake), setting(connection+".warehouse").when(onSnowflake))
	return f.add(settings("control", func() bool { return w.config.Control.Backend != "sqlite" }, "target_db", "target_schema", "target_table")...)
}
