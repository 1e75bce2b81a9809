// Package pipeline is all that a console or a command can ask of a run. Each [Method] does the same for a run in
// this process, which is a [Local], and for one in another, which is a [Remote].
//
// The work is always done in the run's process, so a caller needs none of its secrets, and gets none.
package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"sync"
	"time"
)

// protocol is in every path. Raise it for a change that an older program would misread; a new method or field needs no new version.
const protocol = "1"

// A Pipeline is a *[Local] or a *[Remote].
type Pipeline interface{ isPipeline() }

// None is the request, the step or the result of a method that has none.
type None struct{}

// A Method takes a request, may report steps, and has a result.
type Method[Request, Step, Result any] struct {
	name string
	run  func(ctx context.Context, l *Local, request Request, report func(Step)) (Result, error)
}

// handlers has the HTTP handler of each method, by its path.
var handlers = map[string]func(*Local, http.ResponseWriter, *http.Request){}

func pathOf(name string) string { return "/" + protocol + "/" + name }

func define[Request, Step, Result any](
	name string, run func(context.Context, *Local, Request, func(Step)) (Result, error),
) Method[Request, Step, Result] {
	m := Method[Request, Step, Result]{name, run}
	handlers[pathOf(name)] = m.serve
	return m
}

// plain defines a method that has no steps.
func plain[Request, Result any](name string, run func(context.Context, *Local, Request) (Result, error)) Method[Request, None, Result] {
	return define(name, func(ctx context.Context, l *Local, request Request, _ func(None)) (Result, error) {
		return run(ctx, l, request)
	})
}

// Call may return a part of the result with an error.
func (m Method[Request, Step, Result]) Call(ctx context.Context, p Pipeline, request Request) (Result, error) {
	return m.Watch(ctx, p, request, func(Step) {})
}

// Watch is Call with the steps, which may be reported on any goroutine.
func (m Method[Request, Step, Result]) Watch(ctx context.Context, p Pipeline, request Request, report func(Step)) (result Result, _ error) {
	if l, isLocal := p.(*Local); isLocal {
		return m.run(ctx, l, request, report)
	}
	body, err := p.(*Remote).post(ctx, pathOf(m.name), request)
	if err != nil {
		return result, err
	}
	defer func() { _ = body.Close() }()
	for decoder := json.NewDecoder(body); ; {
		var l line[Step, Result]
		switch err := decoder.Decode(&l); {
		case err != nil:
			return result, p.(*Remote).explain(ctx, err)
		case l.Step != nil:
			report(*l.Step)
		case l.Error != "":
			return l.Result, errors.New(l.Error)
		default:
			return l.Result, nil
		}
	}
}

// A line of a reply has a step or, if it is the last, the rest.
type line[Step, Result any] struct {
	Step   *Step  `json:",omitempty"`
	Result Result `json:",omitzero"`
	Error  string `json:",omitempty"`
}

const (
	maxRequestBytes = 1 << 20
	// writeTimeout ends the work of a caller that has stopped reading. Only that work waits for it, and never a mapping.
	writeTimeout = 30 * time.Second
)

func (m Method[Request, Step, Result]) serve(l *Local, w http.ResponseWriter, r *http.Request) {
	var request Request
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes)).Decode(&request); err != nil {
		w.Header().Set("Connection", "close")
		http.Error(w, "the request cannot be read", http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	var writing sync.Mutex
	encoder, control := json.NewEncoder(w), http.NewResponseController(w)
	encoder.SetEscapeHTML(false)
	write := func(one line[Step, Result]) {
		writing.Lock()
		defer writing.Unlock()
		if errors.Join(control.SetWriteDeadline(time.Now().Add(writeTimeout)), encoder.Encode(one), control.Flush()) != nil {
			cancel()
		}
	}
	result, err := m.run(ctx, l, request, func(step Step) { write(line[Step, Result]{Step: &step}) })
	last := line[Step, Result]{Result: result}
	if err != nil {
		last.Error = err.Error()
	}
	write(last)
}
