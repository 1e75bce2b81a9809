package eventhubs

import (
	"context"
	"errors"
	"net"
	"sync/atomic"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"golang.org/x/time/rate"

	"evsnow/engine/internal/client/amqpmsg"
	"evsnow/engine/internal/flow"
)

// noRetries makes the SDK report an error at once. Its own retries sleep
// inside a call, where an outage looks just like a quiet partition.
var noRetries = azeventhubs.RetryOptions{MaxRetries: -1}

// A redialError refuses a client's second connection.
type redialError struct{}

func (redialError) Error() string { return "the connection was lost" }

// NonRetriable makes the SDK stop renewing its token. After any other
// error it dials again at once, for as long as an outage lasts.
func (redialError) NonRetriable() {}

// A consumer is the SDK's client on one connection. Once that is lost, a new consumer is needed.
type consumer struct {
	*azeventhubs.ConsumerClient
	hub *Hub
	// connectionString is the one that it logs in with.
	connectionString string
	dialed           atomic.Bool
	// failure is why it could not connect. The SDK keeps only an error's text.
	failure atomic.Pointer[error]
}

// Consumer returns a client that will have a connection of its own.
func (h *Hub) Consumer(instance string) (*azeventhubs.ConsumerClient, error) {
	c, err := h.consumer(instance, nil)
	return c.ConsumerClient, err
}

// consumer returns a client that connects on its first use. wrap may be nil.
func (h *Hub) consumer(instance string, wrap func(net.Conn) net.Conn) (c *consumer, err error) {
	c = &consumer{hub: h}
	if c.connectionString, err = h.readConnectionString(); err != nil {
		return c, err
	}
	options := &azeventhubs.ConsumerClientOptions{ApplicationID: h.ApplicationID, InstanceID: instance, RetryOptions: noRetries}
	// Despite its name, this takes any connection.
	options.NewWebSocketConn = func(ctx context.Context, _ azeventhubs.WebSocketConnParams) (net.Conn, error) {
		if c.dialed.Swap(true) {
			return nil, redialError{}
		}
		conn, err := h.dial(ctx)
		if err != nil && ctx.Err() == nil {
			c.failure.Store(&err)
		}
		if err == nil && wrap != nil {
			conn = wrap(conn)
		}
		return conn, err
	}
	if h.ConnectionString != "" {
		name := h.nameArgument(c.connectionString)
		c.ConsumerClient, err = azeventhubs.NewConsumerClientFromConnectionString(c.connectionString, name, h.Group, options)
	} else {
		c.ConsumerClient, err = azeventhubs.NewConsumerClient(h.Namespace, h.Name, h.Group, h.Credential, options)
	}
	return c, err
}

var errTokenFlood = errors.New("the connection's token cannot be renewed")

// limitRenewals ends a connection on which the SDK renews its token too often. While the service throttles renewals, the
// SDK retries without a pause. Links other than the token's are left to the given function.
func limitRenewals(other func(address string) (bool, error)) func(address string) (bool, error) {
	renewals := rate.NewLimiter(1, 5)
	return func(address string) (isEvents bool, err error) {
		switch {
		case address != "$cbs":
			return other(address)
		case !renewals.Allow():
			return false, errTokenFlood
		}
		return false, nil
	}
}

// forManagement wraps a connection that carries no events.
func forManagement(c net.Conn) net.Conn {
	unused := amqpmsg.NewInbox(flow.NewBuffer(1).Share())
	return unused.Wrap(c, limitRenewals(func(string) (bool, error) { return false, nil }))
}

// cause returns the error behind one from the SDK, where that is known.
func (c *consumer) cause(err error) error {
	if failure := c.failure.Load(); failure != nil {
		return *failure
	}
	if conditionOf(err) != unauthorized {
		return err
	}
	// The SDK renews its token with the key that it was made with, which may have been revoked since.
	if now, _ := c.hub.readConnectionString(); now != c.connectionString {
		return &flow.Error{Reaction: flow.Retry, What: "the hub's connection string has changed", Next: "The new one is used from now on"}
	}
	return err
}
