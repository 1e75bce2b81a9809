package config

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Route is the way that a mapping's events take, with every setting resolved. Its target has inherited what it does not set itself.
type Route struct {
	// Name is a hub's name, or else the source's key. A stream's is its mapping's, a slash and its own.
	Name string
	// ID stays the same for as long as the route reads the same source into the same place.
	ID                   string
	SourceKey, TargetKey string

	// These are where the settings of its parts are in [Config.Values].
	//
	// Deprecated: This is for evsnow's own use; read the settings from the fields below.
	SourcePath, TargetPath, ConnectionPath string

	// One of these is the source.
	Hub        *EventHub
	Kafka      *KafkaSource
	Queue      *AMQPSource
	EventTable *EventTableSource
	// Stream is nil in a Kafka route that stands for all its topics; see [Route.Streams].
	Stream *Stream
	Pacing Pacing

	// One of these is the target. An event table, and nothing else, goes to OTLP.
	Target *Target
	OTLP   *OTLPTarget
	// Connection is to the account of whichever end is in Snowflake. It is nil if neither is.
	Connection *Connection

	// formerBase is what the first release had for channelBase, if that differs.
	channelBase, formerBase string
	// path is the setting at which the route's problems are reported.
	path string
}

// Facts are what every kind of source says of itself, for people to read. Those that do not apply are empty.
//
// Deprecated: This is for evsnow's own use; read the route's source field, such as Route.Hub.
type Facts struct {
	// Name is what is read at Server, and Group as whom.
	Server, Name, Group string
	// Login is the way in, Start where reading begins without a checkpoint, and Row the preset's name.
	Login, Start, Row string
}

// Facts describes the route's source.
//
// Deprecated: This is for evsnow's own use; read the route's source field, such as Route.Hub.
func (r Route) Facts() Facts {
	if kind := r.sourceKind(); kind != nil {
		return kind.facts(r)
	}
	return Facts{}
}

// StartsAtLatest reports whether the route, if it has no checkpoint, skips what is there already.
//
// Deprecated: This is for evsnow's own use; read EventHub.StartingPosition or Stream.StartFrom.
func (r Route) StartsAtLatest() bool { return strings.TrimPrefix(r.Facts().Start, "@") == "latest" }

// TargetName names what the route writes to, for people to read.
func (r Route) TargetName() string { return r.targetKind().name(r) }

// Mode is the way into the target: named, elastic, stage, s3 or otlp.
func (r Route) Mode() string { return r.targetKind().mode(r) }

// Channel names a partition's Named channel. For a hub that is as Python EvSnow does.
//
// Deprecated: This is for evsnow's own use; an engine's Snapshot has each partition's channel.
func (r Route) Channel(partition string) string { return channelName(r.channelBase, partition) }

// FormerChannel is the name that evsnow's first release gave a partition's channel, or empty if that is the same.
// It differs for a Kafka stream with a consumer_group of its own.
//
// Deprecated: This is for evsnow's own use, and has no replacement.
func (r Route) FormerChannel(partition string) string {
	if r.formerBase == "" {
		return ""
	}
	return channelName(r.formerBase, partition)
}

func channelName(base, partition string) string {
	name := sanitise(partition, "unknown")
	if topic, number, ok := strings.Cut(partition, "/"); ok {
		// Topics may differ only in case or in punctuation, or late in a long name.
		name = fmt.Sprintf("%.60s-%s-%s", sanitise(topic, "topic"), digest(topic), number)
	}
	return strings.ToUpper(base + "-p-" + name)
}

// Select returns the route that has this name, source key or target key, or with no name all of them.
// For a stream's name it returns the route that the stream would be of.
func (c *Config) Select(name string) ([]Route, error) {
	if name == "" {
		return c.Routes, nil
	}
	mapping, _, _ := strings.Cut(name, "/")
	var names []string
	var found []Route
	for _, r := range c.Routes {
		isItsStream := r.HasStreams() && strings.EqualFold(mapping, r.Name)
		if strings.EqualFold(name, r.Name) || strings.EqualFold(name, r.SourceKey) || isItsStream {
			return []Route{r}, nil
		}
		names = append(names, r.Name)
		if strings.EqualFold(name, r.TargetKey) {
			found = append(found, r)
		}
	}
	if len(found) != 1 {
		return nil, fmt.Errorf("no mapping is called %q; the mappings are: %s", name, cmp.Or(strings.Join(names, ", "), "none"))
	}
	return found, nil
}

// Source returns a route that has only the source with this key, so that it can be tested before it is mapped.
// A key that no other kind has is taken for a Kafka source's, even if there is none.
//
// Deprecated: This is for evsnow's own use; to try a source, call ops.ProbeSource.
func (c *Config) Source(key string) Route {
	var found sourceKind = kafkaKind{}
	for _, kind := range sourceKinds {
		if kind != found && slices.Contains(kind.keys(&c.Settings), key) {
			found = kind
			break
		}
	}
	r := Route{Name: key, SourceKey: key, Target: &Target{}}
	found.attach(&c.Settings, key, &r)
	return r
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
