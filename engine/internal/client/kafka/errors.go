package kafka

import (
	"context"
	"crypto/tls"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"evsnow/engine/internal/flow"
)

// Explain turns an error from a client into a [flow.Error]. It leaves nil as it is.
func (k *Cluster) Explain(err error) error {
	if _, explained := errors.AsType[*flow.Error](err); err == nil || explained || errors.Is(err, context.Canceled) {
		return err
	}
	e := &flow.Error{Err: err}
	code, answered := errors.AsType[*kerr.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case code == kerr.SaslAuthenticationFailed:
		e.What, e.Next = "Kafka refused the login", k.loginAdvice()
	case code == kerr.UnsupportedForMessageFormat || code == kerr.UnsupportedCompressionType:
		e.What, e.Next = "Kafka does not take "+k.settings.Compression+" compression", `Set compression = "none", or another that it takes`
	case code == kerr.PolicyViolation && k.settings.IsEventHubs():
		e.Reaction, e.Throttled, e.What = flow.Retry, true, "Event Hubs is throttling requests"
		e.Next = "If this lasts, the namespace needs more throughput units"
	case code == kerr.UnsupportedSaslMechanism || code == kerr.IllegalSaslState:
		e.What = "Kafka does not take a " + k.settings.SASLMechanism + " login here"
		e.Next = "Check sasl_mechanism, security_protocol and the port"
	case code == kerr.TopicAuthorizationFailed:
		e.What, e.Next = "Kafka refuses access to a topic", "Allow the user DESCRIBE on it, and READ to read it or WRITE to send to it"
	case code == kerr.GroupAuthorizationFailed:
		e.What = "Kafka refuses access to the consumer group"
		e.Next = "Allow the user READ on it, or set consumer_group to one that it may use"
	case code == kerr.InvalidSessionTimeout:
		e.What = "Kafka refuses the session timeout"
		e.Next = "Set session_timeout_seconds within the broker's group.min.session.timeout.ms and group.max.session.timeout.ms"
	case code == kerr.InconsistentGroupProtocol:
		e.What, e.Next = "another program is in the consumer group", "Stop it, or set consumer_group to one of evsnow's own"
	case code == kerr.UnknownMemberID || code == kerr.IllegalGeneration || code == kerr.RebalanceInProgress:
		e.Reaction, e.What, e.Next = flow.Retry, "the consumer group has changed", "It is joined again"
	case answered && (code.Retriable || code == kerr.UnknownServerError || code == kerr.OffsetOutOfRange):
		e.Reaction, e.What, e.Next = flow.Retry, "Kafka answered "+code.Message, "The request is repeated"
	case answered:
		e.Unforeseen, e.What, e.Next = true, "Kafka answered "+code.Message, "Check the topic and the user's rights"
	case untrusted:
		e.Reaction = flow.Retry
		e.What = "Kafka's certificate is not trusted"
		e.Next = "Name its authority in tls_ca_file, or the name that it is for in tls_server_name"
	default:
		// A broker that is sent the wrong protocol, or a wrong login, may just hang up.
		e.Reaction, e.What = flow.Retry, "no answer from Kafka at "+k.settings.Brokers.String()
		e.Next = "If this lasts, check brokers, security_protocol (now " + k.settings.SecurityProtocol +
			"), the login and any client certificate"
	}
	return e
}

func (k *Cluster) loginAdvice() string {
	switch {
	case k.settings.SASLMechanism == "AWS_MSK_IAM":
		return "Check AWS's credentials, and that their policy allows kafka-cluster:Connect on the cluster"
	case k.settings.SASLMechanism == "OAUTHBEARER":
		return "Check the oauth settings and sasl_mechanism. Confluent Cloud also needs logicalCluster and identityPoolId in oauth_extensions"
	case k.settings.IsEventHubs():
		return "The user is $ConnectionString, and the password the namespace's whole connection string. The Basic tier has no Kafka"
	}
	return "Check sasl_username, sasl_password and sasl_mechanism"
}
