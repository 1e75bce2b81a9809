package config

// Each setting is declared here, once. Its comment is its help, and its tags
// are its rules; `go generate ./schemas` turns both into the JSON Schema that
// the loader, the wizard and docs/settings.md work from.
//
// The wizard's label for a setting is its key in words, unless `label` gives
// another. A last line of the comment that begins "Where: " says where to find the value.
//
// A setting's variable is its table's prefix and its key in upper case, unless
// `env` gives other names, or "-" for none. In a prefix, {KEY} is the table's key.

// Settings is the whole of evsnow.toml, once the environment and the defaults have been applied.
type Settings struct {
	// The format of this file. An evsnow that knows only earlier ones refuses it.
	FormatVersion int `json:"format_version" env:"-" jsonschema:"default=1,minimum=1"`
	// The Event Hubs namespace, such as myspace.servicebus.windows.net. A hub may name its own.
	EventHubNamespace string `json:"eventhub_namespace" label:"Event Hubs namespace" jsonschema:"format=eventhub-namespace"`
	// A label for this deployment. It is part of each channel's name.
	Environment string `json:"environment" jsonschema:"default=development"`
	// Another label that is part of each channel's name.
	Region string `json:"region" jsonschema:"default=default"`
	// The last part of each channel's name. Without it, a digest of namespace, hub, group and target is used, which is the same on every host.
	ClientID string `json:"client_id" env:"EVSNOW_CLIENT_ID"`
	// The folder for SQLite checkpoints, dead letters and the console's log.
	StateDir string `json:"state_dir" label:"State folder" env:"EVSNOW_STATE_DIR" jsonschema:"default=.evsnow,minLength=1"`
	// The most memory, in MiB, that all mappings together hold for events. A quarter is for what sources read ahead, and the rest for rows that are not yet durable. It shrinks to fit the cgroup's limit or GOMEMLIMIT.
	MaxBufferMB int `json:"max_buffer_mb" jsonschema:"default=128,minimum=1,maximum=1048576"`
	// The most MiB of disk that dead letters may take. A mapping that needs another then waits until some are replayed or removed.
	MaxDeadLettersMB int `json:"max_dead_letters_mb" jsonschema:"default=1024,minimum=1"`
	// How long a batch may take to become durable before its mapping fails. Outages do not count.
	IngestionTimeout Seconds `json:"ingestion_timeout_seconds" jsonschema:"default=300,exclusiveMinimum=0"`
	// How often to read rejected rows from ERROR_TABLE while events flow, which wakes a warehouse. 0 is only on request.
	ErrorPoll Seconds `json:"error_poll_seconds" jsonschema:"default=0,minimum=0"`
	// The folder that --capture writes to.
	CaptureDir string `json:"capture_dir" label:"Capture folder" env:"EVSNOW_CAPTURE_DIR" jsonschema:"default=messages,minLength=1"`
	// The most MiB of disk that the captures in that folder may take, earlier ones included. The capture then stops.
	MaxCaptureMB int `json:"max_capture_mb" jsonschema:"default=1024,minimum=1"`
	// A PEM file of certificate authorities to trust besides the system's.
	CAFile string `json:"ca_file" env:"EVSNOW_CA_FILE"`
	// Which shard of the Kafka sources this process has. Without it, a run has shard 0 and other commands cover all.
	Shard *int `json:"shard" env:"EVSNOW_SHARD" jsonschema:"minimum=0"`

	// Where the checkpoints of hubs are kept. Other sources keep their own.
	Control Control `json:"control" label:"Checkpoints"`
	// Settings for every hub that does not have its own.
	EventHubDefaults HubOptions `json:"eventhub_defaults" label:"Defaults for hubs" prefix:"EVENTHUB_"`
	// The hubs to read, each under a key such as EVENTHUBNAME_1.
	EventHubs map[string]EventHub `json:"event_hubs" prefix:"{KEY}_" numbered:"EVENTHUBNAME_" inherits:"eventhub_defaults" unknown:"warn"`
	// The Kafka clusters to read, each under a key such as SHOP.
	KafkaSources map[string]KafkaSource `json:"kafka_sources" prefix:"{KEY}_"`
	// The queues to read, on Solace or another AMQP 1.0 broker, each under a key such as EAST.
	AMQPSources map[string]AMQPSource `json:"amqp_sources" label:"Queues" prefix:"{KEY}_"`
	// The Snowflake event tables to export, each under a key such as TELEMETRY.
	EventTableSources map[string]EventTableSource `json:"event_table_sources" prefix:"{KEY}_"`
	// How to log in to Snowflake. If this table is in the file, it must be complete; otherwise leave it all to .env.
	Snowflake Connection `json:"snowflake_connection" label:"Snowflake login" prefix:"SNOWFLAKE_" unknown:"warn"`
	// Logins to further Snowflake accounts, each under a key that targets name.
	Accounts map[string]Connection `json:"snowflake_accounts" label:"Further Snowflake logins" prefix:"{KEY}_"`
	// The tables to fill, each under a key such as SNOWFLAKE_1.
	Targets map[string]Target `json:"snowflake_configs" label:"Tables" prefix:"{KEY}_" numbered:"SNOWFLAKE_" unknown:"warn"`
	// The Kafka clusters that event tables are exported to, each under a key such as COLLECTOR.
	OTLPTargets map[string]OTLPTarget `json:"otlp_targets" prefix:"{KEY}_"`
	// Which source feeds which target. A hub EVENTHUBNAME_n that no mapping names feeds SNOWFLAKE_n.
	Mappings []Mapping `json:"mappings" prefix:"-" unknown:"warn"`

	// Where evsnow's own spans and logs go. The standard OTEL_ variables work too.
	Logfire Logfire `json:"logfire" prefix:"LOGFIRE_" unknown:"warn"`
	// The language model that --smart asks. Without that flag, their variables are not read.
	SmartRetry SmartRetry `json:"smart_retry" prefix:"SMART_RETRY_"`

	inertSettings
}

// Control says where checkpoints and ownership are kept.
type Control struct {
	// sqlite keeps checkpoints in state_dir, for one instance. postgres and snowflake let instances share a hub; snowflake keeps a warehouse awake.
	Backend string `json:"backend" env:"CONTROL_TABLE_BACKEND" jsonschema:"default=snowflake,enum=sqlite,enum=postgres,enum=snowflake"`
	// On Snowflake, durable keeps ownership in a hybrid table; local_single_consumer_smoke keeps it in memory, for one instance.
	OwnershipMode string `json:"ownership_mode" env:"CONTROL_OWNERSHIP_MODE" jsonschema:"default=durable,enum=durable,enum=local_single_consumer_smoke"`
	// The database of the control table. On Postgres it must exist.
	Database Identifier `json:"target_db" label:"Database" jsonschema:"default=CONTROL"`
	// The schema of the control table.
	Schema Identifier `json:"target_schema" label:"Schema" jsonschema:"default=PUBLIC"`
	// The control table. Ownership is kept beside it, in a table with _OWNERSHIP after this name.
	Table Identifier `json:"target_table" label:"Table" jsonschema:"default=INGESTION_STATUS"`
	// Whether a new control table on Snowflake is a hybrid table.
	UseHybridTable bool `json:"use_hybrid_table" jsonschema:"default=false"`
	// How to log in to Postgres.
	Postgres Postgres `json:"postgres" prefix:"CONTROL_PG_" unknown:"warn"`
}

// Postgres is the login of the postgres control backend.
type Postgres struct {
	// The server's host name.
	Host string `json:"host"`
	// The server's port.
	Port int `json:"port" jsonschema:"default=5432,minimum=1,maximum=65535"`
	// The user to log in as.
	User string `json:"user"`
	// password logs in with the password; azure_token with a token from Azure's default credential.
	AuthMode string `json:"auth_mode" jsonschema:"default=password,enum=password,enum=azure_token"`
	// The user's password.
	Password Secret `json:"password"`
	// Whether to use TLS and check the server, as in libpq.
	SSLMode string `json:"sslmode" label:"SSL mode" jsonschema:"default=require,enum=disable,enum=allow,enum=prefer,enum=require,enum=verify-ca,enum=verify-full"`
}

// An EventHub is one hub, read in one consumer group.
type EventHub struct {
	// The hub's name within its namespace.
	// Where: Azure portal, your namespace, Entities, Event Hubs.
	Name string `json:"name" label:"Event hub" env:"{KEY}" jsonschema:"required,format=eventhub-name"`
	// The hub's namespace, if it is not eventhub_namespace.
	// Where: Azure portal, your namespace, Overview, Host name.
	Namespace string `json:"namespace" env:"-" inherits:"eventhub_namespace" jsonschema:"format=eventhub-namespace"`
	// The consumer group. Every hub has $Default; use one that no other program reads.
	// Where: Azure portal, your event hub, Entities, Consumer groups.
	ConsumerGroup string `json:"consumer_group" jsonschema:"required"`
	// The consumer group in which events, verify, preview and the event browser read. Without it, that is consumer_group, which Event Hubs refuses while the mapping runs.
	BrowseConsumerGroup string `json:"browse_consumer_group"`

	HubOptions
	Schemas
}

// HubOptions are the settings that hubs can share. Their `shared` tag is `env` for eventhub_defaults.
type HubOptions struct {
	// A connection string from the Azure portal. If set, it is used in place of credential_mode.
	// Where: Azure portal, your namespace or event hub, Settings, Shared access policies. It needs Listen, and Send for a smoke run.
	ConnectionString Secret `json:"connection_string" shared:"AZURE_EVENTHUB_CONNECTION_STRING" jsonschema:"format=eventhub-connection-string"`
	// amqp uses port 5671. websockets uses port 443, and goes through HTTPS_PROXY. By default the connection string's TransportType, or amqp.
	Transport string `json:"transport" jsonschema:"enum=amqp,enum=websockets"`
	// A gateway or a TCP proxy to connect to in place of the namespace, as host or host:port. A private endpoint needs none.
	CustomEndpoint string `json:"custom_endpoint" jsonschema:"format=host"`
	// default tries Azure's usual chain of credentials; azure_cli uses only the login of the az command.
	CredentialMode string `json:"credential_mode" label:"Azure login" jsonschema:"default=default,enum=default,enum=azure_cli"`
	// The client ID of a user-assigned managed identity, for the default credential.
	ManagedIdentityClientID string `json:"managed_identity_client_id"`
	// Where a mapping that has no checkpoint starts: -1 is the oldest event, @latest only new ones.
	StartingPosition string `json:"starting_position_on_no_checkpoint" label:"Start from" shared:"-" jsonschema:"default=-1,enum=-1,enum=@latest"`
	// How many events to ask for ahead, on each partition. The SDK takes at most 5000. max_buffer_mb bounds them in bytes too, so large events need no lower value.
	PrefetchCount int `json:"prefetch_count" jsonschema:"default=300,minimum=1"`
	// How often an instance renews its claim on its partitions, and looks for others to take, in seconds.
	LoadBalancingInterval Seconds `json:"load_balancing_interval" jsonschema:"default=30,exclusiveMinimum=0"`
	// How long a claim lasts unrenewed, in seconds. At least, and by default, 6 times load_balancing_interval.
	OwnershipExpiration Seconds `json:"partition_ownership_expiration_interval" jsonschema:"exclusiveMinimum=0"`
	// greedy takes a fair share of the partitions at once; balanced takes one each interval.
	LoadBalancingStrategy string `json:"load_balancing_strategy" jsonschema:"default=greedy,enum=greedy,enum=balanced"`

	Pacing
	Decoding
	inertHubOptions
}

// Pacing is what every kind of source has.
type Pacing struct {
	// The longest that an event waits for others to fill its request. On a staged route the default is 60.
	BatchTimeout Seconds `json:"batch_timeout_seconds" jsonschema:"default=1,minimum=0"`
	// The least time between checkpoint writes. By default 1, or 60 for checkpoints on Snowflake.
	CheckpointInterval Seconds `json:"checkpoint_interval_seconds" jsonschema:"minimum=0"`
}

// A Connection is a login to Snowflake.
type Connection struct {
	// A connection in Snowflake's own connections.toml, in SNOWFLAKE_HOME or ~/.snowflake. It fills whatever is not set here.
	// Where: The Snowflake CLI lists them: snow connection list.
	Name string `json:"connection_name" label:"Named connection"`
	// The account, such as myorg-myaccount, or its URL.
	// Where: Paste the address of any Snowsight page, from your browser.
	Account string `json:"account" jsonschema:"format=snowflake-account"`
	// The user's login name.
	// Where: In Snowsight, run SELECT CURRENT_USER(). An administrator may have made a service user for you.
	User string `json:"user"`
	// A file with the user's RSA private key, as PEM or as one line of base64. It is read for each login, so the key can be rotated under a run.
	// Where: The .p8 file of a key pair that is set on the user. Without one, make a key pair here, or use a token.
	PrivateKeyFile string `json:"private_key_file" jsonschema:"format=key-file"`
	// The private key itself, as PEM or as one line of base64. It is used only if no other way to log in is set.
	PrivateKeyText Secret `json:"private_key" label:"Private key as text"`
	// The password of the private key, if it is encrypted.
	// Where: It was chosen when the key was made.
	PrivateKeyPassword Secret `json:"private_key_password"`
	// A programmatic access token, in place of a private key; or the OIDC token of a workload identity.
	// Where: Snowsight, your profile, Settings, Authentication, Programmatic access tokens.
	Token Secret `json:"token" label:"Access token"`
	// A file that holds that token. It is read for each login, so another program may renew it.
	TokenFile string `json:"token_file"`
	// Logs in by workload identity federation, which only SQL takes: it serves event tables, and files loaded by COPY. SPCS is for a job in Snowpark Container Services, which gives the account, its address and token_file.
	WorkloadIdentity string `json:"workload_identity_provider" jsonschema:"enum=AWS,enum=AZURE,enum=GCP,enum=OIDC,enum=SPCS"`
	// The role to use, if not the user's default.
	// Where: In Snowsight, the menu of roles under your name has those that you may use.
	Role Identifier `json:"role"`
	// The warehouse for SQL: set-up, smoke runs, COPY, event tables and Snowflake checkpoints. Streaming needs none.
	// Where: In Snowsight, run SHOW WAREHOUSES. The smallest is enough.
	Warehouse Identifier `json:"warehouse"`
	// The session's database. By default the one that the targets share.
	Database Identifier `json:"database"`
	// The session's schema. By default the one that the targets share.
	Schema Identifier `json:"schema_name" label:"Schema" env:"SCHEMA_NAME,SCHEMA"`
	// The pipe, in each target's schema, that Event Hubs mappings write to. Without one, each table's default pipe is used.
	PipeName Identifier `json:"pipe_name"`
	// named is exactly once and in order; elastic is at least once, with no limit for each partition.
	ChannelMode string `json:"channel_mode" jsonschema:"default=named,enum=named,enum=elastic"`
	// How long an Elastic append may go unacknowledged before it is shown as retained. It is never sent again for that.
	AckTimeout Seconds `json:"ack_timeout_seconds" jsonschema:"default=60,exclusiveMinimum=0"`
	// How long a stop waits for events to become durable.
	CloseTimeout Seconds `json:"close_timeout_seconds" jsonschema:"default=60,exclusiveMinimum=0"`
	// Replaces the URL made from the account, as for a private link. http:// is only for this machine.
	URL string `json:"url" jsonschema:"format=service-url"`

	// passwordFile is the file that gave PrivateKeyPassword, if one did.
	passwordFile string
}

// A Target is a table in Snowflake, and the way into it.
type Target struct {
	// The key of an entry in snowflake_accounts. By default the table is in the account of snowflake_connection.
	Account string `json:"account"`
	// The table's database.
	// Where: In Snowsight, run SHOW DATABASES. A new name makes a new one, if the role may.
	Database Identifier `json:"database" jsonschema:"required"`
	// The table's schema.
	// Where: Every new database has PUBLIC. A new name makes a new one, if the role may.
	Schema Identifier `json:"schema_name" label:"Schema" env:"SCHEMA" jsonschema:"required"`
	// The table. It is required, except that without it each Kafka topic gets its own. With a pipe of your own, the pipe decides where rows go.
	// Where: Type a new name, and evsnow makes the table with the columns that you choose.
	Table Identifier `json:"table_name" label:"Table" env:"TABLE"`
	// streaming is Snowpipe Streaming. stage puts files on an internal stage, and s3 in your bucket, to be loaded from there.
	Route string `json:"route" jsonschema:"default=streaming,enum=streaming,enum=stage,enum=s3"`
	// named is exactly once and in order; elastic is at least once. By default the connection's, or for a queue elastic.
	ChannelMode string `json:"channel_mode" jsonschema:"enum=named,enum=elastic"`
	// A pipe in the table's schema. For a hub the default is the connection's, and "" is the table's default pipe. For Snowpipe it is TABLE_EVSNOW_PIPE.
	PipeName Identifier `json:"pipe_name"`
	// A request leaves once this many rows wait. It takes all that have gathered, so this never caps throughput. On a staged route the default is 100000.
	BatchSize int `json:"batch_size" env:"BATCH" jsonschema:"default=1000,minimum=1"`
	// The preset row, by default the source's own: evsnow is the 14 keys of Python EvSnow, envelope is for Kafka, and record for a queue. Kafka also takes record, the table of Snowflake's own connector.
	RowFormat string `json:"row_format" jsonschema:"enum=evsnow,enum=envelope,enum=record"`
	// The kind of table that plan and apply make: native, or Iceberg in Snowflake's catalog.
	TableFormat string `json:"table_format" jsonschema:"default=native,enum=native,enum=iceberg"`
	// Where a new Iceberg table keeps its files. By default Snowflake manages them.
	ExternalVolume Identifier `json:"external_volume"`
	// Whether a new Iceberg table takes the default volume of its schema, database or account, in place of external_volume.
	UseDefaultVolume bool `json:"use_default_volume" jsonschema:"default=false"`
	// The Iceberg version of a new table. More readers take 2, which has no VARIANT and no nanoseconds.
	IcebergVersion int `json:"iceberg_version" jsonschema:"default=3,minimum=2,maximum=3"`
	// The clustering key of a new table: columns, or days as in TO_DATE(ENQUEUED_TIME). Streamed rows are then sorted as they arrive.
	ClusterBy List `json:"cluster_by" jsonschema:"format=clustering-key"`
	// A jq expression that makes several items of a body, each of which gets a row, as in .records[]. Without it, each JSON value in the body is an item.
	Split string `json:"split" jsonschema:"format=jq"`
	// A jq expression that decides which items get a row. One for which it is false or null is filtered.
	Where string `json:"where" label:"Filter" jsonschema:"format=jq"`
	// The row's columns, in place of a preset.
	Columns []Column `json:"columns" prefix:"-" jsonschema:"minItems=1"`
	// Whether each top-level key of an item gets a column, which evsnow adds to the table. What fits no column goes into _EXTRA. The role must own the table.
	AutoColumns bool `json:"auto_columns" jsonschema:"default=false"`
	// With auto_columns, the number of columns at which the table gets no more. Further keys go into _EXTRA.
	MaxColumns int `json:"max_columns" jsonschema:"default=500,minimum=1,maximum=2000"`

	// What loads staged files: copy, which needs a warehouse, or snowpipe, which needs a key pair and is the default with one.
	Load string `json:"load" jsonschema:"enum=snowpipe,enum=copy"`
	// The stage for the files, in the table's schema. By default TABLE_EVSNOW_STAGE.
	StageName Identifier `json:"stage_name"`
	// The most MiB of rows in one file, before compression.
	MaxFileMB int `json:"max_file_mb" jsonschema:"default=32,minimum=1,maximum=1024"`
	// How many of a partition's files may wait to be loaded. Rows gather meanwhile.
	MaxPendingFiles int `json:"max_pending_files" jsonschema:"default=8,minimum=1,maximum=512"`
	// What a file that fails to load does: halt fails its mapping or stream, and dead_letter keeps the file and goes on.
	OnLoadError string `json:"on_load_error" jsonschema:"default=halt,enum=halt,enum=dead_letter"`
	// The bucket of the s3 route.
	S3 S3 `json:"s3" prefix:"{KEY}_S3_"`

	inertTargetSettings
}

// S3 is a place in a bucket. The stage's URL must be that same place.
type S3 struct {
	// The bucket's name.
	Bucket string `json:"bucket" jsonschema:"format=s3-bucket"`
	// The bucket's region, such as eu-west-1.
	Region string `json:"region"`
	// The folder within the bucket.
	Prefix string `json:"prefix"`
	// The storage integration with which plan and apply make the stage. Without it, the stage must exist.
	StorageIntegration Identifier `json:"storage_integration"`
	// The URL of a store other than AWS. Buckets are then addressed by path.
	Endpoint string `json:"endpoint" jsonschema:"format=service-url"`
	// A key to upload with. Without one, AWS's usual chain is tried, starting with AWS_ACCESS_KEY_ID.
	AccessKeyID Secret `json:"access_key_id"`
	// That key's secret.
	SecretAccessKey Secret `json:"secret_access_key"`
}

// A Column is one key of a row.
type Column struct {
	// The column's name.
	Name Identifier `json:"name" jsonschema:"required"`
	// The part of an event that fills it, such as body or sequence_number. A column has either this or from.
	Field string `json:"field"`
	// The column's Snowflake type. JSON goes parsed into a VARIANT, and as text into anything else.
	Type string `json:"type" jsonschema:"required,format=column-type"`
	// A jq expression that gives the value from the item, as in .order.total. The value is cast to the type, and one that does not fit makes a dead letter.
	From string `json:"from" label:"Expression" jsonschema:"format=jq"`
	// The unit of a number that goes into a time, counted from 1970 or, for a TIME, from midnight. It is never guessed.
	Unit string `json:"unit" jsonschema:"enum=s,enum=ms,enum=us,enum=ns"`
}

// A Mapping pairs a source with a target.
type Mapping struct {
	// The key of the source.
	Source string `json:"source"`
	// The key of the target.
	Target string `json:"target"`
	// The same as source.
	EventHubKey string `json:"event_hub_key"`
	// The same as target.
	SnowflakeKey string `json:"snowflake_key"`
	// How Named channels are named, before -p- and the partition. Changing it starts new channels.
	ChannelNamePattern string `json:"channel_name_pattern" jsonschema:"default={event_hub}-{env}-{region}-{client_id},format=channel-pattern"`
}

// Logfire says where traces and logs go.
type Logfire struct {
	// Whether to record traces and logs.
	Enabled bool `json:"enabled" jsonschema:"default=false"`
	// The project's write token.
	Token Secret `json:"token"`
	// Replaces the address of the token's region, as for a Logfire of your own.
	BaseURL string `json:"base_url" jsonschema:"format=service-url"`
	// The service's name in traces.
	ServiceName string `json:"service_name" jsonschema:"default=evsnow"`
	// The deployment's name in traces.
	Environment string `json:"environment" jsonschema:"default=development"`
	// Whether to send them to Logfire.
	Send bool `json:"send_to_logfire" jsonschema:"default=true"`
	// Whether to write spans to the log as well.
	ConsoleLogging bool `json:"console_logging" jsonschema:"default=true"`
	// The least severe log records to send.
	LogLevel string `json:"log_level" jsonschema:"default=INFO,enum=DEBUG,enum=INFO,enum=WARNING,enum=ERROR,enum=CRITICAL"`
}

// SmartRetry says which language model to ask.
type SmartRetry struct {
	// Who serves the model.
	Provider string `json:"llm_provider" jsonschema:"default=openai,enum=openai,enum=azure,enum=anthropic,enum=gemini,enum=groq,enum=cohere"`
	// The model, or for azure the deployment.
	Model string `json:"llm_model" jsonschema:"default=gpt-4o-mini"`
	// The provider's API key.
	APIKey Secret `json:"llm_api_key"`
	// The endpoint. azure needs one; for the others it replaces the provider's own.
	Endpoint string `json:"llm_endpoint" jsonschema:"format=service-url"`
	// The most attempts at a request whose error the model says may pass.
	MaxAttempts int `json:"max_attempts" jsonschema:"default=3,minimum=1,maximum=10"`
	// How long to wait for the model.
	Timeout Seconds `json:"timeout_seconds" jsonschema:"default=10,minimum=1,maximum=60"`
	// Whether to remember its advice about each error.
	EnableCaching bool `json:"enable_caching" jsonschema:"default=true"`

	inertSmartRetry
}
