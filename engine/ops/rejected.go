package ops

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"evsnow/config"
	"evsnow/engine/internal/deadletter"
	"evsnow/engine/internal/observe/rejected"
	"evsnow/engine/internal/sink"
	"evsnow/engine/internal/wire"
)

// rowsWithText is how many of a mapping's newest rejected rows are listed with their text, which bounds the memory of a listing.
const rowsWithText = 10_000

// RejectedOptions choose among the rows in ERROR_TABLE.
type RejectedOptions struct {
	Mapping string
	// From is a time, as for [ParseDestination]. IDs, if there are any, are the only rows to take.
	From string
	IDs  []string
	// All also lists the rows that have landed since.
	All bool
	// Progress may be nil.
	Progress func(Progress) `json:"-"`
}

// Validate reports a mistake in the options. It connects to nothing.
func (o RejectedOptions) Validate() error {
	_, err := o.since()
	return err
}

func (o RejectedOptions) since() (time.Time, error) {
	from, err := ParseDestination(cmp.Or(o.From, "earliest"))
	if err != nil || from.latest || from.hasSequence {
		return time.Time{}, fmt.Errorf("--from %q is not a time with its zone such as 2026-01-31T08:00:00Z, or one before now such as -90m",
			o.From)
	}
	return cmp.Or(from.at, beforeAllRows), nil
}

// A RejectedRow is one that Snowflake took but did not load. If it was rejected again, this is the last time.
type RejectedRow struct {
	Mapping string    `json:"mapping"`
	ID      string    `json:"id"`
	Time    time.Time `json:"time"`
	// Partition and Sequence are its event's. They are empty and nil if the row does not say, as a queue's does not.
	Partition string `json:"partition"`
	Sequence  *int64 `json:"sequence"`
	Column    string `json:"column"`
	Reason    string `json:"reason"`
	// Row is the start of a line of Size bytes.
	Row  string `json:"row_start"`
	Size int    `json:"size"`
	// State is rejected, or else what has become of it since: landed, filtered or dead_letter.
	State string `json:"state"`
	// Error says why it was not sent again, or has still not landed.
	Error string `json:"error,omitempty"`
}

// RejectedRows lists the rows that have yet to land, whenever they were rejected, the oldest first. It wakes a warehouse.
// If one mapping's cannot be read, it returns the others' too.
func RejectedRows(ctx context.Context, cfg *config.Config, options RejectedOptions) ([]RejectedRow, error) {
	return eachErrorTable(ctx, cfg, options, func(_ context.Context, t *errorTable) ([]*rejection, error) {
		return t.chosen(options.All), nil
	})
}

// eachErrorTable reads each mapping's, and returns the rows that work has chosen.
func eachErrorTable(
	ctx context.Context, cfg *config.Config, options RejectedOptions, work func(context.Context, *errorTable) ([]*rejection, error),
) (all []RejectedRow, failures error) {
	since, err := options.since()
	if err != nil {
		return nil, err
	}
	w := Watch(cfg)
	defer w.Close()
	inspections, _, err := w.inspect(ctx, Range{Mapping: options.Mapping}, &meter{report: options.Progress})
	if err != nil {
		return nil, err
	}
	all = []RejectedRow{}
	for _, in := range inspections {
		log, keepsRejected := w.services.Sink(in.route).(sink.RejectionLog)
		if !keepsRejected || errors.Is(in.err, errNoTopic) {
			continue
		}
		t := &errorTable{inspection: in, log: log, since: since, ids: options.IDs, files: rejected.Of(cfg, in.route)}
		var chosen []*rejection
		if err = t.read(ctx); err == nil {
			chosen, err = work(ctx, t)
		}
		if err == nil {
			t.saveCount()
		} else {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", in.route.Name, forCommand(ctx, err)))
		}
		for _, r := range slices.Backward(chosen) {
			all = append(all, r.RejectedRow)
		}
	}
	for _, id := range options.IDs {
		if failures == nil && !slices.ContainsFunc(all, func(r RejectedRow) bool { return r.ID == id }) {
			return all, fmt.Errorf("no rejected row that has yet to land is called %q; evsnow rejected lists them", id)
		}
	}
	return all, cmp.Or(ctx.Err(), failures)
}

// An errorTable is the rejected rows of one mapping or stream.
type errorTable struct {
	*inspection
	log   sink.RejectionLog
	since time.Time
	ids   []string
	files rejected.Files
	// comparer is nil if the table's rows have no positions.
	comparer *comparer
	// rows has the newest first. count is for the run, and has no Waiting yet.
	rows  []*rejection
	count rejected.Count
}

type rejection struct {
	RejectedRow
	at sink.StoredRow
	// isTraceable says that the table shows whether it has landed. For any other, a file says whether it has been sent again.
	isTraceable bool
}

// key names the row in the file of resent rows. It has the time, since a mapping that is reset may have the same row rejected again.
func (r *rejection) key() string { return fmt.Sprint(r.ID, "@", r.Time.UnixNano()) }

func (r *rejection) position() position { return position{r.at.Partition, r.at.Sequence} }

func (r *rejection) span() sink.Span {
	return sink.Span{Partition: r.Partition, First: r.at.Sequence, Last: r.at.Sequence}
}

func (t *errorTable) chosen(all bool) []*rejection {
	return slices.DeleteFunc(slices.Clone(t.rows), func(r *rejection) bool {
		return (!all && r.State != fateRejected) || (t.ids != nil && !slices.Contains(t.ids, r.ID))
	})
}

func (t *errorTable) read(ctx context.Context) (err error) {
	if t.err != nil && !errors.Is(t.err, errKeepsNothing) {
		return t.err
	}
	t.meter.begin(t.route.Name, "reading ERROR_TABLE", 0)
	if t.err == nil {
		t.comparer, err = newComparer(ctx, t.inspection)
		if _, unplaced := errors.AsType[sink.NoPositionError](err); err != nil && !unplaced {
			return err
		}
	}
	resent, err := t.files.Resent()
	if err != nil {
		return err
	}
	t.readChannels(ctx)
	if err := t.each(ctx, func(r *rejection, line string) error {
		if len(t.rows) < rowsWithText {
			r.Row = strings.ToValidUTF8(string(deadletter.Start([]byte(line))), "")
		}
		if resent[r.key()] {
			r.State = fateLanded
		}
		t.rows = append(t.rows, r)
		return nil
	}); err != nil {
		return err
	}
	return t.findLanded(ctx)
}

// each gives the newest first, and each row once. It leaves out those of other sources.
func (t *errorTable) each(ctx context.Context, visit func(r *rejection, line string) error) error {
	seen := map[string]int{}
	split, _ := wire.ItemExpressions(t.route)
	return t.log.EachRejection(ctx, t.since, func(found sink.Rejection) error {
		if !found.At.Before(t.count.Next) {
			t.count.Next = found.At.Add(time.Nanosecond)
		}
		if strings.HasPrefix(found.Channel, replayChannelPrefix) {
			// What was sent there is still a dead letter, or an earlier row of this table.
			return nil
		}
		r := &rejection{RejectedRow: RejectedRow{
			Mapping: t.route.Name, Time: found.At.UTC(), Column: found.Column, Reason: found.Reason, Size: len(found.Row), State: fateRejected,
		}}
		isPlaced := false
		if t.comparer != nil {
			r.at, isPlaced = t.comparer.reader.PositionOf([]byte(found.Row))
		}
		if !isPlaced {
			// Two messages may have the same row.
			name := fmt.Sprintf("%.6x", sha256.Sum256(fmt.Append(nil, found.At.UnixNano(), found.Row)))
			seen[name]++
			r.ID = strings.TrimSuffix(fmt.Sprint(name, "_", seen[name]), "_1")
			return visit(r, found.Row)
		}
		r.Partition, r.Sequence, r.isTraceable = r.at.Partition, &r.at.Sequence, split == "" || r.at.Item != sink.NoItem
		r.ID = fmt.Sprint(r.Partition, "_", r.at.Sequence)
		if r.at.Item > 0 {
			r.ID += fmt.Sprint("_", r.at.Item)
		}
		if seen[r.ID]++; r.Partition == "" || seen[r.ID] > 1 {
			return nil
		}
		return visit(r, found.Row)
	})
}

// findLanded asks the table for the rows that can be traced.
func (t *errorTable) findLanded(ctx context.Context) error {
	waiting, spans := map[position][]*rejection{}, map[string][]sink.Span{}
	for _, r := range t.rows {
		if r.isTraceable && r.State == fateRejected {
			waiting[r.position()] = append(waiting[r.position()], r)
			spans[r.Partition] = append(spans[r.Partition], r.span())
		}
	}
	for _, some := range spans {
		for row, err := range t.comparer.reader.RowsIn(ctx, joinSpans(some, blockWidth), false) {
			if err != nil {
				return err
			}
			for _, r := range waiting[position{row.Partition, row.Sequence}] {
				if r.at.Item == sink.NoItem || max(row.Item, 0) == r.at.Item {
					r.State = fateLanded
				}
			}
		}
	}
	return nil
}

// readChannels comes before ERROR_TABLE is read. A row that is rejected in between is then counted twice, and never left out.
func (t *errorTable) readChannels(ctx context.Context) {
	tokens, _ := readTokens(ctx, t.services, t.route, t.extents) // The count is then too high, until the next look.
	t.count.Time, t.count.Channels = time.Now(), map[string]int64{}
	for partition, token := range tokens {
		t.count.Channels[partition] = token.Rejected
	}
}

// saveCount saves, for a run to show, how many rows have yet to land. It does nothing unless all of ERROR_TABLE was read.
func (t *errorTable) saveCount() {
	if !t.since.Equal(beforeAllRows) {
		return
	}
	for _, r := range t.rows {
		if r.State == fateRejected {
			t.count.Waiting++
		}
	}
	_ = t.files.SaveCount(t.count) // Only a figure on the console depends on it.
}
