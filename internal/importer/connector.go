package importer

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var connector = tool{
	name:      "Snowflake's Kafka connector",
	owns:      func(s *settings) bool { _, found := connectorPrefix(s); return found },
	translate: translateConnector,
}

// connectorPrefix is what comes before each property: nothing, or the wrapping of Kafka Connect's REST API or of Strimzi.
func connectorPrefix(s *settings) (prefix string, found bool) {
	for _, prefix := range []string{"", "config.", "spec.config."} {
		class := s.values[prefix+"connector.class"] + s.values["spec.class"]
		hasTopics := s.values[prefix+"topics"]+s.values[prefix+"topics.regex"] != ""
		if strings.Contains(class, "Snowflake") && strings.Contains(class, "Sink") && hasTopics {
			return prefix, true
		}
	}
	return "", false
}

// A connectorFile is a builder that knows where the file has its properties.
type connectorFile struct {
	*builder
	prefix string
	// isV4 says that it is version 4 or later, which has other defaults.
	isV4 bool
}

func (c connectorFile) at(property string) string { return c.prefix + property }

func (c connectorFile) isOn(property string, byDefault bool) bool {
	text := strings.ToLower(cmp.Or(c.get(c.at(property)), fmt.Sprint(byDefault)))
	if text != "true" && text != "false" {
		c.toDo(c.at(property), "it is neither true nor false, and is taken for false; check the result")
	}
	return text == "true"
}

func (c connectorFile) leaveOutProperties(why string, properties ...string) {
	for _, property := range properties {
		c.leaveOut(why, c.at(property))
	}
}

func translateConnector(b *builder) (string, error) {
	if b.theirs.documents > 1 {
		return "", errors.New("has several YAML documents; put the one connector into a file by itself")
	}
	prefix, _ := connectorPrefix(b.theirs)
	class := b.first(prefix+"connector.class", "spec.class")
	c := connectorFile{b, prefix, strings.HasSuffix(b.get(class), "SnowflakeStreamingSinkConnector")}
	b.noteRemaining(Carried, "the mapping from KAFKA to SNOWFLAKE_1", class)
	c.cluster()
	c.topics()
	start := c.position(b.get(class) == "SnowflakeSink")
	c.snowflake()
	c.tables()
	c.rows()
	b.mapKafka()
	c.leaveOutProperties("one process reads every partition; start more to share them", "tasks.max")
	c.leaveOutProperties("what cannot be loaded becomes a dead letter, which is a file, and the rest goes on", "errors")
	c.leaveOutProperties("evsnow streams, and sends as soon as it can; batch_timeout_seconds and batch_size can slow that",
		"buffer", "snowflake.ingestion.method", "snowflake.streaming", "snowflake.validation", "enable.streaming")
	c.leaveOutProperties("evsnow run --metrics-listen serves Prometheus", "jmx")
	b.noteRemaining(ToDo, "set the variable HTTPS_PROXY", c.at("jvm.proxy"), c.at("jvm.nonProxy"))
	b.leaveOut("it is for Kubernetes, or for Kafka Connect itself", "apiVersion", "kind", "metadata", "spec.tasksMax", "tasks", "type")
	return start, nil
}

// cluster takes a worker's own properties too, in case they are in the same file.
func (c connectorFile) cluster() {
	key := func(property string) string {
		for _, prefix := range []string{"consumer.override.", "consumer.", ""} {
			if key := c.at(prefix + property); c.get(key) != "" || c.under(key) != nil {
				return key
			}
		}
		return c.at("consumer.override." + property)
	}
	if !c.carryList(key("bootstrap.servers"), kafkaSource+"brokers") {
		c.toDo("bootstrap.servers", "the brokers are in the settings of Kafka Connect's worker; set the variable KAFKA_BROKERS")
	}
	hasKey := c.carry(c.at("kafka.api.key"), kafkaSource+"sasl_username")
	c.carry(c.at("kafka.api.secret"), kafkaSource+"sasl_password")
	if c.get(key("security.protocol")) == "" && !hasKey {
		c.toDo("security.protocol", "the login is in the settings of Kafka Connect's worker; "+
			"set KAFKA_SASL_USERNAME and KAFKA_SASL_PASSWORD, or KAFKA_SECURITY_PROTOCOL=PLAINTEXT")
	}
	c.carryClient(key)
	c.convert(key("auto.offset.reset"), kafkaSource+"start_from", oneOf(map[string]any{"earliest": "earliest", "latest": "latest"}))
}

func (c connectorFile) topics() {
	regex := c.at("topics.regex")
	if c.get(regex) == "" {
		c.carryList(c.at("topics"), kafkaSource+"include")
		return
	}
	c.convert(c.at("topics"), kafkaSource+"include", asList)
	if globs, err := globsOf(c.get(regex)); err == nil && len(globs) > 0 {
		c.set(regex, kafkaSource+"include", globs)
	} else {
		c.toDo(regex, "it cannot be written as globs; list the topics in %sinclude, where * is any text", kafkaSource)
	}
}

func (c connectorFile) position(isManaged bool) string {
	const path = kafkaSource + "start_from_group"
	own, name := c.at("consumer.override.group.id"), c.first(c.at("name"), "metadata.name", "name")
	group := c.get(own)
	switch {
	case c.carry(own, path):
	case isManaged || c.get(name) == "":
		c.toDo(name, "set %s to the connector's consumer group: connect-NAME, or on Confluent Cloud connect-lcc-ID", path)
		return "At the oldest record of each topic, so what the connector has loaded lands again, unless you set start_from_group."
	default:
		group = "connect-" + c.get(name)
		c.carryText(name, path, group, asText)
	}
	c.leaveOut("evsnow needs it only for the consumer group", c.at("name"), "name")
	return "Where the connector stopped, by the commits of its group " + group + "; evsnow does not start while that reads the topics. " +
		"Stop it cleanly first, or what it had loaded and not committed lands again. A partition that has no commit goes by start_from."
}

func (c connectorFile) snowflake() {
	c.need(c.at("snowflake.url.name"), connection+"account")
	c.need(c.at("snowflake.user.name"), connection+"user")
	c.carry(c.at("snowflake.role.name"), connection+"role")
	c.need(c.at("snowflake.database.name"), kafkaTarget+"database")
	c.need(c.at("snowflake.schema.name"), kafkaTarget+"schema_name")
	if key := c.at("snowflake.private.key"); !c.carry(key, connection+"private_key") {
		c.toDo(key, "evsnow logs in by a key pair or a token; set SNOWFLAKE_PRIVATE_KEY_FILE or SNOWFLAKE_TOKEN")
	}
	c.carry(c.at("snowflake.private.key.passphrase"), connection+"private_key_password")
	c.leaveOutProperties("evsnow logs in by a key pair or a token", "snowflake.authenticator", "snowflake.oauth")
	c.convert(c.at("snowflake.autocreate.table.type"), kafkaTarget+"table_format",
		oneOf(map[string]any{"snowflake": "native", "none": "native", "iceberg": "iceberg"}))
	c.convert(c.at("snowflake.streaming.iceberg.enabled"), kafkaTarget+"table_format",
		oneOf(map[string]any{"false": "native", "true": "iceberg"}))
	c.noteRemaining(ToDo, "for new tables, set the target's external_volume, iceberg_version and cluster_by", c.at("snowflake.iceberg"))
}

var plainTopic, plainTable = regexp.MustCompile(`^[\w.-]+$`), regexp.MustCompile(`^[A-Za-z_]\w*$`)

func (c connectorFile) tables() {
	const naming = kafkaSource + "naming."
	const cleansNames = "snowflake.compatibility.enable.autogenerated.table.name.sanitization"
	unmatched := "topic"
	if c.isOn(cleansNames, !c.isV4) {
		unmatched = "connector"
	}
	c.set(c.at(cleansNames), naming+"unmatched", unmatched)

	key, exact, rules := c.at("snowflake.topic2table.map"), map[string]string{}, 0
	for _, pair := range splitList(c.get(key)) {
		topic, table, _ := strings.Cut(pair, ":")
		topic, table = strings.TrimSpace(topic), strings.TrimSpace(table)
		globs, err := globsOf(topic)
		switch {
		case plainTable.MatchString(table) && plainTopic.MatchString(topic):
			exact[topic] = strings.ToUpper(table)
		case plainTable.MatchString(table) && err == nil:
			for _, glob := range globs {
				// A rule has no sign for any one letter. In a topic's pattern, a bare dot nearly always means a dot.
				rule := fmt.Sprint(naming, "rules.", rules)
				c.set(key, rule+".match", strings.NewReplacer("?*", "*", "?", ".").Replace(glob))
				c.document.set(rule+".table", strings.ToUpper(table))
				rules++
			}
		default:
			c.toDo(key, "%s cannot be carried over; give those topics their table in %smap or %srules", pair, naming, naming)
		}
	}
	if len(exact) > 0 {
		c.set(key, naming+"map", exact)
	}
}

// converters has the format for the end of each converter's name, and for Confluent Cloud's names.
var converters = map[string]string{
	"jsonconverter": "raw", "snowflakejsonconverter": "raw", "stringconverter": "raw", "bytearrayconverter": "raw",
	"avroconverter": "avro", "snowflakeavroconverter": "avro", "snowflakeavroconverterwithoutschemaregistry": "avro",
	"protobufconverter": "protobuf", "jsonschemaconverter": "json",
	"json": "raw", "string": "raw", "bytes": "raw", "avro": "avro", "protobuf": "protobuf", "json_sr": "json",
}

// format carries a converter over, and returns its name.
func (c connectorFile) format(key, path string) string {
	class := strings.ToLower(c.get(key))
	name := class[strings.LastIndex(class, ".")+1:]
	switch format := converters[name]; {
	case class == "":
	case format == "":
		c.toDo(key, "evsnow does not know this converter; set %s", path)
	case format == "raw":
		c.note(key, LeftOut, "JSON and text need no setting")
	default:
		c.set(key, path, format)
	}
	return name
}

func (c connectorFile) rows() {
	const columns = "snowflake.enable.schematization"
	hasColumns := c.isOn(columns, c.isV4)
	if hasColumns {
		c.set(c.at(columns), kafkaTarget+"auto_columns", true)
		for _, member := range [][2]string{{"name", "RECORD_METADATA"}, {"field", "metadata"}, {"type", "VARIANT"}} {
			c.document.set(kafkaTarget+"columns.0."+member[0], member[1])
		}
		c.toDo(c.at(columns), "the role must own the tables, and evsnow adds _EXTRA and the position's columns; "+
			"compare evsnow preview with each table")
	} else {
		c.set(c.at(columns), kafkaTarget+"row_format", "record")
	}
	const inUpperCase = "snowflake.compatibility.enable.column.identifier.normalization"
	if hasColumns && !c.isOn(inUpperCase, !c.isV4) {
		c.toDo(c.at(inUpperCase),
			"the connector's columns keep the case of their keys, and evsnow's are in upper case; rename the tables' columns")
	}
	c.leaveOutProperties("evsnow's columns are always in upper case", "snowflake.compatibility")

	value := c.first(c.at("input.data.format"), c.at("value.converter"))
	converter := c.format(value, kafkaSource+"format")
	keyConverter := c.format(c.first(c.at("input.key.format"), c.at("key.converter")), kafkaSource+"key_format")
	switch envelope := "value.converter.schemas.enable"; {
	case converter == "":
		c.toDo(value, "it is in the settings of Kafka Connect's worker; unless the values are plain JSON, set %sformat", kafkaSource)
	case converter != "jsonconverter" || !c.isOn(envelope, true):
		c.leaveOutProperties("the values have no envelope to remove", envelope)
	case hasColumns:
		c.set(c.at(envelope), kafkaTarget+"split", ".payload")
	default:
		c.set(c.at(envelope), kafkaSource+"unwrap", map[string]string{"RECORD_CONTENT": "payload"})
	}
	c.registry(converters[converter], converters[keyConverter])

	switch tombstones := c.at("behavior.on.null.values"); strings.ToLower(c.get(tombstones)) {
	case "ignore":
		c.set(tombstones, kafkaTarget+"where", ". != null")
	case "", "default":
		c.leaveOut("a tombstone is a row, with NULL where the connector has an empty object", tombstones)
	default:
		c.toDo(tombstones, `the value is not understood; to leave tombstones out, set %swhere = ". != null"`, kafkaTarget)
	}
	c.noteRemaining(ToDo, "evsnow runs no transforms, so its rows differ; see whether the target's split, where and columns can do the same",
		c.at("transforms"), c.at("predicates"))
	c.leaveOutProperties("RECORD_METADATA always has every part, with headers as text",
		"snowflake.metadata", "header.converter", "key.converter.schemas.enable")
}

func (c connectorFile) registry(formats ...string) {
	const registry = kafkaSource + "registry."
	key := func(property string) string {
		return c.first(c.at("value.converter."+property), c.at("key.converter."+property))
	}
	address := key("schema.registry.url")
	if !slices.Contains(formats, "avro") && !slices.Contains(formats, "protobuf") {
		c.leaveOut("JSON and text need no registry", address)
		return
	}
	first, _, _ := strings.Cut(c.get(address), ",")
	if first == "" {
		c.toDo(c.at("value.converter.schema.registry.url"), "it is not in the file; set %surl, unless each value has its schema", registry)
	} else {
		c.carryText(address, registry+"url", first, asText)
	}
	login := c.first(key("basic.auth.user.info"), key("schema.registry.basic.auth.user.info"))
	if parts := userAndPassword.FindStringSubmatch(c.get(login)); parts != nil {
		c.carryText(login, registry+"username", parts[1], asText)
		c.carryText(login, registry+"password", parts[2], asText)
	}
	c.noteRemaining(ToDo, "set the variables KAFKA_REGISTRY_USERNAME and KAFKA_REGISTRY_PASSWORD", login)
	c.leaveOutProperties("one registry, with one login, serves keys and values",
		"key.converter.schema.registry", "key.converter.basic.auth", "value.converter.basic.auth.credentials.source")
}

// userAndPassword does not split at a colon within a reference.
var userAndPassword = regexp.MustCompile(`^((?:\$\{[^}]*\}|[^:$])+):(.+)$`)
