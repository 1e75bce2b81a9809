package config

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
)

// azureRegistryScope is what Entra's tokens for Azure's registry are asked for.
const azureRegistryScope = "https://eventhubs.azure.net/.default"

// formatsByExtension has the format of each kind of schema_file.
var formatsByExtension = map[string]string{".avsc": "avro", ".proto": "protobuf"}

// A schemaUse is what a source needs its schemas for.
type schemaUse struct {
	// bodies has, for each format of the bodies, the path of a setting that asks for it.
	bodies    map[string]string
	keyFormat string
	// hub is nil for any other source.
	hub *EventHub
}

func bodiesIn(at, format string) schemaUse {
	return schemaUse{bodies: map[string]string{format: at + "format"}}
}

func (h *EventHub) schemaUse(at string) schemaUse {
	use := bodiesIn(at, h.Format)
	use.hub = h
	return use
}

func (k *KafkaSource) schemaUse(at string) schemaUse {
	use := bodiesIn(at, k.Format)
	use.keyFormat = k.KeyFormat
	for i, topic := range k.Topics {
		if use.bodies[topic.Format] == "" {
			use.bodies[topic.Format] = fmt.Sprintf("%stopics.%d.format", at, i)
		}
	}
	return use
}

func (u schemaUse) forBodies() bool { return u.bodies["avro"] != "" || u.bodies["protobuf"] != "" }
func (u schemaUse) forKeys() bool   { return u.keyFormat == "avro" || u.keyFormat == "protobuf" }

// checkSchemas empties the file and the registry's URL if nothing uses them, so that nothing opens them.
// It does the same offline, since the events of a file need their schemas too.
func (l *loader) checkSchemas(at string, s *Schemas, use schemaUse) {
	l.checkSchemaFile(at, s, use)
	l.checkRegistry(at+"registry.", &s.Registry, use)

	isAzure := s.Registry.Kind == "azure"
	hasRegistry := isAzure || s.Registry.URL != "" || l.invalid[at+"registry.url"]
	if path := use.bodies["protobuf"]; path != "" && formatOfSchemaFile(s.SchemaFile) != "protobuf" && !l.invalid[at+"schema_file"] {
		switch {
		case isAzure:
			l.fail(path, "an event cannot name a Protobuf schema in Azure's registry; set schema_file to a .proto file")
		case !hasRegistry:
			l.fail(path, "protobuf cannot be read without its schema; set registry.url, or schema_file to a .proto file")
		}
	}
	switch path := at + "key_format"; {
	case use.forKeys() && !hasRegistry:
		l.fail(path, "a key's schema can only come from a registry; set registry.url")
	case use.keyFormat == "protobuf" && isAzure:
		l.fail(path, `a key cannot name a Protobuf schema in Azure's registry; write "raw"`)
	case use.keyFormat == "avro" && isAzure:
		l.warn(path, "only Azure's SDKs from before 2022 name a schema in a key, and any other key makes a dead letter")
	}
}

func formatOfSchemaFile(path string) string {
	return formatsByExtension[strings.ToLower(filepath.Ext(path))]
}

func (l *loader) checkSchemaFile(at string, s *Schemas, use schemaUse) {
	path, format := at+"schema_file", formatOfSchemaFile(s.SchemaFile)
	l.warnIfUnused(use.forBodies(), `format = "avro" or "protobuf"`, at, "schema_file")
	l.warnIfUnused(use.forBodies() && format == "protobuf", `format = "protobuf" and a .proto schema_file`, at, "message")
	if !use.forBodies() {
		s.SchemaFile = ""
	}
	s.SchemaFile = localPath(l.dir, s.SchemaFile)
	switch {
	case s.SchemaFile == "":
	case format == "":
		l.fail(path, "must be the path of an .avsc file for Avro, or of a .proto file for Protobuf")
	case use.bodies[format] == "":
		l.fail(path, "is a schema for %s, which the source does not read; write format = %[1]q, or name another file", format)
	default:
		if _, err := readText(s.SchemaFile); err != nil {
			l.fail(path, "%s %v", s.SchemaFile, err)
		}
	}
}

func (l *loader) checkRegistry(at string, r *Registry, use schemaUse) {
	var keys []string
	for _, field := range Fields(strings.TrimSuffix(at, ".")) {
		keys = append(keys, field.Key)
	}
	switch {
	case !use.forBodies() && !use.forKeys():
		l.warnIfUnused(false, "the format avro or protobuf", at, keys...)
		r.URL = ""
		return
	case l.invalid[at+"url"] || l.invalid[at+"kind"]:
		return
	case r.URL != "":
	case r.Kind != "azure":
		l.warnIfUnused(false, "registry.url", at, keys...)
		return
	case use.hub == nil:
		l.require(at+"url", " for azure, as https://NAME.servicebus.windows.net")
		return
	default:
		r.URL = "https://" + use.hub.host()
		l.infer(at+"url", r.URL, "the hub's namespace")
	}

	l.checkRegistryLogin(at, r, use)
	address, err := url.Parse(r.URL)
	if err != nil {
		return // It was made of a connection string, which has been reported.
	}
	l.checkTLS(at, &r.TLS, address.Scheme == "https", "an https:// registry.url")
	hasLogin := r.Kind == "azure" || r.Username != "" || r.OAuthToken != "" || r.OAuthTokenURL != ""
	if hasLogin && address.Scheme == "http" && !isLoopback(address.Hostname()) {
		l.warn(at+"url", "http:// sends the password or token over the network unencrypted; use https:// if the registry has it")
	}
}

// host is where the hub is read. A connection string takes precedence over the namespace.
func (h *EventHub) host() string {
	if parsed, err := parseConnectionString(string(h.ConnectionString)); err == nil {
		return parsed.host
	}
	return h.Namespace
}

func (l *loader) checkRegistryLogin(at string, r *Registry, use schemaUse) {
	isAzure := r.Kind == "azure"
	// Only a hub has settings for an Azure credential.
	usesOAuth := r.OAuthToken != "" || r.OAuthTokenURL != "" || l.invalid[at+"oauth_token_url"] || (isAzure && use.hub == nil)
	l.checkOAuth(at, &r.OAuth, usesOAuth, "registry.oauth_token_url")
	l.warnIfUnused(usesOAuth && !isAzure, "an OAuth login to Confluent Cloud", at, "logical_cluster", "identity_pool_id")
	if isAzure && len(r.OAuthScopes) == 0 {
		r.OAuthScopes = List{azureRegistryScope}
		l.infer(at+"oauth_scopes", r.OAuthScopes, "registry.kind")
	}
	switch {
	case isAzure && r.Username != "":
		l.fail(at+"username", "Azure's registry takes only Entra's tokens; remove it")
	case isAzure || usesOAuth:
		l.warnIfUnused(false, "Confluent's registry, and no OAuth", at, "username", "password")
	case r.Username != "":
		l.require(at+"password", " with registry.username")
	default:
		l.warnIfUnused(false, "registry.username", at, "password")
	}
}

// checkRegistryURL allows http:// to any host, since many private registries have nothing else.
// Its errors never quote the text, which may hold a password.
func checkRegistryURL(text string) error {
	u, err := url.Parse(text)
	switch {
	case strings.Contains(text, "@"):
		return errors.New("leave the login out of the address; set registry.username, and the password in .env")
	case strings.Contains(text, ","):
		return errors.New("give one address; for several servers, that of their load balancer")
	case err != nil || u.Hostname() == "" || (u.Scheme != "https" && u.Scheme != "http"):
		return errors.New("write a URL such as https://host or http://host:8081")
	case strings.ContainsAny(text, "?#"):
		return errors.New("it may have a path, but no ? or # and nothing after them")
	}
	return nil
}
