// Package snow is a loopback stand-in for Snowflake's Snowpipe Streaming
// (high-performance) REST API, for Snowpipe's, for the SQL that evsnow sends,
// and for the SQL that a person types to look at a table.
//
// It is strict on purpose: it checks every credential, enforces the service's
// limits, commits late and loses uncommitted rows on reopen. Where the
// service's behaviour is unknown it takes the harsher reading, so that a client
// cannot come to rely on lenience. It shares no code with the client, so that
// one misreading of the protocol cannot hide on both sides.
package snow

import (
	"cmp"
	"context"
	"crypto/rsa"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const defaultBodyLimit = 4 << 20

// Options configures a Server.
type Options struct {
	// Account and User are the names a key-pair JWT must carry, such as
	// "SANDBOX-LOCAL" and "EVSNOW".
	Account, User string
	// PublicKey is the user's key. Without one, only a PAT is accepted.
	PublicKey *rsa.PublicKey
	// Roles may stream; any other role still gets a token and fails at the
	// pipe. Empty allows all. The user's default role may always stream.
	Roles []string
	// TLS serves both hosts over HTTPS, with HTTP/2. Nil serves plain HTTP.
	TLS *tls.Config
	// CommitDelay is how long after its request an append commits (Named) or
	// becomes visible (Elastic). Even at zero, the request does not wait for it.
	CommitDelay time.Duration
	// TokenLife is how long a scoped token lasts; the default is an hour. The
	// expiry is rounded up to a whole second.
	TokenLife time.Duration
	// KeepRows bounds each table to its newest rows, and as many error rows;
	// counts stay exact. Zero keeps all. A negative value keeps none and counts
	// every line as landed without parsing it, for benchmarks.
	KeepRows int
	// DocumentedReplies answers as Snowflake's documentation says wherever the
	// service has been seen to answer otherwise.
	DocumentedReplies bool
	// EchoReusedToken answers a reused continuation token with that same token
	// instead of the channel's next one. Nobody knows which the service does.
	EchoReusedToken bool
	// OnElastic, if set, is told of each Elastic append as it becomes durable, which is before its rows show.
	OnElastic func(rows []byte)
	// ReadS3, if set, reads an external stage's file by its URL.
	ReadS3 func(ctx context.Context, url string) (body []byte, etag string, err error)
	// StageStore, if set, holds the files of internal stages. Otherwise the driver copies them to a local folder.
	StageStore *StageStore
	// DefaultVolume makes it an account that has this default external volume, and no Iceberg storage of Snowflake's.
	DefaultVolume string
	// IngestHost, if set, is the one that clients are told in place of the server's own.
	IngestHost string
	// SlowStatements answers each statement with "in progress" first, so that the driver must poll for its result.
	SlowStatements bool
	// NoHybridTables makes it a trial account.
	NoHybridTables bool
	// ChunkRows is how many rows of a result come at a time; the default is 5,000.
	ChunkRows int
	// IdleTransaction is how long one that blocks another may be idle before it is aborted; the default is Snowflake's 5 minutes.
	IdleTransaction time.Duration
	// IdentityKey verifies the OIDC tokens of a workload identity, whose subject must be the user.
	IdentityKey *rsa.PublicKey
	// Seed drives Rule.Chance.
	Seed uint64
}

// Server is one Snowflake account: an account host and an ingest host over a
// shared catalogue. Its methods are safe for concurrent use.
type Server struct {
	opts           Options
	url            string
	ingestHost     string
	auth           *authority
	catalog        *catalog
	faults         *faultList
	bodyLimit      atomic.Int64
	overQuota      atomic.Bool
	renewalRefusal atomic.Pointer[string]
	sessions       sync.Map // of *session, by master token
	results        sync.Map // of *chunks, by ID

	hosts   []*http.Server
	closing context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	requests map[Op]int
}

// Start serves a new, empty account on two free ports of 127.0.0.1.
func Start(opts Options) (*Server, error) {
	if opts.TLS != nil && len(opts.TLS.Certificates) == 0 && opts.TLS.GetCertificate == nil {
		return nil, errors.New("snowflake stand-in: the TLS configuration has no certificate")
	}
	auth, err := newAuthority(opts)
	if err != nil {
		return nil, fmt.Errorf("snowflake stand-in: %w", err)
	}
	account, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("snowflake stand-in: account host: %w", err)
	}
	ingest, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, errors.Join(fmt.Errorf("snowflake stand-in: ingest host: %w", err), account.Close())
	}

	scheme := "http://"
	if opts.TLS != nil {
		scheme = "https://"
	}
	s := &Server{
		opts:       opts,
		url:        scheme + account.Addr().String(),
		ingestHost: cmp.Or(opts.IngestHost, ingest.Addr().String()),
		auth:       auth,
		catalog:    newCatalog(opts.KeepRows, opts.CommitDelay),
		faults:     newFaultList(opts.Seed),
		requests:   map[Op]int{},
	}
	s.closing, s.stop = context.WithCancel(context.Background())
	s.bodyLimit.Store(defaultBodyLimit)
	s.running.Go(func() { s.catalog.commitUntil(s.closing.Done()) })
	s.listen(account, s.accountEndpoints())
	s.listen(ingest, s.ingestEndpoints())
	return s, nil
}

func (s *Server) listen(listener net.Listener, endpoints []endpoint) {
	mux := http.NewServeMux()
	for _, e := range endpoints {
		mux.HandleFunc(e.pattern, func(w http.ResponseWriter, r *http.Request) { s.serve(e, w, r) })
	}
	host := &http.Server{
		Handler:   mux,
		TLSConfig: s.opts.TLS.Clone(),
		// Failed handshakes would otherwise be printed over a terminal UI.
		ErrorLog: log.New(io.Discard, "", 0),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				s.running.Add(1)
			case http.StateClosed:
				s.running.Done()
			}
		},
	}
	s.hosts = append(s.hosts, host)
	// Serving ends only at Close, so its error says nothing.
	s.running.Go(func() {
		if s.opts.TLS == nil {
			_ = host.Serve(listener)
		} else {
			_ = host.ServeTLS(listener, "", "")
		}
	})
}

// URL returns the account URL. Clients discover the ingest host through it.
func (s *Server) URL() string { return s.url }

// Close cuts every connection and waits for the server's goroutines. Held and
// delayed requests are never acted on. Tables stay readable, and closing twice
// is harmless.
func (s *Server) Close() error {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()

	var err error
	for _, host := range s.hosts {
		err = errors.Join(err, host.Close())
	}
	s.running.Wait()
	// An Elastic append that was acknowledged is durable, however soon the end came.
	s.catalog.mu.Lock()
	defer s.catalog.mu.Unlock()
	s.catalog.commitWhere(func(b *batch) bool { return b.channel == nil })
	return errors.Join(err, s.catalog.abandonUploads())
}

// enter counts a request and makes Close wait for it, since an HTTP/2 handler
// can outlive its connection. It reports false once the server is closing.
func (s *Server) enter(op Op) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing.Err() != nil {
		return false
	}
	s.requests[op]++
	s.running.Add(1)
	return true
}

// Requests returns how many requests for op have arrived, refused and faulted
// ones included.
func (s *Server) Requests(op Op) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[op]
}

// SetBodyLimit changes the most bytes a request body may have as sent, that is,
// after compression. The default is the service's 4,194,304.
func (s *Server) SetBodyLimit(n int) { s.bodyLimit.Store(int64(n)) }
