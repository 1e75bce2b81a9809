package wizard

import (
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/config"
	"evsnow/tui/internal/ui"
)

// A kind is a kind of pipeline that the guide can add.
type kind struct {
	label, about string
	// sources and targets are its collections. steps adds those that come before the review.
	sources, targets string
	steps            func(*guide)
	// example is the key of the sandbox's source of this kind.
	example string
}

func kinds() []kind {
	return []kind{
		{"Event Hubs", "An Azure event hub into a Snowflake table.", "event_hubs", "snowflake_configs", (*guide).hubSteps, "EVENTHUBNAME_1"},
		{"Kafka", "Kafka topics, each into a Snowflake table.", "kafka_sources", "snowflake_configs", (*guide).kafkaSteps, "SHOP"},
		{"Solace", "A queue, over AMQP 1.0, into a Snowflake table.", "amqp_sources", "snowflake_configs", (*guide).queueSteps, "EAST"},
		{"Event table", "A Snowflake event table out to Kafka, as OTLP.", "event_table_sources", "otlp_targets", (*guide).exportSteps, "TELEMETRY"},
	}
}

// kindMenu is the way to add a source, a target and the mapping between them.
// If it is all that the wizard shows, leaving it leaves the wizard.
func (w *wizard) kindMenu() ui.Screen {
	intro := "Where do the events come from?" +
		ui.If(w.host.Sandbox != nil, "\nThis is practice: the services are stand-ins, and the files go when you quit.")
	var menu *ui.Menu
	menu = &ui.Menu{
		Title: "A new pipeline",
		Intro: func(width int) []string { return ui.Wrap(ui.Plain, intro, width) },
		Items: func() (items []ui.Item) {
			for _, k := range kinds() {
				items = append(items, ui.Item{Label: k.label, Detail: k.about, Do: func() tea.Cmd { return w.begin(k) }})
			}
			if w.host.Practise != nil && w.config.IsEmpty() {
				items = append(items, ui.Item{Label: "Practise", Detail: "These steps on local stand-ins, with no account.", Do: w.host.Practise})
			}
			if w.host.Sandbox == nil && w.config.IsEmpty() {
				items = append(items, ui.Item{
					Label: "Import", Detail: "The file of SQLLoad, the Kafka connector or the Micro-Integration.",
					Do: func() tea.Cmd { return w.askToImport(menu) },
				})
			}
			return items
		},
	}
	return menu
}

// The names in the step bar.
const (
	sourceStep, snowflakeStep, rowsStep, kafkaStep = "Source", "Snowflake", "Rows", "Kafka"
	reviewStep, runStep                            = "Review", "Run"
)

// A step is one screen of the guide. Several may share a name in the step bar.
type step struct {
	name string
	open func() ui.Screen
	// screen is the one that it last opened.
	screen ui.Screen
}

// A guide adds one mapping, step by step. Each step's screen lies over that of the last, so going back loses nothing.
type guide struct {
	*wizard
	kind
	// These are the paths of the new entries.
	source, target, mapping string
	steps                   []*step
	// These are the draft, and the counts of edits and changes, that leaving the guide restores.
	before                     config.Draft
	editsBefore, changesBefore int
}

func (w *wizard) begin(k kind) tea.Cmd {
	g := &guide{wizard: w, kind: k, before: *w.draft, editsBefore: w.edits, changesBefore: len(w.changes)}
	_, g.source = w.draft.Entries(k.sources)
	_, g.target = w.draft.Entries(k.targets)
	_, g.mapping = w.draft.Entries("mappings")
	if w.config.IsEmpty() {
		w.preset("control.backend", "sqlite")
	}
	k.steps(g)
	g.add(reviewStep, func() ui.Screen { return g.review(g.saved) })
	g.add(runStep, g.checklist)
	w.preset(g.mapping+".source", keyOf(g.source))
	w.preset(g.mapping+".target", keyOf(g.target))
	return g.open(0)
}

// add returns what leads on from the new step.
func (g *guide) add(name string, open func() ui.Screen) (next func() tea.Cmd) {
	g.steps = append(g.steps, &step{name: name, open: open})
	following := len(g.steps)
	return func() tea.Cmd { return g.open(following) }
}

func (g *guide) open(i int) tea.Cmd {
	s := g.steps[i]
	s.screen = s.open()
	return ui.Push(s.screen)
}

func (g *guide) saved() tea.Cmd {
	g.before, g.editsBefore, g.changesBefore = *g.draft, g.edits, 0
	g.host.HasPipeline()
	return g.open(len(g.steps) - 1)
}

// backTo closes the steps after the first that has a name, or the last if isLast.
func (g *guide) backTo(name string, isLast bool) tea.Cmd {
	at := slices.IndexFunc(g.steps, func(s *step) bool { return s.name == name })
	for isLast && g.steps[at+1].name == name {
		at++
	}
	return ui.Pop(g.steps[at+1].screen)
}

// addForm makes a step of a form. Its button tries the settings first, unless try is nil. More opens all of one table's.
func (g *guide) addForm(name string, f *form, label string, try probe, more string, others ...*row) {
	isFirst, isNew := len(g.steps) == 0, true
	next := g.add(name, func() ui.Screen {
		f.sync()
		if isNew && !f.selectNextInput(f.visible()) {
			f.selected = f.next
		}
		isNew = false
		return f
	})
	f.guide, f.next = g, button(label, ui.If(try != nil, "Tests these settings, and goes on."), func() tea.Cmd {
		switch {
		case !f.valid():
			return nil
		case try == nil:
			return next()
		}
		f.selected = f.next
		return f.check.StartThen(withSettings(g.wizard, try), func() tea.Cmd {
			if f.check.Err != nil {
				return nil
			}
			return next()
		})
	})
	anyway := button("Go on without the test", "The last step tries everything again.", func() tea.Cmd {
		if !f.valid() {
			return nil
		}
		return next()
	})
	f.add(f.next, anyway.when(func() bool { return f.check.Err != nil })).add(others...)
	f.add(button("More…", "Every other setting of "+more+". Most pipelines need none.", pushing(func() ui.Screen { return g.table(more) })))
	for _, r := range f.rows {
		r.practice = g.practiceValue(r)
	}
	if isFirst {
		f.back = func() tea.Cmd { return g.abandon(f) }
	}
}

func (g *guide) abandon(first ui.Screen) tea.Cmd {
	undo := func() tea.Cmd {
		*g.draft, g.edits, g.changes = g.before, g.editsBefore, g.changes[:g.changesBefore]
		g.reload()
		return ui.Pop(first)
	}
	if g.edits == g.editsBefore {
		return undo()
	}
	return ui.Push(ui.Ask("Leave the set-up", "What you have entered is not saved.", "discard it", undo))
}

// route is the zero Route while the new mapping's settings are incomplete.
func (g *guide) route(cfg *config.Config) config.Route {
	if i := slices.IndexFunc(cfg.Routes, func(r config.Route) bool { return r.SourcePath == g.source }); i >= 0 {
		return cfg.Routes[i]
	}
	return config.Route{}
}

func (g *guide) stepBar(screens []ui.Screen, width int) string {
	var names []string
	var at int
	for _, s := range g.steps {
		if !slices.Contains(names, s.name) {
			names = append(names, s.name)
		}
		if slices.Contains(screens, s.screen) {
			at = len(names) - 1
		}
	}
	for i, name := range names {
		switch {
		case i < at:
			names[i] = ui.Good.Paint("✓ " + name)
		case i == at:
			names[i] = ui.Accent.Bold("● " + name)
		default:
			names[i] = ui.Faint.Paint("○ " + name)
		}
	}
	return ui.Spread(" "+strings.Join(names, ui.Rule.Paint(" ─ ")), ui.Faint.Paint(ui.If(width >= 80, g.label+" ")), width)
}
