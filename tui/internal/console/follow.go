package console

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"evsnow/config"
	"evsnow/engine"
	"evsnow/engine/ops"
	"evsnow/internal/pipeline"
)

// followInterval is that of the engine's own figures. A shorter one would cost the run more, and show little that is new.
const followInterval = time.Second

// An observation is all that is shown of a run at one moment.
type observation struct {
	pipeline.View
	about pipeline.About
	// run is nil if there is none to ask. name is empty unless it is in another process.
	run  pipeline.Pipeline
	name string
	// lost says why the run can no longer be seen. The rest is then the last that was seen.
	lost error
	// isOutside says that no run was found, so all that is shown comes from standings.
	isOutside bool
	standings []ops.Standing
}

// A follower keeps looking at a run in another process, on a goroutine of its own. So a run that is slow never freezes the console.
type follower struct {
	config *config.Config
	// outside is nil unless the follower is to look from outside while it has no run.
	outside *outside

	latest  atomic.Pointer[observation]
	request atomic.Pointer[pipeline.LookRequest]
	// chosen is a run that the user wants in place of this one.
	chosen atomic.Pointer[pipeline.Remote]
	wake   chan struct{}

	run *pipeline.Remote
	// siblings are the names of the other runs that were there beside run. If run ends, none of them is its restart.
	siblings []string
}

func newFollower(cfg *config.Config, about pipeline.About) *follower {
	f := &follower{config: cfg, wake: make(chan struct{}, 1)}
	f.request.Store(&pipeline.LookRequest{})
	f.latest.Store(&observation{about: about})
	return f
}

// lookSoon does not wait for the next interval.
func (f *follower) lookSoon() {
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

// ask sets whose history is wanted.
func (f *follower) ask(request pipeline.LookRequest) {
	if *f.request.Swap(&request) != request {
		f.lookSoon()
	}
}

func (f *follower) choose(run *pipeline.Remote) {
	f.chosen.Store(run)
	f.lookSoon()
}

func (f *follower) follow(ctx context.Context) error {
	defer f.close()
	for ticks := time.Tick(followInterval); ; {
		select {
		case <-ticks:
		case <-f.wake:
		case <-ctx.Done():
			return nil
		}
		f.look(ctx)
	}
}

func (f *follower) close() {
	if f.run != nil {
		f.run.Close()
	}
	if f.outside != nil {
		f.outside.watcher.Close()
	}
}

func (f *follower) look(ctx context.Context) {
	last := *f.latest.Load()
	if chosen := f.chosen.Swap(nil); chosen != nil || f.run == nil || errors.Is(last.lost, pipeline.ErrGone) {
		f.find(ctx, chosen)
	}
	if f.run != nil {
		next, err := f.observe(ctx, last)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			next = last
			next.Mappings = withUnknownStates(last.Mappings)
			next.run, next.name, next.lost = f.run, f.run.Name, err
		}
		if f.outside == nil || !errors.Is(err, pipeline.ErrGone) {
			f.latest.Store(&next)
			return
		}
		f.run = nil
	}
	if f.outside != nil {
		f.latest.Store(f.outside.observe(ctx))
	}
}

// find goes over to the chosen run, or else to the oldest that is new, if there is one.
func (f *follower) find(ctx context.Context, chosen *pipeline.Remote) {
	runs, _ := pipeline.Find(ctx, f.config) // One that does not answer is tried again at the next look.
	for _, r := range runs {
		// A monitor takes any run, since that knows more than can be seen from outside.
		if chosen == nil && (f.outside != nil || !slices.Contains(f.siblings, r.Name)) {
			chosen = r
		}
	}
	if chosen == nil {
		return
	}
	if f.run != nil {
		f.run.Close()
	}
	f.run, f.siblings = chosen, nil
	for _, r := range runs {
		if r.Name != chosen.Name {
			f.siblings = append(f.siblings, r.Name)
		}
	}
}

func (f *follower) observe(ctx context.Context, last observation) (next observation, err error) {
	ctx, cancel := context.WithTimeout(ctx, pipeline.AnswerTimeout)
	defer cancel()
	next = observation{run: f.run, name: f.run.Name, about: last.about}
	next.View, err = pipeline.Look.Call(ctx, f.run, *f.request.Load())
	if err == nil && (!last.about.Started.Equal(next.Started) || !last.about.Reloaded.Equal(next.Reloaded)) {
		// It runs other settings now.
		next.about, err = pipeline.Describe.Call(ctx, f.run, pipeline.None{})
	}
	return next, err
}

// withUnknownStates keeps the positions that were last seen, and nothing that would say that they still move.
func withUnknownStates(mappings []engine.Mapping) []engine.Mapping {
	mappings = slices.Clone(mappings)
	for i := range mappings {
		m := &mappings[i]
		m.State, m.WaitingOn, m.Since, m.EventsPerSecond, m.BytesPerSecond = unknownState, "", time.Time{}, 0, 0
		m.Partitions = slices.Clone(m.Partitions)
		for i := range m.Partitions {
			m.Partitions[i].State, m.Partitions[i].WaitingOn = unknownState, ""
		}
	}
	return mappings
}
