package ops

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"evsnow/engine/internal/sink"
)

const (
	tableInterval = 500 * time.Millisecond
	// queueGrace is how long a queue's messages may take to show after the mapping has last moved.
	queueGrace = 30 * time.Second
	// clockSlack allows for this machine's clock being ahead of Snowflake's.
	clockSlack = time.Hour
)

// verify reads the table until every event is accounted for, or there has been time enough.
func (s *smoke) verify(ctx context.Context) error {
	target := s.services.Sink(s.route)
	table, readable := target.(sink.Readable)
	if !readable {
		return errNotReadable
	}
	compare, err := s.comparison(ctx, table)
	deadline := time.Now().Add(table.VisibleAfter())
	rejections, keepsRejected := target.(sink.RejectionLog)
	var unexplained error
	durable := int64(-1)
	for err == nil {
		err = compare(ctx)
		if err == nil && len(s.report.Missing) > 0 && keepsRejected {
			unexplained = s.findRejected(ctx, rejections)
		}
		if err == nil && s.seekable == nil && len(s.report.Missing) > 0 {
			// They may still be behind a backlog, or on their way in a file.
			m, err := s.mapping()
			if err != nil {
				return err
			}
			if m.Durable != durable || m.Received > m.Durable+m.Filtered+m.DeadLetters {
				durable, deadline = m.Durable, time.Now().Add(queueGrace)
			}
		}
		if err != nil || len(s.report.Missing) == 0 || time.Now().After(deadline) {
			break
		}
		err = wait(ctx, tableInterval)
	}
	if unexplained != nil && len(s.report.Missing) > 0 {
		s.report.Notes = append(s.report.Notes, "whether the missing events were rejected is not known: "+unexplained.Error())
	}
	if err != nil {
		return fmt.Errorf("the table could not be read, so nothing is proved: %w", err)
	}
	if s.shaped != nil {
		s.report.Notes = append(s.report.Notes, s.shapedNotes()...)
	}
	return nil
}

// comparison returns the function that reads the table once, and puts what it finds in the report.
func (s *smoke) comparison(ctx context.Context, table sink.Readable) (func(context.Context) error, error) {
	if s.shaped != nil {
		return s.compareRows, nil
	}
	read, err := table.Bodies(ctx, s.report.Tag)
	return func(ctx context.Context) error { return s.compare(ctx, read) }, err
}

// sameJSON allows for a VARIANT, which keeps neither spacing nor the order of keys.
func sameJSON(a, b string) bool {
	parse := func(text string) (value any) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if !json.Valid([]byte(text)) || decoder.Decode(&value) != nil {
			return text
		}
		return value
	}
	return a == b || reflect.DeepEqual(parse(a), parse(b))
}

func (s *smoke) compare(ctx context.Context, read func(context.Context, func(body string)) error) error {
	copies, altered := map[string]int{}, map[string]bool{}
	err := read(ctx, func(body string) {
		id := s.ids.FindString(body)
		copies[id]++
		altered[id] = altered[id] || !sameJSON(body, s.bodies[id])
	})
	if err != nil {
		return err
	}
	r, whole := &s.report, 0
	r.Missing, r.Duplicated, r.Altered = []string{}, []string{}, []string{}
	r.Rejected = []Rejected{}
	for _, id := range slices.Sorted(maps.Keys(s.bodies)) {
		switch {
		case copies[id] == 0:
			r.Missing = append(r.Missing, id)
		case altered[id]:
			r.Altered = append(r.Altered, id)
		default:
			whole++
		}
		if copies[id] > 1 {
			r.Duplicated = append(r.Duplicated, id)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(copies)) {
		if s.bodies[id] == "" {
			// A row with this run's tag that is none of its events.
			r.Altered = append(r.Altered, cmp.Or(id, "a row with no id"))
		}
	}
	s.reach(stageVisible, whole)
	return nil
}

// findRejected moves the missing events that are in the error table to the rejected ones.
func (s *smoke) findRejected(ctx context.Context, log sink.RejectionLog) error {
	reasons, err := s.rejectionsByID(ctx, log)
	s.report.Missing = slices.DeleteFunc(s.report.Missing, func(id string) bool {
		reason, rejected := reasons[id]
		if rejected {
			s.report.Rejected = append(s.report.Rejected, Rejected{id, reason})
		}
		return rejected
	})
	return err
}

func (s *smoke) rejectionsByID(ctx context.Context, log sink.RejectionLog) (map[string]string, error) {
	since, reasons := s.began.Add(-clockSlack), map[string]string{}
	if s.File != "" {
		return s.shaped.rejectionsByValue(ctx, log, since)
	}
	rows, err := log.Rejections(ctx, since, s.report.Tag, 2*len(s.bodies))
	for _, row := range rows {
		reasons[s.ids.FindString(row.Row)] = row.Reason
	}
	return reasons, err
}
