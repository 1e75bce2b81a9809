package wire

import (
	"context"
	"errors"
	"sync"

	"evsnow/checkpoint"
	"evsnow/config"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/snowflake"
)

// Services are what the routes of one configuration share. Each is opened when
// it is first needed, and tried again after a failure. It is safe for concurrent use.
type Services struct {
	Config *config.Config

	mu      sync.Mutex
	store   *checkpoint.Store
	clients map[*config.Connection]*snowflake.Client
}

// Client returns the streaming client for a connection.
func (s *Services) Client(c *config.Connection) (*snowflake.Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clients[c] == nil {
		login, err := Login(s.Config, c)
		if err != nil {
			return nil, err
		}
		if s.clients == nil {
			s.clients = map[*config.Connection]*snowflake.Client{}
		}
		s.clients[c] = snowflake.NewClient(login)
	}
	return s.clients[c], nil
}

// Store returns the checkpoints.
func (s *Services) Store(ctx context.Context) (*checkpoint.Store, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.store != nil {
		return s.store, nil
	}
	if backend := s.Config.Control.Backend; backend != "sqlite" {
		return nil, &flow.Error{What: "this version keeps no checkpoints on " + backend, Next: `Set backend = "sqlite" under [control]`}
	}
	var err error
	switch s.store, err = checkpoint.OpenSQLite(ctx, s.Config.StateDir); {
	case errors.Is(err, checkpoint.ErrInUse):
		return nil, &flow.Error{What: err.Error(), Next: "Stop that run, or give this one its own state_dir"}
	case errors.Is(err, checkpoint.ErrDamaged):
		return nil, storeError(err)
	case err != nil:
		return nil, &flow.Error{What: "the state folder cannot be used", Next: "Set state_dir to a folder that you may write to", Err: err}
	}
	return s.store, nil
}

// Close closes whatever was opened.
func (s *Services) Close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, client := range s.clients {
		client.Close()
	}
	if s.store != nil {
		err = s.store.Close()
	}
	s.store, s.clients = nil, nil
	return err
}
