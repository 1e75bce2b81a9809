package snowflake

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"

	"evsnow/engine/internal/flow"
)

// ExplainREST turns an error from a [Client] into a [flow.Error]. It calls particular for a refusal whose meaning depends on the call.
func ExplainREST(err error, particular func(*Refusal) flow.Error) *flow.Error {
	if e, explained := errors.AsType[*flow.Error](err); explained {
		return e
	}
	if e, ok := errors.AsType[*NoAnswer](err); ok {
		return explainNoAnswer(e)
	}
	r, ok := errors.AsType[*Refusal](err)
	if !ok {
		return &flow.Error{What: err.Error(), Next: "Check SNOWFLAKE_ACCOUNT (or SNOWFLAKE_URL)"}
	}
	e := explainRefusal(r, particular)
	e.Err, e.After = r, r.RetryAfter
	return &e
}

func explainNoAnswer(cause *NoAnswer) *flow.Error {
	e := &flow.Error{
		Reaction: flow.Retry, Err: cause, What: "no answer from Snowflake at " + cause.Host,
		Next: "If this lasts, check SNOWFLAKE_ACCOUNT (or SNOWFLAKE_URL) and the network",
	}
	lookUp, _ := errors.AsType[*net.DNSError](cause)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](cause)
	switch {
	case untrusted:
		e.Next = "Its certificate is not valid for that name or not trusted here. Check SNOWFLAKE_ACCOUNT, and any proxy on the way"
	case cause.Ingest && lookUp != nil && lookUp.IsNotFound:
		e.What = "the name " + cause.Host + ", which is Snowflake's ingest host, does not resolve"
		e.Next = "Over a private link it needs a DNS record of its own, to the same endpoint as the account's"
	case cause.Ingest:
		e.Next = "If this lasts, allow port 443 to this host too, in the firewall or the proxy. It is not the account's own"
	}
	return e
}

// The refusals of a login are the same for REST and for SQL.
var (
	errNetworkPolicy = flow.Error{
		What: "a Snowflake network policy refuses this address", Next: "Ask an administrator to allow it for this user",
	}
	errCredential = flow.Error{
		What: "Snowflake refused the login",
		Next: "Check SNOWFLAKE_ACCOUNT, SNOWFLAKE_USER and SNOWFLAKE_ROLE, and that the key is the user's RSA_PUBLIC_KEY " +
			"(or that SNOWFLAKE_TOKEN has not expired). SYSTEM$GET_LOGIN_FAILURE_DETAILS explains the id in a refusal",
	}
	errRole = flow.Error{
		What: "the user may not use the role, or it does not exist",
		Next: "Correct SNOWFLAKE_ROLE, or have an administrator run GRANT ROLE … TO USER … for it",
	}
)

// loginRefusals are the codes that say more than that a login has failed.
var loginRefusals = map[string]flow.Error{"390420": errNetworkPolicy, "390422": errNetworkPolicy, "390186": errRole, "390189": errRole}

func explainRefusal(r *Refusal, particular func(*Refusal) flow.Error) flow.Error {
	switch status, code := r.Status, r.Code; {
	case status == http.StatusTooManyRequests:
		return flow.Error{
			Reaction: flow.Retry, Throttled: true, What: "Snowflake is throttling requests",
			Next: "Reading pauses until it takes them again",
		}
	case status == http.StatusRequestTimeout || status == 499 || status >= 500 || code == "ERR_GENERAL_EXCEPTION_RETRY_REQUEST":
		return flow.Error{Reaction: flow.Retry, What: "Snowflake is not taking requests", Next: "They are repeated until it does"}
	case status == http.StatusNotFound && code == "":
		return flow.Error{
			Reaction: flow.Retry, What: "Snowflake answered 404 without a reason",
			Next: "That is usually brief. If it lasts, check SNOWFLAKE_ACCOUNT (or SNOWFLAKE_URL)",
		}
	case loginRefusals[code].What != "":
		return loginRefusals[code]
	case r.Login || status == http.StatusUnauthorized:
		return errCredential
	}
	return particular(r)
}
