package eventhubs

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/coder/websocket"

	"evsnow/engine/internal/client/amqpmsg"
	"evsnow/engine/internal/client/transport"
)

func (h *Hub) dial(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	switch {
	case h.WebSockets:
		return h.dialWebSocket(ctx)
	case h.isEmulator():
		return amqpmsg.Dial(ctx, h.address(), nil)
	}
	// A TCP proxy passes the namespace's own certificate on.
	config := cmp.Or(h.TLS.Clone(), &tls.Config{MinVersion: tls.VersionTLS12})
	config.ServerName = (&url.URL{Host: h.host()}).Hostname()
	return amqpmsg.Dial(ctx, h.address(), config)
}

func (h *Hub) webSocketURL() *url.URL {
	u := &url.URL{Scheme: "https", Host: h.address(), Path: "/$servicebus/websocket"}
	if h.isEmulator() {
		u.Scheme = "http"
	}
	return u
}

func (h *Hub) dialWebSocket(ctx context.Context) (net.Conn, error) {
	own := transport.New(h.TLS)
	defer own.CloseIdleConnections()
	//nolint:bodyclose // The library closes it.
	socket, _, err := websocket.Dial(ctx, h.webSocketURL().String(), &websocket.DialOptions{
		HTTPClient: &http.Client{Transport: own}, Subprotocols: []string{"amqp"},
	})
	if err != nil {
		return nil, err
	}
	return webSocket{websocket.NetConn(context.WithoutCancel(ctx), socket, websocket.MessageBinary), socket}, nil
}

type webSocket struct {
	net.Conn
	socket *websocket.Conn
}

// Close leaves out the closing handshake, which would wait for a peer that may be gone. AMQP has one of its own.
func (w webSocket) Close() error { return w.socket.CloseNow() }

// proxy returns the host of the proxy that connections go through, or "".
func (h *Hub) proxy() string {
	if proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: h.webSocketURL()}); proxy != nil && h.WebSockets {
		return proxy.Host
	}
	return ""
}

// isEmulator reports whether the connection string is for Azure's emulator, which has no TLS.
func (h *Hub) isEmulator() bool {
	parsed, err := azeventhubs.ParseConnectionString(h.ConnectionString)
	return err == nil && parsed.Emulator
}

// address is the host that is connected to.
func (h *Hub) address() string { return cmp.Or(h.CustomEndpoint, h.host()) }

// host is the connection string's host, or else the namespace.
func (h *Hub) host() string {
	if parsed, err := azeventhubs.ParseConnectionString(h.ConnectionString); err == nil {
		return parsed.FullyQualifiedNamespace
	}
	return h.Namespace
}
