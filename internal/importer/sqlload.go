package importer

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var sqlload = tool{
	name:      "SQLLoad",
	owns:      func(s *settings) bool { return s.values["source.kind"] != "" && s.values["destination.kind"] != "" },
	translate: translateSQLLoad,
}

func translateSQLLoad(b *builder) (string, error) {
	if b.get("source.kind") != "kafka" || b.get("destination.kind") != "snowflake" {
		return "", errors.New("is SQLLoad's, but not for an export from Kafka to Snowflake, which is all that evsnow can take over")
	}
	b.noteRemaining(Carried, "the mapping from KAFKA to SNOWFLAKE_1", "source.kind", "destination.kind")
	b.sqlloadSource()
	b.sqlloadDestination()
	b.sqlloadNaming()
	b.sqlloadStaging()
	b.sqlloadBatching()
	b.sqlloadEnvelope()
	b.mapKafka()
	b.leaveOut("give the address to evsnow run --metrics-listen; the metrics have other names", "metrics")
	return fmt.Sprintf("Where SQLLoad stopped: each stream goes on from the commits of the group %s. Stop SQLLoad cleanly first, or what it "+
		"had loaded and not committed lands again. A group that has no commit starts at %s.",
		cmp.Or(b.get("source.consumer_group"), sqlloadGroup), cmp.Or(b.get("source.start_from"), "latest")), nil
}

const sqlloadGroup = "sqlload-{stream}"

func (b *builder) sqlloadSource() {
	property := func(name string) string { return "source.properties." + name }
	for _, key := range []string{"brokers", "include"} {
		if !b.carryList("source."+key, kafkaSource+key) {
			b.toDo("source."+key, "it is not in the file; set %s%s", kafkaSource, key)
		}
	}
	b.carryList("source.exclude", kafkaSource+"exclude")
	// These have other defaults in evsnow.
	for _, each := range [][3]string{
		{"source.consumer_group", "consumer_group", sqlloadGroup}, {"source.start_from", "start_from", "latest"},
		{property("security.protocol"), "security_protocol", "PLAINTEXT"},
	} {
		if b.get(each[0]) == "" {
			b.document.set(kafkaSource+each[1], each[2])
		}
	}
	if strings.Contains(b.get("source.consumer_group"), "{") {
		b.carry("source.consumer_group", kafkaSource+"consumer_group")
	} else {
		// evsnow needs a group for each stream.
		b.carry("source.consumer_group", kafkaSource+"start_from_group")
	}
	b.carry("source.start_from", kafkaSource+"start_from")
	b.convert("source.discovery_interval", kafkaSource+"discovery_interval_seconds", asSeconds)
	b.convert("source.shards", kafkaSource+"shards", asNumber)
	b.convert("source.shard", "shard", asNumber)
	b.carryClient(property)
	b.leaveOut("max_buffer_mb bounds what is read ahead", "source.prefetch_budget")
	b.leaveOut("evsnow paces the start of its streams by itself", "source.startup_batch", "source.startup_interval")
}

func (b *builder) sqlloadDestination() {
	b.need("destination.account", connection+"account")
	b.need("destination.user", connection+"user")
	b.carry("destination.role", connection+"role")
	b.carry("destination.warehouse", connection+"warehouse")
	b.need("destination.database", kafkaTarget+"database")
	b.need("destination.schema", kafkaTarget+"schema_name")
	switch b.get("destination.auth.method") {
	case "pat":
		b.need("destination.auth.token", connection+"token")
	case "key_pair":
		b.need("destination.auth.private_key_file", connection+"private_key_file")
	default:
		b.toDo("destination.auth.method", "evsnow logs in by a key pair or a token; set %sprivate_key_file, or SNOWFLAKE_TOKEN", connection)
	}
	b.leaveOut("the key or the token says how to log in", "destination.auth.method")
}

func (b *builder) sqlloadNaming() {
	const naming = kafkaSource + "naming."
	for _, key := range []string{"strip_prefix", "table_prefix", "unmatched", "fallback"} {
		b.carry("naming."+key, naming+key)
	}
	b.carryPairs("naming.map", naming+"map")
	for i, rule := range b.children("naming.rules") {
		ours := fmt.Sprint(naming, "rules.", i)
		b.need(rule+".match", ours+".match")
		b.carry(rule+".table", ours+".table")
		b.convert(rule+".skip", ours+".skip", asBoolean)
	}
}

var asBoolean = oneOf(map[string]any{"true": true, "false": false})

func (b *builder) sqlloadStaging() {
	kind := cmp.Or(b.get("staging.kind"), "none")
	b.convert("staging.kind", kafkaTarget+"route", oneOf(map[string]any{"none": "streaming", "internal": "stage", "s3": "s3"}))
	if kind == "none" {
		if b.get("naming.streaming_pipe") == "{table}-STREAMING" {
			b.leaveOut("that is the default", "naming.streaming_pipe")
		} else {
			b.carry("naming.streaming_pipe", kafkaSource+"naming.pipe")
		}
		b.leaveOut("it is only for files", "staging", "naming.stage", "naming.pipe")
		return
	}
	if b.get("staging.load") == "auto" {
		b.leaveOut("that is the default", "staging.load")
	} else {
		b.carry("staging.load", kafkaTarget+"load")
	}
	b.convert("staging.on_load_error", kafkaTarget+"on_load_error", oneOf(map[string]any{"halt": "halt", "skip": "dead_letter"}))
	b.convert("staging.max_pending_files", kafkaTarget+"max_pending_files", asNumber)
	if kind == "s3" {
		b.sqlloadBucket()
	}
	b.leaveOut("evsnow makes a pipe, and an internal stage, of its own: SQLLoad's may be for other files",
		"naming.stage", "naming.pipe", "naming.streaming_pipe")
	b.leaveOut("evsnow's files are always gzipped JSON", "staging.format")
	b.leaveOut("a file is removed once it is loaded", "staging.retain")
	b.leaveOut("evsnow paces its uploads and its checks by itself",
		"staging.max_in_flight", "staging.pending_check_after", "staging.pending_recheck_every")
	b.leaveOut("it is only for a bucket", "staging.s3")
}

func (b *builder) sqlloadBucket() {
	b.need("staging.s3.bucket", kafkaTarget+"s3.bucket")
	b.need("staging.s3.region", kafkaTarget+"s3.region")
	b.carry("staging.s3.prefix", kafkaTarget+"s3.prefix")
	b.carry("staging.s3.endpoint", kafkaTarget+"s3.endpoint")
	// A stage in another schema keeps its dots, and is refused for them.
	inSchema := regexp.MustCompile(`(?i)^` + regexp.QuoteMeta(b.get("destination.database")+"."+b.get("destination.schema")+"."))
	b.convert("staging.s3.stage", kafkaTarget+"stage_name", func(text string) (any, error) {
		return inSchema.ReplaceAllString(text, ""), nil
	})
	if b.get("staging.s3.auto_ingest") == "true" {
		b.toDo("staging.s3.auto_ingest", "pause SQLLoad's pipes: evsnow loads its own files, and they would load them a second time")
	}
	b.leaveOut("evsnow asks for each file's load, so that it knows the result", "staging.s3.auto_ingest")
	b.leaveOut("a file's path is made from its position, so that a retry has the same", "staging.s3.path")
	b.leaveOut("a bucket is addressed by path whenever endpoint is set", "staging.s3.path_style")
}

func (b *builder) sqlloadBatching() {
	carry := func(theirs, source, target string) {
		b.convert(theirs+".max_rows", target+"batch_size", asNumber)
		b.convert(theirs+".max_age", source+"batch_timeout_seconds", asSeconds)
		if cmp.Or(b.get("staging.kind"), "none") != "none" {
			b.convert(theirs+".max_bytes", target+"max_file_mb", asMebibytes)
		}
		b.leaveOut("a request takes what has gathered, up to Snowflake's limit", theirs+".max_bytes", theirs+".max_request_bytes")
		b.leaveOut("a row that is too large always becomes a dead letter", theirs+".oversized")
	}
	carry("batching", kafkaSource, kafkaTarget)
	b.convert("batching.max_total_bytes", "max_buffer_mb", asMebibytes)
	for i, topic := range b.children("topics") {
		ours := fmt.Sprint(kafkaSource, "topics.", i, ".")
		b.need(topic+".match", ours+"match")
		b.carry(topic+".start_from", ours+"start_from")
		b.carryPairs(topic+".unwrap", ours+"unwrap")
		carry(topic, ours, ours)
	}
}

func (b *builder) sqlloadEnvelope() {
	for i, column := range b.children("envelope.columns") {
		for _, key := range []string{".name", ".field", ".type"} {
			b.need(column+key, fmt.Sprint(kafkaTarget, "columns.", i, key))
		}
	}
	b.leaveOut("EXPORTED_AT is the same instant, always written in UTC", "envelope.time_zone")
	b.leaveOut("a new streaming table always logs its rejected rows", "envelope.error_logging")
}

func asSeconds(text string) (any, error) {
	if days, inDays := strings.CutSuffix(text, "d"); inDays {
		count, err := strconv.ParseFloat(days, 64)
		return count * 24 * 60 * 60, err
	}
	duration, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	return duration.Seconds(), err
}

var (
	sizeSyntax = regexp.MustCompile(`^([\d.]+) *([A-Za-z]*)$`)
	sizeUnits  = map[string]float64{"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30}
)

// asMebibytes rounds up.
func asMebibytes(text string) (any, error) {
	parts := sizeSyntax.FindStringSubmatch(text)
	if parts == nil || sizeUnits[strings.ToLower(parts[2])] == 0 {
		return nil, strconv.ErrSyntax
	}
	count, err := strconv.ParseFloat(parts[1], 64)
	return int64(math.Ceil(count * sizeUnits[strings.ToLower(parts[2])] / (1 << 20))), err
}
