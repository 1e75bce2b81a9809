package registry

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"evsnow/engine/internal/flow"
)

// An unusableError says why a schema cannot be had, however long an event waits.
type unusableError string

func (u unusableError) Error() string { return string(u) }

const errNoSchema = unusableError("the registry has no such schema; check that registry.url is the producer's registry")

// errForeignReply is for a success that is not the registry's, such as a proxy's login page.
var errForeignReply = errors.New("the reply is not a registry's")

// A refusal is a reply with an error status. It leaves out the reply's text, which may repeat the credentials.
type refusal struct {
	status int
	// code is Confluent's error_code, Azure's error.code, or empty.
	code       string
	retryAfter time.Duration
}

func (r *refusal) Error() string {
	text := strings.TrimSpace(fmt.Sprint("HTTP ", r.status, " ", http.StatusText(r.status)))
	if r.code != "" {
		text += ", code " + r.code
	}
	return text
}

const (
	maxRefusalBytes = 64 << 10
	// maxRetryAfter keeps one odd header from parking a partition for hours.
	maxRetryAfter = 5 * time.Minute
)

var codeSyntax = regexp.MustCompile(`^(\d{3,5}|[A-Za-z]{1,40})$`)

func refusalOf(resp *http.Response) *refusal {
	r := &refusal{status: resp.StatusCode}
	var body struct {
		Confluent json.Number           `json:"error_code"`
		Azure     struct{ Code string } `json:"error"`
	}
	// A body of another form has no code.
	_ = json.NewDecoder(io.LimitReader(resp.Body, maxRefusalBytes)).Decode(&body)
	r.code = codeSyntax.FindString(cmp.Or(body.Confluent.String(), body.Azure.Code))

	after := resp.Header.Get("Retry-After")
	if seconds, err := strconv.ParseInt(after, 10, 32); err == nil {
		r.retryAfter = time.Duration(seconds) * time.Second
	} else if when, err := http.ParseTime(after); err == nil {
		r.retryAfter = time.Until(when)
	}
	r.retryAfter = min(max(r.retryAfter, 0), maxRetryAfter)
	return r
}

// isRefusal reports whether err has this status, and one of these codes.
func isRefusal(err error, status int, codes ...string) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.status == status && slices.Contains(codes, r.code)
}

func isForbidden(err error) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.status == http.StatusForbidden
}

const checkAddress = "Check registry.url with its path, registry.kind, and any proxy on the way"

// explain turns a failure into a [flow.Error]. Its What has no ID, so that repeats are grouped.
func (c *connection) explain(err error) *flow.Error {
	if ofLogin, ok := errors.AsType[*flow.Error](err); ok {
		return ofLogin
	}
	timeout, isNet := errors.AsType[net.Error](err)
	isTimeout := isNet && timeout.Timeout()
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		// After a redirect, the URL may have a token in it.
		err = withURL.Err
	}
	refused, isRefused := errors.AsType[*refusal](err)
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, isTooLarge := errors.AsType[*http.MaxBytesError](err)

	e := &flow.Error{Reaction: flow.Retry, Err: err}
	var did string
	switch {
	case isRefused:
		did, e.Next = c.explainStatus(refused.status)
		e.After, e.Throttled = refused.retryAfter, refused.status == http.StatusTooManyRequests
	case isTimeout:
		did, e.Next = "does not answer in time", "If this lasts, check the registry's health and the network"
	case isUntrusted:
		did, e.Next = "has a certificate that is not trusted", "Set registry.tls_ca_file or ca_file, or check registry.tls_server_name"
	case isTooLarge:
		did, e.Next, e.Err = fmt.Sprintf("sent a reply of over %d MiB", maxSchemaBytes>>20), checkAddress, nil
	case errors.Is(err, errRedirect):
		did, e.Next = "sent a redirect that is not followed", "Set registry.url to the registry's own address"
	case errors.Is(err, errForeignReply):
		did, e.Next, e.Err = "sent a reply that is not a registry's", checkAddress, nil
	default:
		did, e.Next = "cannot be reached", "If this lasts, check registry.url, the registry's TLS settings and the network"
	}
	e.What = "the schema registry at " + c.base.Host + " " + did
	return e
}

func (c *connection) explainStatus(status int) (did, next string) {
	switch {
	case status == http.StatusUnauthorized:
		return "refused the login", c.login.advice
	case status == http.StatusForbidden:
		return "does not let this login read the schema", "Allow it to read the schemas and those that they refer to. " + c.login.advice
	case status == http.StatusTooManyRequests:
		return "is throttling requests", "If this lasts, look for events with foreign bytes, or for other programs that ask it too often"
	case status >= http.StatusInternalServerError:
		return "is failing", "If this lasts, check the registry's health and its log"
	case status == http.StatusNotFound:
		return "does not know the request's path", checkAddress
	}
	return "refused a request", checkAddress
}
