package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/engine"
	"evsnow/internal/pipeline"
	"evsnow/tui/internal/panes"
	"evsnow/tui/internal/ui"
	"evsnow/tui/internal/verdict"
)

type fact = [2]string

// details opens the selected row. Each page looks its subject up again for every frame, and keeps the last that it saw.
func (m *Model) details() tea.Cmd {
	switch row := m.dashboard.Selection().(type) {
	case *engine.Mapping:
		return ui.Push(m.mappingPage(row.Name))
	case *engine.Partition:
		return ui.Push(m.partitionPage(m.dashboard.Mapping().Name, *row))
	case *panes.Ack:
		return ui.Push(m.ackPage(*row))
	case *engine.Incident:
		return ui.Push(m.incidentPage(*row))
	}
	return nil
}

func find[T any](items []T, match func(T) bool) (item T, found bool) {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i], true
	}
	return item, false
}

func (m *Model) mapping(name string) engine.Mapping {
	mapping, _ := find(m.shown.Mappings, func(each engine.Mapping) bool { return each.Name == name })
	return mapping
}

func (m *Model) partition(mapping, id string) (engine.Partition, bool) {
	return find(m.mapping(mapping).Partitions, func(p engine.Partition) bool { return p.ID == id })
}

// explanations say what each cause of a wait means.
var explanations = map[string]string{
	"append":      "The target is not taking appends. They are repeated, and reading pauses meanwhile.",
	"ack":         "An Elastic append has not been acknowledged. It is not sent again, and the checkpoint waits for it.",
	"commit":      "Snowflake has accepted appends but does not commit them. The channel will be reopened.",
	"status":      "The channels' status cannot be read, so commits cannot be seen.",
	"buffer":      "max_buffer_mb is full of events that are not durable yet, so reading pauses.",
	"events":      "Events wait in the source but none arrives. The link is being replaced.",
	"receive":     "The source cannot be read. The link is being opened again.",
	"checkpoint":  "Checkpoints cannot be saved. Delivery goes on.",
	"ownership":   "Leases cannot be renewed. Delivery goes on, and other instances may take partitions.",
	"topics":      "The brokers do not say which topics there are. The streams that have been found go on.",
	"schema":      "An event's schema cannot be had from the registry yet. Nothing is lost: its partition waits.",
	"columns":     "The table is being described, or given a column for a new key. Nothing is lost: the rows wait.",
	"dead letter": "Dead letters have reached max_dead_letters_mb, or state_dir cannot be written. Nothing is lost; D replays them.",
}

// stateFact gives a state, with the explanation of any wait.
func stateFact(state engine.State, waitingOn engine.Stage) fact {
	return fact{"State", strings.TrimSuffix(panes.StateText(state, waitingOn)+". "+explanations[string(waitingOn)], ". ")}
}

func eventCounts(received, durable, filtered, deadLetters int64) string {
	return fmt.Sprintf("%s received, %s durable, %s filtered, %s dead letters",
		ui.Number(received), ui.Number(durable), ui.Number(filtered), ui.Number(deadLetters))
}

func addedColumns(columns []engine.AddedColumn) string {
	var texts []string
	for _, c := range columns {
		texts = append(texts, c.Name+" "+c.Type)
	}
	return strings.Join(texts, ", ")
}

// notLandedText says what waits, whenever it came.
func notLandedText(s engine.Mapping) string {
	letters, rows := "dead letters not known", "rejected rows not checked"
	if s.WaitingLetters >= 0 {
		letters = ui.Count(s.WaitingLetters, "dead letter")
	}
	if s.WaitingRejected >= 0 {
		rows = ui.Count(s.WaitingRejected, "rejected row")
	}
	return letters + ", " + rows
}

func (m *Model) mappingFacts(s engine.Mapping) []fact {
	events := eventCounts(s.Received, s.Durable, s.Filtered, s.DeadLetters) + ", " + ui.Number(s.Expired) + " expired"
	rows := ui.Number(s.Rows) + " made" + ui.If(s.RejectedChecked, ", "+ui.Number(s.Rejected)+" rejected")
	buffer := ui.Bytes(s.BufferedBytes) + " of " + ui.Bytes(s.BufferLimit)
	lag := ui.Count(s.Lag, "event")
	if m.shown.isOutside {
		events, rows = recordedCounts(m.shown.standings, s.Name)
		buffer = ""
	} else {
		lag += "; " + verdict.Pace(s)
	}
	if s.Lag < 0 {
		lag = "not known: the source has not said how much waits"
	}
	var latency string
	if n := len(s.LatencyHistory); n > 0 && s.LatencyHistory[n-1] > 0 {
		latency = fmt.Sprintf("%.1fs from the source to durable", s.LatencyHistory[n-1])
	}
	return []fact{
		{"Route", s.Source + " → " + s.Target + ", " + s.Mode},
		stateFact(s.State, s.WaitingOn),
		{"Since", ui.If(!s.Since.IsZero(), s.Since.Local().Format(time.DateTime))},
		{"Lag", lag},
		{"Retention", ui.If(s.RetentionUsed > 0, fmt.Sprintf("%.0f%% of what the source keeps is not durable yet", 100*s.RetentionUsed))},
		{"Latency", latency},
		{"Events", events}, {"Rows", rows}, {"Not landed", notLandedText(s)}, {"Added", addedColumns(s.AddedColumns)}, {"Buffer", buffer},
	}
}

// mappingPage is for the selected mapping, whose charts the dashboard has.
func (m *Model) mappingPage(name string) *ui.Page {
	const chartWidth, chartHeight = 140, 7
	page := &ui.Page{Title: "Mapping " + name, Actions: func() []ui.Key {
		span := m.dashboard.SpanKey()
		span.Hint = "span"
		return []ui.Key{span}
	}}
	page.Content = func(width int) []string {
		lines := ui.Facts(width, m.mappingFacts(m.mapping(name))...)
		_, span := m.dashboard.Span()
		for _, c := range m.dashboard.Charts() {
			title := span + " of " + c.Name + ui.If(c.Now != "", ", now "+c.Now)
			lines = slices.Concat(lines, ui.Heading(title), c.Draw(min(width, chartWidth), chartHeight))
		}
		return slices.Concat(lines, ui.Heading("Settings"), ui.Facts(width, m.shown.about.Mapping(name).Settings...))
	}
	return page
}

func position(sequence int64) string {
	if sequence < 0 {
		return "–"
	}
	return ui.Number(sequence)
}

func progressOf(p engine.Partition, now time.Time) fact {
	if s := p.Poll; s != nil {
		return fact{"Rows", fmt.Sprintf(
			"%s as logs, %s as spans and their events, %s as metrics; %s had something unknown.\nTransaction: %s",
			ui.Number(s.Logs), ui.Number(s.Spans), ui.Number(s.Metrics), ui.Number(s.Unknown), panes.Transaction(s, now).Text)}
	}
	if l := p.Link; l != nil {
		return fact{"Messages", fmt.Sprintf("%s received, %s unsettled, %s redelivered",
			ui.Number(l.Messages), ui.Number(l.Unsettled), ui.Number(l.Redelivered))}
	}
	return fact{"Positions", fmt.Sprintf("head %s, received %s, sent %s,\ndurable %s, checkpoint %s",
		position(p.Head), position(p.Received), position(p.Sent), position(p.Durable), position(p.Checkpoint))}
}

func (m *Model) partitionPage(mapping string, p engine.Partition) *ui.Page {
	var task ui.Task[pipeline.Peeked]
	page := &ui.Page{Title: "Partition " + p.ID + " of " + mapping, OnClose: task.Cancel}
	peek := func() tea.Cmd {
		return task.Start(calling(m, pipeline.Peek, pipeline.PeekRequest{Mapping: mapping, Partition: p.ID}))
	}
	page.Actions = func() []ui.Key {
		return []ui.Key{ui.On("peek again", "fetch the newest events", peek, "r").Unless(m.cannotAsk())}
	}
	page.OnPoll = func() tea.Cmd {
		if task.Running || task.Done || m.cannotAsk() != "" {
			return nil
		}
		return peek()
	}
	page.Content = func(width int) []string {
		if now, ok := m.partition(mapping, p.ID); ok {
			p = now
		}
		lines := ui.Facts(width,
			stateFact(p.State, p.WaitingOn),
			fact{"Owner", cmp.Or(p.Owner, ui.If(m.shown.isOutside, "not known"), "this run")},
			fact{"Channel", p.Channel}, fact{"Token", task.Result.Token},
			progressOf(p, m.shown.Taken),
		)
		switch {
		case task.Err != nil:
			lines = append(lines, ui.Wrap(ui.Bad, "\n"+task.Err.Error(), width)...)
		case task.Done && len(task.Result.Events) == 0:
			lines = append(lines, "", ui.Faint.Paint("This run has read no event of it."))
		}
		for _, e := range task.Result.Events {
			heading := ui.Heading("Event " + ui.Number(e.Sequence) + ", enqueued " + e.Enqueued.Local().Format(time.DateTime))
			lines = slices.Concat(lines, heading, ui.Payload(string(e.Body), e.Size, width))
		}
		return lines
	}
	return page
}

func (m *Model) ackPage(a panes.Ack) *ui.Page {
	return &ui.Page{Title: "Append " + panes.ShortID(a.ID), Content: func(width int) []string {
		p, _ := m.partition(a.Mapping, a.Partition)
		state := "durable; the position has passed it"
		var waited, held string
		if i := slices.IndexFunc(p.Pending, func(each engine.PendingAck) bool { return each.ID == a.ID }); i >= 0 {
			a.PendingAck, a.Behind = p.Pending[i], p.Pending[0].ID
			state = a.Describe().Text
			waited = ui.Duration(m.shown.Taken.Sub(a.Since))
			held = "nothing: it is durable"
			if a.State != engine.Acked {
				notAcked := func(each engine.PendingAck) bool { return each.State != engine.Acked }
				acked := slices.DeleteFunc(slices.Clone(p.Pending[i+1:]), notAcked)
				held = fmt.Sprintf("the checkpoint; and %s behind it (%d durable already)",
					ui.Count(p.PendingCount-i-1, "append"), len(acked))
			}
		}
		sequences := strings.TrimPrefix(position(a.First)+" to "+position(a.Last)+": ", "– to –: ")
		return ui.Facts(width,
			fact{"State", state}, fact{"Waited", waited}, fact{"Partition", a.Partition + " of " + a.Mapping},
			fact{"Range", sequences + ui.Count(a.Rows, "row") + ", " + ui.Bytes(a.Bytes) + " compressed"},
			fact{"Attempts", ui.Number(a.Attempts)}, fact{"Holds back", held}, fact{"Request ID", a.ID}, fact{"File", a.File},
		)
	}}
}
