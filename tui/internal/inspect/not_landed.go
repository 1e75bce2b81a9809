package inspect

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/engine/ops"
	"evsnow/internal/pipeline"
	"evsnow/tui/internal/eventview"
	"evsnow/tui/internal/ui"
)

// An Outstanding says which of the things that have not landed to list. An empty Mapping means all of them.
type Outstanding struct {
	Mapping           string
	Letters, Rejected bool
}

// An entry is a dead letter or a rejected row.
type entry struct {
	isLetter    bool
	mapping, id string
	time        time.Time
	// place is its event's partition and sequence number, if it has those.
	place, reason string
	body          []byte
	size          int
	// outcome is what has ended its wait, and failure why the last try to send it has not.
	outcome, failure string
	// landed counts the rows that sending it again would repeat.
	landed int
	facts  []string
}

func (e *entry) key() string { return e.kind() + e.mapping + " " + e.id }

func (e *entry) kind() string {
	if e.isLetter {
		return "dead letter"
	}
	return "rejected row"
}

func lettersOf(letters []ops.DeadLetter, err error) (entries []entry, _ error) {
	for _, l := range letters {
		entries = append(entries, entry{
			isLetter: true, mapping: l.Mapping, id: l.ID, time: l.Written, reason: l.Reason, body: l.Body, size: l.Size,
			place:   l.Partition + ui.If(l.Sequence >= 0, "/"+ui.Number(l.Sequence)),
			outcome: ui.If(l.Replayed, "landed") + ui.If(l.Filtered, "filtered"), failure: l.Error, landed: l.Landed,
			facts: []string{ui.If(l.Step != "", "Step: "+l.Step), ui.If(l.Column != "", "Column: "+l.Column), "File: " + l.Path},
		})
	}
	return entries, err
}

func rejectedOf(rows []ops.RejectedRow, err error) (entries []entry, _ error) {
	for _, r := range rows {
		e := entry{
			mapping: r.Mapping, id: r.ID, time: r.Time, reason: r.Reason, body: []byte(r.Row), size: r.Size,
			outcome: ui.If(r.State != "rejected", words(r.State)), failure: r.Error, facts: []string{ui.If(r.Column != "", "Column: "+r.Column)},
		}
		if r.Sequence != nil {
			e.place = r.Partition + "/" + ui.Number(*r.Sequence)
		}
		entries = append(entries, e)
	}
	return entries, err
}

type notLanded struct {
	Outstanding
	run     Run
	view    eventview.View
	list    ui.Table[entry]
	entries []entry
	// Letters are read apart from rejected rows, so that they show even while Snowflake cannot be reached.
	letters, rejected, sending ui.Task[[]entry]
}

// NotLanded opens the dead letters and the rejected rows that wait, whenever they came.
func NotLanded(run Run, which Outstanding) tea.Cmd {
	n := &notLanded{Outstanding: which, run: run}
	n.list.Columns, n.list.ID = entryColumns(), (*entry).key
	n.list.Order = func(a, b *entry) int { return cmp.Or(b.time.Compare(a.time), cmp.Compare(a.key(), b.key())) }
	return tea.Batch(ui.Push(n), n.load())
}

func (n *notLanded) load() tea.Cmd {
	n.entries, n.sending.Err = nil, nil
	n.list.Set(nil)
	p := n.run.Pipeline()
	var loads []tea.Cmd
	if n.Letters {
		loads = append(loads, n.start(&n.letters, func(ctx context.Context) ([]entry, error) {
			return lettersOf(pipeline.DeadLetters.Call(ctx, p, pipeline.LettersRequest{Mapping: n.Mapping}))
		}))
	}
	if n.Rejected {
		loads = append(loads, n.start(&n.rejected, func(ctx context.Context) ([]entry, error) {
			if n.Mapping != "" {
				// This is for the run's own count. If it fails, the list says why, or else the mapping is not running.
				_, _ = pipeline.CheckRejected.Call(ctx, p, n.Mapping)
			}
			return rejectedOf(pipeline.Rejected.Call(ctx, p, ops.RejectedOptions{Mapping: n.Mapping}))
		}))
	}
	return tea.Batch(loads...)
}

// start puts the entries that work returns into the list, each in the place of its earlier self.
func (n *notLanded) start(task *ui.Task[[]entry], work func(context.Context) ([]entry, error)) tea.Cmd {
	return task.StartThen(work, func() tea.Cmd {
		isNew := map[string]bool{}
		for _, e := range task.Result {
			isNew[e.key()] = true
		}
		n.entries = append(slices.DeleteFunc(n.entries, func(e entry) bool { return isNew[e.key()] }), task.Result...)
		n.list.Set(n.entries)
		return nil
	})
}

// Close implements [ui.Closer].
func (n *notLanded) Close() {
	n.letters.Cancel()
	n.rejected.Cancel()
	n.sending.Cancel()
}

// Unfinished implements [ui.Sender].
func (n *notLanded) Unfinished() string {
	return ui.If(n.sending.Running, "Not all has been sent yet. What has not stays in the list.")
}

func (n *notLanded) waiting() (letters, rows int) {
	for _, e := range n.entries {
		switch {
		case e.outcome != "":
		case e.isLetter:
			letters++
		default:
			rows++
		}
	}
	return letters, rows
}

// Keys implements [ui.Screen].
func (n *notLanded) Keys() []ui.Key {
	selected := n.list.Selected()
	none, busy := ui.If(selected == nil, "Nothing is selected."), ui.If(n.sending.Running, "Wait until what is being sent has landed.")
	letters, rows := n.waiting()
	return slices.Concat([]ui.Key{
		ui.On("send again", "send this one again", n.sendOne, "r").
			Unless(none, busy, ui.If(selected != nil && selected.outcome != "", "This one no longer waits.")),
		ui.On("send all", "send all again", n.sendAll, "A").Unless(busy, ui.If(letters+rows == 0, "Nothing waits.")),
		ui.On("", "details", func() tea.Cmd { return ui.Push(entryPage(*selected)) }, "enter").Unless(none),
		ui.On("", "read the list again", n.load, "u").Unless(busy),
		ui.Back(n),
	}, n.view.Keys(n.list.Move))
}

const howSent = " Events are shaped with the settings as they are now. A dead letter's file is removed once its rows are durable."

func (n *notLanded) sendOne() tea.Cmd {
	e := *n.list.Selected()
	question := "Send the " + e.kind() + " " + cmp.Or(e.place, e.id) + " to the table of " + e.mapping + "?" +
		ui.If(e.landed > 0, " That repeats "+ui.Count(e.landed, "row")+" which an earlier replay has landed.")
	return n.askToSend(question, e.mapping, []string{e.id}, e.isLetter, !e.isLetter)
}

func (n *notLanded) sendAll() tea.Cmd {
	letters, rows := n.waiting()
	question := "Send " + ui.Count(letters, "dead letter") + " and " + ui.Count(rows, "rejected row") +
		" to their tables, with any that have come since?"
	return n.askToSend(question, n.Mapping, nil, letters > 0, rows > 0)
}

func (n *notLanded) askToSend(question, mapping string, ids []string, letters, rows bool) tea.Cmd {
	return ui.Push(ui.Ask("Send again", question+howSent+ui.If(rows, " Rejected rows wake a warehouse."), "send", func() tea.Cmd {
		p := n.run.Pipeline()
		return n.start(&n.sending, func(ctx context.Context) (entries []entry, err error) {
			if letters {
				entries, err = lettersOf(pipeline.Replay.Call(ctx, p, pipeline.LettersRequest{Mapping: mapping, IDs: ids}))
			}
			if rows {
				more, failure := rejectedOf(pipeline.Resend.Call(ctx, p, ops.RejectedOptions{Mapping: mapping, IDs: ids}))
				entries, err = append(entries, more...), errors.Join(err, failure)
			}
			return entries, err
		})
	}))
}

// Update implements [ui.Screen].
func (n *notLanded) Update(msg tea.Msg) tea.Cmd {
	if by := ui.Wheel(msg); by != 0 {
		n.view.Move(by, n.list.Move)
	}
	return nil
}
