package amqp

import (
	"context"
	"crypto/tls"
	"fmt"
	"iter"
	"strings"
	"sync/atomic"
	"time"

	"evsnow/config"
	"evsnow/engine/internal/client"
	"evsnow/engine/internal/client/credential"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/source"
)

const (
	// callTimeout bounds connecting to one address, and attaching.
	callTimeout = 10 * time.Second
	// idleTimeout ends a connection that is silent. The broker is asked for a heartbeat in half of it.
	idleTimeout = 20 * time.Second
	// maxToken is the most that an OAuth token may take of a frame.
	maxToken = 64 << 10
)

// A broker is a [source.Client].
type broker struct {
	*config.AMQPSource
	// prefix begins the names of its environment variables, for messages.
	prefix    string
	secrets   credential.Secrets
	tlsConfig *tls.Config
	bearer    func() (string, error)
	// readAhead gives each link its share of the memory.
	readAhead func() *flow.Share
	// last is the index of the address to try first. attached is set once a link has been accepted.
	last     atomic.Int32
	attached atomic.Bool
}

func newClient(env source.Env, r config.Route) (_ source.Client, err error) {
	b := &broker{AMQPSource: r.Queue, prefix: r.SourceKey + "_", secrets: env.Secrets(r.SourcePath), readAhead: env.ReadAhead}
	if strings.HasPrefix(b.URL, "amqps") {
		b.tlsConfig, err = env.Config.ClientTLS(b.TLS)
	}
	if err == nil && b.UsesOAuth() {
		b.bearer, err = credential.Bearer(b.secrets, b.OAuth)
	}
	return b, err
}

// Close has nothing to do: each link and each producer has its own connection.
func (*broker) Close() {}

func (b *broker) Check(ctx context.Context, r config.Route) iter.Seq[client.Finding] {
	return func(yield func(client.Finding) bool) {
		err := b.tryLogin(ctx)
		if !yield(client.Finding{Name: "broker", Detail: "logged in at " + r.Facts().Server, Err: err}) || err != nil {
			return
		}
		if b.Queue == "" {
			yield(client.Finding{Name: "topic endpoint", Warning: true, Err: &flow.Error{
				What: "it is not tried, since a link with another topic than its own would empty it",
				Next: "Check topic and topic_endpoint on the broker",
			}})
			return
		}
		c, _, err := b.attach(ctx)
		if err == nil {
			c.close()
		}
		if !yield(client.Finding{Name: "queue", Detail: b.Queue + " takes a link", Err: err}) || err != nil {
			return
		}
		yield(client.Finding{Name: "queue", Warning: true, Err: &flow.Error{
			What: fmt.Sprintf("a broker may create a mistyped queue in silence, "+
				"so this does not prove that %q is the right one", b.Queue),
			Next: "See on the broker that it has your subscriptions, and forbid the client profile to create endpoints",
		}})
	}
}

func (b *broker) tryLogin(ctx context.Context) error {
	c, err := b.connect(ctx, nil)
	if err == nil {
		c.close()
	}
	return err
}
