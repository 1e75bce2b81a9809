package config

// Python EvSnow's settings that have no effect here. They load, so that its
// files do, and `inert` says why they do nothing.

type inertSettings struct {
	MaxConcurrentChannels      int  `json:"max_concurrent_channels" jsonschema:"default=50" inert:"each partition has its own channel"`
	MaxConcurrentMappings      int  `json:"max_concurrent_mappings" jsonschema:"default=10" inert:"all mappings run at once"`
	HealthCheckIntervalSeconds int  `json:"health_check_interval_seconds" jsonschema:"default=60" inert:"health is watched all the time"`
	MaxPipelineRestartAttempts int  `json:"max_pipeline_restart_attempts" jsonschema:"default=3" inert:"evsnow retries until an outage ends, and a failure ends the run"`
	PipelineRestartDelay       int  `json:"pipeline_restart_delay_seconds" jsonschema:"default=30" inert:"evsnow retries until an outage ends, and a failure ends the run"`
	EnableDetailedLogging      bool `json:"enable_detailed_logging" jsonschema:"default=false" inert:"there is one level of logging"`
	LogMessageSamples          bool `json:"log_message_samples" jsonschema:"default=false" inert:"events are never logged"`
	MetricsCollectionEnabled   bool `json:"metrics_collection_enabled" jsonschema:"default=true" inert:"counts are always kept"`
}

type inertHubOptions struct {
	UseConnectionString bool    `json:"use_connection_string" shared:"-" jsonschema:"default=false" inert:"a connection string is used whenever one is set"`
	MaxWaitTime         int     `json:"max_wait_time" jsonschema:"default=60,minimum=0" inert:"batch_timeout_seconds says how long an event waits"`
	RetryTotal          int     `json:"retry_total" jsonschema:"default=3,minimum=1" inert:"evsnow retries until an outage ends"`
	RetryBackoffFactor  float64 `json:"retry_backoff_factor" jsonschema:"default=0.8,exclusiveMinimum=0" inert:"retries wait from 250 ms to 5 s"`
	RetryBackoffMax     float64 `json:"retry_backoff_max" jsonschema:"default=120,exclusiveMinimum=0" inert:"retries wait from 250 ms to 5 s"`
	RetryMode           string  `json:"retry_mode" jsonschema:"default=exponential,enum=exponential,enum=fixed" inert:"retries wait from 250 ms to 5 s"`
	TrackLastEnqueued   bool    `json:"track_last_enqueued_event_properties" jsonschema:"default=false" inert:"lag is always measured"`
	MaxBatchSize        int     `json:"max_batch_size" shared:"-" jsonschema:"default=1000,minimum=1" inert:"the target's batch_size says when a request leaves"`
	MaxMessageBatchSize int     `json:"max_message_batch_size" jsonschema:"default=1000" inert:"the target's batch_size says when a request leaves"`
}

type inertTargetSettings struct {
	MaxRetryAttempts      int `json:"max_retry_attempts" jsonschema:"default=3" inert:"evsnow retries until an outage ends"`
	RetryDelaySeconds     int `json:"retry_delay_seconds" jsonschema:"default=5" inert:"retries wait from 250 ms to 5 s"`
	ConnectionTimeout     int `json:"connection_timeout_seconds" jsonschema:"default=30" inert:"ingestion_timeout_seconds bounds the wait for a commit"`
	ChannelStatusInterval int `json:"channel_status_interval_seconds" jsonschema:"default=60" inert:"status is read while any batch is uncommitted"`
	ClientRefreshInterval int `json:"client_refresh_interval_seconds" jsonschema:"default=0" inert:"tokens are renewed before they expire"`
}

type inertSmartRetry struct {
	Enabled bool `json:"enabled" jsonschema:"default=false" inert:"only --smart turns it on"`
}
