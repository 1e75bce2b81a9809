// Package snowflake is a client for the REST APIs of Snowpipe Streaming and Snowpipe, for which
// Snowflake has no Go SDK, and a way to its SQL driver. Each call is one attempt, apart from renewing its token.
package snowflake

import (
	"bytes"
	"context"
	"crypto/rsa"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"evsnow/engine/internal/client/transport"
)

const (
	// callTimeout bounds every call but an append, whose caller decides how long to wait.
	callTimeout = 30 * time.Second
	// maxReply is far more than any reply that this client asks for.
	maxReply = 32 << 20
)

// Options say where and as whom to connect.
type Options struct {
	// URL is the account's, with no path.
	URL *url.URL
	// Account and User are as a JWT spells them.
	Account, User string
	// Role may be empty, for the user's default.
	Role string
	// Key and Token are called for each login. Token gives a programmatic access token, which is used if Key is nil.
	Key   func() (*rsa.PrivateKey, error)
	Token func() (string, error)
	// WorkloadIdentity names a provider, with which only SQL can log in. Token is then OIDC's, or the container's.
	WorkloadIdentity string
	UserAgent        string
	// TLS is nil for the system's roots.
	TLS *tls.Config
}

// A Client talks to one account. It is safe for concurrent use.
type Client struct {
	options Options
	http    *http.Client

	// renewing is held while session is read or replaced, so that one exchange serves every caller.
	renewing chan struct{}
	session  session

	signing sync.Mutex
	jwt     string
	signed  time.Time
}

// NewClient returns a client that logs in on its first call.
func NewClient(options Options) *Client {
	return &Client{
		options:  options,
		renewing: make(chan struct{}, 1),
		http: &http.Client{
			Transport: transport.New(options.TLS),
			// A redirect could carry a token, or rows, to another host.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
}

// Close drops idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

type request struct {
	method string
	// path is already escaped.
	path        string
	query       url.Values
	contentType string
	encoding    string
	body        []byte
}

// ingest makes a request of the ingest host. If its token is refused it tries once with a new one.
func (c *Client) ingest(ctx context.Context, r request) ([]byte, error) {
	var refused string
	for {
		s, err := c.currentSession(ctx, refused)
		if err != nil {
			return nil, err
		}
		reply, err := c.do(ctx, s.host, r, s.token, "OAUTH")
		if e, ok := errors.AsType[*NoAnswer](err); ok {
			e.Ingest = true
		}
		if refused != "" || !HasStatus(err, http.StatusUnauthorized) {
			return reply, err
		}
		refused = s.token
	}
}

// ReachIngest returns the ingest host, and an error unless that answers. A login alone never contacts it.
func (c *Client) ReachIngest(ctx context.Context) (host string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	s, err := c.currentSession(ctx, "")
	if err != nil {
		return "", err
	}
	_, err = c.do(ctx, s.host, request{method: http.MethodGet, path: "/"}, "", "")
	if e, ok := errors.AsType[*NoAnswer](err); ok {
		e.Ingest = true
		return s.host, e
	}
	return s.host, nil
}

func (c *Client) do(ctx context.Context, host string, r request, bearer, bearerType string) ([]byte, error) {
	address := c.options.URL.Scheme + "://" + host + r.path
	if len(r.query) > 0 {
		address += "?" + r.query.Encode()
	}
	req, err := http.NewRequestWithContext(ctx, r.method, address, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	for name, value := range map[string]string{
		// Undocumented, but a request without Accept is refused.
		"Accept":                               "application/json",
		"Content-Type":                         r.contentType,
		"Content-Encoding":                     r.encoding,
		"User-Agent":                           c.options.UserAgent,
		"X-Snowflake-Authorization-Token-Type": bearerType,
	} {
		if value != "" {
			req.Header.Set(name, value)
		}
	}
	if bearer != "" {
		req.Header.Set("Authorization", "Bearer "+bearer)
	}

	resp, err := c.http.Do(req)
	if err != nil {
		return nil, noAnswer(host, err)
	}
	defer func() { _ = resp.Body.Close() }()
	reply, err := io.ReadAll(io.LimitReader(resp.Body, maxReply))
	if err != nil {
		return nil, noAnswer(host, err)
	}
	if resp.StatusCode != http.StatusOK {
		if bearer != "" {
			// A proxy may repeat what it was sent.
			reply = bytes.ReplaceAll(reply, []byte(bearer), []byte(Redacted))
		}
		return nil, refusal(resp, reply)
	}
	return reply, nil
}
