package config

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// formats check the schema's formats. Each error says what to write.
var formats = map[string]func(string) error{
	"snowflake-identifier":       checkIdentifier,
	"snowflake-full-name":        checkFullName,
	"topic":                      matching(`^[A-Za-z0-9._-]{1,249}$`, "a topic has up to 249 letters, digits, dots, _ and -"),
	"snowflake-account":          func(text string) error { _, err := parseAccount(text); return err },
	"service-url":                func(text string) error { _, err := parseServiceURL(text); return err },
	"eventhub-connection-string": func(text string) error { _, err := parseConnectionString(text); return err },
	"eventhub-namespace":         checkNamespace,
	"eventhub-name":              checkHubName,
	"key-file":                   checkKeyFile,
	"jq":                         checkExpression,
	"column-type":                checkColumnType,
	"channel-pattern":            checkChannelPattern,
	"amqp-url":                   checkAMQPURL,
	"registry-url":               checkRegistryURL,
	"host-port":                  checkHostPort,
	"host":                       matching(`^([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?$`, `give a host, with its port if need be and no scheme, as in "gateway.example.com:443"`),
	"clustering-key":             checkClusteringKey,
	"topic-glob":                 checkTopicGlob,
	"topic-rule":                 func(text string) error { _, err := compileRule(text); return err },
	"stream-template":            matching(`^([\w.$-]|\{(table|table_flat|stream)\})+$`, "it may have letters, digits, _, -, dots, {table}, {table_flat} and {stream}"),
	"plain-table":                matching(`^[A-Z0-9_]+$`, "it may have only upper-case letters, digits and _"),
	"s3-bucket":                  matching(`^[a-z0-9][a-z0-9.-]+$`, "give the bucket's name alone, without s3://; a folder goes in prefix"),
}

func matching(pattern, advice string) func(string) error {
	syntax := regexp.MustCompile(pattern)
	return func(text string) error {
		if !syntax.MatchString(text) {
			return errors.New(advice)
		}
		return nil
	}
}

var hostPortSyntax = regexp.MustCompile(`^([\w.-]+|\[[0-9a-fA-F:]+\]):\d{1,5}$`)

func checkHostPort(text string) error {
	// Not the text itself: a URL may hold a password.
	if !hostPortSyntax.MatchString(text) {
		return errors.New(`each broker is a host and a port, with no scheme; write ["kafka1:9092", "kafka2:9092"]`)
	}
	return nil
}

var globSyntax = regexp.MustCompile(`^([\w.*?-]|\[\^?[\w.-]+\])+$`)

func checkTopicGlob(text string) error {
	if _, err := path.Match(text, ""); err != nil || !globSyntax.MatchString(text) {
		return fmt.Errorf("%q is not a glob of topics; write one with *, ? or [a-z], such as shop.*", text)
	}
	return nil
}

var (
	namespaceSyntax = regexp.MustCompile(`(?i)^[a-z0-9][a-z0-9.-]*\.servicebus\.(windows\.net|usgovcloudapi\.net|chinacloudapi\.cn|cloudapi\.de)$`)
	// hostIn finds the host in a URL or a connection string, or takes the whole of a bare name.
	hostIn = regexp.MustCompile(`(?i)(?:://|^)([a-z0-9][a-z0-9.-]*)(?:[:/;]|$)`)
)

func checkNamespace(text string) error {
	if namespaceSyntax.MatchString(text) {
		return nil
	}
	// Not the text itself: it may be a connection string, pasted in the wrong place.
	return fmt.Errorf("a namespace is a whole host name and nothing more; write %q", namespaceIn(text))
}

// namespaceIn returns the namespace that someone who typed or pasted text most likely meant.
func namespaceIn(text string) string {
	if _, rest, ok := strings.Cut(text, "://"); ok {
		text = rest
	}
	host := "myspace"
	if m := hostIn.FindStringSubmatch(text); m != nil {
		host = m[1]
	}
	if namespaceSyntax.MatchString(host) {
		return host
	}
	name, _, _ := strings.Cut(host, ".")
	return name + ".servicebus.windows.net"
}

var hubNameSyntax = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,254}[A-Za-z0-9]$`)

func checkHubName(text string) error {
	if !hubNameSyntax.MatchString(text) {
		return errors.New("a hub's name has two or more letters, digits, -, . or _, with a letter or digit at each end")
	}
	return nil
}

var (
	columnTypeSyntax = regexp.MustCompile(`^([A-Z_]+) ?(\(\d{1,9}(, ?\d{1,2})?\))?$`)
	columnTypes      = []string{
		"VARIANT", "OBJECT", "ARRAY", "VARCHAR", "STRING", "TEXT", "CHAR", "NUMBER", "DECIMAL", "NUMERIC", "INT", "INTEGER", "BIGINT",
		"FLOAT", "DOUBLE", "BOOLEAN", "DATE", "TIME", "TIMESTAMP", "TIMESTAMP_LTZ", "TIMESTAMP_NTZ", "TIMESTAMP_TZ",
	}
)

func checkColumnType(text string) error {
	switch m := columnTypeSyntax.FindStringSubmatch(strings.ToUpper(text)); {
	case m != nil && slices.Contains(columnTypes, m[1]):
		return nil
	case m != nil && strings.HasSuffix(m[1], "BINARY"):
		return errors.New(`pipes disagree on how BINARY is encoded; write "VARCHAR", where bytes arrive as {"$base64":"…"}`)
	}
	return fmt.Errorf("%q is not a type that can be filled; write one of %s", text, strings.Join(columnTypes, ", "))
}

var placeholder = regexp.MustCompile(`\{(event_hub|env|region|client_id)\}`)

func checkChannelPattern(text string) error {
	if strings.ContainsAny(placeholder.ReplaceAllString(text, ""), "{}") {
		return errors.New("the only placeholders are {event_hub}, {env}, {region} and {client_id}")
	}
	return nil
}

// isKey recognises a key that was pasted in place of its path, with or without its PEM lines.
var isKey = regexp.MustCompile(`PRIVATE KEY-|MII[A-Za-z0-9+/]{60}`).MatchString

func checkKeyFile(text string) error {
	if isKey(text) {
		return errors.New("this is the key itself; save it in a file, and give that file's path")
	}
	return nil
}
