package snow

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	maxInsertFiles = 5000
	maxPathBytes   = 1024
	reportLife     = 10 * time.Minute
)

// newScanLimiter allows a handful of history scans, and then the rate that the documentation calls acceptable. The real limit is not published.
func newScanLimiter() *rate.Limiter { return rate.NewLimiter(rate.Every(8*time.Minute), 5) }

// An inbox is what a pipe from a stage has, under the catalogue's lock.
type inbox struct {
	stage *stage
	// seen has each path that was ever submitted. One that failed is not taken again either.
	seen map[string]bool
	// A report's mark is an index into events. history also has the loads whose events were lost.
	events, history []fileEvent
	scans           *rate.Limiter
}

type fileEvent struct {
	fileLoad
	complete, lost bool
}

func (s *Server) snowpipeEndpoints() []endpoint {
	const pipe = " /v1/data/pipes/{pipe}/"
	return []endpoint{
		{InsertFiles, "POST" + pipe + "insertFiles", typeJSON, nil, s.onInbox("OPERATE", s.insertFiles)},
		{Report, "GET" + pipe + "insertReport", "", []string{"beginMark"}, s.onInbox("MONITOR", s.insertReport)},
		{
			History, "GET" + pipe + "loadHistoryScan", "",
			[]string{"startTimeInclusive", "endTimeExclusive"}, s.onInbox("MONITOR", s.loadHistory),
		},
	}
}

// onInbox takes only a key pair. The action runs under the catalogue's lock.
func (s *Server) onInbox(privilege string, prepare func(*call, *pipe) (action, error)) func(*call) (action, error) {
	return func(c *call) (action, error) {
		if _, err := s.auth.authenticate(c.http.Header, keyPairJWT); err != nil {
			return nil, err
		}
		name := fullNameInURL(c.http.PathValue("pipe"))
		s.catalog.mu.Lock()
		p := s.catalog.pipes[name]
		s.catalog.mu.Unlock()
		c.Pipe = name.name
		if p == nil || p.inbox == nil || !s.catalog.mayUse(name.schemaName) || !s.catalog.may("ALL", name.String()) {
			return nil, notFound("390404", "Pipe", name.String())
		}
		if !s.catalog.may(privilege, name.String()) || (c.Op == InsertFiles && !s.catalog.may("INSERT", p.table.String())) {
			return nil, refuse(http.StatusForbidden, "390403", "Not authorized to manage the specified object. Pipe access permission denied")
		}
		act, err := prepare(c, p)
		return func() (any, error) {
			s.catalog.mu.Lock()
			defer s.catalog.mu.Unlock()
			return act()
		}, err
	}
}

func (s *Server) insertFiles(c *call, p *pipe) (action, error) {
	var body struct {
		Files []struct {
			Path string `json:"path"`
			Size int    `json:"size"`
		} `json:"files"`
	}
	if err := decodeBody(c.body, &body); err != nil {
		return nil, err
	}
	if len(body.Files) > maxInsertFiles {
		return nil, refuse(http.StatusTooManyRequests, codeThrottled, "Too many files in one request.")
	}
	for _, f := range body.Files {
		if f.Path == "" || len(f.Path) > maxPathBytes {
			return nil, badRequest("A path is empty or too long.")
		}
		c.FileBytes += f.Size
	}
	return func() (any, error) {
		for _, f := range body.Files {
			if in := p.inbox; !in.seen[f.Path] {
				in.seen[f.Path], in.events = true, append(in.events, fileEvent{
					fileLoad: fileLoad{stage: in.stage, path: f.Path, at: time.Now()},
				})
				delay := s.catalog.commitDelay
				s.running.Go(func() { s.loadLater(p, f.Path, delay) })
			}
		}
		return map[string]string{"requestId": c.RequestID, "responseCode": "SUCCESS"}, nil
	}, nil
}

// loadLater keeps no order among files, and waits while commits are held.
func (s *Server) loadLater(p *pipe, path string, delay time.Duration) {
	c := s.catalog
	var table *Table
	for ; table == nil; delay = 5 * time.Millisecond {
		select {
		case <-time.After(delay):
		case <-s.closing.Done():
			return
		}
		c.mu.Lock()
		if c.holds == 0 {
			table = c.tables[p.table]
		}
		c.mu.Unlock()
	}
	f, err := s.readStaged(p.inbox.stage, path)
	done, rows := readFile("snowpipe", table, p.inbox.stage, path, f, err)
	table.store(rows)
	c.mu.Lock()
	defer c.mu.Unlock()
	e := fileEvent{fileLoad: done, complete: true, lost: c.losingReports > 0}
	p.inbox.events, p.inbox.history = append(p.inbox.events, e), append(p.inbox.history, e)
}

// LoseReports leaves the loads from now on out of insertReport, until end is called. Only the history has them.
func (s *Server) LoseReports() (end func()) {
	add := func(n int) {
		s.catalog.mu.Lock()
		defer s.catalog.mu.Unlock()
		s.catalog.losingReports += n
	}
	add(1)
	return sync.OnceFunc(func() { add(-1) })
}

// AgeLoads moves all that the pipes have loaded into the past. After ten minutes, only the history has it.
func (s *Server) AgeLoads(by time.Duration) {
	s.catalog.mu.Lock()
	defer s.catalog.mu.Unlock()
	for _, p := range s.catalog.pipes {
		if p.inbox == nil {
			continue
		}
		for _, events := range [][]fileEvent{p.inbox.events, p.inbox.history} {
			for i := range events {
				events[i].at = events[i].at.Add(-by)
			}
		}
	}
}

func (s *Server) insertReport(c *call, p *pipe) (action, error) {
	return func() (any, error) {
		events := p.inbox.events
		mark, _ := strconv.Atoi(strings.TrimPrefix(c.query.Get("beginMark"), "1_"))
		since := slices.Clone(events[min(max(mark, 0), len(events)):])
		kept := slices.DeleteFunc(since, func(e fileEvent) bool { return e.lost || time.Since(e.at) > reportLife })
		// Whether the service always reports a gap is not known.
		complete := len(kept) == len(since) || !s.opts.DocumentedReplies
		return map[string]any{
			"pipe": c.Pipe, "completeResult": complete, "nextBeginMark": "1_" + strconv.Itoa(len(events)), "files": fileEntries(kept),
		}, nil
	}, nil
}

func (s *Server) loadHistory(c *call, p *pipe) (action, error) {
	start, err := time.Parse(time.RFC3339, c.query.Get("startTimeInclusive"))
	if err != nil {
		return nil, badRequest("startTimeInclusive is malformed: %v.", err)
	}
	return func() (any, error) {
		if !p.inbox.scans.Allow() {
			return nil, refuse(http.StatusTooManyRequests, codeThrottled, "Too many history scans.")
		}
		found := slices.DeleteFunc(slices.Clone(p.inbox.history), func(e fileEvent) bool { return e.at.Before(start) })
		// Here completeResult is a string, though in a report it is a Boolean.
		reply := map[string]any{"pipe": c.Pipe, "completeResult": "true", "rangeEndTime": nil, "files": fileEntries(found)}
		if len(found) > 0 {
			reply["rangeEndTime"] = found[len(found)-1].at.UTC().Format("2006-01-02T15:04:05.000Z")
		}
		return reply, nil
	}, nil
}

func fileEntries(events []fileEvent) []map[string]any {
	entries := make([]map[string]any, len(events))
	for i, e := range events {
		entries[i] = map[string]any{
			"path": e.path, "stageLocation": e.stage.location(), "rowsInserted": e.rows, "complete": e.complete, "status": "LOADED",
		}
		if !e.complete {
			entries[i]["status"] = "LOAD_IN_PROGRESS"
		} else if e.reason != "" {
			entries[i]["status"], entries[i]["firstError"] = "LOAD_FAILED", e.reason
		}
	}
	return entries
}
