package snowflake

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	"github.com/google/uuid"
)

// A FileReport is what Snowpipe says of one file.
type FileReport struct {
	Path string `json:"path"`
	// Status is LOAD_IN_PROGRESS, LOADED, PARTIALLY_LOADED or LOAD_FAILED.
	Status      string `json:"status"`
	FirstError  string `json:"firstError"`
	SystemError string `json:"systemError"`
}

// Reason is why the file was not loaded.
func (f FileReport) Reason() string { return clip(cmp.Or(f.FirstError, f.SystemError, f.Status)) }

// A Report is one page of files. If it is not Complete, some were left out.
type Report struct {
	Files    []FileReport `json:"files"`
	Complete looseBool    `json:"completeResult"`
	// NextMark continues a recent report, and RangeEnd a history.
	NextMark string    `json:"nextBeginMark"`
	RangeEnd time.Time `json:"rangeEndTime"`
}

// A looseBool is a Boolean in insertReport's reply, and a string in loadHistoryScan's.
type looseBool bool

func (b *looseBool) UnmarshalJSON(data []byte) error {
	var text looseString
	err := text.UnmarshalJSON(data)
	*b = text == "true"
	return err
}

// A File is one for a pipe to load. Its size, which helps Snowflake to plan, is 0 if it is not known.
type File struct {
	Path string `json:"path"`
	Size int    `json:"size,omitempty"`
}

// InsertFiles queues staged files. A path that the pipe has had before is ignored, and not reported again.
func (c *Client) InsertFiles(ctx context.Context, pipe Pipe, files ...File) error {
	body, err := json.Marshal(map[string]any{"files": files})
	if err != nil {
		return err
	}
	var reply struct {
		Unmatched []json.RawMessage `json:"unmatchedPatternFiles"`
	}
	insert := request{method: http.MethodPost, path: "insertFiles", query: url.Values{}, contentType: "application/json", body: body}
	err = c.snowpipe(ctx, pipe, insert, &reply)
	if err == nil && len(reply.Unmatched) > 0 {
		return &Refusal{Status: http.StatusOK, Message: "the pipe's PATTERN does not match the file"}
	}
	return err
}

// InsertReport returns what has happened since mark, or with none in the last ten minutes.
func (c *Client) InsertReport(ctx context.Context, pipe Pipe, mark string) (report Report, err error) {
	query := url.Values{}
	if mark != "" {
		query.Set("beginMark", mark)
	}
	err = c.snowpipe(ctx, pipe, request{method: http.MethodGet, path: "insertReport", query: query}, &report)
	return report, err
}

// LoadHistory returns the files loaded since a time. Snowflake allows it only every few minutes.
func (c *Client) LoadHistory(ctx context.Context, pipe Pipe, since time.Time) (report Report, err error) {
	query := url.Values{"startTimeInclusive": {since.UTC().Format("2006-01-02T15:04:05.000Z")}}
	err = c.snowpipe(ctx, pipe, request{method: http.MethodGet, path: "loadHistoryScan", query: query}, &report)
	return report, err
}

// snowpipe calls the account's own host, which takes the key-pair JWT itself.
func (c *Client) snowpipe(ctx context.Context, pipe Pipe, r request, out any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	r.path = "/v1/data/pipes/" + inPath(pipe.Database) + "." + inPath(pipe.Schema) + "." + inPath(pipe.Name()) + "/" + r.path
	r.query.Set("requestId", uuid.NewString())
	for refused := ""; ; {
		token, err := c.recentJWT(refused)
		if err != nil {
			return err
		}
		reply, err := c.do(ctx, c.options.URL.Host, r, token, "KEYPAIR_JWT")
		if err == nil {
			return decode(reply, out)
		}
		if refused != "" || !HasStatus(err, http.StatusUnauthorized) {
			return err
		}
		// The key may have been rotated since the token was signed.
		refused = token
	}
}

// recentJWT reuses a JWT, since reports are polled often and signing is slow. It renews it well within
// the minute for which Snowflake is sure to accept it, and at once if it is the refused one.
func (c *Client) recentJWT(refused string) (token string, err error) {
	const reuse = 15 * time.Second
	c.signing.Lock()
	defer c.signing.Unlock()
	if time.Since(c.signed) > reuse || c.jwt == refused {
		if c.jwt, err = c.signJWT(); err != nil {
			return "", err
		}
		// By the wall clock, which goes on while a machine sleeps.
		c.signed = time.Now().Round(0)
	}
	return c.jwt, nil
}
