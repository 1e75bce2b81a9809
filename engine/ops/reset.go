package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"evsnow/checkpoint"
	"evsnow/config"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/sink"
	"evsnow/engine/internal/source"
	"evsnow/engine/internal/wire"
)

// A Move is what a reset does to one partition.
type Move struct {
	Partition string `json:"partition"`
	// From is nil if no position is known for the source as it now is. ReadAgain is then 0, though the table may have those events.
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
	named, err := selected(cfg, mapping)
	if err != nil {
		return Reset{}, err
	}
	if _, err := to.In(to.partition); err != nil {
		return Reset{}, err
	}
	if len(named) > 1 {
		return Reset{}, errors.New("there are several mappings; name one with --mapping")
	}
	w := Watch(cfg)
	defer w.Close()
	routes, err := resolveAll(ctx, w.services, mapping)
	if len(routes) == 1 {
		named = routes
	}
	reset := Reset{Mapping: named[0].Name, Target: named[0].TargetName()}
	resetters := make([]resetter, len(routes))
	var partitions []string
	for i := 0; err == nil && i < len(routes); i++ {
		resetters[i] = resetter{Watcher: w, route: routes[i]}
		err = resetters[i].prepare(ctx, to)
		reset.Moves, partitions = append(reset.Moves, resetters[i].moves...), append(partitions, resetters[i].all...)
	}
	if err == nil {
		err = checkPartition(to.partition, to.hasSequence, partitions)
	}
	if err != nil || !confirm(reset) {
		return reset, err
	}
	for _, r := range resetters {
		if err := r.apply(ctx); err != nil {
			return reset, err
		}
	}
	reset.Done = true
	return reset, nil
}

// A resetter moves one mapping or one stream.
type resetter struct {
	*Watcher
	route    config.Route
	seekable source.Seekable
	write    func(context.Context, []flow.Checkpoint) error

	moves []Move
	// partitions are those that are moved, out of all.
	partitions, all []string
	// saved are their checkpoints before the reset, and positions are those of all the partitions after it.
	saved, positions []flow.Checkpoint
}

func (r *resetter) refuseIfRunning(ctx context.Context) error {
	err := r.seekable.Idle(ctx, r.route)
	if errors.Is(err, source.ErrRunning) {
		return fmt.Errorf("%w; stop it first", err)
	}
	return err
}

func (r *resetter) prepare(ctx context.Context, to Destination) (err error) {
	if r.seekable, err = seekableOf(r.services, r.route); err != nil {
		return err
	}
	if r.seekable == nil {
		return fmt.Errorf("%s reads a queue or a stream, which has no position that can be moved: "+
			"what was delivered is gone from it, and the rest is read", r.route.Name)
	}
	if r.write, err = r.seekable.Resetter(ctx, r.route); err != nil {
		return err
	}
	extents, err := r.seekable.Extents(ctx, r.route)
	if err != nil {
		return err
	}
	for _, extent := range extents {
		r.all = append(r.all, extent.Partition)
	}
	if !slices.ContainsFunc(r.all, func(id string) bool { return isPartition(to.partition, id) }) {
		return nil
	}
	if err := r.refuseIfRunning(ctx); err != nil {
		return err
	}
	// A damaged checkpoint is no error for a reset that replaces them all.
	saved, err := r.seekable.Checkpoints(ctx, r.route)
	if err != nil && (!errors.Is(err, checkpoint.ErrDamaged) || to.partition != "") {
		return err
	}
	tokens, _ := readTokens(ctx, r.services, r.route, extents) // A token that cannot be read is dropped all the same.
	identity, checkpoints := wire.Identity(r.route), byPartition(saved)

	for _, c := range saved {
		if isPartition(to.partition, c.Partition) {
			r.saved = append(r.saved, c)
		} else {
			r.positions = append(r.positions, c)
		}
	}
	for _, extent := range extents {
		if !isPartition(to.partition, extent.Partition) {
			continue
		}
		position, err := r.before(ctx, extent, to)
		if err != nil {
			return err
		}
		move := Move{Partition: extent.Partition, To: position.Sequence, ToRead: extent.Newest.Sequence - position.Sequence}
		move.From = r.currentPosition(extent, checkpoints, tokens)
		from := max(extent.Oldest-1, *cmp.Or(move.From, new(flow.Nowhere)))
		move.ReadAgain, move.Skipped = max(from-move.To, 0), max(move.To-from, 0)
		r.moves, r.partitions = append(r.moves, move), append(r.partitions, extent.Partition)

		// From the first position on, every event should be in the table. After a skip, that is no longer true of the old one.
		first, oldFirst := new(position.Sequence+1), checkpoints[extent.Partition].First
		if move.From != nil && move.Skipped == 0 && *first > extent.Oldest && (oldFirst == nil || *oldFirst < *first) {
			first = oldFirst
		}
		r.positions = append(r.positions, flow.Checkpoint{
			Partition: extent.Partition, Position: position, SourceCreated: extent.Created, SourceID: extent.SourceID,
			Account: identity.Account, Table: identity.TargetName, First: first,
		})
	}
	return nil
}

// currentPosition is the further of a partition's checkpoint and its offset token.
// It is nil if there is neither, or if the checkpoint is not valid for the source as it now is.
func (r *resetter) currentPosition(extent flow.Extent, checkpoints map[string]flow.Checkpoint, tokens map[string]flow.Progress) *int64 {
	identity := wire.Identity(r.route)
	var at *int64
	if c, ok := checkpoints[extent.Partition]; ok {
		if identity.Verify(extent, c) != nil {
			return nil
		}
		at = &c.Sequence
	}
	token, ok := tokens[extent.Partition]
	isValid := ok && identity.VerifyToken(extent, token) == nil && token.Through <= extent.Newest.Sequence
	if isValid && (at == nil || token.Through > *at) {
		at = &token.Through
	}
	return at
}

// before returns the position after which a destination is read.
func (r *resetter) before(ctx context.Context, in flow.Extent, to Destination) (flow.Position, error) {
	switch {
	case to.latest || (to.hasSequence && to.sequence == in.Newest.Sequence+1):
		return in.Newest, nil
	case !to.hasSequence:
		return r.seekable.Before(ctx, in, to.at)
	case to.sequence < in.Oldest || to.sequence > in.Newest.Sequence:
		return flow.Position{}, fmt.Errorf("there is no sequence number %d: %s", to.sequence, whatIsKept(in))
	}
	return r.seekable.BeforeSequence(ctx, in, to.sequence)
}

func (r *resetter) apply(ctx context.Context) error {
	if r.moves == nil {
		return nil
	}
	// A person may have taken a while to answer.
	if err := r.refuseIfRunning(ctx); err != nil {
		return err
	}
	// Drop the channels first: their tokens would override the new position, and only the old checkpoints name them all.
	if target, ok := r.services.Sink(r.route).(sink.Resettable); ok {
		if err := target.Reset(ctx, r.partitions, r.saved); err != nil {
			return err
		}
	}
	return r.write(ctx, r.positions)
}
