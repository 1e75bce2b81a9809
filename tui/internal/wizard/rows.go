package wizard

import (
	"context"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"evsnow/config"
	"evsnow/engine/ops"
	"evsnow/tui/internal/eventview"
	"evsnow/tui/internal/ui"
)

const sampleSize = 50

// rows is the step in which the columns are chosen, beside sample events and the rows that those make.
type rows struct {
	*guide
	bodyField string
	next      func() tea.Cmd

	view eventview.View
	tree ui.Table[branch]
	// at is the index of the event that is shown.
	at int

	// file is where the sample is from, if not from the source. sampledFor is the source's settings at that time.
	file, sampledFor string
	sampling         ui.Task[ops.Sample]
	// shaped is the last result of reshaping, which was begun for shapedFor. It stays in view until the next is there.
	reshaping ui.Task[ops.ShapedSample]
	shaped    ops.ShapedSample
	shapedFor *config.Config
	// isLeaving says that enter has come before that result, which may yet add a column or show a failure.
	isLeaving bool
}

func (r *rows) open() ui.Screen {
	r.presetSession()
	r.view.TallList = true
	r.tree.Columns, r.tree.ID = r.treeColumns(), func(b *branch) string { return b.id }
	r.updateTree()
	return r
}

func (r *rows) whole() config.Column {
	return config.Column{Name: "BODY", Field: r.bodyField, Type: "VARIANT"}
}

// chosen is what the draft has. It leaves out the columns that hold the event's position, which the wizard adds itself.
func (r *rows) chosen() shaping {
	t := r.config.Targets[keyOf(r.target)]
	isPosition := func(c config.Column) bool {
		return c.Field == "item" || shaping{columns: r.shaped.Position}.indexOf(c) >= 0
	}
	return shaping{slices.DeleteFunc(slices.Clone(t.Columns), isPosition), t.Where, t.Split}
}

func (r *rows) updateTree() { r.tree.Set(treeOf(r.whole(), r.shaped.Fields, r.chosen())) }

// Poll takes a sample if the source has changed, and shapes it again if anything has.
func (r *rows) Poll() tea.Cmd {
	if len(r.errors) > 0 {
		return nil
	}
	// The format follows from the columns, and does not change what the source holds.
	ofSource := slices.DeleteFunc(settingsIn(r.source), func(path string) bool { return keyOf(path) == "format" })
	if state := r.state(ofSource); state != r.sampledFor {
		r.sampledFor = state
		return tea.Batch(r.takeSample(), r.reshape(r.config))
	}
	if r.shapedFor == r.config {
		return nil
	}
	return r.reshape(r.config)
}

func (r *rows) takeSample() tea.Cmd {
	mapping, file := r.route(r.config).Name, r.file
	return r.sampling.StartThen(withSettings(r.wizard, func(ctx context.Context, cfg *config.Config) (ops.Sample, error) {
		return ops.TakeSample(ctx, cfg, mapping, file, sampleSize)
	}), func() tea.Cmd {
		r.at = 0
		return r.reshape(r.config)
	})
}

// reshape takes the draft's settings, or those that a prompt would lead to.
func (r *rows) reshape(cfg *config.Config) tea.Cmd {
	r.shapedFor = cfg
	sample, mapping := r.sampling.Result, r.route(cfg).Name
	return r.reshaping.StartThen(func(ctx context.Context) (ops.ShapedSample, error) { return sample.Shape(ctx, cfg, mapping) }, r.reshaped)
}

func (r *rows) reshaped() tea.Cmd {
	if r.reshaping.Err == nil {
		r.shaped = r.reshaping.Result
	} else {
		r.shaped.Events, r.shaped.Fields = nil, nil
	}
	r.at = min(r.at, max(len(r.shaped.Events)-1, 0))
	r.updateTree()
	chosen := r.chosen()
	// A split, for one, changes which columns say where a row is from.
	if r.shapedFor == r.config && len(chosen.columns) > 0 &&
		!slices.Equal(r.config.Targets[keyOf(r.target)].Columns, slices.Concat(chosen.columns, r.shaped.Position)) {
		return orFlashError(r.apply(chosen))
	}
	if r.isLeaving {
		return r.leaveForReview()
	}
	return nil
}

// apply puts a shaping into the draft, if it is valid.
func (r *rows) apply(s shaping) (tea.Cmd, error) {
	target, position := r.target, r.shaped.Position
	if err := r.change(func(d *config.Draft) error { _, err := s.applyTo(d, target, position); return err }); err != nil {
		return nil, err
	}
	r.edits++
	r.updateTree()
	return r.Poll(), nil
}

func orFlashError(cmd tea.Cmd, err error) tea.Cmd {
	if err != nil {
		return ui.Flash(ui.Bad, err.Error())
	}
	return cmd
}

func (r *rows) Close() {
	if r.sampling.Running {
		r.sampledFor = ""
	}
	r.sampling.Cancel()
	r.reshaping.Cancel()
	r.shapedFor, r.isLeaving = nil, false
}

func (r *rows) Keys() []ui.Key {
	back := ui.Back(r)
	if len(r.errors) > 0 {
		return []ui.Key{ui.On("fix it", "go to the first error", r.goToError, "enter"), back}
	}
	if r.sampling.Running {
		back = ui.On("cancel", "stop reading events", ui.Just(r.sampling.Cancel), "esc")
	}
	selected := r.tree.Selected()
	tick := ui.On("tick", "make a column of the field, or stop", func() tea.Cmd {
		defer r.tree.Move(1)
		return r.toggle(selected.columns...)
	}, " ")
	tick.Label = "space"
	ofGroup, noEvent := ui.If(selected.isGroup, "Choose one of its fields."), ui.If(len(r.shaped.Events) == 0, "There is no sample event.")
	var fields []config.Column
	for _, f := range r.shaped.Fields {
		if len(f.Path) > 0 {
			fields = append(fields, f.Column)
		}
	}
	return slices.Concat([]ui.Key{
		ui.On("next", "go on to the review", r.leaveForReview, "enter"),
		tick,
		ui.On("all", "tick every field, or none", func() tea.Cmd { return r.toggle(fields...) }, "a").
			Unless(ui.If(fields == nil, "No field is known.")),
		ui.On("whole body", "keep the whole body, or stop", func() tea.Cmd { return r.toggle(r.whole()) }, "b"),
		ui.On("name", "name the column", r.askName, "n").Unless(ofGroup),
		ui.On("type", "change the column's type", r.askType, "t").Unless(ofGroup),
		ui.On("filter", "keep only some events", r.askFilter, "w"),
		ui.On("split", "make a row of each entry of a list", r.askSplit, "s"),
		ui.On("", "add a column from a jq expression", r.askExpression, "+"),
		ui.On("file", "take the sample from a file", r.askFile, "f"),
		ui.On("", "read the sample again", r.takeSample, "u"),
		ui.On("", "the source's format, and its registry", r.editFormat, "o"),
		ui.On("", "the next event", ui.Just(func() { r.stepEvent(1, false) }), "]").Unless(noEvent),
		ui.On("", "the previous event", ui.Just(func() { r.stepEvent(-1, false) }), "[").Unless(noEvent),
		ui.On("", "the next event that fails", ui.Just(func() { r.stepEvent(1, true) }), "!").
			Unless(ui.If(r.count("dead_letter") == 0, "No event fails.")),
		back,
	}, r.view.Keys(r.tree.Move))
}

// goToError opens the screen for the first error. For an error in the new mapping itself that is the source's step,
// since the usual cause is that another mapping reads the same source.
func (r *rows) goToError() tea.Cmd {
	first := r.errors[0]
	if first.Key == r.mapping || strings.HasPrefix(first.Key, r.mapping+".") {
		return tea.Batch(r.backTo(sourceStep, false), ui.Flash(ui.Warn, first.Message))
	}
	return ui.Push(r.fix(first))
}

func (r *rows) leaveForReview() tea.Cmd {
	reshape := r.Poll()
	r.isLeaving = r.reshaping.Running
	if r.isLeaving {
		return reshape
	}
	if failing := r.count("dead_letter"); failing > 0 {
		question := ui.Count(failing, "sample event") + " would not land, and be kept as dead letters. Go on all the same?"
		return ui.Push(ui.Ask("Rows", question, "go on", r.next))
	}
	return r.next()
}

func (r *rows) toggle(columns ...config.Column) tea.Cmd {
	return orFlashError(r.apply(r.chosen().toggled(columns, r.shaped.Position)))
}

func (r *rows) count(outcome string) (count int) {
	for _, e := range r.shaped.Events {
		if e.Outcome == outcome {
			count++
		}
	}
	return count
}

func (r *rows) stepEvent(by int, toFailure bool) {
	events := r.shaped.Events
	for range events {
		r.at = (r.at + by + len(events)) % len(events)
		if !toFailure || events[r.at].Outcome == "dead_letter" {
			return
		}
	}
}

func (r *rows) Update(msg tea.Msg) tea.Cmd {
	if by := ui.Wheel(msg); by != 0 {
		r.view.Move(by, r.tree.Move)
	}
	return nil
}
