package otlp

import (
	"context"
	"fmt"
	"iter"
	"log/slog"

	"evsnow/engine/internal/client"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/sink"
)

// A topicsClient implements [sink.Client].
type topicsClient struct{ sink.Options }

// A sinkKey is a route's ID.
type sinkKey string

func (c topicsClient) open(ctx context.Context, createTopics bool) (flow.Sink, error) {
	return client.Shared(c.Pool, sinkKey(c.Route.ID), func() (*Sink, error) {
		return Dial(ctx, c.Pool.Secrets(c.Route.TargetPath), c.Route.OTLP, createTopics)
	})
}

func (c topicsClient) OpenSink(ctx context.Context, _ *slog.Logger) (flow.Sink, error) {
	return c.open(ctx, true)
}

func (c topicsClient) OpenDirect(ctx context.Context) (flow.Sink, error) { return c.open(ctx, false) }

// Check sends nothing, and makes no topic.
func (c topicsClient) Check(ctx context.Context, _ sink.Access) iter.Seq[client.Finding] {
	return func(yield func(client.Finding) bool) {
		topics, err := c.open(ctx, false)
		found := client.Finding{Name: "Kafka", Err: err}
		if err == nil {
			found.Detail = fmt.Sprintf("%s take documents of up to %d bytes", c.Route.TargetName(), topics.Limits().RequestBytes)
		}
		yield(found)
	}
}
