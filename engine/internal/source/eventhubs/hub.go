package eventhubs

import (
	"context"
	"crypto/tls"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"evsnow/engine/internal/client/credential"
	"evsnow/engine/internal/flow"
)

const (
	// callTimeout bounds one request, with the connecting that it may need.
	callTimeout = 15 * time.Second
	// closeTimeout bounds closing a connection that may be dead.
	closeTimeout = 2 * time.Second
)

// A Hub is a way to reach one event hub. It is safe for concurrent use.
type Hub struct {
	Access

	// reached is set once the hub has answered.
	reached atomic.Bool

	mu         sync.Mutex
	management *consumer
	// described is what the hub last said of itself. It is nil once a link or a request has failed.
	described atomic.Pointer[azeventhubs.EventHubProperties]
}

// Access is where a hub is, and how to log in.
type Access struct {
	Namespace, Name, Group string
	// ConnectionString, if set, is used in place of Namespace and Credential. It is as it was loaded; a login reads it from secrets.
	ConnectionString string
	secrets          credential.Secrets
	Credential       azcore.TokenCredential
	// TLS is nil for the system's roots.
	TLS *tls.Config
	// WebSockets carries AMQP on the port of HTTPS. CustomEndpoint, if set, is the host to connect to.
	WebSockets     bool
	CustomEndpoint string
	// ApplicationID goes into the user agent.
	ApplicationID string
}

// Extents describes the named partitions, or all of them. It joins no consumer group.
func (h *Hub) Extents(ctx context.Context, partitions ...string) ([]flow.Extent, error) {
	return h.extents(ctx, false, partitions)
}

// extents has a lower rate limit when it is only polling, so that other requests go first.
func (h *Hub) extents(ctx context.Context, polling bool, partitions []string) ([]flow.Extent, error) {
	hub, err := h.describe(ctx, polling, len(partitions) > 0)
	if err != nil {
		return nil, err
	}
	if len(partitions) == 0 {
		partitions = hub.PartitionIDs
	}
	extents := make([]flow.Extent, len(partitions))
	for i, id := range partitions {
		p, err := manage(ctx, h, polling, func(ctx context.Context, c *consumer) (azeventhubs.PartitionProperties, error) {
			return c.GetPartitionProperties(ctx, id, nil)
		})
		if err != nil {
			return nil, err
		}
		extents[i] = flow.Extent{
			Partition: id, Created: hub.CreatedOn, Oldest: max(p.BeginningSequenceNumber, 0), NewestAt: p.LastEnqueuedOn,
			Newest:     flow.Position{Sequence: p.LastEnqueuedSequenceNumber, Offset: p.LastEnqueuedOffset},
			Replicated: hub.GeoReplicationEnabled,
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

// describe may reuse the last answer if nothing has failed since. That is safe, since deleting a hub ends its links.
func (h *Hub) describe(ctx context.Context, polling, mayReuse bool) (azeventhubs.EventHubProperties, error) {
	if last := h.described.Load(); mayReuse && last != nil {
		return *last, nil
	}
	hub, err := manage(ctx, h, polling, func(ctx context.Context, c *consumer) (azeventhubs.EventHubProperties, error) {
		return c.GetEventHubProperties(ctx, nil)
	})
	if err == nil {
		h.described.Store(&hub)
	}
	return hub, err
}

// manage makes a management request. After an error the client is thrown away: once its connection has dropped, it keeps the dead link and
// never works again. If the client was not new, its connection may only have gone stale, so a new one is tried at once.
func manage[T any](ctx context.Context, h *Hub, polling bool, request func(context.Context, *consumer) (T, error)) (none T, _ error) {
	for first, refusals := true, 0; ; first = false {
		if err := quotaOf(h.host()).wait(ctx, polling); err != nil {
			return none, err
		}
		client, fresh, err := h.managementClient()
		if err != nil {
			return none, err
		}
		result, err := withTimeout(ctx, callTimeout, func(ctx context.Context) (T, error) { return request(ctx, client) })
		if err == nil {
			h.reached.Store(true)
			return result, nil
		}
		if ctx.Err() != nil {
			return none, ctx.Err()
		}
		if conditionOf(err) == throttled {
			// The connection is sound. Other processes share the quota, and giving up at once would waste the caller's earlier requests.
			refusals++
			if refusals == throttledTries || !backOff(ctx) {
				return none, h.explain(err)
			}
			continue
		}
		h.described.Store(nil)
		h.discard(client)
		if fresh || !first || errors.Is(err, context.DeadlineExceeded) {
			return none, h.explain(client.cause(err))
		}
	}
}

// withTimeout returns on time even if call does not: GetPartitionProperties and the SDK's token
// requests ignore their context. Closing the client ends such a call.
func withTimeout[T any](ctx context.Context, timeout time.Duration, call func(context.Context) (T, error)) (T, error) {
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

func (h *Hub) managementClient() (client *consumer, fresh bool, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.management != nil {
		return h.management, false, nil
	}
	if client, err = h.consumer("", forManagement); err == nil {
		h.management = client
	}
	return client, true, err
}

func (h *Hub) discard(client *consumer) {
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
	_, _ = withTimeout(context.Background(), closeTimeout, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, client.Close(ctx)
	})
}
