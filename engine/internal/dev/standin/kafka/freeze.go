package kafka

import (
	"net"
	"sync"
)

// A gate stops all traffic while it is shut.
type gate struct {
	mu      sync.Mutex
	changed *sync.Cond
	// freezes counts those that have not ended.
	freezes int
	stopped bool
	// connections counts those that are open.
	connections int
}

func newGate() *gate {
	g := &gate{}
	g.changed = sync.NewCond(&g.mu)
	return g
}

func (g *gate) change(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change()
	g.changed.Broadcast()
}

func (g *gate) pass() { g.waitWhile(func() bool { return g.freezes > 0 }) }

func (g *gate) waitWhile(condition func() bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for condition() && !g.stopped {
		g.changed.Wait()
	}
}

// Freeze makes the brokers silent until end is called: connections stay open, new ones are accepted, and nothing is answered.
// Their clocks go on, so a group drops a member whose session runs out meanwhile.
func (c *Cluster) Freeze() (end func()) {
	c.gate.change(func() { c.gate.freezes++ })
	return sync.OnceFunc(func() { c.gate.change(func() { c.gate.freezes-- }) })
}

// Connections is how many the brokers have open. Each is a descriptor in its client too.
func (c *Cluster) Connections() int {
	c.gate.mu.Lock()
	defer c.gate.mu.Unlock()
	return c.gate.connections
}

func (g *gate) listen(network, address string) (net.Listener, error) {
	listener, err := net.Listen(network, address)
	return gatedListener{listener, g}, err
}

type gatedListener struct {
	net.Listener
	gate *gate
}

func (l gatedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.gate.change(func() { l.gate.connections++ })
	return &gatedConn{Conn: &mutedConn{Conn: conn, gate: l.gate}, gate: l.gate}, nil
}

type gatedConn struct {
	net.Conn
	gate   *gate
	closed sync.Once
}

// Read waits afterwards, to hold back a request that comes while it is already under way.
func (c *gatedConn) Read(b []byte) (int, error) {
	defer c.gate.pass()
	return c.Conn.Read(b)
}

func (c *gatedConn) Write(b []byte) (int, error) {
	c.gate.pass()
	return c.Conn.Write(b)
}

func (c *gatedConn) Close() error {
	c.closed.Do(func() { c.gate.change(func() { c.gate.connections-- }) })
	return c.Conn.Close()
}
