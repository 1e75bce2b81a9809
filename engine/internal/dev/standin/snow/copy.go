package snow

import (
	"slices"
	"strconv"
	"time"

	"evsnow/engine/internal/dev/standin/snow/sqltext"
)

const (
	// fileOptions has NULL_IF, whose default would turn some text into NULL.
	fileOptions  = "FILE_FORMAT = ( TYPE = JSON NULL_IF = ( ) ) MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE"
	maxCopyFiles = 1000
)

// A fileLoad is one attempt at one file. It has failed if it has a reason.
type fileLoad struct {
	stage      *stage
	path, etag string
	rows       int
	reason     string
	at         time.Time
}

// readFile returns all of a file's rows, or none.
func readFile(service string, t *Table, st *stage, path string, f stagedFile, unreadable error) (fileLoad, load) {
	done := fileLoad{stage: st, path: path, etag: f.etag, at: time.Now()}
	if unreadable != nil {
		done.reason = "Remote file '" + st.reported(path) + "' was not found: " + unreadable.Error()
		return done, load{}
	}
	body, err := gunzip(f.body)
	if err != nil {
		done.reason = "Invalid data encountered during decompression for file: '" + path + "'"
		return done, load{}
	}
	byName, _ := newLoader(t, nil) // Only paths can be wrong.
	l := byName.parse(path, body)
	if len(l.rejections) > 0 {
		first := l.rejections[0]
		first.Service, first.At, done.reason = service, done.at, first.Message
		return done, load{fileErrors: []Rejection{first}}
	}
	done.rows = l.landed
	return done, l
}

// storeCopied keeps a file's rows, and its line of the load history: a rollback undoes both. It needs t.copying.
func (s *session) storeCopied(t *Table, done fileLoad, rows load) {
	store := func() {
		t.store(rows)
		t.copies[done.path] = append(t.copies[done.path], done)
	}
	if !s.awaitsCommit {
		store()
		return
	}
	s.uncommitted = append(s.uncommitted, func() {
		t.copying.Lock()
		defer t.copying.Unlock()
		store()
	})
}

func (s *session) copyInto(p *sqltext.Parser) result {
	t := s.table(p, "INSERT")
	p.Need("FROM")
	st, folder := func() (*stage, string) {
		s.catalog.mu.Lock()
		defer s.catalog.mu.Unlock()
		return s.stageAt(p, "READ")
	}()
	p.Need("FILES =")
	names := sqltext.Bracketed(p, p.Text)
	p.Need(fileOptions + " ON_ERROR = SKIP_FILE")
	p.End()
	if len(names) > maxCopyFiles {
		sqltext.Fail("001795", "42601",
			"SQL compilation error: maximum number of expressions in a list exceeded, expected at most %d", maxCopyFiles)
	}

	t.copying.Lock()
	defer t.copying.Unlock()
	r := result{columns: []string{"file", "status", "rows_loaded", "errors_seen", "first_error"}}
	for _, name := range names {
		path := folder + name
		f, err := s.readStaged(st, path)
		alreadyLoaded := func(l fileLoad) bool { return err == nil && l.stage == st && l.etag == f.etag && l.reason == "" }
		if slices.ContainsFunc(t.copies[path], alreadyLoaded) {
			if !s.opts.DocumentedReplies {
				r.rows = append(r.rows, []any{st.reported(path), "LOAD_SKIPPED", number(0), number(1), "File was loaded before."})
			}
			continue
		}
		done, rows := readFile("copy", t, st, path, f, err)
		s.storeCopied(t, done, rows)
		if done.reason != "" {
			r.rows = append(r.rows, []any{st.reported(path), "LOAD_FAILED", number(0), number(1), done.reason})
		} else {
			r.rows = append(r.rows, []any{st.reported(path), "LOADED", number(done.rows), number(0), nil})
		}
	}
	if r.rows == nil {
		return result{columns: []string{"status"}, rows: [][]any{{"Copy executed with 0 files processed."}}}
	}
	return r
}

func number(n int) sqltext.Number { return sqltext.Number(strconv.Itoa(n)) }

// copyHistory runs what follows FROM TABLE (.
func (s *session) copyHistory(p *sqltext.Parser) relation {
	p.Name()
	p.Need(". INFORMATION_SCHEMA . COPY_HISTORY ( TABLE_NAME =>")
	t := s.table(sqltext.Parse(p.Text(), nil), "INSERT")
	p.Need(", START_TIME =>")
	since, _ := p.Expression()(noColumns).(time.Time)
	p.Need(") )")
	if time.Since(since) > 14*24*time.Hour {
		sqltext.Fail("090203", "22023", "Cannot retrieve data from more than 14 days ago.")
	}
	t.copying.Lock()
	defer t.copying.Unlock()
	r := result{columns: []string{"FILE_NAME", "STATUS", "FIRST_ERROR_MESSAGE"}}
	for _, loads := range t.copies {
		for _, l := range loads {
			if l.at.After(since) {
				status := "Loaded"
				if l.reason != "" {
					status = "Load failed"
				}
				r.rows = append(r.rows, []any{l.path, status, l.reason})
			}
		}
	}
	return r.relation()
}
