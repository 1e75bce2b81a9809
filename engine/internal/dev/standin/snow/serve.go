package snow

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

const (
	typeJSON   = "application/json"
	typeNDJSON = "application/x-ndjson"
	typeForm   = "application/x-www-form-urlencoded"
)

// endpoint is one route. Serving has two steps so that a fault can come between
// them: prepare checks the request and changes nothing, and the action that it
// returns does the work. A scripted fault therefore never hides a malformed
// request, and is never spent on one.
type endpoint struct {
	op          Op
	pattern     string
	contentType string   // required of any body
	params      []string // allowed in the query, besides requestId and retryCount
	prepare     func(*call) (action, error)
}

// action returns a reply to be sent as JSON, unless it is bareText.
type action func() (reply any, err error)

// bareText is sent unquoted, and yet under a JSON content type, as the service
// does.
type bareText string

// call is a request that has passed the checks common to all endpoints.
type call struct {
	Request // what fault rules see; prepare completes it

	http  *http.Request
	query url.Values
	body  []byte // decompressed
}

func (s *Server) serve(e endpoint, w http.ResponseWriter, r *http.Request) {
	if !s.enter(e.op) {
		hangUp()
	}
	defer s.running.Done()

	reply, err := s.answer(e, r)
	if errors.Is(err, errNoReply) {
		hangUp()
	}
	status := http.StatusOK
	if err != nil {
		refused, ok := errors.AsType[*apiError](err)
		if !ok {
			refused = refuse(http.StatusInternalServerError, "", "%v", err)
		}
		maps.Copy(w.Header(), refused.header)
		status, reply = refused.status, refused
	}
	w.Header().Set("Content-Type", typeJSON)
	if e.op == Chunk {
		// Cloud storage serves those. Node's driver would parse anything that is called JSON.
		w.Header().Set("Content-Type", "binary/octet-stream")
	}
	w.WriteHeader(status)
	// A write fails only when the client has gone, leaving nobody to tell.
	if text, ok := reply.(bareText); ok {
		_, _ = io.WriteString(w, string(text))
	} else {
		_ = json.NewEncoder(w).Encode(reply)
	}
}

// hangUp ends the handler by closing the connection or, on HTTP/2, resetting
// the stream.
func hangUp() { panic(http.ErrAbortHandler) }

func (s *Server) answer(e endpoint, r *http.Request) (any, error) {
	c, err := s.admit(e, r)
	if err != nil {
		return nil, err
	}
	act, err := e.prepare(c)
	if err != nil {
		return nil, err
	}
	if fired := s.faults.match(c.Request); fired != nil {
		if fired.Rewrite != nil {
			c.Rows = fired.Rewrite(c.Rows)
		}
		return fired.apply(r.Context(), s.closing, act)
	}
	return act()
}

func (s *Server) admit(e endpoint, r *http.Request) (*call, error) {
	// The body comes first: a refusal sent while the client is still writing can
	// reach it as a reset instead.
	sent, err := readBody(r, s.bodyLimit.Load())
	if err != nil {
		return nil, err
	}
	accept := r.Header.Get("Accept")
	if e.op != Chunk && !strings.Contains(accept, typeJSON) && accept != "*/*" && accept != "application/snowflake" {
		return nil, refuse(http.StatusBadRequest, codeNoAccept, "Unsupported Accept header %q is specified.", accept)
	}
	if len(sent) > 0 {
		got := r.Header.Get("Content-Type")
		if media, _, err := mime.ParseMediaType(got); err != nil || media != e.contentType {
			return nil, badRequest("Content-Type is %q, not %q.", got, e.contentType)
		}
	}
	c := &call{Request: Request{Op: e.op}, http: r}
	if err := c.readQuery(e.params); err != nil {
		return nil, err
	}
	if c.body, err = decompress(sent, r.Header.Get("Content-Encoding")); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *call) readQuery(allowed []string) (err error) {
	if c.query, err = url.ParseQuery(c.http.URL.RawQuery); err != nil {
		return badRequest("The query is malformed: %v.", err)
	}
	for name, values := range c.query {
		if len(values) > 1 {
			return badRequest("Parameter %s is repeated.", name)
		}
		switch value := values[0]; {
		case name == "requestId":
			// Validate alone would also pass braces, a URN or missing hyphens.
			if len(value) != len(uuid.Nil.String()) || uuid.Validate(value) != nil {
				return badRequest("requestId %q is not a UUID.", value)
			}
			c.RequestID = value
		case name == "retryCount":
			c.RetryCount, err = strconv.Atoi(value)
			if err != nil || c.RetryCount < 0 {
				return badRequest("retryCount %q is not a count.", value)
			}
		case !slices.Contains(allowed, name):
			return badRequest("Parameter %s is not allowed on this request.", name)
		}
	}
	return nil
}
