package snowflake

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// A Refusal is an answer other than 200.
type Refusal struct {
	Status int
	// Code is the only stable part of the body, and may be empty.
	Code       string
	Message    string
	RetryAfter time.Duration
	// Login says that it came while getting a token.
	Login bool
}

func (r *Refusal) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", r.Status, r.Code))
	if r.Message != "" {
		text += ": " + r.Message
	}
	return text
}

// HasStatus reports whether err is a [Refusal] with that HTTP status.
func HasStatus(err error, status int) bool {
	r, ok := errors.AsType[*Refusal](err)
	return ok && r.Status == status
}

// A NoAnswer is a request whose outcome is unknown: it may or may not have taken effect.
type NoAnswer struct {
	Host string
	// Ingest says that Host is the one for streaming, and not the account's.
	Ingest bool
	Err    error
}

func (e *NoAnswer) Error() string { return e.Err.Error() }
func (e *NoAnswer) Unwrap() error { return e.Err }

func noAnswer(host string, err error) error {
	// The URL in this wrapper would only make the message long.
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	return &NoAnswer{Host: host, Err: err}
}

// refusal reads an error reply. Snowflake has been seen to put the code under
// either of two keys, as a bare string, as a number, or nowhere.
func refusal(resp *http.Response, body []byte) *Refusal {
	r := &Refusal{Status: resp.StatusCode}
	var fields struct {
		Code      looseString `json:"code"`
		ErrorCode looseString `json:"error_code"`
		Message   looseString `json:"message"`
	}
	if json.Unmarshal(body, &fields) == nil {
		r.Code, r.Message = string(cmp.Or(fields.Code, fields.ErrorCode)), clip(string(fields.Message))
	} else if json.Unmarshal(body, &r.Code) != nil {
		r.Message = clip(strings.Join(strings.Fields(string(body)), " "))
	}

	after := resp.Header.Get("Retry-After")
	if seconds, err := strconv.Atoi(after); err == nil {
		r.RetryAfter = time.Duration(seconds) * time.Second
	} else if when, err := http.ParseTime(after); err == nil {
		r.RetryAfter = time.Until(when)
	}
	r.RetryAfter = min(max(r.RetryAfter, 0), maxRetryAfter)
	return r
}

// maxRetryAfter keeps one odd header from parking a partition for hours.
const maxRetryAfter = 5 * time.Minute

// clip keeps a proxy's whole error page out of messages.
func clip(text string) string {
	const maxBytes = 300
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes], "") + "…"
}

// looseString is text that Snowflake sends as a string, a number or null.
type looseString string

func (l *looseString) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(l)) != nil {
		*l = looseString(data)
	}
	return nil
}

func (l looseString) int() int64 {
	n, _ := strconv.ParseInt(string(l), 10, 64)
	return n
}
