package registry

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"evsnow/config"
	"evsnow/engine/internal/client"
	"evsnow/engine/internal/client/transport"
)

// A connection is the HTTP that both kinds of registry share: the login, the limits and the errors.
type connection struct {
	base      *url.URL
	http      *http.Client
	transport *http.Transport
	login     *login
	userAgent string
}

func newConnection(pool *client.Pool, r config.Route, settings config.Registry) (*connection, error) {
	base, err := url.Parse(settings.URL)
	if err != nil {
		return nil, errors.New("registry.url is not a URL") // The parser's error would quote it.
	}
	trust, err := pool.Config.ClientTLS(settings.TLS)
	if err != nil {
		return nil, err
	}
	c := &connection{base: base, transport: transport.New(trust), userAgent: pool.UserAgent}
	c.http = &http.Client{Transport: c, CheckRedirect: stayAtOrigin, Timeout: requestTimeout}
	c.login, err = newLogin(pool.Secrets(r.SourcePath+".registry"), settings, r.Hub)
	return c, err
}

// RoundTrip returns an error status as a [refusal]. That is done here since package sr hides a reply's headers, and reads any length.
func (c *connection) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("User-Agent", c.userAgent)
	if err := c.login.addTo(req); err != nil {
		return nil, err
	}
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode < http.StatusBadRequest {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxSchemaBytes)
		return resp, nil
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode == http.StatusUnauthorized {
		c.login.forgetToken()
	}
	return nil, refusalOf(resp)
}

var errRedirect = errors.New("it redirects to another host, port or scheme, or in a loop")

// stayAtOrigin follows no redirect that would take a password, a token or a client certificate elsewhere.
func stayAtOrigin(req *http.Request, via []*http.Request) error {
	const maxRedirects = 5
	if first := via[0].URL; len(via) > maxRedirects || req.URL.Scheme != first.Scheme || !strings.EqualFold(req.URL.Host, first.Host) {
		return errRedirect
	}
	return nil
}
