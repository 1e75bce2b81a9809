// Package panes is the console's main screen: mappings, partitions, pending acknowledgements and errors.
package panes

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/engine"
	"evsnow/tui/internal/ui"
)

// The panes, in the order of their numbers.
const (
	mappingsPane = iota
	partitionsPane
	acksPane
	errorsPane
	paneCount
)

// table is what the dashboard does to any of its tables.
type table interface {
	Len() int
	Move(by int)
	SelectLine(line int)
	Filter() string
	SetFilter(string)
	SortNext()
	Reverse()
	SelectedText() string
	Note(height int) string
	Scroll() ui.Scroll
	View(width, height int, focused bool) []string
}

// A Dashboard is a [ui.Screen]. It only shows: what acts on the engine comes in through Actions.
type Dashboard struct {
	Actions func() []ui.Key
	// Note stands under the mappings. Outside says that only what the pipeline has stored can be seen.
	Note    string
	Outside bool
	// History is that of the selected mapping, over [Dashboard.Span].
	History engine.History

	mappings   ui.Table[engine.Mapping]
	partitions ui.Table[engine.Partition]
	acks       ui.Table[Ack]
	incidents  ui.Table[engine.Incident]
	tables     [paneCount]table

	now time.Time
	// all has every incident, whatever the filter, and active counts those that go on.
	all    []engine.Incident
	active int
	// fullLag is the lag that fills a partition's bar, and pending counts the acks beyond those listed too.
	fullLag int64
	pending int
	// live says that some mapping has not failed, and owned that the partitions in view have owners.
	live, owned bool
	// links says that those partitions are a queue's links, and polls that they are an event table's polls.
	links, polls bool
	// filters says that some mapping has filtered an event, and splits that one has made more rows than it has events.
	filters, splits bool

	focus          int
	zoomed, typing bool
	span           int
	areas          [paneCount]area
	chartArea      area
}

// New returns an empty dashboard.
func New() *Dashboard {
	d := &Dashboard{Actions: func() []ui.Key { return nil }}
	d.mappings.Columns, d.mappings.ID = d.mappingColumns(), func(m *engine.Mapping) string { return m.Name }
	d.partitions.Columns, d.partitions.ID = d.partitionColumns(), func(p *engine.Partition) string { return p.ID }
	d.acks.Columns, d.acks.ID = d.ackColumns(), func(a *Ack) string { return a.ID }
	d.incidents.Columns, d.incidents.ID = d.incidentColumns(), func(in *engine.Incident) string { return strconv.FormatInt(in.ID, 10) }
	d.acks.Order = func(a, b *Ack) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.ID, b.ID)) }
	d.tables = [...]table{&d.mappings, &d.partitions, &d.acks, &d.incidents}
	return d
}

// Show replaces what is shown.
func (d *Dashboard) Show(snapshot engine.Snapshot) {
	d.now, d.pending, d.live = snapshot.Taken, 0, false
	d.filters, d.splits = false, false
	// No caller keeps a row, so the rows' memory is reused.
	acks := d.acks.Recycle()
	for _, m := range snapshot.Mappings {
		d.live = d.live || m.State != engine.Failed
		d.filters, d.splits = d.filters || m.Filtered > 0, d.splits || m.Rows > m.Received-m.Filtered
		for _, p := range m.Partitions {
			d.pending += p.PendingCount
			for _, pending := range p.Pending {
				acks = append(acks, Ack{pending, m.Name, p.ID, p.Pending[0].ID})
			}
		}
	}
	d.mappings.Set(snapshot.Mappings)
	d.acks.Set(acks)
	d.all, d.active = snapshot.Incidents, 0
	for _, in := range d.all {
		if in.Active {
			d.active++
		}
	}
	d.incidents.Set(d.all)
	d.showPartitions()
}

func (d *Dashboard) showPartitions() {
	// A healthy partition lags by a few seconds of its traffic, and that should look like little.
	const fullSeconds = 20
	var partitions []engine.Partition
	if m := d.mappings.Selected(); m != nil && len(m.Partitions) > 0 {
		partitions = m.Partitions
		d.fullLag = max(int64(fullSeconds*m.EventsPerSecond)/int64(len(partitions)), 100)
	}
	for _, p := range partitions {
		d.fullLag = max(d.fullLag, p.Lag)
	}
	d.owned = slices.ContainsFunc(partitions, func(p engine.Partition) bool { return p.Owner != "" })
	d.links = len(partitions) > 0 && partitions[0].Link != nil
	d.polls = len(partitions) > 0 && partitions[0].Poll != nil
	d.partitions.Set(partitions)
}

// Mapping returns the selected mapping, or nil.
func (d *Dashboard) Mapping() *engine.Mapping { return d.mappings.Selected() }

// GoTo selects a mapping.
func (d *Dashboard) GoTo(mapping string) {
	d.focus = mappingsPane
	d.mappings.SetFilter("")
	d.mappings.Select(mapping)
	d.showPartitions()
}

// Selection returns the focused pane's row: an *engine.Mapping, *engine.Partition, *Ack or *engine.Incident. It is nil if there is none.
func (d *Dashboard) Selection() any {
	if d.tables[d.focus].Len() == 0 {
		return nil
	}
	return [...]any{d.mappings.Selected(), d.partitions.Selected(), d.acks.Selected(), d.incidents.Selected()}[d.focus]
}

// Typing implements [ui.TextEntry].
func (d *Dashboard) Typing() bool { return d.typing }

// Keys implements [ui.Screen].
func (d *Dashboard) Keys() []ui.Key {
	t := d.tables[d.focus]
	if d.typing {
		return []ui.Key{
			ui.On("keep the filter", "keep the filter", ui.Just(func() { d.typing = false }), "enter"),
			ui.On("clear it", "clear the filter", ui.Just(func() { d.typing = false; d.filter("") }), "esc"),
		}
	}
	turn := func(by int) func() tea.Cmd {
		return ui.Just(func() { d.focus = (d.focus + by + paneCount) % paneCount })
	}
	var numbers []ui.Key
	for pane, name := range [...]string{"mappings", "partitions", "pending acks", "errors"} {
		numbers = append(numbers, ui.On("", "go to the "+name, ui.Just(func() { d.focus = pane }), strconv.Itoa(pane+1)))
	}
	copyRow := ui.On("", "copy the row", func() tea.Cmd { return ui.Send(ui.CopyMsg(t.SelectedText())) }, "y")
	return slices.Concat(
		d.Actions(),
		ui.Grouped("In any pane",
			ui.On("filter", "filter the pane", ui.Just(func() { d.typing = true }), "/"),
			ui.On("zoom", "zoom the pane, or stop", ui.Just(func() { d.zoomed = !d.zoomed }), "z"),
			ui.On("", "sort by the next column", ui.Just(t.SortNext), "o"),
			ui.On("", "reverse the order", ui.Just(t.Reverse), "O"),
			copyRow.Unless(ui.If(t.Len() == 0, "This pane has no row to copy.")),
			ui.On("", "clear filter and zoom", ui.Just(func() { d.zoomed = false; d.filter("") }), "esc"),
			d.SpanKey(),
		),
		ui.Grouped("Moving", append(numbers,
			ui.On("pane", "next pane", turn(1), "tab", "right", "l"), ui.On("", "previous pane", turn(-1), "shift+tab", "left", "h"))...),
		ui.Moves(d.areas[d.focus].height-chrome, d.move),
	)
}

func (d *Dashboard) move(by int) {
	d.tables[d.focus].Move(by)
	d.showPartitions()
}

func (d *Dashboard) filter(text string) {
	d.tables[d.focus].SetFilter(text)
	d.showPartitions()
}

// Update implements [ui.Screen].
func (d *Dashboard) Update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case tea.KeyMsg:
		switch text := []rune(d.tables[d.focus].Filter()); {
		case !d.typing:
		case msg.Type == tea.KeyBackspace:
			d.filter(string(text[:max(len(text)-1, 0)]))
		default:
			d.filter(string(append(text, msg.Runes...)))
		}
	case tea.MouseMsg:
		pane := slices.IndexFunc(d.areas[:], func(a area) bool { return a.holds(msg.X, msg.Y) })
		if pane < 0 || msg.Action != tea.MouseActionPress {
			break
		}
		d.focus = pane
		if msg.Button == tea.MouseButtonLeft {
			d.tables[pane].SelectLine(msg.Y - d.areas[pane].y - 2)
		}
		d.move(ui.Wheel(msg))
	}
	return nil
}
