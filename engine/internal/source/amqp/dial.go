package amqp

import (
	"cmp"
	"context"
	"crypto/tls"
	"net/url"
	"slices"
	"strings"

	"github.com/Azure/go-amqp"

	"evsnow/engine/internal/client/amqpmsg"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/source"
)

func (b *broker) login() (amqp.SASLType, error) {
	switch {
	case b.bearer != nil:
		token, err := b.bearer()
		// The library refuses an empty name, though the token needs none.
		return amqp.SASLTypeXOAUTH2(cmp.Or(b.Username, "evsnow"), token, maxToken), err
	case b.Username != "":
		password, err := b.secrets.Read("password", b.Password)
		return amqp.SASLTypePlain(b.Username, password), err
	case b.tlsConfig != nil && b.TLSCertFile != "":
		return amqp.SASLTypeExternal(""), nil
	}
	return amqp.SASLTypeAnonymous(), nil
}

// A connection has one session.
type connection struct {
	url  string
	conn *amqp.Conn
	*amqp.Session
	// inbox gets the messages of its link. It is nil if the connection is not for receiving.
	inbox *amqpmsg.Inbox
}

// close gives the broker back whatever was not accepted. If that fails, the connection has gone anyway.
func (c connection) close() {
	if c.inbox != nil {
		c.inbox.Close()
	}
	_ = c.conn.Close()
}

// connect tries each address, starting with the one that answered last. If all fail, it picks one error. Before any link has been attached
// it prefers a refusal, which says the most. After that it prefers a temporary error, since a standby broker may refuse in any way.
func (b *broker) connect(ctx context.Context, inbox *amqpmsg.Inbox) (c connection, err error) {
	addresses := append([]string{b.URL}, b.FailoverURLs...)
	first := int(b.last.Load())
	var chosen *flow.Error
	for attempt := range addresses {
		i := (first + attempt) % len(addresses)
		if c, err = b.connectTo(ctx, addresses[i], inbox); err == nil {
			b.last.Store(int32(i))
			return c, nil
		}
		if e := b.explain(err, addresses[i]); chosen == nil || (e.Reaction == flow.Retry) == b.attached.Load() {
			chosen = e
		}
	}
	return c, cmp.Or[error](ctx.Err(), chosen)
}

func (b *broker) connectTo(ctx context.Context, address string, inbox *amqpmsg.Inbox) (c connection, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	c = connection{url: address, inbox: inbox}
	login, err := b.login()
	if err != nil {
		return c, err
	}
	u, _ := url.Parse(address) // Loading has checked it.
	var tlsConfig *tls.Config
	if u.Scheme == "amqps" {
		tlsConfig = cmp.Or(b.tlsConfig, &tls.Config{MinVersion: tls.VersionTLS12})
	}
	socket, err := amqpmsg.Dial(ctx, u.Host, tlsConfig)
	if err != nil {
		return c, err
	}
	if inbox != nil {
		socket = inbox.Wrap(socket, func(string) (bool, error) { return true, nil })
	}
	c.conn, err = amqp.NewConn(ctx, socket, &amqp.ConnOptions{
		SASLType: login, HostName: u.Hostname(), ContainerID: "evsnow-" + source.InstanceName(), IdleTimeout: idleTimeout,
	})
	if err != nil {
		_ = socket.Close() // The library leaves it open.
		return c, err
	}
	if c.Session, err = c.conn.NewSession(ctx, nil); err != nil {
		_ = c.conn.Close() // It is of no use without a session.
	}
	return c, err
}

// address leaves out Solace's prefix for a queue where it is optional, since other brokers refuse it.
func (b *broker) address() string {
	switch {
	case b.Queue == "":
		return "topic://" + b.Topic
	case strings.HasPrefix(b.Queue, "#"):
		return "queue://" + b.Queue
	}
	return b.Queue
}

// attach connects and opens a link, which has no credit yet.
func (b *broker) attach(ctx context.Context) (connection, *amqp.Receiver, error) {
	inbox := amqpmsg.NewInbox(b.readAhead())
	c, err := b.connect(ctx, inbox)
	if err != nil {
		inbox.Close()
		return c, nil, err
	}
	attaching, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// Without this durability and expiry policy, Solace would bind an endpoint that keeps no messages while the link is closed.
	receiver, err := c.NewReceiver(attaching, b.address(), &amqp.ReceiverOptions{
		Credit: -1, Name: b.TopicEndpoint, SourceDurability: amqp.DurabilityConfiguration, SourceExpiryPolicy: amqp.ExpiryPolicyNever,
	})
	if err != nil {
		c.close()
		// A standby may accept the login and refuse the link, so start with the next address next time.
		// Among the addresses, URL comes before FailoverURLs. Index gives -1 for it.
		refused := slices.Index(b.FailoverURLs, c.url) + 1
		b.last.Store(int32(refused + 1))
		return c, nil, cmp.Or[error](ctx.Err(), b.explain(err, c.url))
	}
	b.attached.Store(true)
	return c, receiver, nil
}
