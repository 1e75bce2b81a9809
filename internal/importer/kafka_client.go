package importer

import (
	"regexp"
	"strconv"
	"strings"
)

// The tables that the import of a Kafka tool fills. A target with a number has variables.
const (
	kafkaSource = "kafka_sources.KAFKA."
	kafkaTarget = "snowflake_configs.SNOWFLAKE_1."
	connection  = "snowflake_connection."
)

func (b *builder) mapKafka() {
	b.document.set("mappings.0.source", "KAFKA")
	b.document.set("mappings.0.target", "SNOWFLAKE_1")
}

func asUpper(text string) (any, error) {
	if hasReference(text) {
		return text, nil
	}
	return strings.ToUpper(text), nil
}

func millisecondsAsSeconds(text string) (any, error) {
	milliseconds, err := strconv.ParseFloat(text, 64)
	return milliseconds / 1000, err
}

// carryClient takes the properties of a Kafka client, Java's or librdkafka's. key returns where the file has one.
func (b *builder) carryClient(key func(property string) string) {
	b.convert(key("security.protocol"), kafkaSource+"security_protocol", asUpper)
	hasMechanism := b.convert(b.first(key("sasl.mechanisms"), key("sasl.mechanism")), kafkaSource+"sasl_mechanism", asUpper)
	if !hasMechanism && strings.HasPrefix(strings.ToUpper(b.get(key("security.protocol"))), "SASL") {
		b.toDo(key("sasl.mechanism"), "without it a client uses Kerberos, which evsnow cannot; set %ssasl_mechanism", kafkaSource)
	}
	for _, pair := range [][2]string{
		{"sasl.username", "sasl_username"}, {"sasl.password", "sasl_password"},
		{"sasl.oauthbearer.token.endpoint.url", "oauth_token_url"},
		{"sasl.oauthbearer.client.id", "oauth_client_id"}, {"sasl.oauthbearer.client.secret", "oauth_client_secret"},
		{"ssl.ca.location", "tls_ca_file"}, {"ssl.certificate.location", "tls_cert_file"}, {"ssl.key.location", "tls_key_file"},
	} {
		b.carry(key(pair[0]), kafkaSource+pair[1])
	}
	b.convert(key("sasl.oauthbearer.scope"), kafkaSource+"oauth_scopes", asWords)
	b.convert(key("sasl.oauthbearer.extensions"), kafkaSource+"oauth_extensions", asPairs)
	b.convert(key("session.timeout.ms"), kafkaSource+"session_timeout_seconds", millisecondsAsSeconds)
	b.carryJAAS(key("sasl.jaas.config"))

	if strings.EqualFold(b.get(key("ssl.truststore.type")), "PEM") && b.carry(key("ssl.truststore.location"), kafkaSource+"tls_ca_file") {
		b.leaveOut("evsnow reads only PEM", key("ssl.truststore.type"))
	}
	b.noteRemaining(ToDo, "evsnow reads PEM files, with the key not encrypted; set tls_ca_file, tls_cert_file and tls_key_file",
		key("ssl.truststore"), key("ssl.keystore"), key("ssl.key"), key("ssl.ca"), key("ssl.certificate"))
	b.leaveOut("evsnow always checks a broker's certificate and name; tls_server_name sets another name",
		key("ssl.endpoint.identification.algorithm"), key("enable.ssl.certificate.verification"))
	b.leaveOut("evsnow has that way to log in built in",
		key("sasl.oauthbearer.method"), key("sasl.login.callback.handler.class"), key("sasl.client.callback.handler.class"))
	b.leaveOut("evsnow sizes its own fetches, within max_buffer_mb", key("fetch"), key("queued"), key("max.poll"), key("max.partition"))
	b.leaveOut("evsnow always reads only committed transactions", key("isolation.level"))
}

func asWords(text string) (any, error) { return splitList(strings.ReplaceAll(text, " ", ",")), nil }

func asPairs(text string) (any, error) {
	pairs := map[string]string{}
	for _, pair := range splitList(text) {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, strconv.ErrSyntax
		}
		pairs[name] = value
	}
	return pairs, nil
}

var (
	jaasOption = regexp.MustCompile(`([\w.]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;]+))`)
	jaasEscape = regexp.MustCompile(`\\(.)`)
	jaasNames  = map[string]string{
		"username": "sasl_username", "password": "sasl_password", "clientId": "oauth_client_id", "clientSecret": "oauth_client_secret",
	}
)

func (b *builder) carryJAAS(key string) {
	extensions := map[string]string{}
	for _, option := range jaasOption.FindAllStringSubmatch(b.get(key), -1) {
		name, value := option[1], jaasEscape.ReplaceAllString(option[2]+option[3], "$1")+option[4]
		switch extension, isExtension := strings.CutPrefix(name, "extension_"); {
		case jaasNames[name] != "":
			b.carryText(key, kafkaSource+jaasNames[name], value, asText)
		case name == "scope":
			b.carryText(key, kafkaSource+"oauth_scopes", value, asWords)
		case isExtension && !hasReference(value):
			extensions[extension] = value
		default:
			// Not its name: that may be the end of a password with a stray quote.
			b.toDo(key, "it has an option that evsnow has no setting for; see whether the login needs it")
		}
	}
	if len(extensions) > 0 {
		b.set(key, kafkaSource+"oauth_extensions", extensions)
	}
	if strings.Contains(b.get(key), "IAMLoginModule") {
		b.leaveOut("AWS_MSK_IAM takes AWS's usual credentials", key)
	}
	b.noteRemaining(ToDo, "it has no login that evsnow can read; set sasl_username and KAFKA_SASL_PASSWORD", key)
}
