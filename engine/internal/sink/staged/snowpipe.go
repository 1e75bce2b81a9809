package staged

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"evsnow/engine/internal/client/coalesce"
	"evsnow/engine/internal/client/snowflake"
	"evsnow/engine/internal/flow"
)

const (
	reportInterval = 500 * time.Millisecond
	// Reports are kept for ten minutes. A file with none is sought in the history well before that.
	maxOverdue = 5 * time.Minute
	// Snowflake throttles scans of the history. It calls one in eight minutes acceptable, and a handful in a row.
	scanInterval, scanBurst = 8 * time.Minute, 3
	// clockSlack allows for this machine's clock being ahead of Snowflake's.
	clockSlack = 10 * time.Minute
)

// snowpipe follows all of a mapping's files through the pipe's one report.
type snowpipe struct {
	client *snowflake.Client
	pipe   snowflake.Pipe
	// grant has the statements that let a role use the pipe.
	grant   string
	overdue time.Duration
	reports coalesce.Batcher[string, struct{}]
	// reading is held while the report is read, which moves its mark.
	reading sync.Mutex

	mu      sync.Mutex
	watched map[string]*watched
	mark    string
	// rewind says that a file may have been reported before the mark.
	rewind  bool
	scanned time.Time
	scans   *rate.Limiter
	// missed says that a report has had a gap since the last scan of the history.
	missed bool
}

type watched struct {
	File
	reported bool
	outcome  error
}

// Snowpipe returns a loader that needs no warehouse. A file with no report is sought in the load history after overdue.
func Snowpipe(client *snowflake.Client, pipe snowflake.Pipe, grant string, overdue time.Duration) Loader {
	s := &snowpipe{client: client, pipe: pipe, overdue: min(overdue, maxOverdue), watched: map[string]*watched{}}
	s.grant, s.scans = grant, rate.NewLimiter(rate.Every(scanInterval), scanBurst)
	s.reports = coalesce.Batcher[string, struct{}]{
		Delay: reportInterval, MaxKeys: 1,
		Call: func(ctx context.Context, _ []string) (map[string]struct{}, error) { return nil, s.read(ctx) },
	}
	return s
}

func (*snowpipe) Queues() bool { return true }

func (s *snowpipe) Submit(ctx context.Context, f File, recovered bool) error {
	s.mu.Lock()
	if s.watched[f.Path] == nil {
		s.watched[f.Path] = &watched{File: f}
		s.rewind = s.rewind || recovered
	}
	s.mu.Unlock()
	return s.explain(s.client.InsertFiles(ctx, s.pipe, snowflake.File{Path: f.Path, Size: f.Size}))
}

func (s *snowpipe) Outcomes(ctx context.Context, files []File) (outcomes []error, err error) {
	_, err = s.reports.Do(ctx, "")
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range files {
		w := s.watched[f.Path]
		if w == nil || !w.reported {
			break
		}
		outcomes = append(outcomes, w.outcome)
		// A failure stays in the map, since it may be asked for again.
		if w.outcome != nil {
			break
		}
		delete(s.watched, f.Path)
	}
	return outcomes, err
}

func (s *snowpipe) read(ctx context.Context) error {
	s.reading.Lock()
	defer s.reading.Unlock()
	s.mu.Lock()
	if s.rewind {
		s.mark, s.rewind = "", false
	}
	mark := s.mark
	s.mu.Unlock()
	report, err := s.client.InsertReport(ctx, s.pipe, mark)
	if err != nil {
		return s.explain(err)
	}
	s.mark = report.NextMark
	unreported, oldest := s.record(report)
	s.missed = (s.missed || !bool(report.Complete)) && len(unreported) > 0
	late := time.Since(oldest) > s.overdue && time.Since(s.scanned) > s.overdue
	if !late && (!s.missed || !s.scans.Allow()) {
		return nil
	}

	s.scanned = time.Now()
	for since := oldest.Add(-clockSlack); ; since = report.RangeEnd {
		if report, err = s.client.LoadHistory(ctx, s.pipe, since); err != nil {
			return s.explain(err)
		}
		unreported, oldest = s.record(report)
		if bool(report.Complete) || !report.RangeEnd.After(since) {
			break
		}
	}
	s.missed = false
	if len(unreported) == 0 || time.Since(oldest) < s.overdue {
		return nil
	}
	// Submit the files again: a pipe that was replaced has lost its queue.
	const maxFiles = 5000
	for some := range slices.Chunk(unreported, maxFiles) {
		if err := s.client.InsertFiles(ctx, s.pipe, some...); err != nil {
			return s.explain(err)
		}
	}
	return &flow.Error{
		Reaction: flow.Retry, What: fmt.Sprintf("Snowpipe has not loaded a file in %s; still waiting", s.overdue),
		Next: "Check with SYSTEM$PIPE_STATUS that " + s.pipe.String() + " is running, and that it reads the stage from its top",
	}
}

// record stores a report's outcomes. It returns the files that still have none, and when the oldest of those was uploaded.
func (s *snowpipe) record(report snowflake.Report) (unreported []snowflake.File, oldest time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range report.Files {
		switch w := s.watched[stagePath(f.Path)]; {
		case w == nil:
		case f.Status == "LOADED":
			w.reported, w.outcome = true, nil
		case f.Status == "LOAD_FAILED" || f.Status == "PARTIALLY_LOADED":
			w.reported, w.outcome = true, loadError(f.Reason())
		}
	}
	oldest = time.Now()
	for path, w := range s.watched {
		if w.reported {
			continue
		}
		unreported = append(unreported, snowflake.File{Path: path, Size: w.Size})
		if w.Uploaded.Before(oldest) {
			oldest = w.Uploaded
		}
	}
	return unreported, oldest
}

// tryPipe proves that the user's default role may read the pipe's reports.
func tryPipe(ctx context.Context, client *snowflake.Client, pipe snowflake.Pipe, grant string) error {
	_, err := client.InsertReport(ctx, pipe, "")
	return (&snowpipe{pipe: pipe, grant: grant}).explain(err)
}

func (s *snowpipe) explain(err error) error {
	if err == nil {
		return nil
	}
	return snowflake.ExplainREST(err, func(r *snowflake.Refusal) flow.Error {
		if r.Status == http.StatusNotFound || r.Status == http.StatusForbidden {
			return flow.Error{
				What: "pipe " + s.pipe.String() + " does not exist, or the user's default role may not use it",
				Next: "Snowpipe ignores SNOWFLAKE_ROLE, so make that role the user's DEFAULT_ROLE. It needs: " + s.grant,
			}
		}
		return flow.Error{
			Unforeseen: true, What: "Snowflake refused a request to pipe " + s.pipe.String(),
			Next: "Check that it is a pipe from the stage, and not a streaming one",
		}
	})
}
