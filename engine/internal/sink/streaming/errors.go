package streaming

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"evsnow/engine/internal/client/catalog"
	"evsnow/engine/internal/client/snowflake"
	"evsnow/engine/internal/flow"
)

// A step is what the sink was doing when an error came. The same answer can call for a reopen on an open channel, and be fatal at an open.
type step int

const (
	opening step = iota
	usingNamed
	appendingElastic
)

// explain turns an error from the client into a [flow.Error].
func (s *Sink) explain(err error, during step) *flow.Error {
	return snowflake.ExplainREST(err, func(r *snowflake.Refusal) flow.Error { return s.explainRefusal(r, during) })
}

func (s *Sink) explainRefusal(r *snowflake.Refusal, during step) flow.Error {
	switch status, code := r.Status, r.Code; {
	case status == http.StatusForbidden:
		return flow.Error{What: "the role may not write to pipe " + s.Pipe.String(), Next: s.grantAdvice()}
	case isMissing(code):
		e := flow.Error{
			What: s.missing(code) + " does not exist, or the role may not use it",
			Next: "Correct its name, or create it: see evsnow plan and evsnow apply. " + s.grantAdvice(),
		}
		if during == usingNamed {
			// The table may only have been replaced. If not, the open fails the same way.
			e.Reaction = flow.Reopen
		}
		return e
	case status == http.StatusRequestEntityTooLarge:
		return flow.Error{
			Reaction: flow.Shrink, What: "Snowflake, or a proxy, refused a request as too large",
			Next: "Its rows are sent in smaller ones",
		}
	case code == "ERR_OPEN_CHANNEL_IN_PROGRESS" || code == "ERR_CHANNEL_HAS_UNCOMMITTED_DATA":
		return flow.Error{Reaction: flow.Retry, What: "a channel is busy"}
	case code == "ERR_PIPE_IN_INVALID_STATE":
		return flow.Error{
			What: "pipe " + s.Pipe.String() + " is not usable",
			Next: "Look at SHOW PIPES for the reason, and make the pipe again",
		}
	case strings.HasPrefix(code, "ERR_CHANNEL_SCHEMA_EVOLUTION_"):
		return flow.Error{
			What: "Snowflake cannot add these rows' keys to the table as columns",
			Next: "Add the columns yourself, or turn ENABLE_SCHEMA_EVOLUTION off",
		}
	case code == "STALE_CONTINUATION_TOKEN_SEQUENCER":
		return flow.Error{Reaction: flow.Reopen, Evicted: true, What: "a channel was opened by another writer", Next: reopenAdvice}
	case status == http.StatusOK, status == http.StatusConflict, code == "STALE_PIPE_CACHE", strings.HasPrefix(code, "ERR_CHANNEL_"):
		return flow.Error{Reaction: flow.Reopen, What: "a channel was invalidated", Next: reopenAdvice}
	}
	return flow.Error{
		Unforeseen: true, What: "Snowflake refused a request to pipe " + s.Pipe.String(),
		Next: "Check the pipe and its table; if they are right, report this as a bug",
	}
}

const reopenAdvice = "It is reopened, and what was not committed is sent again"

func isMissing(code string) bool {
	return strings.Contains(code, "_DOES_NOT_EXIST_") && !strings.HasPrefix(code, "ERR_CHANNEL_")
}

func (s *Sink) missing(code string) string {
	p := s.Pipe
	switch {
	case strings.HasPrefix(code, "ERR_SCHEMA_") || strings.HasPrefix(code, "ERR_DATABASE_"):
		return fmt.Sprintf("schema %s.%s", p.Database, p.Schema)
	case p.Custom == "":
		return fmt.Sprintf("table %s.%s.%s", p.Database, p.Schema, p.Table)
	case strings.HasPrefix(code, "ERR_TABLE_"):
		return "the table of pipe " + p.String()
	}
	return "pipe " + p.String()
}

// grantAdvice has every grant that streaming needs, since Snowflake does not say which is missing.
func (s *Sink) grantAdvice() string {
	if s.Table == nil {
		return "The role needs USAGE on the database and the schema, INSERT on the table, and OPERATE on the pipe"
	}
	var grants []string
	for _, o := range s.Table.Objects {
		grants = append(grants, o.Grants...)
	}
	return catalog.Advise(grants) + "; and with schema evolution, " + s.Table.EvolutionGrant()
}

// isTemporary reports whether an error may go away on a retry.
func isTemporary(ctx context.Context, err error) bool {
	e, ok := errors.AsType[*flow.Error](err)
	return err != nil && (ctx.Err() != nil || (ok && (e.Reaction == flow.Retry || e.Reaction == flow.Reopen)))
}
