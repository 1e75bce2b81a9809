package pipeline

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"evsnow/engine"
	"evsnow/internal/socket"
)

// AnswerTimeout bounds a call that a run answers from memory. A run that takes longer is taken to be suspended.
const AnswerTimeout = 3 * time.Second

// A Remote is a run in another process. It is safe for concurrent use.
type Remote struct {
	// Name is that of its socket. About is from when it was found.
	Name   string
	About  About
	client *http.Client
}

func (*Remote) isPipeline() {}

// Close lets go of its connections. It can still be called.
func (r *Remote) Close() { r.client.CloseIdleConnections() }

func (r *Remote) post(ctx context.Context, path string, request any) (io.ReadCloser, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	message, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://evsnow"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	reply, err := r.client.Do(message)
	if err != nil {
		return nil, r.explain(ctx, err)
	}
	if reply.StatusCode == http.StatusOK {
		return reply.Body, nil
	}
	_ = reply.Body.Close()
	return nil, fmt.Errorf("the run %s is evsnow %s, which does not understand this one, %s; use the programs of its version",
		r.Name, cmp.Or(reply.Header.Get(versionHeader), "of an unknown version"), engine.Version())
}

// ErrGone is wrapped by the error for a run that has ended.
var ErrGone = errors.New("has ended")

func (r *Remote) explain(ctx context.Context, err error) error {
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("the run %s does not answer; it may be suspended", r.Name)
	case ctx.Err() != nil:
		return ctx.Err()
	case socket.IsStale(err) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the run %s %w", r.Name, ErrGone)
	}
	return fmt.Errorf("the run %s cannot be reached: %w", r.Name, err)
}
