package snowflake

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"
)

func TestEveryKnownShapeOfRefusal(t *testing.T) {
	for body, want := range map[string]string{
		`{"code":"A","message":"m"}`:    "HTTP 400 A: m",
		`{"error_code":"A"}`:            "HTTP 400 A",
		`{"code":null,"error_code":39}`: "HTTP 400 39",
		`"A"`:                           "HTTP 400 A",
		"<html>\n Bad\n</html>":         "HTTP 400: <html> Bad </html>",
		``:                              "HTTP 400",
	} {
		got := refusal(&http.Response{StatusCode: http.StatusBadRequest, Header: http.Header{"Retry-After": {"7"}}}, []byte(body))
		if got.Error() != want || got.RetryAfter != 7*time.Second {
			t.Errorf("%s: got %q after %s, want %q", body, got, got.RetryAfter, want)
		}
	}
}

func TestEveryKnownShapeOfOneValue(t *testing.T) {
	for _, reply := range []string{"a.b\n", `"a.b"`, `{"token":"a.b"}`, `{"access_token":"a.b","expires_in":600}`} {
		if got := textOf([]byte(reply), "token", "access_token"); got != "a.b" {
			t.Errorf("%s: got %q", reply, got)
		}
	}
}

func TestNamesStayTextInPaths(t *testing.T) {
	pipe := Pipe{Database: "A/B", Schema: "c?d", Table: "e#f;'"}
	const want = "databases/%22A%2FB%22/schemas/%22c%3Fd%22/pipes/%22e%23f%3B%27-STREAMING%22/channels/g%20h"
	if got := pipe.channelPath("g h"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAReplyOf200MayStillBeAFailure(t *testing.T) {
	for body, want := range map[string]bool{
		`{"message":"OK"}`: false, `{"status_code":0}`: false, `{"status_code":"10"}`: true, `{"success":false}`: true,
	} {
		var reply appendReply
		if err := decode([]byte(body), &reply); err != nil || reply.failed() != want {
			t.Errorf("%s: %+v, %v", body, reply, err)
		}
	}
}

func TestAReasonKeepsNothingOfItsRow(t *testing.T) {
	for reason, want := range map[string]string{
		"Failed to cast variant value {\"a\": 1} to FIXED":          "Failed to cast variant value <redacted> to FIXED",
		"User character length limit (3) exceeded by string 'it's'": "User character length limit (3) exceeded by string <redacted>",
		"Can't parse 'cut short":                                    "Can't parse <redacted>",
		"NULL result in a non-nullable column":                      "NULL result in a non-nullable column",
	} {
		if got := Redact(reason); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func FuzzReplies(f *testing.F) {
	f.Add(`{"channel_status_code":"ACTIVE","last_committed_offset_token":null,"rows_errors":"3","last_error_timestamp":{}}`, "-1")
	f.Add(`{"code":[],"message":1}`, "99999999999999")
	f.Fuzz(func(t *testing.T, body, retryAfter string) {
		r := refusal(&http.Response{Header: http.Header{"Retry-After": {retryAfter}}}, []byte(body))
		if r.RetryAfter < 0 || r.RetryAfter > maxRetryAfter || len(r.Message) > 400 {
			t.Errorf("%+v", r)
		}
		// No field of an unexpected type may cost a status its other fields.
		var object map[string]json.RawMessage
		var status ChannelStatus
		if err := json.Unmarshal([]byte(body), &status); err != nil && json.Unmarshal([]byte(body), &object) == nil {
			t.Errorf("%s: %v", body, err)
		}
	})
}
