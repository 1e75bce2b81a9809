package staged

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"evsnow/config"
	"evsnow/engine/internal/client/credential"
	"evsnow/engine/internal/client/transport"
	"evsnow/engine/internal/flow"
)

// A Bucket is a [Store] in S3, which an external stage reads.
type Bucket struct {
	client       *s3.Client
	http         *http.Client
	name, prefix string
}

// OpenBucket returns a bucket that has not contacted S3 yet. It reads AWS's own settings.
func OpenBucket(ctx context.Context, settings config.S3, secrets credential.Secrets, trust *tls.Config) (*Bucket, error) {
	options := []func(*awsconfig.LoadOptions) error{awsconfig.WithRegion(settings.Region)}
	if settings.AccessKeyID != "" {
		options = append(options, awsconfig.WithCredentialsProvider(aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			id, noID := secrets.Read("access_key_id", settings.AccessKeyID)
			secret, noSecret := secrets.Read("secret_access_key", settings.SecretAccessKey)
			// The SDK keeps a key until it expires, so this one is read for each request.
			return aws.Credentials{AccessKeyID: id, SecretAccessKey: secret, CanExpire: true, Expires: time.Now()}, cmp.Or(noID, noSecret)
		})))
	}
	loaded, err := credential.AWS(ctx, trust, options...)
	if err != nil {
		return nil, err
	}
	httpClient := &http.Client{Transport: transport.New(trust)}
	return &Bucket{http: httpClient, name: settings.Bucket, prefix: settings.Prefix, client: s3.NewFromConfig(loaded, func(o *s3.Options) {
		// The loop retries, and shows that it does.
		o.Retryer = aws.NopRetryer{}
		o.HTTPClient, o.HTTPSignerV4 = httpClient, uncachedSigner{}
		if settings.Endpoint != "" {
			o.BaseEndpoint, o.UsePathStyle = &settings.Endpoint, true
			// Several other stores refuse the checksum that the SDK sends after a body.
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		}
	})}, nil
}

// An uncachedSigner is the SDK's signer without its cache. The cache is by key ID, so it would miss a new secret for the same ID.
type uncachedSigner struct{}

func (uncachedSigner) SignHTTP(
	ctx context.Context, key aws.Credentials, r *http.Request, hash, service, region string, at time.Time, options ...func(*v4.SignerOptions),
) error {
	signer := v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })
	return signer.SignHTTP(ctx, key, r, hash, service, region, at, options...)
}

// Close drops idle connections.
func (b *Bucket) Close() { b.http.CloseIdleConnections() }

// Put implements [Store].
func (b *Bucket) Put(ctx context.Context, path string, body []byte) error {
	_, err := b.client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: &b.name, Key: new(b.prefix + path), Body: bytes.NewReader(body), IfNoneMatch: new("*"),
	})
	if statusOf(err) == http.StatusPreconditionFailed {
		return nil
	}
	return b.explain(err)
}

// List implements [Store].
func (b *Bucket) List(ctx context.Context, folder string) (files []File, err error) {
	pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: new(b.prefix + folder)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, b.explain(err)
		}
		for _, object := range page.Contents {
			files = append(files, File{Path: strings.TrimPrefix(aws.ToString(object.Key), b.prefix), Uploaded: aws.ToTime(object.LastModified)})
		}
	}
	return files, nil
}

// Remove implements [Store].
func (b *Bucket) Remove(ctx context.Context, path string) error {
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: new(b.prefix + path)})
	return b.explain(err)
}

func statusOf(err error) int {
	if e, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		return e.HTTPStatusCode()
	}
	return 0
}

// isTemporary finds the two errors for which S3 answers 400, though the request itself is right.
func isTemporary(err error) bool {
	e, ok := errors.AsType[smithy.APIError](err)
	return ok && (strings.HasPrefix(e.ErrorCode(), "RequestTimeout") || strings.HasPrefix(e.ErrorCode(), "ExpiredToken"))
}

func (b *Bucket) explain(err error) error {
	if err == nil {
		return nil
	}
	if e, explained := errors.AsType[*flow.Error](err); explained {
		return e
	}
	e := &flow.Error{Err: err}
	switch status := statusOf(err); {
	case status == http.StatusNotFound:
		e.What, e.Next = "the bucket "+b.name+" does not exist", "Make it, or correct s3.bucket"
	case status == http.StatusForbidden || status == http.StatusUnauthorized:
		e.What = "S3 refuses access to the bucket " + b.name
		e.Next = "Check the key, and allow it s3:PutObject, s3:DeleteObject and s3:ListBucket under s3.prefix"
	case status == http.StatusMovedPermanently || (status == http.StatusBadRequest && !isTemporary(err)):
		e.What, e.Next = "S3 refused a request to the bucket "+b.name, "Check s3.region and s3.endpoint"
	default:
		e.Reaction = flow.Retry
		e.What = "S3 is not taking requests"
		e.Next = "If this lasts, check the AWS credentials, s3.endpoint and the network"
	}
	return e
}
