package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// kafkaKind is the source that reads Kafka topics. naming.go divides them into streams.
type kafkaKind struct{ sourceDefaults }

func (kafkaKind) section() string                          { return "kafka_sources" }
func (kafkaKind) keys(s *Settings) []string                { return sortedKeys(s.KafkaSources) }
func (kafkaKind) isIn(r Route) bool                        { return r.Kafka != nil }
func (kafkaKind) attach(s *Settings, key string, r *Route) { r.Kafka = new(s.KafkaSources[key]) }

func (kafkaKind) check(l *loader, key, at string) {
	entry := l.KafkaSources[key]
	l.checkKafka(at, &entry)
	l.checkSchemas(at, &entry.Schemas, entry.schemaUse(at))
	l.KafkaSources[key] = entry
}

func (kafkaKind) row() rowKind { return kafkaRow }

var kafkaRow = rowKind{
	preset: "envelope", alternative: "record", of: "a Kafka record",
	fields: map[string]string{
		"topic": "", "key": "", "value": "", "null": "", "headers": "OBJECT", "metadata": "OBJECT",
		"partition": numberTypes, "offset": numberTypes, "timestamp": numberTypes, "timestamp_type": numberTypes,
		"exported_at": timeTypes, "date": timeTypes,
	},
}

func (l *loader) checkKafka(at string, k *KafkaSource) {
	if !l.offline {
		l.checkCluster(at, &k.KafkaCluster)
	}
	l.defaultCheckpointInterval(at, &k.Pacing, 1)
	if path := at + "session_timeout_seconds"; k.IsEventHubs() && !l.isSet(path) {
		// Microsoft advises this, since with less its groups may rebalance without end.
		k.SessionTimeout = 30
		l.infer(path, float64(k.SessionTimeout), "the brokers, which are Event Hubs")
	}
	if l.Shard != nil && *l.Shard >= k.Shards && !l.invalid[at+"shards"] {
		l.fail("shard", "%d must be below %sshards, which is %d; shards count from 0", *l.Shard, at, k.Shards)
	}

	n := &k.Naming
	for _, topic := range slices.Sorted(maps.Keys(n.Map)) {
		if err := checkTableName(n.TablePrefix + n.Map[topic]); err != nil {
			l.fail(at+"naming.map", "the table %s, for %s, %v; write a name such as %q",
				n.TablePrefix+n.Map[topic], topic, err, "T_"+normalise(n.Map[topic]))
		}
	}
	if err := checkTableName(n.TablePrefix + n.Fallback); n.Fallback != "" && err != nil {
		l.fail(at+"naming.fallback", "%s %v", n.TablePrefix+n.Fallback, err)
	}
	for i, rule := range n.Rules {
		at := fmt.Sprintf("%snaming.rules.%d.", at, i)
		if rule.Skip == (rule.Table != "") {
			l.fail(at+"table", "a rule has either a table or skip = true")
		}
		match, err := compileRule(rule.Match)
		for _, used := range rulePlaceholder.FindAllString(rule.Table, -1) {
			if err == nil && rule.Match != "" && match.SubexpIndex(strings.Trim(used, "{*}")) < 0 {
				l.fail(at+"table", "%s is not in the rule's match", used)
			}
		}
	}
}

func (kafkaKind) bind(_ *loader, r *Route) { r.Pacing = r.Kafka.Pacing }

// bindTable is given the route that stands for all the mapping's streams.
func (kafkaKind) bindTable(l *loader, r *Route) {
	k, t := r.Kafka, r.Target
	source, target := r.SourcePath+".", r.TargetPath+"."
	r.ID = r.Name + "-" + digest(t.Database.SQL(), t.Schema.SQL())
	l.checkRow(r, kafkaRow)
	l.bindShaping(r, kafkaRow, &r.Kafka.Decoding, k.topicFormats()...)
	l.warnIfUnused(t.hasPreset() && t.RowFormat != "record",
		`the envelope row; the record row always has them, and among columns, use the field "headers"`, source, "include_headers")
	l.warnIfUnused(t.Columns == nil || t.AutoColumns || t.readsField("key") || t.readsField("metadata"),
		`a column or an expression that reads the field "key" or "metadata"`, source, "key_format")
	l.warnIfUnused(t.Route != "streaming", "a staged route", source, "naming.stage")
	l.warnIfUnused(t.Route == "streaming" || t.Load == "snowpipe", "streaming or Snowpipe", source, "naming.pipe")

	l.warnIfUnused(t.Table == "", "a target that has no table_name", source+"naming.",
		"map", "unmatched", "strip_prefix", "table_prefix", "fallback")
	varies := func(template string) bool { return strings.Contains(template, "{") }
	switch {
	case t.Table != "" && k.Naming.Rules != nil:
		l.fail(target+"table_name", "would take every topic, whatever naming.rules say; remove one of them")
	case t.Table != "":
	case t.PipeName != "":
		l.fail(target+"pipe_name", `one pipe cannot fill several tables; under [%snaming] write pipe = "{table}_PIPE"`, source)
	case k.Naming.Pipe != "" && !varies(k.Naming.Pipe):
		l.fail(source+"naming.pipe", "one pipe cannot fill several tables; put {table} in it")
	case !varies(k.ConsumerGroup):
		l.fail(source+"consumer_group", "each stream needs a group of its own; write %q", k.ConsumerGroup+"-{stream}")
	}

	l.checkUnwrap(source+"unwrap", k.Unwrap, t)
	for i, topic := range k.Topics {
		l.checkUnwrap(fmt.Sprintf("%stopics.%d.unwrap", source, i), topic.Unwrap, t)
	}
}

func (k *KafkaSource) topicFormats() (formats []string) {
	for _, topic := range k.Topics {
		formats = append(formats, topic.Format)
	}
	return formats
}

func (l *loader) checkUnwrap(path string, unwrap Pairs, t *Target) {
	columns := t.Columns
	switch {
	case !t.hasPreset():
	case t.RowFormat == "record":
		columns = []Column{{Name: "RECORD_CONTENT", Field: "value"}}
	default:
		columns = []Column{{Name: "KEY", Field: "key"}, {Name: "VALUE", Field: "value"}}
	}
	for name := range unwrap {
		if !slices.ContainsFunc(columns, func(c Column) bool {
			return strings.EqualFold(c.Name.Bare(), name) && (c.Field == "key" || c.Field == "value")
		}) {
			l.fail(path, "%s is not a column that takes the key or the value", name)
		}
	}
}

func (kafkaKind) facts(r Route) Facts {
	k, s := r.Kafka, r.Stream
	f := Facts{Name: k.Include.String(), Group: k.ConsumerGroup, Login: k.SecurityProtocol, Start: k.StartFrom, Row: "envelope"}
	if len(k.Brokers) > 0 {
		f.Server = k.Brokers[0]
	}
	if s != nil {
		f.Name, f.Group, f.Start = List(s.Topics).String(), s.Group, s.StartFrom
	}
	if r.Target != nil {
		f.Row = cmp.Or(r.Target.RowFormat, f.Row)
	}
	return f
}

// HasStreams reports whether the route is run as [Route.Streams], and not by itself.
//
// Deprecated: This is for evsnow's own use; ops.Routes returns the routes that run.
func (r Route) HasStreams() bool { return r.Kafka != nil && r.Stream == nil }
