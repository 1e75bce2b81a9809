package config

// An EventTableSource is a Snowflake event table, read through a stream.
type EventTableSource struct {
	// The event table, as DATABASE.SCHEMA.TABLE.
	// Where: In Snowsight, run SHOW PARAMETERS LIKE 'EVENT_TABLE' IN ACCOUNT.
	EventTable FullName `json:"event_table" jsonschema:"required,format=snowflake-full-name"`
	// The stream on it, which holds the position, as DATABASE.SCHEMA.STREAM. No other program may consume it.
	// Where: Type a new name, and evsnow makes the stream.
	Stream FullName `json:"stream" jsonschema:"required,format=snowflake-full-name"`
	// A table beside the stream, which stays empty: only DML can move a stream. By default STREAM_EVSNOW_SCRATCH.
	ScratchTable Identifier `json:"scratch_table"`
	// The key of an entry in snowflake_accounts. By default the table is in the account of snowflake_connection.
	Account string `json:"account"`
	// The time between looks at the stream. Each look that finds rows wakes the warehouse.
	PollInterval Seconds `json:"poll_interval_seconds" jsonschema:"default=30,minimum=0.05,maximum=86400"`
	// The service.name of rows to which Snowflake gives none.
	ServiceName string `json:"service_name" jsonschema:"default=snowflake,minLength=1,maxLength=255"`

	Pacing
}

// An OTLPTarget is three Kafka topics that take OTLP/JSON, for an OpenTelemetry Collector.
type OTLPTarget struct {
	KafkaCluster

	// The topic for logs.
	// Where: The kafka receiver in your Collector's configuration.
	LogsTopic string `json:"logs_topic" jsonschema:"default=otlp_logs,minLength=1,format=topic"`
	// The topic for spans.
	// Where: The kafka receiver in your Collector's configuration.
	SpansTopic string `json:"spans_topic" jsonschema:"default=otlp_spans,minLength=1,format=topic"`
	// The topic for metrics.
	// Where: The kafka receiver in your Collector's configuration.
	MetricsTopic string `json:"metrics_topic" jsonschema:"default=otlp_metrics,minLength=1,format=topic"`
	// The largest message to send, before compression. A topic's own max.message.bytes wins if it is lower.
	MaxMessageBytes int `json:"max_message_bytes" jsonschema:"default=1000000,minimum=4096,maximum=67108864"`
}
