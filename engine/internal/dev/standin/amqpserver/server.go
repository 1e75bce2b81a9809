// Package amqpserver is as much of an AMQP 1.0 server as the stand-ins need:
// connections, sessions, links and flow control. What an address means is up to
// a [Handler]. Its frame codec is its own, and shares nothing with the client's.
package amqpserver

import (
	"crypto/tls"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
)

// An Error is an AMQP error condition.
type Error struct{ Condition, Description string }

// field is e as a performative carries it; nil is no error.
func (e *Error) field() any {
	if e == nil {
		return nil
	}
	return perform(codeError, symbol(e.Condition), e.Description)
}

// A Handler serves one connection. It accepts a link by returning nil. For a
// link on which the client sends, it must first set [Link.Receive]; for one on
// which the client receives, it may set [Link.Serve].
type Handler func(*Link) *Error

// A Server listens on a free loopback port.
type Server struct {
	listener net.Listener
	connect  func() Handler
	logins   Logins
	running  sync.WaitGroup

	mu       sync.Mutex
	conns    map[*conn]bool
	refusing int
	// onlyWebSockets is a firewall that allows only the port of HTTPS.
	onlyWebSockets atomic.Bool
	// thawed is closed unless the server is frozen.
	thawed chan struct{}
}

// Start calls connect for each new connection. With a nil config it speaks plain TCP.
func Start(config *tls.Config, connect func() Handler) (*Server, error) {
	return StartWith(config, Logins{[]string{"ANONYMOUS"}, func(string, string, tls.ConnectionState) bool { return true }}, connect)
}

// Logins are the SASL mechanisms that a server offers, and its check of a client's response.
type Logins struct {
	Mechanisms []string
	Check      func(mechanism, response string, state tls.ConnectionState) bool
}

// StartWith is Start for a server that checks logins.
func StartWith(config *tls.Config, logins Logins, connect func() Handler) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	if config != nil {
		listener = tls.NewListener(listener, config)
	}
	s := &Server{listener: listener, connect: connect, logins: logins, conns: map[*conn]bool{}, thawed: make(chan struct{})}
	close(s.thawed)
	s.running.Go(s.accept)
	return s, nil
}

func (s *Server) accept() {
	for {
		socket, err := s.listener.Accept()
		if err != nil {
			return
		}
		c := newConn(s, socket)
		s.mu.Lock()
		if s.refusing > 0 {
			c.drop()
		} else {
			s.conns[c] = true
			s.running.Go(func() {
				c.serve(s.connect())
				s.mu.Lock()
				defer s.mu.Unlock()
				delete(s.conns, c)
			})
		}
		s.mu.Unlock()
	}
}

// Addr is the host and port.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// Close cuts every connection, and waits for the server's goroutines.
func (s *Server) Close() {
	_ = s.listener.Close() // It fails only if it is closed already.
	s.Outage()
	s.running.Wait()
}

// DropConnections cuts every connection without a word, and returns how many there were.
func (s *Server) DropConnections() int {
	conns := s.connections()
	for _, c := range conns {
		c.drop()
	}
	return len(conns)
}

// Outage cuts every connection, and each new one until end is called.
func (s *Server) Outage() (end func()) {
	add := func(n int) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.refusing += n
	}
	add(1)
	s.DropConnections()
	return sync.OnceFunc(func() { add(-1) })
}

// Freeze keeps connections open but sends nothing on them until end is called. Freezes must not overlap.
func (s *Server) Freeze() (end func()) {
	thawed := make(chan struct{})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.thawed = thawed
	return sync.OnceFunc(func() { close(thawed) })
}

func (s *Server) thaw() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.thawed
}

func (s *Server) connections() []*conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.conns))
}

// Connections counts those that are open.
func (s *Server) Connections() int { return len(s.connections()) }
