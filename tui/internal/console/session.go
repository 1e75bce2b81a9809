package console

import (
	"context"
	"errors"
	"time"

	"evsnow/config"
	"evsnow/engine"
	"evsnow/internal/pipeline"
)

// A session is one configuration, and what runs it or follows its run.
type session struct {
	config *config.Config
	about  pipeline.About
	// loaded is when the settings were read. invalid has their errors.
	loaded  time.Time
	invalid error
	// follower is nil unless the run is in another process.
	follower *follower

	stop context.CancelFunc
	done chan struct{}
	// err is the engine's, once done is closed.
	err error
}

// load returns a session with the settings as they now are. It starts nothing.
func load(options config.Options) *session {
	s := &session{loaded: time.Now(), stop: func() {}, done: make(chan struct{})}
	close(s.done)
	s.config, s.invalid = config.Load(options)
	if s.invalid == nil {
		s.invalid = s.config.Export()
	}
	s.about = pipeline.AboutSettings(s.config)
	return s
}

// isBlank reports whether nothing has been set up at all.
func (s *session) isBlank() bool { return s.invalid == nil && s.config.IsEmpty() }

// start calls run in the background, until stop is called.
func (s *session) start(run func(context.Context) error) {
	ctx, stop := context.WithCancel(context.Background())
	s.stop, s.done = stop, make(chan struct{})
	go func() {
		defer close(s.done)
		s.err = run(ctx)
	}()
}

func (s *session) isDone() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

// settingsStage is the stage of an incident that is about the settings. No engine has it.
const settingsStage = "settings"

// settingsIncidents makes incidents of the settings' errors and warnings, so that the errors pane has everything that is wrong.
func settingsIncidents(invalid error, warnings []string, since time.Time) (incidents []engine.Incident) {
	add := func(what string, fatal bool) {
		incidents = append(incidents, engine.Incident{ID: int64(-1 - len(incidents)), Active: true, Problem: engine.Problem{
			Stage: settingsStage, What: what, Next: "Press c to edit the settings", Count: 1, First: since, Last: since, Fatal: fatal,
		}})
	}
	problems, areListed := errors.AsType[config.Problems](invalid)
	for _, p := range problems {
		add(p.String(), true)
	}
	if invalid != nil && !areListed {
		add(invalid.Error(), true)
	}
	for _, warning := range warnings {
		add(warning, false)
	}
	return incidents
}
