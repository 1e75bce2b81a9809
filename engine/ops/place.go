package ops

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"evsnow/engine/internal/event"
)

// A Destination is a place in a source: the first event from a time on, or the one with a sequence number.
type Destination struct {
	at          time.Time
	latest      bool
	sequence    int64
	hasSequence bool
	partition   string
}

// ParseDestination reads "earliest", "latest", a time with its zone such as 2026-01-31T08:00:00Z,
// a time before now such as -90m or -2d, or a sequence number.
func ParseDestination(text string) (Destination, error) {
	text = strings.TrimSpace(text)
	if text == "earliest" || text == "latest" {
		return Destination{latest: text == "latest"}, nil
	}
	// The console groups thousands, and a person may copy a number from there.
	if sequence, err := strconv.ParseUint(strings.ReplaceAll(text, ",", ""), 10, 62); err == nil {
		return Destination{sequence: int64(sequence), hasSequence: true}, nil
	}
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return Destination{at: at}, nil
	}
	if ago, ok := parseAgo(text); ok {
		return Destination{at: time.Now().Add(-ago)}, nil
	}
	return Destination{}, fmt.Errorf("%q is not earliest, latest, a time with its zone such as 2026-01-31T08:00:00Z, "+
		"a time before now such as -90m or -2d, or a sequence number", text)
}

func parseAgo(text string) (time.Duration, bool) {
	text, isAgo := strings.CutPrefix(text, "-")
	if digits, isDays := strings.CutSuffix(text, "d"); isDays {
		days, err := strconv.ParseUint(digits, 10, 16)
		return time.Duration(days) * 24 * time.Hour, isAgo && err == nil
	}
	ago, err := time.ParseDuration(text)
	return ago, isAgo && err == nil && ago > 0
}

var errNoPartition = errors.New("a sequence number is a place in one partition; name that with --partition")

// In returns the destination for one partition, or with no name for all. A sequence number needs a name.
func (d Destination) In(partition string) (Destination, error) {
	d.partition = partition
	if d.hasSequence && partition == "" {
		return d, errNoPartition
	}
	return d, nil
}

// A Range is some of the events in the sources. Any of its fields may be empty, for no limit.
type Range struct {
	// Partition may leave out a Kafka partition's topic.
	Mapping, Partition string
	// From and To are places, as for [ParseDestination]. The event with To's sequence number is in the range, but those at its time are not.
	From, To string
}

// Check reports a mistake in the places. It connects to nothing.
func (r Range) Check() error {
	_, err := r.bounds()
	return err
}

// bounds are nil where a range has no limit.
type bounds struct{ from, to *Destination }

func (r Range) bounds() (b bounds, err error) {
	parse := func(flag, text string) (*Destination, error) {
		if text == "" {
			return nil, nil
		}
		place, err := ParseDestination(text)
		if err != nil {
			return nil, fmt.Errorf("%s %w", flag, err)
		}
		place, err = place.In(r.Partition)
		return &place, err
	}
	if b.from, err = parse("--from", r.From); err != nil {
		return b, err
	}
	if b.to, err = parse("--to", r.To); err != nil || b.from == nil || b.to == nil {
		return b, err
	}
	if (b.from.hasSequence && b.to.hasSequence && b.to.sequence < b.from.sequence) || (!b.to.at.IsZero() && b.to.at.Before(b.from.at)) {
		return b, fmt.Errorf("--to %s is before --from %s", r.To, r.From)
	}
	return b, nil
}

func (b bounds) hasTime() bool {
	return (b.from != nil && !b.from.at.IsZero()) || (b.to != nil && !b.to.at.IsZero())
}

func (b bounds) hasSequence() bool {
	return (b.from != nil && b.from.hasSequence) || (b.to != nil && b.to.hasSequence)
}

// isPartition reports whether a person's name for a partition fits its ID.
func isPartition(name, id string) bool {
	return name == "" || name == id || strings.HasSuffix(id, "/"+name)
}

// checkPartition refuses a name that fits none of the partitions, and for a sequence number one that fits several.
func checkPartition(name string, hasSequence bool, all []string) error {
	const listed = 12
	var fitting []string
	for _, id := range all {
		if isPartition(name, id) {
			fitting = append(fitting, id)
		}
	}
	switch {
	case name != "" && fitting == nil:
		return fmt.Errorf("there is no partition %q; there are %s", name, listSome(all, listed))
	case hasSequence && len(fitting) > 1:
		return fmt.Errorf("%d partitions are called %s; choose one with --mapping, or with its topic as in --partition TOPIC/%[2]s",
			len(fitting), name)
	}
	return nil
}

func listSome(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

// contains tests one event against the bounds. It is for events that were not read from the source by range.
func (b bounds) contains(e *event.Event) bool {
	isBefore := func(d *Destination) bool {
		return d.latest || (d.hasSequence && e.Sequence < d.sequence) || e.Time.Before(d.at)
	}
	isAtEnd := b.to != nil && b.to.hasSequence && e.Sequence == b.to.sequence
	return (b.from == nil || !isBefore(b.from)) && (b.to == nil || isBefore(b.to) || isAtEnd)
}
