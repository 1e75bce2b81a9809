// Package queues is a loopback stand-in for a Solace broker's AMQP service: queues and durable
// topic endpoints that keep each message until it is accepted. It creates none by itself.
package queues

import (
	"crypto/tls"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/Azure/go-amqp"

	"evsnow/engine/internal/dev/standin/amqpserver"
)

// The login that a broker takes, by password or as a bearer token.
const (
	User     = "ingest"
	Password = "sandbox-secret"
	Token    = "issued"
)

const (
	// Solace's defaults.
	maxMessage       = 10_000_000
	defaultUnsettled = 10_000
)

// Options describe a broker.
type Options struct {
	// TLS, if it asks for client certificates, makes those a login. With VPN set, that must be the SNI name.
	TLS *tls.Config
	VPN string
	// MaxUnsettled is the broker's own cap on each link.
	MaxUnsettled int
}

// A Broker is safe for concurrent use.
type Broker struct {
	*amqpserver.Server
	Options
	// links has those that read a queue.
	links sync.Map

	mu     sync.Mutex
	queues map[string]*Queue
}

// Start serves a broker that has no queues.
func Start(options Options) (b *Broker, err error) {
	b = &Broker{Options: options, queues: map[string]*Queue{}}
	if b.MaxUnsettled == 0 {
		b.MaxUnsettled = defaultUnsettled
	}
	logins := amqpserver.Logins{Mechanisms: []string{"PLAIN", "XOAUTH2", "EXTERNAL"}, Check: b.admits}
	b.Server, err = amqpserver.StartWith(options.TLS, logins, func() amqpserver.Handler { return b.attach })
	return b, err
}

// URL is the broker's, for a source.
func (b *Broker) URL() string {
	if b.TLS != nil {
		return "amqps://" + b.Addr()
	}
	return "amqp://" + b.Addr()
}

func (b *Broker) admits(mechanism, response string, state tls.ConnectionState) bool {
	return (b.VPN == "" || strings.EqualFold(b.VPN, state.ServerName)) && map[string]bool{
		"PLAIN":    response == "\x00"+User+"\x00"+Password,
		"XOAUTH2":  strings.HasSuffix(response, "\x01auth=Bearer "+Token+"\x01\x01"),
		"EXTERNAL": len(state.VerifiedChains) > 0,
	}[mechanism]
}

// Create makes a queue or, with a topic, a durable topic endpoint.
func (b *Broker) Create(name, topic string) *Queue {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.queues[name] = &Queue{topic: topic, changed: make(chan struct{})}
	return b.queues[name]
}

func (b *Broker) find(l *amqpserver.Link) *Queue {
	b.mu.Lock()
	defer b.mu.Unlock()
	topic, isTopic := strings.CutPrefix(l.Address, "topic://")
	for name, q := range b.queues {
		isQueue := q.topic == "" && (l.Address == "queue://"+name || (l.Address == name && name[0] != '#'))
		if isQueue || (isTopic && q.topic == topic && (!l.Outgoing || l.Name() == name)) {
			return q
		}
	}
	return nil
}

func (b *Broker) attach(l *amqpserver.Link) *amqpserver.Error {
	q := b.find(l)
	if q == nil || (l.Outgoing && !l.Durable()) {
		return &amqpserver.Error{Condition: "amqp:not-found", Description: "Unknown durable endpoint"}
	}
	l.MaxMessage = maxMessage
	l.Serve = func() {
		b.links.Store(l, true)
		defer b.links.Delete(l)
		q.serve(l, b.MaxUnsettled)
	}
	l.Receive = func(_ uint32, encoded []byte) *amqpserver.Error {
		if _, err := amqpserver.Sections(encoded); err != nil {
			return &amqpserver.Error{Condition: "amqp:decode-error", Description: err.Error()}
		}
		q.Put(encoded)
		return nil
	}
	return nil
}

// ExpireTokens ends every link that reads, as Solace does when a client's OAuth token expires.
func (b *Broker) ExpireTokens() {
	b.links.Range(func(l, _ any) bool {
		l.(*amqpserver.Link).Detach(&amqpserver.Error{Condition: "amqp:unauthorized-access", Description: "Token expired"})
		return true
	})
}

// A Queue shares its messages among its links.
type Queue struct {
	topic string

	mu      sync.Mutex
	ready   []entry
	counts  Counts
	changed chan struct{}
}

type entry struct {
	number  int64
	encoded []byte
	earlier uint32
}

// Counts are over a queue's life. Failed counts every outcome but acceptance.
type Counts struct{ Published, Accepted, Failed, Redelivered int64 }

// Counts returns the queue's own record.
func (q *Queue) Counts() Counts {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.counts
}

// Publish adds a message.
func (q *Queue) Publish(message *amqp.Message) error {
	encoded, err := message.MarshalBinary()
	if err == nil {
		q.Put(encoded)
	}
	return err
}

// Put adds a message as AMQP encodes it.
func (q *Queue) Put(encoded []byte) {
	q.change(func() {
		q.counts.Published++
		q.ready = append(q.ready, entry{number: q.counts.Published, encoded: encoded})
	})
}

func (q *Queue) change(change func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	change()
	close(q.changed)
	q.changed = make(chan struct{})
}

// serve sends a message again only once its link has gone, and then before any newer one.
func (q *Queue) serve(l *amqpserver.Link, limit int) {
	unsettled := map[int64]entry{}
	giveBack := func(numbers ...int64) {
		var back []entry
		for _, number := range numbers {
			e := unsettled[number]
			delete(unsettled, number)
			e.earlier++
			back = append(back, e)
		}
		q.ready, q.counts.Redelivered = append(back, q.ready...), q.counts.Redelivered+int64(len(back))
	}
	defer q.change(func() { giveBack(slices.Sorted(maps.Keys(unsettled))...) })
	for l.Credit() > 0 {
		q.mu.Lock()
		if changed := q.changed; len(q.ready) == 0 || len(unsettled) >= limit {
			q.mu.Unlock()
			select {
			case <-changed:
			case <-l.Done():
			}
			continue
		}
		e := q.ready[0]
		q.ready[0] = entry{}
		q.ready, unsettled[e.number] = q.ready[1:], e
		q.mu.Unlock()
		l.Deliver(e.counted(), func(accepted bool) {
			q.change(func() {
				if _, open := unsettled[e.number]; open && accepted {
					delete(unsettled, e.number)
					q.counts.Accepted++
				} else if open {
					giveBack(e.number)
					q.counts.Failed++
				}
			})
		})
	}
}

// counted returns the message with the number of earlier deliveries in its header.
func (e entry) counted() []byte {
	if e.earlier == 0 {
		return e.encoded
	}
	message, rest := amqp.Message{Header: &amqp.MessageHeader{Priority: 4}}, e.encoded
	if sections, _ := amqpserver.Sections(e.encoded); len(sections) > 0 && sections[0].Code == amqpserver.Header {
		if message.UnmarshalBinary(sections[0].Encoded) != nil {
			return e.encoded
		}
		rest = rest[len(sections[0].Encoded):]
	}
	message.Header.DeliveryCount = e.earlier
	header, _ := message.MarshalBinary() // Any header can be written.
	return append(header, rest...)
}
