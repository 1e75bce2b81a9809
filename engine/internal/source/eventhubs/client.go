package eventhubs

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"evsnow/checkpoint"
	"evsnow/config"
	"evsnow/engine/internal/client"
	"evsnow/engine/internal/client/credential"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/source"
)

// HubOf returns a hub that has not connected yet. It may read certificate files. The caller closes it.
func HubOf(cfg *config.Config, r config.Route) (hub *Hub, err error) {
	settings := r.Hub
	hub = &Hub{Access: Access{
		Namespace: settings.Namespace, Name: settings.Name, Group: settings.ConsumerGroup,
		ConnectionString: string(settings.ConnectionString), secrets: credential.Secrets{Config: cfg, Table: r.SourcePath},
		WebSockets: settings.Transport == "websockets", CustomEndpoint: settings.CustomEndpoint, ApplicationID: "evsnow",
	}}
	if hub.TLS, err = cfg.ClientTLS(config.TLS{}); err != nil {
		return nil, err
	}
	switch {
	case hub.ConnectionString != "":
	case settings.CredentialMode == "azure_cli":
		hub.Credential, err = credential.AzureCLI()
	default:
		hub.Credential, err = credential.AzureDefault(cfg, settings.ManagedIdentityClientID)
	}
	return hub, err
}

// A hubClient is a [source.Client], a [source.Seekable] and a [source.Browser].
type hubClient struct {
	*Hub
	env source.Env
}

func newClient(env source.Env, r config.Route) (source.Client, error) {
	hub, err := HubOf(env.Config, r)
	return &hubClient{hub, env}, err
}

func (c *hubClient) OpenSource(ctx context.Context, options source.OpenOptions) (flow.Source, flow.Checkpoints, error) {
	store, err := c.env.Store(ctx)
	if err != nil {
		return nil, nil, err
	}
	r := options.Route()
	reading := New(Options{
		Config: c.env.Config, Route: r, Hub: c.Hub, Prefetch: r.Hub.PrefetchCount, ReadAhead: c.env.ReadAhead,
		Store: store, Key: Key(r), Explain: c.env.ExplainStore,
		// With a store that is not shared, there is no other instance to leave a partition to.
		Greedy:          r.Hub.LoadBalancingStrategy == "greedy" || !store.Shared(),
		BalanceInterval: r.Hub.LoadBalancingInterval.Duration(), LeaseLife: r.Hub.OwnershipExpiration.Duration(),
	})
	return reading, checkpoints{store, Key(r), c.env.ExplainStore}, nil
}

func (c *hubClient) Check(ctx context.Context, r config.Route) iter.Seq[client.Finding] {
	return func(yield func(client.Finding) bool) {
		login := "the " + r.Hub.CredentialMode + " credential"
		if c.ConnectionString != "" {
			login = "a connection string"
		}
		extents, err := c.Hub.Extents(ctx)
		if !yield(client.Finding{Name: "hub", Detail: fmt.Sprintf("%d partitions, with %s", len(extents), login), Err: err}) || err != nil {
			return
		}
		detail := c.Group + " can be read"
		err = c.checkGroup(ctx, extents)
		if errors.Is(err, errBeingRead) {
			detail, err = c.Group+" is being read now; if not by this pipeline, give it a group of its own", nil
		}
		yield(client.Finding{Name: "consumer group", Detail: detail, Err: err})
	}
}

func (c *hubClient) Producer(_ context.Context, _ config.Route, partition string) (source.Producer, error) {
	return c.Hub.Producer(partition)
}

func (c *hubClient) Extents(ctx context.Context, _ config.Route) ([]flow.Extent, error) {
	return c.Hub.Extents(ctx)
}

func (c *hubClient) Checkpoints(ctx context.Context, r config.Route) ([]flow.Checkpoint, error) {
	store, err := c.env.StoreReader(ctx)
	if store == nil {
		return nil, err
	}
	return checkpoints{store, Key(r), c.env.ExplainStore}.Load(ctx)
}

// leaseHolders returns the holder of each lease that has not expired.
func (c *hubClient) leaseHolders(ctx context.Context, r config.Route) (map[string]string, error) {
	store, err := c.env.StoreReader(ctx)
	if store == nil {
		return nil, err
	}
	leases, err := store.Leases(ctx, Key(r))
	holders := map[string]string{}
	for _, l := range leases {
		if l.Owner != "" && time.Since(l.Renewed) < r.Hub.OwnershipExpiration.Duration() {
			holders[l.Partition] = l.Owner
		}
	}
	return holders, c.env.ExplainStore(err)
}

// Owners goes by the leases. With SQLite, the run that has locked the state folder owns every partition that has a checkpoint there.
func (c *hubClient) Owners(ctx context.Context, r config.Route) (map[string]string, error) {
	if cfg := c.env.Config; cfg.Control.Backend != "sqlite" || !checkpoint.InUse(cfg.StateDir) {
		return c.leaseHolders(ctx, r)
	}
	saved, err := c.Checkpoints(ctx, r)
	owners := map[string]string{}
	for _, each := range saved {
		owners[each.Partition] = "local"
	}
	return owners, err
}

func (c *hubClient) Idle(ctx context.Context, r config.Route) error {
	// An error is ignored: without control tables nothing can be running, and the next step that needs them reports it.
	if holders, _ := c.leaseHolders(ctx, r); len(holders) > 0 {
		return fmt.Errorf("%s %w, as %v (after a crash, its leases lapse within %s)",
			r.Name, source.ErrRunning, slices.Compact(slices.Sorted(maps.Values(holders))), r.Hub.OwnershipExpiration.Duration())
	}
	extents, err := c.Hub.Extents(ctx)
	if err == nil {
		err = c.checkGroup(ctx, extents)
	}
	if errors.Is(err, errBeingRead) {
		return fmt.Errorf("%s %w: %w", r.Name, source.ErrRunning, err)
	}
	return err
}

// Resetter locks the state folder, if the checkpoints are there.
func (c *hubClient) Resetter(ctx context.Context, r config.Route) (func(context.Context, []flow.Checkpoint) error, error) {
	store, err := c.env.Store(ctx)
	return func(ctx context.Context, to []flow.Checkpoint) error {
		if err := store.Reset(ctx, Key(r), positionsOf(to)); err != nil {
			return c.env.ExplainStore(err)
		}
		// A lease cannot keep an instance out, since instances take partitions from each other.
		if holders, _ := c.leaseHolders(ctx, r); len(holders) > 0 {
			return fmt.Errorf("%s was started during the reset, perhaps from the old position; stop it, and reset again", r.Name)
		}
		return nil
	}, err
}
