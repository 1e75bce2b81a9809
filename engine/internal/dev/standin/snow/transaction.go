package snow

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"evsnow/engine/internal/dev/standin/snow/sqltext"
)

// A transaction holds streams, and is guarded by the catalog. Its changes to tables wait in its session: they lock
// nothing, and no statement sees them before the commit, not even its own.
type transaction struct {
	// began is the catalog's clock at its start.
	began  int64
	opened time.Time
	locks  []*Stream
	// idleSince is zero while one of its statements runs.
	idleSince time.Time
	aborted   bool
}

// begin does nothing within a transaction, as in Snowflake.
func (s *session) begin() {
	s.catalog.mu.Lock()
	defer s.catalog.mu.Unlock()
	s.transaction = cmp.Or(s.transaction, &transaction{began: s.catalog.clock, opened: time.Now()})
}

// finish also does nothing outside one, or for one that was aborted.
func (s *session) finish(commit bool) {
	s.catalog.mu.Lock()
	if t := s.transaction; t != nil {
		t.finish(commit)
		commit = commit && !t.aborted
	}
	changes := s.uncommitted
	s.transaction, s.uncommitted = nil, nil
	s.catalog.mu.Unlock()
	if commit {
		for _, change := range changes {
			change()
		}
	}
}

// finish needs the catalog's lock. A commit moves each offset past every row that the transaction could see, whatever it selected.
func (t *transaction) finish(commit bool) {
	for _, stream := range t.locks {
		if commit {
			stream.unread = slices.DeleteFunc(stream.unread, func(e event) bool { return e.at <= t.began })
			stream.staleAfter = time.Now().Add(retention)
			if stream.misleads <= t.began {
				stream.misleads = 0
			}
		}
		stream.holder = nil
	}
	t.locks = nil
}

// dml runs a statement in the open transaction, or else in a new one, which commits by itself unless AUTOCOMMIT is off.
func (s *session) dml(run func() result) result {
	s.inDML = true
	defer func() { s.inDML = false }()
	s.awaitsCommit = s.transaction != nil || s.manualCommit
	s.begin()
	if s.awaitsCommit {
		return run()
	}
	defer s.finish(false)
	r := run()
	s.finish(true)
	return r
}

func (s *session) currentTransaction() any {
	s.catalog.mu.Lock()
	defer s.catalog.mu.Unlock()
	if t := s.transaction; t != nil && !t.aborted {
		return strconv.FormatInt(t.began, 10)
	}
	return nil
}

func (s *session) setIdle(since time.Time) {
	s.catalog.mu.Lock()
	defer s.catalog.mu.Unlock()
	if s.transaction != nil {
		s.transaction.idleSince = since
	}
}

// acquire waits for a stream's lock, and aborts a holder that has been idle for too long.
func (s *session) acquire(stream *Stream) {
	t := s.transaction
	for ticks := time.Tick(20 * time.Millisecond); ; {
		var held bool
		stream.locked(func() {
			idleLimit := cmp.Or(s.opts.IdleTransaction, 5*time.Minute)
			if h := stream.holder; h != nil && !h.idleSince.IsZero() && time.Since(h.idleSince) > idleLimit {
				h.aborted = true
				h.finish(false)
			}
			if stream.holder == nil {
				stream.holder, t.locks = t, append(t.locks, stream)
			}
			held = stream.holder == t
		})
		if held {
			return
		}
		select {
		case <-ticks:
			if !s.aborted.Load() {
				continue
			}
		case <-s.closing.Done():
		}
		sqltext.Fail("000604", "57014", "SQL execution canceled")
	}
}

// end rolls back, once any statement has given up.
func (s *session) end() {
	s.aborted.Store(true)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true
	s.finish(false)
	s.results.Delete(s.resultID)
}

const (
	transactionLife = 4 * time.Hour
	chunkLife       = 6 * time.Hour
)

// AgeSessions makes each open transaction and each large result so much older. A transaction of over four hours
// is rolled back, however busy it is, and the chunks of a result expire after six.
func (s *Server) AgeSessions(by time.Duration) {
	s.results.Range(func(_, found any) bool {
		found.(*chunks).age.Add(int64(by))
		return true
	})
	s.catalog.mu.Lock()
	defer s.catalog.mu.Unlock()
	for _, stream := range s.catalog.streams {
		t := stream.holder
		if t == nil {
			continue
		}
		if t.opened = t.opened.Add(-by); time.Since(t.opened) > transactionLife {
			t.aborted = true
			t.finish(false)
		}
	}
}
