package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"evsnow/config"
	"evsnow/engine/internal/sink"
	"evsnow/engine/internal/wire"
)

// VerifyOptions say what to compare.
type VerifyOptions struct {
	// Range begins by default where each partition was first read, and never goes beyond what is durable.
	Range
	// Deep compares the values too, which reads every row.
	Deep bool
	// Repair, if set, is given the report if any event is missing or rejected. If it agrees, those are sent, and verified again.
	Repair func(VerifyReport) bool `json:"-"`
	// Progress may be nil.
	Progress func(Progress) `json:"-"`
}

// Verify compares each table with its source, position by position. It wakes a warehouse, deletes nothing, and does not disturb a run.
// What goes wrong for one mapping is in the report.
func Verify(ctx context.Context, cfg *config.Config, options VerifyOptions) (VerifyReport, error) {
	w := Watch(cfg)
	defer w.Close()
	inspections, b, err := w.inspect(ctx, options.Range, &meter{report: options.Progress})
	if err != nil {
		return VerifyReport{}, err
	}
	if !slices.ContainsFunc(inspections, func(in *inspection) bool { return !errors.Is(in.err, errKeepsNothing) }) {
		return VerifyReport{}, fmt.Errorf("there is nothing to compare a table with: %w. "+
			"evsnow rejected and dead-letters list what has not landed", errKeepsNothing)
	}
	verifiers := make([]*verifier, len(inspections))
	for i, in := range inspections {
		v := newVerifier(in)
		// A repair must be sure that an event is missing.
		v.withValues, v.trustsOrder = options.Deep, isExactlyOnce(v.route) && options.Repair == nil
		if v.err == nil {
			v.err = forCommand(ctx, v.verify(ctx, b, !options.Deep && options.Repair == nil))
		}
		verifiers[i] = v
	}
	report := reportOf(verifiers)
	needsRepair := func(m Verification) bool { return m.Error == "" && m.Missing+m.Rejected > 0 }
	if ctx.Err() != nil || options.Repair == nil || !slices.ContainsFunc(report.Mappings, needsRepair) || !options.Repair(report) {
		return report, ctx.Err()
	}
	for i, v := range verifiers {
		switch {
		case !needsRepair(report.Mappings[i]):
		case v.unplaced > 0 && b.from == nil:
			v.err = errors.New("nothing was sent, since the rows that have no position may be those events. " +
				"To repair from where the rows have one, give that place as --from")
		default:
			v.err = forCommand(ctx, v.repair(ctx))
			if report.Mappings[i].Rejected > 0 {
				// This renews the count that the console shows, and nothing else depends on it.
				_, _ = RejectedRows(ctx, cfg, RejectedOptions{Mapping: v.route.Name})
			}
		}
	}
	return reportOf(verifiers), ctx.Err()
}

func reportOf(verifiers []*verifier) VerifyReport {
	report := VerifyReport{OK: true}
	for _, v := range verifiers {
		one := v.report()
		report.OK, report.Mappings = report.OK && one.OK, append(report.Mappings, one)
	}
	return report
}

// verify is all that comes before a repair. With mayAssume, a source that refuses to be read is no error if each event has one row.
func (v *verifier) verify(ctx context.Context, b bounds, mayAssume bool) (err error) {
	if v.positionsErr != nil {
		return v.positionsErr
	}
	if err := v.connect(ctx); err != nil {
		return err
	}
	if err := v.chooseRanges(ctx, b); err != nil {
		return err
	}
	err = v.compareRanges(ctx)
	if _, shaped := shapeOf(v.route); isBusy(err) && mayAssume && !shaped && !wire.HoldsItems(v.route) {
		v.note("each position was taken to hold one event, since the source could not be read: %v", err)
		v.source = oneRowEach
		err = v.compareRanges(ctx)
	}
	if err != nil {
		return err
	}
	v.isCompared = true
	if v.withValues {
		v.noteChanging()
	}
	if v.report().Missing == 0 {
		return nil
	}
	if v.unplaced, err = v.reader.CountUnplaced(ctx); v.unplaced > 0 {
		v.note("the table has %d rows with no position, and the events that are missing may be among them", v.unplaced)
	}
	return err
}

func oneRowEach(_ context.Context, _ *partitionRange, s sink.Span) iter.Seq2[expectation, error] {
	return func(yield func(expectation, error) bool) {
		for sequence := s.First; sequence <= s.Last; sequence++ {
			if !yield(expectation{position: position{s.Partition, sequence}, rows: 1}, nil) {
				return
			}
		}
	}
}

func (v *verifier) noteChanging() {
	var indexes []int
	for i, changes := range v.changing {
		if changes {
			indexes = append(indexes, i)
		}
	}
	if indexes != nil {
		v.note("not compared, since they depend on when and by whom an event is read: %s", strings.Join(columnNames(v.reader, indexes), ", "))
	}
}

// chooseRanges leaves out what is not durable yet and, unless it is asked for, what came before the mapping began.
func (v *verifier) chooseRanges(ctx context.Context, b bounds) error {
	if err := v.narrow(ctx, b); err != nil {
		return err
	}
	var ahead, before int64
	for _, p := range v.partitions {
		ahead += max(p.through-max(p.durable, p.from-1), 0)
		p.through = min(p.through, p.durable)
	}
	if ahead > 0 {
		v.note("%d positions are not checked, since they are not known to be durable yet", ahead)
	}
	if b.from != nil {
		return nil
	}
	if err := v.guessFirst(ctx); err != nil {
		return err
	}
	for _, p := range v.partitions {
		first := min(max(p.from, *cmp.Or(p.first, &p.from)), max(p.through+1, p.from))
		before, p.from = before+first-p.from, first
	}
	if before > 0 {
		v.note("%d positions are not checked, since the mapping began or was reset after them; --from earliest checks those too", before)
	}
	return nil
}

// guessFirst takes each partition's first row in the table as the place where reading began.
// It is for a mapping that started at latest, and whose checkpoints do not record that place.
func (v *verifier) guessFirst(ctx context.Context) error {
	var spans []sink.Span
	unknown := map[string]*partitionRange{}
	for _, p := range v.partitions {
		if p.first == nil && v.route.StartsAtLatest() && p.from <= p.through {
			spans = append(spans, sink.Span{Partition: p.Partition, Last: p.durable})
			unknown[p.Partition], p.first = p, new(p.durable+1)
		}
	}
	const whole = 1 << 62
	return v.reader.Digests(ctx, spans, whole, func(rows sink.Span, _ sink.Digest) {
		if p := unknown[rows.Partition]; p != nil {
			p.first = &rows.First
		}
	})
}

// rowsAreAlike is the detail of a duplicate that no statement can remove, since its event may have the same row more than once.
const rowsAreAlike = "its rows cannot be told apart, so remove the copies by hand"

func (v *verifier) removeDuplicates(findings []Finding) []string {
	var spans []sink.Span
	for _, f := range findings {
		if f.Kind == rowsDuplicated && f.Detail != rowsAreAlike && len(spans) < maxFindings {
			spans = append(spans, sink.Span{Partition: f.Partition, First: f.First, Last: f.Last})
		}
	}
	var columns []int
	for i, changes := range v.changing {
		if !changes {
			columns = append(columns, i)
		}
	}
	return v.reader.RemoveDuplicates(spans, columns)
}
