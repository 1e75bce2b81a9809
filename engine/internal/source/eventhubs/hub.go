package eventhubs

import (
	"context"
	"crypto/tls"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"evsnow/engine/internal/flow"
)

const (
	// callTimeout bounds one request, with the connecting that it may need.
	callTimeout = 15 * time.Second
	// closeTimeout bounds saying goodbye on a connection that may be dead.
	closeTimeout = 2 * time.Second
)

// noRetries makes the SDK report an error at once. Its own retries sleep
// inside a call, where an outage looks just like a quiet partition.
var noRetries = azeventhubs.RetryOptions{MaxRetries: -1}

// A Hub is a way to reach one event hub. It is safe for concurrent use.
type Hub struct {
	Namespace, Name, Group string
	// ConnectionString, if set, is used in place of Namespace and Credential.
	ConnectionString string
	Credential       azcore.TokenCredential
	// TLS is nil for the system's roots.
	TLS *tls.Config
	// ApplicationID goes into the user agent.
	ApplicationID string

	// reached is set once the hub has answered.
	reached atomic.Bool

	mu         sync.Mutex
	management *azeventhubs.ConsumerClient
}

// Consumer returns a client that will have a connection of its own.
func (h *Hub) Consumer(instance string) (*azeventhubs.ConsumerClient, error) {
	options := &azeventhubs.ConsumerClientOptions{ApplicationID: h.ApplicationID, InstanceID: instance, RetryOptions: noRetries, TLSConfig: h.tls()}
	if h.ConnectionString != "" {
		return azeventhubs.NewConsumerClientFromConnectionString(h.ConnectionString, h.nameArgument(), h.Group, options)
	}
	return azeventhubs.NewConsumerClient(h.Namespace, h.Name, h.Group, h.Credential, options)
}

// nameArgument is the hub's name for the SDK, which wants none beside a connection string that has one.
func (h *Hub) nameArgument() string {
	if parsed, err := azeventhubs.ParseConnectionString(h.ConnectionString); err == nil && parsed.EntityPath != nil {
		return ""
	}
	return h.Name
}

// host is where the hub really is.
func (h *Hub) host() string {
	if parsed, err := azeventhubs.ParseConnectionString(h.ConnectionString); err == nil {
		return parsed.FullyQualifiedNamespace
	}
	return h.Namespace
}

// tls names the server, since the SDK would look for a port in its certificate too.
func (h *Hub) tls() *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if h.TLS != nil {
		config = h.TLS.Clone()
	}
	config.ServerName = (&url.URL{Host: h.host()}).Hostname()
	return config
}

// Extents describes the named partitions, or all of them. It joins no consumer group.
func (h *Hub) Extents(ctx context.Context, partitions ...string) ([]flow.Extent, error) {
	hub, err := ask(ctx, h, func(ctx context.Context, c *azeventhubs.ConsumerClient) (azeventhubs.EventHubProperties, error) {
		return c.GetEventHubProperties(ctx, nil)
	})
	if err != nil {
		return nil, err
	}
	if len(partitions) == 0 {
		partitions = hub.PartitionIDs
	}
	extents := make([]flow.Extent, len(partitions))
	for i, id := range partitions {
		p, err := ask(ctx, h, func(ctx context.Context, c *azeventhubs.ConsumerClient) (azeventhubs.PartitionProperties, error) {
			return c.GetPartitionProperties(ctx, id, nil)
		})
		if err != nil {
			return nil, err
		}
		extents[i] = flow.Extent{
			Partition: id, Created: hub.CreatedOn, Oldest: max(p.BeginningSequenceNumber, 0), NewestAt: p.LastEnqueuedOn,
			Newest: flow.Position{Sequence: p.LastEnqueuedSequenceNumber, Offset: p.LastEnqueuedOffset},
		}
		if p.IsEmpty {
			extents[i].Oldest = p.LastEnqueuedSequenceNumber + 1
		}
		if p.LastEnqueuedSequenceNumber < 0 {
			extents[i].Newest.Offset = earliestOffset
		}
	}
	return extents, nil
}

// ask makes a management request. After any error the client is thrown away:
// once its connection has dropped, it keeps the dead link and never works again.
// A client that had been in use may only have gone stale, so a new one is tried at once.
func ask[T any](ctx context.Context, h *Hub, request func(context.Context, *azeventhubs.ConsumerClient) (T, error)) (T, error) {
	for first := true; ; first = false {
		client, fresh, err := h.managementClient()
		if err != nil {
			return *new(T), err
		}
		result, err := within(ctx, callTimeout, func(ctx context.Context) (T, error) { return request(ctx, client) })
		if err == nil {
			h.reached.Store(true)
			return result, nil
		}
		if ctx.Err() != nil {
			return result, ctx.Err()
		}
		h.discard(client)
		if fresh || !first {
			return result, h.react(err)
		}
	}
}

// within returns on time even if call does not: GetPartitionProperties and the
// SDK's token requests ignore their context. Closing the client ends such a call.
func within[T any](ctx context.Context, timeout time.Duration, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = call(ctx)
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
}

func (h *Hub) managementClient() (client *azeventhubs.ConsumerClient, fresh bool, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if fresh = h.management == nil; fresh {
		h.management, err = h.Consumer("")
	}
	return h.management, fresh, err
}

func (h *Hub) discard(client *azeventhubs.ConsumerClient) {
	h.mu.Lock()
	if h.management == client {
		h.management = nil
	}
	h.mu.Unlock()
	closeQuietly(client)
}

// Close ends the management connection. The hub can still be used afterwards.
func (h *Hub) Close() {
	h.mu.Lock()
	client := h.management
	h.mu.Unlock()
	if client != nil {
		h.discard(client)
	}
}

// closeQuietly closes what is no longer wanted; if that fails, nothing more can be done about it.
func closeQuietly(client interface{ Close(context.Context) error }) {
	_, _ = within(context.Background(), closeTimeout, func(ctx context.Context) (struct{}, error) { return struct{}{}, client.Close(ctx) })
}
