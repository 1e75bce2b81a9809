package amqpserver

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/coder/websocket"
)

// AllowOnlyWebSockets cuts each new connection that speaks AMQP without them.
func (s *Server) AllowOnlyWebSockets() { s.onlyWebSockets.Store(true) }

// stream returns what carries a connection's AMQP: the socket, or a WebSocket on it. Azure serves those on a port of their own.
func (s *Server) stream(socket net.Conn) (*bufio.Reader, io.Writer, error) {
	r := bufio.NewReader(socket)
	if first, err := r.Peek(1); err != nil || first[0] != http.MethodGet[0] {
		if s.onlyWebSockets.Load() {
			err = errors.New("only WebSockets are allowed")
		}
		return r, socket, err
	}
	request, err := http.ReadRequest(r)
	if err != nil || strings.TrimSuffix(request.URL.Path, "/") != "/$servicebus/websocket" {
		return nil, nil, errors.New("not the path of AMQP")
	}
	upgraded, err := websocket.Accept(&upgrade{socket, r, http.Header{}}, request, &websocket.AcceptOptions{
		Subprotocols: []string{"amqp", "AMQPWSB10"},
	})
	if err != nil || upgraded.Subprotocol() == "" {
		return nil, nil, errors.New("not a WebSocket for AMQP")
	}
	carrier := websocket.NetConn(context.Background(), upgraded, websocket.MessageBinary)
	return bufio.NewReader(carrier), carrier, nil
}

// An upgrade is the [http.ResponseWriter] of a connection's only request.
type upgrade struct {
	net.Conn
	reader *bufio.Reader
	header http.Header
}

func (u *upgrade) Header() http.Header { return u.header }

func (u *upgrade) WriteHeader(status int) {
	// If this fails, so does the first read.
	_ = (&http.Response{StatusCode: status, ProtoMajor: 1, ProtoMinor: 1, Header: u.header}).Write(u.Conn)
}

func (u *upgrade) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return u.Conn, bufio.NewReadWriter(u.reader, bufio.NewWriter(u.Conn)), nil
}
