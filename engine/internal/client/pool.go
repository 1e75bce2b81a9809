// Package client is how sources and sinks reach the services. Each package below it knows one
// service or protocol: how to log in, how to make a call, and what its errors mean.
package client

import (
	"errors"
	"io"
	"maps"
	"slices"
	"sync"

	"evsnow/config"
	"evsnow/engine/internal/client/credential"
)

// A Pool holds the connections that the mappings of one configuration share. Each is opened
// when it is first needed, and tried again after a failure. It is safe for concurrent use.
//
// A run has three levels of pools, so that a reload can close just what is no longer used: the
// run's, one for each configuration, and one for each mapping. Each is closed by itself.
type Pool struct {
	Config    *config.Config
	UserAgent string

	parent *Pool

	mu      sync.Mutex
	entries map[any]*entry
	// closers are in the order of opening.
	closers []func() error
}

// Child returns a pool of the next level.
func (p *Pool) Child(cfg *config.Config) *Pool {
	return &Pool{Config: cfg, UserAgent: p.UserAgent, parent: p}
}

// Common returns the pool for what all the mappings of p's configuration share.
func (p *Pool) Common() *Pool {
	if p.parent != nil && p.parent.parent != nil {
		return p.parent
	}
	return p
}

func (p *Pool) root() *Pool {
	if p.parent == nil {
		return p
	}
	return p.parent.root()
}

// Secrets returns those of a table of the settings.
func (p *Pool) Secrets(table string) credential.Secrets {
	return credential.Secrets{Config: p.Config, Table: table}
}

// An entry has a lock of its own, since opening one connection may need another.
type entry struct {
	mu    sync.Mutex
	value any
}

// Shared returns the value that the pool keeps under a key, and calls open if there is none yet. A nil value is not kept.
// As with a context, a key should have a type of its own. The pool closes a value that has a Close method.
func Shared[V comparable](p *Pool, key any, open func() (V, error)) (none V, _ error) {
	e := p.entry(key)
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.value != nil {
		return e.value.(V), nil
	}
	value, err := open()
	if err != nil || value == none {
		return none, err
	}
	e.value = value
	p.closeLater(value)
	return value, nil
}

func (p *Pool) entry(key any) *entry {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.entries == nil {
		p.entries = map[any]*entry{}
	}
	if p.entries[key] == nil {
		p.entries[key] = &entry{}
	}
	return p.entries[key]
}

func (p *Pool) closeLater(value any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch value := value.(type) {
	case storeWriter:
		p.closers = append(p.closers, value.Close)
	case io.Closer:
		// Nothing is lost if a connection does not close cleanly.
		p.closers = append(p.closers, func() error { _ = value.Close(); return nil })
	case interface{ Close() }:
		p.closers = append(p.closers, func() error { value.Close(); return nil })
	}
}

// Close closes whatever was opened, the newest first. It returns only the error of the store that checkpoints were written to.
func (p *Pool) Close() (err error) {
	p.awaitOpens()
	p.mu.Lock()
	closers := p.closers
	p.entries, p.closers = nil, nil
	p.mu.Unlock()
	for _, closer := range slices.Backward(closers) {
		err = errors.Join(err, closer())
	}
	return err
}

// awaitOpens waits for the connections that are being opened, which would otherwise stay open after Close.
func (p *Pool) awaitOpens() {
	p.mu.Lock()
	entries := slices.Collect(maps.Values(p.entries))
	p.mu.Unlock()
	for _, e := range entries {
		e.awaitOpen()
	}
}

// awaitOpen only takes the lock, which is held during an open.
func (e *entry) awaitOpen() {
	e.mu.Lock()
	defer e.mu.Unlock()
}
