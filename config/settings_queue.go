package config

// An AMQPSource is a queue, or a durable topic endpoint, on a broker that speaks AMQP 1.0.
type AMQPSource struct {
	// The broker's AMQP service, as amqp://host:5672 or amqps://host:5671. On Solace the port, or else tls_server_name, picks the Message VPN.
	// Where: Solace Cloud Console, your service, Connect, AMQP.
	URL string `json:"url" label:"Broker address" jsonschema:"required,format=amqp-url"`
	// Other addresses of the same broker, tried in turn when one does not answer.
	FailoverURLs List `json:"failover_urls" label:"Failover URLs" jsonschema:"format=amqp-url"`
	// The queue to read.
	// Where: Solace Broker Manager, your Message VPN, Queues.
	Queue string `json:"queue"`
	// In place of a queue: the topic of a durable topic endpoint.
	Topic string `json:"topic"`
	// That endpoint's name.
	TopicEndpoint string `json:"topic_endpoint"`
	// The user to log in as. Without one, the login is by client certificate, or else anonymous.
	// Where: Solace Cloud Console, your service, Connect, AMQP.
	Username string `json:"username" label:"User"`
	// The user's password.
	// Where: Beside the user, on that same page.
	Password Secret `json:"password"`
	// RECORD_METADATA's keys, each with a solace_ header or a user property, as { id = "solace_correlationId" }.
	Headers Pairs `json:"headers"`
	// How many links read the queue. More than one helps only if it is not exclusive.
	Links int `json:"links" jsonschema:"default=1,minimum=1,maximum=64"`
	// How many messages each link may hold while they wait for Snowflake. max_buffer_mb bounds them in bytes too, so large ones need no lower value.
	MaxUnsettled int `json:"max_unsettled" jsonschema:"default=10000,minimum=1,maximum=1000000"`

	OAuth
	TLS
	Pacing
	Decoding
	Schemas
}
