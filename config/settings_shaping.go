package config

// Decoding says how a source's bodies are read.
type Decoding struct {
	// raw leaves a body as it is. json decodes it, also from gzip or zstd. avro and protobuf decode it by its schema. By default json if the target has split, where, from or auto_columns, and otherwise raw.
	Format string `json:"format" jsonschema:"enum=raw,enum=json,enum=avro,enum=protobuf"`
	// Whether a body that is not JSON is tried again with single quotes and raw line breaks fixed, as some of Azure's logs need.
	RepairJSON bool `json:"repair_json" jsonschema:"default=false"`
	// The most MiB that a compressed body may inflate to, and that the rows of one event may have. More makes a dead letter.
	MaxInflatedMB int `json:"max_inflated_mb" jsonschema:"default=64,minimum=1,maximum=1024"`
}

// Schemas says where the schemas of a source's Avro or Protobuf are.
type Schemas struct {
	// The schema of bodies that name none: an .avsc file, or a .proto file, whose imports are looked for in its folder and those above. The path is from the working folder.
	SchemaFile string `json:"schema_file"`
	// The bodies' message in that .proto file, if it has several, as shop.Order.
	Message string `json:"message"`
	// The schema registry in which the schemas that events name are looked up.
	Registry Registry `json:"registry" prefix:"{KEY}_REGISTRY_"`
}

// A Registry is a schema registry.
type Registry struct {
	// confluent is Confluent's, or any with its API. azure is that of an Event Hubs namespace, and its login is Entra's: by the oauth settings, or without them by the hub's credential_mode.
	Kind string `json:"kind" jsonschema:"default=confluent,enum=confluent,enum=azure"`
	// The registry's address, with a path if it is behind one. For azure, a hub's default is its namespace.
	URL string `json:"url" jsonschema:"format=registry-url"`
	// The user to log in as. On Confluent Cloud, an API key of the registry.
	Username string `json:"username"`
	// The user's password, or that key's secret.
	Password Secret `json:"password"`

	OAuth
	// With OAuth on Confluent Cloud, the registry's cluster, as lsrc-abc123.
	LogicalCluster string `json:"logical_cluster"`
	// With OAuth on Confluent Cloud, the identity pool, as pool-abc1.
	IdentityPoolID string `json:"identity_pool_id"`

	TLS
}
