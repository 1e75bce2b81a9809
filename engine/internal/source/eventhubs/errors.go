package eventhubs

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"evsnow/engine/internal/client/credential"
	"evsnow/engine/internal/flow"
)

// explain turns an error from the SDK into a [flow.Error].
func (h *Hub) explain(err error) *flow.Error {
	if explained, ok := errors.AsType[*flow.Error](err); ok {
		return explained
	}
	e := &flow.Error{Err: err}
	_, noLogin := errors.AsType[credential.LoginError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)

	switch c := conditionOf(err); {
	case noLogin:
		e.What = "no Azure credential could give a token"
		e.Next = "Run az login, or set AZURE_EVENTHUB_CONNECTION_STRING"
		if h.reached.Load() {
			e.Reaction = flow.Retry
		}
	case c == firewalled:
		e.What = "the firewall of " + h.host() + " refuses this address"
		e.Next = "Allow it in the Azure portal, under the namespace's Networking; or connect through its private endpoint"
		if h.reached.Load() {
			e.Reaction = flow.Retry
		}
	case c == tooManyConnections:
		e.Reaction, e.What = flow.Retry, "the namespace "+h.host()+" takes no more connections"
		e.Next = "Each hub needs one for each partition, and two more. The Basic tier has 100 for all programs, and Standard 5,000"
	case c == unauthorized:
		e.What = fmt.Sprintf("Event Hubs refused the login to %s at %s", h.Name, h.host())
		e.Next = "Give this identity the role Azure Event Hubs Data Receiver (Data Sender, to send)"
		if h.ConnectionString != "" {
			e.Next = "Check the key in the connection string, and that its policy allows Listen (Send, to send)"
		}
	case c == linkNotFound || c == hubNotFound:
		e.What = fmt.Sprintf("the hub %s does not exist at %s", h.Name, h.host())
		e.Next = "Correct the hub's name or namespace, or create it"
	case c == disabled:
		e.What, e.Next = "the hub "+h.Name+" is disabled", "Enable it in the Azure portal"
	case c == notAllowed:
		e.What, e.Next = "Event Hubs refused a request to "+h.Name, "Its reason says what to change"
	case c == throttled:
		e.Reaction, e.Throttled, e.What = flow.Retry, true, "Event Hubs is throttling requests"
		e.Next = "If this lasts, the namespace needs more throughput units, or fewer programs that ask for its partitions' ends"
	case c == linkClosed:
		e.Reaction, e.What, e.Next = flow.Retry, "Event Hubs closed a link", "It does that for its own upkeep. The link is opened again"
	case c == badPosition:
		// The next attempt checks the position against the hub first, and names a mismatch properly.
		e.Reaction, e.What = flow.Retry, "Event Hubs refused the position to read from"
	case untrusted:
		e.Reaction, e.What = flow.Retry, "the certificate of "+h.address()+" is not trusted"
		e.Next = "If a proxy or a gateway presents its own, name its authority in ca_file"
	default:
		e.Reaction, e.What, e.Next = flow.Retry, "no connection to Event Hubs at "+h.address(), h.networkAdvice()
	}
	return e
}

func (h *Hub) networkAdvice() string {
	const first = "If this lasts, check the namespace or connection string, and that "
	switch proxy := h.proxy(); {
	case proxy != "":
		return first + "the proxy at " + proxy + " takes the login in HTTPS_PROXY, and allows CONNECT to that host"
	case h.isEmulator():
		return "If this lasts, check that evsnow sandbox, or Azure's emulator, still runs. Each start of the sandbox writes new addresses to .env"
	case h.WebSockets:
		return first + "the network allows port 443. Behind a proxy, set HTTPS_PROXY"
	}
	return first + `the network allows port 5671. If it allows only 443, or has a proxy, set transport = "websockets"`
}

func (h *Hub) errNoGroup() error {
	return &flow.Error{
		What: fmt.Sprintf("the hub %s has no consumer group %s", h.Name, h.Group),
		Next: "Create it, or correct consumer_group; every hub has $Default",
	}
}

// explainLink turns the error of a partition's link into a [flow.Error].
func (s *Source) explainLink(ctx context.Context, partition string, err error) error {
	if err == ctx.Err() { //nolint:errorlint // One that only wraps it is the link's own.
		return err
	}
	s.Hub.described.Store(nil)
	switch {
	case conditionOf(err) == stolen:
		return s.explainStolen(ctx, partition, err)
	case conditionOf(err) == unauthorized && !s.refusedAgain(partition):
		// A token can run out under a link, as while a laptop sleeps. A new link gets a new one.
		return &flow.Error{
			Reaction: flow.Retry, What: "Event Hubs no longer accepts a link's token",
			Next: "The link is opened again with a new one", Err: err,
		}
	case conditionOf(err) == linkNotFound:
		// The hub was found a moment ago. If it has gone since, this says so.
		if _, err := s.Hub.Extents(context.WithoutCancel(ctx), partition); err != nil {
			return err
		}
		return s.Hub.errNoGroup()
	}
	return s.Hub.explain(err)
}

// refusedAgain records a refused token, and reports whether the partition's last link was just refused too.
func (s *Source) refusedAgain(partition string) bool {
	last, ok := s.refusals.Swap(partition, time.Now())
	return ok && time.Since(last.(time.Time)) < 2*callTimeout
}

// explainStolen tells a hand-over to another instance apart from another program, which knows nothing of the leases.
func (s *Source) explainStolen(ctx context.Context, partition string, cause error) error {
	owns, err := s.Owns(ctx, partition)
	if err != nil && ctx.Err() != nil {
		// The next read finds the link's error again.
		return ctx.Err()
	}
	if err != nil {
		return err
	}
	if !owns {
		return flow.ErrNotOwner
	}
	e := &flow.Error{
		What: fmt.Sprintf("another program reads %s in consumer group %s, and has taken a partition", s.Hub.Name, s.Hub.Group),
		Next: "Give evsnow a consumer group of its own, or stop the other reader. The Basic tier has only $Default",
		Err:  cause,
	}
	if s.Store.Shared() {
		// With a shared store this is likely a production pipeline, which takes its partition back. A local
		// run may itself be the mistake, so it fails.
		e.Reaction = flow.Retry
	}
	return e
}
