package ops

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"evsnow/checkpoint"
	"evsnow/engine"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/source"
	"evsnow/engine/internal/wire"
)

// Looking at an engine in this process costs nothing; looking from outside costs requests.
const insideInterval, outsideInterval = 20 * time.Millisecond, 500 * time.Millisecond

// findEngine leaves s.Engine nil if the mapping runs in another process, and starts one if it runs nowhere.
func (s *smoke) findEngine(ctx context.Context) error {
	if s.Engine == nil {
		elsewhere, err := s.runsElsewhere(ctx)
		if err != nil || elsewhere {
			s.markStagesUnseen()
			return err
		}
		alone := *s.services.Config
		alone.Routes = append(alone.Routes[:0:0], s.route)
		// No more events will come to fill a batch, so do not wait long for them.
		alone.Routes[0].Pacing.BatchTimeout = min(s.route.Pacing.BatchTimeout, 1)
		s.Engine = engine.New(&alone, engine.Options{})
		running, stop := context.WithCancel(context.WithoutCancel(ctx))
		done := make(chan error, 1)
		go func() { done <- s.Engine.Run(running) }()
		s.stopOwn = sync.OnceValue(func() error { stop(); return <-done })
	}
	// "Latest" must have become a position before the first event is sent.
	for {
		m, err := s.mapping()
		if err != nil || len(m.Partitions) > 0 {
			return err
		}
		if err := wait(ctx, insideInterval); err != nil {
			return err
		}
	}
}

func (s *smoke) markStagesUnseen() {
	unseen := []int{stageReceived, stageAppended}
	if !isExactlyOnce(s.route) {
		unseen = append(unseen, stageDurable)
	}
	for _, stage := range unseen {
		if s.report.Stages[stage].State == StageWaiting {
			s.report.Stages[stage].State = StageUnseen
		}
	}
	s.publish()
}

func (s *smoke) runsElsewhere(ctx context.Context) (bool, error) {
	cfg := s.services.Config
	if wire.SourceKind(s.route).UsesControl && cfg.Control.Backend == "sqlite" && checkpoint.InUse(cfg.StateDir) {
		return true, nil
	}
	if s.seekable == nil {
		// It cannot be known, and one more reader of a queue does no harm.
		return false, nil
	}
	err := s.seekable.Idle(ctx, s.route)
	if errors.Is(err, source.ErrRunning) {
		return true, nil
	}
	return false, err
}

// mapping returns an error if the mapping is not going to deliver.
func (s *smoke) mapping() (engine.Mapping, error) {
	mappings := s.Engine.Snapshot().Mappings
	at := slices.IndexFunc(mappings, func(m engine.Mapping) bool { return m.Name == s.route.Name })
	if at < 0 {
		// A mapping stands for its streams until it has found them.
		at = slices.IndexFunc(mappings, func(m engine.Mapping) bool { return strings.HasPrefix(s.route.Name, m.Name+"/") })
	}
	if at < 0 {
		return engine.Mapping{}, errors.New("this process does not run " + s.route.Name)
	}
	m := mappings[at]
	if i := slices.IndexFunc(m.Problems, func(p engine.Problem) bool { return p.Fatal }); i >= 0 {
		return m, &flow.Error{What: "the mapping has failed: " + m.Problems[i].What, Next: m.Problems[i].Next}
	}
	if m.State == engine.Paused {
		return m, errPaused
	}
	return m, nil
}

// causeOfWait says why the events have not moved, as far as that can be seen.
func (s *smoke) causeOfWait(ctx context.Context) string {
	if s.Engine != nil {
		m, _ := s.mapping()
		if len(m.Problems) > 0 {
			return (&flow.Error{What: m.Problems[0].What, Next: m.Problems[0].Next}).Error()
		}
		if !slices.ContainsFunc(m.Partitions, func(p engine.Partition) bool { return p.State == engine.Elsewhere }) {
			return "the mapping is " + string(m.State) + labelled(" on ", string(m.WaitingOn))
		}
	}
	if s.seekable == nil || s.report.Stages[stageCheckpointed].State == StageDone {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	reader := "another run has this state_dir"
	if err := s.seekable.Idle(ctx, s.route); errors.Is(err, source.ErrRunning) {
		reader = err.Error()
	}
	return "another reader has the partitions, and has not checkpointed the events: " + reader +
		". If that is not this pipeline, give the mapping a consumer group of its own"
}

// follow returns once every event is checkpointed.
func (s *smoke) follow(ctx context.Context) error {
	if s.seekable == nil {
		// With no positions, nothing tells these messages from others before the table does.
		for stage := stageReceived; stage < stageVisible; stage++ {
			s.report.Stages[stage].State = StageUnseen
		}
		s.publish()
	}
	for s.report.Stages[stageCheckpointed].State == StageWaiting {
		interval, err := s.pollStages(ctx)
		if err == nil && s.report.Stages[stageDurable].State == StageDone {
			// If the smoke run started the engine, stop it. It then saves its checkpoints without waiting for its interval.
			err = s.stopOwn()
		}
		if err != nil {
			return err
		}
		if err := wait(ctx, interval); err != nil {
			return err
		}
	}
	return nil
}

// passed counts the test events that a position has surely passed. Other events may lie among them, so it can be too low.
func (s *smoke) passed(partition string, position int64) int {
	n := s.perPartition[partition]
	return int(max(int64(n)-max(s.ends[partition]-position, 0), 0))
}

func (s *smoke) pollStages(ctx context.Context) (interval time.Duration, err error) {
	var counts [stageVisible]int
	defer func() {
		for stage := stageReceived; stage < stageVisible; stage++ {
			s.reach(stage, counts[stage])
		}
	}()
	if s.Engine != nil {
		m, err := s.mapping()
		here := slices.DeleteFunc(m.Partitions, func(p engine.Partition) bool { return p.State == engine.Elsewhere })
		if err != nil || len(here) >= len(s.ends) {
			for _, p := range here {
				for i, position := range []int64{p.Received, p.Sent, p.Durable, p.Checkpoint} {
					counts[stageReceived+i] += s.passed(p.ID, position)
				}
			}
			return insideInterval, err
		}
		// Other instances have some of the partitions.
		s.markStagesUnseen()
	}
	var standing Standing
	err = s.readStanding(ctx, s.route, &standing)
	for _, p := range standing.Partitions {
		counts[stageDurable] += s.passed(p.ID, p.Durable())
		if p.Checkpoint != nil {
			counts[stageCheckpointed] += s.passed(p.ID, *p.Checkpoint)
		}
	}
	return outsideInterval, err
}

var errPaused = errors.New("the mapping is paused; resume it first")
