package config

import (
	"cmp"
	"strings"
)

// hubKind is the source that reads an Azure event hub.
type hubKind struct{ sourceDefaults }

func (hubKind) section() string                          { return "event_hubs" }
func (hubKind) keys(s *Settings) []string                { return sortedKeys(s.EventHubs) }
func (hubKind) isIn(r Route) bool                        { return r.Hub != nil }
func (hubKind) attach(s *Settings, key string, r *Route) { r.Hub = new(s.EventHubs[key]) }

func (hubKind) check(l *loader, key, at string) {
	entry := l.EventHubs[key]
	l.checkHub(at, key, &entry)
	l.checkSchemas(at, &entry.Schemas, entry.schemaUse(at))
	l.EventHubs[key] = entry
}

func (hubKind) usesControl() bool { return true }
func (hubKind) row() rowKind      { return hubRow }

var hubRow = rowKind{
	preset: "evsnow", of: "an event",
	fields: map[string]string{
		"body": "", "event_body": "", "content_type": "", "message_id": "", "partition_key": "",
		"properties": "OBJECT", "system_properties": "OBJECT",
		"eventhub_namespace": "", "eventhub_name": "", "consumer_group": "", "partition_id": "", "offset": "",
		"sequence_number": numberTypes, "timestamp_ns": numberTypes, "enqueued_time": timeTypes, "ingestion_timestamp": timeTypes,
	},
}

func (l *loader) checkHub(at, key string, hub *EventHub) {
	l.checkNamespace(at, key, hub)
	l.checkHubLogin(at, key, hub)
	if hub.Namespace == "" && !l.invalid[at+"namespace"] && !l.invalid[at+"connection_string"] {
		l.require("eventhub_namespace", " for the hub "+key+", which has no connection string")
	}

	const leaseRounds = 6
	least := leaseRounds * hub.LoadBalancingInterval
	if path := at + "partition_ownership_expiration_interval"; !l.isSet(path) {
		hub.OwnershipExpiration = least
		l.infer(path, float64(hub.OwnershipExpiration), "load_balancing_interval")
	} else if hub.OwnershipExpiration.Duration().Milliseconds() < least.Duration().Milliseconds() {
		l.fail(path, "must be at least %d times load_balancing_interval; write %.6g or more", leaseRounds, least)
	}
	l.warnPythonUsers(at, hub)
	checkpointInterval := Seconds(1)
	if l.Control.Backend == "snowflake" {
		checkpointInterval = 60
	}
	l.defaultCheckpointInterval(at, &hub.Pacing, checkpointInterval)
}

// checkNamespace is for a numbered hub with a namespace of its own. Python EvSnow requires that key, and then reads
// the hub at eventhub_namespace all the same; so most files repeat the one in the other, and its checkpoints are under the latter.
func (l *loader) checkNamespace(at, key string, hub *EventHub) {
	path, shared := at+"namespace", l.EventHubNamespace
	if !isNumberedHub(key) || hub.Namespace == "" || shared == "" || strings.EqualFold(hub.Namespace, shared) {
		return
	}
	if inFile, _ := l.document.Values["eventhub_namespace"].(string); strings.EqualFold(strings.TrimSpace(inFile), hub.Namespace) {
		l.overridden[key] = hub.Namespace
		hub.Namespace, l.Values[path] = shared, l.Values["eventhub_namespace"]
		return
	}
	l.warn(path, "is %s, but Python EvSnow reads the hub %s at %s, and keeps its checkpoints under that name; "+
		"they are not used here, so to go on from them remove this line", hub.Namespace, key, shared)
}

func (l *loader) checkHubLogin(at, key string, hub *EventHub) {
	path := at + "connection_string"
	hub.ConnectionString = Secret(strings.TrimSpace(string(hub.ConnectionString)))
	parsed, err := parseConnectionString(string(hub.ConnectionString))
	if err != nil {
		return
	}
	elsewhere := hub.Namespace != "" && !strings.EqualFold(hub.Namespace, parsed.host) && !isLoopback(parsed.host)
	shared := l.Values[path] == l.Values["eventhub_defaults.connection_string"]
	switch {
	case elsewhere && shared && !isNumberedHub(key):
		// In Python EvSnow such a hub keeps its own namespace, and its own login.
		hub.ConnectionString, l.Values[path] = "", Value{}
		return
	case elsewhere:
		l.warn(path, "is for %s, so the hub %s is read there and not at %s", parsed.host, key, hub.Namespace)
	case hub.Namespace == "":
		hub.Namespace = parsed.host
		l.infer(at+"namespace", parsed.host, "connection_string")
	}
	if parsed.transport != "" && hub.Transport == "" {
		hub.Transport = parsed.transport
		l.infer(at+"transport", hub.Transport, "connection_string")
	}
	if parsed.hub != "" && hub.Name != "" && !strings.EqualFold(parsed.hub, hub.Name) {
		l.fail(path, "is only for the hub %s, and %s is %s; use the namespace's connection string, or set %s",
			parsed.hub, key, hub.Name, variablesOf(path)[0])
	}
}

// isNumberedHub reports whether a key is EVENTHUBNAME_ and a number.
func isNumberedHub(key string) bool { return schema().Properties["event_hubs"].isNumbered(key) }

// unmapped pairs the hub EVENTHUBNAME_n with the target SNOWFLAKE_n, as Python EvSnow does.
func (hubKind) unmapped(m *routeMaker, key, path string) {
	path += ".name"
	target := "SNOWFLAKE_" + strings.TrimPrefix(key, "EVENTHUBNAME_")
	_, hasTarget := m.targets[target]
	switch {
	case !isNumberedHub(key):
		m.warn(path, "the hub %s feeds no table; add a [[mappings]] entry for it", key)
	case !hasTarget:
		m.warn(path, "the hub %s feeds no table; add the target %s, or a [[mappings]] entry", key, target)
	default:
		m.add(path, key, target, schema().Properties["mappings"].Items.Properties["channel_name_pattern"].Default.(string))
	}
}

func (hubKind) bind(_ *loader, r *Route) { r.Name, r.Pacing = r.Hub.Name, r.Hub.Pacing }

func (hubKind) bindTable(l *loader, r *Route) {
	t := r.Target
	path, shared := r.TargetPath+".pipe_name", l.Values[r.ConnectionPath+".pipe_name"]
	// Another hub may have made the target inherit the pipe already.
	if t.Route == "streaming" && (!l.isSet(path) || l.Values[path] == shared) {
		t.PipeName, l.Values[path] = r.Connection.PipeName, shared
	}
	l.require(r.TargetPath+".table_name", "")
	hub, table := strings.ToLower(r.Hub.Namespace+"\x00"+r.Hub.Name), t.Database.SQL()+t.Schema.SQL()+t.Table.SQL()
	// The ID names the folder of dead letters, which the first release made for the namespace in the file.
	written := strings.ToLower(cmp.Or(l.overridden[r.SourceKey], r.Hub.Namespace) + "\x00" + r.Hub.Name)
	r.ID = strings.ToLower(r.Hub.Name) + "-" + digest(written, table)
	r.channelBase = strings.NewReplacer(
		"{event_hub}", sanitise(r.Hub.Name, "unknown"), "{client_id}", digest(hub, strings.ToLower(r.Hub.ConsumerGroup), table),
	).Replace(r.channelBase)
	l.checkRow(r, hubRow)
	l.bindShaping(r, hubRow, &r.Hub.Decoding)
}

// claim reports only a route's first clash, since the others follow from it.
func (hubKind) claim(c *claims, r Route) {
	t := r.Target
	if r.Hub.Name == "" || t.Table == "" {
		return
	}
	hub, inSchema := strings.ToLower(r.Hub.Namespace+"/"+r.Hub.Name), t.Database.SQL()+t.Schema.SQL()
	free := c.take(r, resource{"consumer group", hub + "/" + strings.ToLower(r.Hub.ConsumerGroup)},
		"reads the same hub in the same consumer group as %s, and they would steal from each other for ever; "+
			"give each a hub entry with its own consumer_group")
	if !free {
		return
	}

	checkpoints := resource{"checkpoints", hub + inSchema + t.Table.SQL()}
	message := "reads the same hub into the same table as %s, so every event would land twice; remove one of them"
	if other, taken := c.owners[checkpoints]; taken && other.Target.Account != t.Account {
		message = "reads the same hub into a table of the same name as %s, and checkpoints are not kept by account; rename one table"
	}
	free = c.take(r, checkpoints, message)
	if free && r.Mode() == "named" {
		c.take(r, resource{"channels", t.Account + inSchema + t.Pipe().SQL() + "/" + r.Channel("")},
			"would use the same channels as %s; remove client_id, or give one of them its own channel_name_pattern")
	}
}

func (hubKind) facts(r Route) Facts {
	h := r.Hub
	f := Facts{Server: h.Namespace, Name: h.Name, Group: h.ConsumerGroup, Login: h.CredentialMode, Start: h.StartingPosition, Row: "evsnow"}
	if h.ConnectionString != "" {
		f.Login = "connection string"
	}
	return f
}
