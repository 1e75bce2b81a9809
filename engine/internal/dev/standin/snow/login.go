package snow

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"evsnow/engine/internal/dev/standin/snow/sqltext"
)

func (s *Server) login(c *call, account *parameters) (action, error) {
	var body struct {
		Data struct {
			Authenticator, Token, Provider string
			Client                         string         `json:"CLIENT_APP_ID"`
			Parameters                     map[string]any `json:"SESSION_PARAMETERS"`
		}
	}
	if err := json.Unmarshal(c.body, &body); err != nil {
		return nil, badRequest("The body is malformed: %v.", err)
	}
	if refused, ok := errors.AsType[*apiError](s.auth.checkAddress()); ok {
		return failure(&sqltext.Error{Code: refused.Code, Message: refused.Message}), nil
	}
	check := s.auth.checkJWT
	switch body.Data.Authenticator {
	case string(accessToken):
		check = s.auth.checkPAT
	case "OAUTH":
		check = s.auth.checkContainer
	case "WORKLOAD_IDENTITY":
		check = func(token string) error { return s.auth.checkIdentity(body.Data.Provider, token) }
	}
	if err := check(body.Data.Token); err != nil {
		return failure(&sqltext.Error{Code: codeBadJWT, Message: err.Error()}), nil
	}
	named := func(parameter string) string { return stored(c.query.Get(parameter)) }
	if role := named("roleName"); !s.auth.mayStream(role) {
		return failure(&sqltext.Error{
			Code: "390189", Message: "Role '" + role + "' specified in the connect string does not exist or not authorized.",
		}), nil
	}
	return func() (any, error) {
		made := &session{
			Server: s, account: account, master: rand.Text(), role: named("roleName"), warehouse: named("warehouse"),
			current: schemaName{named("databaseName"), named("schemaName")},
			// Node's driver reads only JSON.
			indent: true, takesArrow: body.Data.Client != "JavaScript",
		}
		account.values.Range(func(name, value any) bool { made.set(name, value); return true })
		for name, value := range body.Data.Parameters {
			made.set(strings.ToUpper(name), value)
		}
		s.sessions.Store(made.master, made)
		return succeed(map[string]any{
			"token": made.token(), "masterToken": made.master, "sessionId": 1, "validityInSeconds": 3600, "masterValidityInSeconds": 14400,
			"parameters": made.reportedParameters(), "sessionInfo": made.info(),
		}), nil
	}, nil
}

func (s *session) info() map[string]string {
	return map[string]string{"databaseName": s.current.db, "schemaName": s.current.schema, "warehouseName": s.warehouse, "roleName": s.role}
}

// token is the session token that is valid now. It begins with the master token, which renews it.
func (s *session) token() string {
	return s.master + "-" + strconv.FormatInt(s.auth.generation.Load(), 10)
}

var (
	errTokenExpired = &sqltext.Error{Code: "390112", Message: "Your session has expired. Please login again."}
	errSessionEnded = &sqltext.Error{Code: "390114", Message: "Authentication token has expired.  The user must authenticate again."}
)

// sessionOf returns the session that a request's token belongs to, or nil, and whether that token is still valid.
func (s *Server) sessionOf(r *http.Request) (_ *session, valid bool) {
	token := strings.Trim(strings.TrimPrefix(r.Header.Get("Authorization"), "Snowflake Token="), `"`)
	master, _, _ := strings.Cut(token, "-")
	found, ok := s.sessions.Load(master)
	if !ok {
		return nil, false
	}
	return found.(*session), token == found.(*session).token()
}

// inSession refuses a request whose session token has expired. The driver then asks for a renewal.
func (s *Server) inSession(prepare func(*call, *session) (action, error)) func(*call) (action, error) {
	return func(c *call) (action, error) {
		found, valid := s.sessionOf(c.http)
		switch {
		case found == nil && s.renewalRefusal.Load() == nil:
			return failure(errSessionEnded), nil
		case !valid:
			return failure(errTokenExpired), nil
		}
		return prepare(c, found)
	}
}

func (s *Server) renew(c *call) (action, error) {
	found, _ := s.sessionOf(c.http)
	if code := s.renewalRefusal.Load(); found == nil && code != nil {
		return failure(&sqltext.Error{Code: *code, Message: "The session cannot be renewed. The user must authenticate again."}), nil
	} else if found == nil {
		return failure(errSessionEnded), nil
	}
	return func() (any, error) {
		return succeed(map[string]any{
			"sessionToken": found.token(), "masterToken": found.master, "sessionId": 1, "validityInSecondsST": 3600, "validityInSecondsMT": 14400,
		}), nil
	}, nil
}

// EndSessions makes every SQL connection fail until it has logged in again, as after hours of idling.
func (s *Server) EndSessions() {
	s.sessions.Range(func(master, found any) bool {
		s.sessions.Delete(master)
		found.(*session).end()
		return true
	})
}

// RefuseRenewals is EndSessions for which a driver first tries a renewal, and gets this error code.
func (s *Server) RefuseRenewals(code string) {
	s.renewalRefusal.Store(&code)
	s.EndSessions()
}
