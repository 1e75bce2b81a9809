package config

// A KafkaSource is the topics of one cluster that match some globs.
type KafkaSource struct {
	KafkaCluster

	// Globs of the topics to read, such as shop.*. A * crosses dots.
	// Where: Your cluster's list of topics. Put commas between several.
	Include List `json:"include" label:"Topics" jsonschema:"required,minItems=1,format=topic-glob"`
	// Globs of the topics to leave out.
	Exclude List `json:"exclude" label:"Topics to leave out" jsonschema:"format=topic-glob"`
	// Each stream's consumer group, which holds its checkpoints. It may have {stream}, {table} and {table_flat}.
	ConsumerGroup string `json:"consumer_group" jsonschema:"default=evsnow-{stream},minLength=1,format=stream-template"`
	// Where a group that has never committed starts. A topic or partition that appears during a run starts at its oldest record.
	StartFrom string `json:"start_from" jsonschema:"default=earliest,enum=earliest,enum=latest"`
	// Another program's consumer group. A partition that has no commit of its own starts where that one stopped. It may have {stream}, {table} and {table_flat}.
	StartFromGroup string `json:"start_from_group" jsonschema:"format=stream-template"`
	// How often to look for new topics and partitions.
	DiscoveryInterval Seconds `json:"discovery_interval_seconds" jsonschema:"default=10,minimum=0.1,maximum=3600"`
	// How long after a crash the group gives a member's partitions to another. Brokers allow 6 or more by default. For Event Hubs the default is 30.
	SessionTimeout Seconds `json:"session_timeout_seconds" jsonschema:"default=10,minimum=1,maximum=1800"`
	// How many shards the streams are divided among. Each process runs the one that shard names.
	Shards int `json:"shards" jsonschema:"default=1,minimum=1,maximum=1024"`
	// Whether the envelope row gains a HEADERS column.
	IncludeHeaders bool `json:"include_headers" jsonschema:"default=false"`
	// Columns that take one top-level member of a JSON key or value, as { VALUE = "after" }. Kafka Connect's envelope is looked into, and what is not a JSON object is a dead letter.
	Unwrap Pairs `json:"unwrap"`

	Pacing
	Decoding
	// How a record's key is read, with the choices of format. Its schema is the one that it names in the registry.
	KeyFormat string `json:"key_format" jsonschema:"default=raw,enum=raw,enum=json,enum=avro,enum=protobuf"`
	Schemas

	// How topics become tables.
	Naming Naming `json:"naming" prefix:"{KEY}_NAMING_"`
	// Settings for some topics only. A later entry wins, and a stream follows its first topic in all but unwrap and format.
	Topics []TopicSettings `json:"topics" prefix:"-"`
}

// A KafkaCluster is how to reach Kafka.
type KafkaCluster struct {
	// Some of the brokers, each as host:port.
	// Where: bootstrap.servers in another client's settings, or in your provider's console.
	Brokers List `json:"brokers" jsonschema:"required,minItems=1,format=host-port"`
	// Whether to use TLS (SSL) and to log in (SASL). PLAINTEXT is for development.
	// Where: security.protocol in another client's settings. Cloud services have SASL_SSL.
	SecurityProtocol string `json:"security_protocol" label:"Security" jsonschema:"default=SASL_SSL,enum=SASL_SSL,enum=SSL,enum=SASL_PLAINTEXT,enum=PLAINTEXT"`
	// How to log in. OAUTHBEARER takes the oauth settings, AWS_MSK_IAM takes AWS's usual chain of credentials, and the others a user name and a password.
	// Where: sasl.mechanism in another client's settings.
	SASLMechanism string `json:"sasl_mechanism" label:"Login method" jsonschema:"default=PLAIN,enum=PLAIN,enum=SCRAM-SHA-256,enum=SCRAM-SHA-512,enum=OAUTHBEARER,enum=AWS_MSK_IAM"`
	// The user to log in as.
	// Where: username in another client's sasl.jaas.config. On Confluent Cloud, an API key.
	SASLUsername string `json:"sasl_username" label:"User"`
	// The user's password.
	// Where: password in another client's sasl.jaas.config. On Confluent Cloud, the API key's secret.
	SASLPassword Secret `json:"sasl_password" label:"Password"`
	// SASL extensions for OAUTHBEARER. Confluent Cloud needs { logicalCluster = "lkc-…", identityPoolId = "pool-…" }.
	// Where: The extension_ entries in another client's sasl.jaas.config.
	OAuthExtensions Pairs `json:"oauth_extensions"`
	// How the messages that evsnow sends are compressed. For Event Hubs the default is none.
	Compression string `json:"compression" jsonschema:"default=snappy,enum=none,enum=gzip,enum=snappy,enum=lz4,enum=zstd"`

	OAuth
	TLS
}

// OAuth is where a broker's bearer token comes from.
type OAuth struct {
	// A bearer token to use as it is, in place of oauth_token_url.
	OAuthToken Secret `json:"oauth_token"`
	// The endpoint that gives tokens for client credentials.
	// Where: token_endpoint in your identity provider's OpenID configuration.
	OAuthTokenURL string `json:"oauth_token_url" jsonschema:"format=service-url"`
	// The client to ask as.
	// Where: The application's page at your identity provider.
	OAuthClientID string `json:"oauth_client_id"`
	// That client's secret.
	// Where: The application's page at your identity provider.
	OAuthClientSecret Secret `json:"oauth_client_secret"`
	// The scopes to ask for.
	OAuthScopes List `json:"oauth_scopes"`
}

// TLS is how a broker and evsnow know each other.
type TLS struct {
	// A PEM file of certificate authorities to trust for this broker, in place of ca_file.
	TLSCAFile string `json:"tls_ca_file"`
	// A PEM file with a client certificate.
	TLSCertFile string `json:"tls_cert_file"`
	// A PEM file with that certificate's key, not encrypted.
	TLSKeyFile string `json:"tls_key_file" jsonschema:"format=key-file"`
	// The name to ask for (SNI) and to expect in the broker's certificate, if it is not the host's.
	TLSServerName string `json:"tls_server_name"`
}

// Naming chooses each topic's table: by map, else by the first rule that matches, else by default.
type Naming struct {
	// Tables for exact topics, as { "shop.legacy-orders" = "ORDERS_V1" }.
	Map Pairs `json:"map"`
	// Patterns that name tables, or skip topics.
	Rules []NamingRule `json:"rules" prefix:"-"`
	// What becomes of a topic that neither names: default makes its name a table's, and fail is an error. connector gives the name that Snowflake's Kafka connector makes up, and topic the topic's own, in quotes.
	Unmatched string `json:"unmatched" jsonschema:"default=default,enum=default,enum=fail,enum=connector,enum=topic"`
	// What the default leaves off the start of a topic.
	StripPrefix string `json:"strip_prefix"`
	// What goes before every table's name.
	TablePrefix string `json:"table_prefix" jsonschema:"format=plain-table"`
	// The table for topics whose own name would not be valid. Without it they are errors.
	Fallback string `json:"fallback" jsonschema:"format=plain-table"`
	// Each table's stage, on a staged route. By default {table}_EVSNOW_STAGE.
	Stage string `json:"stage" jsonschema:"format=stream-template"`
	// Each table's pipe. By default its own when streaming, and {table}_EVSNOW_PIPE for Snowpipe.
	Pipe string `json:"pipe" jsonschema:"format=stream-template"`
}

// A NamingRule has either a table or skip.
type NamingRule struct {
	// The whole topic. {name} takes text without dots, {name*} any text, and * any or none; each as little as it can.
	Match string `json:"match" jsonschema:"required,format=topic-rule"`
	// The table, in which each {name} is filled in.
	Table string `json:"table"`
	// Whether to leave these topics out.
	Skip bool `json:"skip" jsonschema:"default=false"`
}

// TopicSettings override a source's for some of its topics.
type TopicSettings struct {
	// A glob of the topics.
	Match string `json:"match" jsonschema:"required,format=topic-glob"`
	// In place of the source's.
	StartFrom string `json:"start_from" jsonschema:"enum=earliest,enum=latest"`
	// In place of the target's.
	BatchSize int `json:"batch_size" jsonschema:"minimum=1"`
	// In place of the source's.
	BatchTimeout *Seconds `json:"batch_timeout_seconds" jsonschema:"minimum=0"`
	// In place of the target's.
	MaxFileMB int `json:"max_file_mb" jsonschema:"minimum=1,maximum=1024"`
	// In place of the source's.
	Unwrap Pairs `json:"unwrap"`
	// In place of the source's.
	Format string `json:"format" jsonschema:"enum=raw,enum=json,enum=avro,enum=protobuf"`
}
