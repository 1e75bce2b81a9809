package hubs

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/Azure/go-amqp"

	"evsnow/engine/internal/dev/standin/amqpserver"
)

// maxUnsentReplies bounds what waits for a client that asks but does not listen.
const maxUnsentReplies = 1000

type reply struct {
	status      int32
	description string
	value       map[string]any
}

type replyLink struct {
	queue chan []byte
	done  <-chan struct{}
}

func property(m *amqp.Message, name string) string {
	text, _ := m.ApplicationProperties[name].(string)
	return text
}

// attachRequests serves either link of a request-and-reply pair.
func (c *client) attachRequests(link *amqpserver.Link, answer func(*amqp.Message) reply) *amqpserver.Error {
	if link.Outgoing {
		c.attachReplies(link)
		return nil
	}
	link.Receive = func(_ uint32, message []byte) *amqpserver.Error {
		var request amqp.Message
		if err := request.UnmarshalBinary(message); err != nil || request.Properties == nil {
			return refuse(decodeError, "A request needs a message-id.")
		}
		replyTo := *cmp.Or(request.Properties.ReplyTo, &link.Address)
		r := answer(&request)
		response := amqp.Message{
			Properties:            &amqp.MessageProperties{CorrelationID: request.Properties.MessageID},
			ApplicationProperties: map[string]any{"status-code": r.status, "status-description": r.description},
		}
		if r.value != nil {
			response.Value = r.value
		}
		encoded, err := response.MarshalBinary()
		if err != nil {
			return refuse(decodeError, "%v", err)
		}
		select {
		case c.replies[replyTo].queue <- encoded:
			return nil
		default:
			return refuse(notAllowed, "No link takes replies for %s.", replyTo)
		}
	}
	return nil
}

func (c *client) attachReplies(link *amqpserver.Link) {
	if c.replies == nil {
		c.replies = map[string]replyLink{}
	}
	maps.DeleteFunc(c.replies, func(_ string, old replyLink) bool { return isDone(old.done) })
	queue := make(chan []byte, maxUnsentReplies)
	// A request that names no address for its reply gets it on the newest link from the same node.
	// JavaScript's SDK names the link itself.
	for _, name := range []string{link.ClientAddress, link.Address, link.Name()} {
		c.replies[name] = replyLink{queue, link.Done()}
	}
	link.Serve = func() {
		for {
			select {
			case encoded := <-queue:
				link.Send(encoded)
			case <-link.Done():
				return
			}
		}
	}
}

func isDone(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// managementQuota is the management requests that Azure allows in a second. It documents
// that for each consumer group; this takes the harsher reading, of the whole namespace.
const managementQuota = 50

func (s *Server) withinQuota() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.managed = slices.DeleteFunc(s.managed, func(t time.Time) bool { return time.Since(t) > time.Second })
	if len(s.managed) >= managementQuota {
		s.overQuota++
		return false
	}
	s.managed = append(s.managed, time.Now())
	return true
}

// OverQuota counts the management requests that were refused for coming too fast.
func (s *Server) OverQuota() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.overQuota
}

// manage describes a hub or one of its partitions.
func (c *client) manage(request *amqp.Message) reply {
	name := property(request, "name")
	// Python's client has only its connection's claim on the hub: what it sends as a token is not one.
	_, refusal := c.server.keys.authorize(property(request, "security_token"), strings.ToLower(name))
	if refusal != nil && !c.mayUse(name) {
		return *refusal
	}
	hub := c.server.Hub(name)
	switch kind := property(request, "type"); {
	case c.server.busy.Load() > 0 || !c.server.withinQuota():
		return reply{status: http.StatusServiceUnavailable, description: "The server is busy."}
	case property(request, "operation") != "READ":
		return reply{status: http.StatusBadRequest, description: "The operation is not READ."}
	case hub == nil:
		return reply{status: http.StatusNotFound, description: errNoEntity(name).Description}
	case kind == "com.microsoft:eventhub":
		return reply{status: http.StatusOK, description: "OK", value: hub.describe()}
	case kind == "com.microsoft:partition":
		if value := hub.describePartition(property(request, "partition")); value != nil {
			return reply{status: http.StatusOK, description: "OK", value: value}
		}
		return reply{status: http.StatusBadRequest, description: errNoPartition.Description}
	}
	return reply{status: http.StatusBadRequest, description: "There is no such type."}
}

func (h *Hub) describe() map[string]any {
	ids, replicas := h.Partitions(), int32(1)
	if h.options.GeoReplicated {
		replicas = 2
	}
	return map[string]any{
		"name": h.name, "type": "com.microsoft:eventhub", "created_at": h.created,
		"partition_count": int32(len(ids)), "partition_ids": ids, "georeplication_factor": replicas,
	}
}

func (h *Hub) describePartition(id string) map[string]any {
	h.mu.Lock()
	defer h.mu.Unlock()
	p := h.partition(id)
	if p == nil {
		return nil
	}
	oldest := p.last.Sequence
	if len(p.events) > 0 {
		oldest = p.events[0].Sequence
	}
	return map[string]any{
		"name": h.name, "type": "com.microsoft:partition", "partition": id,
		"begin_sequence_number": oldest, "is_partition_empty": len(p.events) == 0,
		"last_enqueued_sequence_number": p.last.Sequence, "last_enqueued_offset": p.last.Offset, "last_enqueued_time_utc": p.last.Enqueued,
	}
}
