package snowflake

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// assumedTokenLife is used for a token whose expiry cannot be read.
const assumedTokenLife = 5 * time.Minute

// A session is the ingest host and a token scoped to it.
type session struct {
	host, token string
	renewAt     time.Time
}

// currentSession renews the session if it is about to expire, or if its token is the refused one.
func (c *Client) currentSession(ctx context.Context, refused string) (session, error) {
	select {
	case c.renewing <- struct{}{}:
		defer func() { <-c.renewing }()
	case <-ctx.Done():
		return session{}, noAnswer(c.options.URL.Host, ctx.Err())
	}
	if c.session.token != refused && time.Now().Before(c.session.renewAt) {
		return c.session, nil
	}

	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	s, err := c.login(ctx)
	if r, ok := errors.AsType[*Refusal](err); ok {
		r.Login = true
	}
	if err == nil {
		c.session = s
	}
	return s, err
}

// Login gets a token if it has none, which proves the account, the user and the key.
func (c *Client) Login(ctx context.Context) error {
	_, err := c.currentSession(ctx, "")
	return err
}

func (c *Client) login(ctx context.Context) (s session, err error) {
	credential, bearerType := c.options.Token, "PROGRAMMATIC_ACCESS_TOKEN"
	if c.options.Key != nil {
		// Always a new one: a JWT that arrives over a minute after it was made can be refused.
		credential, bearerType = c.signJWT, "KEYPAIR_JWT"
	}
	bearer, err := credential()
	if err != nil {
		return s, err
	}
	if s.host, err = c.discover(ctx, bearer, bearerType); err != nil {
		return s, err
	}

	form := url.Values{"grant_type": {"urn:ietf:params:oauth:grant-type:jwt-bearer"}, "scope": {s.host}}
	if c.options.Role != "" {
		form.Set("scope", s.host+" session:role:"+c.options.Role)
	}
	if c.options.Key == nil {
		form.Set("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange")
		form.Set("subject_token", bearer)
		form.Set("subject_token_type", "programmatic_access_token")
		bearer, bearerType = "", ""
	}
	reply, err := c.do(ctx, c.options.URL.Host, request{
		method: http.MethodPost, path: "/oauth/token",
		contentType: "application/x-www-form-urlencoded", body: []byte(form.Encode()),
	}, bearer, bearerType)
	if err != nil {
		return s, err
	}
	s.token = textOf(reply, "token", "access_token")
	if s.token == "" || strings.ContainsAny(s.token, " \r\n") {
		return s, fmt.Errorf("%s answered the login without a token", c.options.URL.Host)
	}
	s.renewAt = renewalTime(s.token)
	return s, nil
}

func (c *Client) discover(ctx context.Context, bearer, bearerType string) (string, error) {
	reply, err := c.do(ctx, c.options.URL.Host, request{method: http.MethodGet, path: "/v2/streaming/hostname"}, bearer, bearerType)
	if err != nil {
		return "", err
	}
	// Certificates do not cover names with underscores; the hyphen form always exists.
	host := strings.ReplaceAll(textOf(reply, "hostname"), "_", "-")
	u, err := url.Parse("//" + host)
	if err != nil || host == "" || u.Host != host {
		return "", fmt.Errorf("%s did not answer with an ingest host; it may not be a Snowflake account", c.options.URL.Host)
	}
	address, _ := netip.ParseAddr(u.Hostname())
	if c.options.URL.Scheme == "http" && !address.IsLoopback() && u.Hostname() != "localhost" {
		return "", fmt.Errorf("the ingest host %s is not on this machine, so it cannot be used without TLS", host)
	}
	return host, nil
}

func (c *Client) signJWT() (string, error) {
	key, err := c.options.Key()
	if err != nil {
		return "", err
	}
	public, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	if err != nil {
		return "", err
	}
	fingerprint := sha256.Sum256(public)
	subject, now := c.options.Account+"."+c.options.User, time.Now()
	return jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer:    subject + ".SHA256:" + base64.StdEncoding.EncodeToString(fingerprint[:]),
		Subject:   subject,
		IssuedAt:  jwt.NewNumericDate(now),
		ExpiresAt: jwt.NewNumericDate(now.Add(59 * time.Minute)),
	}).SignedString(key)
}

// renewalTime is four fifths into a token's life.
func renewalTime(token string) time.Time {
	life := assumedTokenLife
	var claims jwt.RegisteredClaims
	if _, _, err := jwt.NewParser().ParseUnverified(token, &claims); err == nil && claims.ExpiresAt != nil {
		// A token that seems to be over already shows a wrong clock, not a short life.
		if left := time.Until(claims.ExpiresAt.Time); left > 0 {
			life = left
		}
	}
	return time.Now().Add(life / 5 * 4)
}

// textOf reads a reply that holds one value. The documentation shows an
// object with one of the given keys; the service sends bare text.
func textOf(reply []byte, keys ...string) string {
	var object map[string]looseString
	if json.Unmarshal(reply, &object) == nil {
		for _, key := range keys {
			if object[key] != "" {
				return string(object[key])
			}
		}
		return ""
	}
	return strings.Trim(string(reply), "\" \t\r\n")
}
