package wizard

import (
	"cmp"
	"slices"
	"strings"

	"evsnow/tui/internal/ui"
)

func (g *guide) hubSteps() {
	at := g.source + "."
	g.preset(at+"consumer_group", "$Default")
	pasted := setting(at + "connection_string").withHint("paste it here")
	namespace := setting(at + "namespace").withHint("only for an Azure login")
	pasted.also, namespace.relatedPath = namespace.Path, "eventhub_namespace"
	f := g.form("Event hub", "Which event hub do the events come from?",
		pasted, namespace, setting(at+"credential_mode").when(func() bool { return g.text(pasted.Path) == "" && g.text(namespace.Path) != "" }),
		setting(at+"name"), setting(at+"consumer_group"), setting(at+"starting_position_on_no_checkpoint"))
	g.addForm(sourceStep, f, "Next", probeSource(g.source), g.source)
	g.tableSteps("", "body")
}

func (g *guide) kafkaSteps() {
	f := g.form("Kafka topics", "Which topics do the records come from?", g.clusterRows(g.source)...)
	f.add(setting(g.source+".include").withHint("such as orders, or shop.*").listingTopics(g.source), setting(g.source+".start_from"))
	g.addForm(sourceStep, f, "Next", probeSource(g.source), g.source)
	g.tableSteps("without it, one for each topic", "value")
}

func (g *guide) queueSteps() {
	at := g.source + "."
	f := g.form("Queue", "Which queue do the messages come from?",
		setting(at+"url").withHint("amqps://host:5671"), setting(at+"username"), setting(at+"password"), setting(at+"queue"))
	g.addForm(sourceStep, f, "Next", probeSource(g.source), g.source)
	g.tableSteps("", "content")
}

// exportSteps begin with the login, which the source's test needs.
func (g *guide) exportSteps() {
	g.loginStep()
	g.addForm(snowflakeStep, g.form("Warehouse", "Which warehouse reads the event table?", g.sessionRows()...), "Next", nil, connection)
	from := g.form("Event table", "Which event table do the rows come from?",
		setting(g.source+".event_table").withHint("DATABASE.SCHEMA.TABLE"), setting(g.source+".stream").withHint("DATABASE.SCHEMA.STREAM"))
	g.addForm(sourceStep, from, "Next", probeSource(g.source), g.source)
	to := g.form("Kafka", "Which Kafka does the Collector read?", g.clusterRows(g.target)...)
	to.add(settings(g.target, nil, "logs_topic", "spans_topic", "metrics_topic")...)
	g.addForm(kafkaStep, to, "Next", probeTarget(g.target), g.target)
}

func (g *guide) clusterRows(at string) []*row {
	protocol := "SASL_SSL"
	if g.host.Sandbox != nil {
		protocol = "PLAINTEXT"
	}
	g.preset(at+".security_protocol", protocol)
	security := setting(at + ".security_protocol")
	security.mustBeSeen = true
	sasl, isOAuth := g.has(security.Path, "SASL"), g.is(at+".sasl_mechanism", "OAUTHBEARER")
	return slices.Concat(
		[]*row{setting(at + ".brokers").withHint("host:port, host:port"), security},
		settings(at, sasl, "sasl_mechanism"),
		settings(at, func() bool { return sasl() && !isOAuth() }, "sasl_username", "sasl_password"),
		settings(at, func() bool { return sasl() && isOAuth() }, "oauth_token_url", "oauth_client_id", "oauth_client_secret"),
	)
}

// settings returns rows for some of a table's keys, which are shown or hidden together.
func settings(table string, shown func() bool, keys ...string) (rows []*row) {
	for _, key := range keys {
		rows = append(rows, setting(table+"."+key).when(shown))
	}
	return rows
}

func (g *guide) loginStep() {
	const at = connection + "."
	named, account := g.offerConnections(setting(at+"connection_name").withHint("none")), setting(at+"account").withHint("or paste its URL")
	// With nothing entered there is no connection to find fault with, so the form must ask by itself.
	account.Required, named.mustBeSeen = true, true
	key, password, token := setting(at+"private_key_file"), setting(at+"private_key_password"), setting(at+"token")
	hasNoOther := func() bool { return g.text(at+"token_file")+g.text(at+"workload_identity_provider") == "" }
	f := g.form("Snowflake login", "How does evsnow log in to Snowflake? It needs a key pair or a token, and takes no password.",
		named.when(func() bool { return named.Choices != nil }), account, setting(at+"user"),
		key.withHint("or leave it empty, for a token").when(func() bool { return hasNoOther() && g.text(token.Path) == "" }),
		password.when(func() bool {
			return g.text(password.Path) != "" || strings.Contains(g.problem(key.Path), "PRIVATE_KEY_PASSWORD")
		}),
		token.withHint("in place of a key").when(func() bool { return hasNoOther() && (g.text(key.Path) == "" || g.text(token.Path) != "") }),
	)
	g.addForm(snowflakeStep, f, "Log in", probeLogin(connection), connection, f.keyButtons()...)
}

func (g *guide) sessionRows() []*row {
	warehouse := setting(connection + ".warehouse").listing("warehouses")
	warehouse.takesOnlyOffer = true
	return []*row{setting(connection + ".role").optional("the user's default").listing("roles"), warehouse}
}

// tableSteps require a table unless there is a hint of what happens without one. bodyField is the source's name for a whole body.
func (g *guide) tableSteps(noTable, bodyField string) {
	g.loginStep()
	database, schema, table := setting(g.target+".database"), setting(g.target+".schema_name"), setting(g.target+".table_name")
	table.Required = noTable == ""
	f := g.form("Table", "Which table do the events go to?", g.sessionRows()...)
	f.add(database.listing("databases"), schema.listing("schemas", database.Path),
		table.withHint(cmp.Or(noTable, "a new name")).listing("tables", database.Path, schema.Path))
	g.addForm(snowflakeStep, f, "Next", nil, g.target)

	r := &rows{guide: g, bodyField: bodyField}
	r.next = g.add(rowsStep, func() ui.Screen { return r.open() })
}
