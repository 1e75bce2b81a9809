package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// What follows makes the brokers behave as particular services do.

// AcceptLogins takes a SASL mechanism that kfake lacks, with the first messages that pass a check.
func (c *Cluster) AcceptLogins(mechanism string, check func(message []byte) bool) {
	c.ControlKey(int16(kmsg.SASLHandshake), func(r kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		return r.ResponseKind(), nil, r.(*kmsg.SASLHandshakeRequest).Mechanism == mechanism
	})
	c.ControlKey(int16(kmsg.SASLAuthenticate), func(r kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		reply := r.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		if !check(r.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes) {
			reply.ErrorCode = kerr.SaslAuthenticationFailed.Code
		} else if mechanism == "AWS_MSK_IAM" {
			reply.SASLAuthBytes = []byte(`{"version":"2020_10_22","request-id":"sandbox"}`)
		}
		return reply, nil, true
	})
}

// AcceptIAM takes the logins of Amazon MSK. It checks their signatures with AWS's own signer, which the client does not use.
func (c *Cluster) AcceptIAM(key aws.Credentials, region string) {
	c.AcceptLogins("AWS_MSK_IAM", func(message []byte) bool {
		var login map[string]string
		_ = json.Unmarshal(message, &login) // If it is not JSON, it has no signature.
		query := url.Values{"Action": {"kafka-cluster:Connect"}, "X-Amz-Expires": {login["x-amz-expires"]}}
		request := &http.Request{
			Method: http.MethodGet, URL: &url.URL{Scheme: "https", Host: login["host"], Path: "/", RawQuery: query.Encode()}, Header: http.Header{},
		}
		const emptyDigest = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
		at, _ := time.Parse("20060102T150405Z", login["x-amz-date"])
		signed, _, err := v4.NewSigner().PresignHTTP(context.Background(), key, request, emptyDigest, "kafka-cluster", region, at)
		address, _ := url.Parse(signed)
		return err == nil && login["version"] == "2020_10_22" && address.Query().Get("X-Amz-Signature") == login["x-amz-signature"]
	})
}

// RefuseProduce answers a Produce request with the error that refusal gives for its codec, if any. 0 is no compression.
// Event Hubs' Standard tier refuses every codec with UNSUPPORTED_FOR_MESSAGE_FORMAT, and throttles with POLICY_VIOLATION.
func (c *Cluster) RefuseProduce(refusal func(codec int) *kerr.Error) {
	c.ControlKey(int16(kmsg.Produce), func(r kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		request, reply := r.(*kmsg.ProduceRequest), r.ResponseKind().(*kmsg.ProduceResponse)
		var codec int
		for _, t := range request.Topics {
			for _, p := range t.Partitions {
				var batch kmsg.RecordBatch
				_ = batch.ReadFrom(p.Records) // The brokers refuse one that is malformed.
				codec = cmp.Or(codec, int(batch.Attributes&7))
			}
		}
		refused := refusal(codec)
		if refused == nil {
			return nil, nil, false
		}
		for _, t := range request.Topics {
			topic := kmsg.ProduceResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
			for _, p := range t.Partitions {
				topic.Partitions = append(topic.Partitions, kmsg.ProduceResponseTopicPartition{Partition: p.Partition, ErrorCode: refused.Code})
			}
			reply.Topics = append(reply.Topics, topic)
		}
		return reply, nil, true
	})
}
