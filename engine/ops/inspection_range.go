package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"evsnow/engine/internal/flow"
)

// narrow cuts the partitions down to some bounds. If those reach outside what the source keeps, it says what that is:
// in a note, or in an error if they lie wholly outside it.
func (in *inspection) narrow(ctx context.Context, b bounds) error {
	if err := in.eachPartition(ctx, maxBrowsing, func(ctx context.Context, p *partitionRange) (err error) {
		if b.from != nil {
			if p.from, err = in.find(ctx, p, *b.from); err != nil {
				return err
			}
		}
		if b.to != nil {
			p.through, err = in.find(ctx, p, *b.to)
			if !b.to.hasSequence {
				p.through--
			}
		}
		return err
	}); err != nil {
		return err
	}
	var cutShort []*partitionRange
	outside := 0
	for _, p := range in.partitions {
		expired := p.Oldest > 0
		// If the oldest event is the first from a time on, earlier ones from that time may have expired.
		byTime := b.from != nil && !b.from.at.IsZero()
		switch {
		case (expired && b.to != nil && p.through < p.Oldest) || (b.from != nil && b.from.hasSequence && p.from > p.Newest.Sequence):
			outside++
			cutShort = append(cutShort, p)
		case expired && (p.from < p.Oldest || (byTime && p.from == p.Oldest)):
			cutShort = append(cutShort, p)
		}
		p.from, p.through = max(p.from, p.Oldest), min(p.through, p.Newest.Sequence)
	}
	switch {
	case outside == len(in.partitions):
		return fmt.Errorf("the source does not have that range: %s", in.describeKept(ctx, cutShort))
	case cutShort != nil:
		in.note("the range may begin with events that have expired: %s", in.describeKept(ctx, cutShort))
	case b.hasTime() && !slices.ContainsFunc(in.partitions, func(p *partitionRange) bool { return p.from <= p.through }):
		// A quiet day is no error, but a mistyped year looks the same.
		in.note("no event is in that range: %s", in.describeKept(ctx, in.partitions))
	}
	return nil
}

// find returns the sequence number of a place.
func (in *inspection) find(ctx context.Context, p *partitionRange, place Destination) (int64, error) {
	switch {
	case place.hasSequence:
		return place.sequence, nil
	case place.latest:
		return p.Newest.Sequence + 1, nil
	case place.at.IsZero():
		return p.Oldest, nil
	}
	return in.browser.Find(ctx, in.route, p.Extent, place.at)
}

// describeKept says what the first few of some partitions hold, and since when if that can be read.
func (in *inspection) describeKept(ctx context.Context, partitions []*partitionRange) string {
	const described = 4
	var texts []string
	for _, p := range partitions[:min(len(partitions), described)] {
		text := whatIsKept(p.Extent)
		for e, err := range in.browser.Browse(ctx, in.route, p.Extent, p.Oldest, p.Newest.Sequence) {
			if err == nil {
				text += ", from " + e.Time.UTC().Format(time.RFC3339) + " on"
			}
			break
		}
		texts = append(texts, text)
	}
	if more := len(partitions) - described; more > 0 {
		texts = slices.Concat(texts, []string{fmt.Sprintf("and so on for %d more", more)})
	}
	return strings.Join(texts, "; ")
}

func whatIsKept(e flow.Extent) string {
	if e.Oldest > e.Newest.Sequence {
		return fmt.Sprintf("partition %s keeps no event, and its next will be %d", e.Partition, e.Oldest)
	}
	return fmt.Sprintf("partition %s keeps the sequence numbers %d to %d", e.Partition, e.Oldest, e.Newest.Sequence)
}
