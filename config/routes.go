package config

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Route is a mapping with its keys looked up. Its target has inherited the connection's mode and pipe.
type Route struct {
	// Name is the source's name, or its key if another source has that name too.
	Name string
	// ID stays the same for as long as the route reads the same source into the same table.
	ID                   string
	SourceKey, TargetKey string
	Hub                  *EventHub
	Target               *Target
	Connection           *Connection

	channelBase string
	// path is the setting to blame for the route.
	path string
}

// FullName is the table's full name, for people to read.
func (t *Target) FullName() string {
	return t.Database.Stored() + "." + t.Schema.Stored() + "." + t.Table.Stored()
}

// Pipe is the name of the pipe that rows go through: the target's own, or the table's default pipe.
func (t *Target) Pipe() string { return cmp.Or(t.PipeName.Stored(), t.Table.Stored()+"-STREAMING") }

// Channel names a partition's Named channel, as Python EvSnow does.
func (r Route) Channel(partition string) string {
	return strings.ToUpper(r.channelBase + "-p-" + sanitise(partition, "unknown"))
}

// Select returns the route that has this name, source key or target key, or with no name all of them.
func (c *Config) Select(name string) ([]Route, error) {
	if name == "" {
		return c.Routes, nil
	}
	var names []string
	var found []Route
	for _, r := range c.Routes {
		if strings.EqualFold(name, r.Name) || strings.EqualFold(name, r.SourceKey) {
			return []Route{r}, nil
		}
		if names = append(names, r.Name); strings.EqualFold(name, r.TargetKey) {
			found = append(found, r)
		}
	}
	if len(found) != 1 {
		return nil, fmt.Errorf("no mapping is called %q; the mappings are: %s", name, cmp.Or(strings.Join(names, ", "), "none"))
	}
	return found, nil
}

func (l *loader) makeRoutes() {
	for _, key := range sortedKeys(l.Targets) {
		target := l.Targets[key]
		l.checkTarget("snowflake_configs."+key+".", &target)
		l.Targets[key] = target
	}
	named := map[string]bool{}
	for i, m := range l.Mappings {
		at := fmt.Sprintf("mappings.%d.", i)
		source := reference(l, at, "source", "event_hub_key", l.EventHubs)
		target := reference(l, at, "target", "snowflake_key", l.Targets)
		if named[source] = true; source != "" && target != "" {
			l.addRoute(strings.TrimSuffix(at, "."), source, target, m.ChannelNamePattern)
		}
	}
	pattern := schema().Properties["mappings"].Items.Properties["channel_name_pattern"].Default.(string)
	for _, source := range sortedKeys(l.EventHubs) {
		target := "SNOWFLAKE_" + strings.TrimPrefix(source, "EVENTHUBNAME_")
		switch _, paired := l.Targets[target]; {
		case named[source]:
		case paired && schema().Properties["event_hubs"].isNumbered(source):
			l.addRoute("event_hubs."+source+".name", source, target, pattern)
		case schema().Properties["event_hubs"].isNumbered(source):
			l.warn("event_hubs."+source+".name", "the hub %s feeds no table; add the target %s, or a [[mappings]] entry", source, target)
		default:
			l.warn("event_hubs."+source+".name", "the hub %s feeds no table; add a [[mappings]] entry for it", source)
		}
	}

	fed, names := map[string]bool{}, map[string]int{}
	for _, r := range l.Routes {
		fed[r.TargetKey] = true
		names[strings.ToLower(r.Name)]++
	}
	for i, r := range l.Routes {
		if names[strings.ToLower(r.Name)] > 1 {
			l.Routes[i].Name = r.SourceKey
		}
	}
	for _, key := range sortedKeys(l.Targets) {
		if !fed[key] {
			l.warn("snowflake_configs."+key+".table_name", "nothing feeds the target %s; add a [[mappings]] entry for it", key)
		}
	}
	l.refuseClashes()
}

// reference returns the key that a mapping gives under either of two names, if there is such a table.
func reference[T any](l *loader, at, name, alias string, tables map[string]T) string {
	key, _ := l.Values[at+name].Value.(string)
	if other, _ := l.Values[at+alias].Value.(string); key != "" && other != "" && key != other {
		l.fail(at+alias, "means the same as %s, which names %s; remove one of them", name, key)
		return ""
	} else if other != "" || l.invalid[at+alias] {
		name, key = alias, other
	}
	if _, ok := tables[key]; ok {
		return key
	}
	// Looking for the nearest key in each of thousands of mappings would take quadratic time.
	const mostHints = 20
	switch {
	case key == "":
		l.fail(at+name, `is required; add %s = "KEY" (or %s)`, name, alias)
	case len(tables) == 0 || len(l.errors) > mostHints:
		l.fail(at+name, "no table has the key %q; add one", key)
	default:
		l.fail(at+name, "no table has the key %q; the nearest is %q", key, nearest(key, sortedKeys(tables)))
	}
	return ""
}

// hubFields are what a column can take from an Event Hubs event.
var hubFields = []string{
	"body", "event_body", "properties", "system_properties", "content_type", "message_id", "partition_key",
	"eventhub_namespace", "eventhub_name", "consumer_group", "partition_id", "offset", "sequence_number",
	"enqueued_time", "ingestion_timestamp", "timestamp_ns",
}

const numberTypes, timeTypes = "NUMBER|DECIMAL|NUMERIC|INT|BIGINT|FLOAT|DOUBLE", "TIMESTAMP_LTZ|TIMESTAMP|DATE"

// fieldTypes are how the types begin that a field fits, besides text and VARIANT. Any other field may hold anything.
var fieldTypes = map[string]string{
	"sequence_number": numberTypes, "timestamp_ns": numberTypes, "enqueued_time": timeTypes, "ingestion_timestamp": timeTypes,
	"properties": "OBJECT", "system_properties": "OBJECT",
}

func (l *loader) checkTarget(at string, t *Target) {
	if !l.isSet(at + "channel_mode") {
		t.ChannelMode, l.Values[at+"channel_mode"] = l.Snowflake.ChannelMode, l.Values[connectionTable+".channel_mode"]
	}
	if !l.isSet(at + "pipe_name") {
		t.PipeName, l.Values[at+"pipe_name"] = l.Snowflake.PipeName, l.Values[connectionTable+".pipe_name"]
	}
	if t.RowFormat != "" && t.Columns != nil {
		l.fail(at+"row_format", "columns takes the place of a preset; remove one of them")
	}
	if t.ExternalVolume != "" && t.TableFormat != "iceberg" {
		l.fail(at+"external_volume", `is only for an Iceberg table; add table_format = "iceberg"`)
	}
	seen := map[string]bool{}
	for i, column := range t.Columns {
		at := fmt.Sprintf("%scolumns.%d.", at, i)
		// A pipe matches keys to columns whatever their case.
		name := strings.ToUpper(column.Name.Bare())
		if seen[name] {
			l.fail(at+"name", "there is already a column %s", name)
		}
		seen[name] = true
		if !slices.Contains(hubFields, column.Field) {
			l.fail(at+"field", "an event has no field %q; the nearest is %q", column.Field, nearest(column.Field, hubFields))
		} else if fits := fieldTypes[column.Field]; fits != "" && column.Type != "" && !regexp.MustCompile("^(?i)(VARIANT|VARCHAR|STRING|TEXT|"+fits+")").MatchString(column.Type) {
			l.fail(at+"type", "Snowflake would reject every row, since %s is no %s; write %q", column.Field, column.Type, strings.Split(fits, "|")[0])
		}
	}
}

func (l *loader) addRoute(path, source, target, pattern string) {
	r := Route{
		SourceKey: source, TargetKey: target, path: path,
		Hub: new(l.EventHubs[source]), Target: new(l.Targets[target]), Connection: &l.Snowflake,
	}
	hub, table := strings.ToLower(r.Hub.Namespace+"\x00"+r.Hub.Name), r.Target.Database.SQL()+r.Target.Schema.SQL()+r.Target.Table.SQL()
	r.Name, r.ID = r.Hub.Name, strings.ToLower(r.Hub.Name)+"-"+digest(hub, table)
	client := digest(hub, strings.ToLower(r.Hub.ConsumerGroup), table)
	if l.ClientID != "" {
		client = sanitise(l.ClientID, "client")
	}
	r.channelBase = strings.NewReplacer(
		"{event_hub}", sanitise(r.Hub.Name, "unknown"), "{env}", sanitise(l.Environment, "unknown"),
		"{region}", sanitise(l.Region, "unknown"), "{client_id}", client,
	).Replace(pattern)
	l.Routes = append(l.Routes, r)
}

// digest is part of channel names and of paths, so it must never change.
func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return fmt.Sprintf("%x", sum[:5])
}

var notInChannels = regexp.MustCompile(`[^A-Za-z0-9_]+`)

func sanitise(text, ifEmpty string) string {
	return cmp.Or(strings.Trim(notInChannels.ReplaceAllString(text, "-"), "-_"), ifEmpty)
}

// refuseClashes finds the routes that would take each other's partitions, checkpoints or channels.
func (l *loader) refuseClashes() {
	groups, checkpoints, channels := map[string]Route{}, map[string]Route{}, map[string]Route{}
	clashes := func(seen map[string]Route, key string, r Route, format string) bool {
		other, taken := seen[key]
		if taken {
			l.fail(r.path, format, other.SourceKey+" → "+other.TargetKey)
		}
		seen[key] = r
		return taken
	}
	for _, r := range l.Routes {
		t := r.Target
		if r.Hub.Name == "" || t.Table == "" {
			continue
		}
		pipe := t.Database.SQL() + t.Schema.SQL() + t.Pipe()
		_ = clashes(groups, strings.ToLower(r.Hub.Namespace+"/"+r.Hub.Name+"/"+r.Hub.ConsumerGroup), r,
			"reads the same hub in the same consumer group as %s, and they would steal from each other for ever; give each a hub entry with its own consumer_group") ||
			clashes(checkpoints, r.ID, r, "reads the same hub into the same table as %s, so every event would land twice; remove one of them") ||
			t.ChannelMode == "named" && clashes(channels, pipe+"/"+r.Channel(""), r,
				"would use the same channels as %s; remove client_id, or give one of them its own channel_name_pattern")
	}
}
