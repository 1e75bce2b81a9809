package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// queueKind is the source that reads a queue over AMQP 1.0.
type queueKind struct{ sourceDefaults }

func (queueKind) section() string                          { return "amqp_sources" }
func (queueKind) keys(s *Settings) []string                { return sortedKeys(s.AMQPSources) }
func (queueKind) isIn(r Route) bool                        { return r.Queue != nil }
func (queueKind) attach(s *Settings, key string, r *Route) { r.Queue = new(s.AMQPSources[key]) }

func (queueKind) check(l *loader, key, at string) {
	entry := l.AMQPSources[key]
	l.checkQueue(at, &entry)
	l.checkSchemas(at, &entry.Schemas, bodiesIn(at, entry.Format))
	l.AMQPSources[key] = entry
}

func (queueKind) row() rowKind { return queueRow }

var queueRow = rowKind{
	preset: "record", of: "a message",
	fields: map[string]string{"content": "", "metadata": "OBJECT", "properties": "OBJECT", "queue": "", "received_at": timeTypes},
}

// solaceHeaders are those that have a counterpart in AMQP.
var solaceHeaders = strings.Fields(`solace_destination solace_applicationMessageId solace_correlationId solace_applicationMessageType
	solace_senderTimestamp solace_expiration solace_timeToLive solace_priority solace_deliveryCount solace_redelivered
	solace_httpContentEncoding solace_receiveTimestamp`)

func checkAMQPURL(text string) error {
	u, err := url.Parse(text)
	switch {
	case strings.Contains(text, ","):
		return errors.New("give one address here, and the others in failover_urls")
	case err != nil || u.Hostname() == "":
		return errors.New(`write the broker's address as "amqp://host:5672", or with TLS "amqps://host:5671"`)
	case u.Scheme == "tcp" || u.Scheme == "ws" || u.Port() == "55555":
		return fmt.Errorf(`that is Solace's SMF service; write its AMQP one, usually "amqp://%s:5672"`, u.Hostname())
	case u.Scheme == "tcps" || u.Scheme == "wss" || u.Port() == "55443":
		return fmt.Errorf(`that is Solace's SMF service; write its AMQP one, usually "amqps://%s:5671"`, u.Hostname())
	case u.Scheme != "amqp" && u.Scheme != "amqps":
		return fmt.Errorf(`write "amqp://%s", or with TLS amqps://`, u.Host)
	case u.User != nil:
		return errors.New("leave the login out of the address; set username, and the password in .env")
	case strings.Trim(u.Path, "/") != "":
		return errors.New("leave the path out; the port, or tls_server_name, picks the Message VPN")
	}
	return nil
}

// UsesOAuth reports whether the login is by a bearer token.
//
// Deprecated: This is for evsnow's own use; read the fields of [OAuth].
func (q *AMQPSource) UsesOAuth() bool { return q.OAuthToken != "" || q.OAuthTokenURL != "" }

func (l *loader) checkQueue(at string, q *AMQPSource) {
	// Accepting a message costs nothing, and gives back its credit.
	l.defaultCheckpointInterval(at, &q.Pacing, 0)
	switch {
	case q.Topic == "" && q.TopicEndpoint == "":
		l.require(at+"queue", ", or else topic and topic_endpoint")
	case q.Queue != "":
		l.fail(at+"queue", "a source is a queue or a topic endpoint, not both; remove one")
	case q.Links > 1:
		l.fail(at+"links", "a topic endpoint is named by its one link; write 1, or use a queue")
	default:
		l.require(at+"topic", " with topic_endpoint")
		l.require(at+"topic_endpoint", " with topic, so that messages are kept while evsnow is away")
	}
	for _, key := range slices.Sorted(maps.Keys(q.Headers)) {
		if name := q.Headers[key]; strings.HasPrefix(name, "solace_") && !slices.Contains(solaceHeaders, name) {
			l.fail(at+"headers", "%s cannot be read over AMQP; the nearest that can is %s", name, nearest(name, solaceHeaders))
		}
	}
	if l.offline {
		return
	}
	secure := strings.HasPrefix(q.URL, "amqps")
	if slices.ContainsFunc(q.FailoverURLs, func(other string) bool { return q.URL != "" && strings.HasPrefix(other, "amqps") != secure }) {
		l.fail(at+"failover_urls", "must all have the same scheme as url, so that a failover never drops TLS")
	}
	l.checkTLS(at, &q.TLS, secure, "an amqps:// url")
	l.checkOAuth(at, &q.OAuth, q.UsesOAuth(), "oauth_token_url")
	l.warnIfUnused(q.Username != "" && !q.UsesOAuth(), "a username, and no OAuth", at, "password")
	if q.Username != "" && !q.UsesOAuth() && q.Password == "" {
		l.warn(at+"username", "has no password, so an empty one is sent; set %s in .env", variablesOf(at + "password")[0])
	}
}

func (queueKind) bind(_ *loader, r *Route) { r.Pacing = r.Queue.Pacing }

func (queueKind) bindTable(l *loader, r *Route) {
	t, mode := r.Target, r.TargetPath+".channel_mode"
	if own := l.Values[mode] != l.Values[r.ConnectionPath+".channel_mode"]; own && t.ChannelMode == "named" && t.Route == "streaming" {
		l.fail(mode, `a Named channel resumes from an offset, and the queue of %s has none; write "elastic", or leave it out`, r.SourceKey)
	}
	t.ChannelMode = "elastic"
	l.require(r.TargetPath+".table_name", "")
	r.ID = r.Name + "-" + digest(t.Database.SQL(), t.Schema.SQL(), t.Table.SQL())
	r.channelBase = r.ID
	hasMetadata := t.hasPreset() || t.readsField("metadata")
	l.warnIfUnused(hasMetadata, `a column whose field is "metadata"`, r.SourcePath+".", "headers")
	l.checkRow(r, queueRow)
	l.bindShaping(r, queueRow, &r.Queue.Decoding)
}

func (queueKind) facts(r Route) Facts {
	q := r.Queue
	_, host, _ := strings.Cut(strings.TrimSuffix(q.URL, "/"), "://")
	return Facts{Server: host, Name: cmp.Or(q.Queue, q.Topic), Login: cmp.Or(q.Username, "a certificate, a token or none"), Row: "record"}
}
