package snow

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"evsnow/engine/internal/dev/standin/snow/sqltext"
)

// A session is a SQL connection.
type session struct {
	*Server
	warehouse            string
	indent, manualCommit bool
	// mostRows cuts each result short, if it is above 0.
	mostRows int
	account  *parameters
	// aborted tells the statement under way to give up.
	aborted atomic.Bool

	// mu keeps the session to one statement at a time.
	mu sync.Mutex
	// The driver repeats a request whose reply was lost, under the same id. It must not run twice.
	lastRequest  string
	lastReply    any
	transaction  *transaction
	inDML, ended bool
	resultID     string
	// awaitsCommit says that the DML under way does not commit by itself, so its changes go into uncommitted.
	awaitsCommit bool
	uncommitted  []func()
	// temporary has the session's own tables, which can only be selected from.
	temporary map[objectName]result
}

func (s *Server) sqlEndpoints() []endpoint {
	params := []string{"request_guid", "retryReason", "clientStartTime", "databaseName", "schemaName", "warehouse", "roleName", "delete"}
	toSession := func(do func(token string, found *session)) func(*call) (action, error) {
		return func(c *call) (action, error) {
			return func() (any, error) {
				if found, ok := s.sessions.Load(sessionToken(c.http)); ok {
					do(sessionToken(c.http), found.(*session))
				}
				return succeed(nil), nil
			}, nil
		}
	}
	account := &parameters{}
	return []endpoint{
		{Login, "POST /session/v1/login-request", typeJSON, params, func(c *call) (action, error) { return s.login(c, account) }},
		{Query, "POST /queries/v1/query-request", typeJSON, params, s.query},
		{Chunk, "GET /results/{result}/{chunk}", "", params, s.chunk},
		{
			Logout, "POST /queries/v1/abort-request", typeJSON, params,
			toSession(func(_ string, found *session) { found.aborted.Store(true) }),
		},
		{Logout, "POST /session", typeJSON, params, toSession(func(token string, found *session) {
			s.sessions.Delete(token)
			found.end()
		})},
	}
}

func succeed(data any) map[string]any { return map[string]any{"success": true, "data": data} }

// A failure on these endpoints is an HTTP 200.
func failure(e *sqltext.Error) action {
	return func() (any, error) {
		return map[string]any{"success": false, "code": e.Code, "message": e.Message, "data": map[string]string{"sqlState": e.State}}, nil
	}
}

func sessionToken(r *http.Request) string {
	return strings.Trim(strings.TrimPrefix(r.Header.Get("Authorization"), "Snowflake Token="), `"`)
}

func (s *Server) login(c *call, account *parameters) (action, error) {
	var body struct {
		Data struct {
			Authenticator, Token, Provider string
			Parameters                     map[string]any `json:"SESSION_PARAMETERS"`
		}
	}
	if err := json.Unmarshal(c.body, &body); err != nil {
		return nil, badRequest("The body is malformed: %v.", err)
	}
	check := s.auth.checkJWT
	switch body.Data.Authenticator {
	case string(accessToken):
		check = s.auth.checkPAT
	case "WORKLOAD_IDENTITY":
		check = func(token string) error { return s.auth.checkIdentity(body.Data.Provider, token) }
	}
	if err := check(body.Data.Token); err != nil {
		return failure(&sqltext.Error{Code: codeBadJWT, Message: err.Error()}), nil
	}
	if role := strings.Trim(c.query.Get("roleName"), `"`); !s.auth.mayStream(role) {
		return failure(&sqltext.Error{
			Code: "390189", Message: "Role '" + role + "' specified in the connect string does not exist or not authorized.",
		}), nil
	}
	return func() (any, error) {
		token := rand.Text()
		parameter := func(name string) string { return account.inherit(body.Data.Parameters, name) }
		mostRows, _ := strconv.Atoi(parameter("ROWS_PER_RESULTSET"))
		s.sessions.Store(token, &session{
			Server: s, warehouse: strings.ToUpper(strings.Trim(c.query.Get("warehouse"), `"`)),
			indent: parameter("JSON_INDENT") != "0", manualCommit: parameter("AUTOCOMMIT") == "false", mostRows: mostRows, account: account,
		})
		return succeed(map[string]any{"token": token, "masterToken": rand.Text(), "sessionId": 1}), nil
	}, nil
}

// EndSessions makes every SQL connection fail until it has logged in again, as after hours of idling.
func (s *Server) EndSessions() {
	s.sessions.Range(func(token, found any) bool {
		s.sessions.Delete(token)
		found.(*session).end()
		return true
	})
}

var errSessionEnded = &sqltext.Error{Code: "390114", Message: "Authentication token has expired.  The user must authenticate again."}

func (s *Server) query(c *call) (action, error) {
	found, ok := s.sessions.Load(sessionToken(c.http))
	if !ok {
		return failure(errSessionEnded), nil
	}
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
	return func() (any, error) { return found.(*session).answer(c.RequestID, c.SQL, binds), nil }, nil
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
		var r result
		s.lastRequest = requestID
		if e := sqltext.Catch(func() { r = s.run(text, binds) }); e != nil {
			s.lastReply, _ = failure(e)()
		} else {
			s.lastReply = succeed(s.wire(r))
		}
	}
	return s.lastReply
}

// Exec runs statements in one session as an administrator would, and returns the last one's rows as text.
// It panics on a mistake in the calling code.
func (s *Server) Exec(statements ...string) (rows [][]string) {
	var r result
	own := &session{Server: s, warehouse: Warehouse}
	for _, text := range statements {
		if e := sqltext.Catch(func() { r = own.run(text, nil) }); e != nil {
			panic("snow: " + e.Message)
		}
	}
	for _, values := range r.rows {
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = sqltext.Text(value)
		}
		rows = append(rows, row)
	}
	return rows
}

func (s *session) run(text string, binds []any) result {
	done := result{columns: []string{"status"}, rows: [][]any{{"Statement executed successfully."}}}
	switch p := sqltext.Parse(text, binds); {
	case p.Take("BEGIN"):
		p.End()
		s.begin()
		return done
	case p.Take("COMMIT"):
		p.End()
		s.finish(true)
		return done
	case p.Take("ROLLBACK"):
		p.End()
		s.finish(false)
		return done
	case text == "SELECT CURRENT_TRANSACTION()":
		return s.currentTransaction()
	case p.Take("SELECT SYSTEM$STREAM_HAS_DATA ("):
		return s.hasData(p)
	case p.Take("SELECT"):
		r := s.selection(p)
		p.End()
		if s.mostRows > 0 {
			r.rows = r.rows[:min(len(r.rows), s.mostRows)]
		}
		return r
	case s.account != nil && p.Take("ALTER ACCOUNT SET"):
		s.account.set(p)
		return done
	case p.Take("INSERT INTO"):
		return s.dml(func() result { return s.insert(p) })
	case p.Take("UPDATE"):
		return s.dml(func() result { return s.update(p) })
	case p.Take("DELETE FROM"):
		return s.dml(func() result { return s.delete(p) })
	case p.Take("MERGE INTO"):
		return s.dml(func() result { return s.merge(p) })
	case p.Take("CREATE OR REPLACE TEMPORARY TABLE"):
		s.finish(true)
		s.createTemporary(p)
		return done
	case p.Take("CREATE"):
		// DDL commits.
		s.finish(true)
		s.create(p, text)
		return done
	case p.Take("ALTER"):
		s.finish(true)
		s.alter(p)
		return done
	case p.Take("PUT"):
		return s.put(p)
	case p.Take("LIST"):
		return s.list(p)
	case p.Take("REMOVE"):
		return s.remove(p)
	case p.Take("COPY INTO"):
		return s.dml(func() result { return s.copyInto(p) })
	case p.Take("SHOW"):
		return s.show(p)
	case p.Take("DESCRIBE TABLE"):
		return s.describe(p)
	default:
		p.Unexpected()
		return result{}
	}
}
