package inspect

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/engine"
	"evsnow/engine/ops"
	"evsnow/internal/pipeline"
	"evsnow/tui/internal/eventview"
	"evsnow/tui/internal/ui"
)

// A browser lists the events of one mapping's source.
type browser struct {
	run     Run
	options ops.EventsOptions
	view    eventview.View
	list    ui.Table[event]
	events  []event

	// searched is the run that the search was made in.
	searched pipeline.Pipeline
	search   *search
	task     ui.Task[pipeline.None]
	progress ops.Progress
	notes    []string
	// letters is the mapping's count of dead letters at the last poll.
	letters int64
	// one reads the selected event again, to check it or to copy it.
	one ui.Task[ops.Event]
}

// Browse opens the newest events of a mapping, or of one of its partitions.
func Browse(run Run, mapping, partition string) tea.Cmd {
	b := &browser{run: run}
	b.list.Columns, b.list.ID = b.columns(), (*event).id
	return tea.Batch(b.start(ops.EventsOptions{Range: ops.Range{Mapping: mapping, Partition: partition}, ForScreen: true}), ui.Push(b))
}

func (b *browser) start(options ops.EventsOptions) tea.Cmd {
	mapping, p := b.run.Mapping(options.Mapping), b.run.Pipeline()
	options.Count = mostEach
	if options.Partition == "" {
		options.Count = min(max(keptEvents/max(len(mapping.Partitions), 1), leastEach), mostEach)
	}
	s := &search{order: newestFirst}
	if options.From != "" {
		s.order = oldestFirst
	}
	b.options, b.search, b.events, b.progress, b.notes, b.letters = options, s, nil, ops.Progress{}, nil, mapping.DeadLetters
	b.searched = p
	b.list.Set(nil)
	b.list.Select("")
	work := func(ctx context.Context) (pipeline.None, error) { return s.run(ctx, p, options) }
	return b.task.StartThen(work, b.Poll)
}

// Poll implements [ui.Poller].
func (b *browser) Poll() tea.Cmd {
	if b.task.Err != nil && b.run.Pipeline() != b.searched {
		return b.start(b.options)
	}
	var fresh []event
	fresh, b.progress, b.notes = b.search.take()
	mapping := b.run.Mapping(b.options.Mapping)
	if len(fresh) > 0 {
		for i := range fresh {
			fresh[i].letters = b.letters
		}
		b.events = b.search.first(append(b.events, fresh...))
		b.list.Set(b.events)
	}
	b.letters = mapping.DeadLetters
	partitions := make(map[string]*engine.Partition, len(mapping.Partitions))
	for i, p := range mapping.Partitions {
		partitions[p.ID] = &mapping.Partitions[i]
	}
	for i := range b.events {
		b.events[i].advance(&mapping, partitions[b.events[i].Partition])
	}
	return nil
}

// Close implements [ui.Closer].
func (b *browser) Close() {
	b.task.Cancel()
	b.one.Cancel()
}

// Keys implements [ui.Screen].
func (b *browser) Keys() []ui.Key {
	none := ui.If(b.list.Len() == 0, "No event is selected.")
	follow := ui.On("follow", "follow new events, or stop", b.follow, "f")
	if b.isFollowing() {
		follow.Hint = "stop following"
	}
	return slices.Concat([]ui.Key{
		ui.On("find", "find by text, or by a jq filter", b.askFilter, "/"),
		ui.On("jump", "jump to a time or a sequence number", b.askPlace, "t"),
		follow,
		ui.On("check", "check it in the table (wakes a warehouse)", b.check, "c").Unless(b.run.CannotAct(), none),
		ui.On("copy", "copy the whole body", b.copyBody, "y").Unless(none),
		ui.On("", "copy its rows", b.copyRows, "Y").Unless(none),
		ui.On("", "search again", func() tea.Cmd { return b.start(b.options) }, "r"),
		ui.Back(b),
	}, b.view.Keys(b.list.Move))
}

// Update implements [ui.Screen].
func (b *browser) Update(msg tea.Msg) tea.Cmd {
	if by := ui.Wheel(msg); by != 0 {
		b.view.Move(by, b.list.Move)
	}
	return nil
}

// ask starts the search that change makes of a text, if that is valid.
func (b *browser) ask(title, help, text string, change func(*ops.EventsOptions, string)) tea.Cmd {
	return ui.Push(&ui.Prompt{Over: b, Title: title, Help: help, Input: ui.NewInput(text), Take: func(text string) (tea.Cmd, error) {
		options := b.options
		change(&options, strings.TrimSpace(text))
		if err := options.Validate(); err != nil {
			return nil, withoutFlags(err)
		}
		return b.start(options), nil
	}})
}

// member matches a line of an event as the browser shows it, which is seldom spaced as the producer wrote it.
var member = regexp.MustCompile(`^("[^"\\]*"): +(.+?),?$`)

func (b *browser) askFilter() tea.Cmd {
	const help = `Exact text of the body, such as A-1042; a line such as "city": "Quito"; or jq that begins with . or (, such as .total > 100`
	return b.ask("Find", help, b.options.Where+b.options.Contains, func(o *ops.EventsOptions, text string) {
		o.Where, o.Contains = "", ""
		switch found := member.FindStringSubmatch(text); {
		case strings.HasPrefix(text, ".") || strings.HasPrefix(text, "("):
			o.Where = text
		case found != nil && json.Valid([]byte(found[2])):
			o.Where = fmt.Sprintf("([.. | objects | select(has(%s) and .[%[1]s] == %s)] != [])", found[1], found[2])
		default:
			o.Contains = text
		}
	})
}

func (b *browser) askPlace() tea.Cmd {
	const help = placeHelp + " PARTITION/SEQUENCE. A number alone is in the selected event's partition. Nothing is the newest of all."
	return b.ask("Jump to", help, "", func(o *ops.EventsOptions, text string) {
		partition := o.Partition
		if selected := b.list.Selected(); selected != nil {
			partition = selected.Partition
		}
		o.Partition, o.From, o.Follow = "", text, false
		if i := strings.LastIndex(text, "/"); i >= 0 {
			o.Partition, o.From = text[:i], text[i+1:]
		} else if text != "" && strings.Trim(text, "0123456789,") == "" {
			o.Partition = partition
		}
	})
}

func (b *browser) isFollowing() bool { return b.options.Follow && b.task.Running }

// follow keeps the list when it stops.
func (b *browser) follow() tea.Cmd {
	if b.options.Follow = !b.isFollowing(); !b.options.Follow {
		b.task.Cancel()
		return nil
	}
	b.options.From = ""
	return b.start(b.options)
}

// readAgain reads the selected event as options say, and then calls use.
func (b *browser) readAgain(options ops.EventsOptions, use func(ops.Event) tea.Cmd) tea.Cmd {
	options.Range = b.list.Selected().only()
	p := b.run.Pipeline()
	return b.one.StartThen(func(ctx context.Context) (ops.Event, error) { return findOne(ctx, p, options) }, func() tea.Cmd {
		if b.one.Err != nil {
			return ui.Flash(ui.Bad, b.one.Err.Error())
		}
		return use(b.one.Result)
	})
}

func (b *browser) check() tea.Cmd {
	// The selection must stay on this event while new ones come.
	b.list.Move(0)
	id, letters := b.list.Selected().id(), b.letters
	asking := b.readAgain(ops.EventsOptions{Check: true, ForScreen: true}, func(e ops.Event) tea.Cmd {
		if i := slices.IndexFunc(b.events, func(each event) bool { return each.id() == id }); i >= 0 {
			b.events[i] = event{e, letters}
		}
		return ui.Flash(tableTone(e.Table), "In the table: "+e.Table+ui.If(e.TableDetail != "", "; "+e.TableDetail))
	})
	return tea.Batch(ui.Flash(ui.Warn, "Asking the table, which wakes a warehouse…"), asking)
}

func (b *browser) copyBody() tea.Cmd {
	if s := b.list.Selected().Screen; len(s.Start) == s.Size && utf8.Valid(s.Start) {
		return ui.Send(ui.CopyMsg(s.Start))
	}
	return b.readAgain(ops.EventsOptions{}, func(e ops.Event) tea.Cmd {
		text := string(e.Body)
		_ = json.Unmarshal(e.Body, &text) // Only a body that is plain text comes as a string.
		return ui.Send(ui.CopyMsg(text))
	})
}

func (b *browser) copyRows() tea.Cmd {
	return b.readAgain(ops.EventsOptions{}, func(e ops.Event) tea.Cmd {
		var text strings.Builder
		for _, row := range e.Rows {
			text.WriteString(string(row) + "\n")
		}
		if text.Len() == 0 {
			return ui.Flash(ui.Warn, "This event has no row to copy.")
		}
		return ui.Send(ui.CopyMsg(text.String()))
	})
}
