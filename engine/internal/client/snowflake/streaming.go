package snowflake

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
)

// ElasticChannel is the name of the channel that every pipe has, and that cannot be opened.
const ElasticChannel = "ELASTIC"

// A Pipe loads rows into a table. Its names are as Snowflake stores them, without quotes.
type Pipe struct {
	Database, Schema, Table string
	// Custom names a pipe that a user made. Without it, the table's default pipe is used.
	Custom string
}

// Name returns the pipe's own name.
func (p Pipe) Name() string { return cmp.Or(p.Custom, p.Table+"-STREAMING") }

func (p Pipe) String() string { return p.Database + "." + p.Schema + "." + p.Name() }

// plainName also matches the default pipe of a table with a plain name, which Snowflake is known to take bare.
var plainName = regexp.MustCompile(`^[A-Z_][A-Z0-9_$]*(-STREAMING)?$`)

// inPath returns a name for a URL. Snowflake reads one that has no quotes in upper case, and so could find another object.
func inPath(name string) string {
	if !plainName.MatchString(name) {
		name = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return url.PathEscape(name)
}

func (p Pipe) schemaPath() string {
	return "databases/" + inPath(p.Database) + "/schemas/" + inPath(p.Schema)
}

func (p Pipe) path() string { return p.schemaPath() + "/pipes/" + inPath(p.Name()) }

func (p Pipe) channelPath(channel string) string {
	return p.path() + "/channels/" + url.PathEscape(channel)
}

// A ChannelStatus is what Snowflake knows of a Named channel.
type ChannelStatus struct {
	Code string
	// Committed is the offset token of the last committed append, or empty.
	Committed string
	// Created is zero if the reply left it out.
	Created time.Time
	// RejectedRows counts over the channel's life. LastError has its values redacted.
	RejectedRows int64
	LastError    string
}

// Healthy reports whether the channel can take rows.
func (s ChannelStatus) Healthy() bool { return s.Code == "SUCCESS" || s.Code == "ACTIVE" }

// UnmarshalJSON reads both the documented names and those that the service sends.
func (s *ChannelStatus) UnmarshalJSON(data []byte) error {
	var wire struct {
		Code       looseString `json:"channel_status_code"`
		Committed  looseString `json:"last_committed_offset_token"`
		Created    looseString `json:"created_on_ms"`
		ErrorCount looseString `json:"rows_error_count"`
		Errors     looseString `json:"rows_errors"`
		LastError  looseString `json:"last_error_message"`
	}
	if err := json.Unmarshal(data, &wire); err != nil {
		return err
	}
	*s = ChannelStatus{
		Code: string(wire.Code), Committed: string(wire.Committed),
		RejectedRows: max(wire.ErrorCount.int(), wire.Errors.int()), LastError: clip(string(wire.LastError)),
	}
	if ms := wire.Created.int(); ms > 0 {
		s.Created = time.UnixMilli(ms)
	}
	return nil
}

// Open opens a Named channel, which discards its uncommitted rows and fences its last writer. It does not ask
// Snowflake to refuse while there are such rows: a writer that has lost its partition may never stop adding more.
func (c *Client) Open(ctx context.Context, pipe Pipe, channel string) (continuation string, status ChannelStatus, err error) {
	return c.OpenAt(ctx, pipe, channel, "")
}

// OpenAt is Open that also overwrites the channel's committed offset token, unless token is empty.
func (c *Client) OpenAt(ctx context.Context, pipe Pipe, channel, token string) (continuation string, status ChannelStatus, err error) {
	request := struct {
		Token string `json:"offset_token,omitempty"`
	}{token}
	var reply struct {
		Continuation string        `json:"next_continuation_token"`
		Status       ChannelStatus `json:"channel_status"`
	}
	err = c.call(ctx, http.MethodPut, pipe.channelPath(channel), request, &reply)
	return reply.Continuation, reply.Status, err
}

// Drop removes a Named channel, and with it its offset token.
func (c *Client) Drop(ctx context.Context, pipe Pipe, channel string) error {
	return c.call(ctx, http.MethodDelete, pipe.channelPath(channel), struct{}{}, nil)
}

// Statuses returns the channels' statuses by upper-case name. One that does not exist is left out.
func (c *Client) Statuses(ctx context.Context, pipe Pipe, channels []string) (map[string]ChannelStatus, error) {
	var reply struct {
		Statuses map[string]ChannelStatus `json:"channel_statuses"`
	}
	request := map[string][]string{"channel_names": channels}
	if err := c.call(ctx, http.MethodPost, pipe.path()+":bulk-channel-status", request, &reply); err != nil {
		return nil, err
	}
	statuses := make(map[string]ChannelStatus, len(reply.Statuses))
	for name, status := range reply.Statuses {
		statuses[strings.ToUpper(name)] = status
	}
	return statuses, nil
}

func (c *Client) call(ctx context.Context, method, path string, in, out any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	body, err := json.Marshal(in)
	if err != nil {
		return err
	}
	reply, err := c.ingest(ctx, request{
		method: method, path: "/v2/streaming/" + path, query: url.Values{"requestId": {uuid.NewString()}},
		contentType: "application/json", body: body,
	})
	if err != nil || out == nil {
		return err
	}
	return decode(reply, out)
}

// Rows are NDJSON lines compressed with zstd.
type Rows struct {
	Body []byte
	// RequestID is a UUID, the same for every attempt.
	RequestID string
	Attempt   int
}

// Append adds rows to a Named channel and returns the next continuation token.
// They are not durable until the channel's status shows endToken.
func (c *Client) Append(ctx context.Context, pipe Pipe, channel, continuation, startToken, endToken string, rows Rows) (string, error) {
	var reply appendReply
	query := url.Values{"continuationToken": {continuation}, "startOffsetToken": {startToken}, "endOffsetToken": {endToken}}
	if err := c.post(ctx, pipe.channelPath(channel), query, rows, &reply); err != nil {
		return "", err
	}
	if reply.failed() || reply.Continuation == "" {
		return "", reply.refusal()
	}
	return reply.Continuation, nil
}

// AppendElastic adds rows to a pipe's Elastic channel. They are durable once it returns nil.
func (c *Client) AppendElastic(ctx context.Context, pipe Pipe, rows Rows) error {
	path := pipe.channelPath(ElasticChannel)
	if pipe.Custom == "" {
		// Only this path is known to make the default pipe.
		path = pipe.schemaPath() + "/tables/" + inPath(pipe.Table)
	}
	var reply appendReply
	if err := c.post(ctx, path, url.Values{"retryCount": {strconv.Itoa(rows.Attempt)}}, rows, &reply); err != nil || !reply.failed() {
		return err
	}
	return reply.refusal()
}

// appendReply is the body of a 200, which may still report a failure.
type appendReply struct {
	Continuation string      `json:"next_continuation_token"`
	StatusCode   looseString `json:"status_code"`
	Message      looseString `json:"message"`
	Success      *bool       `json:"success"`
}

func (a appendReply) failed() bool {
	return (a.StatusCode != "" && a.StatusCode != "0") || (a.Success != nil && !*a.Success)
}

func (a appendReply) refusal() error {
	return &Refusal{Status: http.StatusOK, Code: string(a.StatusCode), Message: clip(string(a.Message))}
}

func (c *Client) post(ctx context.Context, path string, query url.Values, rows Rows, out any) error {
	query.Set("requestId", rows.RequestID)
	reply, err := c.ingest(ctx, request{
		method: http.MethodPost, path: "/v2/streaming/data/" + path + "/rows", query: query,
		contentType: "application/x-ndjson", encoding: "zstd", body: rows.Body,
	})
	if err != nil {
		return err
	}
	return decode(reply, out)
}

// decode treats a 200 that is not JSON as no answer: a proxy's page must not be mistaken for an acknowledgement.
func decode(reply []byte, out any) error {
	if err := json.Unmarshal(reply, out); err != nil {
		return &NoAnswer{Host: "the ingest host", Err: fmt.Errorf("the reply is not Snowflake's: %w", err)}
	}
	return nil
}
