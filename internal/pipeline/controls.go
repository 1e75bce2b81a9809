package pipeline

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"evsnow/config"
	"evsnow/engine"
	"evsnow/engine/ops"
)

// A LookRequest names the mapping whose history is wanted, if any.
type LookRequest struct {
	Mapping string
	Span    time.Duration
}

// A View is a run at one moment. Its mappings have no problems, since the incidents have them; and those have no [Payload].
type View struct {
	engine.Snapshot
	History engine.History
	// For is what History answers.
	For LookRequest
}

// recentSamples is how many seconds of each mapping's own figures a view has.
const recentSamples = 16

// Look never waits for a service or a disk.
var Look = plain("look", func(_ context.Context, l *Local, request LookRequest) (View, error) {
	e := l.Engine()
	if e == nil {
		return View{Snapshot: engine.Snapshot{Taken: time.Now()}}, nil
	}
	view := View{e.Snapshot(), e.History(request.Mapping, request.Span), request}
	for i := range view.Mappings {
		m := &view.Mappings[i]
		m.Problems = nil
		for _, samples := range []*[]float64{&m.History, &m.LagHistory, &m.LatencyHistory} {
			*samples = (*samples)[max(len(*samples)-recentSamples, 0):]
		}
	}
	for i := range view.Incidents {
		view.Incidents[i].Payload = ""
	}
	return view, nil
})

// Payload gives the start of the data that the incident with an ID is about. It is in bytes, since JSON would spoil a binary string.
var Payload = plain("payload", func(_ context.Context, l *Local, id int64) ([]byte, error) {
	now, err := l.running()
	if err != nil {
		return nil, err
	}
	for _, in := range now.engine.Snapshot().Incidents {
		if in.ID == id {
			return []byte(in.Payload), nil
		}
	}
	return nil, nil
})

// A PeekRequest names a partition.
type PeekRequest struct{ Mapping, Partition string }

// Peeked is what a run remembers of a partition: its last few events, the newest first, and its offset token if it has one.
type Peeked struct {
	Events []PeekedEvent
	Token  string
}

// A PeekedEvent is an [engine.Event] whose body survives JSON.
type PeekedEvent struct {
	Sequence int64
	Enqueued time.Time
	Body     []byte
	Size     int
}

// Peek moves no position.
var Peek = plain("peek", func(_ context.Context, l *Local, request PeekRequest) (peeked Peeked, _ error) {
	now, err := l.running()
	if err != nil {
		return peeked, err
	}
	for _, e := range now.engine.Recent(request.Mapping, request.Partition) {
		peeked.Events = append(peeked.Events, PeekedEvent{e.Sequence, e.Enqueued, []byte(e.Body), e.Size})
	}
	// Not config.Select, which also takes keys: one mapping's name may be the key of another's source.
	route := slices.IndexFunc(now.config.Routes, func(r config.Route) bool { return r.Name == request.Mapping })
	for _, m := range now.engine.Snapshot().Mappings {
		for _, p := range m.Partitions {
			if route >= 0 && m.Name == request.Mapping && p.ID == request.Partition && p.Durable >= 0 {
				peeked.Token = ops.Describe(now.config.Routes[route]).Token(p.ID, p.Durable)
			}
		}
	}
	return peeked, nil
})

// A PauseRequest names a mapping or a stream as --mapping does, or with no name all of them.
type PauseRequest struct {
	Mapping string
	Paused  bool
}

// Pause returns the names of what it has paused or resumed.
var Pause = plain("pause", func(_ context.Context, l *Local, request PauseRequest) (names []string, _ error) {
	now, err := l.running()
	if err != nil {
		return nil, err
	}
	for _, m := range now.engine.Snapshot().Mappings {
		if strings.EqualFold(m.Name, request.Mapping) {
			return []string{m.Name}, now.engine.Pause(m.Name, request.Paused)
		}
	}
	routes, err := now.config.Select(request.Mapping)
	if err == nil && strings.Contains(request.Mapping, "/") {
		return nil, now.engine.Pause(request.Mapping, request.Paused) // It says that there is no such stream.
	}
	for _, r := range routes {
		names, err = append(names, r.Name), errors.Join(err, now.engine.Pause(r.Name, request.Paused))
	}
	return names, err
})

// Restart runs a mapping that has failed again.
var Restart = plain("restart", func(_ context.Context, l *Local, mapping string) (None, error) {
	now, err := l.running()
	if err != nil {
		return None{}, err
	}
	return None{}, now.engine.Restart(mapping)
})

// Rerun returns once the settings have been found valid, and the drain has begun.
var Rerun = plain("rerun", func(_ context.Context, l *Local, _ None) (None, error) {
	if l.Rerun == nil {
		return None{}, errors.New("that run has a console of its own, and is restarted there")
	}
	return None{}, l.Rerun()
})

// ReadLog gives the newest lines, the oldest of them first.
var ReadLog = plain("log", func(_ context.Context, l *Local, _ None) ([]string, error) { return l.Log.recent(), nil })
