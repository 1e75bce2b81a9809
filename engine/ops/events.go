package ops

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"evsnow/config"
	"evsnow/engine"
)

// MaxEventCount bounds [EventsOptions.Count], since that many events are held in memory to be sorted.
const MaxEventCount = 100_000

const followInterval = time.Second

// A Live is a running engine, in this process or another.
type Live interface {
	Snapshot() engine.Snapshot
	Recent(mapping, partition string) []engine.Event
}

// EventsOptions say which events to find.
type EventsOptions struct {
	Range
	// Where is a jq expression, of which . is the body. Contains is some text that the body must have.
	Where, Contains string
	// Count is how many to give: the first ones if there is a From, and otherwise the newest. They come in the order of their times.
	// With 0 all are given, as they are found: in order only within a partition.
	Count int
	// Follow goes on with new events until the context ends. Check also asks the table, which wakes a warehouse.
	Follow, Check bool
	// ForScreen cuts each event short, and gives it as soon as it is found. Count then holds for each partition, also when following.
	// A search from the newest back may give more, since it finishes the range that it has begun.
	ForScreen bool

	// The rest may be nil. Without Live, an event that is in flight reads as unread. Note is told what has been left out.
	Live     Live           `json:"-"`
	Progress func(Progress) `json:"-"`
	Note     func(string)   `json:"-"`
}

// Validate reports a mistake in the options. It connects to nothing.
func (o EventsOptions) Validate() error {
	switch {
	case o.Count < 0 || o.Count > MaxEventCount:
		return fmt.Errorf("--count must be from 1 to %d, or 0 for all", MaxEventCount)
	case o.Follow && o.To != "":
		return errors.New("--follow has no end, so it cannot have --to")
	}
	if err := config.Check("snowflake_configs.ANY.where", o.Where); err != nil {
		return fmt.Errorf("--where: %w", err)
	}
	return o.Range.Check()
}

// The fates of an event besides filtered and dead_letter. These words are in the JSON output.
const (
	fateUnread   = "unread"
	fateInFlight = "in_flight"
	fateDurable  = "durable"
	fateSkipped  = "skipped"
	fateUnknown  = "unknown"
)

// An Event is one that a source has, and what has become of it.
type Event struct {
	Mapping   string    `json:"mapping"`
	Partition string    `json:"partition"`
	Sequence  int64     `json:"sequence"`
	Time      time.Time `json:"time"`
	// Fate is unread, in_flight, durable, filtered or dead_letter. It is skipped for an event before the mapping's
	// first position, and unknown if it cannot be told.
	Fate string `json:"fate"`
	// Reason says why it is, or will be, a dead letter.
	Reason string `json:"reason,omitempty"`
	// Table is set by Check: landed, missing, rejected, duplicated, altered or, for an event that should have no rows yet, absent.
	Table       string `json:"table,omitempty"`
	TableDetail string `json:"table_detail,omitempty"`
	// Size is that of the body as the source has it. Body is JSON, decoded if need be; or else a string, or {"$base64": …}.
	Size int             `json:"size"`
	Body json.RawMessage `json:"body"`
	// Rows are those that today's settings make. It is nil for an event that is only remembered by a run.
	Rows []json.RawMessage `json:"rows"`

	// Screen is set only for [EventsOptions.ForScreen], and Body is not then.
	Screen *EventSummary `json:"screen,omitempty"`
}

// An EventSummary is as much of an event as a screen shows. The event then has only its first rows, with long values cut.
type EventSummary struct {
	// Start is the start of a body of Size bytes, after any decoding.
	Start []byte `json:"start"`
	Size  int    `json:"size"`
	// Rows counts them all, or is -1 if they are not known. Types has the type of each column that the settings declare.
	Rows  int               `json:"rows"`
	Types map[string]string `json:"types"`
}

// Events reads the sources, and gives each event that passes to one call of yield at a time. It takes no partition, and moves no position.
// If one mapping cannot be read, it goes on with the others.
func Events(ctx context.Context, cfg *config.Config, options EventsOptions, yield func(Event) error) error {
	if err := options.Validate(); err != nil {
		return err
	}
	w := Watch(cfg)
	defer w.Close()
	inspections, b, err := w.inspect(ctx, options.Range, &meter{report: options.Progress})
	if err != nil {
		return err
	}
	all := &eventSearch{EventsOptions: options, yield: yield, isNewest: b.from == nil && options.Count > 0}
	var searches []*mappingSearch
	var failures error
	for _, in := range inspections {
		s := &mappingSearch{eventSearch: all, inspection: in}
		switch err := forCommand(ctx, s.begin(ctx, b)); {
		case errors.Is(err, errKeepsNothing) && len(inspections) > 1:
		case err != nil:
			failures = errors.Join(failures, fmt.Errorf("%s: %w", in.route.Name, err))
		case !s.isRefused:
			searches = append(searches, s)
		}
		s.reportNotes()
	}
	if err := cmp.Or(ctx.Err(), all.yieldKept(ctx)); err != nil {
		return err
	}
	if !options.Follow || searches == nil {
		return failures
	}
	if failures != nil && options.Note != nil {
		options.Note(failures.Error())
	}
	return all.follow(ctx, searches)
}

// An eventSearch gathers what is found in all the mappings.
type eventSearch struct {
	EventsOptions
	yield func(Event) error
	// isNewest says that partitions are read from their ends back.
	isNewest bool

	mu   sync.Mutex
	kept []*foundEvent
}

// isSorted says that events are kept until all have been read.
func (s *eventSearch) isSorted() bool { return s.Count > 0 && !s.ForScreen }

// add takes events of one partition.
func (s *eventSearch) add(ctx context.Context, events []*foundEvent) error {
	if !s.isSorted() {
		return s.pass(ctx, events)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kept = append(s.kept, events...)
	if len(s.kept)/2 >= s.Count {
		s.trim()
	}
	return nil
}

func (s *eventSearch) trim() {
	slices.SortFunc(s.kept, func(a, b *foundEvent) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Sequence, b.Sequence), strings.Compare(a.Partition, b.Partition))
	})
	if extra := max(len(s.kept)-s.Count, 0); s.isNewest {
		s.kept = slices.Delete(s.kept, 0, extra)
	} else {
		s.kept = slices.Delete(s.kept, len(s.kept)-extra, len(s.kept))
	}
}

func (s *eventSearch) yieldKept(ctx context.Context) error {
	s.trim()
	kept := s.kept
	s.kept = nil
	return s.pass(ctx, kept)
}

func (s *eventSearch) pass(ctx context.Context, events []*foundEvent) error {
	if s.Check {
		if err := checkInTables(ctx, events); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range events {
		if err := s.yield(e.Event); err != nil {
			return err
		}
	}
	return nil
}

// follow polls for new events. A failure of a source is only noted, since most are temporary.
func (s *eventSearch) follow(ctx context.Context, searches []*mappingSearch) error {
	s.isNewest = s.ForScreen && s.Count > 0
	if !s.isNewest {
		s.Count = 0
	}
	var closed error
	yield := s.yield
	s.yield = func(e Event) error {
		closed = cmp.Or(closed, yield(e))
		return closed
	}
	for closed == nil {
		searches[0].meter.begin("", "following", 0)
		if err := wait(ctx, followInterval); err != nil {
			return err
		}
		for _, one := range searches {
			if err := one.readNew(ctx); err != nil && closed == nil && ctx.Err() == nil {
				one.note("%v", err)
			}
			one.reportNotes()
		}
	}
	return closed
}
