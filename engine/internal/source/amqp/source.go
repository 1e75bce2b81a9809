package amqp

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/source"
)

// links are the links of one mapping, each of which is a partition. They implement [flow.Source],
// [flow.Queue], [flow.Holder] and [flow.Checkpoints].
type links struct {
	*broker
	// run is a random ID. In the names of dead letters, it tells this run's message numbers apart from another run's.
	run string
	source.Unshared
	all map[string]*link
}

// OpenSource only logs in. No message is requested until Snowflake has answered, since each one that is given back counts as redelivered.
func (b *broker) OpenSource(ctx context.Context, _ source.OpenOptions) (flow.Source, flow.Checkpoints, error) {
	ls := &links{broker: b, run: strings.ToLower(rand.Text()[:10]), all: map[string]*link{}}
	for n := range b.Links {
		id := strconv.Itoa(n)
		ls.Unshared = append(ls.Unshared, id)
		ls.all[id] = &link{last: flow.Nowhere, window: b.MaxUnsettled, meanCost: initialMeanCost, sharingLinks: b.Links + otherLinks}
	}
	return ls, ls, b.tryLogin(ctx)
}

func (ls *links) Extents(_ context.Context, ids ...string) (extents []flow.Extent, _ error) {
	if len(ids) == 0 {
		ids = ls.Unshared
	}
	for _, id := range ids {
		l := ls.all[id]
		l.mu.Lock()
		extents = append(extents, flow.Extent{Partition: id, Newest: flow.Position{Sequence: l.last}, SourceID: ls.run})
		l.mu.Unlock()
	}
	return extents, nil
}

func (ls *links) Describe(s *flow.PartitionStatus) {
	l := ls.all[s.ID]
	l.mu.Lock()
	defer l.mu.Unlock()
	s.Link = &flow.LinkStatus{Messages: l.last + 1, Unsettled: int64(len(l.unsettled)), Redelivered: l.redelivered}
}

func (ls *links) Empty(id string) bool {
	l := ls.all[id]
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.waiting && len(l.unsettled) == 0 && time.Since(l.lastActive) > emptyAfter
}

// Full makes a batch leave at a quarter of the link's memory, so that the next batch can fill while this one is being sent.
func (ls *links) Full(id string, after int64) bool {
	l := ls.all[id]
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.unsettled) == 0 || after >= l.last {
		return false
	}
	share := l.connection.inbox.Share()
	first := l.unsettled[max(after+1-l.unsettled[0].number, 0)]
	return 4*(l.totalCost-first.costBefore) >= int64(share.Held()+share.Room())
}

func (ls *links) Open(ctx context.Context, id string, after int64) (flow.Reader, error) {
	l := ls.all[id]
	l.mu.Lock()
	r := &reader{broker: ls.broker, link: l, openedReceiver: l.receiver, openedConnection: l.connection, id: id}
	// After a rewind, messages are read again from memory, since the broker sends nothing twice on one link.
	r.reread = slices.DeleteFunc(slices.Clone(l.unsettled), func(d delivery) bool { return d.number <= after })
	l.mu.Unlock()
	if r.openedReceiver != nil {
		return r, nil
	}
	c, receiver, err := ls.attach(ctx)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.connection, l.receiver = c, receiver
	l.credit = 0
	l.lastActive = time.Now()
	r.openedConnection, r.openedReceiver = c, receiver
	l.issueCredit()
	return r, nil
}

// Load returns what this run has saved. The message numbers of another run would mean nothing here.
func (ls *links) Load(context.Context) (saved []flow.Checkpoint, _ error) {
	for _, l := range ls.all {
		l.mu.Lock()
		saved = append(saved, l.saved...)
		l.mu.Unlock()
	}
	return saved, nil
}

func (ls *links) Seed(ctx context.Context, seeds []flow.Checkpoint) error { return ls.Save(ctx, seeds) }

func (ls *links) Save(ctx context.Context, moved []flow.Checkpoint) error {
	for _, c := range moved {
		if err := ls.all[c.Partition].accept(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

// Close waits for the end of each session to be answered, by which time the broker has had every acceptance.
// Closing the link would not do: RabbitMQ 3 never answers, and in JMS it unsubscribes a durable endpoint.
func (ls *links) Close(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var closing sync.WaitGroup
	for _, l := range ls.all {
		closing.Go(func() { l.close(ctx) })
	}
	closing.Wait()
	return nil
}
