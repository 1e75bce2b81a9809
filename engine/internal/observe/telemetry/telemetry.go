// Package telemetry sends the engine's own spans and logs through the OpenTelemetry SDK: to Logfire, and to wherever the
// OTEL_ variables say. Both wait in bounded queues that drop what does not fit, so a collector that is down delays nothing.
package telemetry

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/contrib/bridges/otelslog"
	"go.opentelemetry.io/contrib/exporters/autoexport"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploghttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/log"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"evsnow/config"
	"evsnow/engine/internal/client/transport"
	"evsnow/engine/internal/flow"
)

// flushTimeout bounds the wait for the collectors at the end of a run.
const flushTimeout = 2 * time.Second

// Telemetry is one engine's. It is safe for concurrent use.
type Telemetry struct {
	// Log writes to the engine's own log and to the collectors, and Remote only to them.
	Log, Remote *slog.Logger

	spans  *sdktrace.TracerProvider
	logs   *sdklog.LoggerProvider
	tracer trace.Tracer
}

// Start returns nil if nothing asks for telemetry. It contacts nobody yet. An exporter that cannot be made is only a warning.
func Start(cfg *config.Config, version string, local *slog.Logger) *Telemetry {
	logfire := cfg.Logfire
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || (!logfire.Enabled && !isRequested("TRACES") && !isRequested("LOGS")) {
		return nil
	}
	// By default the SDK writes to the terminal, with the values of variables that may be secret.
	otel.SetLogger(logr.Discard())
	warn := rate.Sometimes{Interval: time.Minute}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		warn.Do(func() { local.Warn("telemetry cannot be sent; delivery goes on", "detail", withoutBody(err)) })
	}))

	var e exporters
	ctx := context.Background()
	if isRequested("TRACES") && !onConsole("TRACES") {
		e.addSpans(autoexport.NewSpanExporter(ctx))
	}
	if isRequested("LOGS") && !onConsole("LOGS") {
		e.addLogs(autoexport.NewLogExporter(ctx))
	}
	if logfire.Enabled && logfire.Send {
		e.addLogfire(ctx, cfg)
	}
	if onConsole("TRACES") || (logfire.Enabled && logfire.ConsoleLogging) {
		e.addSpans(spanLogger{local}, nil)
	}
	service, err := resource.New(ctx, resource.WithTelemetrySDK(), resource.WithAttributes(
		attribute.String("service.name", logfire.ServiceName), attribute.String("service.version", version),
		attribute.String("deployment.environment.name", logfire.Environment),
	), resource.WithFromEnv())
	if err = errors.Join(e.err, err); err != nil {
		local.Warn("some telemetry cannot be set up; check the OTEL_ variables", "detail", err.Error())
	}

	t := &Telemetry{}
	spanOptions := []sdktrace.TracerProviderOption{sdktrace.WithResource(service)}
	logOptions := []sdklog.LoggerProviderOption{sdklog.WithResource(service)}
	for _, exporter := range e.spans {
		spanOptions = append(spanOptions, sdktrace.WithBatcher(exporter))
	}
	for _, exporter := range e.logs {
		logOptions = append(logOptions, sdklog.WithProcessor(severityFilter{sdklog.NewBatchProcessor(exporter), levels[logfire.LogLevel]}))
	}
	t.spans, t.logs = sdktrace.NewTracerProvider(spanOptions...), sdklog.NewLoggerProvider(logOptions...)
	t.tracer = t.spans.Tracer("evsnow")
	t.Remote = otelslog.NewLogger("evsnow", otelslog.WithLoggerProvider(t.logs))
	t.Log = slog.New(slog.NewMultiHandler(local.Handler(), t.Remote.Handler()))
	return t
}

// isRequested reports whether a variable asks for a signal. That is stricter than the SDK, which by default sends to this machine.
func isRequested(signal string) bool {
	endpoint := cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT"), os.Getenv("OTEL_EXPORTER_OTLP_"+signal+"_ENDPOINT"))
	return !off(signal) && (exporterOf(signal) != "" || endpoint != "")
}

func exporterOf(signal string) string { return os.Getenv("OTEL_" + signal + "_EXPORTER") }

func off(signal string) bool { return exporterOf(signal) == "none" }

// onConsole reports whether a signal is to go to the console. The local log then gets it, since
// the SDK's own exporter would write to standard output, over the screen or into a report.
func onConsole(signal string) bool { return exporterOf(signal) == "console" }

// withoutBody leaves out a collector's reply, which may repeat the token that it refuses.
func withoutBody(err error) string {
	text, _, _ := strings.Cut(err.Error(), "body:")
	return strings.TrimRight(text, " (")
}

type exporters struct {
	spans []sdktrace.SpanExporter
	logs  []sdklog.Exporter
	err   error
}

func (e *exporters) addSpans(exporter sdktrace.SpanExporter, err error) {
	e.err = errors.Join(e.err, err)
	if err == nil {
		e.spans = append(e.spans, exporter)
	}
}

func (e *exporters) addLogs(exporter sdklog.Exporter, err error) {
	e.err = errors.Join(e.err, err)
	if err == nil {
		e.logs = append(e.logs, exporter)
	}
}

var inEurope = regexp.MustCompile(`^pylf_v\d+_eu_`).MatchString

func logfireURL(l config.Logfire) string {
	region := "us"
	if inEurope(strings.TrimSpace(string(l.Token))) {
		region = "eu"
	}
	return strings.TrimSuffix(cmp.Or(l.BaseURL, "https://logfire-"+region+".pydantic.dev"), "/")
}

func (e *exporters) addLogfire(ctx context.Context, cfg *config.Config) {
	base := logfireURL(cfg.Logfire)
	login := map[string]string{"Authorization": strings.TrimSpace(string(cfg.Logfire.Token))}
	// Every option is given, or the exporters would take it from variables that are meant for another collector.
	trust, _ := cfg.ClientTLS(config.TLS{}) // Loading has checked it.
	client := &http.Client{Transport: logfireLogin{cfg, transport.New(trust)}, Timeout: 10 * time.Second}
	if !off("TRACES") {
		e.addSpans(otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(base+"/v1/traces"), otlptracehttp.WithHeaders(login),
			otlptracehttp.WithHTTPClient(client), otlptracehttp.WithTLSClientConfig(nil),
			otlptracehttp.WithEncoding(otlptracehttp.EncodingProtobuf)))
	}
	if !off("LOGS") {
		e.addLogs(otlploghttp.New(ctx, otlploghttp.WithEndpointURL(base+"/v1/logs"), otlploghttp.WithHeaders(login),
			otlploghttp.WithHTTPClient(client), otlploghttp.WithTLSClientConfig(nil)))
	}
}

// A logfireLogin replaces a request's token with the one that its file now has.
type logfireLogin struct {
	config *config.Config
	http.RoundTripper
}

func (l logfireLogin) RoundTrip(request *http.Request) (*http.Response, error) {
	// If the file cannot be read now, the token that was loaded may still do. A redirect to another host has no token, and gets none.
	if token, _ := l.config.ReadSecret("logfire.token"); token != "" && request.Header.Get("Authorization") != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", strings.TrimSpace(string(token)))
	}
	return l.RoundTripper.RoundTrip(request)
}

var levels = map[string]log.Severity{
	"DEBUG": log.SeverityDebug, "INFO": log.SeverityInfo, "WARNING": log.SeverityWarn,
	"ERROR": log.SeverityError, "CRITICAL": log.SeverityFatal,
}

type severityFilter struct {
	sdklog.Processor
	severity log.Severity
}

func (p severityFilter) OnEmit(ctx context.Context, record *sdklog.Record) error {
	if record.Severity() < p.severity {
		return nil
	}
	return p.Processor.OnEmit(ctx, record)
}

// Trace makes a span of a step that has just ended.
func (t *Telemetry) Trace(s flow.Step) {
	attributes := make([]attribute.KeyValue, 0, len(s.Counts)+2)
	texts := []attribute.KeyValue{attribute.String("evsnow.mapping", s.Mapping), attribute.String("evsnow.partition", s.Partition)}
	for _, text := range texts {
		if text.Value.AsString() != "" {
			attributes = append(attributes, text)
		}
	}
	for name, count := range s.Counts {
		attributes = append(attributes, attribute.Int64("evsnow."+name, count))
	}
	_, span := t.tracer.Start(context.Background(), "evsnow."+s.Name, trace.WithTimestamp(s.Began), trace.WithAttributes(attributes...))
	if s.Failure != "" {
		span.SetStatus(codes.Error, s.Failure)
	}
	span.End()
}

// spanLogger writes spans to the local log. As an exporter it has a queue, so a log that blocks holds up no partition.
type spanLogger struct{ log *slog.Logger }

func (e spanLogger) ExportSpans(_ context.Context, spans []sdktrace.ReadOnlySpan) error {
	for _, s := range spans {
		line := []any{"name", s.Name(), "took", s.EndTime().Sub(s.StartTime())}
		for _, a := range s.Attributes() {
			line = append(line, strings.TrimPrefix(string(a.Key), "evsnow."), a.Value.AsInterface())
		}
		e.log.Info("span", line...)
	}
	return nil
}

func (spanLogger) Shutdown(context.Context) error { return nil }

// Close sends what waits, if that is quick.
func (t *Telemetry) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	var both errgroup.Group
	both.Go(func() error { return t.spans.Shutdown(ctx) })
	both.Go(func() error { return t.logs.Shutdown(ctx) })
	if err := both.Wait(); err != nil {
		otel.Handle(err)
	}
}
