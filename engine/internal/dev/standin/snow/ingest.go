package snow

import (
	"cmp"
	"net/http"
	"strings"
	"time"
)

func (s *Server) ingestEndpoints() []endpoint {
	const (
		control = " /v2/streaming/databases/{db}/schemas/{schema}"
		data    = " /v2/streaming/data/databases/{db}/schemas/{schema}"
		channel = "/pipes/{pipe}/channels/{channel}"
	)
	tokens := []string{"continuationToken", "startOffsetToken", "endOffsetToken", "offsetToken"}
	return []endpoint{
		{Open, "PUT" + control + channel, typeJSON, nil, s.onPipe(s.open)},
		{Drop, "DELETE" + control + channel, typeJSON, nil, s.onPipe(s.drop)},
		{Status, "POST" + control + "/pipes/{pipe}", typeJSON, nil, s.onPipe(s.status)},
		{Append, "POST" + data + channel + "/rows", typeNDJSON, tokens, s.onPipe(s.appendNamed)},
		{Elastic, "POST" + data + "/pipes/{pipe}/channels/ELASTIC/rows", typeNDJSON, nil, s.onPipe(s.appendElastic)},
		{Elastic, "POST" + data + "/tables/{table}/rows", typeNDJSON, nil, s.onPipe(s.appendElastic)},
	}
}

// onPipe does what the ingest endpoints share: it reads the names in the path,
// and checks the credential and its role.
func (s *Server) onPipe(prepare func(*call, objectName) (action, error)) func(*call) (action, error) {
	return func(c *call) (action, error) {
		name := c.http.PathValue("pipe")
		if c.Op == Status {
			// A route cannot match part of a path segment.
			var ok bool
			name, ok = strings.CutSuffix(name, ":bulk-channel-status")
			if !ok {
				return nil, refuse(http.StatusNotFound, "", "There is no such endpoint.")
			}
		}
		pipe := objectName{schemaName{stored(c.http.PathValue("db")), stored(c.http.PathValue("schema"))}, stored(name)}
		if table := c.http.PathValue("table"); table != "" {
			pipe.name = stored(table) + defaultPipeSuffix
		}
		c.Pipe, c.Channel = pipe.name, strings.ToUpper(c.http.PathValue("channel"))

		role, err := s.auth.authenticate(c.http.Header, scopedToken, keyPairJWT, accessToken)
		if err != nil {
			return nil, err
		}
		if !s.auth.mayStream(role) || !s.catalog.mayStreamInto(pipe) {
			return nil, notFound(codeNoPipe, "Pipe", pipe.String())
		}
		return prepare(c, pipe)
	}
}

func (s *Server) open(c *call, pipe objectName) (action, error) {
	var body struct {
		Offset  *string `json:"offset_token"`
		Guarded bool    `json:"fail_on_uncommitted_rows"`
	}
	if err := decodeBody(c.body, &body); err != nil {
		return nil, err
	}
	if c.Channel == elasticChannel {
		return nil, badRequest("The channel name %s is reserved.", elasticChannel)
	}
	return func() (any, error) {
		state, err := s.catalog.openChannel(pipe, c.Channel, body.Offset, body.Guarded)
		if err != nil {
			return nil, err
		}
		status := s.statusReply(Open, pipe, state)
		return map[string]any{"next_continuation_token": state.next.String(), "channel_status": status}, nil
	}, nil
}

func (s *Server) drop(c *call, pipe objectName) (action, error) {
	var body struct {
		Guarded bool `json:"fail_on_uncommitted_rows"`
	}
	if len(c.body) > 0 {
		if err := decodeBody(c.body, &body); err != nil {
			return nil, err
		}
	}
	return func() (any, error) {
		return bareText(""), s.catalog.dropChannel(pipe, c.Channel, body.Guarded)
	}, nil
}

func (s *Server) status(c *call, pipe objectName) (action, error) {
	var body struct {
		Names []string `json:"channel_names"`
	}
	if err := decodeBody(c.body, &body); err != nil {
		return nil, err
	}
	if len(body.Names) == 0 {
		return nil, badRequest("channel_names must name at least one channel.")
	}
	// The documentation calls these names case-sensitive, unlike those in a path.
	if !s.opts.DocumentedReplies {
		for i, name := range body.Names {
			body.Names[i] = strings.ToUpper(name)
		}
	}
	return func() (any, error) {
		states, err := s.catalog.channelStates(pipe, body.Names)
		if err != nil {
			return nil, err
		}
		statuses := make(map[string]any, len(states))
		for _, state := range states {
			statuses[state.name] = s.statusReply(Status, pipe, state)
		}
		return map[string]any{"channel_statuses": statuses}, nil
	}, nil
}

func (s *Server) appendNamed(c *call, pipe objectName) (action, error) {
	token, err := parseContinuation(c.query.Get("continuationToken"))
	if err != nil {
		return nil, err
	}
	if err := checkFraming(c.body); err != nil {
		return nil, err
	}
	c.Rows = c.body
	c.StartToken = c.query.Get("startOffsetToken")
	c.EndToken = cmp.Or(c.query.Get("endOffsetToken"), c.query.Get("offsetToken"))
	return func() (any, error) {
		next, reused, err := s.catalog.appendNamed(pipe, c.Channel, token, c.EndToken, c.Rows)
		if err != nil {
			return nil, err
		}
		if reused && s.opts.EchoReusedToken {
			next = token
		}
		reply := map[string]any{"next_continuation_token": next.String()}
		if !s.opts.DocumentedReplies {
			reply["status_code"], reply["message"] = 0, "Success"
		}
		return reply, nil
	}, nil
}

func (s *Server) appendElastic(c *call, pipe objectName) (action, error) {
	if err := checkFraming(c.body); err != nil {
		return nil, err
	}
	c.Channel, c.Rows = elasticChannel, c.body
	makeDefaultPipe := c.http.PathValue("table") != ""
	return func() (any, error) {
		err := s.catalog.appendElastic(pipe, makeDefaultPipe, c.Rows)
		if err == nil && s.opts.OnElastic != nil {
			s.opts.OnElastic(c.Rows)
		}
		return map[string]string{"message": "OK"}, err
	}, nil
}

// statusReply is a channel's status, whose fields differ a little between Open
// and Status.
func (s *Server) statusReply(op Op, pipe objectName, state channelState) map[string]any {
	healthy, errorCount := "SUCCESS", "rows_error_count"
	errorTimeKey, errorTime := "last_error_timestamp_ms", any(state.lastError.at.UnixMilli())
	if s.opts.DocumentedReplies {
		healthy = "ACTIVE"
		errorTimeKey, errorTime = "last_error_timestamp", state.lastError.at.UTC().Format(time.RFC3339Nano)
		if op == Status {
			errorCount = "rows_errors"
		}
	}
	failed := state.rejected > 0
	reply := map[string]any{
		"database_name":                       pipe.db,
		"schema_name":                         pipe.schema,
		"pipe_name":                           pipe.name,
		"channel_name":                        state.name,
		"channel_status_code":                 cmp.Or(state.invalid, healthy),
		"last_committed_offset_token":         state.offset,
		"rows_inserted":                       state.landed,
		"rows_parsed":                         state.landed + state.rejected,
		errorCount:                            state.rejected,
		"last_error_offset_upper_bound":       nullUnless(state.lastError.offset != "", state.lastError.offset),
		"last_error_message":                  nullUnless(failed, state.lastError.message),
		errorTimeKey:                          nullUnless(failed, errorTime),
		"snowflake_avg_processing_latency_ms": nullUnless(failed || state.landed > 0, s.opts.CommitDelay.Milliseconds()),
	}
	if op == Open {
		reply["created_on_ms"] = state.created.UnixMilli()
	}
	return reply
}

func nullUnless(known bool, value any) any {
	if known {
		return value
	}
	return nil
}
