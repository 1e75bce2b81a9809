package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strings"
)

func (l *loader) checkOAuth(at string, o *OAuth, used bool, with string) {
	l.warnIfUnused(used, with, at, "oauth_token")
	l.warnIfUnused(used && o.OAuthToken == "", with+", and no oauth_token", at,
		"oauth_token_url", "oauth_client_id", "oauth_client_secret", "oauth_scopes")
	if used && o.OAuthToken == "" {
		for _, key := range []string{"oauth_token_url", "oauth_client_id", "oauth_client_secret"} {
			l.require(at+key, " unless oauth_token is set")
		}
	}
}

func (l *loader) checkTLS(at string, t *TLS, used bool, with string) {
	l.warnIfUnused(used, with, at, "tls_ca_file", "tls_cert_file", "tls_key_file", "tls_server_name")
	if !used {
		return
	}
	t.TLSCAFile = localPath(l.dir, t.TLSCAFile)
	t.TLSCertFile, t.TLSKeyFile = localPath(l.dir, t.TLSCertFile), localPath(l.dir, t.TLSKeyFile)
	if _, err := rootsIn(t.TLSCAFile); err != nil {
		l.fail(at+"tls_ca_file", "%v", err)
	}
	if (t.TLSCertFile == "") != (t.TLSKeyFile == "") {
		l.require(at+"tls_cert_file", " with tls_key_file")
		l.require(at+"tls_key_file", " with tls_cert_file")
	} else if _, err := t.certificates(); err != nil {
		l.fail(at+"tls_cert_file", "%v", err)
	}
}

func (t TLS) certificates() ([]tls.Certificate, error) {
	if t.TLSCertFile == "" {
		return nil, nil
	}
	pair, err := tls.LoadX509KeyPair(t.TLSCertFile, t.TLSKeyFile)
	if err != nil {
		return nil, fmt.Errorf("the client certificate cannot be used (%w); give it and its key as PEM files, the key not encrypted", err)
	}
	return []tls.Certificate{pair}, nil
}

// ClientTLS reads the files that t names. The zero TLS is for a service that needs only ca_file.
//
// Deprecated: This is for evsnow's own use, and has no replacement.
func (c *Config) ClientTLS(t TLS) (*tls.Config, error) {
	if t.TLSCAFile == "" {
		t.TLSCAFile = c.CAFile
	}
	roots, err := rootsIn(t.TLSCAFile)
	if err != nil {
		return nil, err
	}
	client := &tls.Config{RootCAs: roots, ServerName: t.TLSServerName, MinVersion: tls.VersionTLS12}
	if client.Certificates, err = t.certificates(); client.Certificates != nil {
		// Each connection reads the files again, so that a certificate can be renewed under a run.
		client.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			if now, err := t.certificates(); err == nil {
				return &now[0], nil
			}
			// Only one of the two files may have been written yet.
			return &client.Certificates[0], nil
		}
	}
	return client, err
}

func (l *loader) checkCluster(at string, c *KafkaCluster) {
	sasl, secure := strings.HasPrefix(c.SecurityProtocol, "SASL"), strings.HasSuffix(c.SecurityProtocol, "SSL")
	oauth := sasl && c.SASLMechanism == "OAUTHBEARER"
	password := sasl && !oauth && c.SASLMechanism != "AWS_MSK_IAM"
	if password && !l.invalid[at+"security_protocol"] {
		because := " for " + c.SecurityProtocol + ` (a broker with no login takes security_protocol = "PLAINTEXT")`
		l.require(at+"sasl_username", because)
		l.require(at+"sasl_password", because)
	}
	l.warnIfUnused(sasl, "a SASL security_protocol", at, "sasl_mechanism")
	l.warnIfUnused(password, "SASL's PLAIN or SCRAM", at, "sasl_username", "sasl_password")
	l.checkOAuth(at, &c.OAuth, oauth, `sasl_mechanism = "OAUTHBEARER"`)
	l.warnIfUnused(oauth, `sasl_mechanism = "OAUTHBEARER"`, at, "oauth_extensions")
	for _, name := range slices.Sorted(maps.Keys(c.OAuthExtensions)) {
		if !extensionSyntax.MatchString(name+"="+c.OAuthExtensions[name]) || name == "auth" {
			l.fail(at+"oauth_extensions",
				"%q is not a SASL extension: a name has only letters, as logicalCluster does, and a value is plain text", name)
		}
	}
	l.checkTLS(at, &c.TLS, secure, "an SSL security_protocol")
	if c.IsEventHubs() && !l.isSet(at+"compression") {
		c.Compression = "none"
		l.infer(at+"compression", c.Compression, "the brokers, which are Event Hubs")
	}
}

// extensionSyntax is that of RFC 7628.
var extensionSyntax = regexp.MustCompile(`^[A-Za-z]+=[ -~]+$`)

// IsEventHubs reports whether the cluster is the Kafka endpoint of an Event Hubs namespace.
func (c KafkaCluster) IsEventHubs() bool {
	return c.SASLUsername == "$ConnectionString" || slices.ContainsFunc(c.Brokers, func(broker string) bool {
		host, _, _ := net.SplitHostPort(broker)
		return namespaceSyntax.MatchString(host)
	})
}

// rootsIn returns the system's authorities and those in a file, or with no file nil.
func rootsIn(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	file, err := readText(path)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	roots, err := x509.SystemCertPool()
	if err == nil && !roots.AppendCertsFromPEM([]byte(file.text)) {
		err = errors.New(path + " holds no certificate; one begins with -----BEGIN CERTIFICATE-----")
	}
	return roots, err
}
