package kafka

import "net"

// A mutedConn does not see that its client has hung up until the client's last request is answered, as in Kafka.
//
// The answer to a JoinGroup or SyncGroup starts the member's session. kfake may start none if it knows that the
// connection is closed. A member that dies while it joins would then stay for ever, and hold up every rebalance.
type mutedConn struct {
	net.Conn
	gate *gate
	// unanswered is guarded by the gate's lock.
	unanswered bool
}

func (c *mutedConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if err != nil {
		c.gate.waitWhile(func() bool { return c.unanswered })
		return n, err
	}
	c.gate.change(func() { c.unanswered = true })
	return n, nil
}

func (c *mutedConn) Write(b []byte) (int, error) {
	c.gate.change(func() { c.unanswered = false })
	return c.Conn.Write(b)
}

func (c *mutedConn) Close() error {
	defer c.gate.change(func() { c.unanswered = false })
	return c.Conn.Close()
}
