package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// An end is a source or a target that mappings can name.
type end struct {
	path string
	// join puts it into a route. A source's comes second, and checks the pair.
	join func(*Route)
}

// checkEnds checks each table of a collection, and adds it to ends.
func checkEnds[T any](l *loader, ends map[string]end, collection string, tables map[string]T, check func(at string, table *T), join func(*Route, *T)) {
	for _, key := range sortedKeys(tables) {
		table, path := tables[key], collection+"."+key
		check(path+".", &table)
		if other, taken := ends[key]; taken {
			l.fail(path, "has the same key as [%s], so a mapping could mean either; rename one", other.path)
		}
		tables[key], ends[key] = table, end{path, func(r *Route) { join(r, new(table)) }}
	}
}

func (l *loader) makeRoutes() {
	sources, targets := map[string]end{}, map[string]end{}
	checkEnds(l, sources, "event_hubs", l.EventHubs, l.checkHub, func(r *Route, hub *EventHub) { r.Hub = hub; l.bindHub(r) })
	checkEnds(l, sources, "kafka_sources", l.KafkaSources, l.checkKafka, func(r *Route, k *KafkaSource) { r.Kafka = k; l.bindKafka(r) })
	checkEnds(l, sources, "amqp_sources", l.AMQPSources, l.checkQueue, func(r *Route, q *AMQPSource) { r.Queue = q; l.bindQueue(r) })
	checkEnds(l, sources, "event_table_sources", l.EventTableSources, l.checkEventTable, func(r *Route, e *EventTableSource) { r.EventTable = e; l.bindEventTable(r) })
	l.accounts = map[string]*Connection{}
	for key, account := range l.Accounts {
		if l.accounts[key] = &account; sources[key].path != "" {
			l.fail(accountsTable+"."+key, "has the same key as [%s], so their variables would be confused; rename one", sources[key].path)
		}
	}
	checkEnds(l, targets, "snowflake_configs", l.Targets, l.checkTarget, func(r *Route, t *Target) {
		r.Target = t
		r.Connection, r.ConnectionPath = l.connectionOf(t.Account)
	})
	checkEnds(l, targets, "otlp_targets", l.OTLPTargets, l.checkOTLP, func(r *Route, t *OTLPTarget) { r.OTLP = t })
	for _, key := range sortedKeys(l.OTLPTargets) {
		if _, taken := l.KafkaSources[key]; taken {
			l.fail("otlp_targets."+key, "has the same key as [%s], so their variables would be confused; rename one", sources[key].path)
		}
	}
	if len(sources)+len(targets) == 0 {
		l.warn("mappings", "there are none in %s or in the environment; name another file with -c, or run evsnow-tui --wizard", l.file)
	}

	used := map[string]bool{}
	add := func(path, source, target, pattern string) {
		r := Route{SourceKey: source, TargetKey: target, SourcePath: sources[source].path, TargetPath: targets[target].path, path: path}
		labels := []string{"{env}", sanitise(l.Environment, "unknown"), "{region}", sanitise(l.Region, "unknown")}
		if l.ClientID != "" {
			labels = append(labels, "{client_id}", sanitise(l.ClientID, "client"))
		}
		r.channelBase = strings.NewReplacer(labels...).Replace(pattern)
		used[r.TargetPath] = true
		if targets[target].join(&r); l.fits(r) {
			sources[source].join(&r)
			l.Routes = append(l.Routes, r)
		}
	}
	for i, m := range l.Mappings {
		at := fmt.Sprintf("mappings.%d.", i)
		source, target := l.reference(at, "source", "event_hub_key", sources), l.reference(at, "target", "snowflake_key", targets)
		if used[sources[source].path] = true; source != "" && target != "" {
			add(strings.TrimSuffix(at, "."), source, target, m.ChannelNamePattern)
		}
	}
	for _, key := range sortedKeys(sources) {
		path, target := sources[key].path, "SNOWFLAKE_"+strings.TrimPrefix(key, "EVENTHUBNAME_")
		_, isHub := l.EventHubs[key]
		switch numbered := schema().Properties["event_hubs"].isNumbered(key); {
		case used[path]:
		case !isHub:
			l.warn(path, "feeds nothing; add a [[mappings]] entry for it")
		case numbered && targets[target].path != "":
			add(path+".name", key, target, schema().Properties["mappings"].Items.Properties["channel_name_pattern"].Default.(string))
		case numbered:
			l.warn(path+".name", "the hub %s feeds no table; add the target %s, or a [[mappings]] entry", key, target)
		default:
			l.warn(path+".name", "the hub %s feeds no table; add a [[mappings]] entry for it", key)
		}
	}
	for _, key := range sortedKeys(targets) {
		if path := targets[key].path; !used[path] {
			if _, isTable := l.Targets[key]; isTable {
				path += ".table_name"
			}
			l.warn(path, "nothing feeds the target %s; add a [[mappings]] entry for it", key)
		}
	}

	names := map[string]int{}
	for _, r := range l.Routes {
		names[strings.ToLower(r.Name)]++
	}
	for i, r := range l.Routes {
		if names[strings.ToLower(r.Name)] > 1 {
			l.Routes[i].Name = r.SourceKey
		}
	}
	if l.Shard != nil && *l.Shard > 0 && !slices.ContainsFunc(l.Routes, Route.HasStreams) {
		l.fail("shard", "only Kafka sources have shards, and no mapping reads one")
	}
	l.refuseClashes()
}

// reference returns the key that a mapping gives under either of two names, if there is such a table.
func (l *loader) reference(at, name, alias string, tables map[string]end) string {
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

// refuseClashes finds the routes that would take each other's partitions, checkpoints or channels.
func (l *loader) refuseClashes() {
	readers, checkpoints, channels := map[string]Route{}, map[string]Route{}, map[string]Route{}
	clashes := func(seen map[string]Route, key string, r Route, format string) bool {
		other, taken := seen[key]
		if taken {
			l.fail(r.path, format, other.SourceKey+" → "+other.TargetKey)
		}
		seen[key] = r
		return taken
	}
	for _, r := range l.Routes {
		if r.Hub == nil {
			clashes(readers, r.readerKey(), r, "reads the same source as %s, so each would get only some of its events; give each a source entry, or a stream, of its own")
			continue
		}
		t := r.Target
		if r.Hub.Name == "" || t.Table == "" {
			continue
		}
		pipe := t.Account + t.Database.SQL() + t.Schema.SQL() + t.Pipe().SQL()
		key := strings.ToLower(r.Hub.Namespace+"/"+r.Hub.Name) + t.Database.SQL() + t.Schema.SQL() + t.Table.SQL()
		_ = clashes(readers, strings.ToLower(r.Hub.Namespace+"/"+r.Hub.Name+"/"+r.Hub.ConsumerGroup), r,
			"reads the same hub in the same consumer group as %s, and they would steal from each other for ever; give each a hub entry with its own consumer_group") ||
			t.Account != cmp.Or(checkpoints[key].Target, t).Account && clashes(checkpoints, key, r,
				"reads the same hub into a table of the same name as %s, and checkpoints are not kept by account; rename one table") ||
			clashes(checkpoints, key, r, "reads the same hub into the same table as %s, so every event would land twice; remove one of them") ||
			r.Mode() == "named" && clashes(channels, pipe+"/"+r.Channel(""), r,
				"would use the same channels as %s; remove client_id, or give one of them its own channel_name_pattern")
	}
}
