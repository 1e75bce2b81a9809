// Package hubs is a loopback stand-in for an Azure Event Hubs namespace, which
// the unmodified SDK sends to and receives from. It checks every token, and
// keeps the service's rules on consumer groups, owner levels and positions.
package hubs

import (
	"crypto/tls"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"evsnow/engine/internal/dev/standin/amqpserver"
)

// Error conditions, as the service names them.
const (
	notFound      = "amqp:not-found"
	unauthorized  = "amqp:unauthorized-access"
	notAllowed    = "amqp:not-allowed"
	decodeError   = "amqp:decode-error"
	stolen        = "amqp:link:stolen"
	detachForced  = "amqp:link:detach-forced"
	quotaExceeded = "amqp:resource-limit-exceeded"
	outOfRange    = "com.microsoft:argument-out-of-range"
	argumentError = "com.microsoft:argument-error"
	serverBusy    = "com.microsoft:server-busy"
)

func refuse(condition, format string, args ...any) *amqpserver.Error {
	return &amqpserver.Error{Condition: condition, Description: fmt.Sprintf(format, args...)}
}

// A Server is one namespace. Its methods are safe for concurrent use.
type Server struct {
	*amqpserver.Server
	secure              bool
	keys                keys
	busy                atomic.Int32
	listenOnly, blocked atomic.Bool
	maxConnections      atomic.Int32

	mu   sync.Mutex
	hubs map[string]*Hub
	// managed has the times of the last second's management requests, and overQuota counts those that were refused.
	managed   []time.Time
	overQuota int
}

// Start serves an empty namespace. With a nil config it speaks plain TCP, as Azure's emulator does.
func Start(config *tls.Config) (*Server, error) {
	s := &Server{secure: config != nil, hubs: map[string]*Hub{}}
	s.RegenerateKey()
	var err error
	s.Server, err = amqpserver.Start(config, func() amqpserver.Handler { return (&client{server: s}).attach })
	return s, err
}

// ConnectionString is good for every hub.
func (s *Server) ConnectionString() string {
	text := "Endpoint=sb://" + s.Addr() + ";SharedAccessKeyName=" + keyName + ";SharedAccessKey=" + *s.keys.shared.Load()
	if !s.secure {
		text += ";UseDevelopmentEmulator=true"
	}
	return text
}

// CreateHub makes a hub, in place of any that has its name.
func (s *Server) CreateHub(name string, options HubOptions) *Hub {
	hub := newHub(name, options)
	s.replace(name, hub)
	return hub
}

// DeleteHub also detaches the hub's receivers.
func (s *Server) DeleteHub(name string) { s.replace(name, nil) }

func (s *Server) replace(name string, hub *Hub) {
	s.mu.Lock()
	old := s.hubs[strings.ToLower(name)]
	s.hubs[strings.ToLower(name)] = hub
	s.mu.Unlock()
	if old != nil {
		old.detachAll(refuse(detachForced, "The entity %s was deleted.", name))
	}
}

// Hub returns nil if there is no such hub.
func (s *Server) Hub(name string) *Hub {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hubs[strings.ToLower(name)]
}

// Busy throttles every new link and management request until end is called.
func (s *Server) Busy() (end func()) {
	s.busy.Add(1)
	return sync.OnceFunc(func() { s.busy.Add(-1) })
}

// DenySending leaves every login only the right to listen.
func (s *Server) DenySending() { s.listenOnly.Store(true) }

// BlockAddress makes the namespace's firewall refuse every login, whatever its token.
func (s *Server) BlockAddress() { s.blocked.Store(true) }

// LimitConnections refuses the links of a connection while more than n are open. The Basic tier allows 100.
func (s *Server) LimitConnections(n int32) { s.maxConnections.Store(n) }

// A client is one connection. Only that connection's goroutine uses it.
type client struct {
	server *Server
	claims []claim
	// replies holds the queue of each link that replies go to, by its client address.
	replies map[string]replyLink
}

func (c *client) attach(link *amqpserver.Link) *amqpserver.Error {
	switch limit := c.server.maxConnections.Load(); {
	case limit > 0 && c.server.Connections() > int(limit):
		return refuse(quotaExceeded, "ConnectionsQuotaExceeded for namespace sandbox.")
	case link.Address == "$cbs":
		return c.attachRequests(link, c.putToken)
	case link.Address == "$management" || strings.HasSuffix(link.Address, "/$management"):
		return c.attachRequests(link, c.manage)
	case !c.mayUse(link.Address) || (!link.Outgoing && c.server.listenOnly.Load()):
		return refuse(unauthorized, "Unauthorized access. A token for %s is required.", link.Address)
	case c.server.busy.Load() > 0:
		return refuse(serverBusy, "The request was terminated because the entity is being throttled.")
	}
	path := strings.Split(link.Address, "/")
	hub := c.server.Hub(path[0])
	switch {
	case hub == nil:
		return errNoEntity(link.Address)
	case link.Outgoing && len(path) == 5 && strings.EqualFold(path[1], "ConsumerGroups") && strings.EqualFold(path[3], "Partitions"):
		return hub.attachReceiver(link, path[2], path[4])
	case !link.Outgoing && len(path) == 3 && strings.EqualFold(path[1], "Partitions"):
		return c.server.attachSender(link, hub, path[2])
	case !link.Outgoing && len(path) == 1:
		return c.server.attachSender(link, hub, "")
	}
	return errNoEntity(link.Address)
}

func errNoEntity(address string) *amqpserver.Error {
	return refuse(notFound, "The messaging entity '%s' could not be found.", address)
}
