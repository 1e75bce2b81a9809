package panes

import (
	"cmp"
	"path"
	"strings"
	"time"

	"evsnow/engine"
	"evsnow/tui/internal/ui"
)

const barWidth = 10

// none stands for a position before the first event, or a figure that is not known.
var none = ui.Cell{Text: "–", Tone: ui.Faint}

// Unknown is the state of what runs elsewhere, and cannot be seen.
const Unknown engine.State = "unknown"

// ToneOf is the colour of a state.
func ToneOf(state engine.State) ui.Tone {
	switch state {
	case engine.Running:
		return ui.Good
	case engine.Waiting, engine.Paused, engine.Draining:
		return ui.Warn
	case engine.Stalled, engine.Failed:
		return ui.Bad
	default:
		return ui.Faint
	}
}

// StateText is a state with its cause.
func StateText[Stage ~string](state engine.State, on Stage) string {
	if on == "" {
		return string(state)
	}
	return string(state) + " on " + string(on)
}

// counter is a column of numbers that shows those below zero as none.
func counter[T any](title string, width, dropRank int, value func(*T) int64) ui.Column[T] {
	return ui.Column[T]{
		Title: title, Width: width, Right: true, DropRank: dropRank,
		Compare: func(a, b *T) int { return cmp.Compare(value(a), value(b)) },
		Cell: func(row *T) ui.Cell {
			if n := value(row); n >= 0 {
				return ui.Cell{Text: ui.Number(n)}
			}
			return none
		},
	}
}

// drawn changes how a column's cells are drawn, and keeps how it sorts.
func drawn[T any](c ui.Column[T], cell func(*T) ui.Cell) ui.Column[T] {
	c.Cell = cell
	return c
}

func alarming(n int64) ui.Cell {
	if n == 0 {
		return ui.Cell{Text: "0", Tone: ui.Faint}
	}
	return ui.Cell{Text: ui.Number(n), Tone: ui.Warn}
}

func (d *Dashboard) mappingColumns() []ui.Column[engine.Mapping] {
	type row = engine.Mapping
	onlyIf := func(shown func() bool, c ui.Column[row]) ui.Column[row] {
		c.Hidden = func() bool { return !shown() }
		return c
	}
	return []ui.Column[row]{
		{Title: "SOURCE", Width: 8, Shrinks: true, Cell: func(m *row) ui.Cell { return ui.Cell{Text: m.Name} }},
		{Title: "TARGET", DropRank: 5, Cell: func(m *row) ui.Cell { return ui.Cell{Text: m.Target, Tone: ui.Faint} }},
		{Title: "MODE", Width: 7, DropRank: 1, Cell: func(m *row) ui.Cell { return ui.Cell{Text: m.Mode} }},
		{Title: "STATE", Width: 11, Cell: func(m *row) ui.Cell {
			state := string(m.State)
			if m.State != engine.Running && !m.Since.IsZero() {
				state += " " + ui.Age(d.now.Sub(m.Since))
			}
			return ui.Cell{Text: state, Tone: ToneOf(m.State)}
		}},
		counter("EV/S", 6, 0, func(m *row) int64 { return int64(m.EventsPerSecond + 0.5) }),
		{Width: barWidth, DropRank: 4, Cell: func(m *row) ui.Cell {
			return ui.Cell{Text: ui.Sparkline(m.History, barWidth), Tone: ui.Accent}
		}},
		onlyIf(func() bool { return !d.Outside }, counter("DURABLE", 9, 6, func(m *row) int64 { return m.Durable })),
		// From outside only positions are seen, and those pass filtered events and dead letters too.
		onlyIf(func() bool { return d.Outside }, counter("PASSED", 9, 6, func(m *row) int64 { return m.Durable })),
		onlyIf(func() bool { return d.filters }, counter("FILTERED", 8, 3, func(m *row) int64 { return m.Filtered })),
		onlyIf(func() bool { return d.filters || d.splits }, counter("ROWS", 9, 7, func(m *row) int64 { return m.Rows })),
		counter("LAG", 6, 0, func(m *row) int64 { return m.Lag }),
		drawn(counter("BEHIND", 6, 2, func(m *row) int64 { return int64(m.Behind) }), func(m *row) ui.Cell { return age(m.Behind) }),
		drawn(counter("NOT LANDED", 11, 0, func(m *row) int64 { n, _ := NotLanded(m); return n }), func(m *row) ui.Cell {
			switch n, isKnown := NotLanded(m); {
			case isKnown:
				return alarming(n)
			case n > 0:
				return ui.Cell{Text: ui.Number(n) + "+", Tone: ui.Warn}
			}
			return ui.Cell{Text: "not checked", Tone: ui.Faint}
		}),
		drawn(counter("ERRORS", 6, 3, func(m *row) int64 { return m.ProblemCount }), func(m *row) ui.Cell {
			return alarming(m.ProblemCount)
		}),
	}
}

// NotLanded counts a mapping's dead letters and rejected rows, whenever they came. Unless that is known, there may be more.
func NotLanded(m *engine.Mapping) (count int64, isKnown bool) {
	return max(m.WaitingLetters, 0) + max(m.WaitingRejected, 0), m.WaitingLetters >= 0 && m.WaitingRejected >= 0
}

func age(d time.Duration) ui.Cell {
	if d == 0 {
		return none
	}
	return ui.Cell{Text: ui.Duration(d)}
}

func (d *Dashboard) partitionColumns() []ui.Column[engine.Partition] {
	type row = engine.Partition
	// A queue's links, and an event table's stream, have counts where other partitions have positions.
	positional := func(c ui.Column[row]) ui.Column[row] {
		c.Hidden = func() bool { return d.links || d.polls }
		return c
	}
	ofLink := func(title string, value func(*engine.Link) int64) ui.Column[row] {
		c := counter(title, 7, 0, func(p *row) int64 { return value(cmp.Or(p.Link, &engine.Link{})) })
		c.Hidden = func() bool { return !d.links }
		return c
	}
	ofPoll := func(c ui.Column[row]) ui.Column[row] {
		c.Hidden = func() bool { return !d.polls }
		return c
	}
	poll := func(p *row) *engine.Poll { return cmp.Or(p.Poll, &engine.Poll{}) }
	return []ui.Column[row]{
		{
			Title: "ID", Width: 2, Shrinks: true, KeepTailFrom: "/", Cell: func(p *row) ui.Cell { return ui.Cell{Text: p.ID} },
			Compare: func(a, b *row) int { return cmp.Or(cmp.Compare(len(a.ID), len(b.ID)), strings.Compare(a.ID, b.ID)) },
		},
		ofLink("MESSAGES", func(l *engine.Link) int64 { return l.Messages }),
		ofLink("UNSETTLED", func(l *engine.Link) int64 { return l.Unsettled }),
		ofLink("REDELIVERED", func(l *engine.Link) int64 { return l.Redelivered }),
		ofPoll(counter("LOGS", 6, 0, func(p *row) int64 { return poll(p).Logs })),
		ofPoll(counter("SPANS", 6, 0, func(p *row) int64 { return poll(p).Spans })),
		ofPoll(counter("METRICS", 6, 0, func(p *row) int64 { return poll(p).Metrics })),
		ofPoll(drawn(counter("UNKNOWN", 6, 1, func(p *row) int64 { return poll(p).Unknown }), func(p *row) ui.Cell {
			return alarming(poll(p).Unknown)
		})),
		ofPoll(ui.Column[row]{
			Title: "TRANSACTION", Width: 20, Shrinks: true, Cell: func(p *row) ui.Cell { return Transaction(poll(p), d.now) },
		}),
		positional(counter("HEAD", 7, 0, func(p *row) int64 { return p.Head })),
		positional(counter("RECEIVED", 7, 3, func(p *row) int64 { return p.Received })),
		positional(counter("SENT", 7, 4, func(p *row) int64 { return p.Sent })),
		positional(counter("DURABLE", 7, 1, func(p *row) int64 { return p.Durable })),
		positional(counter("CHECKPOINT", 7, 2, func(p *row) int64 { return p.Checkpoint })),
		positional(counter("LAG", 5, 0, func(p *row) int64 { return p.Lag })),
		{Width: barWidth, DropRank: 6, Hidden: func() bool { return d.links || d.polls }, Cell: func(p *row) ui.Cell {
			return ui.Cell{Text: ui.Bar(float64(p.Lag)/float64(d.fullLag), barWidth), Tone: ui.Accent}
		}},
		{
			Title: "OWNER", Width: 12, Shrinks: true, Hidden: func() bool { return !d.owned },
			Cell: func(p *row) ui.Cell { return ui.Cell{Text: p.Owner} },
		},
		{Title: "STATE", Width: 14, Shrinks: true, Cell: func(p *row) ui.Cell {
			return ui.Cell{Text: StateText(p.State, p.WaitingOn), Tone: ToneOf(p.State)}
		}},
	}
}

// Transaction says how long an event table's transaction has been open, or else when the next poll is.
func Transaction(p *engine.Poll, now time.Time) ui.Cell {
	switch {
	case !p.Opened.IsZero():
		return ui.Cell{Text: "open " + ui.Duration(max(now.Sub(p.Opened), 0)) + ", " + ui.Count(p.Rows, "row"), Tone: ui.Accent}
	case p.Next.After(now):
		return ui.Cell{Text: "next poll " + p.Next.Format(time.TimeOnly), Tone: ui.Faint}
	}
	return ui.Cell{Text: "none", Tone: ui.Faint}
}

// An Ack is a pending acknowledgement with its place.
type Ack struct {
	engine.PendingAck
	Mapping, Partition string
	// Behind is the ID of the partition's oldest batch, which holds this one back.
	Behind string
}

// ShortID is enough of an append's ID to tell it from the others in view.
func ShortID(id string) string { return id[:min(len(id), 8)] }

// Describe says in a few words what the batch waits for.
func (a *Ack) Describe() ui.Cell {
	switch a.State {
	case engine.Retained:
		return ui.Cell{Text: "timed out, retained", Tone: ui.Warn}
	case engine.Accepted:
		if a.File != "" {
			return ui.Cell{Text: "awaiting load of " + path.Base(a.File)}
		}
		return ui.Cell{Text: "awaiting commit"}
	case engine.Acked:
		return ui.Cell{Text: "acked, held behind " + ShortID(a.Behind), Tone: ui.Faint}
	case engine.Queued:
		return ui.Cell{Text: "to retry; " + ui.Count(a.Attempts, "attempt"), Tone: ui.Warn}
	case engine.Refused:
		return ui.Cell{Text: "refused", Tone: ui.Bad}
	default:
		return ui.Cell{Text: string(a.State)}
	}
}

func (d *Dashboard) ackColumns() []ui.Column[Ack] {
	// longWait is the wait that fills the bar. A healthy commit takes less.
	const longWait = 10 * time.Second
	waited := func(a *Ack) time.Duration { return d.now.Sub(a.Since) }
	sequences := counter("SEQUENCES", 13, 1, func(a *Ack) int64 { return a.First })
	return []ui.Column[Ack]{
		{Title: "APPEND", Width: 8, DropRank: 2, Cell: func(a *Ack) ui.Cell { return ui.Cell{Text: ShortID(a.ID), Tone: ui.Faint} }},
		{Title: "PARTITION", Width: 11, Shrinks: true, KeepTailFrom: "/", Cell: func(a *Ack) ui.Cell {
			if strings.Contains(a.Partition, "/") {
				// A Kafka partition's name already has its topic.
				return ui.Cell{Text: a.Partition}
			}
			return ui.Cell{Text: a.Mapping + "/" + a.Partition}
		}},
		drawn(sequences, func(a *Ack) ui.Cell {
			if a.First < 0 {
				return none
			}
			return ui.Cell{Text: ui.Number(a.First) + "–" + ui.Number(a.Last)}
		}),
		counter("ROWS", 5, 3, func(a *Ack) int64 { return int64(a.Rows) }),
		drawn(counter("SIZE", 6, 4, func(a *Ack) int64 { return int64(a.Bytes) }), func(a *Ack) ui.Cell {
			return ui.Cell{Text: ui.Bytes(a.Bytes)}
		}),
		drawn(counter("AGE", 5, 0, func(a *Ack) int64 { return int64(waited(a)) }), func(a *Ack) ui.Cell {
			return ui.Cell{Text: ui.Duration(waited(a))}
		}),
		{Width: barWidth, DropRank: 5, Cell: func(a *Ack) ui.Cell {
			return ui.Cell{Text: ui.Bar(float64(waited(a))/float64(longWait), barWidth), Tone: max(a.Describe().Tone, ui.Accent)}
		}},
		{Title: "STATE", Width: 19, Shrinks: true, Cell: (*Ack).Describe},
	}
}
