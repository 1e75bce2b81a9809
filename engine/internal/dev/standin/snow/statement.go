package snow

import (
	"cmp"

	"evsnow/engine/internal/dev/standin/snow/sqltext"
)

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
	p := sqltext.Parse(text, binds)
	p.Context = s.contextFunctions()
	switch {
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
	case p.Take("SELECT SYSTEM$STREAM_HAS_DATA ("):
		return s.hasData(p)
	case p.Take("SELECT"):
		r := s.selection(p)
		p.End()
		r.selected = true
		if s.mostRows > 0 {
			r.rows = r.rows[:min(len(r.rows), s.mostRows)]
		}
		return r
	case p.Take("USE"):
		s.use(p)
		return done
	case p.Take("GRANT"):
		s.grant(p)
		return done
	case p.Take("ALTER SESSION SET"):
		s.set(assignedParameter(p))
		return done
	case !s.isAdministrator() && p.Take("ALTER ACCOUNT SET"):
		s.account.values.Store(assignedParameter(p))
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
	case p.Take("DESCRIBE TABLE"), p.Take("DESC TABLE"):
		return s.describe(p)
	default:
		p.Unexpected()
		return result{}
	}
}

func (s *session) contextFunctions() map[string]any {
	text := func(value string) any { return nullUnless(value != "", value) }
	return map[string]any{
		"CURRENT_TRANSACTION": s.currentTransaction(), "CURRENT_VERSION": text("sandbox"),
		"CURRENT_USER": text(s.opts.User), "CURRENT_ROLE": text(cmp.Or(s.role, "PUBLIC")), "CURRENT_WAREHOUSE": text(s.warehouse),
		"CURRENT_DATABASE": text(s.current.db), "CURRENT_SCHEMA": text(s.current.schema),
	}
}
