package ops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"evsnow/checkpoint"
	"evsnow/config"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/snowflake"
	"evsnow/engine/internal/source/eventhubs"
	"evsnow/engine/internal/wire"
)

// A Destination is where a reset moves a mapping: the first event from a time on.
type Destination struct {
	at     time.Time
	latest bool
}

// ParseDestination reads "earliest", "latest", or a time with its zone, such as 2026-01-31T08:00:00Z.
func ParseDestination(text string) (Destination, error) {
	if text == "earliest" || text == "latest" {
		return Destination{latest: text == "latest"}, nil
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return Destination{}, fmt.Errorf("%q is not earliest, latest, or a time with its zone, such as 2026-01-31T08:00:00Z", text)
	}
	return Destination{at: at}, nil
}

// A Move is what a reset does to one partition.
type Move struct {
	Partition string `json:"partition"`
	// From is nil if no position is known for the hub as it now is. ReadAgain is then 0, though the table may have those events.
	From *int64 `json:"from"`
	To   int64  `json:"to"`
	// ReadAgain counts events that will land a second time, Skipped those that never will, and ToRead all that are left.
	ReadAgain int64 `json:"read_again"`
	Skipped   int64 `json:"skipped"`
	ToRead    int64 `json:"to_read"`
}

// A Reset is what moving a mapping does.
type Reset struct {
	Mapping string `json:"mapping"`
	Target  string `json:"target"`
	Moves   []Move `json:"partitions"`
	Done    bool   `json:"done"`
}

// ResetMapping moves a stopped mapping's position, once confirm has agreed to what that means.
// If it is cut short, running it again finishes the job.
func ResetMapping(ctx context.Context, cfg *config.Config, mapping string, to Destination, confirm func(Reset) bool) (Reset, error) {
	routes, err := selected(cfg, mapping)
	if err != nil {
		return Reset{}, err
	}
	if len(routes) > 1 {
		return Reset{}, errors.New("there are several mappings; name one with --mapping")
	}
	w := Watch(cfg)
	defer w.Close()
	r := &resetter{Watcher: w, route: routes[0], Reset: Reset{Mapping: routes[0].Name, Target: routes[0].Target.FullName()}}
	// On SQLite this takes the state folder, so no run can start until the reset is over.
	store, err := w.services.Store(ctx)
	if err != nil {
		return r.Reset, err
	}
	if err := r.prepare(ctx, to); err != nil || !confirm(r.Reset) {
		return r.Reset, err
	}
	// A person may have taken a while to answer.
	if err := r.refuseIfRunning(ctx); err != nil {
		return r.Reset, err
	}

	// The channels first, since their tokens would outrank the new position, and only the old checkpoints name them all.
	sink, err := w.services.Sink(r.route)
	for i := 0; err == nil && i < len(r.channels); i++ {
		err = sink.Drop(ctx, r.channels[i])
	}
	if err == nil {
		err = w.services.ExplainStore(store.Reset(ctx, wire.Key(r.route), r.positions))
	}
	// A lease cannot keep an instance out, since instances take partitions from each other.
	if owners, _ := r.owners(ctx, r.route); err == nil && len(owners) > 0 {
		err = fmt.Errorf("%s was started during the reset, perhaps from the old position; stop it, and reset again", r.Mapping)
	}
	r.Done = err == nil
	return r.Reset, err
}

type resetter struct {
	*Watcher
	Reset
	route     config.Route
	now       []flow.Extent
	channels  []string
	positions []checkpoint.Position
}

func (r *resetter) refuseIfRunning(ctx context.Context) error {
	owners, err := r.owners(ctx, r.route)
	if err != nil {
		return err
	}
	if len(owners) > 0 {
		return fmt.Errorf("%s is running, as %v; stop it first. After a crash, its leases lapse within %s",
			r.Mapping, slices.Compact(slices.Sorted(maps.Values(owners))), r.route.Hub.OwnershipExpiration.Duration())
	}
	hub, _ := r.hub(r.route) // It has been used already.
	if err = hub.TryGroup(ctx, r.now); errors.Is(err, eventhubs.ErrBeingRead) {
		return fmt.Errorf("%s is running: %w; stop it first", r.Mapping, err)
	}
	return err
}

func (r *resetter) prepare(ctx context.Context, to Destination) (err error) {
	if r.now, err = r.extents(ctx, r.route); err != nil {
		return err
	}
	if err := r.refuseIfRunning(ctx); err != nil {
		return err
	}
	// Damage is one of the things that a reset is for.
	saved, err := r.checkpoints(ctx, r.route)
	if err != nil && !errors.Is(err, checkpoint.ErrDamaged) {
		return err
	}
	tokens, _ := r.tokens(ctx, r.route, r.now) // A token that cannot be read is dropped all the same.
	hub, _ := r.hub(r.route)
	route := r.services.Route(r.route)

	channels := map[string]bool{}
	for _, c := range saved {
		channels[c.Channel] = true
	}
	for _, extent := range r.now {
		position := extent.Newest
		if !to.latest {
			if position, err = hub.Before(ctx, extent, to.at); err != nil {
				return err
			}
		}
		channels[r.route.Channel(extent.Partition)] = true
		r.positions = append(r.positions, checkpoint.Position{
			Partition: extent.Partition, Sequence: position.Sequence, Offset: position.Offset, HubCreated: extent.Created, Account: route.Account,
		})

		move := Move{Partition: extent.Partition, To: position.Sequence, ToRead: extent.Newest.Sequence - position.Sequence}
		from := extent.Oldest - 1
		i := slices.IndexFunc(saved, func(c checkpoint.Position) bool { return c.Partition == extent.Partition })
		applies := i < 0 || route.Verify(extent, wire.CheckpointOf(saved[i])) == nil
		if applies && i >= 0 {
			move.From = &saved[i].Sequence
		}
		if token, ok := tokens[extent.Partition]; applies && ok && token.Through <= extent.Newest.Sequence && (move.From == nil || token.Through > *move.From) {
			move.From = &token.Through
		}
		if move.From != nil {
			from = max(from, *move.From)
		}
		move.ReadAgain, move.Skipped = max(from-move.To, 0), max(move.To-from, 0)
		r.Moves = append(r.Moves, move)
	}
	delete(channels, "")
	delete(channels, snowflake.ElasticChannel)
	r.channels = slices.Sorted(maps.Keys(channels))
	return nil
}
