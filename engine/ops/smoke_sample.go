package ops

import (
	"context"
	"errors"
	"time"

	"evsnow/engine/internal/wire"
)

// sampleStages are those of a source to which nothing can be sent.
var sampleStages = []string{"inserted", "converted", "acknowledged"}

const (
	stageConverted = iota + 1
	stageAcknowledged
)

// runSample tries all that a run needs of the source, and then sends the rows of events that have never been in it.
func (s *smoke) runSample(ctx context.Context) error {
	if s.File != "" {
		return errors.New("nothing can be sent to this source, so it cannot be tried with --file")
	}
	s.began, s.report.Stages[0].State = time.Now(), StageUnseen
	from, err := s.services.Source(s.route)
	if err != nil {
		return err
	}
	for finding := range from.Check(ctx, s.route) {
		if finding.Err != nil {
			return finding.Err
		}
	}
	bodies := make([]string, s.Count)
	for n := range bodies {
		_, bodies[n] = s.makeEvent(n)
	}
	events, notes := wire.SourceKind(s.route).Sample(s.route, bodies)
	rows, err := rowsOf(ctx, s.services, s.route, events...)
	if err != nil {
		return err
	}
	s.reach(stageConverted, s.Count)
	if err := sendDirect(ctx, s.services, s.route, rows); err != nil {
		return err
	}
	s.reach(stageAcknowledged, s.Count)
	s.report.Notes = append(s.report.Notes, notes...)
	return nil
}
