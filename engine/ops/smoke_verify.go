package ops

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"evsnow/config"
	"evsnow/engine"
	"evsnow/engine/internal/wire"
)

const (
	// How long rows may take to show once they are durable. A commit shows within a second; an Elastic append has yet to be loaded.
	namedShowing, elasticShowing = 5 * time.Second, 30 * time.Second
	tableInterval                = 500 * time.Millisecond
	// clockSlack allows for this machine's clock being ahead of Snowflake's.
	clockSlack = time.Hour
)

// verify reads the table until every event is accounted for, or there has been time enough.
func (s *smoke) verify(ctx context.Context) error {
	query, err := s.tableQuery(ctx)
	deadline := time.Now().Add(namedShowing)
	if s.route.Mode() == "elastic" {
		deadline = time.Now().Add(elasticShowing)
	}
	var unexplained error
	durable := int64(-1)
	for err == nil {
		if err = s.compare(ctx, query); err == nil && len(s.report.Missing) > 0 && s.route.Target.Route == "streaming" {
			unexplained = s.findRejected(ctx)
		}
		if err == nil && s.log == nil && len(s.report.Missing) > 0 {
			// They may still be behind a backlog, or on their way in a file.
			var m engine.Mapping
			if m, err = s.mapping(); err != nil {
				return err
			} else if m.Durable != durable || m.Received > m.Durable+m.DeadLetters {
				durable, deadline = m.Durable, time.Now().Add(elasticShowing)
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
	return nil
}

var bodyFields = []string{"body", "event_body", "value", "content"}

func (s *smoke) tableQuery(ctx context.Context) (string, error) {
	db, err := s.services.SQL(s.route.Connection)
	if err != nil {
		return "", err
	}
	schema, table := wire.SchemaOf(s.route), s.route.Target.Table
	have, err := schema.Columns(ctx, db, table)
	if err != nil {
		return "", wire.Table(s.route).Explain(err)
	}
	for _, c := range wire.Columns(s.route) {
		i := slices.IndexFunc(have, func(name string) bool { return strings.EqualFold(name, c.Name) })
		if i >= 0 && slices.Contains(bodyFields, c.Field) {
			body := "TO_VARCHAR(" + config.Identifier(`"`+strings.ReplaceAll(have[i], `"`, `""`)+`"`).SQL() + ")"
			return "SELECT " + body + " FROM " + schema.Qualify(table) + " WHERE CONTAINS(" + body + ", ?)", nil
		}
	}
	return "", errors.New("the role sees no column in " + s.route.Target.FullName() + " that holds the body; evsnow doctor says more")
}

// sameJSON allows for a VARIANT, which keeps neither spacing nor the order of keys.
func sameJSON(a, b string) bool {
	parse := func(text string) (value any) {
		decoder := json.NewDecoder(strings.NewReader(text))
		if decoder.UseNumber(); !json.Valid([]byte(text)) || decoder.Decode(&value) != nil {
			return text
		}
		return value
	}
	return a == b || reflect.DeepEqual(parse(a), parse(b))
}

func (s *smoke) compare(ctx context.Context, query string) error {
	copies, altered := map[string]int{}, map[string]bool{}
	err := s.services.Select(ctx, s.route, func(rows *sql.Rows) error {
		var body string
		err := rows.Scan(&body)
		id := s.ids.FindString(body)
		copies[id]++
		altered[id] = altered[id] || !sameJSON(body, s.bodies[id])
		return err
	}, query, s.report.Tag)
	if err != nil {
		return err
	}
	r, whole := &s.report, 0
	r.Missing, r.Duplicated, r.Altered, r.Rejected = []string{}, []string{}, []string{}, []Rejected{}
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
func (s *smoke) findRejected(ctx context.Context) error {
	rows, err := s.services.Rejections(ctx, s.route, s.began.Add(-clockSlack), s.report.Tag, 2*len(s.bodies))
	reasons := map[string]string{}
	for _, row := range rows {
		reasons[s.ids.FindString(row.Row)] = row.Reason
	}
	s.report.Missing = slices.DeleteFunc(s.report.Missing, func(id string) bool {
		reason, rejected := reasons[id]
		if rejected {
			s.report.Rejected = append(s.report.Rejected, Rejected{id, reason})
		}
		return rejected
	})
	return err
}
