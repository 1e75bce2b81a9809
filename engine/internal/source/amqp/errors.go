package amqp

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net/url"
	"strings"

	"github.com/Azure/go-amqp"

	"evsnow/engine/internal/flow"
)

// A loginFailure is a way in which a SASL login can fail.
type loginFailure int

const (
	noLoginFailure loginFailure = iota
	noCommonMechanism
	loginRefused
)

// loginFailureOf is the only place that looks into the text of an error. go-amqp has no type for these.
func loginFailureOf(err error) loginFailure {
	switch text := err.Error(); {
	case strings.Contains(text, "no supported auth mechanism"):
		return noCommonMechanism
	case strings.Contains(text, "auth failed with code 0x1"):
		return loginRefused
	}
	return noLoginFailure
}

// explain says what to do about an error from the broker at an address.
func (b *broker) explain(err error, address string) *flow.Error {
	if e, explained := errors.AsType[*flow.Error](err); explained {
		return e
	}
	u, _ := url.Parse(address) // Loading has checked it.
	e := &flow.Error{Err: err}
	name := cmp.Or(b.Queue, b.TopicEndpoint)
	remote, refused := errors.AsType[*amqp.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case loginFailureOf(err) == noCommonMechanism:
		e.What = u.Host + " does not take this kind of login"
		e.Next = "Give it the one that its Message VPN is set up for: username, a client certificate, or OAuth"
	case loginFailureOf(err) == loginRefused:
		e.What = u.Host + " refused the login"
		e.Next = "Check username and " + b.prefix + "PASSWORD (or the certificate or token), " +
			"and that the port or tls_server_name picks the right Message VPN"
	case untrusted:
		e.Reaction = flow.Retry
		e.What = "the certificate of " + u.Host + " is not trusted"
		e.Next = "Name its authority in tls_ca_file, or the name that it is for in tls_server_name"
	case refused && remote.Condition == amqp.ErrCondUnauthorizedAccess:
		e.What, e.Next = "the broker does not let this user have "+name, "Make the user its owner, or give others the permission to consume"
		if b.attached.Load() && b.bearer != nil {
			// Solace ends a connection when its token expires. The next one has a new token.
			e.Reaction, e.Next = flow.Retry, "Its token may have expired, so it connects again. If this lasts, check the queue's permissions"
		}
	case refused && remote.Condition == amqp.ErrCondNotImplemented:
		e.What, e.Next = "the broker has no guaranteed messaging for this user", "Turn it on for the Message VPN and in the client profile"
	case refused && !b.attached.Load() && remote.Condition != amqp.ErrCondConnectionForced:
		// Only before the first link: if the queue has been read, a refusal more likely comes from a broker that is starting.
		e.What = "the broker refused a link to " + name
		e.Next = "Check that it exists in this Message VPN, by exactly that name, and is enabled"
	default:
		e.Reaction, e.What = flow.Retry, "no connection to the broker at "+u.Host
		e.Next = "What was not accepted comes again. If this lasts, check url, and that its AMQP service is on"
	}
	return e
}
