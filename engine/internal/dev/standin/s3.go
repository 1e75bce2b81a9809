package standin

import (
	"context"
	"io"
	"strings"

	"evsnow/engine/internal/dev/standin/snow"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// S3 is a server of someone else's that speaks S3, such as MinIO, and a key to it.
type S3 struct{ Endpoint, KeyID, Secret string }

// Client never looks for other credentials.
func (s S3) Client() *s3.Client {
	return s3.New(s3.Options{
		BaseEndpoint:               &s.Endpoint,
		UsePathStyle:               true,
		Region:                     "us-east-1",
		Credentials:                credentials.NewStaticCredentialsProvider(s.KeyID, s.Secret, ""),
		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenRequired,
	})
}

// Reader returns the way in which the Snowflake stand-in reads an external stage.
func (s S3) Reader() func(ctx context.Context, url string) (body []byte, etag string, err error) {
	client := s.Client()
	return func(ctx context.Context, url string) ([]byte, string, error) {
		bucket, key, _ := strings.Cut(strings.TrimPrefix(url, "s3://"), "/")
		object, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: &bucket, Key: &key})
		if err != nil {
			return nil, "", err
		}
		defer func() { _ = object.Body.Close() }()
		body, err := io.ReadAll(object.Body)
		// With its time, since the same bytes need not get the same tag when they are encrypted.
		return body, aws.ToString(object.ETag) + aws.ToTime(object.LastModified).String(), err
	}
}

// StageStore returns a bucket as the place of the Snowflake stand-in's internal stages. host reaches this server over HTTPS.
func (s S3) StageStore(host, bucket string) *snow.StageStore {
	client, ctx := s.Client(), context.Background()
	return &snow.StageStore{
		Host: host, Bucket: bucket, KeyID: s.KeyID, Secret: s.Secret,
		Get: func(key string) ([]byte, map[string]string, error) {
			object, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: &bucket, Key: &key})
			if err != nil {
				return nil, nil, err
			}
			defer func() { _ = object.Body.Close() }()
			body, err := io.ReadAll(object.Body)
			return body, object.Metadata, err
		},
		// A test that lists the bucket sees a failure.
		Remove: func(key string) { _, _ = client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &bucket, Key: &key}) },
	}
}
