package config

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A Topic says where one Kafka topic goes. Topics that share a table are a stream, which has one consumer group.
type Topic struct {
	Name   string `json:"topic"`
	Table  string `json:"table"`
	Stream string `json:"stream"`
	Group  string `json:"group"`
	Shard  int    `json:"shard"`
	// Skipped is by a rule. Error says why the topic cannot be read, and what to write.
	Skipped bool   `json:"skipped"`
	Error   string `json:"error,omitempty"`

	// what and next are the two parts of Error.
	what, next string
	byDefault  bool
}

// Refusal returns the two parts of Error: why the topic is not read, and what to do, which begins with a capital letter.
// Both are empty if the topic has no error.
func (t Topic) Refusal() (what, next string) {
	if t.next == "" {
		// A Topic that was built by hand, or decoded, has only Error.
		return t.Error, ""
	}
	return t.what, strings.ToUpper(t.next[:1]) + t.next[1:]
}

func (t *Topic) refuse(what, next string) { t.what, t.next, t.Error = what, next, what+"; "+next }

// Place returns, in order, those of the topics that a Kafka route includes.
//
// Deprecated: This is for evsnow's own use; use ops.Tables.
func (r Route) Place(topics []string) (placed []Topic) {
	k := r.Kafka
	rules := make([]*regexp.Regexp, len(k.Naming.Rules))
	for i, rule := range k.Naming.Rules {
		rules[i], _ = compileRule(rule.Match) // Loading has checked it.
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(topics))) {
		if strings.HasPrefix(name, "__") || !matchesAny(k.Include, name) || matchesAny(k.Exclude, name) {
			continue
		}
		t := Topic{Name: name, Table: r.Target.Table.Stored()}
		if t.Table == "" {
			k.Naming.name(&t, rules)
		}
		if t.Table != "" {
			t.Stream = strings.ToLower(strings.TrimPrefix(t.Table, k.Naming.TablePrefix))
			t.Group, t.Shard = t.fill(k.ConsumerGroup), shardOf(t.Table, k.Shards)
		}
		placed = append(placed, t)
	}
	refuseCollisions(placed)
	return placed
}

func matchesAny(globs []string, topic string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		matched, _ := path.Match(glob, topic) // Loading has checked it.
		return matched
	})
}

func (t Topic) fill(template string) string {
	flat := strings.ReplaceAll(t.Table, "__", "_")
	return strings.NewReplacer("{table}", t.Table, "{table_flat}", flat, "{stream}", t.Stream).Replace(template)
}

func (n *Naming) name(t *Topic, rules []*regexp.Regexp) {
	table, mapped := n.Map[t.Name]
	i := slices.IndexFunc(rules, func(rule *regexp.Regexp) bool { return rule.MatchString(t.Name) })
	switch {
	case mapped:
	case i >= 0 && n.Rules[i].Skip:
		t.Skipped = true
		return
	case i >= 0:
		taken := rules[i].FindStringSubmatch(t.Name)
		table = normalise(rulePlaceholder.ReplaceAllStringFunc(n.Rules[i].Table, func(p string) string {
			return taken[rules[i].SubexpIndex(strings.Trim(p, "{*}"))]
		}))
	case n.Unmatched == "fail":
		t.refuse(`no rule names its table, and naming.unmatched is "fail"`, "add it to naming.map, or to exclude")
		return
	case n.Unmatched == "topic":
		t.Table, t.byDefault = n.TablePrefix+strings.TrimPrefix(t.Name, n.StripPrefix), true
		return
	case n.Unmatched == "connector":
		table, t.byDefault = connectorName(strings.TrimPrefix(t.Name, n.StripPrefix)), true
	default:
		table, t.byDefault = normalise(strings.TrimPrefix(t.Name, n.StripPrefix)), true
	}
	switch err := checkTableName(n.TablePrefix + table); {
	case err == nil:
		t.Table = n.TablePrefix + table
	case n.Fallback != "":
		t.Table, t.byDefault = n.TablePrefix+n.Fallback, false
	default:
		t.refuse(fmt.Sprintf("its table would be %s, which %v", n.TablePrefix+table, err),
			"give it one in naming.map, or set naming.fallback")
	}
}

var notInTables = regexp.MustCompile(`[^A-Za-z0-9_]`)

func normalise(name string) string {
	return strings.ToUpper(notInTables.ReplaceAllString(strings.ReplaceAll(name, ".", "__"), "_"))
}

// connectorName is the table that Snowflake's connector gives a topic. A name that it must alter ends in Java's hash of the topic.
func connectorName(topic string) string {
	name := strings.ToUpper(notInTables.ReplaceAllString(topic, "_"))
	if len(topic) > 1 && tableSyntax.MatchString(strings.ToUpper(topic)) {
		return name
	}
	var hash int32
	for _, letter := range topic {
		hash = 31*hash + letter
	}
	if !tableSyntax.MatchString(strings.ToUpper(fmt.Sprintf("%.1s", topic))) {
		name = "_" + name
	}
	return fmt.Sprint(name, "_", max(hash, -hash))
}

var tableSyntax = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)

// checkTableName allows only what a person can query without quotes.
func checkTableName(table string) error {
	switch {
	case len(table) > maxIdentifier:
		return fmt.Errorf("is longer than %d characters", maxIdentifier)
	case !tableSyntax.MatchString(table):
		return errors.New("is not upper-case letters, digits and _, with no digit first")
	case slices.Contains(reservedWords, table):
		return errors.New("is a reserved word")
	}
	return nil
}

// refuseCollisions lets topics share a table only if someone has said so for each.
func refuseCollisions(placed []Topic) {
	sharing := map[string][]*Topic{}
	for i, t := range placed {
		// A stream's name is in lower case, so tables that differ only in case collide too.
		table := strings.ToUpper(t.Table)
		sharing[table] = append(sharing[table], &placed[i])
	}
	for table, topics := range sharing {
		if table == "" || len(topics) < 2 || !slices.ContainsFunc(topics, func(t *Topic) bool { return t.byDefault }) {
			continue
		}
		for i, t := range topics {
			t.refuse(fmt.Sprintf("it collides with %s, as both would go to %s", topics[(i+1)%len(topics)].Name, table),
				"give them tables in naming.map, or exclude one")
		}
	}
}

// shardOf is rendezvous hashing, so that a new shard takes streams only for itself. It must never change.
func shardOf(table string, shards int) (owner int) {
	var best []byte
	for shard := range shards {
		if score := sha256.Sum256(fmt.Appendf(nil, "%d:%s", shard, table)); bytes.Compare(score[:8], best) > 0 {
			owner, best = shard, score[:8]
		}
	}
	return owner
}

var (
	rulePlaceholder = regexp.MustCompile(`\{\w+\*?\}`)
	rulePart        = regexp.MustCompile(rulePlaceholder.String() + `|.`)
)

func compileRule(match string) (*regexp.Regexp, error) {
	if strings.ContainsAny(rulePlaceholder.ReplaceAllString(match, ""), `{}\^$()|+? `) {
		return nil, errors.New("a rule is a topic with {name}, {name*} or * in it, such as shop.{service}.*; it is no regular expression")
	}
	return regexp.Compile("^" + rulePart.ReplaceAllStringFunc(match, func(part string) string {
		switch name := strings.Trim(part, "{*}"); {
		case part == "*":
			return ".*?"
		case strings.HasSuffix(part, "*}"):
			return "(?P<" + name + ">.+?)"
		case name != part:
			return "(?P<" + name + ">[^.]+?)"
		}
		return regexp.QuoteMeta(part)
	}) + "$")
}

// A Stream is the topics that go to one table.
type Stream struct {
	Name, Group string
	Shard       int
	Topics      []string
	StartFrom   string
	// StartFromGroup is empty unless start_from_group is set.
	StartFromGroup string
}

// Streams returns a route for each table that placed topics go to.
//
// Deprecated: This is for evsnow's own use; use ops.Routes.
func (r Route) Streams(placed []Topic) (routes []Route) {
	streams := map[string]*Stream{}
	for _, t := range placed {
		if t.Skipped || t.Error != "" {
			continue
		}
		if streams[t.Table] == nil {
			routes = append(routes, r.stream(t))
			streams[t.Table] = routes[len(routes)-1].Stream
		}
		streams[t.Table].Topics = append(streams[t.Table].Topics, t.Name)
	}
	return routes
}

func (r Route) stream(first Topic) Route {
	k, target, own := r.Kafka, *r.Target, r.Kafka.For(first.Name)
	r.Name, r.Target = r.Name+"/"+first.Stream, &target
	r.Stream = &Stream{Name: first.Stream, Group: first.Group, Shard: first.Shard, StartFrom: own.StartFrom}
	r.Stream.StartFromGroup = first.fill(k.StartFromGroup)
	if target.Table == "" {
		target.Table = Identifier(first.Table)
		if checkTableName(first.Table) != nil {
			target.Table = `"` + target.Table + `"`
		}
	}
	target.StageName = cmp.Or(target.StageName, Identifier(first.fill(k.Naming.Stage)))
	target.PipeName = cmp.Or(target.PipeName, Identifier(first.fill(k.Naming.Pipe)))
	target.BatchSize, target.MaxFileMB = cmp.Or(own.BatchSize, target.BatchSize), cmp.Or(own.MaxFileMB, target.MaxFileMB)
	if own.BatchTimeout != nil {
		r.Pacing.BatchTimeout = *own.BatchTimeout
	}
	base := func(group string) string {
		return strings.NewReplacer(
			"{event_hub}", sanitise(fmt.Sprintf("%.60s", first.Stream), "unknown"),
			"{client_id}", digest(r.SourceKey, group, target.FullName()),
		).Replace(r.channelBase)
	}
	// Whatever the group, the channels have the default group's names, so that their tokens outlast a change of group.
	current, former := base("evsnow-"+first.Stream), base(first.Group)
	r.channelBase = current
	if former != current {
		r.formerBase = former
	}
	return r
}

// For returns what the source and its overrides say of one topic.
//
// Deprecated: This is for evsnow's own use; the routes from ops.Routes have the settings of each stream.
func (k *KafkaSource) For(topic string) TopicSettings {
	all := TopicSettings{StartFrom: k.StartFrom, Unwrap: k.Unwrap}
	for _, t := range k.Topics {
		if matchesAny([]string{t.Match}, topic) {
			all.StartFrom, all.BatchTimeout = cmp.Or(t.StartFrom, all.StartFrom), cmp.Or(t.BatchTimeout, all.BatchTimeout)
			all.BatchSize, all.MaxFileMB = cmp.Or(t.BatchSize, all.BatchSize), cmp.Or(t.MaxFileMB, all.MaxFileMB)
			all.Format = cmp.Or(t.Format, all.Format)
			if t.Unwrap != nil {
				all.Unwrap = t.Unwrap
			}
		}
	}
	return all
}
