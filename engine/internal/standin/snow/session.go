package snow

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"evsnow/engine/internal/standin/snow/sqltext"
)

// A session is a SQL connection.
type session struct {
	*Server
	warehouse string

	// mu keeps the session to one statement at a time.
	mu sync.Mutex
	// The driver repeats a request whose reply was lost, under the same id. It must not run twice.
	lastRequest string
	lastReply   any
}

func (s *Server) sqlEndpoints() []endpoint {
	params := []string{"request_guid", "retryReason", "clientStartTime", "databaseName", "schemaName", "warehouse", "roleName", "delete"}
	done := func(*call) (action, error) { return func() (any, error) { return succeed(nil), nil }, nil }
	return []endpoint{
		{Login, "POST /session/v1/login-request", typeJSON, params, s.login},
		{Query, "POST /queries/v1/query-request", typeJSON, params, s.query},
		{Logout, "POST /queries/v1/abort-request", typeJSON, params, done},
		{Logout, "POST /session", typeJSON, params, func(c *call) (action, error) {
			s.sessions.Delete(sessionToken(c.http))
			return done(c)
		}},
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

func (s *Server) login(c *call) (action, error) {
	var body struct {
		Data struct{ Authenticator, Token string }
	}
	if err := json.Unmarshal(c.body, &body); err != nil {
		return nil, badRequest("The body is malformed: %v.", err)
	}
	check := s.auth.checkJWT
	if body.Data.Authenticator == string(accessToken) {
		check = s.auth.checkPAT
	}
	if err := check(body.Data.Token); err != nil {
		return failure(&sqltext.Error{Code: codeBadJWT, Message: err.Error()}), nil
	}
	if role := strings.Trim(c.query.Get("roleName"), `"`); !s.auth.mayStream(role) {
		return failure(&sqltext.Error{Code: "390189", Message: "Role '" + role + "' specified in the connect string does not exist or not authorized."}), nil
	}
	return func() (any, error) {
		token := rand.Text()
		s.sessions.Store(token, &session{Server: s, warehouse: strings.ToUpper(strings.Trim(c.query.Get("warehouse"), `"`))})
		return succeed(map[string]any{"token": token, "masterToken": rand.Text(), "sessionId": 1}), nil
	}, nil
}

// EndSessions makes every SQL connection fail until it has logged in again, as after hours of idling.
func (s *Server) EndSessions() { s.sessions.Clear() }

func (s *Server) query(c *call) (action, error) {
	found, ok := s.sessions.Load(sessionToken(c.http))
	if !ok {
		return failure(&sqltext.Error{Code: "390114", Message: "Authentication token has expired.  The user must authenticate again."}), nil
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
	if requestID == "" || requestID != s.lastRequest {
		var r result
		s.lastRequest = requestID
		if e := sqltext.Catch(func() { r = s.run(text, binds) }); e != nil {
			s.lastReply, _ = failure(e)()
		} else {
			s.lastReply = succeed(r.wire())
		}
	}
	return s.lastReply
}

// Exec runs a statement as an administrator would, and returns its rows as text. It panics on a mistake in the calling code.
func (s *Server) Exec(text string) (rows [][]string) {
	var r result
	if e := sqltext.Catch(func() { r = (&session{Server: s, warehouse: Warehouse}).run(text, nil) }); e != nil {
		panic("snow: " + e.Message)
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
	switch p := sqltext.Parse(text, binds); {
	case p.Take("SELECT"):
		r := s.selection(p)
		p.End()
		return r
	case p.Take("INSERT INTO"):
		return s.insert(p)
	case p.Take("UPDATE"):
		return s.update(p)
	case p.Take("DELETE FROM"):
		return s.delete(p)
	case p.Take("MERGE INTO"):
		return s.merge(p)
	case p.Take("CREATE"):
		s.create(p, text)
		return result{columns: []string{"status"}, rows: [][]any{{"Statement executed successfully."}}}
	case p.Take("PUT"):
		return s.put(p)
	case p.Take("LIST"):
		return s.list(p)
	case p.Take("REMOVE"):
		return s.remove(p)
	case p.Take("COPY INTO"):
		return s.copyInto(p)
	case p.Take("SHOW"):
		return s.show(p)
	case p.Take("DESCRIBE TABLE"):
		return s.describe(p)
	default:
		p.Unexpected()
		return result{}
	}
}

// A result is rows or, for DML, one row that counts those changed.
type result struct {
	columns []string
	rows    [][]any
	dml     bool
	// instructions take the place of all that, for a PUT.
	instructions map[string]any
}

func changed(n int) result {
	return result{columns: []string{"number of rows changed"}, rows: [][]any{{number(n)}}, dml: true}
}

func (r result) wire() map[string]any {
	if r.instructions != nil {
		return r.instructions
	}
	types, rows := make([]map[string]any, len(r.columns)), make([][]any, len(r.rows))
	for i, name := range r.columns {
		types[i] = map[string]any{"name": name, "type": "text", "nullable": true}
	}
	for n, row := range r.rows {
		rows[n] = make([]any, len(row))
		for i, value := range row {
			switch v := value.(type) {
			case nil:
			case sqltext.Number:
				if rows[n][i], types[i]["type"] = v, "fixed"; strings.Contains(string(v), ".") {
					types[i]["type"] = "real"
				}
			case time.Time:
				rows[n][i], types[i]["type"] = fmt.Sprintf("%d.%09d", v.Unix(), v.Nanosecond()), "timestamp_ltz"
			case sqltext.Variant:
				pretty := jsontext.Value(v)
				_ = pretty.Indent(jsontext.ReorderRawObjects(true)) // A variant is always valid.
				rows[n][i], types[i]["type"] = string(pretty), "variant"
			default:
				rows[n][i] = sqltext.Text(v)
			}
		}
	}
	data := map[string]any{"queryId": uuid.NewString(), "queryResultFormat": "json", "rowtype": types, "rowset": rows, "total": len(rows), "returned": len(rows)}
	if r.dml {
		data["statementTypeId"] = 0x3100
	}
	return data
}
