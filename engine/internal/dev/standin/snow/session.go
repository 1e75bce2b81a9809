package snow

import (
	"encoding/json"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"evsnow/engine/internal/dev/standin/snow/sqltext"
)

// A session is a SQL connection.
type session struct {
	*Server
	master, role, warehouse string
	// current completes the names that are not qualified.
	current                          schemaName
	indent, manualCommit, takesArrow bool
	// mostRows cuts each result short, if it is above 0.
	mostRows int
	account  *parameters
	// aborted tells the statement under way to give up.
	aborted atomic.Bool

	// mu keeps the session to one statement at a time.
	mu sync.Mutex
	// The driver repeats a request whose reply was lost, under the same id. It must not run twice.
	lastRequest          string
	lastReply            any
	transaction          *transaction
	inDML, ended, polled bool
	resultID             string
	// awaitsCommit says that the DML under way does not commit by itself, so its changes go into uncommitted.
	awaitsCommit bool
	uncommitted  []func()
	// temporary has the session's own tables, which can only be selected from.
	temporary map[objectName]result
}

func (s *Server) sqlEndpoints() []endpoint {
	params := []string{
		"request_guid", "request_id", "retryReason", "clientStartTime", "databaseName", "schemaName", "warehouse", "roleName", "delete",
	}
	acknowledge := func(do func(*session)) func(*call) (action, error) {
		return func(c *call) (action, error) {
			return func() (any, error) {
				if found, _ := s.sessionOf(c.http); found != nil {
					do(found)
				}
				return succeed(nil), nil
			}, nil
		}
	}
	poll := func(_ *call, found *session) (action, error) {
		return func() (any, error) { return found.poll(), nil }, nil
	}
	account := &parameters{}
	return []endpoint{
		{Login, "POST /session/v1/login-request", typeJSON, params, func(c *call) (action, error) { return s.login(c, account) }},
		{Renew, "POST /session/token-request", typeJSON, params, s.renew},
		{Query, "POST /queries/v1/query-request", typeJSON, params, s.inSession(s.query)},
		{Poll, "GET /queries/{id}/result", "", params, s.inSession(poll)},
		{Chunk, "GET /results/{result}/{chunk}", "", params, s.chunk},
		{Logout, "POST /queries/v1/abort-request", typeJSON, params, acknowledge(func(found *session) { found.aborted.Store(true) })},
		{Logout, "POST /session", typeJSON, params, acknowledge(func(found *session) {
			s.sessions.Delete(found.master)
			found.end()
		})},
	}
}

func succeed(data any) map[string]any {
	return map[string]any{"success": true, "code": nil, "message": nil, "data": data}
}

// A failure on these endpoints is an HTTP 200.
func failure(e *sqltext.Error) action {
	return func() (any, error) {
		data := map[string]string{"sqlState": e.State, "errorCode": e.Code, "queryId": uuid.NewString()}
		return map[string]any{"success": false, "code": e.Code, "message": e.Message, "data": data}, nil
	}
}

func (s *Server) query(c *call, found *session) (action, error) {
	var body struct {
		SQLText  string
		Bindings map[string]struct {
			Type  string
			Value *string
		}
	}
	if err := json.Unmarshal(c.body, &body); err != nil {
		return nil, badRequest("The body is malformed: %v.", err)
	}
	binds := make([]any, len(body.Bindings))
	for i := range binds {
		switch b := body.Bindings[strconv.Itoa(i+1)]; {
		case b.Value == nil:
		case b.Type == "FIXED" || b.Type == "REAL":
			binds[i] = sqltext.Number(*b.Value)
		case b.Type == "TEXT":
			binds[i] = *b.Value
		default:
			return nil, badRequest("A binding of type %s is not supported.", b.Type)
		}
	}
	c.SQL = body.SQLText
	return func() (any, error) {
		reply := found.answer(c.RequestID, c.SQL, binds)
		if s.opts.SlowStatements {
			return inProgress(), nil
		}
		return reply, nil
	}, nil
}

func (s *session) answer(requestID, text string, binds []any) any {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		s.lastReply, _ = failure(errSessionEnded)()
	} else if requestID == "" || requestID != s.lastRequest {
		s.aborted.Store(false)
		s.setIdle(time.Time{})
		defer func() { s.setIdle(time.Now()) }()
		s.lastRequest = requestID
		if e := sqltext.Catch(func() { s.lastReply = succeed(s.wire(s.run(text, binds))) }); e != nil {
			s.lastReply, _ = failure(e)()
		}
	}
	return s.lastReply
}

// poll says "in progress" once more, and then gives the reply of the session's last statement.
func (s *session) poll() any {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.polled = !s.polled; s.polled {
		return inProgress()
	}
	return s.lastReply
}

func inProgress() map[string]any {
	id := uuid.NewString()
	reply := succeed(map[string]any{"queryId": id, "getResultUrl": "/queries/" + id + "/result"})
	reply["code"], reply["message"] = "333333", "Asynchronous execution in progress."
	return reply
}
