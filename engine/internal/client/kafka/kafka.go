// Package kafka is how the source and the sink log in to Kafka, and what its errors mean.
package kafka

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/aws"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"evsnow/config"
	"evsnow/engine/internal/client/credential"
)

var topicSyntax = regexp.MustCompile(`^[\w.-]{1,249}$`)

// IsTopicName reports whether Kafka allows a topic to have this name.
func IsTopicName(name string) bool { return topicSyntax.MatchString(name) }

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

// A Cluster makes clients for one Kafka cluster.
type Cluster struct {
	settings config.KafkaCluster
	options  []kgo.Opt
}

// ClusterOf prepares the TLS and login options for a cluster. It may read certificate files, and contacts nothing.
func ClusterOf(secrets credential.Secrets, c config.KafkaCluster) (*Cluster, error) {
	k := &Cluster{c, []kgo.Opt{
		kgo.SeedBrokers(c.Brokers...), kgo.ClientID("evsnow"), kgo.DisableClientMetrics(), kgo.MetadataMinAge(100 * time.Millisecond),
		// The loop retries, and shows that it does.
		kgo.RequestRetries(2), kgo.RetryTimeout(5 * time.Second),
	}}
	if strings.HasSuffix(c.SecurityProtocol, "SSL") {
		trust, err := secrets.Config.ClientTLS(c.TLS)
		if err != nil {
			return nil, err
		}
		k.options = append(k.options, kgo.DialTLSConfig(trust))
	}
	if strings.HasPrefix(c.SecurityProtocol, "SASL") {
		mechanism, err := mechanismOf(secrets, c)
		if err != nil {
			return nil, err
		}
		k.options = append(k.options, kgo.SASL(mechanism))
	}
	return k, nil
}

func mechanismOf(secrets credential.Secrets, c config.KafkaCluster) (sasl.Mechanism, error) {
	byPassword := func(context.Context) (scram.Auth, error) {
		password, err := secrets.Read("sasl_password", c.SASLPassword)
		return scram.Auth{User: c.SASLUsername, Pass: password}, err
	}
	switch c.SASLMechanism {
	case "PLAIN":
		return plain.Plain(func(ctx context.Context) (plain.Auth, error) {
			login, err := byPassword(ctx)
			return plain.Auth{User: login.User, Pass: login.Pass}, err
		}), nil
	case "SCRAM-SHA-256":
		return scram.Sha256(byPassword), nil
	case "SCRAM-SHA-512":
		return scram.Sha512(byPassword), nil
	case "AWS_MSK_IAM":
		return iamMechanism(secrets.Config)
	}
	bearer, err := credential.Bearer(secrets, c.OAuth)
	return oauth.Oauth(func(context.Context) (oauth.Auth, error) {
		token, err := bearer()
		return oauth.Auth{Token: token, Extensions: c.OAuthExtensions}, err
	}), err
}

// iamMechanism takes the region from each broker's name, or else from AWS_REGION.
func iamMechanism(cfg *config.Config) (sasl.Mechanism, error) {
	trust, err := cfg.ClientTLS(config.TLS{})
	if err != nil {
		return nil, err
	}
	settings, err := credential.AWS(context.Background(), trust)
	return aws.ManagedStreamingIAM(func(ctx context.Context) (aws.Auth, error) {
		key, err := settings.Credentials.Retrieve(ctx)
		return aws.Auth{AccessKey: key.AccessKeyID, SecretKey: key.SecretAccessKey, SessionToken: key.SessionToken, UserAgent: "evsnow"}, err
	}), err
}

// Client returns a client that has connections of its own. The caller closes it.
func (k *Cluster) Client(more ...kgo.Opt) (*kgo.Client, error) {
	// This option cannot be shared, since each client writes to its list of codecs.
	compression := kgo.ProducerBatchCompression(codecs[k.settings.Compression])
	return kgo.NewClient(slices.Concat(k.options, []kgo.Opt{compression}, more)...)
}
