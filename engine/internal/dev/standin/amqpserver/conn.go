package amqpserver

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"sync"
	"time"
)

const (
	saslHeader = "AMQP\x03\x01\x00\x00"
	amqpHeader = "AMQP\x00\x01\x00\x00"
	// heartbeat is well within the time after which clients give up on a silent connection.
	heartbeat = 5 * time.Second
	// sessionWindow is so large that only link credit ever holds a client back.
	sessionWindow uint32 = math.MaxInt32
)

// A conn queues what it sends, so that no handler ever waits for a socket.
type conn struct {
	server  *Server
	socket  net.Conn
	queued  chan struct{}
	dropped chan struct{}
	drop    func()

	// mu also guards every session and link. changed signals new credit, a wider window, or a closed link.
	mu       sync.Mutex
	changed  sync.Cond
	out      []byte
	maxFrame int
	sessions map[uint16]*session
}

type session struct {
	channel uint16
	links   map[uint32]*Link
	// Transfer ids count frames, and delivery ids count messages.
	nextIncoming, nextOutgoing, nextDelivery uint32
	// window is how many more transfers the client will take.
	window int64
	// unsettled has the callback for each delivery's outcome.
	unsettled map[uint32]func(accepted bool)
}

// settle takes a receiver's disposition, and returns the function that passes it on.
func (s *session) settle(disposition fields) (then func()) {
	state, _ := field[described](disposition, 4)
	var told []func(bool)
	first, last := disposition.number(1), max(disposition.number(1), disposition.number(2))
	for id := first; disposition.flag(0) && id <= last && id < s.nextDelivery; id++ {
		if tell := s.unsettled[id]; tell != nil {
			told = append(told, tell)
			delete(s.unsettled, id)
		}
	}
	return func() {
		for _, tell := range told {
			tell(state.descriptor == uint64(codeAccepted))
		}
	}
}

func newConn(server *Server, socket net.Conn) *conn {
	c := &conn{
		server: server, socket: socket, maxFrame: maxFrame, sessions: map[uint16]*session{},
		queued: make(chan struct{}, 1), dropped: make(chan struct{}),
	}
	c.changed.L = &c.mu
	c.drop = sync.OnceFunc(func() {
		close(c.dropped)
		_ = socket.Close() // The client has gone, or is meant to think that we have.
	})
	return c
}

// serve ends at the first thing that it does not understand.
func (c *conn) serve(handler Handler) {
	defer c.drop()
	r, w, err := c.server.stream(c.socket)
	if err != nil {
		return
	}
	c.server.running.Go(func() { c.write(w) })
	err = c.shakeHands(r)
	for err == nil {
		var f frame
		f, err = readFrame(r)
		if err == nil {
			err = c.handle(f, handler)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.sessions {
		c.end(s)
	}
}

func (c *conn) shakeHands(r io.Reader) error {
	expect := func(header string, then ...performative) error {
		got := make([]byte, len(header))
		if _, err := io.ReadFull(r, got); err != nil || string(got) != header {
			return errors.New("not the protocol header that was due")
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.out = append(c.out, header...)
		for _, p := range then {
			c.send(0, p)
		}
		c.flush()
		return nil
	}
	var offered symbols
	for _, name := range c.server.logins.Mechanisms {
		offered = append(offered, symbol(name))
	}
	if err := expect(saslHeader, perform(codeMechanisms, offered)); err != nil {
		return err
	}
	f, err := readFrame(r)
	if err != nil || f.code != codeSASLInit || !slices.Contains(offered, symbol(f.fields.text(0))) {
		return errors.New("not a mechanism that was offered")
	}
	var state tls.ConnectionState
	if secure, ok := c.socket.(*tls.Conn); ok {
		state = secure.ConnectionState()
	}
	response, _ := field[[]byte](f.fields, 1)
	admitted := c.server.logins.Check(f.fields.text(0), string(response), state)
	c.mu.Lock()
	const saslOK, saslAuthFailed uint8 = 0, 1
	outcome := saslAuthFailed
	if admitted {
		outcome = saslOK
	}
	c.send(0, perform(codeSASLOutcome, outcome))
	c.mu.Unlock()
	if !admitted {
		// The client hangs up once it has read that.
		_, _ = r.Read(make([]byte, 1))
		return errors.New("the login was refused")
	}
	return expect(amqpHeader)
}

func (c *conn) handle(f frame, handler Handler) error {
	then, err := c.apply(f, handler)
	if then != nil {
		// Outside the lock, since handlers use this link and others.
		then()
	}
	return err
}

func (c *conn) apply(f frame, handler Handler) (then func(), err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.sessions[f.channel]
	switch {
	case f.code == codeOpen:
		if f.fields.has(2) {
			c.maxFrame = min(max(int(f.fields.number(2)), 512), maxFrame)
		}
		c.send(0, perform(codeOpen, "evsnow-sandbox", nil, uint32(maxFrame), uint16(math.MaxUint16)))
	case f.code == codeClose:
		c.send(0, perform(codeClose))
	case f.code == codeBegin && s == nil:
		c.sessions[f.channel] = &session{
			channel: f.channel, links: map[uint32]*Link{}, unsettled: map[uint32]func(bool){},
			nextIncoming: f.fields.number(1), window: int64(f.fields.number(2)),
		}
		c.send(f.channel, perform(codeBegin, f.channel, uint32(0), sessionWindow, sessionWindow, uint32(math.MaxUint32)))
	case s == nil && f.code == codeDetach:
		// Python's client ends a session before its links.
	case s == nil:
		return nil, fmt.Errorf("channel %d has no session", f.channel)
	case f.code == codeEnd:
		c.end(s)
		c.send(f.channel, perform(codeEnd))
	case f.code == codeAttach:
		l := newLink(c, s, f.fields)
		return func() { l.attach(handler(l)) }, nil
	case f.code == codeFlow:
		c.flow(s, f.fields)
	case f.code == codeDisposition:
		return s.settle(f.fields), nil
	case s.links[f.fields.number(0)] == nil:
		return nil, fmt.Errorf("performative %#x names no link", f.code)
	case f.code == codeTransfer:
		s.nextIncoming++
		return s.links[f.fields.number(0)].transfer(f), nil
	case f.code == codeDetach:
		s.links[f.fields.number(0)].detach(nil)
		delete(s.links, f.fields.number(0))
	default:
		return nil, fmt.Errorf("performative %#x is out of place", f.code)
	}
	return nil, nil
}

// flow applies the specification's formulas, in which counts wrap around.
func (c *conn) flow(s *session, f fields) {
	s.window = int64(f.number(1)) - int64(int32(s.nextOutgoing-f.number(0)))
	if l := s.links[f.number(4)]; f.has(4) && l != nil && l.Outgoing {
		l.credit = int64(f.number(6)) - int64(int32(l.deliveries-f.number(5)))
		if drain := f.flag(8); drain && l.credit <= 0 && !l.closed {
			// The client asks to hear that the link has stopped. A drain with credit left is not served.
			c.send(s.channel, perform(codeFlow, s.nextIncoming, sessionWindow, s.nextOutgoing, sessionWindow,
				l.handle(), l.deliveries, uint32(0), nil, true))
		}
	}
	c.changed.Broadcast()
}

func (c *conn) end(s *session) {
	for _, l := range s.links {
		l.close()
	}
	delete(c.sessions, s.channel)
}

// send needs c.mu.
func (c *conn) send(channel uint16, p performative) {
	c.out = appendFrame(c.out, frame{channel: channel, performative: p})
	c.flush()
}

func (c *conn) flush() {
	select {
	case c.queued <- struct{}{}:
	default:
	}
}

func (c *conn) write(w io.Writer) {
	defer c.drop()
	beat := time.NewTicker(heartbeat)
	defer beat.Stop()
	var out []byte
	for {
		var idle []byte
		select {
		case <-c.queued:
		case <-beat.C:
			idle = emptyFrame
		case <-c.dropped:
			return
		}
		select {
		case <-c.server.thaw():
		case <-c.dropped:
			return
		}
		c.mu.Lock()
		out, c.out = append(c.out, idle...), out[:0]
		c.mu.Unlock()
		if len(out) == 0 {
			continue
		}
		if _, err := w.Write(out); err != nil {
			return
		}
	}
}
