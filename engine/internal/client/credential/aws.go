package credential

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/logging"

	"evsnow/engine/internal/flow"
)

// AWS reads AWS's own settings, and contacts nothing. An error of their credentials is a [flow.Error], since
// it may hold an HTTP status that would otherwise be mistaken for the answer of the service in use.
func AWS(ctx context.Context, trust *tls.Config, options ...func(*awsconfig.LoadOptions) error) (aws.Config, error) {
	client := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.TLSClientConfig, t.DisableKeepAlives = trust.Clone(), true
	})
	loaded, err := awsconfig.LoadDefaultConfig(ctx, append(options, awsconfig.WithLogger(logging.Nop{}), awsconfig.WithHTTPClient(client))...)
	if err != nil {
		return loaded, &flow.Error{What: "AWS's settings cannot be read", Next: "Check AWS_PROFILE and the files in ~/.aws", Err: err}
	}
	chain := loaded.Credentials
	loaded.Credentials = aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
		found, err := chain.Retrieve(ctx)
		if err != nil {
			return found, &flow.Error{
				Reaction: flow.Retry, What: "no AWS credential can be had", Err: errors.New(err.Error()),
				Next: "If this lasts, give this machine or task a role, or set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
			}
		}
		return found, nil
	})
	return loaded, nil
}
