package snow

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

// Op is a kind of request.
type Op string

// The kinds of request.
const (
	Hostname Op = "hostname"
	Exchange Op = "exchange"
	Open     Op = "open"
	Append   Op = "append" // to a named channel
	Elastic  Op = "elastic"
	Status   Op = "status"
	Drop     Op = "drop"

	// These are Snowpipe's.
	InsertFiles Op = "insert files"
	Report      Op = "report"
	History     Op = "history"

	// These are the SQL driver's.
	Login  Op = "login"
	Query  Op = "query"
	Chunk  Op = "chunk"
	Logout Op = "logout"
	Renew  Op = "renew"
	Poll   Op = "poll"
)

// Request is what a Rule sees of a request.
type Request struct {
	Op Op
	// Pipe and Channel are unqualified and in upper case. An Elastic append to
	// a table goes through that table's default pipe.
	Pipe, Channel        string
	RequestID            string
	RetryCount           int
	StartToken, EndToken string
	// Rows is an append's body, decompressed. It may be kept but not changed.
	Rows []byte
	SQL  string
	// FileBytes is the sum of the sizes that an insertFiles gives.
	FileBytes int
}

// Rule scripts a fault. Rules see only requests that are well formed and
// authorized; the others are refused first.
type Rule struct {
	Op Op
	// When narrows the rule; nil matches every request of Op. It runs under no
	// lock, so it may use the Server, and may be called concurrently.
	When func(Request) bool
	// The rule passes the first Skip matches, then fires Times times, or until
	// it is removed if Times is zero.
	Skip, Times int
	// Chance is the probability that a match fires; zero means always.
	Chance float64

	// The rest is what happens, in this order.

	// Rewrite changes an append's rows, as the service never would. It is for testing what checks a table.
	Rewrite func(rows []byte) []byte
	// Delay postpones the request. It is acted on even if the client has given
	// up by then, like one that was slow on its way.
	Delay time.Duration
	// Hold keeps the request until Release or Remove. If the client goes away
	// first, it is never acted on.
	Hold bool
	// Status, if set, answers with this error instead of acting. An empty Code
	// leaves the code out of the body. RetryAfter is rounded up to seconds.
	Status     int
	Code       string
	RetryAfter time.Duration
	// LoseReply cuts the connection in place of the reply.
	LoseReply bool
}

// Fault is an injected Rule.
type Fault struct {
	rule      Rule
	faultList *faultList

	// Guarded by faultList.mu.
	skipped, fired int
	released       chan struct{} // closed and replaced by each Release
}

// faultList is the faults in force, in order of injection.
type faultList struct {
	mu     sync.Mutex
	faults []*Fault
	random *rand.Rand
}

func newFaultList(seed uint64) *faultList { return &faultList{random: rand.New(rand.NewPCG(seed, 0))} }

// Inject adds a rule. For each request at most one rule fires: the first, in
// order of injection, that matches and does not pass it.
func (s *Server) Inject(rule Rule) *Fault {
	f := &Fault{rule: rule, faultList: s.faults, released: make(chan struct{})}
	s.faults.mu.Lock()
	defer s.faults.mu.Unlock()
	s.faults.faults = append(s.faults.faults, f)
	return f
}

// Fired returns how many requests the rule has caught, counting those that it
// still delays or holds.
func (f *Fault) Fired() int {
	f.faultList.mu.Lock()
	defer f.faultList.mu.Unlock()
	return f.fired
}

// Release lets go of the requests caught so far. The rule stays in force, and
// holds any that it catches later.
func (f *Fault) Release() {
	f.faultList.mu.Lock()
	defer f.faultList.mu.Unlock()
	close(f.released)
	f.released = make(chan struct{})
}

// Remove ends the rule and releases what it holds.
func (f *Fault) Remove() {
	f.faultList.mu.Lock()
	f.faultList.retire(f)
	f.faultList.mu.Unlock()
	f.Release()
}

// retire needs s.mu.
func (s *faultList) retire(f *Fault) {
	s.faults = slices.DeleteFunc(s.faults, func(other *Fault) bool { return other == f })
}

// match returns nil if no rule fires.
func (s *faultList) match(r Request) *firing {
	s.mu.Lock()
	faults := slices.Clone(s.faults)
	s.mu.Unlock()
	for _, f := range faults {
		if f.rule.Op != r.Op || f.rule.When != nil && !f.rule.When(r) {
			continue
		}
		if fired := s.fire(f); fired != nil {
			return fired
		}
	}
	return nil
}

// fire returns nil if the fault passes this match.
func (s *faultList) fire(f *Fault) *firing {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !slices.Contains(s.faults, f): // retired while When ran
		return nil
	case f.skipped < f.rule.Skip:
		f.skipped++
		return nil
	case f.rule.Chance > 0 && s.random.Float64() >= f.rule.Chance:
		return nil
	}
	f.fired++
	if f.fired == f.rule.Times {
		s.retire(f)
	}
	return &firing{Rule: f.rule, released: f.released}
}

// firing is a rule at work on one request.
type firing struct {
	Rule
	released <-chan struct{}
}

// errNoReply means that the connection is to be cut.
var errNoReply = errors.New("no reply")

func (f *firing) apply(client, server context.Context, act action) (reply any, err error) {
	select {
	case <-time.After(f.Delay):
	case <-server.Done():
		return nil, errNoReply
	}
	if f.Hold {
		select {
		case <-f.released:
		case <-client.Done():
		case <-server.Done():
		}
		if client.Err() != nil || server.Err() != nil {
			return nil, errNoReply
		}
	}
	if f.Status != 0 {
		err = f.refusal()
	} else {
		reply, err = act()
	}
	if f.LoseReply {
		return nil, errNoReply
	}
	return reply, err
}

func (f *firing) refusal() *apiError {
	refused := refuse(f.Status, f.Code, "Injected fault: %d %s.", f.Status, http.StatusText(f.Status))
	if f.RetryAfter > 0 {
		seconds := (f.RetryAfter + time.Second - 1) / time.Second
		refused.header.Set("Retry-After", strconv.Itoa(int(seconds)))
	}
	return refused
}
