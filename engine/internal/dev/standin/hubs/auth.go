package hubs

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/Azure/go-amqp"
)

const keyName = "sandbox"

// keys are what the namespace accepts.
type keys struct {
	shared atomic.Pointer[string]
	// bearers holds the expiry of each token that stands for an Entra ID login.
	bearers sync.Map
}

// A claim is access to the entities under a path, until a time.
type claim struct {
	path    string
	expires time.Time
}

func (c claim) covers(address string) bool {
	return time.Now().Before(c.expires) && (c.path == "" || strings.HasPrefix(strings.ToLower(address)+"/", c.path+"/"))
}

// IssueToken returns a bearer token such as an Azure credential gives.
func (s *Server) IssueToken(life time.Duration) string {
	token := rand.Text()
	s.keys.bearers.Store(token, time.Now().Add(life))
	return token
}

// RegenerateKey makes a new shared access key. What the old one has signed is refused from then on.
func (s *Server) RegenerateKey() { s.keys.shared.Store(new(rand.Text())) }

// check returns what a shared access signature, or a bearer token, allows.
func (k *keys) check(token string) (claim, error) {
	if expires, ok := k.bearers.Load(token); ok {
		return claim{expires: expires.(time.Time)}, nil
	}
	rest, ok := strings.CutPrefix(token, "SharedAccessSignature ")
	parts := map[string]string{}
	for part := range strings.SplitSeq(rest, "&") {
		name, value, _ := strings.Cut(part, "=")
		parts[name] = value
	}
	// What is signed is the resource as it was sent, still escaped.
	mac := hmac.New(sha256.New, []byte(*k.shared.Load()))
	mac.Write([]byte(parts["sr"] + "\n" + parts["se"]))
	signature, _ := url.QueryUnescape(parts["sig"])
	if !ok || parts["skn"] != keyName || signature != base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
		return claim{}, errors.New("InvalidSignature: The token has an invalid signature")
	}
	resource, _ := url.QueryUnescape(parts["sr"])
	expires, _ := strconv.ParseInt(parts["se"], 10, 64)
	return claim{path: pathOf(resource), expires: time.Unix(expires, 0)}, nil
}

// pathOf drops the scheme and the host from an address that has them.
func pathOf(resource string) string {
	if _, rest, ok := strings.Cut(resource, "://"); ok {
		_, resource, _ = strings.Cut(rest, "/")
	}
	return strings.ToLower(strings.Trim(resource, "/"))
}

// authorize returns the claim that a token gives to an address, or the reply that refuses it.
func (k *keys) authorize(token, address string) (claim, *reply) {
	granted, err := k.check(token)
	switch {
	case err != nil:
		return claim{}, &reply{status: http.StatusUnauthorized, description: err.Error()}
	case !granted.covers(address):
		return claim{}, &reply{status: http.StatusUnauthorized, description: "The token has expired, or is for another entity."}
	}
	return claim{path: address, expires: granted.expires}, nil
}

func (c *client) putToken(request *amqp.Message) reply {
	if property(request, "operation") != "put-token" {
		return reply{status: http.StatusBadRequest, description: "The operation is not put-token."}
	}
	if c.server.blocked.Load() {
		return reply{status: http.StatusUnauthorized, description: "Ip has been prevented to connect to the endpoint."}
	}
	token, _ := request.Value.(string)
	granted, refusal := c.server.keys.authorize(token, pathOf(property(request, "name")))
	if refusal != nil {
		return *refusal
	}
	c.claims = append(slices.DeleteFunc(c.claims, func(old claim) bool { return old.path == granted.path }), granted)
	return reply{status: http.StatusAccepted, description: "Accepted"}
}

func (c *client) mayUse(address string) bool {
	return slices.ContainsFunc(c.claims, func(granted claim) bool { return granted.covers(address) })
}
