package streaming

import (
	"context"
	"iter"
	"log/slog"
	"time"

	"evsnow/engine/internal/client"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/sink"
	"evsnow/engine/internal/sink/table"
)

// elasticVisibleAfter is longer than for a commit, since an Elastic append that is acknowledged has yet to be loaded.
const elasticVisibleAfter = 30 * time.Second

// A Client implements [sink.Client], [sink.Resettable], [sink.Readable] and [sink.RejectionLog].
type Client struct{ *table.Table }

// ToDefaultPipe returns a client that streams into the table of a staged route. Replays use that, and earlier runs may have.
func ToDefaultPipe(staged *table.Table) Client {
	t := *staged
	t.Target = new(*t.Target)
	t.Target.Route, t.Target.PipeName = "streaming", ""
	return Client{&t}
}

// Sink returns a sink that has not contacted Snowflake yet.
func (c Client) Sink() (*Sink, error) {
	rest, err := c.Pool.REST(c.Connection)
	options := Options{
		Client: rest, Pipe: c.Pipe(), Elastic: isElastic(c.Route), ChannelName: c.Route.Channel, FormerName: c.Route.FormerChannel,
		Table: c.Table,
	}
	if c.MadeByRun() {
		options.MakeTable = c.Ensure
	}
	return New(options), err
}

// OpenSink implements [sink.Client].
func (c Client) OpenSink(context.Context, *slog.Logger) (flow.Sink, error) { return c.Sink() }

// OpenDirect implements [sink.Client].
func (c Client) OpenDirect(ctx context.Context) (flow.Sink, error) {
	if err := c.CheckReplay(ctx); err != nil {
		return nil, err
	}
	return c.Sink()
}

// Check opens and drops a channel of its own.
func (c Client) Check(ctx context.Context, access sink.Access) iter.Seq[client.Finding] {
	return func(yield func(client.Finding) bool) {
		if !access.Usable(c.EntryObject()) {
			return
		}
		s, err := c.Sink()
		if err == nil {
			err = s.tryPipe(ctx)
		}
		pipe := client.Finding{Name: "streaming", Detail: "the pipe " + c.Target.Pipe().Stored() + " takes a channel", Err: err}
		if !yield(pipe) || (c.Target.AutoColumns && !yield(c.CheckAlter(ctx))) {
			return
		}
		if !access.CanQuery(c.TableObject()) || !yield(c.CheckSelect(ctx)) {
			return
		}
		_, err = c.CountRejections(ctx, time.Now())
		yield(client.Finding{Name: "ERROR_TABLE", Detail: "rejected rows can be read", Err: err, Warning: true})
	}
}

// VisibleAfter implements [sink.Readable].
func (c Client) VisibleAfter() time.Duration {
	if isElastic(c.Route) {
		return elasticVisibleAfter
	}
	return sink.CommitVisibleAfter
}

// Tokens implements [sink.Resettable].
func (c Client) Tokens(ctx context.Context, partitions []string) (map[string]flow.Progress, error) {
	if isElastic(c.Route) {
		return nil, nil
	}
	s, err := c.Sink()
	if err != nil {
		return nil, err
	}
	return s.peek(ctx, partitions)
}

// Reset drops the Named channels, even if the mapping now uses none. If it used them again later,
// their tokens would override the new position.
func (c Client) Reset(ctx context.Context, partitions []string, saved []flow.Checkpoint) error {
	s, err := c.Sink()
	if err != nil {
		return err
	}
	type channel struct{ name, pipe string }
	channels := map[channel]bool{}
	for _, checkpoint := range saved {
		channels[channel{checkpoint.Channel, checkpoint.Pipe}] = true
	}
	for _, partition := range partitions {
		channels[channel{name: s.ChannelName(partition)}] = true
		channels[channel{name: s.FormerName(partition)}] = true
	}
	for each := range channels {
		if table.TypeOf(each.name) != table.Named {
			continue
		}
		if err := s.dropOnPipe(ctx, each.name, each.pipe); err != nil {
			return err
		}
	}
	return nil
}
