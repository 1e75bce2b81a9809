package ops

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"evsnow/config"
	"evsnow/engine"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/source"
	"evsnow/engine/internal/wire"
)

// MaxSmokeEvents bounds a smoke run, which holds every event in memory.
const MaxSmokeEvents = 100_000

// SmokeOptions describe one smoke run.
type SmokeOptions struct {
	// Mapping names one of [Routes], or several. Those are then tried in turn, and have one report.
	Mapping string
	// Count is raised, if need be, so that every partition gets an event.
	Count int
	// File and Subject are as in [SendOptions]. The events of a file are sent as they are, in place of Count tagged ones.
	File, Subject string
	// Timeout bounds the whole run. The default is two minutes more than the checkpoint interval and the batch timeout.
	Timeout time.Duration
	// Engine is the one that runs the mapping in this process, if any does.
	Engine *engine.Engine
	// Progress, if set, gets a copy of the report each time it changes.
	Progress func(SmokeReport)
}

// A smoke is a run under way.
type smoke struct {
	SmokeOptions
	*Watcher
	route    config.Route
	seekable source.Seekable
	report   SmokeReport
	began    time.Time
	ids      *regexp.Regexp
	// bodies holds each event by id. perPartition counts them, and ends is each partition's head after the last.
	bodies       map[string]string
	perPartition map[string]int
	ends         map[string]int64
	// shaped is nil for a mapping with no expression. The rest is what the last look at its rows has found.
	shaped         *smokeEvents
	alteredColumns map[string]bool
	amongOthers    bool
	// stopOwn ends the engine, if the run had to start one.
	stopOwn func() error
}

// Smoke sends tagged events to every partition, follows them into the table, and compares each by id and payload.
// For a mapping with expressions it makes up events that fit them, and compares each column with the rows that it has made beforehand.
// With no engine running the mapping, it runs it meanwhile.
// For an event table, it tests only conversion and Kafka. The report's notes list what it skipped.
// Whatever goes wrong on the way is in the report, as a FAIL.
func Smoke(ctx context.Context, cfg *config.Config, options SmokeOptions) (SmokeReport, error) {
	if (options.Count < 1 && options.File == "") || options.Count > MaxSmokeEvents {
		return SmokeReport{}, fmt.Errorf("a smoke run sends from 1 to %d events", MaxSmokeEvents)
	}
	w := Watch(cfg)
	defer w.Close()
	routes, err := resolveAll(ctx, w.services, options.Mapping)
	if err != nil {
		return SmokeReport{}, err
	}
	if err := checkSubject(options.Subject, routes...); err != nil {
		return SmokeReport{}, err
	}
	if len(routes) == 1 {
		return w.smoke(ctx, routes[0], options), nil
	}
	reports := make([]SmokeReport, 0, len(routes))
	for _, r := range routes {
		one := options
		if options.Progress != nil {
			one.Progress = func(report SmokeReport) {
				options.Progress(joinReports(options.Mapping, append(reports, report), len(routes)))
			}
		}
		reports = append(reports, w.smoke(ctx, r, one))
	}
	return joinReports(options.Mapping, reports, len(routes)), nil
}

func (w *Watcher) smoke(ctx context.Context, r config.Route, options SmokeOptions) SmokeReport {
	s := &smoke{SmokeOptions: options, Watcher: w, route: r, stopOwn: func() error { return nil }, report: SmokeReport{
		Mapping: r.Name, Source: r.Facts().Server + "/" + r.Facts().Name, Target: r.TargetName(),
		Tag:    "smoke-" + strings.ToLower(rand.Text()[:12]),
		Events: options.Count, Missing: []string{}, Duplicated: []string{}, Altered: []string{}, Rejected: []Rejected{}, Notes: []string{},
	}}
	s.ids = regexp.MustCompile(s.report.Tag + `-\d+`)
	stages, run := []string{"sent", "received", "appended", "durable", "checkpointed", "visible"}, s.run
	if wire.SourceKind(r).Sample != nil {
		stages, run = sampleStages, s.runSample
	}
	for _, name := range stages {
		s.report.Stages = append(s.report.Stages, Stage{Name: name, State: StageWaiting})
	}
	s.publish()

	timeout := cmp.Or(options.Timeout, 2*time.Minute+r.Pacing.CheckpointInterval.Duration()+r.Pacing.BatchTimeout.Duration())
	running, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := run(running)
	switch {
	case err != nil && ctx.Err() != nil:
		err = context.Cause(ctx)
	case err != nil && running.Err() != nil:
		err = fmt.Errorf("the run was not over after %s%s", timeout, labelled(": ", s.causeOfWait(ctx)))
	}
	s.conclude(cmp.Or(err, s.stopOwn()))
	return s.report
}

func (s *smoke) run(ctx context.Context) error {
	var err error
	if s.seekable, err = seekableOf(s.services, s.route); err != nil {
		return err
	}
	// A queue is sent to as a whole.
	extents := []flow.Extent{{}}
	if s.seekable != nil {
		if extents, err = s.seekable.Extents(ctx, s.route); err != nil {
			return err
		}
	}
	s.report.Events = max(s.Count, len(extents))
	if shape, shaped := shapeOf(s.route); s.File != "" {
		s.shaped, err = s.prepareFile(ctx, extents)
	} else if shaped {
		s.shaped, err = s.prepareShaped(ctx, shape, extents)
	}
	if err != nil {
		return fmt.Errorf("nothing was sent: %w", err)
	}
	if err := s.findEngine(ctx); err != nil {
		return err
	}
	if err := s.send(ctx, extents); err != nil {
		return fmt.Errorf("the events could not be sent: %w", err)
	}
	if err := s.follow(ctx); err != nil {
		return err
	}
	return s.verify(ctx)
}

func (s *smoke) conclude(err error) {
	r := &s.report
	if err != nil {
		r.Notes = append(r.Notes, err.Error())
	}
	if i := slices.IndexFunc(r.Stages, func(st Stage) bool { return st.State == StageWaiting }); i >= 0 {
		r.Stages[i].State = StageFailed
	}
	allowed := !isExactlyOnce(s.route)
	if len(r.Duplicated) > 0 && allowed {
		r.Notes = append(r.Notes, duplicatesAllowedNote)
	}
	r.Result = "FAIL"
	if err == nil && r.Stages[len(r.Stages)-1].State == StageDone && len(r.Altered) == 0 && (len(r.Duplicated) == 0 || allowed) {
		r.Result = "PASS"
	}
	s.publish()
}

func (s *smoke) publish() {
	if s.Progress != nil {
		report := s.report
		report.Stages = slices.Clone(report.Stages)
		s.Progress(report)
	}
}

// reach records how many events have reached a stage.
func (s *smoke) reach(stage, events int) {
	st := &s.report.Stages[stage]
	if st.State != StageWaiting || events <= st.Events {
		return
	}
	st.Events, st.Seconds = events, time.Since(s.began).Round(time.Millisecond).Seconds()
	if events == s.report.Events {
		st.State = StageDone
	}
	s.publish()
}

// makeEvent makes a test event. Its last three keys show whether numbers are rounded or text is changed on the way.
func (s *smoke) makeEvent(n int) (id, body string) {
	id = fmt.Sprintf("%s-%06d", s.report.Tag, n+1)
	return id, fmt.Sprintf(`{"evsnow_smoke":%q,"id":%q,"big":9007199254740993,"text":"é \"😀\" \\","random":%q}`,
		s.report.Tag, id, rand.Text())
}

func (s *smoke) message(n int) (id string, _ source.Message) {
	if s.shaped != nil {
		return s.shaped.events[n].id, s.shaped.events[n].message
	}
	id, body := s.makeEvent(n)
	return id, source.Message{Body: []byte(body), ContentType: typeJSON}
}

func (s *smoke) send(ctx context.Context, extents []flow.Extent) error {
	s.began = time.Now()
	s.bodies = map[string]string{}
	s.perPartition, s.ends = map[string]int{}, map[string]int64{}
	for i, extent := range extents {
		producer, err := producerOf(ctx, s.services, s.route, extent.Partition)
		if err != nil {
			return err
		}
		for n := i; err == nil && n < s.report.Events; n += len(extents) {
			id, message := s.message(n)
			s.bodies[id] = string(message.Body)
			s.perPartition[extent.Partition]++
			err = producer.Add(ctx, message)
		}
		err = cmp.Or(err, producer.Flush(ctx))
		producer.Close()
		if err != nil {
			return err
		}
		s.reach(stageSent, len(s.bodies))
	}
	if s.seekable == nil {
		return nil
	}
	after, err := s.seekable.Extents(ctx, s.route)
	for _, extent := range after {
		s.ends[extent.Partition] = extent.Newest.Sequence
	}
	return err
}
